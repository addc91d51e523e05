"""The default transfer method under a shift between studies: accuracy, calibration, novelty, doublets and samples."""

import logging
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score

import sclabel as sl

N_GENES = 1500
TYPES = np.array(["T1", "T2", "B1", "B2", "M1", "M2", "E"])
LINEAGES = np.array([0, 0, 1, 1, 2, 2, 3])


def tissue(seed):
    """Types x genes rates: shared housekeeping genes, 50 genes for each lineage and 12 for each type in it."""
    rng = np.random.default_rng(seed)
    rates = np.tile(np.random.default_rng(0).lognormal(-2, 1.2, N_GENES), (len(TYPES), 1))
    genes = rng.permutation(N_GENES)
    rates[:, genes[:400]] *= 0.05
    for at, lineage in enumerate(LINEAGES):
        rates[at, genes[50 * lineage : 50 * lineage + 50]] = np.linspace(0.2, 2, 50)
        rates[at, genes[200 + 12 * at : 212 + 12 * at]] = 0.25
    return rates


def study(rates, sizes, seed, shift=0.5):
    """Draw cells. Each gene has its own efficiency in the study, and a little more so in each type."""
    rng = np.random.default_rng(seed)
    rates = rates * rng.lognormal(0, shift, N_GENES) * rng.lognormal(0, shift / 2, rates.shape)
    labels = np.repeat(np.arange(len(rates)), sizes)
    counts = rng.poisson(rates[labels] * rng.lognormal(0, 0.25, (len(labels), 1)))
    obs = pd.DataFrame({"type": TYPES[labels]}, index=[f"{seed}.{at}" for at in range(len(labels))])
    return ad.AnnData(
        csr_matrix(counts, dtype=np.float32), obs=obs, var=pd.DataFrame(index=[f"G{at}" for at in range(N_GENES)])
    )


def label(query, reference, **options):
    query = query.copy()
    sl.tl.transfer(query, reference, "type", **options)
    return (
        sl.get.labels(query, "transfer")
        .assign(truth=query.obs["type"])
        .pipe(
            lambda calls: calls.assign(
                right=calls["best"].astype(str) == calls["truth"], named=calls["status"] == "assigned"
            )
        )
    )


class Studies(NamedTuple):
    reference: ad.AnnData
    query: ad.AnnData


@pytest.fixture(scope="module")
def studies():
    return Studies(study(tissue(1), 80, 1), study(tissue(1), [250, 120, 100, 60, 150, 50, 70], 2))


@pytest.fixture(scope="module")
def calls(studies):
    return label(studies.query, studies.reference)


def test_adaptation_gains_accuracy(studies, calls):
    unadapted = label(studies.query, studies.reference, method=sl.methods.Default(adapt=False))
    assert calls["right"].mean() > max(0.9, unadapted["right"].mean())


def test_the_confidence_is_a_calibrated_chance():
    """On shallow cells, where about one call in twelve is wrong."""
    calls = label(study(tissue(1) / 1.6, 200, 2), study(tissue(1) / 1.6, 80, 1))
    assert 0.85 < calls["right"].mean() < 0.95
    assert roc_auc_score(calls["right"], calls["confidence"]) > 0.75
    for _, half in calls.groupby(calls["confidence"] > calls["confidence"].median()):
        assert abs(half["confidence"].mean() - half["right"].mean()) < 0.07


def test_one_threshold_decides_who_gets_a_name(studies, calls):
    np.testing.assert_array_equal(calls["named"], calls["confidence"] >= 0.75)
    strict = label(studies.query, studies.reference, method=sl.methods.Default(min_confidence=0.9))
    np.testing.assert_array_equal(strict["named"], calls["confidence"] >= 0.9)


def test_a_hidden_lineage_is_novel_and_has_a_low_confidence(studies):
    calls = label(studies.query, studies.reference[studies.reference.obs["type"] != "E"].copy())
    hidden = calls["truth"] == "E"
    assert (calls["status"][hidden] == "novel").mean() > 0.95
    assert calls["confidence"][hidden].max() < 0.5
    assert (calls["status"][~hidden] == "novel").mean() < 0.03


@pytest.mark.parametrize(
    "sizes", [60, [200, 0, 0, 0, 0, 0, 0], [0, 0, 12, 0, 0, 0, 0]], ids=["whole", "one type", "12 cells"]
)
def test_another_tissue_gets_no_names_and_one_warning(studies, sizes):
    with pytest.warns(UserWarning, match="does not fit.*another tissue") as caught:
        calls = label(study(tissue(2), sizes, 3), studies.reference)
    assert len(caught) == 1
    assert not calls["named"].any()


@pytest.mark.parametrize("kind", ["shuffled", "noise"])
def test_shuffled_genes_and_noise_get_no_names(studies, kind):
    rng, query = np.random.default_rng(0), studies.query[::3].copy()
    query.X = query.X[:, rng.permutation(N_GENES)] if kind == "shuffled" else rng.poisson(0.3, query.shape).astype("f4")
    with pytest.warns(UserWarning, match="does not fit.*var_names"):
        assert not label(query, studies.reference)["named"].any()


def test_every_method_and_the_check_say_when_the_reference_does_not_fit(studies, tmp_path):
    foreign, reference = study(tissue(2), 30, 3), studies.reference[::2].copy()
    sl.tl.fit(reference, "type", method="logistic").save(tmp_path / "model.sclabel")
    for prior, options in [(reference, {"labels": "type", "method": "singler"}), (tmp_path / "model.sclabel", {})]:
        with pytest.warns(UserWarning, match="does not fit"):
            sl.tl.transfer(foreign, prior, **options)
        assert foreign.uns["transfer"]["fit"]["novel_share"] > 0.9
        report = sl.pp.check(foreign, prior, options.get("labels"))
        assert not report.facts["reference fits"]
        assert any("does not fit" in note for note in report.notes)
    assert sl.pp.check(studies.query, reference, "type").facts["reference fits"]


def test_doublets_of_two_lineages_are_called_with_both_types(studies):
    query = studies.query
    first, second = (np.flatnonzero(query.obs["type"] == name)[:40] for name in ("T1", "E"))
    sums = ad.AnnData(
        query.X[first] + query.X[second], obs=pd.DataFrame({"type": "doublet"}, list(map(str, first))), var=query.var
    )
    joined = ad.concat([query, sums])
    calls = label(joined, studies.reference)
    double, called = calls["truth"] == "doublet", calls["status"] == "doublet"
    assert called[double].mean() > 0.85
    assert called[~double].mean() < 0.01
    assert calls["confidence"][called].max() < 0.5
    pairs = calls.loc[double & called, ["best", "runner_up"]].astype(str)
    assert {"".join(sorted(name[0] for name in pair)) for pair in pairs.to_numpy()} == {"ET"}
    sl.tl.transfer(joined, studies.reference, "type", groupby="type")
    assert list(sl.get.labels(joined, "transfer").query("status == 'doublet'").index) == ["doublet"]


@pytest.fixture(scope="module")
def pooled(studies):
    """Two donors of a control, and a treatment that turns on genes of its own, and those of M2, in every cell."""
    rates = tissue(1)
    treated = study(rates + np.maximum(rates[5] - rates[4], 0) + (np.arange(N_GENES) % 40 == 0), 60, 2)
    treated.obs_names += "t"
    joined = ad.concat([study(rates, 60, 2), treated], label="arm", keys=["control", "treated"])
    joined.obs["donor"] = joined.obs["arm"].astype(str) + np.where(np.arange(joined.n_obs) % 2, " a", " b")
    return joined


@pytest.mark.parametrize("column", ["donor", "arm"])
def test_samples_that_differ_are_found_and_labelled_apart(studies, pooled, column, caplog):
    query = pooled.copy()
    query.obs = query.obs[["type", column]]
    with caplog.at_level(logging.WARNING, "sclabel"):
        sl.tl.transfer(query, studies.reference, "type")
    assert query.uns["transfer"]["samples"] == column
    assert f"obs[{column!r}], so sclabel adapts to 2 groups" in caplog.text
    apart = label(pooled, studies.reference, batch_key="arm")
    assert list(query.obs["transfer_best"]) == list(apart["best"])


def test_clusters_labels_and_samples_that_are_alike_are_not_used(studies, calls):
    query, rng = studies.query.copy(), np.random.default_rng(0)
    query.obs["leiden"] = query.obs["group"] = query.obs["type"] + np.where(query.X[:, 0].toarray()[:, 0], "+", "-")
    query.obs["sample"] = rng.choice(list("abc"), query.n_obs)
    sl.tl.transfer(query, studies.reference, "type")
    assert "samples" not in query.uns["transfer"]
    np.testing.assert_array_equal(query.obs["transfer_confidence"], calls["confidence"])


def test_the_search_for_samples_can_be_turned_off(studies, pooled):
    query = pooled.copy()
    sl.tl.transfer(query, studies.reference, "type", batch_key=False)
    assert "samples" not in query.uns["transfer"]


def test_small_batches_borrow_from_the_whole_query(studies, calls):
    query = studies.query.copy()
    query.obs["well"] = pd.Categorical(np.arange(query.n_obs) % 40)
    np.testing.assert_array_equal(label(query, studies.reference, batch_key="well")["confidence"], calls["confidence"])


def test_coarsening_does_not_turn_doubt_about_novelty_into_a_broad_name(studies):
    query = studies.query.copy()
    sl.tl.transfer(query, studies.reference[studies.reference.obs["type"] != "T2"].copy(), "type")
    sl.tl.coarsen(query, "transfer", dict.fromkeys(TYPES[TYPES != "T2"], "cell"))
    known = sl.get.scores(query, "transfer", which="known")["known"]
    assert (known < 0.9).any()
    assert (query.obs["coarsen_confidence"] <= known + 1e-5).all()

"""What the driver adds to every transfer method: gene choice, clusters, bulk references and the bootstrap."""

import numpy as np
import pytest
import synthetic
from synthetic import GENES, TYPES

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._workflows.bootstrap import vote

SIZES = np.array([100, 20, 5])


def runs(*called, abstains=False):
    flags = np.array([abstains])
    return [Calls(np.zeros((1, 3)), np.array([best]), np.ones(1), np.zeros(1), flags, flags) for best in called]


@pytest.mark.parametrize(("called", "winner", "share"), [((0, 1, 1), 1, 1.0625 / 2.0625), ((0, 0, 2), 0, 82 / 163)])
def test_vote_weighs_by_the_distance_between_cap_and_size(called, winner, share):
    calls = vote(runs(*called), SIZES, SIZES)
    assert (calls.best[0], calls.confidence[0]) == (winner, pytest.approx(share))
    assert calls.details["agreement"][0] == pytest.approx(2 / 3)


def test_abstentions_weigh_nothing_and_all_of_them_abstain():
    partly = vote([*runs(0, 1, abstains=True), *runs(1)], SIZES, SIZES)
    assert (partly.best[0], partly.confidence[0], partly.novel[0]) == (1, 1, False)
    wholly = vote(runs(0, 0, NO_TYPE, abstains=True), SIZES, SIZES)
    assert (wholly.best[0], wholly.novel[0]) == (0, True)


def test_unweighted_vote_counts_runs():
    assert vote(runs(0, 2, 2), SIZES, SIZES, weighted=False).confidence[0] == pytest.approx(2 / 3)


@pytest.mark.filterwarnings("ignore:.*anchor")
@pytest.mark.parametrize("method", CLASSIFIERS)
def test_bootstrap_takes_every_method(method):
    query = synthetic.counts()
    sl.tl.weighted_bootstrap(query, synthetic.counts(seed=1)[np.r_[:30, 30:60:3]], "cell_type", method=method)
    assert (query.obs["weighted_bootstrap_best"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9


def test_bootstrap_caps_are_the_type_sizes(pbmc):
    sl.tl.weighted_bootstrap(pbmc.query, pbmc.reference, "cell_type", method="logistic", max_cells=50)
    assert list(pbmc.query.uns["weighted_bootstrap"]["params"]["caps"]) == [5, 19, 41, 50]


def test_number_of_genes_means_pearson_genes():
    query, reference = synthetic.counts(), synthetic.counts(seed=1)
    sl.tl.transfer(query, reference, "cell_type", method="logistic", genes=60)
    sl.pp.hvg_pearson(reference, 60, theta=200)
    assert set(query.uns["transfer"]["genes"]["used"]) == set(reference.var_names[reference.var["highly_variable"]])


def test_curated_genes_are_the_only_ones_used_and_absent_ones_are_named():
    query = synthetic.counts()
    with pytest.warns(UserWarning, match="'ABSENT'"):
        sl.tl.transfer(
            query, synthetic.counts(seed=1), "cell_type", method="logistic", genes=[*GENES[:120:4], "ABSENT"]
        )
    assert set(query.uns["transfer"]["genes"]["used"]) == set(GENES[:120:4])


def test_cluster_without_a_majority_is_ambiguous():
    query = synthetic.counts()
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type", groupby="donor")
    labels = sl.get.labels(query, "transfer")
    assert (list(labels.index), list(labels["status"])) == (["a", "b"], ["ambiguous"] * 2)
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type", key_added="cells")
    chances = sl.get.scores(query, "cells") * sl.get.scores(query, "cells", which="known").to_numpy()
    by_donor = chances.groupby(query.obs["donor"], observed=True).mean()
    np.testing.assert_allclose(
        labels["confidence"], [by_donor.loc[*call] for call in labels["best"].items()], rtol=1e-5
    )
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type", groupby="donor", method="logistic")
    np.testing.assert_allclose(sl.get.labels(query, "transfer")["confidence"], 1 / 3)


def test_each_batch_is_labelled_as_it_would_be_alone(pbmc):
    query, reference, _ = pbmc
    query.obs["batch"] = np.arange(query.n_obs) % 2
    alone = query[1::2].copy()
    sl.tl.transfer(query, reference, "cell_type", batch_key="batch")
    sl.tl.transfer(alone, reference, "cell_type")
    np.testing.assert_allclose(query.obsm["transfer"][1::2], alone.obsm["transfer"], atol=1e-5)


@pytest.mark.parametrize("method", ["default", "singler", "signacx", "logistic"])
def test_bulk_profiles_as_the_reference(method):
    query, profiles = synthetic.counts(), sl.pp.cluster_means(synthetic.counts(seed=1), "cell_type")
    sl.tl.transfer(query, profiles, "cell_type", method=method)
    assert query.uns["transfer"]["reference"]["bulk"]
    assert list(query.obs["transfer_best"]) == list(query.obs["cell_type"])


def test_result_follows_its_cells_when_they_are_subset():
    query = synthetic.counts()
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type")
    assert set(sl.get.scores(query[2::3], "transfer").idxmax(axis=1)) == {TYPES[2]}


def test_types_keep_the_colours_that_scanpy_gave_them():
    query = synthetic.counts()
    query.uns["cell_type_colors"] = ["#010101", "#020202", "#030303"]
    query.X = query.X.multiply((np.arange(60) > 0)[:, None]).tocsr()
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type")
    assert list(query.uns["transfer_colors"]) == ["#010101", "#020202", "#030303", "#b3b3b3"]

import itertools
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import sclabel as sl
from sclabel._matrix.cells import Cells
from sclabel._scorers.gsva import gene_levels, gene_tables

ORACLE = dict(np.load(Path(__file__).parents[1] / "data" / "rank_scorers.npz"))
GENES = np.array([f"g{at}" for at in range(ORACLE["members"].shape[1])])
SETS = {f"s{at}": list(GENES[members]) for at, members in enumerate(ORACLE["members"])}


def as_adata(values):
    return ad.AnnData(np.array(values, dtype=float), var=pd.DataFrame(index=GENES[: np.shape(values)[1]]))


def scores(method, values, sets=SETS, which=None, **options):
    adata = as_adata(values)
    getattr(sl.tl, method)(adata, sets, layer="X", **options)
    return sl.get.scores(adata, method, which=which).to_numpy()


def assert_within(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("case", "values", "options"),
    [
        ("gaussian", "means", {}),
        ("none", "means", {"kernel": "none"}),
        ("tau", "means", {"tau": 0.5}),
        ("largest", "means", {"max_diff": False}),
        ("absolute", "means", {"abs_ranking": True}),
        ("poisson", "counts", {"kernel": "poisson"}),
        ("gaussian_counts", "counts", {}),
        ("gaussian_logs", "logs", {}),
        ("gaussian_signed", "signed", {}),
    ],
)
def test_gsva_equals_r(case, values, options):
    assert_within(scores("gsva", ORACLE[values], **options), ORACLE[case], 1e-10)


def test_gsva_is_the_same_in_many_passes(monkeypatch):
    monkeypatch.setattr(gene_levels, "PASS_VALUES", 500)
    assert_within(scores("gsva", ORACLE["logs"]), ORACLE["gaussian_logs"], 1e-10)


@pytest.mark.parametrize("options", [{}, {"sparse": True}, {"kernel": "none"}, {"kernel": "poisson"}])
def test_gsva_of_many_cells_counts_values_to_the_same_statistics(monkeypatch, options):
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.gamma(0.5, 4, 150), (300, 150)).astype(float)
    values[:, :5], values[:, 70], values[:, 9] = 0, 0, rng.integers(1, 1000, 300)
    if options.get("kernel") != "poisson":
        values[:, 20:40] *= rng.normal(size=(300, 20))
    scorer = sl.methods.GSVA(**options)

    def tables():
        return vars(gene_tables.tabulate(Cells.of(values), scorer._statistic, with_zeros=not scorer.sparse))

    in_order = tables()
    monkeypatch.setattr(gene_tables, "MAX_CELLS_IN_ORDER", 100)
    monkeypatch.setattr(gene_levels, "BATCH_VALUES", 5000)
    for name, counted in tables().items():
        np.testing.assert_allclose(counted, in_order[name], rtol=0, atol=1e-10)


def slow_sparse_gsva(values, members, kernel, tau):
    kept = [len(set(x[x != 0])) > 1 for x in values.T]
    values, members = values[:, kept], members[:, kept]
    estimates = np.zeros(values.shape)
    for gene, column in enumerate(values.T):
        x = column[column != 0]
        v = (x - x[:, None]) / (x.std(ddof=1) / 4)
        cdf = special.ndtr(np.trunc(np.minimum(abs(v), 10) / 10 * 10_000) / 1000)
        terms = np.where(v < 0, 1 - cdf, cdf) if kernel == "gaussian" else v >= 0
        estimates[column != 0, gene] = terms.cumsum(axis=0)[-1] / len(x)
    p = values.shape[1]
    q = np.arange(1, p + 1)
    for row in estimates:
        m = np.count_nonzero(row)
        order = np.r_[np.argsort(-row, kind="stable")[:m], np.flatnonzero(row == 0)[::-1]]
        distances = p / 2 - q + 1 if m == p else np.where(q <= m, (m + 1) / 2 - (m - q + 2), (m - 1) / 2)
        hits = members[:, order]
        rises = hits * abs(distances) ** tau
        walks = (rises / rises.sum(axis=1, keepdims=True) - ~hits / (~hits).sum(axis=1, keepdims=True)).cumsum(axis=1)
        yield walks.max(axis=1) + walks.min(axis=1)


@pytest.mark.parametrize(("kernel", "tau"), [("gaussian", 1), ("none", 0.5)])
def test_sparse_gsva_equals_its_definition(kernel, tau):
    values = ORACLE["logs"].astype(float)
    values[0], values[1] = 0, np.linspace(0.1, 3, len(GENES))
    expected = list(slow_sparse_gsva(values, ORACLE["members"], kernel, tau))
    assert_within(scores("gsva", values, sparse=True, kernel=kernel, tau=tau), expected, 1e-12)


def test_gsva_p_values_compare_the_scored_sets_of_a_row():
    sets = SETS | {"constant": ["g5"]}
    pvalues = scores("gsva", ORACLE["means"], sets, which="pvalue")
    assert_within(pvalues[:, :-1], stats.norm.sf(abs(stats.zscore(ORACLE["gaussian"], axis=1, ddof=1))), 1e-10)
    assert np.isnan(pvalues[:, -1]).all()
    fdr = np.take_along_axis(scores("gsva", ORACLE["means"], sets, which="fdr"), pvalues.argsort(axis=1), axis=1)
    assert (np.diff(fdr[:, :-1]) >= 0).all()


def test_gsva_names_constant_markers(caplog):
    assert np.isnan(scores("gsva", ORACLE["means"], {"constant": ["g5"]})).all()
    assert "'g5'" in caplog.text


@pytest.mark.parametrize("method", ["gsva", "ssgsea", "aucell"])
def test_unused_negative_markers_are_named(method, caplog):
    with_negative = scores(method, ORACLE["means"], {"a": ["g1", "g2", "g3-"]})
    assert "does not use negative markers: 'g3'" in caplog.text
    np.testing.assert_array_equal(with_negative, scores(method, ORACLE["means"], {"a": ["g1", "g2"]}))


def test_gsva_needs_rows_that_differ():
    with pytest.raises(ValueError, match="only 0 of 90"):
        scores("gsva", ORACLE["means"][[0, 0, 0]])
    with pytest.warns(UserWarning, match="two rows"):
        scores("gsva", ORACLE["means"][:2])


def test_poisson_kernel_refuses_negative_values():
    with pytest.raises(ValueError, match="needs counts"):
        scores("gsva", ORACLE["signed"], kernel="poisson")


def test_ssgsea_equals_r():
    assert_within(scores("ssgsea", ORACLE["means"]), ORACLE["ssgsea"], 1e-9)
    assert_within(scores("ssgsea", ORACLE["signed"], alpha=1, normalize=False), ORACLE["ssgsea_raw"], 1e-9)


def test_aucell_equals_decoupler_without_ties():
    assert_within(scores("aucell", ORACLE["distinct"]), ORACLE["aucell"], 1e-12)
    assert_within(scores("aucell", ORACLE["distinct"], max_rank=25), ORACLE["aucell_deep"], 1e-12)


@pytest.mark.parametrize("row", [[2, 0, 1, 1, 1, 5], [0, 0, 3, 0, -1, 0]])
def test_aucell_gives_the_mean_over_all_ways_to_break_ties(row):
    sets = {"a": ["g0", "g2"], "b": ["g1", "g4", "g5"]}
    untied = np.array(list(itertools.permutations(range(6)))) / 10 + row
    assert_within(
        scores("aucell", [row], sets, max_rank=5)[0], scores("aucell", untied, sets, max_rank=5).mean(axis=0), 1e-9
    )


@pytest.mark.filterwarnings("ignore:.*marker genes are not in")  # Some are absent on purpose.
def test_ucell_equals_pyucell():
    sets = SETS | {"s2": [*SETS["s2"], "absent", *(f"{gene}-" for gene in GENES[~ORACLE["members"][2]][:4])]}
    assert_within(scores("ucell", ORACLE["logs"][:20], sets), ORACLE["ucell"], 1e-6)
    options = {"max_rank": 35, "negative_weight": 0.5, "missing_genes": "skip"}
    assert_within(scores("ucell", ORACLE["logs"][:20], sets, **options), ORACLE["ucell_options"], 1e-6)


def test_ucell_leaves_a_set_longer_than_max_rank_unscored():
    with pytest.warns(UserWarning, match="max_rank=30 or more"):
        values = scores("ucell", ORACLE["means"], max_rank=10)
    assert np.isnan(values).all(axis=0).tolist() == [False, False, False, True]


@pytest.mark.parametrize("method", ["gsva", "ssgsea", "aucell", "ucell"])
def test_sets_of_no_gene_or_all_genes_have_no_score(method):
    with pytest.warns(UserWarning, match="'none'"):
        values = scores(method, ORACLE["means"], {"one": ["g7"], "none": ["absent"], "all": list(GENES)})
    assert np.isfinite(values[:, 0]).all()
    assert np.isnan(values[:, 1:]).all()


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        ("gsva", "kernel", "normal"),
        ("gsva", "tau", -1),
        ("gsva", "sparse", "no"),
        ("ssgsea", "alpha", np.nan),
        ("aucell", "max_rank", 0.05),
        ("aucell", "max_rank", 91),
        ("ucell", "missing_genes", "drop"),
    ],
)
def test_bad_options_are_named(method, option, value):
    with pytest.raises(ValueError, match=option):
        scores(method, ORACLE["means"], **{option: value})

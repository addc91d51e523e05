from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array
from sklearn.svm import NuSVR

import sclabel as sl
from sclabel._evaluation.subsample import draw
from sclabel._matrix.cells import Cells
from sclabel._scorers.spec import UNMEASURED, GeneSets

ORACLE = dict(np.load(Path(__file__).parents[1] / "data" / "statistical_scorers.npz"))
RANKING, MEMBERS = ORACLE["ranking"][None], ORACLE["members"]
GENES = np.array([f"G{at}" for at in range(2_000)])
COUNTS = np.random.default_rng(0).poisson(np.random.default_rng(1).lognormal(-1, 1.5, 400), (9, 400))


def run(method, values, markers, **options):
    """Return a function that gives the scores, or a detail of them."""
    adata = ad.AnnData(np.array(values, dtype=float), var=pd.DataFrame(index=GENES[: np.shape(values)[1]]))
    if isinstance(markers, np.ndarray):
        markers = {f"s{at}": list(GENES[np.flatnonzero(row)]) for at, row in enumerate(markers)}
    getattr(sl.tl, method)(adata, markers, layer="X", **options)
    return lambda which=None: sl.get.scores(adata, method, which=which).to_numpy()


def as_table(signature):
    return pd.DataFrame(signature, GENES[: len(signature)]).add_prefix("s")


@pytest.mark.parametrize("weight", [0, 1])
def test_gsea_equals_gseapy(weight):
    result = run("gsea", RANKING, MEMBERS, weight=weight, n_permutations=50_000, min_pvalue=None)
    es, nes, pvalues = ORACLE[f"gseapy_{weight}"]
    np.testing.assert_allclose(result("es")[0], es, rtol=0, atol=1e-6)
    np.testing.assert_allclose(result("nes")[0], nes, rtol=0, atol=0.02)
    both = (result("pvalue")[0] + pvalues) / 2
    assert (abs(result("pvalue")[0] - pvalues) < 4 * np.sqrt(2 * both * (1 - both) / 25_000)).all()


def test_gsea_follows_the_tail_as_far_as_pyfgsea():
    result, expected = run("gsea", RANKING, MEMBERS), np.log(ORACLE["pyfgsea"])
    assert expected.min() < np.log(1e-15)
    errors = np.sqrt((1 - expected / np.log(2)) / 100)
    assert (abs(np.log(result("pvalue")[0]) - expected) < 4 * errors).all()
    np.testing.assert_allclose(result(), np.where(result("es") > 0, -np.log10(result("pvalue")), 0))
    np.testing.assert_allclose(result("fdr"), stats.false_discovery_control(result("pvalue"), axis=1))
    assert run("gsea", RANKING, MEMBERS, min_pvalue=1e-6)().max() == pytest.approx(6)


def test_gsea_among_markers_is_gsea_without_the_other_genes():
    listed = MEMBERS.any(axis=0)
    cut = run("gsea", RANKING[:, listed], MEMBERS[:, listed])
    np.testing.assert_array_equal(run("gsea", RANKING, MEMBERS, universe="markers")("pvalue"), cut("pvalue"))


def test_one_detected_gene_does_not_carry_a_set_in_gsea():
    cell, members = np.zeros((1, 400)), np.zeros((2, 400), dtype=bool)
    cell[0, :40] = np.linspace(3, 1, 40)
    members[0, [0, 100, 101, 102, 103]] = members[1, 10:35:5] = True
    assert run("gsea", cell, members)().argmax() == 1
    assert run("gsea", cell, members, weigh_zeros=False)("es")[0, 0] == pytest.approx(1)


@pytest.mark.parametrize(("method", "options"), [("gsea", {}), ("ora", {}), ("ora", {"cutoff": "auto"})])
def test_a_fully_tied_ranking_is_not_significant(method, options):
    neighbours = np.arange(100) // 10 == np.arange(10)[:, None]
    assert (run(method, np.ones((1, 100)), neighbours, **options)("pvalue") == 1).all()


@pytest.mark.parametrize(("method", "options"), [("gsea", {}), ("ora", {}), ("ora", {"cutoff": "auto"})])
def test_random_sets_are_significant_at_no_more_than_the_nominal_rate(method, options):
    rng = np.random.default_rng(0)
    members = rng.random((3_000, 400)).argsort(axis=1) < rng.integers(2, 31, (3_000, 1))
    values = np.vstack([np.log1p(COUNTS[0]), COUNTS.mean(axis=0), RANKING[0]])
    pvalues = run(method, values, members, **options)("pvalue")
    for level in (0.05, 0.01, 0.002):
        assert ((pvalues <= level).sum(axis=1) <= stats.binom.isf(0.001, 3_000, level)).all()
    assert (pvalues <= 0.05).mean() > 0.01


@pytest.mark.parametrize("universe", ["measured", "markers"])
@pytest.mark.parametrize("options", [{}, {"n_top": 60}, {"n_top": 1_000}, {"cutoff": 2}])
def test_ora_equals_scipy(universe, options):
    lowest = options.get("cutoff") or np.sort(COUNTS)[:, [-min(400, options.get("n_top", 20))]]
    inside = MEMBERS.any(axis=0) | (universe == "measured")
    selected = (np.maximum(lowest, 1) <= COUNTS) & inside
    overlap, n_selected = selected @ MEMBERS.T.astype(int), selected.sum(axis=1, keepdims=True)
    expected = stats.hypergeom.sf(overlap - 1, inside.sum(), MEMBERS.sum(axis=1), n_selected)
    result = run("ora", COUNTS, MEMBERS, universe=universe, **options)
    np.testing.assert_array_equal(result("overlap"), overlap)
    np.testing.assert_allclose(result("pvalue"), expected, rtol=1e-9)
    np.testing.assert_allclose(result(), -np.log10(expected), atol=1e-9)
    np.testing.assert_allclose(result("fdr"), stats.false_discovery_control(expected, axis=1), rtol=1e-9)


def test_ora_finds_markers_below_the_top_and_pays_for_the_search():
    values, members = np.arange(400, 0, -1)[None], (np.arange(400) // 10 == 4)[None]
    best = run("ora", values, members, cutoff="auto")
    assert (best("n_selected").item(), best("overlap").item()) == (50, 10)
    assert run("ora", values, members)().item() == 0 < 7 < best().item() < run("ora", values, members, n_top=50)()


def fractions_of(weights, design, target):
    shares = weights.clip(0) / weights.clip(0).sum(axis=1, keepdims=True)
    return shares[np.square(shares @ design.T - target).sum(axis=1).argmin()]


def test_cibersort_equals_e1071():
    design, target = (stats.zscore(ORACLE[name], axis=None, ddof=1) for name in ("signature", "mixture"))
    expected = fractions_of(ORACLE["e1071"], design, target)
    result = run("cibersort", ORACLE["mixture"][None], as_table(ORACLE["signature"]))
    np.testing.assert_allclose(result()[0], expected, atol=0.002)
    assert result("correlation").item() == pytest.approx(np.corrcoef(design @ result()[0], target)[0, 1])
    assert result("rmse").item() == pytest.approx(np.sqrt(np.mean((design @ result()[0] - target) ** 2)))


def test_cibersort_on_lists_equals_scikit_learn():
    values, listed = np.exp(RANKING), MEMBERS.any(axis=0)
    design, target = stats.zscore(1.0 * MEMBERS.T[listed], axis=None, ddof=1), stats.zscore(values[0, listed], ddof=1)
    weights = np.array([NuSVR(kernel="linear", nu=nu).fit(design, target).coef_[0] for nu in (0.25, 0.5, 0.75)])
    np.testing.assert_allclose(
        run("cibersort", values, MEMBERS)()[0], fractions_of(weights, design, target), atol=0.002
    )


def test_cibersort_undoes_a_logarithm_for_a_linear_signature(caplog):
    table, mixture = as_table(ORACLE["signature"]), ORACLE["mixture"][None] * 1e4 / ORACLE["mixture"].sum()
    np.testing.assert_allclose(run("cibersort", np.log1p(mixture), table)(), run("cibersort", mixture, table)())
    assert "undoes the logarithm" in caplog.text


@pytest.mark.parametrize("method", ["cibersort", "metaneighbor"])
def test_binarising_keeps_the_top_five_percent(method):
    signature = np.random.default_rng(0).lognormal(size=(400, 4))
    top = np.sort(signature, axis=0)[-20] <= signature
    binarised = run(method, COUNTS, as_table(signature), binarise=True)()
    np.testing.assert_array_equal(binarised, run(method, COUNTS, top.T)())


def test_cibersort_makes_no_fractions_where_no_set_fits():
    members = np.arange(100) // 20 == np.arange(3)[:, None]
    values = np.zeros((3, 100))
    values[:, 60:], values[1, 0], values[2, :20] = 1, 5, 5
    fractions = run("cibersort", values, members)()
    assert np.isnan(fractions[:2]).all()
    assert fractions[2].tolist() == [1, 0, 0]


def test_cibersort_pvalues_tell_a_mixture_from_noise():
    noise = np.random.default_rng(0).permuted(np.tile(ORACLE["mixture"], (300, 1)), axis=1)
    result = run("cibersort", np.vstack([ORACLE["mixture"], noise]), as_table(ORACLE["signature"]), n_permutations=500)
    assert result("pvalue")[0] < 0.01
    assert 0.01 < (result("pvalue")[1:] <= 0.05).mean() < 0.09


def slow_metaneighbor(values, signature):
    columns = pd.DataFrame(np.hstack([signature, values.T]))
    correlations = columns.corr("spearman").round(12).to_numpy(copy=True)
    np.fill_diagonal(correlations, 1)
    network = np.nan_to_num(stats.rankdata(correlations, nan_policy="omit")).reshape(correlations.shape)
    votes = (network / network.sum(axis=1, keepdims=True))[signature.shape[1] :, : signature.shape[1]]
    return np.where(votes > 0, [(stats.rankdata(votes, axis=0) - 1) / (len(votes) - 1), votes], np.nan)


@pytest.mark.parametrize("as_zero", [True, False])
@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.filterwarnings("ignore:.*marker genes are not in")  # Some are absent on purpose.
def test_metaneighbor_equals_its_definition(continuous, as_zero):
    signature = np.random.default_rng(0).normal(size=(400, 5)).round(1) if continuous else 1.0 * MEMBERS.T
    values = np.vstack([COUNTS, COUNTS[0], np.zeros(400)])
    values[:, 390:] = 0
    used = (continuous | MEMBERS.any(axis=0)) & (as_zero | (np.arange(400) < 390))
    scores, votes = slow_metaneighbor(values[:, used], signature[used])
    result = run("metaneighbor", values[:, :390], as_table(signature), unmeasured_as_zero=as_zero)
    np.testing.assert_allclose(result(), scores, rtol=0, atol=1e-12)
    np.testing.assert_allclose(result("vote"), votes, rtol=1e-12)


@pytest.mark.parametrize(
    "scorer",
    [
        sl.methods.ORA(),
        sl.methods.ORA(universe="markers", cutoff=2),
        sl.methods.ORA(cutoff="auto"),
        sl.methods.ORA(cutoff="auto", universe="markers"),
        sl.methods.GSEA(),
        sl.methods.GSEA(universe="markers"),
        sl.methods.Cibersort(),
        sl.methods.MetaNeighbor(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("continuous", [True, False])
def test_a_batch_of_replicates_scores_as_each_alone(scorer, continuous):
    rows, columns = Cells.of(1.0 * COUNTS[:3, :300]), np.where(np.arange(400) < 300, np.arange(400), UNMEASURED)
    signature = MEMBERS.T + np.random.default_rng(0).random(MEMBERS.T.shape) if continuous else None
    sets = GeneSets(csr_array(1.0 * MEMBERS), columns, signature)
    replicates = draw(sets, 30, 4, np.random.default_rng(0))
    batch = scorer.replicate_scorer(rows, sets)(replicates, np.random.default_rng(0))
    alone = [scorer.score(rows, replicates.one(at), np.random.default_rng(0)).values for at in range(4)]
    np.testing.assert_allclose(batch, alone, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "members", "options", "message"),
    [
        ("ora", MEMBERS, {"cutoff": 1, "n_top": 5}, "Give one"),
        ("ora", MEMBERS, {"cutoff": "best"}, "auto"),
        ("ora", MEMBERS, {"cutoff": 0}, "above 0"),
        ("ora", MEMBERS, {"universe": "marker"}, "Did you mean 'markers'"),
        ("gsea", MEMBERS, {"n_permutations": 0}, "n_permutations"),
        ("gsea", MEMBERS, {"min_pvalue": 0.5}, "min_pvalue"),
        ("cibersort", MEMBERS[:1], {}, "two different sets"),
        ("cibersort", np.tile(MEMBERS, (126, 1)), {}, "at most 1,000"),
        ("metaneighbor", MEMBERS[[1, 1]], {}, "two different sets"),
    ],
)
def test_what_cannot_be_scored_is_refused(method, members, options, message):
    with pytest.raises(ValueError, match=message):
        run(method, COUNTS, members, **options)

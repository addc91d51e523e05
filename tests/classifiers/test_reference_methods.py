"""SingleR and Seurat against what R gave (oracles/reference_methods.py), and CelliD against its textbook form."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import sclabel as sl
from sclabel._classifiers.singler.markers import pairwise_markers
from sclabel._classifiers.spec import Reference
from sclabel._kernels.decomposition import project
from sclabel._kernels.mca import MCA, Signatures
from sclabel._kernels.variable_genes import standardised_variances
from sclabel._matrix.cells import Cells

with np.load(Path(__file__).parents[1] / "data" / "reference_methods.npz") as stored:
    R = dict(stored)


def transfer(query, reference, method, labels="bulk_labels"):
    """Return the best types, as places among the sorted names."""
    sl.tl.transfer(query, reference, labels, method=method)
    return pd.Index(query.uns["transfer"]["types"]).get_indexer(query.obs["transfer_best"])


def share_right(query, labels="cell_type"):
    return np.mean(query.obs["transfer_best"].astype(str) == query.obs[labels].astype(str))


def check_singler(query, best, case):
    np.testing.assert_array_equal(best, R[f"{case}_labels"])
    np.testing.assert_array_equal(query.obs["transfer"] == "Unknown", R[f"{case}_pruned"])


@pytest.mark.parametrize(("de_method", "case"), [("classic", "classic"), ("wilcox", "wilcox"), (None, "wilcox")])
def test_singler_equals_r(pbmc, de_method, case):
    query = pbmc.query
    check_singler(query, transfer(query, pbmc.reference, sl.methods.SingleR(de_method=de_method)), case)
    np.testing.assert_allclose(sl.get.scores(query, "transfer"), R[f"{case}_scores"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(np.ravel(query.obsm["transfer_delta_next"]), R[f"{case}_delta_next"], rtol=0, atol=1e-10)


def test_singler_equals_r_with_two_references_of_which_one_lacks_a_type(pbmc):
    query, first, second = pbmc.query, pbmc.reference[:175], pbmc.reference[175:]
    references = [first.copy(), second[second.obs["bulk_labels"] != "CD14+ Monocyte"].copy()]
    check_singler(query, transfer(query, references, sl.methods.SingleR(de_method="classic")), "two")
    np.testing.assert_allclose(query.obsm["transfer_source_scores"], R["two_scores"], rtol=0, atol=1e-10)


def test_singler_pools_references_of_one_type_each(pbmc):
    types = pbmc.reference.obs["cell_type"]
    apart = transfer(
        pbmc.query, [pbmc.reference[types == name].copy() for name in types.unique()], "singler", "cell_type"
    )
    np.testing.assert_array_equal(apart, transfer(pbmc.query, pbmc.reference, "singler", "cell_type"))


def test_singler_equals_r_with_bulk_profiles(pbmc):
    means = pbmc.reference.to_df().astype(float).groupby(pbmc.reference.obs["bulk_labels"].astype(str)).mean()
    bulk = ad.AnnData(means.to_numpy(), obs=means.index.to_frame(), var=pbmc.reference.var)
    check_singler(pbmc.query, transfer(pbmc.query, bulk, "singler"), "bulk")


def test_wilcoxon_markers_that_pass_only_thanks_to_weaker_genes():
    values = np.random.default_rng(0).random((12, 200))
    values[:6, :120] += 0.6
    pvalues = stats.mannwhitneyu(values[:6], values[6:], alternative="greater", method="asymptotic").pvalue
    top = np.argsort(pvalues, kind="stable")[:3]
    assert pvalues.min() > 0.05 * 3 / 200
    assert (stats.false_discovery_control(pvalues)[top] <= 0.05).all()
    markers = pairwise_markers(Cells.of(values), np.repeat([0, 1], 6), "wilcox", 3)
    np.testing.assert_array_equal(markers, [[0, 1, gene] for gene in top])


def test_singler_has_markers_for_types_too_small_to_test(pbmc):
    reference = pbmc.reference[pbmc.reference.obs.groupby("cell_type", observed=True).head(4).index].copy()
    transfer(pbmc.query, reference, "singler", "cell_type")
    assert share_right(pbmc.query) > 0.7
    with pytest.raises(ValueError, match="no marker between any two"):
        transfer(pbmc.query, reference, sl.methods.SingleR(de_method="wilcox"), "cell_type")


@pytest.mark.parametrize("reduction", ["pcaproject", "cca"])
def test_seurat_equals_r(pbmc, reduction):
    method = sl.methods.Seurat(reduction=reduction)
    assert np.mean(transfer(pbmc.query, pbmc.reference, method) == R[f"{reduction}_labels"]) >= 0.99
    assert np.mean(abs(pbmc.query.obs["transfer_confidence"] - R[f"{reduction}_confidence"])) < 0.01

    zeros = np.zeros(350, dtype=int)
    state = method.fit(Reference(Cells.of(pbmc.reference.X), zeros, ("any",), zeros, False), np.random.default_rng(0))
    query = Cells.of(pbmc.query.X)
    ours = set(zip(*method.find_anchors(state, query, method.project(state, query)[0])[2], strict=True))
    theirs = set(map(tuple, R[f"{reduction}_anchors"]))
    assert len(ours & theirs) >= 0.99 * len(ours | theirs)


def test_variable_genes_are_seurats(pbmc):
    ours = standardised_variances(Cells.of(ad.concat([pbmc.reference, pbmc.query]).X))
    np.testing.assert_allclose(ours, R["vst"], rtol=0.05)  # R's loess interpolates between fewer points.
    assert len(np.intersect1d(np.argsort(-ours)[:200], np.argsort(-R["vst"])[:200])) >= 198


@pytest.mark.parametrize("reduction", ["pcaproject", "cca"])
@pytest.mark.parametrize(("n_cells", "n_queries"), [(1, 12), (12, 2), (40, 1)])
def test_seurat_labels_a_handful_of_cells_and_warns(pbmc, reduction, n_cells, n_queries):
    model = sl.tl.fit(pbmc.reference, "cell_type", method=sl.methods.Seurat(reduction=reduction))
    queries = [pbmc.query[at * n_cells : (at + 1) * n_cells].copy() for at in range(n_queries)]
    for query in queries:
        with pytest.warns(UserWarning, match="rests on little|CCA needs"):
            sl.tl.transfer(query, model)
    assert np.mean([share_right(query) for query in queries]) >= 0.75


def test_seurat_warns_when_its_filter_leaves_too_few_anchors(pbmc):
    rng = np.random.default_rng(0)
    query = ad.AnnData(rng.permuted(pbmc.query.X.toarray(), axis=0), var=pbmc.query.var)
    with pytest.warns(UserWarning, match="pass its filter"):
        transfer(query, pbmc.reference, sl.methods.Seurat(k_filter=1))


def textbook_places(values, n_dims=50):
    """Return places of cells and of genes, by correspondence analysis of the doubled matrix."""
    fuzzy = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    shares = np.hstack([fuzzy, 1 - fuzzy]) / fuzzy.size
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    expected = np.outer(rows, columns)
    left, singular, right = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)
    genes = (right.T * singular / np.sqrt(columns)[:, None])[: values.shape[1], :n_dims]
    return left[:, :n_dims] / np.sqrt(rows)[:, None], genes


def textbook_signatures(adata, groups=None):
    table = adata.to_df().astype(float)
    table = table.loc[:, table.std() > 0]
    cells, genes = textbook_places(table.to_numpy())
    places = cells if groups is None else pd.DataFrame(cells).groupby(np.asarray(groups)).mean()
    return [set(table.columns[row]) for row in np.argsort(cdist(places, genes), axis=1)[:, :200]], set(table.columns)


def textbook_scores(query, sets):
    signatures, universe = textbook_signatures(query)
    overlaps = np.array([[len(signature & genes) for genes in sets] for signature in signatures])
    distinct, places = np.unique(overlaps, return_inverse=True)
    table = stats.hypergeom.sf(distinct[:, None] - 1, len(universe), [len(genes & universe) for genes in sets], 200)
    return -np.log10(stats.false_discovery_control(table[places, np.arange(len(sets))], axis=1))


@pytest.mark.parametrize("n_cells", [30, 300])
def test_mca_equals_the_doubled_form(n_cells):
    values = np.random.default_rng(0).poisson(2.0, size=(n_cells, 40)) + np.arange(40) % 2.0
    space = MCA.of(Cells.of(values), np.arange(40), 10)
    places = project(Cells.of(values), space.scaling, space.axes, np.float64)
    np.testing.assert_allclose(cdist(places, space.genes), cdist(*textbook_places(values, 10)), rtol=1e-8)


def test_signatures_tell_apart_genes_that_float32_products_would_not():
    rng = np.random.default_rng(0)
    genes, places = 100 + rng.normal(size=(90, 5)), 100 + rng.normal(size=(400, 5))
    keys = ((genes**2).sum(axis=1) - 2 * places @ genes.T).astype(np.float32)
    found = Signatures.of(places, genes, 20, Cells.of(places)).members()
    np.testing.assert_array_equal(found.indices.reshape(-1, 20), np.sort(np.argsort(keys, kind="stable")[:, :20]))


def test_cellid_by_group_equals_the_textbook(pbmc):
    transfer(pbmc.query, pbmc.reference, "cellid")
    sets, _ = textbook_signatures(pbmc.reference, pbmc.reference.obs["bulk_labels"])
    expected = textbook_scores(pbmc.query, sets)
    np.testing.assert_allclose(sl.get.scores(pbmc.query, "transfer"), expected, rtol=1e-6, atol=1e-9)
    np.testing.assert_array_equal(pbmc.query.obs["transfer_status"] == "novel", expected.max(axis=1) <= 2)


def test_cellid_by_cell_equals_the_textbook(pbmc):
    query = pbmc.query[:100].copy()
    transfer(query, pbmc.reference, sl.methods.CelliD(level="cell"))
    by_cell = pd.DataFrame(textbook_scores(query, textbook_signatures(pbmc.reference)[0]).T)
    expected = by_cell.groupby(np.asarray(pbmc.reference.obs["bulk_labels"])).max().T
    np.testing.assert_allclose(sl.get.scores(query, "transfer"), expected, rtol=1e-6, atol=1e-9)


def test_cellid_tests_short_marker_lists(pbmc):
    markers = {name: list(genes) for name, genes in pbmc.markers.items()}
    sl.tl.annotate(pbmc.query, markers, method=sl.methods.CelliD())
    scores = sl.get.scores(pbmc.query, "annotate")[list(markers)]
    np.testing.assert_allclose(
        scores, textbook_scores(pbmc.query, list(map(set, markers.values()))), rtol=1e-6, atol=1e-9
    )


def test_cellid_places_a_few_cells_in_the_references_space(pbmc):
    query = pbmc.query[:12].copy()
    transfer(query, pbmc.reference, "cellid", "cell_type")
    assert share_right(query) >= 0.75


@pytest.mark.parametrize("method", [sl.methods.Seurat(n_genes=300), sl.methods.CelliD(n_genes=300)], ids=repr)
def test_variable_genes_still_label(pbmc, method):
    transfer(pbmc.query, pbmc.reference, method, "cell_type")
    assert share_right(pbmc.query) > 0.8


def test_singler_scores_do_not_depend_on_which_cells_share_lanes(pbmc, monkeypatch):
    results = []
    for few_groups in (0, np.inf):
        monkeypatch.setattr("sclabel._classifiers.singler.method._FEW_GROUPS", few_groups)
        labels = transfer(pbmc.query, pbmc.reference, sl.methods.SingleR(tune_thresh=0.2))
        results.append((labels, pbmc.query.obs["transfer_confidence"].to_numpy().copy()))
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)

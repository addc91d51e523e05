import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import synthetic
from stores import STORES
from synthetic import GENES, MARKERS, TYPES

import sclabel as sl


@pytest.fixture
def adata():
    return synthetic.counts()


@pytest.mark.filterwarnings("ignore:The argument batch_key is deprecated")  # In scanpy 1.13.
@pytest.mark.parametrize("batch_key", [None, "cell_type"])
def test_hvg_pearson_equals_scanpy(adata, batch_key):
    def by_scanpy(cells, batch_key=None):
        cells = synthetic.with_matrix(cells, cells.X.astype(np.float64))
        sc.experimental.pp.highly_variable_genes(cells, flavor="pearson_residuals", n_top_genes=50, batch_key=batch_key)
        return cells.var

    theirs = by_scanpy(adata, batch_key)
    # scanpy's sort is not stable, so genes that tie in a batch may take their ranks in any order.
    ties = []
    for batch in [adata[adata.obs[batch_key] == name] for name in TYPES] if batch_key else [adata]:
        top = by_scanpy(batch[:, batch.X.getnnz(axis=0) > 0])["residual_variances"].round(9).nlargest(50, keep="all")
        ties += [tie.index for _, tie in top.groupby(top) if len(tie) > 1]
    sl.pp.hvg_pearson(adata, 50, batch_key=batch_key)
    for var in (adata.var, theirs):
        for tie in ties:
            var.loc[tie, "highly_variable_rank"] = np.sort(var.loc[tie, "highly_variable_rank"])
    pd.testing.assert_frame_equal(adata.var, theirs, check_like=True, rtol=1e-9)


@pytest.mark.parametrize("store", STORES)
def test_streaming_functions_read_every_storage(adata, store, tmp_path):
    stored = STORES[store](adata, tmp_path)
    for cells in (adata, stored):
        sl.pp.hvg_pearson(cells, 50, batch_key="donor")
    np.testing.assert_allclose(stored.var["residual_variances"], adata.var["residual_variances"])
    expected = adata.to_df().groupby(adata.obs["cluster"], observed=True).mean()
    np.testing.assert_allclose(sl.pp.cluster_means(stored, "cluster").X, expected, rtol=1e-6)
    assert list(sl.pp.cap_reference(stored, "cell_type", 4).obs_names) == list(
        sl.pp.cap_reference(adata, "cell_type", 4).obs_names
    )


def test_hvg_pearson_finds_or_recovers_counts(adata):
    sl.pp.hvg_pearson(adata, 50)
    logs, layered = synthetic.normalised(adata), synthetic.normalised(adata)
    layered.layers["umi"] = adata.X
    for other in (logs, layered):
        sl.pp.hvg_pearson(other, 50)
        np.testing.assert_allclose(other.var["residual_variances"], adata.var["residual_variances"])
    assert layered.uns["hvg"]["computed_on"] == "adata.layers['umi']"


def test_hvg_pearson_leaves_out_empty_cells_and_genes(adata):
    matrix = adata.X.toarray()
    matrix[0], matrix[:, 0] = 0, 0
    with_empty, without = synthetic.with_matrix(adata, matrix), synthetic.with_matrix(adata[1:], matrix[1:])
    for cells in (with_empty, without):
        sl.pp.hvg_pearson(cells, 1000)
    np.testing.assert_allclose(with_empty.var["residual_variances"], without.var["residual_variances"])
    assert not with_empty.var["highly_variable"].iloc[0]


def test_cluster_means_on_the_linear_scale_are_seurats(adata):
    logs = synthetic.normalised(adata)
    means = sl.pp.cluster_means(logs, "cell_type", scale="linear")
    expected = np.expm1(logs.to_df()).groupby(logs.obs["cell_type"], observed=True).mean()
    np.testing.assert_allclose(means.X, expected, rtol=1e-5)
    assert (list(means.obs_names), list(means.obs["n_cells"])) == (TYPES, [20] * 3)


def test_log_l2_follows_the_formula_and_feeds_transfer(adata):
    reference = synthetic.counts(seed=1)
    for cells in (adata, reference, adata):
        sl.pp.log_l2(cells)
    logs = np.log(adata.X.toarray().astype(float) + 0.001)
    np.testing.assert_allclose(adata.layers["log_l2"], logs / np.linalg.norm(logs, axis=1, keepdims=True), atol=1e-7)
    sl.tl.transfer(adata, reference, "cell_type", layer="log_l2", method="singler")
    assert list(adata.obs["transfer_best"]) == list(adata.obs["cell_type"])
    with pytest.raises(ValueError, match="Only one side"):
        sl.tl.transfer(adata, synthetic.counts(seed=1), "cell_type", layer="log_l2")


def test_log_l2_keeps_a_users_layer(adata):
    adata.layers["counts"] = adata.X
    with pytest.raises(ValueError, match="holds other values"):
        sl.pp.log_l2(adata, key_added="counts")


def test_caps_nest_and_keep_small_types(adata):
    adata = adata[(adata.obs["cell_type"] != TYPES[0]) | (np.arange(60) < 9)]
    small, large = (sl.pp.cap_reference(adata, "cell_type", cap) for cap in (5, 10))
    assert list(large.obs["cell_type"].value_counts(sort=False)) == [3, 10, 10]
    assert set(small.obs_names) < set(large.obs_names)
    assert not small.is_view


def test_mosaic_has_one_scale_one_vocabulary_and_the_source(adata):
    other = synthetic.normalised(adata, 1e6, 2)[:, :49:-1].copy()
    other.obs["type"] = other.obs["cell_type"].cat.rename_categories({"CD4/CD8": "T"})
    table = pd.DataFrame({"old": ["T"], "new": ["CD4/CD8"]})
    both = sl.pp.mosaic({"first": adata, "second": other}, ["cell_type", "type"], table)
    assert (list(both.var_names), both.obs_names.is_unique) == (GENES[50:], True)
    assert list(both.obs["source"]) == ["first"] * 60 + ["second"] * 60
    assert list(both.obs["cell_type"]) == list(adata.obs["cell_type"]) * 2
    expected = synthetic.normalised(adata[:, 50:]).X.toarray()
    np.testing.assert_allclose(both.X.toarray(), np.vstack([expected, expected]), rtol=1e-5)


def test_mosaic_names_labels_that_differ_only_in_spelling(adata):
    other = adata.copy()
    other.obs["cell_type"] = other.obs["cell_type"].cat.rename_categories({"CD4/CD8": "cd4/cd8 cells"})
    with pytest.warns(UserWarning, match="differ only in spelling.*cd4/cd8 cells"):
        sl.pp.mosaic([adata, other], "cell_type")


def test_check_reports_what_a_run_would_say(adata):
    reference = synthetic.counts(seed=1)[np.r_[:3, 3:60:3, 4:60:3]].copy()
    query = synthetic.renamed(adata[:, 40:], map(str.capitalize, GENES[40:]))
    report = sl.pp.check(query, reference, "cell_type")
    assert report.ok
    assert (report.facts["scale"], report.facts["shared genes"]) == ("counts", 360)
    assert report.facts["identifiers"] == "symbols in mixed case"
    assert (list(report.types["tiny"]), list(report.types["markers found"])) == ([False, False, True], [0, 20, 20])
    assert all(words in " ".join(report.notes) for words in ("letter case", "fewer than 3", "lacks nearly all"))
    assert "adata.X" in repr(report)
    assert list(query.obs) == list(adata.obs)


@pytest.mark.parametrize("prior", ["none", "markers", "reference", "model"])
def test_check_takes_any_prior_and_reports_a_refusal(adata, prior):
    other = synthetic.counts(seed=1)
    prior = {"none": None, "markers": MARKERS, "reference": other, "model": sl.tl.fit(other, "cell_type")}[prior]
    assert sl.pp.check(adata, prior).ok
    adata.X.data[0] = np.nan
    assert "1 values that are NaN" in sl.pp.check(adata, prior).problem


def test_report_escapes_names_in_html(adata):
    page = sl.pp.check(adata, {"<script>": ["GENE1", "<b>"]})._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "&lt;b&gt;" in page

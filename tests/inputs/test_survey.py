"""Which rows are taken for cells and which zeros for measurements, in every storage, and at what cost."""

import warnings

import anndata as ad
import numpy as np
import pytest
import synthetic
from scipy import sparse
from stores import STORES
from synthetic import GENES, MARKERS, N_GENES

import sclabel as sl
from sclabel._inputs import survey as survey_module
from sclabel._inputs.expression import open_expression
from sclabel._inputs.survey import survey
from sclabel._matrix.convert import Converter

PANEL = np.arange(N_GENES) % 3 == 0


def blocks_of(adata):
    return survey(open_expression(adata, None, 1))


def thinned(adata, share):
    counts = np.random.default_rng(0).binomial(adata.X.toarray().astype(int), share)
    return synthetic.with_matrix(adata, sparse.csr_matrix(counts.astype(np.float32)))


@pytest.mark.parametrize("store", STORES)
def test_droplets_and_blocks_are_found_beyond_the_sample(store, tmp_path, monkeypatch):
    monkeypatch.setattr(survey_module, "_SAMPLE_ROWS", (512, 512))
    unfiltered, panel = synthetic.with_droplets(synthetic.counts(), 500), synthetic.counts(70, seed=2)[:, PANEL]
    with pytest.warns(UserWarning, match="looks unfiltered"):
        blocks = blocks_of(STORES[store](ad.concat([unfiltered, panel], join="outer")[:, GENES].copy(), tmp_path))
    assert [block.expression.used.sum() for block in blocks] == [N_GENES, PANEL.sum()]
    cells = [block.expression.rows[~block.droplets] for block in blocks]
    np.testing.assert_array_equal(cells[0], np.arange(60))
    assert set(cells[1]) >= set(range(560, 770))
    assert (cells[1] < 560).sum() < 5


def test_blocks_are_found_after_shuffling():
    parts = [synthetic.counts(40), synthetic.counts(30, seed=2)[:, PANEL]]
    joined = ad.concat(parts, join="outer")[np.random.default_rng(0).permutation(210)]
    found = [set(joined.obs_names[block.expression.rows]) for block in blocks_of(joined)]
    assert found == [set(part.obs_names) for part in parts]


def test_cells_sorted_by_type_are_one_block():
    cells = synthetic.counts(40)
    [block] = blocks_of(cells[np.argsort(cells.obs["cell_type"].to_numpy())])
    assert block.expression.used.all()


@pytest.mark.parametrize("types", [synthetic.TYPES, synthetic.TYPES[:1]])
def test_shallow_cells_are_no_droplets(types):
    shallow = thinned(synthetic.counts(200, seed=2), 0.06)
    [block] = blocks_of(ad.concat([synthetic.counts(), shallow[shallow.obs["cell_type"].isin(types)]]))
    assert not block.droplets.any()


def test_shallow_cells_change_no_other_cells_result():
    query, reference = synthetic.counts(), synthetic.counts(seed=1)
    joined = ad.concat([query, thinned(synthetic.counts(4, seed=2), 0.01)])
    for adata in (query, joined):
        sl.tl.annotate(adata, MARKERS)
        sl.tl.transfer(adata, reference, "cell_type")
    for key in ("annotate", "transfer"):
        np.testing.assert_allclose(joined.obsm[key][:60], query.obsm[key], atol=1e-6)
        assert set(joined.obs[f"{key}_status"][60:]) == {"too_few_genes"}


def test_ordinary_data_is_sampled_and_not_read_again(monkeypatch, tmp_path):
    monkeypatch.setattr(survey_module, "_SAMPLE_ROWS", (128, 128))
    adata, n_read, read = synthetic.counts(400), [], Converter.read
    adata.write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr(Converter, "read", lambda *given: n_read.append(len(given[-1])) or read(*given))
    [block] = blocks_of(ad.read_h5ad(tmp_path / "cells.h5ad", backed="r"))
    assert sum(n_read) == 128
    np.testing.assert_array_equal(block.depths, np.diff(adata.X.indptr))


def test_a_model_shows_padding_that_the_query_alone_does_not():
    measured, model = np.arange(N_GENES) % 4 > 0, sl.tl.fit(synthetic.counts(seed=1), "cell_type")
    query = synthetic.padded(synthetic.counts(40), measured)
    sl.tl.transfer(query, model)
    assert list(query.uns["transfer"]["genes"]["lost"]) == GENES[::4]


def test_block_without_the_references_genes_gets_no_name():
    foreign = synthetic.renamed(synthetic.counts(seed=2), [f"other{at}" for at in range(N_GENES)])
    joined = ad.concat([synthetic.counts(), foreign], join="outer")
    with pytest.warns(UserWarning, match="a block of 60 cells.*get no name"):
        sl.tl.transfer(joined, synthetic.counts(seed=1), "cell_type")
    assert list(joined.obs["transfer"]) == [*joined.obs["cell_type"][:60], *["Unknown"] * 60]


def test_reference_is_cut_to_its_cells_and_their_common_genes():
    unfiltered = synthetic.with_droplets(synthetic.counts(), 300)
    joined = ad.concat([unfiltered, synthetic.counts(seed=2)[:, PANEL]], join="outer")
    with pytest.warns(UserWarning, match="looks unfiltered|empty cells of reference"):
        model = sl.tl.fit(joined, "cell_type")
    assert set(model.var.index) == set(np.array(GENES)[PANEL])
    assert 120 <= sum(model.info["type_sizes"]) < 125


@pytest.mark.parametrize("has_raw", [True, False])
def test_genes_that_cellxgene_filtered(has_raw):
    counts, measured = synthetic.counts(), np.arange(N_GENES) < 390
    query = synthetic.padded(synthetic.normalised(counts), measured)
    query.var["feature_is_filtered"] = ~measured
    query.raw = counts if has_raw else None
    sl.tl.transfer(query, synthetic.counts(seed=1), "cell_type")
    record = query.uns["transfer"]
    assert (record["matrix"], record["genes"]["n_matched"]) == (("adata.raw.X", 400) if has_raw else ("adata.X", 390))


def test_small_block_is_found_between_the_sampled_rows(monkeypatch):
    monkeypatch.setattr(survey_module, "_SAMPLE_ROWS", (128, 128))
    parts = [synthetic.counts(100), synthetic.counts(14, seed=2)[:, PANEL], synthetic.counts(200, seed=3)]
    _, small = blocks_of(ad.concat(parts, join="outer"))
    np.testing.assert_array_equal(small.expression.rows, np.arange(300, 342))


def test_padding_of_a_minority_of_genes_shows_without_a_reference():
    measured = np.arange(N_GENES) % 4 > 0
    [block] = blocks_of(synthetic.padded(synthetic.counts(40), measured))
    np.testing.assert_array_equal(block.expression.used, measured)


def test_reference_keeps_its_genes_rather_than_a_minority_from_a_panel():
    joined = ad.concat([synthetic.counts(40), synthetic.counts(seed=2)[:, PANEL]], join="outer")
    with pytest.warns(UserWarning, match="Left out 60 cells .* under half of its genes"):
        model = sl.tl.fit(joined, "cell_type")
    assert (len(model.var), sum(model.info["type_sizes"])) == (N_GENES, 120)
    joined.obs["cell_type"] = [*joined.obs["cell_type"][:-4], *["rare"] * 4]
    with pytest.warns(UserWarning, match="No cell is left of 'rare'"):
        assert len(sl.tl.fit(joined, "cell_type").var) == N_GENES
    joined.obs["cell_type"] = [*joined.obs["cell_type"][:-20], *["only in the panel"] * 20]
    model = sl.tl.fit(joined, "cell_type")
    assert (len(model.var), sum(model.info["type_sizes"])) == (PANEL.sum(), 180)


def test_review_judges_each_cluster_on_the_genes_of_its_block():
    parts = {"whole": synthetic.counts(40), "panel": synthetic.counts(30, seed=2)[:, PANEL].copy()}
    for name, part in parts.items():
        part.obs["cluster"] = [f"{name} {cell_type}" for cell_type in part.obs["cell_type"]]
    tables = []
    for adata in (ad.concat(parts.values(), join="outer"), parts["panel"]):
        with warnings.catch_warnings(action="ignore"):  # The panel lacks some markers.
            sl.tl.annotate(adata, MARKERS)
            sl.tl.review(adata, key="annotate", groupby="cluster", markers=MARKERS)
        tables.append(adata.uns["review"]["clusters"][["supporting", "missing", "marker_label"]])
    assert tables[0].loc[tables[1].index].to_dict() == tables[1].to_dict()

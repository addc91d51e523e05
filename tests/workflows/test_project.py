"""Placing cells on a reference's map."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from stores import STORES, round_trip
from synthetic import N_GENES, TYPES, counts, with_droplets

import sclabel as sl

PLACES = "X_umap_reference"


def trajectory(n_per_type, seed, *, study=1.0, until=1.0):
    """Within each type, 40 genes rise with time and 40 fall. The map has a row for each type, and time along it."""
    adata, rng = counts(n_per_type, seed), np.random.default_rng(seed)
    time, matrix = rng.uniform(0, until, (adata.n_obs, 1)), adata.X.toarray()
    matrix[:, 200:240], matrix[:, 240:280] = (rng.poisson(5 * t**2, (adata.n_obs, 40)) for t in (time, 1 - time))
    adata.X = sparse.csr_matrix(rng.binomial(matrix.astype(int), study).astype(np.float32))
    adata.obs["time"] = time[:, 0]
    adata.obsm["X_umap"] = np.column_stack(
        [10 * time, 10 * adata.obs["cell_type"].cat.codes + rng.normal(0, 0.2, adata.n_obs)]
    )
    return adata


@pytest.fixture(scope="module")
def reference():
    return trajectory(100, 1)


@pytest.fixture(scope="module")
def model(reference):
    return sl.tl.fit(reference, "cell_type", basis="X_umap", obs="time")


@pytest.fixture
def query():
    return trajectory(40, 2, study=np.random.default_rng(0).uniform(0.4, 1, N_GENES))


def error(adata):
    return np.linalg.norm(adata.obsm[PLACES] - adata.obsm["X_umap"], axis=1).mean()


@pytest.mark.parametrize("labels", ["cell_type", None])
def test_cells_of_another_study_land_at_their_type_and_time(query, reference, labels):
    columns = list(reference.obs)
    sl.tl.project(query, reference, obs=["time"], labels=labels)
    assert error(query) < 1
    assert (query.obs["time_reference"] - query.obs["time"]).abs().mean() < 0.1
    assert list(reference.obs) == columns


def test_early_cells_alone_are_not_moved_to_the_middle(model):
    early = trajectory(40, 3, until=0.3)
    sl.tl.project(early, model)
    assert abs(early.obs["time_reference"].mean() - 0.15) < 0.05


def test_the_labels_are_those_of_the_earlier_transfer(query, reference):
    sl.tl.transfer(query, reference, "cell_type")
    sl.tl.project(query, reference, "umap")
    pd.testing.assert_frame_equal(sl.get.labels(query, "project"), sl.get.labels(query, "transfer"))


def test_a_saved_model_places_as_the_reference_does_and_holds_no_cell(query, reference, model, tmp_path):
    model.save(tmp_path / "model.sclabel")
    other, panel = query.copy(), query[:, ::2].copy()
    sl.tl.project(query, reference, obs="time", labels="cell_type")
    sl.tl.project(other, tmp_path / "model.sclabel")
    np.testing.assert_allclose(other.obsm[PLACES], query.obsm[PLACES], atol=1e-3)
    np.testing.assert_allclose(other.obs["time_reference"], query.obs["time_reference"], atol=1e-4)
    sl.tl.project(panel, model)
    assert error(panel) < 1.2
    arrays = dict(np.load(tmp_path / "model.sclabel"))
    assert arrays["map.sizes"].min() >= 5
    assert not np.isin(arrays["map.places"], reference.obsm["X_umap"]).any()
    np.savez(tmp_path / "cut.npz", **arrays | {"map.radii": arrays["map.radii"][1:]})
    with pytest.raises(ValueError, match="radii"):
        sl.load_model(tmp_path / "cut.npz")


@pytest.mark.parametrize("store", ["backed", "lazy-zarr", "dask-dense"])
def test_storage_does_not_change_the_places(query, model, tmp_path, store):
    stored = STORES[store](query, tmp_path)
    for adata, n_jobs in ((query, 1), (stored, 2)):
        sl.tl.project(adata, model, n_jobs=n_jobs)
    np.testing.assert_allclose(stored.obsm[PLACES], query.obsm[PLACES], atol=1e-3)


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_novel_cells_are_marked_and_carry_nothing(reference, tmp_path, suffix):
    query = trajectory(60, 4)
    sl.tl.project(query, reference[reference.obs["cell_type"] != TYPES[0]], obs="time", labels="cell_type")
    query = round_trip(query, tmp_path / f"cells{suffix}")
    novel = query.obs["project_status"] == "novel"
    assert novel[query.obs["cell_type"] == TYPES[0]].mean() > 0.9
    assert query.obs["time_reference"][novel].isna().all()
    for behind in (None, reference):
        ax = sl.pl.project(query, behind)
        drawn = dict(zip([text.get_text() for text in ax.get_legend().get_texts()], ax.collections[1:], strict=True))
        np.testing.assert_allclose(drawn[f"Novel ({novel.sum()})"].get_offsets(), query.obsm[PLACES][novel])
        plt.close(ax.figure)


def test_empty_rows_get_no_place_and_missing_values_stay_missing(query, reference):
    reference = reference.copy()
    reference.obs["time"] = reference.obs["time"].where(reference.obs["cell_type"] != TYPES[1], np.inf)
    reference.obsm["X_pca"] = np.tile(reference.obsm["X_umap"], 3)
    query = with_droplets(query, 2, n_counts=0)
    sl.tl.project(query, reference, "X_pca", "time", labels="cell_type")
    assert query.obsm["X_pca_reference"].shape == (122, 6)
    assert list(np.isnan(query.obsm["X_pca_reference"]).any(axis=1)) == [False] * 120 + [True] * 2
    named = query.obs[query.obs["project"] != "Unknown"]
    assert list(named["time_reference"].isna()) == list(named["cell_type"] == TYPES[1])


def test_each_batch_is_corrected_on_its_own(model):
    studies = np.random.default_rng(0).uniform(0.2, 1, (2, N_GENES))
    parts = [trajectory(40, 5 + at, study=study) for at, study in enumerate(studies)]
    joined = ad.concat(parts, label="study")
    sl.tl.project(joined, model, batch_key="study")
    for part in parts:
        sl.tl.project(part, model, batch_key=False)
    assert np.abs(joined.obsm[PLACES] - np.vstack([part.obsm[PLACES] for part in parts])).mean() < 0.05


def test_bad_arguments_are_refused_before_anything_is_written(query, reference, model):
    query.obs["time_reference"] = "mine"
    for prior, options, message in [
        (reference, {"basis": "X_tsne"}, "not an embedding in reference.obsm"),
        (reference, {"obs": "donor"}, "does not hold numbers"),
        (reference, {"obs": "time"}, "would overwrite"),
        ([reference], {}, "one AnnData"),
        (model, {"basis": "X_pca"}, "holds the map 'X_umap'"),
        (model, {"obs": "age"}, "does not hold 'age'"),
        (sl.tl.fit(reference, "cell_type"), {}, "holds no map"),
    ]:
        with pytest.raises((KeyError, TypeError, ValueError), match=message):
            sl.tl.project(query, prior, **options)
    assert not query.uns
    del query.obs["time_reference"]
    sl.tl.project(query, model)
    sl.tl.project(query, model)
    assert error(query) < 1


def test_a_few_stray_reference_cells_pull_no_cell_into_a_gap(query, reference):
    reference = reference.copy()
    reference.obsm["X_umap"][:6] += 100
    sl.tl.project(query, reference, labels="cell_type")
    assert query.obsm[PLACES].max() < 21


def test_a_rare_scattered_type_lies_where_most_of_its_cells_do(query, reference):
    is_rare = (reference.obs["cell_type"] == TYPES[0]).to_numpy()
    reference = reference[~is_rare | (is_rare.cumsum() <= 7)].copy()
    reference.obsm["X_umap"][(reference.obs["cell_type"] == TYPES[0]).to_numpy()] = [[-20, 0]] * 4 + [[5, 20]] * 3
    sl.tl.project(query, reference, labels="cell_type")
    places = query.obsm[PLACES][(query.obs["project_best"] == TYPES[0]).to_numpy()]
    assert np.abs(places - [-20, 0]).max() < 1


def test_the_map_outlasts_labelling_some_cells_again(query, reference, model):
    sl.tl.project(query, model)
    sl.tl.transfer(query, reference, "cell_type", mask_obs=query.obs["project"] != TYPES[0], key_added="project")
    assert query.uns["project"]["map"]["stored_as"] == PLACES
    sl.tl.project(query, model)
    assert query.obs["time_reference"].notna().any()

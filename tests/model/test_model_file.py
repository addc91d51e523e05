"""The model file, and the stored files of format 1, which every later release must open."""

import json
import pickle
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
import synthetic
from sklearn.naive_bayes import GaussianNB

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.sclabel"
    sl.tl.fit(synthetic.counts(seed=1), "cell_type", method="logistic").save(path)
    return path


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["sclabel_model"].tobytes()) | changes.pop("header", {})
    with path.open("wb") as file:
        arrays |= changes | {"sclabel_model": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.sclabel")), ids=lambda path: path.stem)
def test_models_of_format_1_give_their_stored_labels(path):
    stored = ad.read_h5ad(FORMAT_1 / "result.h5ad")
    sl.tl.transfer(stored, sl.load_model(path), key_added="again")
    assert list(stored.obs["again"]) == list(stored.obs[path.stem])
    if path.stem != "default":  # That one is fitted again, by today's method, to the cells that it holds.
        np.testing.assert_allclose(stored.obsm["again"], stored.obsm[path.stem], atol=1e-3)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_model_of_format_1_serves_fewer_genes_once_saved_again(name, tmp_path):
    model = sl.load_model(FORMAT_1 / f"{name}.sclabel")
    model.save(tmp_path / "model", include_cells=model.method.keeps_cells)
    query = synthetic.counts()[:, np.arange(synthetic.N_GENES) % 3 != 0].copy()
    sl.tl.transfer(query, sl.load_model(tmp_path / "model"))
    assert (query.obs["transfer_best"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_array_is_checked_on_load(name, tmp_path):
    path, model = tmp_path / "model", sl.load_model(FORMAT_1 / f"{name}.sclabel")
    model.save(path, include_cells=True)
    whole = path.read_bytes()
    for key, array in model.state.items():
        damages = [None, array[None], array.astype(np.complex64)]
        if array.dtype.kind == "f":
            damages.append(np.full_like(array, np.nan))
        for damaged in damages:
            path.write_bytes(whole)
            rewrite(path, **{f"state.{key}": damaged})
            with pytest.raises(ValueError, match=f"not a complete sclabel model .*'{key}'"):
                sl.load_model(path)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("logistic", "genes"),
        ("logistic", "examples_indices"),
        ("logistic", "labels"),
        ("singlecellnet", "pairs"),
        ("singlecellnet", "forest"),
        ("signacx", "markers"),
        ("singler", "markers"),
        ("singler", "profiles_indptr"),
        ("seurat", "values_indices"),
        ("cellid", "starts"),
    ],
)
@pytest.mark.parametrize("shift", [-1000, 1000])
def test_positions_are_checked_on_load(name, key, shift, tmp_path):
    path = tmp_path / "model"
    path.write_bytes((FORMAT_1 / f"{name}.sclabel").read_bytes())
    with np.load(path) as archive:
        shifted = archive[f"state.{key}"] + shift
    rewrite(path, **{f"state.{key}": shifted})
    with pytest.raises(ValueError, match=f"'{key}' holds values outside"):
        sl.load_model(path)


@pytest.mark.parametrize("method", ["singler", "seurat", "cellid"])
def test_cells_are_saved_only_on_request(method, tmp_path):
    with pytest.raises(ValueError, match="include_cells=True"):
        sl.load_model(FORMAT_1 / f"{method}.sclabel").save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_type_too_small_to_hide_is_saved_only_on_request(tmp_path):
    reference = synthetic.counts(seed=1)
    reference = reference[(reference.obs["cell_type"] != "CD4/CD8") | (np.arange(reference.n_obs) < 6)].copy()
    with pytest.warns(UserWarning, match="CD4/CD8"):
        model = sl.tl.fit(reference, "cell_type", method="logistic")
    with pytest.raises(ValueError, match="fewer than 3 cells of 'CD4/CD8'"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", include_cells=True)
    assert sl.load_model(tmp_path / "model").types == model.types


@pytest.mark.parametrize("name", ["logistic", "singlecellnet", "itclust", "signacx"])
def test_no_cell_can_be_read_from_aggregates(name):
    reference, old = synthetic.counts(seed=1), sl.load_model(FORMAT_1 / f"{name}.sclabel")
    for model in (old, sl.tl.fit(reference, "cell_type", method=old.method)):
        cells = synthetic.normalised(reference)[:, model.genes].X.toarray()
        stored = np.concatenate([array.ravel() for array in model.state.values()]).astype(np.float32)
        assert np.isin(cells[cells > 0].round(5), stored.round(5)).mean() < 0.01
        # What sets a cell apart from its type shows in no stored row or column.
        codes = reference.obs["cell_type"].cat.codes.to_numpy()
        own = cells - np.array([cells[codes == code].mean(axis=0) for code in range(3)])[codes]
        tables = [side for array in model.state.values() if array.ndim == 2 for side in (array, array.T)]
        rows = np.vstack([table for table in tables if table.shape[1] == len(model.genes)])
        assert np.abs(np.corrcoef(own, rows[rows.std(axis=1) > 1e-6])[: len(own), len(own) :]).max() < 0.5
        assert not any({reference.n_obs, reference.n_obs + 1} & set(array.shape) for array in model.state.values())


def test_description_and_citation_are_shown_and_recorded(tmp_path):
    notes = {"description": "Blood, 10x µl", "citation": "Doe et al. 2020"}
    sl.tl.fit(synthetic.counts(seed=1), "cell_type", method="logistic", **notes).save(tmp_path / "model")
    model, query = sl.load_model(tmp_path / "model"), synthetic.counts()
    sl.tl.transfer(query, model)
    query.write_h5ad(tmp_path / "result.h5ad")
    recorded = ad.read_h5ad(tmp_path / "result.h5ad").uns["transfer"]["reference"]
    for name, text in notes.items():
        assert getattr(model, name) == recorded[name] == text
        assert text in repr(model)
    with pytest.raises(TypeError, match="citation must be one string"):
        sl.tl.fit(query, "cell_type", citation=["Doe"])


def test_result_of_format_1_opens_whole():
    stored = ad.read_h5ad(FORMAT_1 / "result.h5ad")
    assert list(sl.get.scores(stored, "default")) == synthetic.TYPES
    assert list(sl.get.labels(stored, "default")["best"]) == list(stored.obs["cell_type"])
    assert list(sl.get.labels(stored, "annotate")["label"]) == synthetic.TYPES * 2
    assert sl.get.scores(stored, "gsea", which="nes").shape == (6, 3)
    assert "GENE41" in set(sl.get.evidence(stored, "annotate")["gene"])
    assert len(sl.get.evidence(stored, "default")) > 0
    assert sl.get.metrics(stored).loc["default", "accuracy"] == 1


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda _: b"", lambda _: pickle.dumps({})])
def test_truncated_or_foreign_file(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a complete sclabel model"):
        sl.load_model(saved)


def test_pickled_array_is_never_loaded(saved):
    rewrite(saved, **{"state.extra": np.array([{}], dtype=object)})
    with pytest.raises(ValueError, match="not a complete sclabel model"):
        sl.load_model(saved)


@pytest.mark.parametrize("newer", [{"format": 3}, {"state_version": 99}, {"method": "future"}])
def test_newer_file(saved, newer):
    rewrite(saved, header={"sclabel": "9.0", **newer})
    with pytest.raises(ValueError, match=r"from a newer sclabel \(9.0\)"):
        sl.load_model(saved)


def test_failed_save_keeps_the_old_file(saved, monkeypatch):
    model, before = sl.load_model(saved), saved.read_bytes()

    def full_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_options_and_identifiers_are_kept(tmp_path):
    reference = synthetic.counts(seed=1)
    reference.var["gene_ids"] = ids = [f"ENSG{at:011}" for at in range(reference.n_vars)]
    method = sl.methods.SingleR(de_method="classic", quantile=0.7)
    sl.tl.fit(reference, "cell_type", method=method).save(tmp_path / "model", include_cells=True)
    model, query = sl.load_model(tmp_path / "model"), synthetic.renamed(synthetic.counts(), ids)
    sl.tl.transfer(query, model)
    assert model.method == method
    assert list(query.obs["transfer_best"]) == list(query.obs["cell_type"])


def test_scikit_learn_model_labels_but_does_not_save(tmp_path):
    model, query = sl.tl.fit(synthetic.counts(seed=1), "cell_type", method=GaussianNB()), synthetic.counts()
    sl.tl.transfer(query, model)
    assert list(query.obs["transfer_best"]) == list(query.obs["cell_type"])
    with pytest.raises(TypeError, match="without pickle"):
        model.save(tmp_path / "model")


def test_model_takes_no_other_method(saved):
    with pytest.raises(ValueError, match="its own labels, method and genes"):
        sl.tl.transfer(synthetic.counts(), sl.load_model(saved), method="singler")

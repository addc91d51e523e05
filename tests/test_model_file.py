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

FORMAT_1 = Path(__file__).parent / "data" / "format_1"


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
        np.savez(file, **arrays | changes | {"sclabel_model": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.sclabel")), ids=lambda path: path.stem)
def test_models_of_format_1_give_their_stored_labels(path):
    stored = ad.read_h5ad(FORMAT_1 / "result.h5ad")
    sl.tl.transfer(stored, sl.load_model(path), key_added="again")
    assert list(stored.obs["again"]) == list(stored.obs[path.stem])
    np.testing.assert_allclose(stored.obsm["again"], stored.obsm[path.stem], atol=1e-3)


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


def test_newer_file(saved):
    rewrite(saved, header={"format": 2, "sclabel": "9.0"})
    with pytest.raises(ValueError, match=r"format 2 from a newer sclabel \(9.0\)"):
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
    sl.tl.fit(reference, "cell_type", method=method).save(tmp_path / "model")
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

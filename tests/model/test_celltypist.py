import collections
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from stores import STORES

import sclabel as sl

FOLDER = Path(__file__).parents[1] / "data" / "celltypist"
THEIRS = pd.read_csv(FOLDER / "labels.csv", index_col=[0, 1])


@pytest.fixture(scope="module")
def model():
    return sl.load_model(FOLDER / "model.pkl")


def assert_as_celltypist(query, genes="all"):
    assert list(query.obs["transfer"]) == list(THEIRS.loc[genes, "predicted_labels"])
    np.testing.assert_allclose(sl.get.scores(query, "transfer"), THEIRS.loc[genes, synthetic.TYPES], atol=1e-5)


def stored(labels, *, with_mean=True):
    """Return what CellTypist would pickle, and its labels for the same cells."""
    values = synthetic.normalised(synthetic.counts()).X.toarray()
    scaler = StandardScaler(with_mean=with_mean).fit(values)
    scaled = np.minimum(scaler.transform(values), 10)
    regression = LogisticRegression().fit(scaled, labels)
    regression.features = np.array(synthetic.GENES)
    return {"Model": regression, "Scaler_": scaler, "description": {}}, regression.predict(scaled)


def load(folder, content, protocol=4):
    (folder / "model.pkl").write_bytes(content if isinstance(content, bytes) else pickle.dumps(content, protocol))
    return sl.load_model(folder / "model.pkl")


def test_counts_get_celltypists_labels_and_probabilities():
    query = synthetic.counts()
    sl.tl.transfer(query, FOLDER / "model.pkl", method="celltypist")
    assert_as_celltypist(query)
    assert "problem" not in query.uns["transfer"]["fit"]


def test_missing_genes_are_left_out_as_in_celltypist(model):
    query = synthetic.normalised(synthetic.counts())
    query = query[:, np.flatnonzero(np.arange(400) % 3)].copy()
    sl.tl.transfer(query, model)
    assert_as_celltypist(query, "some")


@pytest.mark.parametrize("store", ["backed", "dask-dense"])
def test_cells_need_not_be_in_memory(model, store, tmp_path):
    query = STORES[store](synthetic.counts(), tmp_path)
    sl.tl.transfer(query, model)
    assert_as_celltypist(query)


def test_saves_in_our_format(model, tmp_path):
    model.save(tmp_path / "model.sclabel")
    again, query = sl.load_model(tmp_path / "model.sclabel"), synthetic.counts()
    assert (again.description, again.citation) == ("Three synthetic types", "tests/synthetic.py")
    assert sl.pp.check(query, again).ok
    sl.tl.transfer(query, again)
    assert_as_celltypist(query)


def test_cells_of_another_tissue_are_noticed(model):
    query = synthetic.renamed(synthetic.counts(), np.roll(synthetic.GENES, -130))
    with pytest.warns(UserWarning, match="does not fit"):
        sl.tl.transfer(query, model)


@pytest.mark.parametrize(
    ("classes", "with_mean", "protocol"),
    [(["a", "b", "b"], True, 3), ([10, 2, 3], False, 4), (["Unknown", "b", "c"], True, 5)],
)
def test_two_types_numbers_and_an_unknown_class(classes, with_mean, protocol, tmp_path):
    content, expected = stored(np.tile(classes, 20), with_mean=with_mean)
    query = synthetic.counts()
    sl.tl.transfer(query, load(tmp_path, content, protocol))
    assert list(query.obs["transfer"]) == list(expected.astype(str))


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_call_in_the_file_is_refused_and_not_run(tmp_path):
    with pytest.raises(ValueError, match=r"mkdir', which was not run"):
        load(tmp_path, {"Model": MakesFolder(tmp_path / "made")})
    assert not (tmp_path / "made").exists()


def test_nothing_that_the_file_names_is_imported(tmp_path):
    with pytest.raises(ValueError, match=r"'this\.s', which was not run"):
        load(tmp_path, b"\x80\x04cthis\ns\n.")
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("attribute", "value", "cause"),
    [
        ("features", np.array([{}] * 400), "objects other than names"),
        ("features", np.array(["A"] * 400), "not distinct"),
        ("coef_", np.zeros((3, 400), dtype=[("a", "f8")]), "neither numbers nor text"),
        ("coef_", np.zeros((3, 7)), "400 genes"),
        ("coef_", np.full((3, 400), np.nan), "not finite"),
        ("coef_", [1.0], "list in place of an array"),
        ("coef_", collections.OrderedDict(), "OrderedDict"),
    ],
)
def test_anything_but_plain_arrays_is_refused(attribute, value, cause, tmp_path):
    content, _ = stored(np.arange(60) % 3)
    setattr(content["Model"], attribute, value)
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, content)


@pytest.mark.parametrize("content", [[1], {"a": 1}, (FOLDER / "model.pkl").read_bytes()[:5000]], ids=type)
def test_other_and_incomplete_pickles_are_named_as_such(content, tmp_path):
    with pytest.raises(ValueError, match="nor a complete CellTypist model"):
        load(tmp_path, content)


def test_the_report_cites_celltypist(model, tmp_path):
    query = synthetic.counts()
    query.obsm["X_umap"] = np.random.default_rng(0).normal(size=(query.n_obs, 2))
    sl.tl.transfer(query, model)
    sl.write_report(query, tmp_path / "report.html", groupby="cell_type")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"reference of {len(model.types)} types" in page
    assert "Conde et al. 2022" in page

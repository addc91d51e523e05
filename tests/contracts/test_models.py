"""What every built-in transfer method promises as a model."""

import numpy as np
import pytest
import synthetic

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS


@pytest.fixture(params=CLASSIFIERS, scope="module")
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.sclabel"
    model = sl.tl.fit(synthetic.counts(seed=1), "cell_type", method=request.param)
    model.save(path, include_cells=model.method.keeps_cells)
    return sl.load_model(path)


def test_loaded_model_equals_a_fresh_fit(model, query, reference):
    sl.tl.transfer(query, model, key_added="loaded")
    sl.tl.transfer(query, reference, "cell_type", method=model.method.name, key_added="fresh")
    np.testing.assert_array_equal(query.obsm["loaded"], query.obsm["fresh"])
    assert sl.get.labels(query, "loaded").equals(sl.get.labels(query, "fresh"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("kind", ["one type", "bulk", "two references"])
def test_model_of_an_odd_reference_loads_whole(name, kind, reference, tmp_path):
    references = {
        "one type": reference[::3].copy(),
        "bulk": reference[:3].copy(),
        "two references": [reference, synthetic.counts(seed=2)[reference.obs["cell_type"].to_numpy() != "NK é"].copy()],
    }
    method = sl.methods.ItClust(pretrain_epochs=1, max_epochs=2) if name == "itclust" else name
    fitted = sl.tl.fit(references[kind], "cell_type", method=method)
    fitted.save(tmp_path / "model", include_cells=fitted.method.keeps_cells)
    np.testing.assert_equal(sl.load_model(tmp_path / "model").state, fitted.state)


def test_model_serves_a_query_with_fewer_genes(model, query):
    query = query[:, np.arange(query.n_vars) % 3 != 0].copy()
    sl.tl.transfer(query, model)
    assert (query.obs["transfer_best"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.9


@pytest.mark.filterwarnings("ignore:.*anchor")
def test_method_that_does_not_adapt_labels_a_subset_alike(model, query):
    if model.method.adapts:
        pytest.skip("The method declares that cells affect each other.")
    rows = np.flatnonzero(query.obs["cell_type"] == "CD4/CD8")
    alone = query[rows].copy()
    for adata in (query, alone):
        sl.tl.transfer(adata, model)
    np.testing.assert_allclose(alone.obsm["transfer"], query.obsm["transfer"][rows], rtol=1e-4, atol=1e-5)

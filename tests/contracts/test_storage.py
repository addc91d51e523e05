"""The same answer however the matrix is held and cut."""

import functools

import numpy as np
import pytest
import synthetic
from anndata import AnnData
from stores import STORES

from sclabel._matrix import source


@pytest.fixture(scope="module")
def folder_for(tmp_path_factory):
    """One folder for each name, so that a file is written once for all methods."""
    return functools.cache(tmp_path_factory.mktemp)


@pytest.mark.parametrize("store", STORES)
def test_storage(method, query, reference, store, folder_for):
    query = STORES[store](query, folder_for(f"{store}-query"))
    method.run(query, STORES[store](reference, folder_for(f"{store}-reference")) if method.has_reference else None)
    method.assert_same_result(query)


@pytest.mark.parametrize(("block_rows", "n_jobs"), [(7, 1), (13, 3)])
def test_blocks_and_threads(method, query, block_rows, n_jobs, monkeypatch):
    method.clean()
    monkeypatch.setattr(source, "MAX_BLOCK_ROWS", block_rows)
    method.run(query, n_jobs=n_jobs)
    method.assert_same_result(query)


def test_view_says_that_it_became_its_own_object(method, query):
    view = query[:, :]
    with pytest.warns(UserWarning, match="was a view"):
        method.run(view)
    method.assert_same_result(view)
    assert "result" not in query.obs


def test_layer_without_x(method, query, caplog):
    only_layer = AnnData(obs=query.obs, var=query.var, layers={"counts": query.X})
    method.run(only_layer)
    method.assert_same_result(only_layer)
    assert "adata.layers['counts']" in caplog.text


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_repeated_cell_names(method, query):
    query = synthetic.with_matrix(query, query.X)
    query.obs_names = np.repeat("cell", query.n_obs)
    method.run(query)
    method.assert_same_result(query)

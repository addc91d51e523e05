"""The one result, and what a call may and may not change."""

import copy

import numpy as np
import pandas as pd
import pytest
import stores
import synthetic

import sclabel as sl


def test_clean_input_gives_the_right_labels(method):
    obs = method.clean().obs
    assert (obs["result_best"].astype(str) == obs["cell_type"].astype(str)).mean() > 0.9
    assert ((obs["result"] == "Unknown") == (obs["result_status"] != "assigned")).all()
    assigned = obs[obs["result_status"] == "assigned"]
    assert len(assigned) > 0.7 * len(obs)
    assert list(assigned["result"]) == list(assigned["result_best"])
    assert obs["result_confidence"].between(0, 1).all()
    assert np.isfinite(obs["result_novelty"]).all()


def test_result_records_how_it_was_made(method):
    entry = method.clean().uns["result"]
    assert (entry["method"], entry["matrix"], entry["scale"]) == (method.name, "adata.X", "counts")
    assert list(entry["types"]) == synthetic.TYPES
    assert entry["genes"]["n_lost"] == 0
    assert entry["versions"]["sclabel"] == sl.__version__
    n_rows = 6 if method.groupby else 60
    assert sl.get.scores(method.clean(), "result").shape == (n_rows, 3)
    labels = sl.get.labels(method.clean(), "result")
    assert len(labels) == n_rows
    assert (labels["runner_up"].astype(str) != labels["best"].astype(str)).all()


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_result_survives_saving(method, suffix, tmp_path):
    saved = stores.round_trip(method.clean().copy(), tmp_path / f"result{suffix}")
    for getter in (sl.get.scores, sl.get.labels):
        tables = [getter(adata, "result").astype(object) for adata in (saved, method.clean())]
        pd.testing.assert_frame_equal(*tables, check_index_type=False, check_column_type=False)


def test_inputs_are_untouched(method, query, reference):
    query, reference = synthetic.normalised(query), synthetic.normalised(reference)
    markers = copy.deepcopy(synthetic.MARKERS)
    before = [query.copy(), reference.copy()]
    method.run(query, reference, markers)
    for adata, original in zip((query, reference), before, strict=True):
        for name in ("data", "indices", "indptr"):
            np.testing.assert_array_equal(getattr(adata.X, name), getattr(original.X, name))
        pd.testing.assert_frame_equal(adata.var, original.var)
        pd.testing.assert_frame_equal(adata.obs[original.obs.columns], original.obs)
    assert (list(reference.obs), dict(reference.uns), markers) == (list(before[1].obs), {}, synthetic.MARKERS)


def test_failed_call_writes_nothing(method, query):
    query.X.data[[-1, -2]] = np.nan, np.inf
    with pytest.raises(ValueError, match="2 values that are NaN or infinite, in 1 of 60 cells"):
        method.run(query)
    assert (list(query.obs), dict(query.obsm), dict(query.uns)) == (["cell_type", "cluster", "donor"], {}, {})


@pytest.fixture(scope="module")
def with_other_result():
    query = synthetic.counts()
    sl.tl.gsea(query, {"other": synthetic.GENES[:5], "types": synthetic.GENES[5:50]}, key_added="result")
    return query


def test_second_run_leaves_nothing_stale(method, with_other_result):
    query = with_other_result.copy()
    method.run(query)
    method.assert_same_result(query)
    assert set(query.obsm) == set(method.clean().obsm)
    assert set(query.uns["result"]) == set(method.clean().uns["result"])


def test_users_column_is_not_overwritten(method, query):
    with pytest.raises(ValueError, match=r"would overwrite adata.obs\['cell_type'\]"):
        method.run(query, key_added="cell_type")

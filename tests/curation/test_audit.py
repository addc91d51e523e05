import anndata as ad
import numpy as np
import pandas as pd
import pytest
import synthetic
from scipy.optimize import approx_fprime
from stores import STORES

import sclabel as sl
from sclabel._curation.audit import _loss

B, T, NK = synthetic.TYPES
WRONG = {"cell0-0": (T, B), "cell0-4": (NK, T), "cell0-59": (B, NK)}


@pytest.fixture
def reference():
    adata = synthetic.counts()
    for cell, (label, _) in WRONG.items():
        adata.obs.loc[cell, "cell_type"] = label
    return adata


def found(table):
    return {cell: (row["label"], row["suggestion"]) for cell, row in table.iterrows()}


def test_lists_the_swapped_cells_with_their_true_type(reference):
    before = reference.obs.copy()
    assert found(sl.tl.audit(reference, "cell_type")) == WRONG
    pd.testing.assert_frame_equal(reference.obs, before)


def test_ranks_all_labelled_cells_on_request(reference):
    reference.obs.loc["cell0-1", "cell_type"] = np.nan
    with pytest.warns(UserWarning, match="Left out 1 of"):
        table = sl.tl.audit(reference, "cell_type", min_probability=0)
    assert set(table.index) == set(reference.obs_names) - {"cell0-1"}
    assert set(table.index[:3]) == set(WRONG)
    assert table["probability"].is_monotonic_decreasing


def test_right_labels_give_an_empty_table_even_with_a_type_of_one_cell():
    reference = synthetic.counts()
    assert sl.tl.audit(reference, "cell_type").empty
    with pytest.warns(UserWarning, match="fewer than 3"):
        assert sl.tl.audit(reference[(reference.obs["cell_type"] != NK) | (np.arange(60) == 2)], "cell_type").empty


@pytest.mark.parametrize("store", ["backed", "dask-dense"])
def test_cells_need_not_be_in_memory(reference, store, tmp_path):
    assert found(sl.tl.audit(STORES[store](reference, tmp_path), "cell_type")) == WRONG


def test_finds_a_mistake_that_runs_through_one_batch():
    donors = {str(seed): synthetic.counts(10, seed) for seed in range(5)}
    donors["0"].obs["cell_type"] = donors["0"].obs["cell_type"].map({B: B, T: NK, NK: T})
    table = sl.tl.audit(ad.concat(donors, label="batch"), "cell_type", "batch")
    assert set(table.index) == set(donors["0"].obs_names[donors["0"].obs["cell_type"] != B])


def test_a_type_of_one_batch_is_not_blamed_for_that():
    reference = synthetic.counts()
    assert sl.tl.audit(reference[(reference.obs["cell_type"] != NK) | (np.arange(60) < 30)], "cell_type", "donor").empty


def test_refuses_what_cannot_be_cross_validated(reference):
    with pytest.raises(ValueError, match="only the type"):
        sl.tl.audit(reference[reference.obs["cell_type"] == B], "cell_type")
    with pytest.raises(ValueError, match="too few to cross-validate"):
        sl.tl.audit(synthetic.counts(3), "cell_type")


def test_the_noise_models_gradient_matches_its_loss():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 200, p=[0.6, 0.25, 0.1, 0.05])
    data, values = (-rng.exponential(size=(4, 200)), labels, np.bincount(labels)), np.array([1.5, 0.3, -2, 0.6])
    expected = approx_fprime(values, lambda at: _loss(at, *data)[0])
    np.testing.assert_allclose(_loss(values, *data)[1], expected, rtol=1e-4)

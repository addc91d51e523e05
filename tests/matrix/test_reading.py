"""Loading and summing rows, beside numpy."""

import anndata as ad
import h5py
import numpy as np
import pytest
from scipy import sparse

from sclabel._kernels.group_stats import count_detections, group_means
from sclabel._matrix import cells as cells_module
from sclabel._matrix import source, storage
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._matrix.storage import by_rows, evenly_spaced_runs, is_in_memory, read_rows


def ragged(dtype):
    """Counts with empty rows and columns at both ends and within."""
    counts = np.random.default_rng(0).poisson(0.3, (5000, 40))
    counts[[0, 1, 2500, -1]] = counts[:, [0, 17, -1]] = 0
    return counts.astype(dtype)


def test_loading_more_values_than_the_sample_predicts(monkeypatch):
    monkeypatch.setattr(cells_module, "_SPARE_ROOM", 0.1)
    counts = ragged(np.float32)
    np.testing.assert_array_equal(Cells.of(sparse.csr_array(counts)).sparse().toarray(), counts)


@pytest.mark.parametrize("run_rows", [1, 20])
def test_runs_of_rows_far_apart_on_disk(run_rows, tmp_path):
    counts, rows = ragged(np.int64), 1 + evenly_spaced_runs(4999, 7, run_rows)
    with h5py.File(tmp_path / "counts.h5", "w") as file:
        ad.io.write_elem(file, "X", sparse.csr_array(counts))
        raw = read_rows(ad.io.sparse_dataset(file["X"]), rows, np.float32)
    assert [array.dtype for array in raw] == [np.float32, np.int32, np.int32]
    np.testing.assert_array_equal(sparse.csr_array(tuple(raw), shape=(len(rows), 40)).toarray(), counts[rows])


@pytest.mark.parametrize("small_total", [0, 2**20])
def test_sums_are_the_same_on_one_thread_or_on_several(small_total, monkeypatch):
    monkeypatch.setattr(source, "_SMALL_TOTAL", small_total)
    counts, groups = ragged(np.float64), np.arange(5000) % 3
    cells = Cells.of(counts, n_threads=3)
    np.testing.assert_allclose(group_means(cells, groups, 3), [counts[at::3].mean(axis=0) for at in range(3)])
    np.testing.assert_array_equal(cells.detected()[:, 1], np.count_nonzero(counts, axis=1))


@pytest.mark.parametrize("spare", [0, -1])
def test_only_a_small_file_is_loaded(spare, tmp_path, monkeypatch):
    counts = ragged(np.float32)
    monkeypatch.setattr(storage, "LOADED_VALUES", np.count_nonzero(counts) + spare)
    with h5py.File(tmp_path / "counts.h5", "w") as file:
        ad.io.write_elem(file, "X", sparse.csr_array(counts))
        matrix = by_rows(ad.io.sparse_dataset(file["X"]))
        assert is_in_memory(matrix) == (spare == 0)
        np.testing.assert_array_equal(matrix[:].toarray(), counts)


def test_columns_and_detections_of_a_block():
    counts, genes, weights = ragged(np.float32), np.array([30, 0, 5, 17]), np.linspace(0, 1, 5000)
    np.testing.assert_array_equal(take_columns(sparse.csr_array(counts), genes).toarray(), counts[:, genes])
    np.testing.assert_array_equal(count_detections(sparse.csr_array(counts)), (counts > 0).sum(axis=0))
    np.testing.assert_allclose(count_detections(sparse.csr_array(counts), weights), weights @ (counts > 0))

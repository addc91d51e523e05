"""The reader's own kernels, beside scipy."""

import numpy as np
import pytest
from scipy import sparse

from sclabel._kernels.group_stats import group_means
from sclabel._matrix import cells as cells_module
from sclabel._matrix import source, transpose
from sclabel._matrix.cells import Cells


def ragged(dtype):
    """Counts with empty rows and columns at both ends and within."""
    counts = np.random.default_rng(0).poisson(0.3, (5000, 40))
    counts[[0, 1, 2500, -1]] = counts[:, [0, 17, -1]] = 0
    return counts.astype(dtype)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_csc_is_turned_as_scipy_turns_it(n_threads, monkeypatch):
    monkeypatch.setattr(transpose, "_FEW_VALUES", 0)
    matrix = sparse.csc_array(ragged(np.float32))
    turned, expected = transpose.to_csr(matrix, n_threads), matrix.tocsr()
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(turned, part), getattr(expected, part))


def test_csc_with_unsorted_rows(monkeypatch):
    monkeypatch.setattr(transpose, "_FEW_VALUES", 0)
    counts = ragged(np.float32)
    upside_down = sparse.csc_array(counts[::-1])
    matrix = sparse.csc_array((upside_down.data, 4999 - upside_down.indices, upside_down.indptr), shape=counts.shape)
    np.testing.assert_array_equal(transpose.to_csr(matrix, 2).toarray(), counts)


def test_loading_more_values_than_the_sample_predicts(monkeypatch):
    monkeypatch.setattr(cells_module, "_SPARE_ROOM", 0.1)
    counts = ragged(np.float32)
    np.testing.assert_array_equal(Cells.of(sparse.csr_array(counts)).sparse().toarray(), counts)


@pytest.mark.parametrize("small_total", [0, 2**20])
def test_sums_are_the_same_on_one_thread_or_on_several(small_total, monkeypatch):
    monkeypatch.setattr(source, "_SMALL_TOTAL", small_total)
    counts, groups = ragged(np.float64), np.arange(5000) % 3
    cells = Cells.of(counts, n_threads=3)
    np.testing.assert_allclose(group_means(cells, groups, 3), [counts[at::3].mean(axis=0) for at in range(3)])
    np.testing.assert_array_equal(cells.detected()[:, 1], np.count_nonzero(counts, axis=1))

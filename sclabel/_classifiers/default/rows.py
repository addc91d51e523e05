"""Small operations on rows of log values."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._core.calls import Floats, Ints
from sclabel._core.cells import Cells
from sclabel._kernels.sparse_rows import row_lengths

TINY = 1e-12
"""Keeps an empty row, type or gene from dividing by zero."""
_PART_ROWS = 2500
"""Enough work to be worth a thread, with tables that stay in the processor's cache."""
_PROBED_CELLS = 200
"""Enough to tell how many values a cell has."""


def squares(rows: Floats) -> Floats:
    """Return each row's sum of squares."""
    return np.einsum("ij,ij->i", rows, rows)


def unit(rows: Floats) -> Floats:
    """Return the rows at unit length."""
    return rows / np.sqrt(squares(rows) + TINY)[:, None]


def lengths(block: csr_array, n_columns: int | None = None) -> Floats:
    """Return the rows' lengths as a column, on the first `n_columns` if given."""
    return np.sqrt(row_lengths(block, n_columns) ** 2 + TINY).astype(np.float32)[:, None]


def averager(labels: Ints, n_labels: int) -> csr_array:
    """Return the labels x rows matrix whose product with the rows is the mean of each label, or 0 if it has none."""
    shares = (1 / np.bincount(labels)[labels]).astype(np.float32)
    return csr_array((shares, (labels, np.arange(len(labels)))), shape=(n_labels, len(labels)))


def largest(values: Floats, n: int) -> Ints:
    """Return the columns of each row's `n` largest values, largest first.

    Values are rounded and ties go to the earlier column, so that how the cells were stored cannot change the choice.
    """
    n = min(n, values.shape[-1])
    keys = np.arange(values.shape[-1]) - np.rint(values * 2**12).astype(np.int64) * values.shape[-1]
    return np.sort(np.partition(keys, n - 1)[..., :n]) % values.shape[-1]


def parts(n_rows: int) -> list[slice]:
    """Cut rows into an even number of like runs for the threads, whose number must not change any sum."""
    n_parts = 1 if n_rows <= _PART_ROWS // 4 else 2 * -(-n_rows // (2 * _PART_ROWS))
    return [slice(at * n_rows // n_parts, (at + 1) * n_rows // n_parts) for at in range(n_parts)]


def affordable(cells: Cells, max_values: int) -> int:
    """Return how many such cells hold about `max_values` nonzero values."""
    probed = np.unique(np.linspace(0, cells.n_cells - 1, _PROBED_CELLS).astype(int))
    return max_values * len(probed) // max(cells.take(probed).sparse().nnz, 1)

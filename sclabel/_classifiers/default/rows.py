"""The method's scale, and small operations on rows of it."""

import math
from collections.abc import Callable
from typing import SupportsFloat, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.sparse_rows import times, transposed_times
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit_unordered
from sclabel._util.typing import Bools, Floats, Ints

Rows: TypeAlias = Floats | csr_array

TINY = 1e-12
"""Keeps an empty row, type or gene from dividing by zero."""
_PROBED_CELLS = 200
"""Enough to tell how many values a cell has."""
_DENSE_SHARE = 0.5
"""With more nonzero values, BLAS multiplies faster than a loop over these alone."""
_SPARE_AXES, _POWER_STEPS = 8, 2
"""Of the randomised decomposition (Halko et al. 2011). The last axes need not be exact to be of use."""


def roots(block: csr_array) -> csr_array:
    """Return the fourth roots of linear values, with each cell at unit length, which undoes any normalisation."""
    block.data = block.data.astype(np.float32, copy=False)
    _take_roots(block.data, block.indptr.astype(np.uint64))
    return block


@jit_unordered
def _take_roots(data: Floats, indptr: Ints) -> None:
    for row in range(len(indptr) - 1):
        total = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            square = np.sqrt(data[at])
            data[at] = np.sqrt(square)
            total += square
        factor = np.float32(1 / np.sqrt(total))
        for at in range(indptr[row], indptr[row + 1]):
            data[at] *= factor


def squares(rows: Floats) -> Floats:
    """Return each row's sum of squares."""
    return np.einsum("ij,ij->i", rows, rows)


def unit(rows: Floats) -> Floats:
    """Return the rows at unit length."""
    return rows / np.sqrt(squares(rows) + TINY)[:, None]


def bounded_softmax(log_odds: Floats) -> Floats:
    """Return each row as shares, none far under ``TINY``: products of subnormal numbers are very slow."""
    odds = log_odds - log_odds.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, math.log(TINY), out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def averager(labels: Ints, n_labels: int) -> csr_array:
    """Return the labels x rows matrix whose product with the rows is the mean of each label, or 0 if it has none."""
    shares = (1 / np.bincount(labels)[labels]).astype(np.float32)
    return csr_array((shares, (labels, np.arange(len(labels)))), shape=(n_labels, len(labels)))


def largest(values: Floats, n: int) -> Ints:
    """Return the columns of each row's `n` largest values, largest first.

    Values are rounded and ties go to the earlier column, so that how the cells were stored cannot change the choice.
    """
    n = min(n, values.shape[-1])
    keys = np.rint(values * -(2**12)).astype(np.int64)
    keys *= values.shape[-1]
    keys += np.arange(values.shape[-1])
    keys.partition(n - 1)
    return np.sort(keys[..., :n]) % values.shape[-1]


def packed(cells: csr_array) -> Rows:
    """Return the cells in the form in which products with them are quicker."""
    return cells.toarray() if cells.nnz > _DENSE_SHARE * math.prod(cells.shape) else cells


def leading_axes(cells: Rows, centre: Callable[[Floats], Floats], n_axes: int, rng: np.random.Generator) -> Floats:
    """Return columns x axes: the first principal axes of ``centre(cells)``, without those along which nothing varies.

    `centre` is a symmetric matrix's product. It is only applied to narrow tables, so the cells may stay sparse.
    """
    axes = rng.standard_normal((cells.shape[1], min(n_axes + _SPARE_AXES, *cells.shape)), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(transposed_times(cells, centre(centre(times(cells, axes)))))[0]
    scores = centre(times(cells, axes)).astype(np.float64)
    variances, turn = np.linalg.eigh(scores.T @ scores)
    lengths = np.sqrt(variances[::-1].clip(0))
    kept = significant(lengths[:n_axes], np.linalg.norm(lengths) + 1)
    return axes @ turn[:, ::-1][:, :n_axes][:, kept].astype(np.float32)


def significant(lengths: Floats, scale: SupportsFloat) -> Bools:
    """Flag the singular values that are more than rounding error of a matrix with the norm `scale`."""
    return lengths > 1e-3 * float(scale)


def rows_within(cells: Cells, max_values: int) -> int:
    """Return how many of the cells hold about `max_values` nonzero values."""
    if cells.detected()[:, 0].sum() <= max_values:
        return cells.n_cells
    probed = np.unique(np.linspace(0, cells.n_cells - 1, _PROBED_CELLS).astype(int))
    return max_values * len(probed) // max(cells.take(probed).sparse().nnz, 1)

"""The method's scale, and small operations on rows of it."""

import math
from typing import SupportsFloat

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.sparse_rows import unit_rows
from sclabel._matrix.cells import Cells
from sclabel._util.typing import Bools, Floats, Ints

TINY = 1e-12
"""Keeps an empty row, type or gene from dividing by zero."""
_PROBED_CELLS = 200
"""Enough to tell how many values a cell has."""
_SPARE_AXES, _POWER_STEPS = 8, 2
"""Of the randomised decomposition (Halko et al. 2011). The last axes need not be exact to be of use."""


def roots(block: csr_array) -> csr_array:
    """Return the fourth roots of linear values, with each cell at unit length, which undoes any normalisation."""
    np.sqrt(np.sqrt(block.data, out=block.data), out=block.data)
    return unit_rows(block, np.float32)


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
    keys = np.arange(values.shape[-1]) - np.rint(values * 2**12).astype(np.int64) * values.shape[-1]
    return np.sort(np.partition(keys, n - 1)[..., :n]) % values.shape[-1]


def leading_axes(centred: Floats, n_axes: int, rng: np.random.Generator) -> Floats:
    """Return columns x axes: the first principal axes of centred rows, without those along which nothing varies."""
    axes = rng.standard_normal((centred.shape[1], min(n_axes + _SPARE_AXES, *centred.shape)), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    _, lengths, turn = np.linalg.svd(np.linalg.qr(centred @ axes, mode="r"))
    return axes @ turn[:n_axes][significant(lengths[:n_axes], np.linalg.norm(lengths) + 1)].T


def significant(lengths: Floats, scale: SupportsFloat) -> Bools:
    """Flag the singular values that are more than rounding error of a matrix with the norm `scale`."""
    return lengths > 1e-3 * float(scale)


def rows_within(cells: Cells, max_values: int) -> int:
    """Return how many such cells hold about `max_values` nonzero values."""
    probed = np.unique(np.linspace(0, cells.n_cells - 1, _PROBED_CELLS).astype(int))
    return max_values * len(probed) // max(cells.take(probed).sparse().nnz, 1)

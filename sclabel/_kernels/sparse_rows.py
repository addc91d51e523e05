"""Norms of sparse rows, and their products with a narrow matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from sclabel._util.jit import jit, jit_unordered
from sclabel._util.lanes import HALF, lane_table, load_half, store
from sclabel._util.typing import Floats, Ints

_ONE, _TWO, _THREE, _FOUR = map(np.uint64, range(1, 5))


def times(block: csr_array | Floats, dense: Floats) -> Floats:
    """Return ``block @ dense`` in the precision of `dense`, three to four times as fast as scipy does."""
    if isinstance(block, np.ndarray) or dense.ndim == 1 or len(dense) != block.shape[1]:
        return block @ dense  # scipy is quicker with a vector, and refuses a wrong shape.
    return _by_panels(_times, block, dense, block.shape[0])


def transposed_times(block: csr_array | Floats, dense: Floats) -> Floats:
    """Return ``block.T @ dense``, as `times` does."""
    if isinstance(block, np.ndarray) or dense.ndim == 1 or len(dense) != block.shape[0]:
        return block.T @ dense
    return _by_panels(_transposed_times, block, dense, block.shape[1])


def times_sparse(block: csr_array, other: csr_array) -> Floats:
    """Return ``(block @ other).toarray()`` in float64, without building the sparse product first."""
    if other.format != "csr" or other.shape[0] != block.shape[1]:
        raise ValueError(f"Expected a CSR matrix of {block.shape[1]} rows, not {other!r}.")
    product = np.zeros((block.shape[0], other.shape[1]))
    entries = np.empty(np.diff(block.indptr).max(initial=0) + 1, np.uint64)
    _times_sparse(*_arrays(block, np.float64), *_arrays(other, np.float64), entries, product)
    return product


def unit_rows(block: csr_array, dtype: DTypeLike = np.float64) -> csr_array:
    """Return the rows at unit length, which takes out most of a cell's depth. They share the block's indices."""
    values = np.empty(len(block.data), dtype)
    _fill_unit(block.data, block.indptr.astype(np.uint64), values)
    return csr_array((values, block.indices, block.indptr), shape=block.shape)


def _arrays(block: csr_array, dtype: DTypeLike) -> tuple[Floats, Ints, Ints]:
    data, indices = block.data.astype(dtype, copy=False), block.indices.astype(np.int32, copy=False)
    return data, indices.view(np.uint32), block.indptr.astype(np.uint64)


def _by_panels(kernel: Callable[..., None], block: csr_array, dense: Floats, n_rows: int) -> Floats:
    """Multiply by as many columns at a time as a vector has lanes."""
    arrays, product = _arrays(block, dense.dtype), np.empty((n_rows, dense.shape[1]), dense.dtype)
    panel = lane_table(len(dense), dense.dtype, HALF)
    for first in range(0, dense.shape[1], HALF):
        width, sums = min(HALF, dense.shape[1] - first), lane_table(n_rows, dense.dtype, HALF)
        panel[:, :width] = dense[:, first : first + width]
        kernel(*arrays, panel, sums)
        product[:, first : first + width] = sums[:, :width]
    return product


@jit
def _times(data: Floats, indices: Ints, indptr: Ints, panel: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        at, end = indptr[row], indptr[row + 1]
        a = b = c = d = load_half(sums, row)  # Four sums, so that no addition waits for the one before.
        while at + _FOUR <= end:
            a += load_half(panel, indices[at]) * data[at]
            b += load_half(panel, indices[at + _ONE]) * data[at + _ONE]
            c += load_half(panel, indices[at + _TWO]) * data[at + _TWO]
            d += load_half(panel, indices[at + _THREE]) * data[at + _THREE]
            at += _FOUR
        for rest in range(at, end):
            a += load_half(panel, indices[rest]) * data[rest]
        store(sums, row, a + b + (c + d))


@jit
def _transposed_times(data: Floats, indices: Ints, indptr: Ints, panel: Floats, sums: Floats) -> None:
    for row in range(len(panel)):
        own = load_half(panel, row)
        for at in range(indptr[row], indptr[row + 1]):
            store(sums, indices[at], load_half(sums, indices[at]) + own * data[at])


@jit
def _times_sparse(
    data: Floats,
    indices: Ints,
    indptr: Ints,
    factors: Floats,
    columns: Ints,
    starts: Ints,
    entries: Ints,
    product: Floats,
) -> None:
    for row in range(len(product)):
        n_entries = np.uint64(0)
        for at in range(indptr[row], indptr[row + 1]):  # Most entries add nothing, and a branch cannot guess which.
            entries[n_entries] = at
            n_entries += np.uint64((starts[indices[at]] < starts[indices[at] + _ONE]) & (data[at] != 0))
        for at in entries[:n_entries]:
            for other in range(starts[indices[at]], starts[indices[at] + _ONE]):
                product[row, columns[other]] += data[at] * factors[other]


@jit_unordered
def _fill_unit(data: Floats, indptr: Ints, unit: Floats) -> None:
    for row in range(len(indptr) - 1):
        squares = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            squares += np.float64(data[at]) ** 2
        norm = unit.dtype.type(np.sqrt(squares))
        for at in range(indptr[row], indptr[row + 1]):
            unit[at] = data[at] / norm

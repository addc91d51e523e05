"""Turning a large CSC matrix into CSR, on threads and a few rows at a time."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

_FEW_VALUES = 2**20
"""These fit in the processor's cache, where scipy is as quick."""
_ROWS_AT_ONCE = 2048
"""The ends of so many rows stay in the cache while every column is dealt out to them."""


def to_csr(matrix: Any, n_threads: int) -> Any:
    """Return ``matrix.tocsr()`` for a scipy matrix."""
    if matrix.format != "csc" or matrix.nnz <= _FEW_VALUES or not matrix.has_sorted_indices:
        return matrix.tocsr()
    n_rows, rows = matrix.shape[0], matrix.indices[: matrix.nnz]
    sizes = sum(parallel_map(functools.partial(_count, n_rows), np.array_split(rows, n_threads), n_threads))
    indptr = np.append(0, np.cumsum(sizes)).astype(rows.dtype)
    data, columns, free = np.empty(len(rows), matrix.dtype), np.empty_like(rows), indptr.copy()

    def fill(span: tuple[int, int]) -> None:
        _deal(matrix.data, rows, matrix.indptr, *span, free, data, columns)

    edges = np.searchsorted(indptr, np.linspace(0, len(rows), n_threads + 1)).tolist()
    for _ in parallel_map(fill, list(itertools.pairwise(edges)), n_threads, "Turning CSC to CSR"):
        pass
    return csr_array((data, columns, indptr), shape=matrix.shape)


@jit
def _count(n_rows: int, rows: Ints) -> Ints:
    sizes = np.zeros(n_rows, np.int32)
    for at in range(len(rows)):
        sizes[np.uint32(rows[at])] += 1
    return sizes


@jit
def _deal(
    values: Floats, rows: Ints, starts: Ints, first: int, last: int, free: Ints, data: Floats, columns: Ints
) -> None:
    """Move the entries of the rows from `first` up to `last` to each row's `free` place."""
    cursors = np.empty(len(starts) - 1, np.uint64)
    for column in range(len(cursors)):
        low, high = starts[column], starts[column + 1]
        while low < high:
            middle = low + (high - low) // 2
            low, high = (middle + 1, high) if rows[middle] < first else (low, middle)
        cursors[column] = low
    for start in range(first, last, _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, last)
        for column in range(len(cursors)):
            at, end = cursors[column], np.uint64(starts[column + 1])
            while at < end and rows[at] < stop:
                row = np.uint32(rows[at])
                to = np.uint64(free[row])
                data[to], columns[to] = values[at], column
                free[row] += 1
                at += np.uint64(1)
            cursors[column] = at

"""Turning a large CSC matrix into CSR on several threads, where scipy uses one."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

MIN_VALUES = 2**23
"""scipy turns fewer values in a twentieth of a second."""
_TASK_ROWS = 2048


def to_csr(matrix: Any, n_threads: int) -> Any:
    """Return ``matrix.tocsr()``."""
    if n_threads < 2 or matrix.format != "csc" or matrix.nnz < MIN_VALUES or not matrix.has_sorted_indices:
        return matrix.tocsr()
    n_rows, index = matrix.shape[0], matrix.indices.dtype
    turned = np.empty(matrix.nnz, matrix.dtype), np.empty(matrix.nnz, index), np.zeros(n_rows + 1, matrix.indptr.dtype)

    def turn(first: int) -> None:
        space = np.empty((2, matrix.shape[1]), np.uint64), np.zeros(min(_TASK_ROWS, n_rows - first), np.uint64)
        _turn_rows(matrix.data, matrix.indices, matrix.indptr, first, *space, *turned)

    list(parallel_map(turn, range(0, n_rows, _TASK_ROWS), n_threads, "Converting to CSR"))
    return csr_array(turned, shape=matrix.shape)


@jit
def _turn_rows(
    values: Floats,
    rows: Ints,
    starts: Ints,
    first: int,
    spans: Ints,
    free: Ints,
    data: Floats,
    columns: Ints,
    indptr: Ints,
) -> None:
    """Write the rows from `first`, one for each entry of `free`. Each column holds them in one span."""
    n_before, one = np.int64(0), np.uint64(1)
    for column in range(spans.shape[1]):
        low, high = np.int64(starts[column]), np.int64(starts[column + 1])
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rows[middle] < first else (low, middle)
        n_before += low - starts[column]
        at, end = np.uint64(low), np.uint64(starts[column + 1])
        while at < end and rows[at] < first + len(free):
            free[np.uint32(rows[at] - first)] += one
            at += one
        spans[0, column], spans[1, column] = low, at
    for row in range(len(free)):  # Each count becomes its row's next free place.
        free[row], n_before = n_before, n_before + np.int64(free[row])
        indptr[first + row + 1] = n_before
    for column in range(spans.shape[1]):
        for entry in range(spans[0, column], spans[1, column]):
            own = np.uint32(rows[entry] - first)
            to = free[own]
            data[to], columns[to], free[own] = values[entry], column, to + one

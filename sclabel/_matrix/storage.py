"""Reading rows from dense, sparse or on-disk matrices, always as the arrays of a CSR matrix."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sclabel._matrix.transpose import to_csr
from sclabel._util.jit import jit
from sclabel._util.limits import require_memory
from sclabel._util.typing import Floats, Ints

Matrix = Any
"""Cells x genes: a numpy array, a scipy sparse matrix, an h5py, zarr or anndata dataset, or a dask array."""

_SMALL = 2**22
"""A dense matrix of so few values, such as cluster means, is compressed once rather than in every pass."""
LOADED_VALUES = 2**24
"""A sparse matrix on disk with so few values, 130 MB, is read and unpacked once rather than in every pass."""
_WORTH_SKIPPING = 16
"""On disk, rows are fetched one by one only if fewer than one in this many is wanted."""
_LONG_RUN = 8
"""Runs of this many rows, on average, are quicker to fetch as slices than row by row, as anndata does."""


class RawBlock(NamedTuple):
    """Rows as stored. The arrays may be views of the user's matrix, so they are never written to."""

    data: Floats
    indices: Ints
    indptr: Ints


def is_dask(matrix: Matrix) -> bool:
    """Whether the matrix is a dask array, without importing dask."""
    return hasattr(matrix, "__dask_graph__")


def is_in_memory(matrix: Matrix) -> bool:
    """Whether the matrix is a numpy or scipy one."""
    return isinstance(matrix, np.ndarray) or sparse.issparse(matrix)


def by_rows(matrix: Matrix, n_threads: int = 1) -> Matrix:
    """Return the matrix in a form whose rows are cheap to read."""
    if is_dask(matrix):
        return matrix.rechunk({1: -1})
    if isinstance(matrix, np.ndarray) and matrix.size <= _SMALL and matrix.dtype in (np.float32, np.float64):
        return sparse.csr_array(tuple(_read_dense(matrix, matrix.dtype.type)), shape=matrix.shape)
    if hasattr(matrix, "group") and matrix.group["data"].shape[0] <= LOADED_VALUES:
        matrix = matrix.to_memory()
    if getattr(matrix, "format", "csr") == "csr":
        return matrix
    if not is_in_memory(matrix):  # Every block of rows would read all of a CSC file.
        remedy = "Save the file with a CSR matrix, which is read in blocks."
        require_memory(24 * matrix.group["data"].shape[0], "Reading a CSC matrix from disk", remedy)
        matrix = matrix.to_memory()
    return to_csr(matrix, n_threads)


def row_lengths(matrix: Matrix) -> Ints | None:
    """Return the number of stored values in each row, where that needs no pass over them."""
    if getattr(matrix, "format", None) != "csr":
        return None
    return np.diff(matrix.indptr if is_in_memory(matrix) else matrix.group["indptr"][:])


def evenly_spaced_runs(n_rows: int, n_runs: int, run_rows: int) -> Ints:
    """Return a sample of rows as evenly spaced runs, which are cheap to read from disk."""
    starts = np.linspace(0, max(0, n_rows - run_rows), n_runs).astype(int)
    return np.unique(starts[:, None] + np.arange(min(run_rows, n_rows)))


def read_rows(matrix: Matrix, rows: Ints, dtype: type[np.floating[Any]]) -> RawBlock:
    """Read the ascending, distinct `rows` of a matrix that is not a dask array."""
    start, stop = int(rows[0]), int(rows[-1]) + 1
    if stop - start == len(rows):
        return _read_span(matrix, start, stop, dtype)
    if is_in_memory(matrix):
        return _read_span(matrix[rows], 0, len(rows), dtype)
    if stop - start > _WORTH_SKIPPING * len(rows):
        breaks = np.flatnonzero(np.diff(rows) > 1) + 1
        if hasattr(matrix, "format") and len(rows) >= _LONG_RUN * (len(breaks) + 1):
            return _read_runs(matrix, np.split(rows, breaks), dtype)
        return _read_span(matrix[rows], 0, len(rows), dtype)
    span = sparse.csr_array(tuple(_read_span(matrix, start, stop, dtype)), shape=(stop - start, matrix.shape[1]))
    return _read_span(span[rows - start], 0, len(rows), dtype)


def _read_span(matrix: Matrix, start: int, stop: int, dtype: type[np.floating[Any]]) -> RawBlock:
    if not hasattr(matrix, "format"):
        return _read_dense(np.asarray(matrix[start:stop]), dtype)
    # On disk, the three arrays are sliced directly: anndata's own slicing takes longer than the reading does.
    data, indices, indptr = (
        getattr(matrix, name) if is_in_memory(matrix) else matrix.group[name] for name in RawBlock._fields
    )
    indptr = indptr[start : stop + 1]
    first, last = int(indptr[0]), int(indptr[-1])
    return RawBlock(
        np.ascontiguousarray(data[first:last], dtype=dtype),
        np.ascontiguousarray(indices[first:last], dtype=np.int32),
        (indptr - first).astype(np.int32),
    )


def _read_runs(matrix: Matrix, runs: list[Ints], dtype: type[np.floating[Any]]) -> RawBlock:
    """Read runs of consecutive rows from a sparse matrix on disk."""
    data, indices, indptr = (matrix.group[name] for name in RawBlock._fields)
    first = int(runs[0][0])
    indptr, rows = indptr[first : int(runs[-1][-1]) + 2], np.concatenate(runs) - first
    spans = [slice(int(indptr[run[0] - first]), int(indptr[run[-1] + 1 - first])) for run in runs]
    return RawBlock(
        np.concatenate([data[span] for span in spans]).astype(dtype, copy=False),
        np.concatenate([indices[span] for span in spans]).astype(np.int32, copy=False),
        np.append(0, np.cumsum(indptr[rows + 1] - indptr[rows])).astype(np.int32),
    )


def _read_dense(rows: Floats, dtype: type[np.floating[Any]]) -> RawBlock:
    """Change the type, and turn a table that is stored gene by gene, only once its zeros are gone."""
    stored = rows.dtype if rows.dtype in (np.float32, np.float64) else dtype
    if rows.strides[0] >= rows.strides[1]:
        data, indices, indptr = _compress(np.ascontiguousarray(rows, dtype=stored))
    else:
        turned = sparse.csc_array(_compress(np.ascontiguousarray(rows.T, dtype=stored)), shape=rows.shape).tocsr()
        data, indices, indptr = turned.data, turned.indices, turned.indptr
    return RawBlock(data.astype(dtype, copy=False), indices, indptr)


@jit
def _compress(dense: Floats) -> tuple[Floats, Ints, Ints]:
    n_rows, n_columns = dense.shape
    size = 0
    for row in range(n_rows):
        for column in range(n_columns):
            size += dense[row, column] != 0
    data, indices = np.empty(size + 1, dense.dtype), np.empty(size + 1, np.int32)
    indptr = np.zeros(n_rows + 1, np.int32)
    at = np.uint64(0)
    for row in range(n_rows):
        values, first = dense[row], at
        for column in range(np.uint64(n_columns)):
            indices[at] = column  # Written every time and kept only if nonzero: no branch to miss.
            at += np.uint64(values[column] != 0)
        for kept in range(first, at):
            data[kept] = values[np.uint32(indices[kept])]
        indptr[row + 1] = at
    return data[:size], indices[:size], indptr

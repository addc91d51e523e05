"""Turning stored rows into the block that a method asked for: its genes, on its scale, checked."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.scale import LARGEST_LOG, TOTAL, Scale, Values, lift_log_l2
from sclabel._matrix.storage import Matrix, RawBlock, read_rows
from sclabel._util.jit import jit, jit_unordered
from sclabel._util.typing import Bools, Floats, Ints

DROPPED = -1
_FIELD_BITS = 21
_FIELD = np.uint64(2**_FIELD_BITS - 1)
"""Three counts of a row's genes share one number, so that one addition keeps them all. Each holds two million."""


class BadValuesError(ValueError):
    """A block holds values that its matrix cannot. The reader of the whole matrix counts them for the message."""


@dataclass(frozen=True)
class Converter:
    """How one stored matrix becomes blocks. Every array has one entry per stored gene."""

    values: Values
    columns: Ints
    """Each gene's column in the block, or ``DROPPED``. Genes that share a column are summed."""
    n_columns: int
    in_total: Bools
    """The genes that make up a cell's total."""
    in_use: Bools
    """The genes that the markers, reference or model also have."""
    scale: Scale = "given"
    dtype: type[np.floating[Any]] = np.float32
    own_totals: bool = False
    """Each cell is brought to 10,000 over `in_total`, even if it was normalised before."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The range in which stored values must lie."""
        largest = float(np.finfo(np.float32).max)
        if self.scale == "given":
            return -largest, largest
        return 0.0, LARGEST_LOG if self.values.base else largest

    def read(self, matrix: Matrix, rows: Ints) -> tuple[csr_array, Ints]:
        """Return the block of `rows`, and how many genes each has detected: in use, and in its total."""
        base, factor = self.values.base, None if self.own_totals else self.values.factor
        as_stored = self.scale == "given" or (self.scale == "log" and base == math.e and factor == 1)
        needs_totals = self.scale in ("linear", "log") and factor is None
        # Values are widened only once the genes are chosen, unless something is computed from them before that.
        can_wait = matrix.dtype == np.float32 and self.values.kind != "log_l2" and not (base and needs_totals)
        reader = self._in_float32 if can_wait else self
        raw = reader.read_raw(matrix, rows)
        n_outside, n_zeros = _count_bad_and_zero(raw.data, *reader._limits)
        if n_outside:
            raise BadValuesError
        if n_zeros:
            raw = _without_zeros(raw, len(self.columns))
        # Totals need all genes un-logged; otherwise only the genes that are kept are worth it.
        data = self._unlog(raw.data) if base and needs_totals else raw.data
        block, detected = self._select(raw._replace(data=data))
        if base and not needs_totals and not as_stored:
            block.data = self._unlog(block.data, out=block.data)
        may_repeat = self._merges or not _ascend(raw.indices, raw.indptr)
        if may_repeat and _has_repeats(block.indices, block.indptr, self.n_columns):
            self._sum_repeats(block, are_logs=as_stored and base is not None)
        if self.scale == "counts":
            smallest = _smallest(raw.data, raw.indices, raw.indptr, self.in_total)
            _scale_rows(block.data, block.indptr, 1 / (self._unlog(smallest) if base else smallest))
            np.rint(block.data, out=block.data)
        elif self.scale in ("linear", "log") and not as_stored:
            factors = self._size_factors(raw._replace(data=data)) if factor is None else np.full(len(rows), factor)
            _scale_rows(block.data, block.indptr, factors)
            if self.scale == "log":
                np.log1p(block.data, out=block.data)
        return block, detected

    def read_raw(self, matrix: Matrix, rows: Ints) -> RawBlock:
        """Return the stored values of `rows`, with those of features that no one reads set to zero if they are bad."""
        raw = read_rows(matrix, rows, self.dtype)
        if self.values.kind == "log_l2" and self.scale != "given":
            lifted = lift_log_l2(csr_array(tuple(raw), shape=(len(rows), len(self.columns))))
            return read_rows(lifted, np.arange(len(rows)), self.dtype)
        used = self.in_total | (self.columns != DROPPED)
        if used.all() or not _count_bad_and_zero(raw.data, *self._limits)[0]:
            return raw
        return raw._replace(data=np.where(used[raw.indices], raw.data, 0))

    @functools.cached_property
    def _in_float32(self) -> "Converter":
        return replace(self, dtype=np.float32)

    @functools.cached_property
    def _limits(self) -> Floats:
        return np.array(self.bounds, dtype=self.dtype)

    @functools.cached_property
    def _marks(self) -> Ints:
        """What each gene adds to a row's counts: of the genes that are kept, in use, and in its total."""
        kept, in_use, in_total = np.array([self.columns != DROPPED, self.in_use, self.in_total], dtype=np.uint64)
        return kept | in_use << _FIELD_BITS | in_total << 2 * _FIELD_BITS

    @functools.cached_property
    def _merges(self) -> bool:
        return bool(np.count_nonzero(self.columns != DROPPED) > self.n_columns)

    @functools.cached_property
    def _keeps_all(self) -> bool:
        return bool((self.columns != DROPPED).all())

    @functools.cached_property
    def _keeps_order(self) -> bool:
        return np.array_equal(self.columns, np.arange(len(self.columns)))

    def _size_factors(self, linear: RawBlock) -> Floats:
        totals = np.zeros(len(linear.indptr) - 1)
        _add_up(*linear, self.in_total[: 0 if self.in_total.all() else None].astype(linear.data.dtype), totals)
        return TOTAL / np.where(totals > 0, totals, 1)

    def _select(self, raw: RawBlock) -> tuple[csr_array, Ints]:
        """Return the wanted genes, and how many each row detects: in use, and in its total."""
        shape = len(raw.indptr) - 1, self.n_columns
        counts = np.diff(raw.indptr).astype(np.uint64) * self._marks[0]
        if self.n_columns and not self._keeps_all:
            data, indices, indptr = _gather(*raw, self.columns, self._marks, counts)
            block = csr_array((data.astype(self.dtype, copy=False), indices, indptr), shape=shape)
        else:
            if not (self.in_use.all() and self.in_total.all()):
                _count_marked(raw.indices, raw.indptr, self._marks, counts)
            block = self._renumbered(raw) if self.n_columns else csr_array(shape, dtype=self.dtype)
        return block, np.column_stack([counts >> at * _FIELD_BITS & _FIELD for at in (1, 2)]).astype(np.int32)

    def _renumbered(self, raw: RawBlock) -> csr_array:
        indices = raw.indices.copy() if self._keeps_order else _renumber(raw.indices, self.columns)
        arrays = raw.data.astype(self.dtype), indices, raw.indptr.copy()
        return csr_array(arrays, shape=(len(raw.indptr) - 1, self.n_columns))

    def _unlog(self, logs: Floats, out: Floats | None = None) -> Floats:
        slope = math.log(self.values.base or math.e)
        return np.expm1(logs if slope == 1 else logs * slope, out=out)

    def _sum_repeats(self, block: csr_array, *, are_logs: bool) -> None:
        """Add up the entries of one gene, as counts."""
        if are_logs:
            block.data = self._unlog(block.data)
        block.sum_duplicates()
        if are_logs:
            block.data = np.log1p(block.data) / math.log(self.values.base or math.e)


def take_columns(block: csr_array, genes: Ints) -> csr_array:
    """Return ``block[:, genes]`` for distinct genes, five times as fast."""
    columns = np.full(block.shape[1], DROPPED, dtype=np.int32)
    columns[genes] = np.arange(len(genes))
    indices, indptr = (array.astype(np.int32, copy=False) for array in (block.indices, block.indptr))
    marks, counts = (columns != DROPPED).astype(np.uint64), np.empty(block.shape[0], np.uint64)
    return csr_array(_gather(block.data, indices, indptr, columns, marks, counts), shape=(block.shape[0], len(genes)))


def _without_zeros(raw: RawBlock, n_columns: int) -> RawBlock:
    block = csr_array(tuple(raw), shape=(len(raw.indptr) - 1, n_columns), copy=True)
    block.eliminate_zeros()
    return RawBlock(block.data, block.indices, block.indptr)


@jit
def _count_bad_and_zero(data: Floats, low: float, high: float) -> tuple[int, int]:
    """Count the values that are outside the bounds or NaN, and those that are zero."""
    inside = zeros = np.int32(0)
    for at in range(len(data)):
        inside = np.int32(inside + np.int32((data[at] >= low) & (data[at] <= high)))
        zeros = np.int32(zeros + np.int32(data[at] == 0))
    return len(data) - int(inside), int(zeros)


@jit
def _ascend(indices: Ints, indptr: Ints) -> bool:
    faults = np.int32(0)
    for row in range(len(indptr) - 1):
        genes = indices[indptr[row] : indptr[row + 1]]
        for at in range(len(genes) - 1):
            faults |= np.int32(genes[at] >= genes[at + 1])
    return bool(faults == 0)


@jit
def _count_marked(indices: Ints, indptr: Ints, marks: Ints, counts: Ints) -> None:
    for row in range(len(counts)):
        count = np.uint64(0)
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            count += marks[np.uint32(indices[at])]
        counts[row] = count


@jit_unordered
def _add_up(data: Floats, indices: Ints, indptr: Ints, weights: Floats, totals: Floats) -> None:
    """Sum each row, with each gene's weight if there are any."""
    for row in range(len(totals)):
        total = 0.0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[at] * weights[np.uint32(indices[at])] if len(weights) else data[at]
        totals[row] = total


@jit
def _renumber(indices: Ints, columns: Ints) -> Ints:
    renumbered = np.empty(len(indices), np.int32)
    for at in range(len(indices)):
        renumbered[at] = columns[np.uint32(indices[at])]
    return renumbered


@jit
def _gather(
    data: Floats, indices: Ints, indptr: Ints, columns: Ints, marks: Ints, counts: Ints
) -> tuple[Floats, Ints, Ints]:
    """Keep the entries of the wanted genes, under their new columns, and add up each row's marks."""
    kept_indptr, places = np.zeros(len(indptr), np.int32), np.empty(len(data) + 1, np.uint32)
    size = np.uint64(0)  # Unsigned indices spare numba's check for negative ones.
    for row in range(len(counts)):
        count = np.uint64(0)
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            places[size + (count & _FIELD)] = at  # Written every time and kept only if wanted: no branch to miss.
            count += marks[np.uint32(indices[at])]
        size += count & _FIELD
        counts[row], kept_indptr[row + 1] = count, size
    kept_data, kept_indices = np.empty(size, data.dtype), np.empty(size, np.int32)
    for kept in range(size):
        kept_data[kept], kept_indices[kept] = data[places[kept]], columns[np.uint32(indices[places[kept]])]
    return kept_data, kept_indices, kept_indptr


@jit
def _scale_rows(data: Floats, indptr: Ints, factors: Floats) -> None:
    for row in range(len(factors)):
        factor = factors[row]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            data[at] *= factor


@jit
def _smallest(data: Floats, indices: Ints, indptr: Ints, counted: Bools) -> Floats:
    """Return each row's smallest positive value among the counted genes, or 1."""
    smallest = np.ones(len(indptr) - 1)
    for row in range(len(smallest)):
        least = np.inf
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if data[at] < least and data[at] > 0 and counted[indices[at]]:
                least = data[at]
        if least < np.inf:
            smallest[row] = least
    return smallest


@jit
def _has_repeats(indices: Ints, indptr: Ints, n_columns: int) -> bool:
    last_row = np.zeros(n_columns, np.int64)
    for row in range(1, len(indptr)):
        for at in range(indptr[row - 1], indptr[row]):
            if last_row[indices[at]] == row:
                return True
            last_row[indices[at]] = row
    return False

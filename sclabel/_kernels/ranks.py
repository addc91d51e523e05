"""Average ranks and distinct values within sparse rows, at the cost of the nonzeros alone."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Floats, Ints

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio: multiplying by it spreads similar keys evenly over a hash table."""
_MAGNITUDE = 2**63 - 1
"""All bits of a float64 but its sign."""
_SHORT = 24
"""Insertion sorts a run of this length faster than another round of buckets would."""


class Ranks(NamedTuple):
    """Ascending ranks from 1 to the number of columns. Equal values share the mean of their ranks."""

    stored: Floats
    """The rank of each stored value, in the order of ``block.data``."""
    zero: Floats
    """The rank that each row's zeros share. In a row without zeros it lies between the negatives and the positives."""
    ties: Ints
    """If asked for, how many values of its row equal each stored value, itself included."""


class Levels(NamedTuple):
    """The distinct values of each row, ascending, row after row."""

    values: Floats
    counts: Ints
    """How often each value occurs in its row."""
    indptr: Ints
    """Where each row's levels begin."""
    stored: Ints
    """The level of each stored value, counted from its row's first."""
    zero: Ints
    """The level of each row's zeros, likewise, or -1."""

    def n_higher(self) -> Ints:
        """Return how many values of its row exceed each level."""
        running = np.cumsum(self.counts, dtype=np.int64)
        return running[np.repeat(self.indptr[1:] - 1, np.diff(self.indptr))] - running

    def set_sums(self, per_level: Floats | Bools, block: csr_array, sets_of_gene: csr_array) -> Floats:
        """Return rows x sets: the sum of `per_level` over a set's stored genes. Only the sets' pattern is read."""
        sums = np.zeros((block.shape[0], sets_of_gene.shape[1]))
        entries = block.indices.astype(np.int32, copy=False), block.indptr.astype(np.int64)
        starts, members = sets_of_gene.indptr.astype(np.uint32), sets_of_gene.indices.astype(np.uint32)
        sets = starts[1:] > starts[:-1], starts, members
        found = np.empty(np.diff(block.indptr).max(initial=0) + 1, np.uint32)
        _set_sums(per_level.astype(np.float64, copy=False), self.indptr, self.stored, *entries, *sets, found, sums)
        return sums


def rank_rows(block: csr_array, dtype: type[np.floating[Any]] = np.float64, *, count_ties: bool = False) -> Ranks:
    """Rank within each row, whose columns may be in any order. It must hold neither NaN nor explicit zeros.

    Ranks are multiples of a half, so float32 holds them exactly for up to 8 million columns.
    """
    data = _values(block)
    ranks = Ranks(
        np.empty(len(data), dtype), np.empty(block.shape[0], dtype), np.empty(len(data) * count_ties, np.int32)
    )
    longest = int(np.diff(block.indptr).max(initial=0))
    _rank_rows(data, block.indptr.astype(np.int64), block.shape[1], *ranks, *_work_space(longest))
    return ranks


def ranks_above_zero(block: csr_array) -> csr_array:
    """Return each value's rank less the rank of its row's zeros: as sparse as `block`, whose indices it shares.

    Shifting a row changes no correlation, so these stand in for the ranks in Spearman's.
    """
    ranks = rank_rows(block, np.float64)
    np.subtract(ranks.stored, np.repeat(ranks.zero, np.diff(block.indptr)), out=ranks.stored)
    return csr_array((ranks.stored, block.indices, block.indptr), shape=block.shape)


def rank_dense(values: Floats) -> Floats:
    """Return the average ranks within each row of a small dense matrix without NaN."""
    ranks = rank_rows(csr_array(values))
    dense = np.repeat(ranks.zero[:, None], values.shape[1], axis=1)
    dense[values != 0] = ranks.stored
    return dense


def row_levels(block: csr_array, *, with_zeros: bool) -> Levels:
    """Collapse each row to its distinct values. With `with_zeros`, it must not hold explicit ones."""
    n_rows = block.shape[0]
    most = block.nnz + n_rows
    values, counts, indptr = np.empty(most), np.empty(most, np.int32), np.zeros(n_rows + 1, np.int64)
    stored, zero = np.empty(block.nnz, np.int32), np.empty(n_rows, np.int32)
    lengths = np.diff(block.indptr).astype(np.int64)
    data, n_zeros = _values(block), (block.shape[1] - lengths) * with_zeros
    space = _work_space(int(lengths.max(initial=0)))
    _row_levels(data, block.indptr.astype(np.int64), n_zeros, values, counts, indptr, stored, zero, *space)
    return Levels(values[: indptr[-1]], counts[: indptr[-1]], indptr, stored, zero)


def _values(block: csr_array) -> Floats:
    return np.ascontiguousarray(block.data, dtype=np.float32 if block.dtype == np.float32 else np.float64)


def _work_space(longest: int) -> tuple[Ints, Ints]:
    """Allocate the kernel's hash table and work space here, where it costs no compile time."""
    return np.full(4 * longest + 2, -1, dtype=np.int32), np.empty((9, 2 * longest + 2), dtype=np.int64)


@jit
def _rank_rows(
    data: Floats, indptr: Ints, n_columns: int, stored: Floats, zero: Floats, ties: Ints, table: Ints, space: Ints
) -> None:
    """Sort only the distinct values of each row: a row of UMI counts has a few dozen."""
    level_of, keys, sizes, slots, order, doubled = space[0], space[1], space[2], space[3], space[4], space[5]
    for row in range(len(zero)):
        start, stop = indptr[row], indptr[row + 1]
        n_levels = _find_levels(data[start:stop], table, level_of, keys, sizes, slots)
        _order_keys(keys, n_levels, order, space[6], space[7], space[8])
        n_zeros = n_columns - (stop - start)
        n_below = n_negative = 0
        for at in range(n_levels):
            level = order[at]
            if keys[level] < 0:
                n_negative += sizes[level]
            doubled[level] = 2 * (n_below + (n_zeros if keys[level] >= 0 else 0)) + sizes[level] + 1
            n_below += sizes[level]
            table[slots[level]] = -1
        zero[row] = n_negative + (n_zeros + 1) / 2
        row_ranks, row_ties = stored[start:stop], ties[start:stop]
        for at in range(len(row_ranks)):
            row_ranks[at] = 0.5 * doubled[np.uint64(level_of[at])]
        for at in range(len(row_ties)):
            row_ties[at] = sizes[np.uint64(level_of[at])]


@jit
def _row_levels(
    data: Floats,
    indptr: Ints,
    n_zeros: Ints,
    values: Floats,
    counts: Ints,
    starts: Ints,
    stored: Ints,
    zero: Ints,
    table: Ints,
    space: Ints,
) -> None:
    level_of, keys, sizes, slots, order, place = space[0], space[1], space[2], space[3], space[4], space[5]
    for row in range(len(zero)):
        start, stop, first = indptr[row], indptr[row + 1], starts[row]
        n_stored = n_levels = _find_levels(data[start:stop], table, level_of, keys, sizes, slots)
        for level in range(n_stored):
            table[slots[level]] = -1
        if n_zeros[row]:
            keys[n_stored], sizes[n_stored] = 0, n_zeros[row]
            n_levels += 1
        _order_keys(keys, n_levels, order, space[6], space[7], space[8])
        for at in range(n_levels):
            place[order[at]] = at
            key = keys[order[at]]
            values[first + at] = np.int64(key ^ ((key >> 63) & _MAGNITUDE)).view(np.float64)
            counts[first + at] = sizes[order[at]]
        row_stored = stored[start:stop]
        for at in range(len(row_stored)):
            row_stored[at] = place[np.uint64(level_of[at])]
        zero[row] = place[n_stored] if n_zeros[row] else -1
        starts[row + 1] = first + n_levels


@jit
def _set_sums(
    per_level: Floats,
    starts: Ints,
    stored: Ints,
    genes: Ints,
    indptr: Ints,
    is_listed: Bools,
    set_starts: Ints,
    sets: Ints,
    found: Ints,
    sums: Floats,
) -> None:
    for row in range(len(sums)):
        own, row_genes = per_level[starts[row] :], genes[indptr[row] : indptr[row + 1]]
        levels, n_found = stored[indptr[row] :], np.uint64(0)
        for at in range(len(row_genes)):  # Most genes are in no set, and a branch cannot guess which.
            found[n_found] = at
            n_found += np.uint64(is_listed[np.uint32(row_genes[at])])
        for at in found[:n_found]:
            gene, term = np.uint32(row_genes[at]), own[np.uint32(levels[at])]
            for member in range(set_starts[gene], set_starts[gene + np.uint32(1)]):
                sums[row, sets[member]] += term


@jit
def _find_levels(values: Floats, table: Ints, level_of: Ints, keys: Ints, sizes: Ints, slots: Ints) -> int:
    """List the distinct values as they come, count them, and give each an integer key that sorts as it does."""
    n_slots = np.uint64(len(table))
    n_levels = 0
    for at in range(len(values)):
        bits = np.float64(values[at]).view(np.int64)
        key = bits ^ ((bits >> 63) & _MAGNITUDE)
        slot = (((np.uint64(key ^ (key >> 32)) * _SPREAD) >> np.uint64(32)) * n_slots) >> np.uint64(32)
        level = table[slot]
        while level >= 0 and keys[np.uint32(level)] != key:
            slot = slot - np.uint64(1) if slot else n_slots - np.uint64(1)
            level = table[slot]
        if level < 0:
            level = table[slot] = np.int32(n_levels)
            keys[n_levels], sizes[n_levels], slots[n_levels] = key, 0, np.int64(slot)
            n_levels += 1
        sizes[np.uint32(level)] += 1
        level_of[at] = level
    return n_levels


@jit
def _order_keys(keys: Ints, n: int, order: Ints, spare: Ints, ends: Ints, pending: Ints) -> None:
    """Fill `order` with the places of `n` distinct keys, smallest first, in about linear time.

    Each long run is dealt into buckets of equal width, about one for each key. Insertion finishes the short runs.
    """
    for at in range(n):
        order[at] = at
    pending[0], pending[1] = 0, n
    n_pending = 2 if n > _SHORT else 0
    while n_pending:
        n_pending -= 2
        start, stop = pending[n_pending], pending[n_pending + 1]
        low = high = keys[order[start]]
        for at in range(start, stop):
            spare[at] = order[at]
            key = keys[order[at]]
            low, high = key if key < low else low, key if key > high else high
        shift = np.uint64(0)
        while np.uint64(high - low) >> shift >= np.uint64(2 * (stop - start)):
            shift += np.uint64(1)
        n_buckets = np.int64(np.uint64(high - low) >> shift) + 1
        for bucket in range(n_buckets):
            ends[bucket] = 0
        for at in range(start, stop):
            ends[np.uint64(keys[spare[at]] - low) >> shift] += 1
        end = start
        for bucket in range(n_buckets):
            if ends[bucket] > _SHORT:
                pending[n_pending], pending[n_pending + 1] = end, end + ends[bucket]
                n_pending += 2
            end += ends[bucket]
            ends[bucket] = end
        for at in range(start, stop):
            into = np.uint64(keys[spare[at]] - low) >> shift
            ends[into] -= 1
            order[ends[into]] = spare[at]
    for at in range(1, n):
        moved, to = order[at], at
        while to and keys[order[to - 1]] > keys[moved]:
            order[to] = order[to - 1]
            to -= 1
        order[to] = moved

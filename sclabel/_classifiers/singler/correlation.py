"""Spearman's correlation between sparse rows, on all genes or on each cell's own choice of genes.

Ranks are doubled, which makes every sum a whole number that is held exactly. So no result depends on the order of
addition, on a cell's block, or on which of the two kernels computed it. Both take a batch of cells as lanes.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.singler.levels import Levels
from sclabel._util.jit import jit, jit_inline
from sclabel._util.lanes import LANES, Lanes, as_bits, cast, lane_table, load, sqrt, store, where
from sclabel._util.typing import Bools, Floats, Ints

_LARGEST_INT = 2**31 - 1
_ONE = np.uint64(1)
_COST_OF_DROPPING = 0.8
"""Dropping unused genes from the profiles takes about this share of the time of one walk over them."""
_SPARE_HALVINGS = 7
"""Beyond log2 of a group's size, so that the interval about its quantile seldom holds a second correlation."""

_Totals = tuple[Lanes, Lanes, Lanes, Lanes]
"""Over levels: the genes, the cell's ranks, those times the profile's ranks from the top, and the cubes of the ties."""


@dataclass(frozen=True)
class RankedProfiles:
    """Rows without negative values, in groups, prepared for being correlated with many cells.

    As in SingleR, a constant row correlates 0.5 with others, and 1 with another constant row.
    """

    levels: Levels
    ranks: Ints
    squares: Floats
    n_detected: Ints
    """The number of rows that have each gene."""
    starts: Ints
    """Where each group's rows begin, and where the last group's end."""

    @staticmethod
    def of(matrix: csr_array, sizes: Ints, n_threads: int = 1) -> "RankedProfiles":
        """Prepare rows that are ordered by group. No group is empty."""
        levels, n_detected = Levels.of(matrix, n_threads), np.bincount(matrix.indices, minlength=matrix.shape[1])
        return RankedProfiles(levels, *levels.ranks(matrix.shape[1]), n_detected, np.append(0, np.cumsum(sizes)))

    def quantiles(self, cells: Levels, quantile: float) -> Floats:
        """Return cells x groups: the quantile of each cell's correlations with the group's rows."""
        rows, n_genes, n_groups = np.arange(cells.n_rows), len(self.n_detected), len(self.starts) - 1
        uses = np.broadcast_to(True, (n_genes, len(rows)))
        run = _LARGEST_INT // max(1, 2 * n_genes**2)
        if run == 0:
            return self.quantiles_on(cells, rows, uses, np.ones((len(rows), n_groups), bool), quantile)
        result, found, space = np.empty((len(rows), n_groups)), lane_table(n_groups, np.float64), self._work_space()
        table, centred = lane_table(n_genes, np.int32), lane_table(n_genes, np.int16)
        tallies, indptr = lane_table(3, np.float64), self.levels.edges[self.levels.firsts].astype(np.int64)
        profiles = self.levels.genes, self.ranks, indptr, self.squares, self.starts
        for start in range(0, len(rows), LANES):
            cells.fill_lanes(rows, uses, start, 0, table, tallies)
            centred[:] = table - (1 + tallies[1]).astype(np.int32)
            _on_all_genes(*profiles, centred, tallies[2:], run, float(quantile), found, *space)
            result[start : start + LANES] = found.T[: len(rows) - start]
        return result

    def quantiles_on(self, cells: Levels, rows: Ints, uses: Bools, wanted: Bools, quantile: float) -> Floats:
        """Like `quantiles` for some `rows`, each on the genes it `uses` (genes x `rows`); NaN for groups not `wanted`.

        Fastest where neighbouring rows want the same groups.
        """
        short = min(len(uses), math.isqrt(_LARGEST_INT // max(1, 4 * len(uses))))
        table, tallies = lane_table(len(uses), np.int32), lane_table(3, np.float64)
        lanes = table, tallies, short, short.bit_length(), lane_table(short + 1, np.int32)
        result, found, space = np.empty(wanted.shape), lane_table(wanted.shape[1], np.float64), self._work_space()
        needs = np.hstack([_in_any_lane(wanted.T), _in_any_lane(uses)])
        for _, alike in itertools.groupby(range(len(needs)), lambda batch: needs[batch].tobytes()):
            batches, levels = list(alike), self.levels
            is_wanted, used = np.split(needs[batches[0]], [wanted.shape[1]])
            if len(batches) * (self.n_detected @ ~used) > _COST_OF_DROPPING * len(levels.genes):
                levels = levels.only(np.flatnonzero(np.repeat(is_wanted, np.diff(self.starts))), used)
            profiles = levels.genes, levels.is_last, levels.edges, levels.firsts, self.starts, np.flatnonzero(is_wanted)
            for start in range(LANES * batches[0], LANES * batches[-1] + 1, LANES):
                cells.fill_lanes(rows, uses, start, short.bit_length(), table, tallies)
                _on_own_genes(*profiles, *lanes, float(quantile), found, *space)
                result[start : start + LANES] = found.T[: len(rows) - start]
        return np.where(wanted, result, np.nan)

    def _work_space(self) -> tuple[Floats, Floats]:
        """Return room for one group's correlations, exact and rounded."""
        largest = np.diff(self.starts).max()
        return lane_table(largest, np.float64), lane_table(largest, np.float32)


def _in_any_lane(flags: Bools) -> Bools:
    """Turn items x cells into batches of cells x items."""
    packed = np.packbits(flags, axis=1)
    return np.logical_or.reduceat(packed, np.arange(0, packed.shape[1], LANES // 8), axis=1).T


@jit
def _on_all_genes(
    genes: Ints,
    ranks: Ints,
    indptr: Ints,
    squares: Floats,
    starts: Ints,
    centred: Ints,
    cell_squares: Floats,
    run: int,
    quantile: float,
    found: Floats,
    exact: Floats,
    rounded: Floats,
) -> None:
    """Fill `found`, given the cells' `centred` ranks. A `run` of products is the most that int32 is sure to hold."""
    for group in range(len(found)):
        first, stop = starts[group], starts[group + 1]
        for row in range(first, stop):
            product, end = cast(0, np.float64), int(indptr[row + 1])
            for start in range(int(indptr[row]), end, run):
                part = cast(0, np.int32)
                for at in range(np.uint64(start), np.uint64(min(start + run, end))):
                    part += cast(load(centred, genes[at]), np.int32) * ranks[at]
                product += cast(part, np.float64)
            store(exact, row - first, _correlation(product, load(cell_squares, 0), cast(squares[row], np.float64)))
        _select(exact, rounded, stop - first, quantile, found, group)


@jit
def _on_own_genes(
    genes: Ints,
    is_last: Bools,
    edges: Ints,
    firsts: Ints,
    starts: Ints,
    groups: Ints,
    table: Ints,
    tallies: Floats,
    short: int,
    count_bits: int,
    running: Ints,
    quantile: float,
    found: Floats,
    exact: Floats,
    rounded: Floats,
) -> None:
    """Fill `found` for the `groups`. Going down a row's levels ranks it on every lane's genes at once.

    The `table` has each rank `count_bits` above a 1 for a used gene, so one addition sums ranks and counts genes.
    Over `short` genes, such a sum and the `_Totals` fit in int32.
    """
    count_mask = (1 << count_bits) - 1
    for group in groups:
        first, stop = starts[group], starts[group + 1]
        for row in range(first, stop):
            # High levels are many and small. Running sums go through them without a branch at the end of each.
            top, end = firsts[row], firsts[row + 1]
            low = max(end, top + _ONE) - _ONE
            while edges[low] - edges[top] > np.uint64(short):
                low -= _ONE
            both, place = cast(0, np.int32), np.uint64(0)
            for at in range(edges[top], edges[low]):
                both += load(table, genes[at])
                store(running, place, both)
                place += np.uint64(is_last[at])
            before = cast(0, np.int32)
            high = before, before, before, before
            for level in range(place):
                both, before = load(running, level) - before, load(running, level)
                high = _add_level(high, both & count_mask, both >> count_bits)

            totals = _widen(high)
            for level in range(low, end):
                count = rank_sum = cast(0, np.float64)
                at, level_end = edges[level], edges[level + _ONE]
                while at < level_end:
                    both, run_end = cast(0, np.int32), min(at + np.uint64(short), level_end)
                    for entry in range(at, run_end):
                        both += load(table, genes[entry])
                    count += cast(both & count_mask, np.float64)
                    rank_sum += cast(both >> count_bits, np.float64)
                    at = run_end
                totals = _add_level(totals, count, rank_sum)

            n_stored, rank_total, from_top, cubes = totals
            n_genes = load(tallies, 0)
            n_zeros = n_genes - n_stored
            # The product so far counts ranks from the top, and the profile's zeros are still to be centred.
            product = (n_genes + n_stored) * rank_total - from_top
            product = product - n_genes * n_stored * load(tallies, 1)
            squares = (n_genes * n_genes * n_genes - n_zeros * n_zeros * n_zeros - cubes) / 3
            store(exact, row - first, _correlation(product, load(tallies, 2), squares))
        _select(exact, rounded, stop - first, quantile, found, group)


@jit_inline
def _widen(totals: _Totals) -> _Totals:
    first, second, third, fourth = totals
    return cast(first, np.float64), cast(second, np.float64), cast(third, np.float64), cast(fourth, np.float64)


@jit_inline
def _add_level(totals: _Totals, count: Lanes, rank_sum: Lanes) -> _Totals:
    n_above, rank_total, from_top, cubes = totals
    from_top += rank_sum * (n_above + n_above + count)
    return n_above + count, rank_total + rank_sum, from_top, cubes + count * count * count


@jit_inline
def _correlation(product: Lanes, squares: Lanes, other_squares: Lanes) -> Lanes:
    both = squares * other_squares
    return where(both > 0, product / sqrt(both), where(squares + other_squares > 0, cast(0.5, np.float64), 1))


@jit
def _select(exact: Floats, rounded: Floats, n: int, quantile: float, found: Floats, group: int) -> None:
    """Find each lane's quantile of `n` correlations: halve an interval below it, then step up from value to value."""
    position = (n - 1) * quantile
    rank = int(position)
    for row in range(n):
        store(rounded, row, load(exact, row))
    low, step = cast(-1.125, np.float32), 1.125
    while step * n * 2**_SPARE_HALVINGS > 1:
        middle, n_up_to = low + step, cast(0, np.int32)
        for row in range(n):
            n_up_to += cast(load(rounded, row) <= middle, np.int32)
        low, step = where(n_up_to <= rank, middle, low), step / 2
    value = cast(low, np.float64)
    while True:
        count, following = cast(0, np.float64), cast(np.inf, np.float64)
        for row in range(n):
            values = load(exact, row)
            count += cast(values <= value, np.float64)
            above = where(values > value, values, np.inf)
            following = where(above < following, above, following)
        if not as_bits(count <= rank):
            break
        value = where(count <= rank, following, value)
    following = where(count > min(rank + 1, n - 1), value, following)
    store(found, group, value + (following - value) * (position - rank))

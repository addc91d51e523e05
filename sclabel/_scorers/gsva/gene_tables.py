"""A statistic that depends on all of a gene's values, tabulated once so that cells can be streamed afterwards."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import Levels
from sclabel._matrix.cells import Cells
from sclabel._scorers.gsva.gene_levels import count_levels, gather_levels
from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Floats, Ints

MAX_CELLS_IN_ORDER = 50_000
"""R's time grows with the square of the cells, so past this many it has no rounding to follow."""
_SEARCHES_AT_ONCE = 256
"""Binary searches that advance side by side, so that their waits for memory overlap."""

Statistic = Callable[[csr_array | None, Levels], tuple[Floats, Bools]]
"""Takes genes x cells, if at hand, and their levels; returns the statistic at each level, and which genes to keep."""


@dataclass(frozen=True)
class GeneTables:
    """For each kept gene, its distinct values in ascending order and the statistic at each."""

    genes: Ints
    """The kept columns, ascending."""
    starts: Ints
    lengths: Ints
    values: Floats
    statistics: Floats

    def look_up(self, genes: Ints, values: Floats) -> Floats:
        """Return the statistic at each value; `genes` counts among the kept ones. Unseen values give a neighbour's."""
        found = np.empty(len(genes))
        query = genes.astype(np.uint32), values.astype(self.values.dtype, copy=False)
        _look_up(
            *query,
            self.starts,
            self.lengths,
            self.values,
            self.statistics,
            np.empty((2, _SEARCHES_AT_ONCE), np.uint64),
            found,
        )
        return found


def tabulate(cells: Cells, statistic: Statistic, *, with_zeros: bool) -> GeneTables:
    """Work out the statistic of every gene that is not zero throughout, for some genes at a time."""

    def run(genes: csr_array | None, levels: Levels) -> tuple[Levels, Floats, Bools]:
        return levels, *statistic(genes, levels)

    read = gather_levels if cells.n_cells <= MAX_CELLS_IN_ORDER else count_levels
    genes, parts = read(cells, run, with_zeros=with_zeros)
    values: Floats = np.empty(0, np.float32)
    statistics, lengths, kept = np.empty(0), [np.empty(0, np.int64)], [np.empty(0, bool)]
    for levels, part, keep in parts:
        if values.dtype == np.float32 and (levels.values.astype(np.float32) != levels.values).any():
            values = values.astype(np.float64)
        _extend(values, levels.values)
        _extend(statistics, part)
        lengths.append(np.diff(levels.indptr))
        kept.append(keep)
    length, keep = np.concatenate(lengths).astype(np.uint64), np.concatenate(kept)
    return GeneTables(genes[keep], (length.cumsum() - length)[keep], length[keep], values, statistics)


def _extend(array: Floats, more: Floats) -> None:
    """Grow in place: joining the parts at the end would need twice the memory."""
    array.resize(len(array) + len(more), refcheck=False)
    array[len(array) - len(more) :] = more


@jit
def _look_up(
    genes: Ints,
    wanted: Floats,
    starts: Ints,
    lengths: Ints,
    values: Floats,
    statistics: Floats,
    space: Ints,
    found: Floats,
) -> None:
    low, left, one = space[0], space[1], np.uint64(1)
    for first in range(0, len(genes), _SEARCHES_AT_ONCE):
        some_genes, some_wanted = genes[first : first + _SEARCHES_AT_ONCE], wanted[first : first + _SEARCHES_AT_ONCE]
        longest = one
        for at in range(len(some_genes)):
            low[at], left[at] = starts[some_genes[at]], lengths[some_genes[at]]
            longest |= left[at]
        while longest:
            for at in range(len(some_genes)):
                half = left[at] >> one
                low[at] += half * np.uint64(values[low[at] + half] <= some_wanted[at])
                left[at] -= half
            longest >>= one
        for at in range(len(some_genes)):
            found[first + at] = statistics[low[at]]

"""A statistic that depends on all of a gene's values, tabulated once so that cells can be streamed afterwards."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import Levels
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.limits import require_memory
from sclabel._util.typing import Bools, Floats, Ints

PASS_VALUES = 2**24
"""Nonzero values gathered by gene in one pass over the cells: 130 to 200 MB."""
MAX_PASSES = 16
"""Past this many, passes grow in size instead, so that time stays linear in the number of cells."""
_TASK_VALUES = 2**16
"""Nonzero values in one thread's task: its temporary arrays stay in the processor's cache."""
_MIN_TASK_GENES = 8
"""A task's work space grows with the number of cells, so a few genes share it however many values they have."""
_SEARCHES_AT_ONCE = 256
"""Binary searches that advance side by side, so that their waits for memory overlap."""

Statistic = Callable[[csr_array], tuple[Levels, Floats, Bools]]
"""Takes genes x cells; returns the genes' levels, the statistic at each level, and which genes to keep."""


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


def tabulate(cells: Cells, statistic: Statistic) -> GeneTables:
    """Work out the statistic of every gene that is not zero throughout, holding only some genes' values at a time."""
    n_stored, n_inexact = cells.sum(_count_values)
    genes = np.flatnonzero(n_stored)
    dtype: type[np.floating[Any]] = np.float64 if n_inexact else np.float32
    values, statistics = np.empty(0, dtype), np.empty(0)
    lengths, kept = [np.empty(0, np.int64)], [np.empty(0, bool)]
    for span in _spans(n_stored[genes], max(PASS_VALUES, n_stored.sum() // MAX_PASSES + 1)):
        for levels, part, keep in _run_pass(cells.select(genes[span]), n_stored[genes[span]], dtype, statistic):
            _extend(values, levels.values)
            _extend(statistics, part)
            lengths.append(np.diff(levels.indptr))
            kept.append(keep)
    length, keep = np.concatenate(lengths).astype(np.uint64), np.concatenate(kept)
    return GeneTables(genes[keep], (length.cumsum() - length)[keep], length[keep], values, statistics)


def _count_values(block: csr_array) -> tuple[Ints, int]:
    """Count each gene's nonzeros, and the values that single precision would change."""
    n_inexact = np.count_nonzero(block.data.astype(np.float32) != block.data)
    return np.bincount(block.indices, minlength=block.shape[1]), int(n_inexact)


def _spans(sizes: Ints, budget: int) -> list[slice]:
    """Cut a list into runs whose sizes add up to about `budget`."""
    cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // budget, prepend=-1))
    return [slice(*ends) for ends in itertools.pairwise([*cuts, len(sizes)])]


def _run_pass(
    cells: Cells, n_stored: Ints, dtype: type[np.floating[Any]], statistic: Statistic
) -> Iterator[tuple[Levels, Floats, Bools]]:
    require_memory(28 * n_stored.sum(), "The table of each gene's distinct values", "Use groupby=, or fewer cells.")
    indptr = np.append(0, n_stored.cumsum())
    data, rows = np.empty(indptr[-1], dtype), np.empty(indptr[-1], np.int32)
    free, first_row = indptr[:-1].copy(), 0
    for block in cells.map(csr_array.tocsc):
        to = np.repeat(free - block.indptr[:-1], np.diff(block.indptr)) + np.arange(block.nnz)
        data[to], rows[to] = block.data, block.indices + first_row
        free += np.diff(block.indptr)
        first_row += block.shape[0]

    def run(span: slice) -> tuple[Levels, Floats, Bools]:
        ends = indptr[span.start : span.stop + 1]
        entries = slice(ends[0], ends[-1])
        return statistic(csr_array((data[entries], rows[entries], ends - ends[0]), (len(ends) - 1, cells.n_cells)))

    return cells.parallel_map(
        run, _spans(n_stored, max(_TASK_VALUES, _MIN_TASK_GENES * cells.n_cells)), "Fitting genes"
    )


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

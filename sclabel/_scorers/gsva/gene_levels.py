"""Each gene's distinct values over all cells, from a matrix that is read cell by cell.

Both readers return the genes that are not zero throughout, and ``function(genes x cells, levels)`` for runs of them.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csc_array, csr_array, get_index_dtype

from sclabel._kernels.ranks import Levels, row_levels
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.limits import require_memory
from sclabel._util.typing import Floats, Ints

R = TypeVar("R")

PASS_VALUES = 2**24
"""Nonzero values gathered by gene in one pass over the cells: 130 to 200 MB."""
MAX_PASSES = 16
"""Past this many, passes grow in size instead, so that time stays linear in the number of cells."""
BATCH_VALUES = 2**23
"""Nonzero values that are counted at a time. Batches grow with the counts, for the same reason."""
_TASK_VALUES = 2**16
"""Nonzero values in one thread's task: its temporary arrays stay in the processor's cache."""
_MIN_TASK_GENES = 8
"""A task's work space grows with the number of cells, so a few genes share it however many values they have."""
_COUNTED_RUNS = 32
"""The genes are counted in so many runs, each with a table of its own that the threads can replace."""
_TABLE = "The table of each gene's distinct values", "Use groupby=, or fewer cells."


class _Counts(NamedTuple):
    """The first fields of `Levels`, for a run of genes."""

    values: Floats
    counts: Ints
    indptr: Ints


def gather_levels(
    cells: Cells, function: Callable[[csr_array, Levels], R], *, with_zeros: bool
) -> tuple[Ints, Iterator[R]]:
    """Keep the order of the cells, at the cost of a pass for each share of the genes."""
    n_stored = cells.sum(_count_values)
    genes = np.flatnonzero(n_stored)

    def run_pass(some: Ints) -> Iterator[R]:
        require_memory(28 * n_stored[some].sum(), *_TABLE)
        by_gene = _by_gene(cells.select(some).map(csr_array.tocsc), n_stored[some])

        def run(span: slice) -> R:
            rows = by_gene[span]
            return function(rows, row_levels(rows, with_zeros=with_zeros))

        spans = _spans(n_stored[some], max(_TASK_VALUES, _MIN_TASK_GENES * cells.n_cells))
        return cells.parallel_map(run, spans, "Fitting genes")

    passes = _spans(n_stored[genes], max(PASS_VALUES, n_stored.sum() // MAX_PASSES + 1))
    return genes, (result for span in passes for result in run_pass(genes[span]))


def count_levels(cells: Cells, function: Callable[[None, Levels], R], *, with_zeros: bool) -> tuple[Ints, Iterator[R]]:
    """Keep only how often each value occurs, which takes one pass."""
    spans = _spans(np.ones(cells.n_genes, np.int64), -(-cells.n_genes // _COUNTED_RUNS))
    tables: dict[int, _Counts] = {}
    n_stored, start, row_values = np.zeros(cells.n_genes, np.int64), 0, cells.sources[0].row_values
    while start < cells.n_cells:
        n_values = max(BATCH_VALUES, sum(len(table.values) for table in tables.values()) // 4)
        require_memory(28 * n_values, *_TABLE)
        stop = min(start + int(n_values / row_values) + 1, cells.n_cells)
        n_stored += _count_batch(cells.take(np.arange(start, stop)), spans, tables)
        start = stop

    def run(span: slice) -> R:
        values, counts, indptr = tables.pop(span.start)
        table = _Counts(values, counts, np.unique(indptr))  # Without the genes that have no value.
        n_zeros = (cells.n_cells - n_stored[span][n_stored[span] > 0]) * with_zeros
        zeros = _Counts(np.zeros(np.count_nonzero(n_zeros)), n_zeros[n_zeros > 0], np.append(0, (n_zeros > 0).cumsum()))
        zero = np.where(n_zeros > 0, np.add.reduceat(values < 0, table.indptr[:-1]), -1).astype(np.int32)
        values, counts, indptr = _merged(table, zeros)
        return function(None, Levels(values.astype(np.float64), counts, indptr, np.empty(0, np.int32), zero))

    spans = [span for span in spans if n_stored[span].any()]
    return np.flatnonzero(n_stored), cells.parallel_map(run, spans, "Fitting genes")


def _count_batch(cells: Cells, spans: list[slice], tables: dict[int, _Counts]) -> Ints:
    """Add some cells to the table of each span of genes, and return each gene's number of values in them."""
    blocks = list(cells.map(csr_array.tocsc))
    n_stored = np.sum([np.diff(block.indptr) for block in blocks], axis=0)

    def count(span: slice) -> _Counts:
        rows = _by_gene(blocks, n_stored[span], span.start)
        values, counts, indptr, _, _ = row_levels(rows, with_zeros=False)
        earlier = tables.get(span.start, _Counts(rows.data[:0], counts[:0], np.zeros_like(indptr)))
        return _merged(earlier, _Counts(values, counts, indptr))

    for span, table in zip(spans, cells.parallel_map(count, spans), strict=True):
        tables[span.start] = table
    return n_stored


def _count_values(block: csr_array) -> Ints:
    return np.bincount(block.indices, minlength=block.shape[1])


def _spans(sizes: Ints, budget: int) -> list[slice]:
    """Cut a list into runs whose sizes add up to about `budget`."""
    cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // budget, prepend=-1))
    return [slice(*ends) for ends in itertools.pairwise([*cuts, len(sizes)])]


def _by_gene(blocks: Iterable[csc_array], n_stored: Ints, first: int = 0) -> csr_array:
    """Join blocks of cells as genes x cells, for the genes from `first` that have an entry in `n_stored`."""
    indptr = np.append(0, n_stored.cumsum()).astype(get_index_dtype(maxval=n_stored.sum()))
    data, rows = np.empty(0), np.empty(indptr[-1], np.int32)
    free, n_cells = indptr[:-1].copy(), 0
    for block in blocks:
        data = np.empty(len(rows), block.dtype) if n_cells == 0 else data
        _append(block.data, block.indices, block.indptr[first:], n_cells, free, data, rows)
        n_cells += block.shape[0]
    return csr_array((data, rows, indptr), (len(n_stored), n_cells))


def _merged(left: _Counts, right: _Counts) -> _Counts:
    """Return the counts of both, in the precision of `left`."""
    most, dtype = len(left.values) + len(right.values), left.values.dtype
    values, counts, indptr = np.empty(most, dtype), np.empty(most, np.int32), np.zeros_like(left.indptr)
    _merge(*left, right.values.astype(dtype), right.counts.astype(np.int32), right.indptr, values, counts, indptr)
    return _Counts(values[: indptr[-1]].copy(), counts[: indptr[-1]].copy(), indptr)


@jit
def _append(values: Floats, cells: Ints, indptr: Ints, first_cell: int, free: Ints, data: Floats, rows: Ints) -> None:
    for gene in range(len(free)):
        to = np.uint64(free[gene])
        for at in range(np.uint64(indptr[gene]), np.uint64(indptr[gene + 1])):
            data[to], rows[to] = values[at], cells[at] + first_cell
            to += np.uint64(1)
        free[gene] = to


@jit
def _merge(
    left: Floats,
    left_counts: Ints,
    left_starts: Ints,
    right: Floats,
    right_counts: Ints,
    right_starts: Ints,
    values: Floats,
    counts: Ints,
    starts: Ints,
) -> None:
    for gene in range(len(starts) - 1):
        i, j, to = left_starts[gene], right_starts[gene], starts[gene]
        while i < left_starts[gene + 1] or j < right_starts[gene + 1]:
            a = left[i] if i < left_starts[gene + 1] else np.inf
            b = right[j] if j < right_starts[gene + 1] else np.inf
            values[to] = a if a < b else b
            counts[to] = (left_counts[i] if a <= b else 0) + (right_counts[j] if b <= a else 0)
            i, j, to = i + (a <= b), j + (b <= a), to + 1
        starts[gene + 1] = to

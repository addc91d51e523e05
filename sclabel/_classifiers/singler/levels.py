"""Sparse rows as their genes in descending order, from which ranks on any choice of genes follow without sorting."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranksum import sort_rows
from sclabel._util.jit import jit
from sclabel._util.lanes import LANES
from sclabel._util.typing import Bools, Floats, Ints

_ONE = np.uint64(1)


class Levels(NamedTuple):
    """Each row's stored genes by descending value, row after row. Genes of equal value make a level."""

    genes: Ints
    is_last: Bools
    """The gene ends its level."""
    edges: Ints
    """Where each level's genes begin, and where the last one's end."""
    firsts: Ints
    """Each row's first level, and the number of all."""

    @staticmethod
    def of(matrix: csr_array, n_threads: int = 1) -> "Levels":
        """Sort rows whose stored values are positive."""
        values, genes, indptr = sort_rows(matrix, n_threads=n_threads)
        is_last = np.ones(len(values), dtype=bool)
        is_last[:-1] = values[1:] != values[:-1]
        is_last[indptr[indptr > 0] - 1] = True
        edges = np.append(0, np.flatnonzero(is_last) + 1)
        firsts = np.searchsorted(edges, indptr)
        return Levels(genes.view(np.uint32), is_last, edges.astype(np.uint64), firsts.astype(np.uint64))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.firsts) - 1

    def only(self, rows: Ints, used: Bools) -> "Levels":
        """Return the levels with the `used` genes alone. Only the ascending `rows` may be read from them."""
        kept = Levels._make(np.empty(len(array) + 1, array.dtype) for array in self)
        _copy_used(*self, rows, used, *kept)
        return kept

    def ranks(self, n_genes: int) -> tuple[Ints, Floats]:
        """Return twice each entry's rank above its row's zeros, and each row's centred sum of their squares."""
        edges = self.edges.astype(np.int64)
        indptr, ties = edges[self.firsts], np.diff(edges)
        rows = np.repeat(np.arange(self.n_rows), np.diff(self.firsts).astype(np.int64))
        ranks = n_genes + (indptr[:-1] + indptr[1:])[rows] - edges[:-1] - edges[1:]
        squares = (n_genes**3 - (n_genes - np.diff(indptr)) ** 3 - np.bincount(rows, ties**3, self.n_rows)) / 3
        return np.repeat(ranks.astype(np.int32), ties), squares

    def fill_lanes(self, rows: Ints, uses: Bools, start: int, shift: int, table: Ints, tallies: Floats) -> None:
        """Rank the `rows` from `start` on, as many as there are lanes, each on the genes it `uses` (genes x `rows`).

        The `table` gets each gene's rank as in `ranks`, `shift` bits up, plus 1 where it is used. The `tallies` get
        the number of genes used, how many of them are stored, and the sum of squares.
        """
        table[:, : len(rows) - start] = uses[:, start : start + LANES]
        table[:, len(rows) - start :] = tallies[:] = 0
        tallies[0] = table.sum(axis=0, dtype=np.int32)
        _add_ranks(self.genes, self.edges, self.firsts, rows[start : start + LANES], shift, table, tallies)


@jit
def _add_ranks(genes: Ints, edges: Ints, firsts: Ints, rows: Ints, shift: int, table: Ints, tallies: Floats) -> None:
    for lane in range(len(rows)):
        top, end = firsts[rows[lane]], firsts[rows[lane] + 1]
        n_genes, n_stored, n_above, cubes = int(tallies[0, lane]), 0, 0, 0
        for at in range(edges[top], edges[end]):
            n_stored += table[genes[at], lane]
        for level in range(top, end):
            count = 0
            for at in range(edges[level], edges[level + _ONE]):
                count += table[genes[at], lane]
            entry = 1 + ((n_genes + n_stored - 2 * n_above - count) << shift)
            for at in range(edges[level], edges[level + _ONE]):
                table[genes[at], lane] *= entry
            n_above, cubes = n_above + count, cubes + count**3
        tallies[1, lane], tallies[2, lane] = n_stored, (n_genes**3 - (n_genes - n_stored) ** 3 - cubes) / 3


@jit
def _copy_used(
    genes: Ints,
    is_last: Bools,
    edges: Ints,
    firsts: Ints,
    rows: Ints,
    used: Bools,
    kept: Ints,
    kept_is_last: Bools,
    kept_edges: Ints,
    kept_firsts: Ints,
) -> None:
    n_kept = n_levels = level_start = kept_edges[0] = np.uint64(0)
    for row in rows:
        kept_firsts[row] = n_levels
        for at in range(edges[firsts[row]], edges[firsts[row + 1]]):  # A branch could not guess which genes are used.
            kept[n_kept], kept_is_last[n_kept] = genes[at], False
            n_kept += np.uint64(used[genes[at]])
            kept_edges[n_levels + _ONE] = n_kept
            n_levels += np.uint64(is_last[at] & (n_kept > level_start))
            level_start = n_kept if is_last[at] else level_start
        kept_firsts[row + 1] = n_levels
    for level in range(n_levels):
        kept_is_last[kept_edges[level + _ONE] - _ONE] = True

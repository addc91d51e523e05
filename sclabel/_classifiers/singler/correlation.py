"""Spearman's correlation between sparse rows, on all genes or on each cell's own choice of genes.

Ranks are doubled, which makes every sum a whole number that floating point holds exactly. So no result depends on
the order of addition, on a cell's block, or on whether a matrix product or a walk over sorted entries computed it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from sclabel._kernels.ranks import rank_rows
from sclabel._kernels.ranksum import SortedRows, sort_rows
from sclabel._kernels.sparse_rows import times_sparse
from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Floats, Ints

LANES = 64
"""Cells that share one walk over a profile, each in a lane of the processor's vector instructions."""
_COUNT, _SUM, _PRODUCT, _CUBES = range(0, 4 * LANES, LANES)
"""Where each tally of the lanes begins. Fixed places in one array let the compiler see that they do not overlap."""
_CACHE_LINE = 64
_PRODUCT_ROWS = 256
_MAX_DENSE_VALUES = 2**25
"""Larger profiles stay sparse, and are walked."""
_FLOAT32_GENES = 369
"""Up to here a sum of centred products, at most genes^3 / 3, is below 2^24 and so exact in float32."""
_COMMON = 0.25
"""A gene that more than this share of the profiles detect is quicker to multiply with its zeros than without."""


class _Ranked(NamedTuple):
    above_zero: csr_array
    """Twice the rank, less twice the rank of the row's zeros. Its mean over the row is the row's number of entries."""
    squares: Floats
    """Each row's sum of squares about that mean."""


class _FewGenes(NamedTuple):
    """Profiles as a dense table of centred ranks."""

    centred: Floats

    def products(self, above_zero: csr_array) -> Floats:
        """Return cells x profiles: the sums of the products of centred ranks."""
        return (_centre(above_zero) @ self.centred.T).astype(np.float64)


class _ManyGenes(NamedTuple):
    """Profiles that are dense only on the genes that many of them detect."""

    common: Ints
    dense: Floats
    """Profiles x `common` genes, and a last column that centres the products."""
    rare: csr_array
    """Genes x profiles, empty for the `common` genes."""

    @staticmethod
    def of(above_zero: csr_array) -> "_ManyGenes":
        n_profiles, n_genes = above_zero.shape
        is_common = np.bincount(above_zero.indices, minlength=n_genes) > _COMMON * n_profiles
        common, rare = np.flatnonzero(is_common), csr_array((above_zero * ~is_common).T)
        rare.eliminate_zeros()
        centring = -float(n_genes) * np.diff(above_zero.indptr)
        return _ManyGenes(common, np.column_stack([above_zero[:, common].toarray(), centring]), rare)

    def products(self, above_zero: csr_array) -> Floats:
        """Return cells x profiles: the sums of the products of centred ranks."""
        products = times_sparse(above_zero, self.rare)
        products += np.column_stack([above_zero[:, self.common].toarray(), np.diff(above_zero.indptr)]) @ self.dense.T
        return products


@dataclass(frozen=True)
class RankedProfiles:
    """Rows without negative values, in groups, prepared for being correlated with many cells.

    As in SingleR, a constant row correlates 0.5 with others, and 1 with another constant row.
    """

    rows: SortedRows
    starts: Ints
    """Where each group's rows begin, and where the last group's end."""
    table: _FewGenes | _ManyGenes | None
    squares: Floats

    @staticmethod
    def of(matrix: csr_array, sizes: Ints) -> "RankedProfiles":
        """Prepare rows that are ordered by group. No group is empty."""
        ranked = _rank(matrix, matrix.shape[1])
        table: _FewGenes | _ManyGenes | None = None
        if np.prod(matrix.shape) <= _MAX_DENSE_VALUES:
            has_few = matrix.shape[1] <= _FLOAT32_GENES
            table = _FewGenes(_centre(ranked.above_zero)) if has_few else _ManyGenes.of(ranked.above_zero)
        return RankedProfiles(sort_rows(matrix), np.concatenate([[0], np.cumsum(sizes)]), table, ranked.squares)

    def quantiles(self, cells: csr_array, quantile: float) -> Floats:
        """Return cells x groups: the quantile of each cell's correlations with the group's rows."""
        wanted = np.ones((cells.shape[0], len(self.starts) - 1), dtype=bool)
        if self.table is None:
            return self.quantiles_on(cells, np.ones(cells.shape, dtype=bool), wanted, quantile)
        result = np.empty(wanted.shape)
        for start in range(0, len(result), _PRODUCT_ROWS):
            chunk = slice(start, start + _PRODUCT_ROWS)
            ranked = _rank(cells[chunk], cells.shape[1])
            tile = self.table.products(ranked.above_zero)
            _to_correlations(tile, ranked.squares, self.squares)
            _fill_quantiles(tile, self.starts, wanted[chunk], quantile, result[chunk], self._work_space())
        return result

    def quantiles_on(self, cells: csr_array, genes: Bools, wanted: Bools, quantile: float) -> Floats:
        """Like `quantiles`, with each cell on its own `genes` (cells x genes), and NaN for groups not `wanted`.

        Fastest where neighbouring cells want the same groups.
        """
        n_genes = np.count_nonzero(genes, axis=1)
        kept = genes[np.repeat(np.arange(len(genes)), np.diff(cells.indptr)), cells.indices]
        own = csr_array((cells.data * kept, cells.indices.copy(), cells.indptr.copy()), shape=cells.shape)
        own.eliminate_zeros()
        ranked = _rank(own, n_genes)
        tallies = np.array([n_genes, np.diff(own.indptr), ranked.squares])
        result = np.full(wanted.shape, np.nan)
        tile = np.empty((LANES, self.starts[-1]))
        level, totals = _aligned_zeros(2 * LANES, np.int32), _aligned_zeros(4 * LANES, np.float64)
        space = level, totals, np.empty(cells.shape[1] + 1, np.uint64)
        for start in range(0, len(result), LANES):
            chunk = slice(start, start + LANES)
            # One number holds a gene's rank in its upper bits, and in its lowest whether the cell uses the gene.
            table = _as_lanes(2 * ranked.above_zero[chunk].toarray().astype(np.int32) + genes[chunk])
            rows = np.flatnonzero(np.repeat(wanted[chunk].any(axis=0), np.diff(self.starts)))
            used = np.logical_or.reduce(genes[chunk])
            _walk(*self.rows, rows, table, used, _as_lanes(tallies.T[chunk]), tile, *space)
            _fill_quantiles(tile, self.starts, wanted[chunk], quantile, result[chunk], self._work_space())
        return result

    def _work_space(self) -> Floats:
        return np.empty((3, np.diff(self.starts).max() + 1))


def _rank(rows: csr_array, n_genes: Ints | int) -> _Ranked:
    """Rank each row as one of `n_genes` values, of which those that are not stored are zeros."""
    ranks = rank_rows(rows)
    lengths = np.diff(rows.indptr).astype(np.float64)
    values = 2 * ranks.stored - np.repeat(2 * ranks.zero + (rows.shape[1] - n_genes), np.diff(rows.indptr))
    squares = csr_array((values**2, rows.indices, rows.indptr), shape=rows.shape) @ np.ones(rows.shape[1])
    return _Ranked(csr_array((values, rows.indices, rows.indptr), shape=rows.shape), squares - n_genes * lengths**2)


def _centre(above_zero: csr_array) -> Floats:
    dense = above_zero.astype(np.float32).toarray()
    dense -= np.diff(above_zero.indptr).astype(dense.dtype)[:, None]
    return dense


def _as_lanes(by_cell: NDArray[Any]) -> NDArray[Any]:
    lanes = _aligned_zeros(by_cell.shape[1] * LANES, by_cell.dtype).reshape(-1, LANES)
    lanes[:, : len(by_cell)] = by_cell.T
    return lanes


def _aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Start on a cache line, as a vector that straddles two is far slower to load and store."""
    n_bytes = size * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, dtype=np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype)


@jit
def _correlation(product: float, squares: float, other_squares: float) -> float:
    both = squares * other_squares
    return product / np.sqrt(both) if both > 0 else 0.5 + 0.5 * (squares + other_squares == 0)


@jit
def _to_correlations(products: Floats, row_squares: Floats, column_squares: Floats) -> None:
    for row in range(len(products)):
        values, squares = products[row], row_squares[row]
        for column in range(len(values)):
            values[column] = _correlation(values[column], squares, column_squares[column])


@jit
def _walk(
    values: Floats,
    genes: Ints,
    indptr: Ints,
    rows: Ints,
    table: Ints,
    used: Bools,
    tallies: Floats,
    tile: Floats,
    level: Ints,
    totals: Floats,
    entries: Ints,
) -> None:
    """Correlate `rows` with all lanes. Going down a row's sorted entries ranks it on every lane's genes at once."""
    for row in rows:
        n_entries = 0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            entries[n_entries] = at
            n_entries += used[np.uint32(genes[at])]
        totals.fill(0.0)
        for entry in range(n_entries):
            at = entries[entry]
            gene = np.uint32(genes[at])
            if entry + 1 < n_entries and values[entries[entry + 1]] == values[at]:
                for lane in range(LANES):
                    level[_COUNT + lane] += table[gene, lane] & 1
                    level[_SUM + lane] += table[gene, lane] >> 1
                continue
            for lane in range(LANES):
                count = np.float64(np.int32(level[_COUNT + lane] + (table[gene, lane] & 1)))
                rank_sum = np.float64(np.int32(level[_SUM + lane] + (table[gene, lane] >> 1)))
                totals[_PRODUCT + lane] += rank_sum * (2 * totals[_COUNT + lane] + count)
                totals[_CUBES + lane] += count * count * count
                totals[_COUNT + lane] += count
                totals[_SUM + lane] += rank_sum
                level[_COUNT + lane] = level[_SUM + lane] = 0
        for lane in range(LANES):
            n_genes, n_stored = tallies[0, lane], totals[_COUNT + lane]
            # The product so far counts ranks from the top, and the profile's zeros are still to be centred.
            product = (n_genes + n_stored) * totals[_SUM + lane] - totals[_PRODUCT + lane]
            product -= n_genes * n_stored * tallies[1, lane]
            squares = (n_genes**3 - (n_genes - n_stored) ** 3 - totals[_CUBES + lane]) / 3
            totals[_PRODUCT + lane] = _correlation(product, tallies[2, lane], squares)
        for lane in range(LANES):
            tile[lane, row] = totals[_PRODUCT + lane]


@jit
def _fill_quantiles(tile: Floats, starts: Ints, wanted: Bools, quantile: float, result: Floats, space: Floats) -> None:
    for cell in range(len(wanted)):
        for group in range(wanted.shape[1]):
            if wanted[cell, group]:
                result[cell, group] = _quantile(tile[cell, starts[group] : starts[group + 1]], quantile, space)


@jit
def _quantile(values: Floats, quantile: float, space: Floats) -> float:
    """Select by splitting about a pivot without branches, in three rows of `space` that take turns."""
    position = (len(values) - 1) * quantile
    rank, next_above, free = int(position), np.inf, 0
    fraction = position - rank
    while True:
        first, middle, last = values[0], values[len(values) // 2], values[-1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        below, above = space[free], space[(free + 1) % 3]
        n_below = n_above = np.uint64(0)
        for value in values:
            below[n_below] = above[n_above] = value
            n_below += np.uint64(value < pivot)
            n_above += np.uint64(value > pivot)
        n_up_to = len(values) - int(np.int64(n_above))
        if rank < np.int64(n_below):
            values, next_above, free = below[:n_below], pivot, (free + 1) % 3
        elif rank >= n_up_to:
            values, rank, free = above[:n_above], rank - n_up_to, (free + 2) % 3
        elif fraction == 0 or rank + 1 < n_up_to:
            return pivot
        else:
            for value in above[:n_above]:
                next_above = min(next_above, value)
            return pivot + fraction * (next_above - pivot)

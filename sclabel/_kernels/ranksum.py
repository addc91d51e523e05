"""Wilcoxon rank-sum tests and medians between groups of cells, from genes that are sorted once."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.limits import require_memory
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

_ROWS_AT_ONCE = 256
_BYTES_PER_VALUE = 24
"""Two copies of a value and its index."""
_SMALLEST_VARIANCE = 1e-16
"""Stands in for the zero variance of a gene that is constant in both groups, which gets a very negative z."""


class SortedRows(NamedTuple):
    """The positive entries of a sparse matrix, laid out as in CSR, with each row's largest value first."""

    values: Floats
    columns: Ints
    indptr: Ints


def sort_rows(*parts: csr_array, n_threads: int = 1) -> SortedRows:
    """Sort each row of a matrix, given whole or as parts side by side, that has only positive entries."""
    indptr = sum((part.indptr.astype(np.int64) for part in parts), np.zeros(1, np.int64))
    rows = SortedRows(np.empty(indptr[-1]), np.empty(indptr[-1], np.int32), indptr)

    def sort(first: int) -> None:
        chunk = hstack([part[first : first + _ROWS_AT_ONCE] for part in parts], format="csr")
        order, own = _descending(chunk), slice(indptr[first], indptr[first] + chunk.nnz)
        rows.values[own], rows.columns[own] = chunk.data[order], chunk.indices[order]

    for _ in parallel_map(sort, range(0, len(indptr) - 1, _ROWS_AT_ONCE), n_threads, "Sorting"):
        pass
    return rows


def sort_genes(cells: csr_array | Cells) -> SortedRows:
    """Sort each gene of cells x genes. The result serves any grouping of those cells."""
    if not isinstance(cells, Cells):
        return sort_rows(_transpose(cells))
    n_values = int(cells.detected()[:, 1].sum())
    require_memory(_BYTES_PER_VALUE * n_values, f"Sorting {cells.n_cells:,} cells by gene", "Use a capped reference.")
    return sort_rows(*cells.map(_transpose), n_threads=cells.n_threads)


def rank_sum_z(genes: SortedRows, groups: Ints, n_groups: int, tested: range | None = None) -> Floats:
    """Return tested groups x groups x genes: z for the first group lying above the second.

    z has the tie correction and a continuity correction of 0.5, so ``ndtr(-z[a, b])`` is the p-value of
    ``scipy.stats.mannwhitneyu(a, b, alternative="greater", method="asymptotic")``, and the larger of ``z[a, b]`` and
    ``z[b, a]`` gives half the two-sided one. Cells of a negative group are left out. By default all groups are tested.
    """
    tested = range(n_groups) if tested is None else tested
    sizes = np.bincount(groups[groups >= 0], minlength=n_groups).astype(np.float64)
    z = np.empty((len(genes.indptr) - 1, len(tested), n_groups))
    by_group, by_pair = np.empty((3, n_groups)), np.empty((2, len(tested), n_groups))
    _fill_z(*genes, groups.astype(np.int32), sizes, tested.start, z, by_group, by_pair)
    return z.transpose(1, 2, 0)


def group_medians(genes: SortedRows, groups: Ints, n_groups: int) -> Floats:
    """Return groups x genes medians. Every cell must be in a group."""
    medians = np.zeros((len(genes.indptr) - 1, n_groups))
    sizes = np.bincount(groups, minlength=n_groups)
    _fill_medians(*genes, groups.astype(np.int32), sizes, medians, np.empty_like(sizes))
    return np.ascontiguousarray(medians.T)


def _descending(rows: csr_array) -> Ints:
    """Return the order of the entries by row and then by descending value.

    Sorting whole numbers is several times as fast as finding an order. So each entry becomes one, made of its row, the
    leading bits of its value, and its place in the row. A row in which the bits that are cut matter is sorted again.
    """
    lengths, values = np.diff(rows.indptr), rows.data.astype(np.float64, copy=False)
    row_bits, place_bits = len(lengths).bit_length(), int(lengths.max()).bit_length()
    starts = np.repeat(rows.indptr[:-1], lengths)
    keys = (np.iinfo(np.int64).max - values.view(np.int64)) >> (row_bits + place_bits) << place_bits
    keys += np.repeat((np.arange(len(lengths)) << (63 - row_bits)) - rows.indptr[:-1], lengths)
    keys += np.arange(len(keys))
    keys.sort()
    order = (keys & (2**place_bits - 1)) + starts
    rises = np.flatnonzero(np.diff(values[order]) > 0)
    for row in np.unique(keys[rises[starts[rises] == starts[rises + 1]]] >> (63 - row_bits)):
        own = order[rows.indptr[row] : rows.indptr[row + 1]]
        own[:] = own[np.argsort(-values[own], kind="stable")]
    return order


def _transpose(block: csr_array) -> csr_array:
    return block.T.tocsr()


@jit
def _fill_z(
    values: Floats,
    cells: Ints,
    indptr: Ints,
    groups: Ints,
    sizes: Floats,
    first: int,
    z: Floats,
    by_group: Floats,
    by_pair: Floats,
) -> None:
    """Walk down each gene one distinct value at a time, ending with its zeros."""
    n_tested, n_groups = z.shape[1:]
    above, level, own_ties = by_group[0], by_group[1], by_group[2]
    losses, shared_ties = by_pair[0], by_pair[1]
    for gene in range(len(z)):
        by_group.fill(0.0)
        by_pair.fill(0.0)
        stop, is_tied = indptr[gene + 1], False
        for at in range(indptr[gene], stop):
            group = groups[np.uint32(cells[at])]
            continues = at + 1 < stop and values[at + 1] == values[at]
            if is_tied or continues:
                if group >= 0:
                    level[group] += 1
                if not continues:
                    _add_level(first, by_group, by_pair)
                is_tied = continues
            elif group >= 0:
                if first <= group < first + n_tested:
                    for other in range(n_groups):
                        losses[group - first, other] += above[other]
                above[group] += 1
        for group in range(n_groups):
            level[group] = sizes[group] - above[group]
        _add_level(first, by_group, by_pair)

        for row in range(n_tested):
            size, ties = sizes[first + row], own_ties[first + row]
            for other in range(n_groups):
                n, n_pairs = size + sizes[other], size * sizes[other]
                tied = ties + own_ties[other] + 3 * shared_ties[row, other]
                variance = n_pairs / 12 * (n + 1 - tied / (n * (n - 1)))
                variance = variance if variance > _SMALLEST_VARIANCE else _SMALLEST_VARIANCE
                z[gene, row, other] = (n_pairs / 2 - losses[row, other] - 0.5) / np.sqrt(variance)


@jit
def _add_level(first: int, by_group: Floats, by_pair: Floats) -> None:
    """Tally the cells that share one value. A pair's (a + b)^3 - (a + b) splits into own and shared terms."""
    n_groups = by_group.shape[1]
    for row in range(by_pair.shape[1]):
        count = by_group[1, first + row]
        if count:
            for other in range(n_groups):
                others = by_group[1, other]
                by_pair[0, row, other] += count * (by_group[0, other] + others / 2)
                by_pair[1, row, other] += count * others * (count + others)
    for group in range(n_groups):
        count = by_group[1, group]
        by_group[0, group] += count
        by_group[2, group] += count * (count * count - 1)
        by_group[1, group] = 0


@jit
def _fill_medians(
    values: Floats, cells: Ints, indptr: Ints, groups: Ints, sizes: Ints, medians: Floats, seen: Ints
) -> None:
    for gene in range(len(medians)):
        seen.fill(0)
        for at in range(indptr[gene], indptr[gene + 1]):
            group = groups[cells[at]]
            n_middles = (seen[group] == sizes[group] // 2) + (seen[group] == (sizes[group] - 1) // 2)
            if n_middles:
                medians[gene, group] += values[at] * n_middles / 2
            seen[group] += 1

"""Per-group sums over sparse rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.limits import require_memory
from sclabel._util.typing import Floats, Ints

BYTES_PER_ENTRY = 72
"""The peak of `group_stats`, for each group and gene."""


@dataclass(frozen=True)
class GroupStats:
    """Groups x genes statistics. A group without cells has zeros."""

    sizes: Ints
    means: Floats
    variances: Floats
    """With n - 1 in the denominator; 0 for a group of one."""
    detection: Floats
    """The share of the group's cells in which the gene is not zero."""


def group_means(cells: Cells, groups: Ints, n_groups: int) -> Floats:
    """Return groups x genes means in one pass. Cells of a negative group are left out."""
    sums = cells.accumulate(add_sums, (n_groups, cells.n_genes), groups)
    sums /= np.maximum(_sizes(groups, n_groups), 1)[:, None]
    return sums


def group_stats(cells: Cells, groups: Ints, n_groups: int) -> GroupStats:
    """Return means, variances and detection rates in one pass. Cells of a negative group are left out."""
    what = f"Summarising {cells.n_genes:,} genes in {n_groups:,} groups"
    require_memory(BYTES_PER_ENTRY * n_groups * cells.n_genes, what, "Use fewer groups or genes.")
    sums = cells.accumulate(add_moments, (n_groups, cells.n_genes, 3), groups)
    sizes = _sizes(groups, n_groups)
    n = np.maximum(sizes, 1)[:, None]
    means = sums[..., 0] / n
    variances = np.maximum(sums[..., 1] - n * means**2, 0) / np.maximum(n - 1, 1)
    return GroupStats(sizes, means, variances, sums[..., 2] / n)


def nearest_groups(profiles: Floats, n: int) -> Ints:
    """Return each row's `n` nearest other rows, nearest first: the types that a type is most easily confused with."""
    products = profiles @ profiles.T
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, : min(n, len(profiles) - 1)]


def add_sums(total: Floats, block: csr_array, groups: Ints) -> None:
    """Add the rows to groups x genes."""
    _add_sums(total, block.data, block.indices, block.indptr, *_by_group(groups))


def add_moments(total: Floats, block: csr_array, groups: Ints) -> None:
    """Add to groups x genes x 2 or 3: the values, their squares and, if there is room, their number."""
    _add_moments(total, block.data, block.indices, block.indptr, *_by_group(groups))


def count_detections(block: csr_array, weights: Floats | None = None) -> Floats:
    """Return the number of rows that detect each gene, or the sum of their `weights`."""
    counts = np.zeros(block.shape[1])
    _add_detections(counts, block.indices, block.indptr, np.ones(block.shape[0]) if weights is None else weights)
    return counts


def _sizes(groups: Ints, n_groups: int) -> Ints:
    return np.bincount(groups[groups >= 0], minlength=n_groups)


def _by_group(groups: Ints) -> tuple[Ints, Ints]:
    """Return the groups, and the rows that are in one, group by group: its sums then stay in the processor's cache."""
    return groups.astype(np.int64), np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]


@jit
def _add_sums(total: Floats, data: Floats, indices: Ints, indptr: Ints, groups: Ints, rows: Ints) -> None:
    for row in rows:
        sums = total[groups[row]]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            sums[np.uint32(indices[at])] += data[at]


@jit
def _add_moments(total: Floats, data: Floats, indices: Ints, indptr: Ints, groups: Ints, rows: Ints) -> None:
    for row in rows:
        sums = total[groups[row]]
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, value = np.uint32(indices[at]), np.float64(data[at])
            sums[gene, 0] += value
            sums[gene, 1] += value * value
            if sums.shape[1] > 2:
                sums[gene, 2] += 1.0


@jit
def _add_detections(counts: Floats, indices: Ints, indptr: Ints, weights: Floats) -> None:
    for row, weight in enumerate(weights):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            counts[np.uint32(indices[at])] += weight

"""SingleR's two rules for choosing the markers of each ordered pair of types."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from sclabel._kernels.fdr import log_benjamini_hochberg
from sclabel._kernels.neighbors import smallest
from sclabel._kernels.ranksum import SortedRows, group_medians, rank_sum_z, sort_genes
from sclabel._matrix.cells import Cells
from sclabel._util.messages import notify
from sclabel._util.typing import Floats, Ints

_WILCOX_MARKERS = 10
_LOG_MAX_FDR = np.log(0.05)
_LEAST_Z = 1.6
"""A gene with a smaller z has p above 0.05 before any adjustment."""
_TESTS_AT_ONCE = 2**23
"""Keeps the table of z to 64 MB."""
_NO_GENE = -1


def pairwise_markers(cells: Cells, labels: Ints, rule: str | None, n_markers: int | None) -> Ints:
    """Return a row (type, other type, gene) for each marker. `labels` run from 0 without gaps.

    Without a rule it is Wilcoxon's, unless types are too small for its test to find markers for most pairs.
    """
    n_types = int(labels.max()) + 1
    genes = sort_genes(cells)
    if rule != "classic":
        markers = _collect(
            functools.partial(_by_rank_sums, genes, labels, n_markers or _WILCOX_MARKERS), cells, n_types
        )
        n_pairs = len(np.unique(markers[:, 0] * n_types + markers[:, 1]))
        if rule == "wilcox" or 2 * n_pairs >= n_types * (n_types - 1):
            return markers
        notify("SingleR uses classic markers: the reference's types are too small or too alike for Wilcoxon's test.")
    n_markers = n_markers or _classic_markers(n_types)
    return _collect(functools.partial(_by_medians, group_medians(genes, labels, n_types), n_markers), cells, n_types)


def marker_memory(n_types: int, n_genes: int, rule: str | None, n_markers: int | None) -> int:
    """Estimate the bytes that the markers of all pairs take while they are gathered and sorted."""
    usual = _classic_markers(n_types) if rule == "classic" else _WILCOX_MARKERS
    return 100 * n_types**2 * min(n_markers or usual, n_genes)


def _classic_markers(n_types: int) -> int:
    return round(500 * (2 / 3) ** np.log2(n_types))


def _collect(choose: Callable[[range], Ints], cells: Cells, n_types: int) -> Ints:
    """Gather the tables of pairs x markers that `choose` makes for a few types at a time."""
    step = max(1, _TESTS_AT_ONCE // (n_types * cells.n_genes))
    parts = [range(start, min(start + step, n_types)) for start in range(0, n_types, step)]
    table = np.concatenate(list(cells.parallel_map(choose, parts, "Choosing markers")))
    pairs, places = np.nonzero(table != _NO_GENE)
    return np.column_stack([*np.divmod(pairs, n_types), table[pairs, places]])


def _by_medians(medians: Floats, n_markers: int, types: range) -> Ints:
    by_gene = np.subtract(medians.T[:, None, :], medians.T[:, types, None], order="C")
    genes, differences = smallest(by_gene.reshape(len(by_gene), -1).T, n_markers)
    return np.where(differences < 0, genes, _NO_GENE)


def _by_rank_sums(sorted_genes: SortedRows, labels: Ints, n_markers: int, types: range) -> Ints:
    z = rank_sum_z(sorted_genes, labels, int(labels.max()) + 1, types)
    lowered = np.negative(z, out=z).reshape(-1, z.shape[2])
    genes, lowest = smallest(lowered, n_markers)
    log_p = log_ndtr(lowest)
    passed = log_benjamini_hochberg(log_p, z.shape[2]) <= _LOG_MAX_FDR
    # The step-up procedure can still pass one of these through lower-ranked genes.
    for pair in np.flatnonzero(~passed[:, -1] & (log_p[:, -1] <= _LOG_MAX_FDR)):
        candidates = np.sort(lowered[pair][lowered[pair] < -_LEAST_Z])
        passed[pair] = log_benjamini_hochberg(log_ndtr(candidates), z.shape[2])[: genes.shape[1]] <= _LOG_MAX_FDR
    return np.where(passed, genes, _NO_GENE)

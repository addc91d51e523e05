"""Pooling like cells, so that they show the profiles which single cells are too sparse to show."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from sclabel._kernels.group_stats import GroupStats, group_means
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._scorers.default.enrichment import Baseline, MarkerWeights, Profiles
from sclabel._util.typing import Floats, Ints

MAX_PROFILES = 5_000
"""More rows than this are cells, however deep."""
MAX_DROPOUT = 0.25
"""The share of a query's expression that falls on a row's zeros. Droplet cells have about 0.6, cluster means 0.1."""
MIN_DETECTION = 0.1
"""Rows that detect a smaller share of all genes are cells too. This tells a few cells, which show no dropout yet."""
MAX_POOLS = 256
"""Bounds the work per cell when there are thousands of sets. The largest pools are kept."""


def are_cells(query: GroupStats) -> bool:
    """Whether the rows, summed as one group over all genes, are too sparse or too many to be profiles themselves."""
    drops_out = np.sum(query.means * (1 - query.detection)) > MAX_DROPOUT * query.means.sum()
    return bool(query.sizes[0] > MAX_PROFILES or drops_out or query.detection.mean() < MIN_DETECTION)


@dataclass(frozen=True)
class Pools:
    """Groups of cells in which the same set is the most enriched."""

    profiles: Profiles
    log_rates: Floats
    """Genes x pools."""

    @classmethod
    def of(cls, cells: Cells, means: Floats, weights: MarkerWeights, shrinkage: float, max_rows: int) -> Self:
        """Pool the cells by the set that leads over the genes' `means`. That set is not yet their label."""
        leading = cells.stack(functools.partial(_leading_set, Baseline.at_means(means), weights), max_rows=max_rows)
        pool_of_cell, sizes = _largest(leading)
        own, own_share = group_means(cells, pool_of_cell, len(sizes)), (sizes / (sizes + shrinkage))[:, None]
        shrunk = own_share * own + (1 - own_share) * means
        log_rates = np.log(np.maximum(shrunk, 1 / (cells.n_cells + 1) ** 2))  # For genes that no pooled cell has.
        # Shrinkage would hide that a rare type lacks a gene, so the least mean is taken without it.
        return cls(Profiles(shrunk, own.min(axis=0), sizes), np.ascontiguousarray(log_rates.T))

    def membership(self, block: csr_array) -> Floats:
        """Return cells x pools, summing to 1 for each cell, by a Poisson likelihood on all marker genes."""
        return softmax(times(block, self.log_rates) - self.profiles.means.sum(axis=1), axis=1)


def _leading_set(baseline: Baseline, weights: MarkerWeights, block: csr_array) -> Ints:
    return baseline.enrichment(block, weights).argmax(axis=1)


def _largest(leading: Ints) -> tuple[Ints, Ints]:
    """Return each cell's pool, or -1 if that is not among the largest, and the size of each pool."""
    sizes = np.bincount(leading)
    kept = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MAX_POOLS)]
    pool_of_set = np.full(len(sizes), -1)
    pool_of_set[kept] = np.arange(len(kept))
    return pool_of_set[leading], sizes[kept]

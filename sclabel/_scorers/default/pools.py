"""Pooling like cells, so that they show the profiles which single cells are too sparse to show."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from sclabel._kernels.group_stats import GroupStats, group_means
from sclabel._kernels.sparse_rows import times, times_sparse
from sclabel._matrix.cells import Cells
from sclabel._scorers.default.contrast import Contrast, Profiles
from sclabel._util.typing import Floats, Ints

MAX_PROFILES = 5_000
"""More rows than this are cells, however deep."""
MAX_DROPOUT = 0.25
"""The share of a query's expression that falls on a row's zeros. Droplet cells have about 0.6, cluster means 0.1."""
USUAL_PROFILES, MAX_DROPOUT_OF_MANY = 100, 0.1
"""Deep cells come near to cluster means. So many rows are more often cells, and clusters lose little by pooling."""
MIN_DETECTION = 0.1
"""Rows that detect a smaller share of all genes are cells too. This tells a few cells, which show no dropout yet."""
MAX_POOLS = 256
"""Bounds the work per cell when there are thousands of sets. The largest pools are kept."""
PRIOR_CELLS = 10
"""Average cells added to each pool, so that a few cells that are alike by chance do not look like a type."""
FULLY_REAL = 0.6
"""Pools differ even within one type, since stray counts sort its cells. Only real types make genes vary together.

The pools' differences count in full once that explains this share of how the cells vary. One type has about 0.2.
"""
BACKGROUND = 0.05
"""Added to a pool's log values, so that one stray count does not rule the pool out."""


def are_cells(query: GroupStats) -> bool:
    """Whether the rows, summed as one group over all genes, are too sparse or too many to be profiles themselves."""
    n_rows = query.sizes[0]
    max_dropout = MAX_DROPOUT if n_rows <= USUAL_PROFILES else MAX_DROPOUT_OF_MANY
    drops_out = np.sum(query.means * (1 - query.detection)) > max_dropout * query.means.sum()
    return bool(n_rows > MAX_PROFILES or drops_out or query.detection.mean() < MIN_DETECTION)


@dataclass(frozen=True)
class Pools:
    """Groups of cells in which the same set stands out."""

    profiles: Profiles
    log_rates: Floats
    """Genes x pools."""

    @staticmethod
    def of(cells: Cells, means: Floats, variances: Floats, loadings: csr_array, max_rows: int) -> "Pools":
        """Pool the cells by the set that leads over the genes' `means`. That set is not yet their label."""
        positive = csr_array(loadings.maximum(0))
        usual = means @ positive
        usual /= np.linalg.norm(usual) or 1
        survey = functools.partial(_survey, Contrast.around(means, loadings), positive, usual)
        leading, departures = cells.stack(survey, max_rows=max_rows)
        by_chance = variances @ (positive.power(2).sum(axis=1) - (positive @ usual) ** 2)
        real_share = 1 - by_chance / departures.mean() if departures.mean() > max(by_chance, 0) else 0.0

        pool_of_cell, sizes = _largest(leading)
        own, own_share = group_means(cells, pool_of_cell, len(sizes)), (sizes / (sizes + PRIOR_CELLS))[:, None]
        steadied = own_share * own + (1 - own_share) * means
        # The average cells would hide that a rare type lacks a gene, so the least mean is taken without them.
        profiles = Profiles(steadied, own.min(axis=0), sizes, min(real_share / FULLY_REAL, 1))
        return Pools(profiles, np.ascontiguousarray(np.log(steadied + BACKGROUND).T))

    def membership(self, block: csr_array) -> Floats:
        """Return cells x pools, summing to 1 for each cell, by a Poisson likelihood on all marker genes."""
        return softmax(times(block, self.log_rates) - self.profiles.means.sum(axis=1), axis=1)


def _survey(contrast: Contrast, positive: csr_array, usual: Floats, block: csr_array) -> tuple[Ints, Floats]:
    """Return each cell's leading set, and how far its sums over the sets lie off the `usual` direction, squared."""
    sums = times_sparse(block, positive)
    return contrast.strength(block).argmax(axis=1), np.einsum("ij,ij->i", sums, sums) - (sums @ usual) ** 2


def _largest(leading: Ints) -> tuple[Ints, Ints]:
    """Return each cell's pool, or -1 if that is not among the largest, and the size of each pool."""
    sizes = np.bincount(leading)
    kept = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MAX_POOLS)]
    pool_of_set = np.full(len(sizes), -1)
    pool_of_set[kept] = np.arange(len(kept))
    return pool_of_set[leading], sizes[kept]

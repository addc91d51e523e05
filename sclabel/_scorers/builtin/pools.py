"""Pooling like cells, so that single cells are named by profiles deep enough to show their markers."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.sparse_rows import times
from sclabel._util.typing import Floats, Ints

SAMPLE = 10_000
"""The most cells that pools are learnt from."""
COMPONENTS = 50
POOLINGS = 10
"""Cells are pooled this many times, so that one near a border shares in the names on both sides."""
ROUNDS = 6


@dataclass(frozen=True)
class KMeansPools:
    """Several k-means partitions of the cells' principal components. Cells are counts per 10,000 of the markers."""

    axes: Floats
    """Genes x components."""
    centres: Floats
    """Poolings x pools x components."""

    @staticmethod
    def of(sample: csr_array, rng: np.random.Generator) -> tuple["KMeansPools", Floats, Floats]:
        """Learn from at most `SAMPLE` cells, drawn at random. Also return each pool's mean and its number of cells."""
        sample.sort_indices()
        logs = sample.log1p()
        axes = _principal_axes(logs, rng)
        points = logs @ axes
        n_pools = int(np.sqrt(len(points)))
        pools = KMeansPools(axes, np.array([_k_means(points, n_pools, rng) for _ in range(POOLINGS)]))
        members = POOLINGS * pools.membership(sample)
        sizes = members.sum(axis=0)
        return pools, (members.T @ sample).toarray() / np.maximum(sizes, 1)[:, None], sizes

    def membership(self, block: csr_array) -> csr_array:
        """Return cells x all the pools, each row adding up to 1."""
        block.sort_indices()  # Rounding must not depend on the order in which genes are stored.
        points, (n_poolings, n_pools, _) = times(block.log1p(), self.axes), self.centres.shape
        pools = np.column_stack([at * n_pools + _nearest(points, own) for at, own in enumerate(self.centres)])
        starts = np.arange(len(points) + 1) * n_poolings
        shares = np.full(pools.size, 1 / n_poolings, dtype=np.float32)
        return csr_array((shares, pools.ravel(), starts), shape=(len(points), n_poolings * n_pools))


def _principal_axes(logs: csr_array, rng: np.random.Generator) -> Floats:
    """Subspace iteration. Any basis of the leading subspace gives the same distances."""
    mean = logs.mean(axis=0)
    axes = rng.standard_normal((logs.shape[1], min(COMPONENTS, logs.shape[1])), dtype=np.float32)
    for _ in range(ROUNDS):
        axes = np.linalg.qr(logs.T @ (logs @ axes - mean @ axes))[0]
    return axes


def _k_means(points: Floats, n_pools: int, rng: np.random.Generator) -> Floats:
    """Seeds are drawn by their distance from those before, so that a rare type gets a pool."""
    seeds, distances = [], np.full(len(points), np.inf)
    centred = np.asfortranarray(points - points.mean(axis=0))
    squares = np.square(centred).sum(axis=1)
    for _ in range(n_pools):
        seeds.append(int(np.argmax(np.minimum(distances, 1e9) / rng.exponential(size=len(points)))))
        distances = np.minimum(distances, squares + squares[seeds[-1]] - centred @ (2 * centred[seeds[-1]]))
    centres = points[seeds]
    for _ in range(ROUNDS):
        pools = _nearest(points, centres)
        members = csr_array(
            (np.ones(len(points), dtype=points.dtype), (pools, np.arange(len(points)))), (n_pools, len(points))
        )
        sizes = members.sum(axis=1)[:, None]
        centres = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), centres)
    return centres


def _nearest(points: Floats, centres: Floats) -> Ints:
    closeness = points @ centres.T
    closeness -= np.square(centres).sum(axis=1) / 2
    return np.asarray(closeness.argmax(axis=1))

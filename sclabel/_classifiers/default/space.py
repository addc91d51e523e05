"""A few coordinates in which the query's cells can be compared with one another."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.rows import lengths, unit
from sclabel._core.calls import Floats
from sclabel._core.threads import Team
from sclabel._kernels.sparse_rows import times, unit_rows

_N_COMPONENTS = 30
_SPARE_COMPONENTS, _POWER_STEPS = 10, 3
"""Of the randomised decomposition (Halko et al. 2011). The last components need not be exact to be of use."""
_FLAT = 1e-3
"""An axis this much shorter than the longest is rounding error."""
_ADDED_WEIGHT = 0.7
"""Of the discriminant's axes, which hold more of one cell's noise than the components do."""


@dataclass(frozen=True)
class Space:
    """Projects blocks whose first columns are the discriminant's markers."""

    projection: Floats
    """Genes x (types + axes): the discriminant's weights, then the axes."""
    n_markers: int
    offsets: Floats
    origin: Floats

    @staticmethod
    def learn(blocks: list[csr_array], discriminant: Discriminant, rng: np.random.Generator, run: Team) -> "Space":
        """Take the cells' principal components, and add what they miss of the discriminant, such as a rare type."""
        blocks = run(functools.partial(unit_rows, dtype=np.float32), blocks)
        sums = run(lambda block: np.ones(block.shape[0], np.float32) @ block, blocks)
        middle = np.sum(sums, axis=0) / sum(block.shape[0] for block in blocks)
        n_markers, n_types = discriminant.weights.shape
        weights = np.zeros((len(middle), n_types), dtype=np.float32)
        weights[:n_markers] = discriminant.weights
        components = _principal_axes(blocks, middle, rng, run)
        missed, sizes, _ = np.linalg.svd(weights - components @ (components.T @ weights), full_matrices=False)
        axes = np.hstack(
            [components, _ADDED_WEIGHT * missed[:, sizes > _FLAT * np.linalg.norm(weights)][:, : n_types - 1]]
        )
        return Space(np.hstack([weights, axes]), n_markers, discriminant.offsets, middle @ axes)

    def project(self, block: csr_array) -> tuple[Floats, Floats]:
        """Return the cells' scores by the discriminant, and their places, which have unit length."""
        products, n_types = times(block, self.projection), len(self.offsets)
        scores = products[:, :n_types] / lengths(block, self.n_markers) + self.offsets
        return scores, unit(products[:, n_types:] / lengths(block) - self.origin)


def _principal_axes(blocks: list[csr_array], middle: Floats, rng: np.random.Generator, run: Team) -> Floats:
    """Centre the products rather than the cells, which stay sparse."""
    axes = rng.standard_normal((len(middle), _N_COMPONENTS + _SPARE_COMPONENTS), dtype=np.float32)

    def places(block: csr_array) -> Floats:
        return times(block, axes) - middle @ axes

    def power_step(block: csr_array) -> Floats:
        own = places(block)
        return block.T @ own - np.outer(middle, own.sum(axis=0))

    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(sum(run(power_step, blocks)))[0]
    every = np.vstack(run(places, blocks), dtype=np.float64)
    turn = np.linalg.eigh(every.T @ every)[1][:, ::-1]
    return axes @ turn[:, :_N_COMPONENTS].astype(np.float32)

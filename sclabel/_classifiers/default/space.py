"""A few coordinates in which the query's cells can be compared with one another."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.rows import TINY, squared, unit
from sclabel._core.calls import Floats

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
    masks: Floats
    """Genes x 2: the markers, and all genes."""
    offsets: Floats
    origin: Floats

    @staticmethod
    def learn(cells: Floats, discriminant: Discriminant, rng: np.random.Generator) -> "Space":
        """Take the cells' principal components, and add what they miss of the discriminant, such as a rare type."""
        cells = unit(cells)
        middle = cells.mean(axis=0)
        cells -= middle
        n_markers, n_types = discriminant.weights.shape
        weights = np.zeros((len(middle), n_types), dtype=np.float32)
        weights[:n_markers] = discriminant.weights
        components = _principal_axes(cells, rng)
        missed, lengths, _ = np.linalg.svd(weights - components @ (components.T @ weights), full_matrices=False)
        axes = np.hstack(
            [components, _ADDED_WEIGHT * missed[:, lengths > _FLAT * np.linalg.norm(weights)][:, : n_types - 1]]
        )
        masks = np.ones((len(middle), 2), dtype=np.float32)
        masks[n_markers:, 0] = 0
        return Space(np.hstack([weights, axes]), masks, discriminant.offsets, middle @ axes)

    def project(self, block: csr_array) -> tuple[Floats, Floats]:
        """Return the cells' scores by the discriminant, and their places, which have unit length."""
        products, lengths = block @ self.projection, np.sqrt(squared(block) @ self.masks + TINY)
        n_types = len(self.offsets)
        scores = products[:, :n_types] / lengths[:, :1] + self.offsets
        return scores, unit(products[:, n_types:] / lengths[:, 1:] - self.origin)


def _principal_axes(centred: Floats, rng: np.random.Generator) -> Floats:
    axes = rng.standard_normal((centred.shape[1], _N_COMPONENTS + _SPARE_COMPONENTS), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    places = (centred @ axes).astype(np.float64)
    turn = np.linalg.eigh(places.T @ places)[1][:, ::-1]
    return axes @ turn[:, :_N_COMPONENTS].astype(np.float32)

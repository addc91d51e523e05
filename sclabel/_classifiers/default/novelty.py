"""How badly a cell fits the type that it was given."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.mixture import say
from sclabel._classifiers.default.rows import TINY, averager, unit
from sclabel._core.calls import Floats, Ints


def missing_share(cells: Floats, best: Ints, centres: Floats) -> Floats:
    """Return how much each cell lacks of what sets its type above the average type: 0 for nothing, 1 for all of it."""
    excess = np.maximum(centres - centres.mean(axis=0) * (len(centres) > 1), 0)
    weights = excess**2 / ((excess**3).sum(axis=1, keepdims=True) + TINY)
    return np.einsum("ij,ij->i", np.maximum(centres[best] - cells, 0), weights[best])


def landmark_novelty(cells: Floats, smoother: csr_array, best: Ints, centres: Floats) -> Floats:
    """Return the novelty of each cell's neighbourhood, beyond what sets the whole query apart from the reference."""
    profiles, centres = unit(smoother @ unit(cells[:, : centres.shape[1]])), unit(centres)
    shift = say(np.bincount(best, minlength=len(centres))) @ (averager(best, len(centres)) @ profiles - centres)
    return missing_share(profiles - shift, best, centres) / 0.47

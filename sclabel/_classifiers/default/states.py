"""The states within a reference type, so that a known subtype of a broad label does not seem novel."""

import numpy as np
from scipy import linalg

from sclabel._classifiers.default.rows import TINY, averager
from sclabel._core.calls import Floats, Ints
from sclabel._core.threads import Team

_CELLS_PER_STATE = 15
"""On average. A smaller state's mean is noisier than the neighbourhoods that are compared with it."""
_MAX_STATES = 8
_N_AXES = 8
"""Principal components of a type's cells, on which they are clustered."""
_CHANCE = 9
"""Clustering finds groups in pure noise, so a gene's offset counts from three standard errors on, here squared."""


def find_states(residuals: Floats, labels: Ints, run: Team) -> tuple[Floats, Ints]:
    """Return states x markers offsets from their types' means, and the ascending type of each state.

    `residuals` are cells less their type's mean. Each type's first state is that mean.
    """
    offsets = run(lambda label: _offsets(residuals[labels == label]), range(labels.max() + 1))
    return np.vstack(offsets), np.repeat(np.arange(len(offsets)), [len(own) for own in offsets])


def _offsets(cells: Floats) -> Floats:
    from scipy.cluster.hierarchy import fcluster, ward

    mean, n_cells = np.zeros_like(cells[:1]), len(cells)
    if n_cells < 2 * _CELLS_PER_STATE:
        return mean
    variances, axes = linalg.eigh(cells @ cells.T, subset_by_index=(n_cells - _N_AXES, n_cells - 1), check_finite=False)
    tree = ward(axes * np.sqrt(variances.clip(0)))
    groups = fcluster(tree, min(n_cells // _CELLS_PER_STATE, _MAX_STATES), "maxclust") - 1
    offsets = averager(groups, groups.max() + 1) @ cells
    noise = ((cells - offsets[groups]) ** 2).mean(axis=0) / np.bincount(groups)[:, None].astype(np.float32)
    return np.vstack([mean, offsets * (1 - np.minimum(_CHANCE * noise / (offsets**2 + TINY), 1) ** 2)])

"""How badly a cell fits the type that it was given. On every measure here, over 1 is novel."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.mixture import say
from sclabel._classifiers.default.rows import TINY, averager, squares, unit
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._core.jit import jit

_LONE_CELL_LIMIT = 0.45
"""The share of its type's signature that one cell may lack."""
_MISFIT_LIMIT = 0.26
"""How far a neighbourhood's misfit may exceed its allowance. Set so that under a tenth of known cells go over."""
_FOREIGN_LIMIT = 0.8
"""The share of its type's signature that a neighbourhood may lack, whatever the rest of the query is like."""
_LACK_ERRORS, _GAIN_ERRORS = 0.5, 1.5
"""Standard errors that are put down to chance. Gains are summed over many more genes."""
_GAIN_WEIGHT = 2.0
_BEST_FITTING, _FEWEST_FITTING = 0.2, 10
"""The share, and the least number, of a type's cells that show how well it can fit in this query."""
_ALLOWANCE = 0.5
"""How much of that best misfit is forgiven: once for the cell's own type, and once for the median type."""
_PRESENT = 5
"""Cells that a type needs to count in a median over types."""
_LONE_TYPE_EXCESS = 0.3
_LONE_TYPE_LIMIT = 0.17


@dataclass(frozen=True)
class Signatures:
    """What sets each type above the average type."""

    profiles: Floats
    """Types x markers, at unit length."""
    weights: Floats
    """Types x markers. A cell at the average type's level falls short of the profile by a weighted sum of 1."""
    sizes: Ints

    @staticmethod
    def of(discriminant: Discriminant) -> "Signatures":
        """Weigh each marker by the square of its excess over the average type."""
        profiles = unit(np.maximum(discriminant.centres, 0))
        excess = np.maximum(profiles - profiles.mean(axis=0), 0) if len(profiles) > 1 else _LONE_TYPE_EXCESS * profiles
        return Signatures(profiles, excess**2 / ((excess**3).sum(axis=1, keepdims=True) + 1e-6), discriminant.sizes)

    def lone_novelty(self, block: csr_array, best: Ints) -> Floats:
        """Judge each cell on its own, by the share of the signature that it lacks beyond its dropouts."""
        shown, totals, detected = _tally(block.data, block.indices, block.indptr, best.astype(np.int64), self.weights)
        mass = self.profiles.sum(axis=1)[best]
        lacking = (self.weights * self.profiles).sum(axis=1)[best] - shown * mass / (totals + TINY)
        # As if the detected genes had been drawn from the profile.
        errors = np.sqrt((self.weights**2 * self.profiles).sum(axis=1)[best] * mass / np.maximum(detected, 1))
        return (lacking - _LACK_ERRORS * errors) / _LONE_CELL_LIMIT

    def local_novelty(self, cells: Floats, best: Ints, typical: Bools, smoother: csr_array) -> Floats:
        """Judge the neighbourhood of each cell, which `smoother` averages, beside the `typical` ones of the query."""
        n_types, cells = len(self.profiles), unit(cells)
        average, sizes = averager(best[typical], n_types), np.bincount(best[typical], minlength=n_types)
        present = sizes >= min(_PRESENT, sizes.max())
        means = average @ cells[typical]
        variances = np.maximum(average @ cells[typical] ** 2 - means**2, 0) / (squares(means)[:, None] + TINY)
        noise = 1 / np.maximum((smoother > 0).sum(axis=1), 1) + 1 / self.sizes[best]
        errors = np.sqrt(variances[best] * noise[:, None].astype(np.float32))
        differences = unit(smoother @ cells) - self.profiles[best]
        if n_types == 1:  # With no second type, a difference of study cannot be told from one of type.
            return smoother @ np.sqrt(squares(np.maximum(np.abs(differences) - _GAIN_ERRORS * errors, 0))) / _LONE_TYPE_LIMIT

        # What the types have in common comes from the study. A novel type pulls the mean; the median of few is noisy.
        by_type, weights = average @ differences[typical], say(sizes)[:, None]
        mean_shift = (weights * by_type).sum(axis=0)
        residuals = differences - (mean_shift + np.median(by_type[present], axis=0)) / 2
        gained = np.sqrt(squares(np.maximum(residuals - _GAIN_ERRORS * errors, 0)))
        misfit = smoother @ (self._lacking(residuals, errors, best) + _GAIN_WEIGHT * gained)
        at_best = np.array([_best_fit(misfit[typical & (best == label)]) for label in range(n_types)])
        relative = misfit - _ALLOWANCE * (at_best[best] + np.median(at_best[present]))

        # A query of one novel type would pass as a shifted known one, so no type may vouch for itself here.
        by_others = (mean_shift - weights * by_type) / (1 - weights)
        absolute = smoother @ self._lacking(differences - by_others[best], errors, best)
        return np.maximum(relative / _MISFIT_LIMIT, np.where(absolute > _FOREIGN_LIMIT, absolute / _FOREIGN_LIMIT, 0))

    def _lacking(self, residuals: Floats, errors: Floats, best: Ints) -> Floats:
        return np.einsum("ij,ij->i", np.maximum(-residuals - _LACK_ERRORS * errors, 0), self.weights[best])


def _best_fit(misfits: Floats) -> float:
    lowest = np.sort(misfits)[: max(int(_BEST_FITTING * len(misfits)), _FEWEST_FITTING)]
    return float(lowest.sum() / max(len(lowest), 1))


@jit
def _tally(data: Floats, indices: Ints, indptr: Ints, best: Ints, weights: Floats) -> Floats:
    """Return, over each row's markers: the sum weighted for its best type, the plain sum, and their number."""
    tallies, n_markers = np.zeros((3, len(best))), weights.shape[1]
    for row in range(len(best)):
        own, shown, total, detected = weights[best[row]], 0.0, 0.0, 0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            is_marker = indices[at] < n_markers  # Multiplied in, since a branch on it cannot be predicted.
            shown += data[at] * is_marker * own[np.uint32(indices[at] * is_marker)]
            total += data[at] * is_marker
            detected += is_marker
        tallies[0, row], tallies[1, row], tallies[2, row] = shown, total, detected
    return tallies

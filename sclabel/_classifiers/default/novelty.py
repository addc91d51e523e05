"""How badly a cell fits the type that it was given. On every measure here, over 1 is novel."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.mixture import say
from sclabel._classifiers.default.rows import TINY, averager, squares, unit
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._core.jit import jit, jit_unordered
from sclabel._kernels.sparse_rows import times

_LONE_CELL_LIMIT = 0.45
"""The share of its type's signature that one cell may lack."""
_MISFIT_LIMIT = 0.23
"""How far a neighbourhood's misfit may exceed its allowance. Set so that under a tenth of known cells go over."""
_WIDENING = 0.5
"""Where even the median type fits badly, as against bulk profiles, the limit is this share of its misfit."""
_FOREIGN_LIMIT = 0.8
"""The share of its type's signature that a neighbourhood may lack, whatever the rest of the query is like."""
_LACK_ERRORS, _GAIN_ERRORS = 0.5, 1.5
"""Standard errors that are put down to chance. Gains are summed over many more genes."""
_GAIN_WEIGHT = 2.0
"""Brings the length of what is gained to the scale of the share that is lacking."""
_BEST_FITTING, _FEWEST_FITTING = 0.2, 10
"""The share, and the least number, of a type's cells that show how well it can fit in this query."""
_ALLOWANCE = 0.45
"""How much of that best misfit is forgiven: once for the cell's own type, and once for the median type."""
_PRESENT = 5
"""Cells that a type needs to count in a median over types."""
_ONLY_TYPE_EXCESS = 0.3
"""A reference's only type has no average to exceed, so this usual share of its profile is its signature."""
_ONLY_TYPE_LIMIT = 0.17
"""The distance from that profile that another donor stays within, and another lineage does not."""
_FAINTEST = 1e-6
"""A type with less of a signature than this has none, and its cells lack nothing."""


@dataclass(frozen=True)
class Signatures:
    """What sets each type above the average type."""

    profiles: Floats
    """Types x markers, at unit length."""
    weights: Floats
    """Types x markers. A cell at the average type's level falls short of the profile by a weighted sum of 1."""
    states: Floats
    """States x markers, at unit length."""
    state_types: Ints
    sizes: Ints
    """The reference's cells of each type."""

    @staticmethod
    def of(discriminant: Discriminant) -> "Signatures":
        """Weigh each marker by the square of its excess over the average type."""
        profiles, states = (unit(np.maximum(means, 0)) for means in (discriminant.centres, discriminant.states))
        excess = np.maximum(profiles - profiles.mean(axis=0), 0) if len(profiles) > 1 else _ONLY_TYPE_EXCESS * profiles
        weights = excess**2 / ((excess**3).sum(axis=1, keepdims=True) + _FAINTEST)
        return Signatures(profiles, weights, states, discriminant.state_types, discriminant.sizes)

    def lone_novelty(self, block: csr_array, best: Ints) -> Floats:
        """Judge each cell on its own, by the share of its type's signature that it lacks beyond its dropouts."""
        profiles, weights = self.profiles, self.weights
        shown, totals, detected = _tally(block.data, block.indices, block.indptr, best.astype(np.int64), weights)
        mass = profiles.sum(axis=1)[best]
        lacking = (weights * profiles).sum(axis=1)[best] - shown * mass / (totals + TINY)
        # As if the detected genes had been drawn from the profile.
        errors = np.sqrt((weights**2 * profiles).sum(axis=1)[best] * mass / np.maximum(detected, 1))
        return (lacking - _LACK_ERRORS * errors) / _LONE_CELL_LIMIT

    def local_novelty(self, cells: Floats, best: Ints, typical: Bools, smoother: csr_array) -> Floats:
        """Judge the neighbourhood of each cell, which `smoother` averages, beside the `typical` ones of the query."""
        n_types, cells = len(self.sizes), unit(cells)
        around = unit(times(smoother, cells))
        nearest = np.where(self.state_types == best[:, None], around @ self.states.T, -1).argmax(axis=1)
        differences = np.subtract(around, self.states[nearest], out=around)
        departures = functools.partial(_departures, best.astype(np.int64), *self._errors(cells, best, smoother))
        if n_types == 1:  # With no second type, a difference of study cannot be told from one of type.
            unshifted = np.zeros_like(self.weights)
            gains, losses = (departures(self.weights, sign * differences, unshifted)[1] for sign in (1, -1))
            return smoother @ np.hypot(gains, losses) / _ONLY_TYPE_LIMIT

        # What the types have in common comes from the study. A novel type pulls the mean; the median of few is noisy.
        sizes = np.bincount(best[typical], minlength=n_types)
        present, says = sizes >= min(_PRESENT, sizes.max()), say(sizes)[:, None]
        by_type = averager(best[typical], n_types) @ differences[typical]
        mean_shift = (says * by_type).sum(axis=0)
        shift = (mean_shift + np.median(by_type[present], axis=0)) / 2
        lacking, gained = departures(self.weights, differences, np.tile(shift, (n_types, 1)))
        misfit = smoother @ (lacking + _GAIN_WEIGHT * gained)
        at_best = np.array([_best_fit(misfit[typical & (best == label)]) for label in range(n_types)])
        usual = np.median(at_best[present])
        relative = (misfit - _ALLOWANCE * (at_best[best] + usual)) / max(_MISFIT_LIMIT, _WIDENING * usual)

        # A query of one novel type would pass as a shifted known one, so no type may vouch for itself here.
        by_others = (mean_shift - says * by_type) / (1 - says)
        absolute = smoother @ departures(self.weights, differences, by_others)[0] / _FOREIGN_LIMIT
        return np.where(absolute > 1, np.maximum(relative, absolute), relative)

    def _errors(self, cells: Floats, best: Ints, smoother: csr_array) -> tuple[Floats, Floats]:
        """Return the standard errors of a neighbourhood's mean less the reference's: types x markers, times cells."""
        average = averager(best, len(self.sizes))
        means = average @ cells
        variances = np.maximum(average @ cells**2 - means**2, 0) / (squares(means)[:, None] + TINY)
        noise = 1 / np.maximum((smoother > 0).sum(axis=1), 1) + 1 / self.sizes[best]
        return np.sqrt(variances), np.sqrt(noise, dtype=np.float32)


def _best_fit(misfits: Floats) -> float:
    lowest = np.sort(misfits)[: max(int(_BEST_FITTING * len(misfits)), _FEWEST_FITTING)]
    return float(lowest.sum() / max(len(lowest), 1))


@jit_unordered
def _departures(
    best: Ints, deviations: Floats, noise: Floats, weights: Floats, differences: Floats, shifts: Floats
) -> Floats:
    """Return, for each row less its type's shift: the share of the signature that it lacks, and its gains' length."""
    found, zero = np.empty((2, len(best)), np.float32), np.float32(0)
    for row in range(len(best)):
        label, lacking, gained = best[row], zero, zero
        for marker in range(weights.shape[1]):
            residual, error = differences[row, marker] - shifts[label, marker], deviations[label, marker] * noise[row]
            lacking += max(-residual - np.float32(_LACK_ERRORS) * error, zero) * weights[label, marker]
            gained += max(residual - np.float32(_GAIN_ERRORS) * error, zero) ** 2
        found[0, row], found[1, row] = lacking, np.sqrt(gained)
    return found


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

"""Doublets: cells that lie between two of the query's types, and detect more genes than their cells do."""

from dataclasses import dataclass

import numpy as np

from sclabel._classifiers.default.novelty import Features
from sclabel._classifiers.default.rows import TINY
from sclabel._classifiers.spec import rows_by_batch
from sclabel._results.calls import NO_TYPE
from sclabel._util.typing import Floats, Ints

_FEWEST_CELLS = 5
"""A type needs this many cells in the query to have a spread, and to count as the other cell of a doublet."""
_MAD_TO_DEVIATION = 1.4826
_POSITION, _POSITION_SPREAD = 0.35, 0.15
"""Where doublets lie on the way from the nearer of their types (0) to the other (1)."""
_DEGREES_OF_FREEDOM = 7
"""Of a single cell's position."""
_SURELY_SINGLE = 4
"""A log-likelihood ratio beyond which nothing more is learnt."""


@dataclass(frozen=True)
class TypePairs:
    """Types x types tables. They describe a cell's score for the column's type, less that for its own, the row's."""

    medians: Floats
    gaps: Floats
    """How much the median changes from the one type to the other."""
    deviations: Floats
    """As a share of the gap."""
    priors: Floats
    """The log share of the column's type in the query; minus infinity for a pair that cannot be a doublet."""
    depths: Floats
    """Each type's median log number of markers detected."""

    @staticmethod
    def of(scores: Floats, best: Ints, detected: Ints) -> "TypePairs":
        """Measure the query's types with medians, which the doublets among them do not move."""
        n_types = scores.shape[1]
        sizes = np.bincount(best, minlength=n_types)
        medians, deviations = np.zeros((2, n_types, n_types), np.float32)
        depths = np.zeros(n_types, np.float32)
        for label, own in rows_by_batch(best).items():
            differences = np.ascontiguousarray(scores.T[:, own]) - scores[own, label]
            medians[label], depths[label] = _medians(differences), _medians(np.log1p(detected[own]))
            deviations[label] = _MAD_TO_DEVIATION * _medians(np.abs(differences - medians[label, :, None]))
        gaps, own_share = np.maximum(-medians - medians.T, TINY**0.5), (sizes / (sizes + _FEWEST_CELLS))[:, None]
        deviations = np.sqrt(own_share * deviations**2 + (1 - own_share) * deviations.T**2 + TINY) / gaps
        enough = sizes >= _FEWEST_CELLS
        possible = np.outer(enough, enough) & ~np.eye(n_types, dtype=bool)
        priors = np.where(possible, np.log(sizes / len(best) + TINY), -np.inf)
        return TypePairs(medians, gaps, deviations.astype("f4"), priors.astype("f4"), depths)

    def describe(self, scores: Floats, best: Ints, detected: Ints) -> tuple[Ints, Features]:
        """Return each cell's likeliest second type, and the features that speak for a doublet with it."""
        rows = np.arange(len(best))
        positions = (scores - scores[rows, best, None] - self.medians[best]) / self.gaps[best]
        variances = _POSITION_SPREAD**2 + self.deviations**2
        as_doublet = (self.priors + np.log(self.deviations**2 / variances) / 2)[best]
        as_doublet -= (positions - _POSITION) ** 2 / (2 * variances[best])
        as_single = np.log1p((positions / self.deviations[best]) ** 2 / _DEGREES_OF_FREEDOM)
        log_ratios = as_doublet + (_DEGREES_OF_FREEDOM + 1) / 2 * as_single
        second = log_ratios.argmax(axis=1)
        possible = np.isfinite(log_ratios[rows, second])
        return np.where(possible, second, NO_TYPE), {
            "between": np.arcsinh(log_ratios[rows, second].clip(-_SURELY_SINGLE, None)),
            "extra_genes": (np.log1p(detected, dtype="f4") - (self.depths[best] + self.depths[second]) / 2).clip(-1, 1),
        }


def _medians(rows: Floats) -> Floats:
    """Return each row's median. Sorting takes a fifth of the time of ``np.median``."""
    ordered, n = np.sort(rows), rows.shape[-1]
    return (ordered[..., (n - 1) // 2] + ordered[..., n // 2]) / 2

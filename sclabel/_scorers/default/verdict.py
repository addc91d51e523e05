"""From the strength of each set in a row to the chance that the set names it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from sclabel._core.calls import Bools, Floats

RIVAL_POWER, RIVAL_COST = 0.6, 0.13
"""A set that is much stronger in another profile belongs to that one: its peak divides, and is taken off, its score."""
SHARPNESS, SCORE_FLOOR = 8.0, 0.1
"""Log odds between two sets are the gap between their scores, as a share of the best score plus the floor, times this."""
FAINT = 0.02
"""Keeps the logarithm of a score finite."""
NOVEL_BIAS, NOVEL_BY_SCORE, NOVEL_BY_PEAK = -3.5, -1.5, -2.0
"""A logistic model for "no set fits", on the logs of the best score and of its share of the set's peak."""


@dataclass(frozen=True)
class Judge:
    """Weighs the sets against each other, and against the chance that none fits."""

    peaks: Floats
    """Each set's greatest strength in any profile, or 0."""
    diversity: float
    usable: Bools
    """The sets that have a measured positive marker."""

    def chances(self, strength: Floats) -> tuple[Floats, Floats]:
        """Return rows x sets, the chance that each set is right, and for each row the chance that none is."""
        scores = strength * (1 + self.peaks) ** (-RIVAL_POWER * self.diversity)
        scores -= np.where(self.usable, RIVAL_COST * self.diversity * self.peaks, np.inf)
        best = np.arange(len(scores)), scores.argmax(axis=1)
        top = np.maximum(scores[best], 0)
        of_peak = (np.maximum(strength[best], 0) + FAINT) / (self.peaks[best[1]] + FAINT)
        novelty = expit(NOVEL_BIAS + NOVEL_BY_SCORE * np.log(top + FAINT) + NOVEL_BY_PEAK * np.log(of_peak.clip(max=1)))
        scores *= (SHARPNESS / (top + SCORE_FLOOR))[:, None]
        return softmax(scores, axis=1) * (1 - novelty)[:, None], novelty

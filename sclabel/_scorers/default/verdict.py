"""From the strength of each set in a row to the chance that the set names it, and to the call."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._results.calls import NO_TYPE
from sclabel._scorers.best_set import mean_over_markers
from sclabel._util.typing import Bools, Floats, Ints

Verdict = tuple[Floats, Ints, Floats, Floats, Bools, Bools]
"""The fields of `Calls`, in their order."""

RIVAL_COST = 0.2
"""A set that is much stronger in another profile belongs to that one, so this share of its peak is taken off."""
RIVAL_FLOOR = 0.25
"""The share of a score that the rival leaves, so that weak markers still beat none."""
LEAD_FLOOR = 0.35
"""Leads are shares of the best score plus this, so that a lead among faint scores counts for little."""
TIE = 0.05
"""A smaller lead is a tie. It is odds of nearly 2 to 1."""
SHARPNESS = 12.0
"""Log odds for each unit of lead, fitted to how often the leader is right."""
BAR_ALONE, BAR_DIVERSE = 0.7, 0.13
"""The score below which no set fits, at diversity 0 and 1. About 1 in 20 right calls falls short at either end."""
ODDS_AT_BAR = 0.25
"""The odds that no set is right when the best score is at the bar. They fall with the square of the score."""
FAINT = 0.02
"""Keeps those odds finite, so that the sets stay in order where none scores above 0."""


@dataclass(frozen=True)
class Judge:
    """Weighs the sets against each other, and against the chance that none fits."""

    members: csr_array
    """Sets x genes: the positive markers."""
    peaks: Floats
    """Each set's greatest strength in any profile, or 0."""
    diversity: float

    def decide(self, block: csr_array, strength: Floats) -> Verdict:
        """Judge rows by their marker genes and each set's strength."""
        scores = self._against_rivals(strength)
        best, top = scores.argmax(axis=1), scores.max(axis=1, keepdims=True)
        fit = np.maximum(top, 0)
        behind = (top - scores) / (fit + LEAD_FLOOR)
        bar = BAR_DIVERSE + (BAR_ALONE - BAR_DIVERSE) * (1 - self.diversity) ** 2
        chances = np.exp(-SHARPNESS * behind)
        none_fits = ODDS_AT_BAR * ((bar + FAINT) / (fit + FAINT)) ** 2
        chances /= (1 + none_fits) * chances.sum(axis=1, keepdims=True)
        novel = (fit[:, 0] < bar) | (mean_over_markers(block, self.members[best]) == 0)
        any_marker = block @ self.members.sum(axis=0) > 0
        return (
            chances.astype(np.float32),
            np.where(any_marker, best, NO_TYPE),
            chances.max(axis=1),
            bar / (bar + fit[:, 0]),
            np.count_nonzero(behind < TIE, axis=1) > 1,
            novel,
        )

    def _against_rivals(self, strength: Floats) -> Floats:
        scores = strength * (1 + self.peaks) ** (-self.diversity / 2)
        scores = np.maximum(scores - RIVAL_COST * self.diversity * self.peaks, RIVAL_FLOOR * scores)
        scores[:, np.diff(self.members.indptr) == 0] = -np.inf
        return scores

"""The chance of each type, from any method's confidence and scores, so that types can be added up."""

import numpy as np

from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._util.typing import Bools, Floats

USUAL_CONFIDENCE = 0.8
"""Odds of four to one."""
ROUNDING = 1e-6
"""Sums of float32 shares miss 1 by about this much."""


def type_chances(calls: Calls) -> Floats:
    """Return rows x types shares: the best type has the confidence, and the others share the doubt by their scores."""
    scores = calls.scores.astype(np.float64)
    known = calls.details[KNOWN].reshape(-1, 1) if KNOWN in calls.details else 1  # The rest is no type's.
    is_best = calls.best[:, None] == np.arange(scores.shape[1])
    rivals = np.where(is_best, 0, scores) if _are_shares(scores[calls.best != NO_TYPE]) else _odds(scores, is_best)
    rivals = np.nan_to_num(rivals)
    # With no rival named, the doubt is spread evenly, so only a name that covers all types gains all of it.
    rivals[~rivals.any(axis=1)] = ~is_best[~rivals.any(axis=1)]
    rivals /= np.maximum(rivals.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    chances = np.where(is_best, calls.confidence[:, None], np.maximum(known - calls.confidence[:, None], 0) * rivals)
    return chances * is_best.any(axis=1, keepdims=True)


def _are_shares(scores: Floats) -> bool:
    return not (scores < 0).any() and bool((np.nansum(scores, axis=1) <= 1 + 1e-3).all())


def _odds(scores: Floats, is_best: Bools) -> Floats:
    """Turn scores of any scale into odds: a rival that trails the best type twice as far gets a quarter as much."""
    scored = np.isfinite(scores)
    top = np.where(scored, scores, -np.inf).max(axis=1, keepdims=True)
    gaps = np.maximum(top - np.where(scored, scores, 0), ROUNDING)
    return np.where(scored & ~is_best, gaps**-2.0, 0)

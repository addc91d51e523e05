"""From evidence to probabilities and calls."""

import numpy as np
from scipy.special import softmax

from sclabel._classifiers.default.landmarks import Surroundings
from sclabel._core.calls import NO_TYPE, Bools, Calls, Floats, Ints

Judgement = tuple[Floats, Ints, Floats, Floats]
"""For each cell: the types' probabilities, the best type, the confidence and the novelty."""

_UNRIVALLED = 100.0
"""The margin of a reference's only type."""
_RIVAL_WEIGHT = 0.5
"""Tempers the evidence by which the doubt is shared among the other types."""
_ALMOST = 0.99
"""No other type gets more than this much of the best type's probability."""
_SURE_ENOUGH = 0.5
"""A label that is more likely wrong than right is not given."""


# The two logistic regressions below were fitted to right and wrong calls across studies, with full and cut references.
# They have few terms, all of them free of units, so that they carry over to other tissues.


def trust_together(log_odds: Floats, around: Surroundings, weight: float, sizes: Ints) -> Floats:
    """Return the log-odds that each cell's best type is right.

    `weight` is the discriminant's in `log_odds`, and `sizes` are those of the reference's types.
    """
    own = 0.39 * np.sqrt(_margin(log_odds)) - 0.28 * np.log(min(weight, 1))
    neighbours = 3.1 * np.sqrt(around.support) - 0.22 * np.log(1.01 - around.agreement)
    return own + neighbours - 3.2 / np.sqrt(sizes.mean()) - 2.9


def trust_alone(scores: Floats, gaps: Floats, detected: Ints, sizes: Ints) -> Floats:
    """Return the log-odds that each cell's best type is right, from its scores and its number of detected markers."""
    runner_up, best = np.argsort(scores, axis=1, kind="stable")[:, [-min(2, len(gaps)), -1]].T
    # A margin's standard deviation is the root of the two types' squared distance.
    deviations = _margin(scores) / np.sqrt(np.maximum(gaps, 1))[best, runner_up]
    return 1.5 * np.arcsinh(deviations) + 0.3 * np.log1p(detected) - 1.8 / np.sqrt(sizes.mean()) - 1.7


def _margin(log_odds: Floats) -> Floats:
    """Return the lead of each cell's best type over the runner-up."""
    if log_odds.shape[1] == 1:
        return np.full(len(log_odds), _UNRIVALLED, dtype=np.float32)
    top = np.partition(log_odds, -2, axis=1)
    return top[:, -1] - top[:, -2]


def judge(log_odds: Floats, trust: Floats, novelty: Floats, empty: Bools) -> Judgement:
    """Turn the evidence on a block of cells into their results. `trust` is the log-odds that the best type is right."""
    best, confidence = log_odds.argmax(axis=1), (1 / (1 + np.exp(-trust))).astype(np.float32)
    shares = _shares(log_odds, best, confidence)
    shares[empty], best[empty], confidence[empty] = 1 / shares.shape[1], NO_TYPE, 0
    return shares, best.astype(np.int32), confidence, np.where(empty, 0, novelty).astype(np.float32)


def _shares(log_odds: Floats, best: Ints, confidence: Floats) -> Floats:
    """Give the best type its confidence and the others the rest, so that sums over types are calibrated too."""
    own = np.arange(len(best)), best
    rivals = _RIVAL_WEIGHT * log_odds
    rivals[own] = np.finfo(np.float32).min / 2
    shares = np.minimum(softmax(rivals, axis=1) * (1 - confidence[:, None]), _ALMOST * confidence[:, None])
    shares[own] = confidence
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32, copy=False)


def to_calls(judgement: Judgement) -> Calls:
    """Decide which cells get no label."""
    scores, best, confidence, novelty = judgement
    return Calls(scores, best, confidence, novelty, ambiguous=confidence < _SURE_ENOUGH, novel=novelty > 1)

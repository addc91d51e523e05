"""From evidence to probabilities and calls."""

import numpy as np

from sclabel._classifiers.verdict import softmax
from sclabel._core.calls import NO_TYPE, Bools, Calls, Floats, Ints

Judgement = tuple[Floats, Ints, Floats, Floats]
"""For each cell: the types' probabilities, the best type, the confidence and the novelty."""

_LARGEST_MARGIN = 100.0


def margin(log_odds: Floats) -> Floats:
    """Return the lead of each cell's best type over the runner-up."""
    if log_odds.shape[1] == 1:
        return np.full(len(log_odds), _LARGEST_MARGIN, dtype=np.float32)
    top = np.partition(log_odds, -2, axis=1)
    return np.minimum(top[:, -1] - top[:, -2], _LARGEST_MARGIN)


def judge(log_odds: Floats, trust: Floats, novelty: Floats, empty: Bools) -> Judgement:
    """Turn the evidence on a block of cells into their results. `trust` is the log-odds that the best type is right."""
    confidence = np.where(empty, 0, 1 / (1 + np.exp(-trust))).astype(np.float32)
    best = np.where(empty, NO_TYPE, log_odds.argmax(axis=1)).astype(np.int32)
    return softmax(log_odds).astype(np.float32), best, confidence, np.where(empty, 1, novelty).astype(np.float32)


def to_calls(judgement: Judgement) -> Calls:
    """Decide which cells get no label."""
    scores, best, confidence, novelty = judgement
    return Calls(scores, best, confidence, novelty, ambiguous=confidence < 0.5, novel=novelty > 1)

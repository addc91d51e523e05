"""From evidence to one confidence: the chance that a cell is single, of a known type, and given the right one."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sclabel._classifiers.default.labeller import Evidence
from sclabel._classifiers.default.novelty import Features
from sclabel._classifiers.default.parameters import Coefficients, Parameters
from sclabel._classifiers.default.rows import bounded_softmax
from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._util.typing import Bools, Floats, Ints

_RIVAL_TEMPERING = 0.5
"""Tempers the evidence by which the doubt is shared among the other types."""
_ALMOST = 0.99
"""No other type gets more than this much of the best type's score."""


class Chances(NamedTuple):
    """What can be wrong with each cell's best type, taken as independent."""

    scores: Floats
    """Cells x types: the chance of each type, for a single cell of a known one."""
    best: Ints
    second: Ints
    novel: Floats
    known: Floats
    """That it is one cell, of a type that the reference has."""
    doublet: Floats
    wrong: Floats


def chances(evidence: Evidence, parameters: Parameters, *, adapted: bool) -> Chances:
    """Apply the regressions to the evidence on a block of cells."""
    features, best = evidence.features, evidence.log_odds.argmax(axis=1).astype(np.int32)
    novel: Floats
    known: Floats
    if adapted:
        not_foreign, not_novel = 1 - _chance(parameters.foreign, features), 1 - _chance(parameters.novel, features)
        novel = 1 - not_foreign * not_novel
        doublet = _chance(parameters.doublet, features) * (evidence.second != NO_TYPE)
        known = not_foreign * not_novel**parameters.novel_exponent * (1 - doublet)
    else:
        novel = _chance(parameters.novel_unadapted, features)
        doublet, known = np.zeros_like(novel), (1 - novel) ** parameters.novel_exponent
    wrong = _chance(parameters.wrong if adapted else parameters.wrong_unadapted, features)
    wrong *= evidence.log_odds.shape[1] > 1
    return Chances(
        _scores(evidence.log_odds, best, wrong), best, evidence.second.astype(np.int32), novel, known, doublet, wrong
    )


def to_calls(found: Chances, empty: Bools, min_confidence: float) -> Calls:
    """Leave the cells under `min_confidence` unnamed, each for its likeliest cause."""
    confidence = np.where(empty, 0, found.known * (1 - found.wrong))
    unsure = confidence < min_confidence
    doublet = unsure & ~empty & (found.doublet > np.maximum(found.novel, 0.5))
    novel = unsure & ~empty & ~doublet & (found.novel > 0.5)
    found.scores[empty] = 1 / found.scores.shape[1]
    return Calls(
        scores=found.scores,
        best=np.where(empty, NO_TYPE, found.best),
        confidence=confidence,
        novelty=np.where(empty, 0, 2 * found.novel),
        ambiguous=unsure,
        novel=novel,
        details={KNOWN: np.where(empty, 0, found.known)},
        doublet=np.where(doublet[:, None], np.column_stack([found.best, found.second]), NO_TYPE),
    )


def _chance(coefficients: Coefficients, features: Features) -> Floats:
    terms = (weight if name == "intercept" else weight * features[name] for name, weight in coefficients.items())
    return expit(sum(terms)).astype(np.float32, copy=False)


def _scores(log_odds: Floats, best: Ints, wrong: Floats) -> Floats:
    """Give the best type its chance and the others the rest, so that sums over types are calibrated too."""
    own, right = (np.arange(len(best)), best), 1 - wrong
    rivals = _RIVAL_TEMPERING * log_odds
    rivals[own] = np.finfo(np.float32).min / 2
    scores = np.minimum(bounded_softmax(rivals) * wrong[:, None], _ALMOST * right[:, None])
    scores[own] = right
    return np.ascontiguousarray(scores / scores.sum(axis=1, keepdims=True), dtype=np.float32)

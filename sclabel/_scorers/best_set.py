"""The rule that turns any scorer's numbers into calls."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._scorers.marker_means import marker_and_gene_means
from sclabel._scorers.spec import BlockScorer, GeneSets, RowScorer, Scorer
from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Floats, Ints

_SCORES_PER_BLOCK = 2**20
_ROUNDING = 1e-6
"""Relative tolerance for sums that were added in another order."""
_HUGE = 1e300
"""Stands for an infinite score, so that differences stay defined."""


def call_best_set(
    scorer: Scorer, rows: Cells, sets: GeneSets, rng: np.random.Generator, *, compact: bool = False
) -> Calls:
    """Score the rows and name each one's best set. The scores and details are the scorer's.

    With `compact`, the scores of a `RowScorer` are rounded to float32 once the calls are made.
    """
    if isinstance(scorer, RowScorer):
        score_block, dtype = scorer.block_scorer(rows, sets), np.float32 if compact else np.float64
        work = functools.partial(_score_and_decide, score_block, sets.members(rows.n_genes), dtype)
        best, confidence, novelty, tied, novel, *numbers = rows.stack(work, max_rows=scorer.rows_at_once(rows, sets))
        scores = scorer.finish(*numbers)
        return Calls(scores.values, best, confidence, novelty, tied, novel, scores.details)
    scores = scorer.score(rows, sets, rng)
    if scores.calls is not None:
        return scores.calls
    keys = [scores.values] if scores.tiebreak is None else [scores.values, scores.tiebreak]
    decide = functools.partial(_decide, sets.members(rows.n_genes))
    return Calls(scores.values, *rows.stack(decide, *keys, max_rows=rows_per_block(sets)), details=scores.details)


def rows_per_block(sets: GeneSets) -> int:
    """Return how many rows may be called at once, so that memory stays flat however many sets there are."""
    return max(1, _SCORES_PER_BLOCK // sets.n_sets)


def is_detected(values: Floats, level: Floats) -> Bools:
    """Whether values are above zero and reach `level`, the mean over all genes.

    Ambient RNA leaves few zeros in a cluster's mean, so a trace must not count. The rule needs no unit, so it also
    serves values that are scored as given.
    """
    return (values > 0) & (values >= level * (1 - _ROUNDING))


def _score_and_decide(
    score_block: BlockScorer, members: csr_array, dtype: DTypeLike, block: csr_array
) -> tuple[Any, ...]:
    values, *details = score_block(block)
    return *_decide(members, block, values), values.astype(dtype, copy=False), *details


def _decide(
    members: csr_array, block: csr_array, values: Floats, *tiebreak: Floats
) -> tuple[Ints, Floats, Floats, Bools, Bools]:
    """Return the fields of `Calls` that follow the scores, in their order."""
    best, n_leaders, n_defined, margin = _lead(values, *tiebreak)
    markers, level = marker_and_gene_means(block, members, best)
    level = level.clip(min=0)
    novel = ~is_detected(markers, level)
    novelty = np.divide(level, level + markers, out=np.ones(len(best)), where=markers > 0)
    no_evidence = (n_defined == 0) | ((markers <= 0) & (n_leaders == n_defined) & (n_leaders > 1))
    confidence = np.where(novel, 0, margin)
    return np.where(no_evidence, NO_TYPE, best), confidence, novelty, n_leaders > 1, novel


def _lead(values: Floats, tiebreak: Floats | None = None) -> tuple[Ints, Ints, Ints, Floats]:
    """Return each row's best set, how many sets tie for that and how many have a score, and the best one's margin.

    That is its lead over the runner-up, as a share of the way down to zero or, if lower, to the last set.
    """
    values = np.ascontiguousarray(values, dtype=np.float64)
    tiebreak = values if tiebreak is None else np.ascontiguousarray(tiebreak, dtype=np.float64)
    counts, margin = np.empty((3, len(values)), np.intp), np.empty(len(values))
    _fill_leads(values, tiebreak, counts, margin)
    return counts[0], counts[1], counts[2], margin


@jit
def _fill_leads(values: Floats, tiebreak: Floats, counts: Ints, margin: Floats) -> None:
    for row in range(len(values)):
        top = second = top_key = -np.inf
        floor, best, n_leaders, n_defined = 0.0, 0, 0, 0
        for at in range(values.shape[1]):
            value = _ordered(values[row, at])
            n_defined += value > -np.inf
            floor = value if -np.inf < value < floor else floor
            if value < top:
                second = value if value > second else second
                continue
            key = _ordered(tiebreak[row, at])
            if value > top or key > top_key:
                best, n_leaders, top_key = at, 0, key
            n_leaders += key == top_key
            top, second = value, top
        top, second = top if top > floor else floor, second if second > floor else floor
        margin[row] = (top - second) / (top - floor) if top > floor else 0.0
        counts[0, row], counts[1, row], counts[2, row] = best, n_leaders, n_defined


@jit
def _ordered(value: float) -> float:
    """Rank NaN last."""
    return _HUGE if value > _HUGE else -_HUGE if value < -_HUGE else value if value >= -_HUGE else -np.inf

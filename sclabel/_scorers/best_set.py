"""The rule that turns any scorer's numbers into calls."""

import functools
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._scorers.lookup import values_at
from sclabel._scorers.spec import BlockScorer, GeneSets, RowScorer, Scorer, block_rows
from sclabel._util.typing import Bools, Floats, Ints

_SCORES_PER_BLOCK = 2**20
_ROUNDING = 1e-6
"""Relative tolerance for sums that were added in another order."""
_HUGE = 1e300
"""Stands for an infinite score, so that differences stay defined."""


def call_best_set(scorer: Scorer, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Calls:
    """Score the rows and name each one's best set. The scores and details are the scorer's, unchanged."""
    if isinstance(scorer, RowScorer):
        work = functools.partial(_score_and_decide, scorer.block_scorer(rows, sets), sets.members(rows.n_genes))
        values, best, confidence, novelty, tied, novel, *details = rows.stack(work, max_rows=block_rows(sets.n_sets))
        return Calls(
            values, best, confidence, novelty, tied, novel, dict(zip(scorer.detail_names, details, strict=True))
        )
    scores = scorer.score(rows, sets, rng)
    if scores.calls is not None:
        return scores.calls
    keys = [scores.values] if scores.tiebreak is None else [scores.values, scores.tiebreak]
    decide = functools.partial(_decide, sets.members(rows.n_genes))
    return Calls(scores.values, *rows.stack(decide, *keys, max_rows=rows_per_block(sets)), details=scores.details)


def rows_per_block(sets: GeneSets) -> int:
    """Return how many rows may be called at once, so that memory stays flat however many sets there are."""
    return max(1, _SCORES_PER_BLOCK // sets.n_sets)


def mean_over_genes(block: csr_array) -> Floats:
    """Return the level against which each row's markers count as detected."""
    return block.sum(axis=1) / block.shape[1]


def mean_over_markers(block: csr_array, markers: csr_array) -> Floats:
    """Return each row's weighted mean over its own row of `markers`, or 0 where that is empty."""
    rows = np.repeat(np.arange(block.shape[0]), np.diff(markers.indptr))
    totals = np.bincount(rows, markers.data, block.shape[0])
    return np.bincount(rows, markers.data * values_at(block, markers), block.shape[0]) / np.where(totals > 0, totals, 1)


def is_detected(values: Floats, level: Floats) -> Bools:
    """Whether values are above zero and reach `level`, the mean over all genes.

    Ambient RNA leaves few zeros in a cluster's mean, so a trace must not count. The rule needs no unit, so it also
    serves values that are scored as given.
    """
    return (values > 0) & (values >= level * (1 - _ROUNDING))


def _score_and_decide(score_block: BlockScorer, members: csr_array, block: csr_array) -> tuple[Any, ...]:
    values, *details = score_block(block)
    return values, *_decide(members, block, values), *details


def _decide(
    members: csr_array, block: csr_array, values: Floats, *tiebreak: Floats
) -> tuple[Ints, Floats, Floats, Bools, Bools]:
    """Return the fields of `Calls` that follow the scores, in their order."""
    values = _ordered(values)
    leaders = values == values.max(axis=1, keepdims=True)
    for key in tiebreak:
        among_leaders = np.where(leaders, _ordered(key), -np.inf)
        leaders &= among_leaders == among_leaders.max(axis=1, keepdims=True)
    best, n_leaders = leaders.argmax(axis=1), leaders.sum(axis=1)
    n_defined = np.count_nonzero(values > -np.inf, axis=1)
    markers, level = mean_over_markers(block, members[best]), mean_over_genes(block).clip(min=0)
    novel = ~is_detected(markers, level)
    novelty = np.divide(level, level + markers, out=np.ones(len(best)), where=markers > 0)
    no_evidence = (n_defined == 0) | ((markers <= 0) & (n_leaders == n_defined) & (n_leaders > 1))
    confidence = np.where(novel, 0, _margin(values, best))
    return np.where(no_evidence, NO_TYPE, best), confidence, novelty, n_leaders > 1, novel


def _ordered(values: Floats) -> Floats:
    """Return a copy in which NaN ranks last."""
    return np.fmax(values.astype(np.float64, copy=False).clip(-_HUGE, _HUGE), -np.inf)


def _margin(values: Floats, best: Ints) -> Floats:
    """Return the lead over the runner-up, as a share of the way down to zero or, if lower, to the last set."""
    floor = values.min(axis=1, initial=0, where=values > -np.inf)
    top = values.max(axis=1).clip(min=floor)
    second = values.max(axis=1, initial=-np.inf, where=np.arange(values.shape[1]) != best[:, None]).clip(min=floor)
    return (top - second) / np.where(top > floor, top - floor, 1)

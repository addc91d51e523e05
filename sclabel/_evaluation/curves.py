"""How well scores rank the truth: the pooled curves of Diaz-Mejia et al. 2019, their areas, and top-1 accuracy.

`scores` is rows x types, after any leading axes of replicates; a missing score ranks last, tied with the other missing
ones. `truth` is each row's true column, or ``NO_TYPE`` where its type has no column: all its scores are then negatives.
"""

from typing import NamedTuple

import numpy as np

from sclabel._results.calls import NO_TYPE
from sclabel._util.typing import Bools, Floats, Ints

CURVE_POINTS = 2_000
"""A curve is exact at this many recalls, which is finer than a printed figure can show."""


class Areas(NamedTuple):
    """Summaries of the pooled curves, one value per replicate. NaN where there is nothing to rank."""

    roc_auc: Floats
    pr_auc: Floats
    """Under precrec's nonlinear interpolation (Davis and Goadrich 2006)."""
    average_precision: Floats


class _RankCounts(NamedTuple):
    """Each positive's rank among all items, best first. Every area and curve follows from these counts."""

    above: Ints
    tied: Ints
    positives_above: Ints
    positives_tied: Ints
    n_negatives: int


def pooled_areas(scores: Floats, truth: Ints) -> Areas:
    """Return the ROC area, PR area and average precision of all scores of each replicate, pooled."""
    rank_counts = _pooled_rank_counts(scores, truth)
    above, tied, positives_above, positives_tied, _ = rank_counts
    if not above.shape[-1]:
        return Areas(*np.full((3, *scores.shape[:-2]), np.nan))
    share = positives_tied / tied
    # Where nothing stands above, the logarithm's factor is 0.
    bend = (positives_above - above * share) / tied * np.log1p(tied / np.maximum(above, 1))
    precision = (positives_above + positives_tied) / (above + tied)
    return Areas(_roc_area(rank_counts), (share + bend).mean(axis=-1), precision.mean(axis=-1))


def auroc(values: Floats, positive: Bools) -> float:
    """Return the chance that a positive's value exceeds a negative's, ties counting half; NaN without both kinds."""
    return float(_roc_area(_rank_counts(values, values[positive]))) if positive.any() else np.nan


def top1_accuracy(scores: Floats, truth: Ints) -> Floats:
    """Return each replicate's share of rows whose truth leads. Each of t tied leaders earns 1/t; a missing score, 0."""
    true_scores = _true_scores(scores, truth)[..., None]
    leads = ~(scores > true_scores).any(axis=-1) & ~np.isnan(true_scores[..., 0])
    return (leads / np.maximum((scores == true_scores).sum(axis=-1), 1)).mean(axis=-1)


def truth_ranks(scores: Floats, truth: Ints) -> Floats:
    """Return the rank of each row's truth: 1 is best, ties get their average, and a truth with no column NaN."""
    true_scores = _true_scores(scores, truth)[..., None]
    among_scored = (scores > true_scores).sum(axis=-1) + ((scores == true_scores).sum(axis=-1) + 1) / 2
    among_missing = scores.shape[-1] - (np.isnan(scores).sum(axis=-1) - 1) / 2
    return np.where(truth == NO_TYPE, np.nan, np.where(np.isnan(true_scores[..., 0]), among_missing, among_scored))


def roc_curve(scores: Floats, truth: Ints) -> tuple[Floats, Floats]:
    """Return the false and true positive rates at the corners of one replicate's pooled ROC curve."""
    above, tied, positives_above, positives_tied, n_negatives = _pooled_rank_counts(scores, truth)
    if not len(above) or not n_negatives:
        return np.empty(0), np.empty(0)
    kept = _evenly(len(above))
    kept = kept[np.unique(above[kept], return_index=True)[1]]
    items = np.column_stack([above, above + tied])[kept].ravel()
    hits = np.column_stack([positives_above, positives_above + positives_tied])[kept].ravel()
    return np.r_[0, (items - hits) / n_negatives, 1], np.r_[0, hits / len(above), 1]


def pr_curve(scores: Floats, truth: Ints) -> tuple[Floats, Floats]:
    """Return recall and precision along one replicate's pooled curve, interpolated as for the PR area."""
    above, tied, positives_above, positives_tied, _ = _pooled_rank_counts(scores, truth)
    if not len(above):
        return np.empty(0), np.empty(0)
    # Each positive is one stretch of recall, along which the items tied with it come in at an even rate.
    kept = _evenly(len(above))[:, None]
    hits = kept + np.linspace(0, 1, max(2, CURVE_POINTS // len(kept)))
    rate = tied[kept] / positives_tied[kept]
    items = above[kept] + (hits - positives_above[kept]) * rate
    precision = np.divide(hits, items, out=np.broadcast_to(1 / rate, hits.shape).copy(), where=items > 0)
    return hits.ravel() / len(above), precision.ravel()


def _evenly(n: int) -> Ints:
    return np.linspace(0, n - 1, min(n, CURVE_POINTS)).round().astype(np.intp)


def _true_scores(scores: Floats, truth: Ints) -> Floats:
    return np.where(truth == NO_TYPE, np.nan, scores[..., np.arange(len(truth)), truth])


def _pooled_rank_counts(scores: Floats, truth: Ints) -> _RankCounts:
    rows = np.flatnonzero(truth != NO_TYPE)
    n_items = scores.shape[-2] * scores.shape[-1]
    return _rank_counts(scores.reshape(*scores.shape[:-2], n_items), scores[..., rows, truth[rows]])


def _rank_counts(items: Floats, positives: Floats) -> _RankCounts:
    # Negated, the best sort first and the missing last. Sorting values is several times as fast as sorting indices.
    items, positives = -items, -positives
    items.sort(axis=-1)
    positives.sort(axis=-1)
    counts = np.empty((2, 2, *positives.shape), dtype=np.int64)
    for replicate in np.ndindex(positives.shape[:-1]):
        wanted = positives[replicate]
        for kind, among in enumerate((items[replicate], wanted)):
            counts[kind, 0][replicate] = among.searchsorted(wanted, "left")
            counts[kind, 1][replicate] = among.searchsorted(wanted, "right")
    above, tied = counts[:, 0], counts[:, 1] - counts[:, 0]
    return _RankCounts(above[0], tied[0], above[1], tied[1], items.shape[-1] - positives.shape[-1])


def _roc_area(rank_counts: _RankCounts) -> Floats:
    above, tied, positives_above, positives_tied, n_negatives = rank_counts
    negatives_ahead = above - positives_above + (tied - positives_tied) / 2
    return 1 - negatives_ahead.mean(axis=-1) / (n_negatives or np.nan)

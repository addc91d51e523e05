"""The rule that turns any scorer's numbers into calls."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._core.calls import NO_TYPE, Bools, Calls, Floats, Ints
from sclabel._core.cells import Cells
from sclabel._scorers.spec import GeneSets, Scorer, Scores


def call(scorer: Scorer, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Calls:
    """Score the rows and name each one's best set. The scores and details are the scorer's, unchanged."""
    scores = scorer.score(rows, sets, rng)
    if scores.calls is not None:
        return scores.calls
    best, tied, lead = _rank(scores)
    detected = _detected_share(rows, sets)[np.arange(len(best)), best]
    return Calls(
        scores=scores.values,
        best=np.where(np.isnan(scores.values).all(axis=1) | (tied & (detected == 0)), NO_TYPE, best),
        confidence=np.where(detected > 0, 0.5 + lead / 2, 0.0),
        novelty=1 - detected,
        ambiguous=tied,
        novel=detected == 0,
        details=scores.details,
    )


def _rank(scores: Scores) -> tuple[Ints, Bools, Floats]:
    """Return each row's best set, whether another ties with it, and its lead as a share of the row's range."""
    values = np.nan_to_num(scores.values.astype(np.float64), nan=-np.inf, posinf=1e300, neginf=-1e300)
    leaders = values == values.max(axis=1, keepdims=True)
    if scores.tiebreak is not None:
        tiebreak = np.where(leaders, np.nan_to_num(scores.tiebreak, nan=-1e30), -np.inf)
        leaders &= tiebreak == tiebreak.max(axis=1, keepdims=True)
    ordered = np.sort(values, axis=1)
    lowest = np.where(values > -np.inf, values, np.inf).min(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        lead = (ordered[:, -1] - ordered[:, max(-2, -values.shape[1])]) / (ordered[:, -1] - lowest)
    return leaders.argmax(axis=1), leaders.sum(axis=1) > 1, np.nan_to_num(lead).clip(0, 1)


def _detected_share(rows: Cells, sets: GeneSets) -> Floats:
    """Return rows x sets: the weighted share of markers that are above zero and reach the row's mean over genes."""
    members = sets.members(rows.n_genes)
    totals = np.maximum(members.sum(axis=1), np.finfo(float).tiny)

    def share(block: csr_array) -> Floats:
        means = np.repeat(block.sum(axis=1) / block.shape[1], np.diff(block.indptr))
        detected = csr_array(((block.data > 0) & (block.data >= means), block.indices, block.indptr), block.shape)
        return ((detected @ members.T).toarray() / totals).astype(np.float32)

    return rows.stack(share)

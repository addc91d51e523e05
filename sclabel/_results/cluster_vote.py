"""Turning the calls of cells into one call for each cluster."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._labels.columns import MISSING, Groups
from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._util.typing import Bools, Ints

_HALF = 0.5 + 1e-9
"""Above the rounding of a sum of shares."""


def vote_by_cluster(calls: Calls, groups: Groups, usable: Bools, min_confidence: float | None = None) -> Calls:
    """Name each cluster after the best type of most of its `usable` cells.

    If the cells' scores are chances, the confidence is the chance that a cell of the cluster is of that type, and must
    reach `min_confidence`. Otherwise it is the share of cells that agree, and most cells must have a name.
    """
    rows = np.flatnonzero(usable & (groups.codes != MISSING) & (calls.best != NO_TYPE))
    codes, n_groups = groups.codes[rows], len(groups.names)
    shares = 1 / np.bincount(codes, minlength=n_groups)[codes]
    average = csr_array((shares, (codes, rows)), shape=(n_groups, len(calls.best)))
    votes = csr_array((shares, (codes, calls.best[rows])), shape=(n_groups, calls.scores.shape[1])).toarray()
    best, details = np.where(votes.any(axis=1), votes.argmax(axis=1), NO_TYPE), {"votes": votes}
    if min_confidence is None or KNOWN not in calls.details:
        scores, confidence = average @ calls.scores, votes.max(axis=1)
        unsure = (confidence < _HALF) | (average @ calls.abstains > _HALF)
    else:
        known = calls.details[KNOWN]
        joint, details[KNOWN] = average.multiply(known) @ calls.scores, average @ known
        scores = joint / np.maximum(details[KNOWN], np.finfo(np.float32).tiny)[:, None]
        confidence = joint[np.arange(n_groups), best]
        unsure = confidence < min_confidence
    return Calls(
        scores=scores,
        best=best,
        confidence=confidence,
        novelty=average @ calls.novelty,
        ambiguous=unsure,
        novel=unsure & (average @ calls.novel > _HALF),
        details=details,
        doublet=_commonest_pairs(calls, groups, unsure & (average @ calls.is_doublet > _HALF)),
    )


def _commonest_pairs(calls: Calls, groups: Groups, doublet_clusters: Bools) -> Ints | None:
    """Return the two types that most of each such cluster's doublets are made of."""
    if calls.doublet is None:
        return None
    pairs = np.full((len(doublet_clusters), 2), NO_TYPE)
    for cluster in np.flatnonzero(doublet_clusters):
        own = np.sort(calls.doublet[calls.is_doublet & (groups.codes == cluster)], axis=1)
        found, counts = np.unique(own, axis=0, return_counts=True)
        pairs[cluster] = found[counts.argmax()]
    return pairs

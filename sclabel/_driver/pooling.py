"""Turning the calls of cells into one call for each cluster."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._core.calls import NO_TYPE, Bools, Calls
from sclabel._core.columns import MISSING, Groups


def pool(calls: Calls, groups: Groups, usable: Bools) -> Calls:
    """Name each cluster after the best type of most of its `usable` cells.

    The confidence is the share of cells that agree. Without a majority, or where most cells are Unknown, it abstains.
    """
    rows = np.flatnonzero(usable & (groups.codes != MISSING) & (calls.best != NO_TYPE))
    codes, n_groups = groups.codes[rows], len(groups.names)
    shares = 1 / np.bincount(codes, minlength=n_groups)[codes]
    average = csr_array((shares, (codes, rows)), shape=(n_groups, len(calls.best)))
    votes = csr_array((shares, (codes, calls.best[rows])), shape=(n_groups, calls.scores.shape[1])).toarray()
    agreeing = votes.max(axis=1)
    half = 0.5 + 1e-9  # Above the rounding of a sum of shares.
    return Calls(
        scores=average @ calls.scores,
        best=np.where(agreeing > 0, votes.argmax(axis=1), NO_TYPE),
        confidence=agreeing,
        novelty=average @ calls.novelty,
        ambiguous=(agreeing < half) | (average @ calls.abstains > half),
        novel=average @ calls.novel > half,
        details={"votes": votes},
    )

"""The default marker method: profiles, contrast and verdict put together."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._core.calls import NO_TYPE, Calls, Floats
from sclabel._core.cells import Cells
from sclabel._scorers.default.contrast import Contrast, marker_weights
from sclabel._scorers.default.pools import Pools, are_cells
from sclabel._scorers.default.verdict import Judge
from sclabel._scorers.spec import GeneSets, Scorer, Scores

POOLED_SHARE = 0.5
"""The share of a cell's strength that comes from the pools that it resembles. More would erase rare types."""
TIE_ODDS = 1.5
"""The best set must be this many times as likely as the next."""
MAX_NOVELTY = 0.5
"""Past this, it is likelier that no set fits than that one does."""
_SCORES_PER_BLOCK = 2**20


@dataclass(frozen=True, kw_only=True)
class MarkerDefault(Scorer):
    """The default method of :func:`sclabel.tl.annotate`."""

    name: ClassVar[str] = "default"
    adapts: ClassVar[bool] = True

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Return the chance that each set names each row, with the calls."""
        positive, negative = sets.members(rows.n_genes), sets.members(rows.n_genes, negative=True)
        genes = np.union1d(positive.indices, negative.indices)
        weights = marker_weights(positive[:, genes], negative[:, genes])
        markers = rows.select(genes)
        max_rows = max(1, _SCORES_PER_BLOCK // sets.n_sets)
        pools = Pools.gather(markers, weights, max_rows) if are_cells(rows) else None
        profiles = pools.profiles if pools else markers.dense()
        contrast = Contrast.learn(profiles, weights)
        strength = contrast.strength(profiles)
        judge = Judge(strength.max(axis=0).clip(min=0), contrast.diversity, np.diff(positive.indptr) > 0)
        decide = functools.partial(_decide, judge, weights > 0)
        if pools:
            arrays = markers.stack(
                functools.partial(_decide_cells, decide, contrast, pools, strength), max_rows=max_rows
            )
        else:
            arrays = decide(csr_array(profiles), strength)
        calls = Calls(*arrays)
        return Scores(calls.scores, calls=calls)


def _decide_cells(decide: Any, contrast: Contrast, pools: Pools, of_pools: Floats, block: csr_array) -> Any:
    pooled = pools.membership(block) @ of_pools
    return decide(block, (1 - POOLED_SHARE) * contrast.strength(block) + POOLED_SHARE * pooled)


def _decide(judge: Judge, members: csr_array, block: csr_array, strength: Floats) -> tuple[NDArray[Any], ...]:
    """Return the fields of `Calls`, in their order."""
    chances, novelty = judge.chances(strength)
    best, confidence = chances.argmax(axis=1), chances.max(axis=1)
    ambiguous = np.count_nonzero(chances * TIE_ODDS > confidence[:, None], axis=1) > 1
    detected = members[best].multiply(block).sum(axis=1) > 0
    best[np.diff(block.indptr) == 0] = NO_TYPE
    return chances.astype(np.float32), best, confidence, novelty, ambiguous, ~detected | (novelty > MAX_NOVELTY)

"""What a profile is besides its type: a doublet, cycling, stressed or of low quality."""

from collections.abc import Mapping

import numpy as np

from sclabel._matrix.scale import TOTAL
from sclabel._results.calls import NO_TYPE
from sclabel._scorers.builtin.parameters import Parameters
from sclabel._scorers.builtin.tree import Tree
from sclabel._util.typing import Floats, Ints

STATES = ("normal", "cycling", "stressed", "low quality")
MIN_MARKERS = 3
"""Fewer markers cannot tell a second lineage, or a state, from genes that happen to be shared."""
SPECIFIC_FOLD = 5.0
"""A marker shows a second lineage only if that lineage has so many times more of it than the other profiles."""
STATE_LEVELS = {"cycling": 1.0, "stressed": 10.0}
"""The counts per 10,000 that half of a state's genes reach. These and the next are conventions, and not fitted."""
MITOCHONDRIAL_SHARE, QUALITY_FOLD = 0.2, 2.0


def second_lineages(means: Floats, chances: Floats, tree: Tree, parameters: Parameters) -> Ints:
    """Return the other lineage of each profile that is a doublet, and `NO_TYPE` for the rest.

    Both lineages must be in the query on their own, so a type that always shows genes of another is no doublet. A
    mixture has all of the second lineage's markers and a maturing cell only some, so their lower quartile counts.
    """
    lineages = np.flatnonzero(tree.marked & (tree.above == NO_TYPE))
    reached = (chances @ tree.paths)[:, lineages]
    own = reached.argmax(axis=1)
    shares = np.zeros_like(reached)
    for at in np.unique(own[reached.max(axis=1) > 0.5]):
        markers = means[:, tree.positive[[lineages[at]]].indices]
        pure = markers[own == at].mean(axis=0)
        usual = np.median(markers[own != at], axis=0) if (own != at).any() else pure
        on = pure > parameters.unit + SPECIFIC_FOLD * usual
        if on.sum() >= MIN_MARKERS:
            shares[:, at] = np.quantile(markers[:, on] / pure[on], 0.25, axis=1)
    for at in np.unique(own):
        shares[own == at] -= np.quantile(shares[own == at], 0.5, axis=0, method="lower")
    shares[np.arange(len(own)), own] = 0
    return np.where(shares.max(axis=1) > parameters.doublet_share, lineages[shares.argmax(axis=1)], NO_TYPE)


def state_of(means: Mapping[str, Floats], inflation: float) -> Ints:
    """Return each profile's position in `STATES`, from the counts per 10,000 of each state's measured genes."""
    mitochondrial = means["low quality"].sum(axis=1) / TOTAL
    # The usual share differs between tissues and protocols, so it must be high for this query too.
    damaged = mitochondrial > max(MITOCHONDRIAL_SHARE, QUALITY_FOLD * float(np.median(mitochondrial)))
    found = {"low quality": damaged} | {
        state: np.median(means[state], axis=1) > level * inflation
        for state, level in STATE_LEVELS.items()
        if means[state].shape[1] >= MIN_MARKERS
    }
    return np.select(list(found.values()), [STATES.index(state) for state in found], 0)

"""Naming a row by the common parent of the marker sets that tie in it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from sclabel._inputs.sets import MatchedSets
from sclabel._markers.lineages import lineages_in, lineages_of
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.typing import Bools


def with_parents(
    calls: Calls, matched: MatchedSets, hierarchy: Mapping[str, str], tie_odds: float
) -> tuple[Calls, MatchedSets]:
    """Give each tie its parent, where it has one. The scores are probabilities, and a parent's is its sets' sum.

    A parent that is no set itself becomes a further type, with the positive markers of its sets.
    """
    rows = np.flatnonzero(calls.ambiguous & ~calls.novel & (calls.best != NO_TYPE))
    if not len(rows):
        return calls, matched
    lineages = lineages_in(hierarchy, matched.types) if hierarchy else lineages_of(matched.types)
    names = list(dict.fromkeys(name for lineage in lineages for name in lineage))
    within = np.array([[name in lineage for lineage in lineages] for name in names], dtype=bool)
    if not (within.sum(axis=-1) > 1).any():
        return calls, matched
    scores = calls.scores[rows]
    tied = scores * tie_odds > scores.max(axis=1, keepdims=True)
    parents = np.full(len(rows), NO_TYPE)
    for best in np.unique(calls.best[rows]):
        own = np.flatnonzero(calls.best[rows] == best)
        for parent in map(names.index, reversed(lineages[best])):  # The narrowest that holds them all comes last.
            parents[own[~tied[own][:, ~within[parent]].any(axis=1)]] = parent
    rows, parents = rows[parents != NO_TYPE], parents[parents != NO_TYPE]
    if not len(rows):
        return calls, matched

    added = [parent for parent in np.unique(parents) if names[parent] not in matched.types]
    extended = _with_sets(matched, [names[parent] for parent in added], within[added])
    best, confidence, ambiguous = calls.best.copy(), calls.confidence.copy(), calls.ambiguous.copy()
    for parent in np.unique(parents):
        own = rows[parents == parent]
        best[own], ambiguous[own] = extended.types.index(names[parent]), False
        confidence[own] = calls.scores[own][:, within[parent]].sum(axis=1)
    scores = np.hstack([calls.scores, calls.scores @ within[added].T.astype(calls.scores.dtype)])
    return replace(calls, scores=scores, best=best, confidence=confidence, ambiguous=ambiguous), extended


def _with_sets(matched: MatchedSets, names: list[str], within: Bools) -> MatchedSets:
    """Add types whose markers weigh as the share of their sets that list them."""
    sets, genes = matched.sets, matched.genes
    added = csr_array(within / within.sum(axis=1, keepdims=True)) @ (sets.weights > 0).astype(float)
    listed, found = np.diff(added.indptr), (added[:, sets.columns >= 0] > 0).sum(axis=1)
    return replace(
        matched,
        sets=replace(sets, weights=csr_array(vstack([sets.weights, added], format="csr"))),
        types=[*matched.types, *names],
        genes=replace(
            genes,
            markers_listed=np.append(genes.markers_listed, listed),
            markers_found=np.append(genes.markers_found, found),
        ),
    )

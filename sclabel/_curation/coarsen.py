"""Climbing a hierarchy from each row's best type until the summed confidence suffices."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from sclabel._labels.columns import Groups
from sclabel._labels.hierarchy import CELL_ONTOLOGY, Hierarchy, HierarchyLike, read_hierarchy
from sclabel._markers.builtin.tables import cell_types
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.chances import ROUNDING, USUAL_CONFIDENCE, type_chances
from sclabel._results.keys import check_key
from sclabel._results.read import read_result
from sclabel._results.write import Result, write_result
from sclabel._util.options import check_range


def run_coarsen(
    adata: AnnData, key: str, hierarchy: HierarchyLike | None, *, min_confidence: float | None, key_added: str
) -> None:
    """Read a result, coarsen its calls, and store them."""
    check_key(adata, key_added)
    if min_confidence is not None:
        check_range("min_confidence", min_confidence, 0, 1)
    result = read_result(adata, key)
    if "coarsen" in (result.method, adata.uns[key].get("reviewed_method")):
        raise ValueError(f"{key!r} is already coarsened. Start from the result that it was made from.")
    calls, own, terms = result.calls, _own_hierarchy(adata.uns[key], result.types), None
    if "parents" in adata.uns[key]:
        calls = _without_finer_rivals(calls, result.types, read_hierarchy(own, result.types))
        terms = {kind.name: kind.ontology_id for kind in cell_types()} if hierarchy is None else None
    hierarchy = own if hierarchy is None else hierarchy
    calls, names = coarsen_calls(calls, result.types, read_hierarchy(hierarchy, result.types), min_confidence)
    info = {"method": "coarsen", "params": {"key": key, "min_confidence": min_confidence}, "groupby": result.groupby}
    groups = None if result.groupby is None else Groups(result.rows, list(result.index))
    write_result(adata, key_added, Result(calls, names, info, groups, result.too_few_genes, result.edits, terms))


def _own_hierarchy(entry: Mapping[str, Any], types: list[str]) -> HierarchyLike:
    """Return the tree that the result was named by, as that of the built-in types, or else the Cell Ontology."""
    if "parents" not in entry:
        return CELL_ONTOLOGY
    present = dict(zip(entry["types"], types, strict=True))
    return {name: present.get(parent, parent) or None for name, parent in zip(types, entry["parents"], strict=True)}


def _without_finer_rivals(calls: Calls, types: list[str], hierarchy: Hierarchy) -> Calls:
    """Give the best type's subtypes no share of the doubt, since a built-in type's confidence includes them."""
    finer = hierarchy.within(types, types) & ~np.eye(len(types), dtype=bool)
    return replace(calls, scores=np.where(finer.T[calls.best], 0, calls.scores))


def coarsen_calls(
    calls: Calls, types: list[str], hierarchy: Hierarchy, min_confidence: float | None
) -> tuple[Calls, list[str]]:
    """Return the finest confident call for each row, and the names of its columns: the types, then broader ones.

    Without `min_confidence`, a row that the method labelled stays labelled.
    """
    names = [*types, *_broader_names(types, hierarchy)]
    members = hierarchy.within(types, names)
    sums = np.minimum(type_chances(calls) @ members.astype(np.float64), 1)
    sizes = members.sum(axis=0)
    best, ambiguous = calls.best.copy(), np.ones(len(calls.best), dtype=bool)
    for start in np.unique(calls.best[calls.best != NO_TYPE]):
        rows = np.flatnonzero((calls.best == start) & ~calls.novel & ~calls.is_doublet)
        ladder = np.r_[start, np.setdiff1d(np.flatnonzero(members[start]), start)]
        reached = sums[np.ix_(rows, ladder)]
        needed = np.full(len(rows), USUAL_CONFIDENCE if min_confidence is None else min_confidence)
        if min_confidence is None:
            most = reached.max(axis=1)
            needed *= np.where((most < USUAL_CONFIDENCE) & ~calls.ambiguous[rows], most, 1)
        enough = reached >= needed[:, None] - ROUNDING
        # Where the method would not commit to the type, it does not do so here either.
        enough &= ~calls.ambiguous[rows, None] | (sizes[ladder] > 1)
        # The fewest types first; between two branches of the same size, the likelier.
        cost = np.where(enough, 2 * sizes[ladder] - reached, np.inf)
        best[rows], ambiguous[rows] = ladder[cost.argmin(axis=1)], ~enough.any(axis=1)
    confidence = sums[np.arange(len(best)), best]
    scores = sums.astype(np.float32)
    return Calls(scores, best, confidence, calls.novelty, ambiguous, calls.novel, doublet=calls.doublet), names


def _broader_names(types: list[str], hierarchy: Hierarchy) -> list[str]:
    """Return the ancestors that join several types; of those that join the same ones, the finest."""
    own = {hierarchy.node(name) for name in types}
    ancestors = sorted(set().union(*map(hierarchy.ancestors, types)) - own)
    finest_first = sorted(ancestors, key=lambda name: -len(hierarchy.ancestors(name)))
    candidates = [*types, *finest_first]
    finest: dict[bytes, str] = {}
    for name, members in zip(candidates, hierarchy.within(types, candidates).T, strict=True):
        finest.setdefault(members.tobytes(), name)
    return sorted(set(finest.values()) - set(types))

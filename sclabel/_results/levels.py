"""A label at each level of a reference, from the calls on its types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sclabel._labels.columns import as_groups
from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._results.chances import ROUNDING, type_chances
from sclabel._results.merge import on_types
from sclabel._results.write import Result

FINEST = "finest"
"""After a result's key, names the result that holds each cell's finest sure name."""
_BLOCK_ROWS = 2**16


def at_levels(
    result: Result, key: str, levels: Mapping[str, Sequence[str]], min_confidence: float
) -> dict[str, Result]:
    """Return a result for each level, and for ``FINEST``. `levels` name each type's group, the finest level first."""
    found = {name: _at_level(result, parents, min_confidence) for name, parents in levels.items()}
    found[FINEST] = _finest([_at_level(result, result.types, min_confidence), *found.values()])
    return {name: replace(level, info=_info(result, key, name, min_confidence)) for name, level in found.items()}


def _info(result: Result, key: str, level: str, min_confidence: float) -> dict[str, Any]:
    params = {"key": key, "level": level, "min_confidence": min_confidence}
    return {
        "method": "coarsen" if level == FINEST else "level",
        "params": params,
        "groupby": result.info.get("groupby"),
    }


def _at_level(result: Result, parents: Sequence[str], min_confidence: float) -> Result:
    """Name the group of the best type, if the method names that type or the group's types add up to enough.

    Since no level chooses for itself, and the sums only grow, a name at one level implies those of all broader ones.
    """
    calls, (codes, names) = result.calls, as_groups(parents)
    members, rows = codes[:, None] == np.arange(len(names)), np.arange(len(calls.best))
    blocks = (calls.take(rows[at : at + _BLOCK_ROWS]) for at in rows[::_BLOCK_ROWS])
    sums = np.concatenate([np.minimum(type_chances(block) @ members, 1).astype(np.float32) for block in blocks])
    parent = np.append(codes, NO_TYPE)
    best = parent[calls.best]
    confidence = np.maximum(sums[rows, best], calls.confidence)
    enough = (confidence >= min_confidence - ROUNDING) & (members.sum(axis=0)[best] > 1)
    summed = replace(
        calls,
        scores=sums,
        best=best,
        confidence=confidence,
        ambiguous=calls.ambiguous & ~enough,
        details={name: values for name, values in calls.details.items() if name == KNOWN},
        doublet=None if calls.doublet is None else parent[calls.doublet],
    )
    return replace(result, calls=summed, types=names)


def _finest(levels: list[Result]) -> Result:
    """Give each row its call at the first level that names it, or else at the first of all."""
    names = list(dict.fromkeys(name for level in levels for name in level.types))
    chosen = np.argmin([level.calls.abstains for level in levels], axis=0)
    scores, parts = np.zeros((len(chosen), len(names)), np.float32), []
    for at, level in enumerate(levels):
        scores[:, [names.index(name) for name in level.types]] = level.calls.scores
        parts.append(on_types(level.calls.take(np.flatnonzero(chosen == at)), level.types, names))
    calls = Calls.concatenate(parts).take(np.argsort(np.argsort(chosen, kind="stable")))
    return replace(levels[0], calls=replace(calls, scores=scores), types=names)

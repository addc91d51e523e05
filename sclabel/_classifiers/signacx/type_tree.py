"""Binary trees over types, from their profiles and, where there is one, a child-to-parent mapping."""

from collections.abc import Mapping, Sequence

import numpy as np

from sclabel._labels.parents import HierarchyLike, check_types, read_parents
from sclabel._util.messages import quoted
from sclabel._util.typing import Floats, Ints

FIRST, SECOND = 1, -1


def as_tree(source: HierarchyLike) -> dict[str, str | None]:
    """Return each name's parent, refusing a hierarchy in which one has several."""
    parents = read_parents("tree", source)
    if several := [name for name, above in parents.items() if len(above) > 1]:
        raise ValueError(f"tree gives {quoted(several)} more than one parent. Keep one for each.")
    named = source if isinstance(source, Mapping) else ()
    return {name: min(above, default=None) for name, above in parents.items() if above or name in named}


def split_types(types: Sequence[str], profiles: Floats, parents: Mapping[str, str | None]) -> Ints:
    """Return splits x types: `FIRST` or `SECOND` for the types on each side of a split, else 0.

    The children of one parent, and the types without any, are joined by average linkage on the correlation between
    `profiles`. A type that is also a parent stands beside its children.
    """
    if parents:
        check_types("tree", [*parents, *filter(None, parents.values())], types)
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.finfo(float).tiny)
    lineages = [_lineage(name, parents) for name in types]
    splits: list[Ints] = []
    waiting = [(list(range(len(types))), 0)]
    while waiting:
        members, depth = waiting.pop()
        branches: dict[tuple[str, ...], list[int]] = {}
        for member in members:
            branches.setdefault(lineages[member][: depth + 1], []).append(member)
        splits += _join(list(branches.values()), centred)
        waiting += [(branch, depth + 1) for branch in branches.values() if len(branch) > 1]
    return np.array(splits, dtype=np.int8).reshape(-1, len(types))


def _lineage(name: str, parents: Mapping[str, str | None]) -> tuple[str, ...]:
    parent = parents.get(name)
    return (name,) if parent is None else (*_lineage(parent, parents), name)


def _join(branches: list[list[int]], unit_profiles: Floats) -> list[Ints]:
    from scipy.cluster.hierarchy import linkage

    if len(branches) < 2:
        return []
    means = np.array([unit_profiles[branch].mean(axis=0) for branch in branches])
    distances = (1 - means @ means.T)[np.triu_indices(len(means), 1)].clip(0)
    splits: list[Ints] = []
    for first, second in linkage(distances, "average")[:, :2].astype(int):
        sides = np.zeros(len(unit_profiles), dtype=np.int8)
        sides[branches[first]], sides[branches[second]] = FIRST, SECOND
        splits.append(sides)
        branches = [*branches, branches[first] + branches[second]]
    return splits

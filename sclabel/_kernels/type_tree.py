"""Binary trees over types, from their profiles and, where there is one, a child-to-parent mapping."""

from collections.abc import Mapping, Sequence

import numpy as np

from sclabel._core.calls import Floats, Ints
from sclabel._core.messages import some, warn
from sclabel._core.options import parents_first

FIRST, SECOND = 1, -1


def check_parents(parents: object) -> None:
    """Refuse anything but a mapping from names to names, or to None, that has no circle."""
    if not isinstance(parents, Mapping) or not all(
        isinstance(child, str) and isinstance(parent, str | None) for child, parent in parents.items()
    ):
        raise TypeError(
            "tree must map each child's name to its parent's, as in {'CD4 T': 'T cell', 'CD8 T': 'T cell'}."
        )
    parents_first("tree", {child: [parent] for child, parent in parents.items()})


def split_types(types: Sequence[str], profiles: Floats, parents: Mapping[str, str | None]) -> Ints:
    """Return splits x types: `FIRST` or `SECOND` for the types on each side of a split, else 0.

    The children of one parent, and the types without any, are joined by average linkage on the correlation between
    `profiles`. A type that is also a parent stands beside its children.
    """
    _check_names(types, parents)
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


def _check_names(types: Sequence[str], parents: Mapping[str, str | None]) -> None:
    inner = set(parents.values())
    absent = [name for name in types if name not in parents and name not in inner]
    unknown = [name for name in parents if name not in types and name not in inner]
    if parents and len(absent) == len(types):
        raise ValueError(
            f"tree has none of the types {some(types)}. It has {some(parents)}. Spell them as the labels do."
        )
    if absent and unknown:  # Either alone is usual: a type without a parent, or a tree made for more types.
        warn(f"tree lacks the types {some(absent)}, which get no parent, and the reference lacks {some(unknown)}.")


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

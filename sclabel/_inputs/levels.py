"""The broader label columns of a reference, as the group of each of its types."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sclabel._classifiers.spec import Reference
from sclabel._inputs.reference import References, name_references
from sclabel._labels.columns import Groups
from sclabel._labels.groups import label_column, renamed
from sclabel._util.messages import quoted, warn
from sclabel._util.typing import Ints

Levels = dict[str, list[str]]
"""For each level, the finest first: the name that each type has there."""
LevelColumns = str | Sequence[str] | None

_STRAY = 0.05
"""Up to this share of a type's cells may lie in other groups, as where each level was clustered on its own."""


def level_names(hierarchy: LevelColumns) -> list[str]:
    """Return the columns that `hierarchy` names."""
    names = [] if hierarchy is None else [hierarchy] if isinstance(hierarchy, str) else hierarchy
    if not isinstance(names, list | tuple | pd.Index) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "hierarchy must list columns of reference.obs with broader labels, as in ['lineage', 'class']. For a "
            "mapping or a table from child to parent, run sl.tl.coarsen on the result."
        )
    return list(dict.fromkeys(names))


def read_levels(references: References, names: list[str], reference: Reference, rows: list[Ints]) -> Levels:
    """Read the columns for the `rows` that were kept of each reference, and check that they form a tree.

    A type without a label at some level keeps the name that it has at the next finer one.
    """
    if not names:
        return {}
    sources = list(zip(name_references(references).items(), rows, strict=True))
    types = np.array(reference.types, dtype=object)
    parents = {}
    for name in names:
        columns = [
            (renamed(label_column(adata, name, "hierarchy", owner), {}), kept) for (owner, adata), kept in sources
        ]
        cells = np.concatenate([_texts(column)[kept] for column, kept in columns])
        parents[name] = _parents(name, types[reference.labels], cells).reindex(types)
    levels, finer = {}, pd.Series(types, index=types)
    for name in sorted(names, key=lambda name: -parents[name].fillna(finer).nunique()):
        inherited = parents[name].groupby(finer).transform("first").fillna(finer)
        own = parents[name].fillna(inherited)
        if len(split := own.groupby(finer).unique().loc[lambda groups: groups.map(len) > 1]):
            raise ValueError(
                f"The columns of hierarchy do not nest: {split.index[0]!r} lies in {quoted(split.iloc[0])} of "
                f"{name!r}. Leave out a column, or correct it."
            )
        levels[name], finer = own.tolist(), own
    return levels


def _texts(column: Groups) -> np.ndarray:
    return np.array([*column.names, None], dtype=object)[column.codes]


def _parents(name: str, types: np.ndarray, groups: np.ndarray) -> pd.Series:
    """Return the group that holds nearly all cells of each type."""
    counts = pd.crosstab(types, groups)
    if counts.empty:
        raise ValueError(f"hierarchy names {name!r}, which is missing for every labelled cell of the reference.")
    stray = 1 - counts.max(axis=1) / counts.sum(axis=1)
    if stray.max() > _STRAY:
        worst = counts.loc[stray.idxmax()].sort_values(ascending=False)
        seen = ", ".join(f"{group!r} ({size:,})" for group, size in worst[worst > 0].head(4).items())
        raise ValueError(
            f"hierarchy names {name!r}, which does not group the types: the cells of {stray.idxmax()!r} are {seen}. "
            "labels= must be the finest column. Split or drop a type that spans several groups."
        )
    if stray.any():
        warn(f"A few reference cells of {quoted(stray.index[stray > 0])} have another {name!r}. Most decide.")
    return counts.idxmax(axis=1).astype(object)

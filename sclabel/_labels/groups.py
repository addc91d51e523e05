"""Columns of labels as groups: which names are no label, renaming, and counting."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups, as_groups, label_text, obs_column
from sclabel._util.messages import quoted
from sclabel._util.typing import Ints

Rename: TypeAlias = Mapping[Any, Any] | pd.Series | pd.DataFrame | None
"""Old label to new, in any form that `as_renaming` reads."""


_PLACEHOLDERS = re.compile(
    r"[\s_.?<(\[-]*(|unknown|un(assigned|label+ed|annotated|classified|determined|identified|defined)|n/?a|n\.a|nan|none|null"
    r"|not[ _](assigned|applicable|available|annotated))[\s_.?>)\]]*",
    re.IGNORECASE,
)
"""What people and tools write in place of a type."""


def is_placeholder(name: str) -> bool:
    """Whether a name stands for no label at all. Such a name is never a type."""
    return _PLACEHOLDERS.fullmatch(name) is not None


def label_column(adata: AnnData, name: str, argument: str, owner: str = "adata") -> Groups:
    """Return a column of labels as it stands. Whole numbers may be labels, but other numbers are measurements."""
    column = obs_column(adata, name, argument, owner)
    if pd.api.types.is_float_dtype(column) and len(fractions := column[column % 1 > 0]):
        raise ValueError(
            f"{argument}={name!r} holds numbers such as {fractions.iloc[0]:.4g}, not labels. Name the column of "
            f"{owner}.obs that holds cell types or, if these do name types, convert it with .astype('category')."
        )
    return as_groups(column)


def as_keys(keys: str | Iterable[str]) -> list[str]:
    """Return one key or several as a list without repeats."""
    listed = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
    if not listed or not all(isinstance(key, str) for key in listed):
        raise TypeError("keys must name a result or a column of adata.obs, or be a list of such names.")
    return list(dict.fromkeys(listed))


def as_renaming(rename: Rename) -> dict[str, str | None]:
    """Read a mapping, a Series or a two-column table of old and new labels. A missing new label drops the type."""
    if rename is None:
        return {}
    if isinstance(rename, pd.DataFrame):
        if rename.shape[1] not in (1, 2):
            raise ValueError(
                f"rename must have two columns, the old label and the new, but has {quoted(rename.columns)}."
            )
        rename = pd.Series(rename.iloc[:, -1].array, rename.index if rename.shape[1] == 1 else rename.iloc[:, 0])
    if not isinstance(rename, Mapping | pd.Series) or not all(pd.api.types.is_scalar(new) for _, new in rename.items()):
        raise TypeError(
            "rename must map each old name to one new name, as in {'B': 'B cell'}: one mapping for all sources, not "
            "one for each source."
        )
    pairs = [(label_text(old), None if pd.isna(new) else label_text(new)) for old, new in rename.items()]
    renaming = {old: new for old, new in pairs if old is not None}
    if twice := {old for old, new in pairs if old is not None and renaming[old] != new}:
        raise ValueError(f"rename gives {quoted(sorted(twice))} two different new names. Keep one.")
    return renaming


def renamed(groups: Groups, rename: Rename) -> Groups:
    """Return the groups under other names. Those that get the same name merge, and placeholders go."""
    if rename is None:
        return groups
    spellings = as_renaming(rename)
    new_names = [spellings.get(name, name) for name in groups.names]
    names = [name for name in dict.fromkeys(new_names) if name is not None and not is_placeholder(name)]
    return Groups(recoded(Groups(groups.codes, [name or "" for name in new_names]), names), names)


def recoded(groups: Groups, names: Sequence[str]) -> Ints:
    """Return each row's position in another list of names, or ``MISSING``."""
    positions = {name: at for at, name in enumerate(names)}
    return np.array([*(positions.get(name, MISSING) for name in groups.names), MISSING])[groups.codes]


def cross_counts(rows: Groups, columns: Groups) -> Ints:
    """Count the cells of each pair of groups. A last column counts those that `columns` lacks."""
    kept, width = rows.codes != MISSING, len(columns.names) + 1
    pairs = rows.codes[kept].astype(np.int64) * width + columns.codes[kept].astype(np.int64) % width
    return np.bincount(pairs, minlength=len(rows.names) * width).reshape(-1, width)

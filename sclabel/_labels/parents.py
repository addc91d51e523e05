"""The one parser of users' hierarchies: a child-to-parent mapping, table or file."""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from sclabel._util.messages import quoted, warn
from sclabel._util.options import parents_first
from sclabel._util.tables import as_text, is_blank, read_rows

HierarchyLike: TypeAlias = Mapping[str, str | None] | pd.Series | pd.DataFrame | str | os.PathLike[str]

_NEAR = 0.85
"""The share of letters that a mistyped name has in common with the right one."""


def read_parents(argument: str, source: HierarchyLike, types: Collection[str] = ()) -> dict[str, set[str]]:
    """Return the parents of every name, each name after its parents. `types` help to find a table's children."""
    if isinstance(source, str | os.PathLike):
        source = _read_file(argument, Path(source).expanduser())
    if not isinstance(source, Mapping | pd.Series | pd.DataFrame):
        raise TypeError(f"{argument} must be a child-to-parent mapping, table or file, not {type(source).__name__}.")
    parents: dict[str, set[str]] = {}
    for child, parent in _edges(argument, source, types) if isinstance(source, pd.DataFrame) else source.items():
        if not pd.api.types.is_scalar(parent):
            raise TypeError(
                f"{argument}[{child!r}] is a {type(parent).__name__}. Map each child to its parent, "
                "as in {'CD4 T': 'T cell', 'CD8 T': 'T cell'}."
            )
        child, parent = ("" if pd.isna(name) else str(name) for name in (child, parent))
        if child:
            parents.setdefault(child, set()).update(() if is_blank(parent) or parent == child else [parent])
    return {name: parents.get(name, set()) for name in parents_first(argument, parents)}


def check_types(argument: str, names: Collection[str], types: Collection[str]) -> None:
    """Refuse a hierarchy of `names` that has none of the types, and warn of names that nearly match one."""
    absent = [name for name in types if name not in names]
    spare = {_loosely(name): name for name in names if name not in types}
    near = []
    for name in absent:
        # Names that differ in a number, such as CD4 and CD8, are not typos.
        alike = [other for other in spare if re.findall(r"\d+", other) == re.findall(r"\d+", _loosely(name))]
        close = difflib.get_close_matches(_loosely(name), alike, 1, _NEAR)
        near += [f"{spare[other]!r} where the labels have {name!r}" for other in close]
    listed = ", ".join(near[:8]) + (f" and {len(near) - 8:,} more" if near[8:] else "")
    if len(absent) == len(types):
        raise ValueError(
            f"{argument} has none of the types {quoted(types)}. It has {listed or quoted(names)}. "
            "Give a child-to-parent table that spells the types as the labels do."
        )
    if near:  # Otherwise it is usual to leave out the types that have no parent.
        warn(f"{argument} has {listed}. Spell them alike, or these types stand alone.")


def _loosely(name: str) -> str:
    return re.sub(r"cells?$|s$", "", re.sub(r"[\W_]", "", name.casefold()))


def _read_file(argument: str, path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise FileNotFoundError(f"{argument}={str(path)!r} is neither a file nor a built-in hierarchy.")
    rows = read_rows(path)
    # Without a header, the first row would be lost unnoticed. Rows above it are titles.
    start = next((at for at, row in enumerate(rows) if _parent_column(row) is not None and any(row[1:])), None)
    if start is None:
        raise ValueError(f"{path} has the columns {quoted(rows[0])}. Give it the header 'child,parent'.")
    return pd.DataFrame([row for row in rows[start + 1 :] if row != rows[start]], columns=rows[start])


def _parent_column(headings: Iterable[object]) -> int | None:
    names = [re.sub(r"[\W_]", "", as_text(name).casefold()) for name in headings]
    fits = [at for at, name in enumerate(names) if re.fullmatch(r"parents?((cell)?type|name|label|term|class)?", name)]
    return min(fits, key=lambda at: len(names[at]), default=None)


def _edges(argument: str, table: pd.DataFrame, types: Collection[str]) -> Iterable[tuple[Any, Any]]:
    parent = _parent_column(table.columns)
    names = [as_text(name).lower() for name in table.columns]
    if len(names) < 2 or (parent is None and len(names) > 2):
        raise ValueError(f"{argument} has the columns {quoted(table.columns)}. It needs two: 'child' and 'parent'.")
    if parent is None:
        parent = 0 if names[1] == "child" else 1
    child = max(
        (at for at in range(len(names)) if at != parent),
        key=lambda at: (
            names[at] == "child",
            len({*types} & set(map(str, table.iloc[:, at].unique()))),
            names[at] != "",
        ),
    )
    return dict.fromkeys(zip(table.iloc[:, child], table.iloc[:, parent], strict=True))

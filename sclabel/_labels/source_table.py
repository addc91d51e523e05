"""Renaming the labels of each reference on its own, by a table such as `tl.harmonize` returns."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from sclabel._labels.groups import Rename, as_renaming
from sclabel._util.messages import quoted, warn
from sclabel._util.tables import as_text, read_rows

SourceRename: TypeAlias = Rename | str | os.PathLike[str]
"""One renaming for all references, or a table with the `_COLUMNS`, or its file."""

_COLUMNS = ("source", "label", "type")
_Renaming = dict[str, str | None]


def renamings(rename: SourceRename, sources: Sequence[str | None], labels: Sequence[Sequence[str]]) -> list[_Renaming]:
    """Return a renaming for the `labels` of each reference. `sources` are their names, where the caller gave any."""
    if isinstance(rename, str | os.PathLike):
        rows = read_rows(Path(rename).expanduser())
    elif isinstance(rename, pd.DataFrame) and (flat := _with_index(rename)).shape[1] >= len(_COLUMNS):
        rows = [list(map(as_text, row)) for row in [flat.columns, *flat.to_numpy(dtype=object)]]
    else:
        return [as_renaming(rename)] * len(sources)
    table, found = _by_source(rows), []
    for position, (name, own) in enumerate(zip(sources, labels, strict=True)):
        texts = {label: as_text(label) for label in own}
        source = _source(table, name, position, texts.values())
        if unlisted := [label for label in own if texts[label] not in table[source]]:
            warn(
                f"rename has no row for {quoted(unlisted)} of the source {source!r}, so these keep their names. To "
                "leave a label out, keep its row and empty its type."
            )
        found.append({label: table[source].get(texts[label], label) for label in own})
    return found


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index([name for name in table.index.names if name in _COLUMNS and name not in table])


def _by_source(rows: list[list[str]]) -> dict[str, _Renaming]:
    headings = [[cell.casefold() for cell in row] for row in rows]
    start = next((at for at, row in enumerate(headings) if all(row.count(name) == 1 for name in _COLUMNS)), None)
    if start is None:
        raise ValueError(
            f"rename must have the columns {quoted(_COLUMNS)}, as the table of sl.tl.harmonize has, or be a DataFrame "
            f"of two columns, the old label and the new. It has {quoted(rows[0])}."
        )
    columns = [headings[start].index(name) for name in _COLUMNS]
    table = pd.DataFrame([[row[at] for at in columns] for row in rows[start + 1 :]], columns=_COLUMNS)
    table = table[table["label"] != ""]
    if len(lost := table[table["source"] == ""]):
        raise ValueError(f"rename gives no source for {quoted(lost['label'])}. Fill it in on every row.")
    return {str(source): as_renaming(own[["label", "type"]]) for source, own in table.groupby("source", sort=False)}


def _source(table: Mapping[str, _Renaming], name: str | None, position: int, labels: Collection[str]) -> str:
    """Find a reference in the table: by its name, else by its labels, and among equals by its place in the list."""
    known = {source: sum(label in renaming for label in labels) for source, renaming in table.items()}
    if name is not None and known.get(as_text(name)):
        return as_text(name)
    best = [source for source, count in known.items() if count == max(known.values()) and 2 * count > len(labels)]
    if len({tuple(table[source].get(label, label) for label in labels) for source in best}) == 1:
        return best[0]
    if name is None and str(position) in best:
        return str(position)
    seen = "several of its sources have" if best else "none of its sources has"
    raise ValueError(
        f"rename is for the sources {quoted(table)}, and {seen} the labels {quoted(labels, 4)}. Pass the references "
        "as a mapping from these names, with the columns of labels that were harmonized."
    )

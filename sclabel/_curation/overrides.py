"""The labels that a reader chose for clusters, from a mapping or from a file of corrections."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import as_groups, obs_column, obs_groups
from sclabel._results.fingerprint import clustering_fingerprint
from sclabel._results.keys import UNKNOWN
from sclabel._util.messages import quoted, suggest
from sclabel._util.tables import as_text, is_blank, is_remark, read_rows

OverrideLike: TypeAlias = Mapping[Any, str] | str | os.PathLike[str]

_COLUMNS = ("cluster", "label", "note", "clustering")
_REMEDY = "Use the cells and the clusters that the report was written from, or write a new report."
_GUARD = re.compile(r"^'(?=\s*[-=+@])")
"""The apostrophe that keeps a spreadsheet from running text as a formula."""


def read_overrides(override: OverrideLike, adata: AnnData, groupby: str) -> pd.DataFrame:
    """Return the columns ``override`` and ``note`` for every cluster, empty where nothing was said."""
    clusters = obs_groups(adata, groupby, "groupby").names
    if isinstance(override, str | os.PathLike):
        chosen = _from_file(Path(override).expanduser(), adata, groupby, clusters)
    elif isinstance(override, Mapping) and all(isinstance(new, str) and new.strip() for new in override.values()):
        chosen = {str(cluster): (new, "") for cluster, new in override.items()}
    else:
        raise TypeError(
            "override must map each cluster to the name of its label, as in {'3': 'NK cell'}, or name a file."
        )
    if stray := [cluster for cluster in chosen if cluster not in clusters]:
        raise KeyError(f"override names {stray[0]!r}, not a cluster of {groupby!r}. {suggest(stray[0], clusters)}")
    return pd.DataFrame([chosen.get(name, ("", "")) for name in clusters], index=clusters, columns=["override", "note"])


def clustering_of(adata: AnnData, path: Path | None) -> str | None:
    """Return the column of ``obs`` that a file of corrections was made for, or ``None`` if the file does not say."""
    if path is None or not (stated := _fingerprints(rows := _rows(path, list(adata.obs.columns)))):
        return None
    for name in adata.obs.columns:
        column = obs_column(adata, name, "groupby")
        clusters = [] if column.dtype.kind == "f" else as_groups(column).names
        has_names = any(_cluster(row["cluster"], clusters) in clusters for row in rows[:2])  # Cheaper than a checksum.
        if has_names and {clustering_fingerprint(adata, name)} == stated:
            return str(name)
    raise ValueError(f"{path.name!r} corrects a clustering that the data does not have. {_REMEDY}")


def _fingerprints(rows: list[dict[str, str]]) -> set[str]:
    return {row["clustering"].lower() for row in rows} - {""}


def _from_file(path: Path, adata: AnnData, groupby: str, clusters: list[str]) -> dict[str, tuple[str, str]]:
    rows = _rows(path, [groupby])
    if (stated := _fingerprints(rows)) and stated != {clustering_fingerprint(adata, groupby)}:
        raise ValueError(f"{path.name!r} corrects another clustering than adata.obs[{groupby!r}]. {_REMEDY}")
    chosen: dict[str, tuple[str, str]] = {}
    for row in rows:
        cluster, label = _cluster(row["cluster"], clusters), row["label"]
        if not cluster and label:
            raise ValueError(f"{path.name!r} has the label {label!r} without a cluster. Give each row its cluster.")
        label = UNKNOWN if label.lower() == UNKNOWN.lower() else "" if is_blank(label) else label
        earlier, note = chosen.get(cluster, ("", ""))
        if earlier and label and earlier != label:
            raise ValueError(f"{path.name!r} calls cluster {cluster!r} both {earlier!r} and {label!r}. Keep one row.")
        if cluster:
            chosen[cluster] = label or earlier, "; ".join(dict.fromkeys(filter(None, [note, row["note"]])))
    return chosen


def _rows(path: Path, columns: Collection[str]) -> list[dict[str, str]]:
    """Return the rows under the header. The clusters' column may also bear the name that it has in ``obs``."""
    if not path.is_file():
        raise FileNotFoundError(f"override={str(path)!r} is no file.")
    rows = read_rows(path)
    for start, header in enumerate(rows):
        names = [cell.lower().removesuffix("s") for cell in header]
        if "cluster" not in names:
            names = [
                "cluster" if cell in columns and name not in _COLUMNS else name
                for cell, name in zip(header, names, strict=True)
            ]
        if "cluster" in names and "label" in names:
            if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                raise ValueError(f"{path.name!r} has more than one column {twice[0]!r}. Keep one.")
            after = names.index("label") + 1
            if names[after : after + 1] == [""] and (spilt := [row for row in rows[start + 1 :] if row[after]]):
                raise ValueError(
                    f"{path.name!r} has {spilt[0][after]!r} after the label {spilt[0][after - 1]!r}, under no heading. "
                    "Put quotes around a label that holds a comma, or head that column 'note'."
                )
            body = [dict(zip(names, row, strict=True)) for row in rows[start + 1 :] if row != header and _is_entry(row)]
            return [{name: _GUARD.sub("", row.get(name, "")).strip() for name in _COLUMNS} for row in body]
    raise ValueError(f"{path.name!r} starts with {quoted(rows[0])}. Give it the header 'cluster,label'.")


def _is_entry(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 or not is_remark(row)


def _cluster(written: str, clusters: list[str]) -> str:
    """Return the cluster's own spelling. A spreadsheet saves "07" as 7, and may save 7 as "7.0"."""
    if written in clusters:
        return written
    alike = [name for name in clusters if _loosely(name) == _loosely(written)]
    return alike[0] if len(alike) == 1 else written


def _loosely(name: str) -> str | float:
    try:
        return float(name)
    except ValueError:
        return as_text(name).lower()

"""One result from two: a run on some cells, and what the others had before."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups, as_groups, in_memory, obs_column
from sclabel._labels.groups import recoded
from sclabel._results.calls import KNOWN, NO_TYPE, Calls
from sclabel._results.implied import in_full
from sclabel._results.keys import STATE_SUFFIX, TERM_SUFFIX
from sclabel._results.read import read_entry, read_result
from sclabel._results.write import Result
from sclabel._util.typing import Bools, Ints


def read_back(adata: AnnData, key: str) -> Result:
    """Return a stored result in the form in which it would be written."""
    stored, info = read_result(adata, key), dict(read_entry(adata, key))
    groups = None if stored.groupby is None else Groups(stored.rows, list(stored.index))
    info["evidence"] = stored.evidence if stored.is_one_run else None
    info.pop("implied", None)
    notes = {suffix for suffix in info.get("notes", ()) if key + suffix in adata.obs.columns}
    terms = states = None
    if TERM_SUFFIX in notes:
        pairs = in_memory(adata.obs[[key, key + TERM_SUFFIX]]).value_counts(ascending=True)
        terms = dict(pairs.index[pairs > 0])
    if STATE_SUFFIX in notes:
        states = as_groups(obs_column(adata, key + STATE_SUFFIX, "key"))
    return Result(stored.full_calls(), stored.types, info, groups, stored.too_few_genes, stored.edits, terms, states)


def merge(new: Result, earlier: Result, mask: Bools) -> Result:
    """Return `new` for the cells of the `mask`, and `earlier` for the rest.

    It has a row for each cluster if both have the same clusters and the mask cuts none, and otherwise for each cell.
    """
    if "implied" in new.info:  # They no longer follow from the scores of two runs.
        kept = {name: value for name, value in new.info.items() if name != "implied"}
        new = replace(new, calls=in_full(new.calls, new.info["method"]), info=kept)
    types = list(dict.fromkeys([*new.types, *earlier.types]))
    parts = _with_shared_details([on_types(part.calls, part.types, types) for part in (new, earlier)])
    calls = Calls.concatenate([*parts, parts[0].blank()])
    (new_rows, n_new), (old_rows, _) = _rows(new), _rows(earlier)
    rows = np.where(mask, new_rows, np.where(old_rows == MISSING, MISSING, old_rows + n_new))
    groups, rows = _shared_clusters(new, earlier, rows) or (None, rows)
    info = dict(new.info) | ({"groupby": None} if groups is None else {})
    info["evidence"] = _evidence([(new, mask), (earlier, ~mask)], by_cluster=groups is not None)
    info["earlier"] = {name: earlier.info.get(name) for name in ("method", "params", "groupby", "earlier")}
    info["map"] = earlier.info.get("map")  # New labels move no cell.
    too_few = np.where(mask, *(False if part.too_few_genes is None else part.too_few_genes for part in (new, earlier)))
    edits = earlier.edits and Groups(np.where(mask, MISSING, earlier.edits.codes), earlier.edits.names)
    parents = {
        name: up for part in (earlier, new) for name, up in zip(part.types, part.info.get("parents", ()), strict=False)
    }
    info["parents"] = [parents.get(name, "") for name in types] if parents else None
    terms = {**(earlier.terms or {}), **(new.terms or {})} or None
    return Result(calls.take(rows), types, info, groups, too_few, edits, terms, _states(new, earlier, mask))


def _states(new: Result, earlier: Result, mask: Bools) -> Groups | None:
    names = list(dict.fromkeys(name for part in (new, earlier) if part.states for name in part.states.names))
    codes = (MISSING if part.states is None else recoded(part.states, names) for part in (new, earlier))
    return Groups(np.where(mask, *codes), names) if names else None


def on_types(calls: Calls, own: Sequence[str], types: Sequence[str]) -> Calls:
    """Return the calls with a column for each of `types`, which is NaN for those that were not their `own`."""
    columns = recoded(Groups(np.arange(len(own)), list(own)), types)

    def widened(values: Any, name: str = "") -> Any:
        if name == KNOWN or values.ndim == 1 or values.shape[1] != len(own):
            return values.reshape(len(values)) if values.shape[1:] == (1,) else values  # As stored in obsm.
        table = np.full((len(values), len(types)), np.nan, np.result_type(values, np.float32))
        table[:, columns] = values
        return table

    moved = np.append(columns, NO_TYPE)
    return replace(
        calls,
        scores=widened(calls.scores),
        best=moved[calls.best],
        details={name: widened(np.asarray(values), name) for name, values in calls.details.items()},
        doublet=None if calls.doublet is None else moved[calls.doublet],
    )


def _with_shared_details(parts: list[Calls]) -> list[Calls]:
    """Keep the numbers that both have. A method that gives no chance of being known takes every row for known."""
    if any(KNOWN in part.details for part in parts):
        parts = [replace(p, details={KNOWN: np.ones(len(p.best), np.float32), **p.details}) for p in parts]
    first, second = (part.details for part in parts)
    shared = [name for name in first if name in second and first[name].shape[1:] == second[name].shape[1:]]
    return [replace(part, details={name: part.details[name] for name in shared}) for part in parts]


def _rows(result: Result) -> tuple[Ints, int]:
    """Return each cell's row of the calls, and the number of rows."""
    n_rows = len(result.calls.best)
    return np.arange(n_rows) if result.groups is None else result.groups.codes.astype(np.int64), n_rows


def _shared_clusters(new: Result, earlier: Result, rows: Ints) -> tuple[Groups, Ints] | None:
    """Return the clusters and the row of each, if every cluster has one. `rows` count through both results."""
    if new.groups is None or earlier.groups is None or new.info["groupby"] != earlier.info["groupby"]:
        return None
    names = [*new.groups.names, *earlier.groups.names]
    used = np.unique(rows[rows != MISSING])
    row_of = {names[row]: row for row in used}
    if len(row_of) < len(used):
        return None
    ordered = [name for name in dict.fromkeys([*earlier.groups.names, *new.groups.names]) if name in row_of]
    return Groups(recoded(Groups(rows, names), ordered), ordered), np.array([row_of[name] for name in ordered])


def _evidence(parts: list[tuple[Result, Bools]], *, by_cluster: bool) -> pd.DataFrame | None:
    """Join the evidence on each part's cells. Where the parts have one group, or other columns, the first decides."""
    tables: list[pd.DataFrame] = []
    for result, cells in parts:
        table = result.info.get("evidence")
        if table is None or (tables and list(table) != list(tables[0])):
            continue
        column, rows = "group" if "group" in table else "type", _rows(result)[0][cells]
        rows, sizes = np.unique(rows[rows != MISSING], return_counts=True)
        best = np.array([*result.types, None], dtype=object)[result.calls.best[rows]]
        if result.groups is None or column == "type":
            names = {name: name for name in set(best)}
        elif by_cluster:
            names = {result.groups.names[row]: result.groups.names[row] for row in rows}
        else:  # The largest cluster of each type speaks for it.
            largest = {best[at]: result.groups.names[rows[at]] for at in np.argsort(sizes, kind="stable")}
            names = {cluster: name for name, cluster in largest.items()}
        table = table.assign(**{column: table[column].astype(object).map(names)}).dropna(subset=column)
        tables.append(table[~table[column].isin(tables[0][column])] if tables else table)
    if not tables:
        return None
    joined = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    return joined.astype(dict.fromkeys(joined.select_dtypes(exclude=["number", "bool"]), "category"))

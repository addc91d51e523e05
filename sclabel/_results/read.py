"""The one reader of stored results, which checks that a result still belongs to the cells that hold it.

``uns[key]`` stays as it is whatever happens to the cells. So each cell carries a record of its call in ``obsm``, which
follows it through subsetting and ``concat``, and against which its columns of ``obs`` show later edits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups, as_groups, check_anndata, obs_column
from sclabel._labels.groups import cross_counts, recoded
from sclabel._matrix.storage import is_dask
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.implied import in_full, widened
from sclabel._results.keys import (
    AMBIGUOUS,
    ASSIGNED,
    DOUBLET,
    FORMAT,
    FORMAT_KEY,
    NOVEL,
    RECORD_SUFFIX,
    STATUSES,
    SUFFIXES,
    TOO_FEW_GENES,
    UNKNOWN,
    has_labels,
    is_ours,
)
from sclabel._results.labels import read_types
from sclabel._results.write import Record, columns_checksum
from sclabel._util.messages import suggest
from sclabel._util.typing import Bools, Ints


class StaleResultError(ValueError):
    """What is stored under a key no longer describes the cells."""


@dataclass(frozen=True)
class StoredResult:
    """A result as it stands now. Its rows are the cells or, with `groupby`, the clusters that still have a cell."""

    key: str
    method: str
    groupby: str | None
    types: list[str]
    """The columns of the scores, under the names that the column of best types now gives them."""
    index: pd.Index
    """The names of the rows."""
    rows: Ints
    """Each cell's row, or ``MISSING`` for a cell without a cluster."""
    calls: Calls
    """What the method said of each row. The arrays may be those of the AnnData."""
    status: Ints
    """Each row's position in ``STATUSES``, before any edit."""
    too_few_genes: Bools
    """One for each cell."""
    edits: Groups
    """Each cell's label if it was changed after the run, which may be "Unknown", and otherwise ``MISSING``.

    Its names begin with `types`.
    """
    evidence: pd.DataFrame | None
    is_one_run: bool
    """False after ``concat`` of results with the same method and types, when only the scores still hold."""
    implied: tuple[str, ...] = ()
    """The method's numbers that `calls` lacks, because the result is large and they follow from the scores."""

    def full_calls(self) -> Calls:
        """Return the calls with the `implied` numbers."""
        return in_full(self.calls, self.method) if self.implied else self.calls

    def scores(self, which: str | None = None) -> pd.DataFrame:
        """Return a copy of the scores, or of another of the method's numbers, as rows x types."""
        details = (self.full_calls() if which in self.implied else self.calls).details
        if which is not None and which not in details:
            known = suggest(which, [*self.implied, *details])
            raise KeyError(f"The result {self.key!r} has no numbers called {which!r}. {known}")
        table = widened(self.calls.scores if which is None else details[which]).reshape(len(self.index), -1)
        columns = self.types if table.shape[1] == len(self.types) else [str(which)]
        return pd.DataFrame(table, index=self.index, columns=columns, copy=False)

    def labels(self) -> tuple[Groups, Ints]:
        """Return each row's label, with edits, and its status. A cluster has the label of most of its cells."""
        edits, names = self.edits
        unknown = names.index(UNKNOWN)
        called = np.where(self.status == ASSIGNED, self.calls.best, unknown)
        label = np.where(edits == MISSING, called[self.rows], edits)
        if self.groupby is not None:
            label = cross_counts(Groups(self.rows, list(self.index)), Groups(label, names)).argmax(axis=1)
        return Groups(label, names), np.select([label == called, label == unknown], [self.status, AMBIGUOUS], ASSIGNED)


def read_entry(adata: AnnData, key: str) -> Mapping[str, Any]:
    """Return what sclabel stored in ``uns[key]``, unchecked, or say which keys hold something."""
    check_anndata(adata)
    if not is_ours(adata.uns.get(key)):
        keys = [name for name, entry in adata.uns.items() if is_ours(entry)]
        kept = f"concat drops uns unless uns_merge= is given; adata.obs[{key!r}] still has the labels."
        advice = kept if has_labels(adata, str(key)) else suggest(key, keys)
        raise KeyError(f"adata.uns holds no sclabel result under {key!r}. {advice}")
    if (version := adata.uns[key][FORMAT_KEY]) > FORMAT:
        raise ValueError(f"The result {key!r} has format {version}, and this sclabel reads up to {FORMAT}. Upgrade it.")
    return _loaded(adata.uns[key])


def read_result(adata: AnnData, key: str) -> StoredResult:
    """Return the result under `key` for the cells that `adata` has now, or refuse one that does not describe them."""
    entry = read_entry(adata, key)
    _check_complete(adata, key, entry)
    has_record = key + RECORD_SUFFIX in adata.obsm
    record = _stored_record(adata, key, entry) if has_record else _record_from_obs(adata, key, entry)
    best = as_groups(obs_column(adata, f"{key}_best", "key"))
    types = _present_names(Groups(record.best, list(entry["types"])), best)
    renamed_types = dict(zip(entry["types"], types, strict=True))
    evidence = entry["evidence"].reset_index(drop=True) if "evidence" in entry else None
    if "groupby" in entry:
        clusters = _present_clusters(adata, key, entry, record.cluster)
        kept, first_cells = np.unique(record.cluster, return_index=True)
        kept, first_cells = kept[kept != MISSING], first_cells[kept != MISSING]
        index = pd.Index([clusters[at] for at in kept], name=entry["groupby"])
        rows, table = recoded(Groups(record.cluster, clusters), list(index)), entry["groups"].iloc[kept]
        status, confidence, novelty = (
            recoded(as_groups(table["status"]), STATUSES),
            table["confidence"],
            table["novelty"],
        )
        pairs = np.column_stack([record.best, record.partner])[first_cells]
        scores = entry["scores"][kept]
        details = {name: values[kept] for name, values in entry.get("group_details", {}).items()}
        renamed_groups = dict(zip(table["group"], index, strict=True))
        if evidence is not None and "cluster" in evidence:  # Known cells have none.
            evidence = evidence[evidence["cluster"].isin(["", *renamed_groups])].reset_index(drop=True)
            evidence["cluster"] = pd.Categorical([renamed_groups.get(name, "") for name in evidence["cluster"]])
    else:
        index, rows, status = adata.obs_names, np.arange(adata.n_obs), record.status
        confidence, novelty = (obs_column(adata, f"{key}_{field}", "key") for field in ("confidence", "novelty"))
        pairs, scores = np.column_stack([record.best, record.partner]), np.asarray(adata.obsm[key])
        details = {name: adata.obsm[f"{key}_{name}"] for name in entry["details"] if f"{key}_{name}" in adata.obsm}
        renamed_groups = renamed_types
    calls = Calls(
        scores=scores,
        best=pairs[:, 0],
        confidence=confidence.to_numpy(np.float64, na_value=np.nan),
        novelty=novelty.to_numpy(np.float64, na_value=np.nan),
        ambiguous=status == AMBIGUOUS,
        novel=status == NOVEL,
        details=details,
        doublet=np.where(status[:, None] == DOUBLET, pairs, NO_TYPE),
    )
    return StoredResult(
        key=key,
        method=entry["method"],
        groupby=entry.get("groupby"),
        types=types,
        index=index,
        rows=rows,
        calls=calls,
        status=status,
        too_few_genes=record.status == TOO_FEW_GENES,
        edits=_edits(read_types(adata, key, "key"), record, types),
        evidence=None if evidence is None else _renamed_evidence(evidence, renamed_types, renamed_groups),
        is_one_run=not has_record or bool((record.run == entry.get("run")).all()),
        implied=tuple(entry.get("implied", ())),
    )


def _stale(key: str, reason: str) -> StaleResultError:
    return StaleResultError(
        f"The stored result {key!r} no longer describes these cells: {reason}. Run the method again."
    )


def _check_complete(adata: AnnData, key: str, entry: Mapping[str, Any]) -> None:
    if "details" not in entry and not has_labels(adata, key):
        raise KeyError(f"{key!r} holds tables rather than labels. sl.get.metrics or sl.get.review reads it.")
    by_cluster = {"groupby", "groups", "scores"}
    if lost := {"method", "types", "details", *(by_cluster if by_cluster & set(entry) else ())} - set(entry):
        raise _stale(key, f"adata.uns[{key!r}] has lost its {min(lost)!r}, as after concat of different results")
    if gone := [key + suffix for suffix in SUFFIXES if key + suffix not in adata.obs.columns]:
        raise _stale(key, f"adata.obs[{gone[0]!r}] is gone")
    if "groupby" not in entry and (key not in adata.obsm or adata.obsm[key].shape[1] != len(entry["types"])):
        raise _stale(key, f"adata.obsm[{key!r}] no longer has the scores of its {len(entry['types'])} types")


def _stored_record(adata: AnnData, key: str, entry: Mapping[str, Any]) -> Record:
    # An outer join leaves NaN for cells without a result.
    record = Record(*np.nan_to_num(np.asarray(adata.obsm[key + RECORD_SUFFIX]), nan=MISSING).astype(np.int32).T)
    foreign = record.columns != columns_checksum(entry["method"], entry["types"])
    if "groupby" in entry:
        foreign |= record.run != entry.get("run")
    if foreign.any():
        raise _stale(
            key,
            f"{foreign.sum():,} of {len(foreign):,} cells are not from the run that adata.uns[{key!r}] records, "
            f"as after concat (adata.obs[{key!r}] still has each cell's label)",
        )
    return record


def _record_from_obs(adata: AnnData, key: str, entry: Mapping[str, Any]) -> Record:
    """Rebuild the record of a result that has none, as in format 1, from columns that agree with ``uns``."""
    types, nothing = list(entry["types"]), np.full(adata.n_obs, MISSING)
    named, status = (as_groups(obs_column(adata, f"{key}_{field}", "key")) for field in ("best", "status"))
    best, cluster = recoded(named, types), nothing
    if foreign := set(named.names) - set(types):
        raise _stale(key, f"adata.obs['{key}_best'] has {min(foreign)!r}, which is none of its types")
    if "groupby" in entry:
        table, groupby = entry["groups"], entry["groupby"]
        if groupby not in adata.obs.columns:
            raise _stale(key, f"adata.obs[{groupby!r}] is gone")
        cluster = recoded(as_groups(obs_column(adata, groupby, "groupby")), list(table["group"]))
        expected = [np.append(table[field], 0.0)[cluster] for field in ("confidence", "novelty")]
        expected.append(np.append(recoded(as_groups(table["best"]), types), NO_TYPE)[cluster])
        found = [obs_column(adata, f"{key}_{field}", "key") for field in ("confidence", "novelty")]
        if not np.array_equal(expected, [*found, best], equal_nan=True):
            raise _stale(key, f"the clusters in adata.obs[{groupby!r}] have changed")
    codes = recoded(status, STATUSES)
    return Record(nothing, nothing, cluster, best, nothing, np.where(codes == MISSING, AMBIGUOUS, codes))


def _present_clusters(adata: AnnData, key: str, entry: Mapping[str, Any], codes: Ints) -> list[str]:
    """Return the present name of each stored cluster, having checked that no cell is in another one."""
    names, groupby = list(entry["groups"]["group"]), entry["groupby"]
    if groupby not in adata.obs.columns:
        return names
    now = as_groups(obs_column(adata, groupby, "groupby"))
    if "cells_left_out" in entry:
        now = Groups(np.where(codes == MISSING, MISSING, now.codes), now.names)
    names = _present_names(Groups(codes, names), now)
    if (moved := (recoded(now, names) != codes) | ((codes == MISSING) != (now.codes == MISSING))).any():
        raise _stale(key, f"{moved.sum():,} cells are now in another cluster of adata.obs[{groupby!r}]")
    return names


def _present_names(then: Groups, now: Groups) -> list[str]:
    """Follow renamed categories: a group is renamed if all its cells, and no others, bear a name that no group had."""
    width = len(now.names) + 1
    old, new = np.divmod(np.unique((then.codes.astype(np.int64) + 1) * width + now.codes + 1), width)
    one_to_one = (np.bincount(old)[old] == 1) & (np.bincount(new)[new] == 1) & (old > 0) & (new > 0)
    names, taken = list(then.names), set(then.names)
    for was, has_become in zip(old[one_to_one] - 1, new[one_to_one] - 1, strict=True):
        if now.names[has_become] not in taken:
            names[was] = now.names[has_become]
    return names


def _edits(label: Groups, record: Record, types: list[str]) -> Groups:
    names = list(dict.fromkeys([*types, *label.names, UNKNOWN]))
    now = np.where(label.codes == MISSING, names.index(UNKNOWN), recoded(label, names))
    then = np.where(record.status == ASSIGNED, record.best, names.index(UNKNOWN))
    return Groups(np.where(now == then, MISSING, now), names)


def _renamed_evidence(table: pd.DataFrame, types: dict[str, str], groups: dict[str, str]) -> pd.DataFrame:
    """Return the evidence on the `groups` that remain, under the present names."""
    if "group" in table:
        table = table[table["group"].isin(list(groups))].reset_index(drop=True)
    for column, names in (("type", types), ("group", groups)):
        if column in table:
            table[column] = table[column].astype("category").cat.remove_unused_categories().cat.rename_categories(names)
    return table


def _loaded(value: Any) -> Any:
    """Return an entry with the arrays and tables of a lazily read file in memory."""
    if isinstance(value, dict):
        return {name: _loaded(item) for name, item in value.items()}
    if hasattr(value, "to_memory"):
        return value.to_memory()
    return value.compute() if is_dask(value) else value

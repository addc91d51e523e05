"""The one result of every method: writing it into an AnnData. `read.py` reads it back."""

import functools
import importlib.metadata
import json
import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from sclabel._labels.columns import MISSING, Groups, as_groups, in_memory, obs_column
from sclabel._labels.groups import recoded
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.colors import type_colors
from sclabel._results.keys import (
    AMBIGUOUS,
    ASSIGNED,
    FORMAT,
    FORMAT_KEY,
    NO_TERM,
    RECORD_SUFFIX,
    STATE_SUFFIX,
    STATUSES,
    SUFFIXES,
    TERM_SUFFIX,
    TOO_FEW_GENES,
    UNKNOWN,
    check_key,
    has_labels,
    level_keys,
)
from sclabel._results.labels import call_columns
from sclabel._util.messages import warn
from sclabel._util.typing import Bools, Ints
from sclabel._version import __version__

LABEL_FIELDS = ("label", "best", "confidence", "novelty", "status")
"""The names of a result's ``obs`` columns in tables, in the order of ``SUFFIXES``."""


@dataclass(frozen=True)
class Result:
    """Calls, with all that is stored beside them."""

    calls: Calls
    """One for each cell or, with `groups`, for each cluster."""
    types: Sequence[str]
    info: Mapping[str, Any]
    """For ``uns[key]``: ``method``, ``params``, ``groupby`` with `groups`, and whatever else describes the run."""
    groups: Groups | None = None
    too_few_genes: Bools | None = None
    """One for each cell."""
    edits: Groups | None = None
    """For each cell, a label that the user chose in place of the call, or ``MISSING``."""
    terms: Mapping[str, str] | None = None
    """The Cell Ontology's id for each type."""
    states: Groups | None = None
    """For each cell, a note beside its type, such as that it is cycling."""


class Record(NamedTuple):
    """Each cell's call as it was made: the columns of ``obsm[key + RECORD_SUFFIX]``."""

    run: Ints
    """A checksum of all calls, also in ``uns[key]["run"]``."""
    columns: Ints
    """The `columns_checksum` of the run."""
    cluster: Ints
    """The cell's row of ``uns[key]["groups"]``, or ``MISSING``."""
    best: Ints
    partner: Ints
    """A doublet's other type."""
    status: Ints


def columns_checksum(method: str, types: Sequence[str]) -> int:
    """Return a number that two runs share if their scores have the same meaning, column by column."""
    return _checksum(json.dumps([method, *types]).encode())


def write_result(adata: AnnData, key: str, result: Result) -> None:
    """Store a result, in place of any earlier one under the key."""
    check_key(adata, key)
    calls = result.calls
    entry = {**result.info, "types": list(result.types), "details": [*result.info.get("implied", ()), *calls.details]}
    arrays = {"": calls.scores} | {f"_{name}": _as_table(values) for name, values in calls.details.items()}
    fields, cluster = call_columns(calls), np.full(adata.n_obs, MISSING)
    if result.groups is not None:
        entry |= {"scores": calls.scores, "group_details": dict(calls.details)}
        entry["groups"] = _label_table(result.types, *fields[:-1]).assign(group=result.groups.names).rename(index=str)
        cluster = result.groups.codes
        if (cluster == MISSING).any() and entry.get("groupby") in adata.obs.columns:
            in_cluster = as_groups(obs_column(adata, entry["groupby"], "groupby")).codes != MISSING
            entry["cells_left_out"] = bool(in_cluster[cluster == MISSING].any()) or None
        fields, arrays = _spread_over_cells(fields, cluster), {}
    best, confidence, novelty, status, partner = fields
    if result.too_few_genes is not None:
        status = np.where(result.too_few_genes, TOO_FEW_GENES, status)
    columns = columns_checksum(entry["method"], result.types)
    run = entry["run"] = _checksum(np.array(columns), best, confidence, novelty, cluster, entry.get("scores", b""))
    record = np.broadcast_arrays(run, columns, cluster, best, partner, status)
    arrays[RECORD_SUFFIX] = np.stack(record, axis=1, dtype=np.int32)
    table = _label_table(result.types, best, confidence, novelty, status, result.edits)
    owned = _earlier_arrays(adata, key, list(arrays))
    if foreign := [key + suffix for suffix in arrays if key + suffix in adata.obsm and key + suffix not in owned]:
        raise ValueError(f"key_added={key!r} would overwrite adata.obsm[{foreign[0]!r}]. Choose another key_added.")
    notes = _notes(result, table["label"])
    if not has_labels(adata, key) and (
        taken := [key + suffix for suffix in notes if key + suffix in adata.obs.columns]
    ):
        raise ValueError(f"key_added={key!r} would overwrite adata.obs[{taken[0]!r}]. Choose another key_added.")
    outdated = list(adata.uns.get(key, {}).get("notes", ()))
    entry |= {"notes": list(notes)} if notes else {}
    names = list(dict.fromkeys([*table["best"].cat.categories, *table["label"].cat.categories]))
    colors = dict(zip(names, type_colors(adata, names), strict=True))

    old_levels = level_keys(adata, key)
    write_entry(adata, key, entry)
    for level in old_levels:
        _remove_result(adata, level)
    for name in owned:
        adata.obsm.pop(name, None)
    for suffix, values in arrays.items():
        adata.obsm[key + suffix] = values
    for suffix, field in zip(SUFFIXES, LABEL_FIELDS, strict=True):
        adata.obs[key + suffix] = table[field].array
    for suffix in outdated:
        adata.uns.pop(f"{key}{suffix}_colors", None)
        if suffix not in notes and key + suffix in adata.obs.columns:
            del adata.obs[key + suffix]
    for suffix, column in notes.items():
        adata.obs[key + suffix] = column
    for suffix, field in [("", "label"), ("_best", "best")]:
        adata.uns[f"{key}{suffix}_colors"] = np.array(
            [colors[name] for name in table[field].cat.categories], dtype=object
        )
    adata.uns.pop(f"{key}_status_colors", None)


def write_entry(adata: AnnData, key: str, entry: Mapping[str, Any]) -> None:
    """Store a dictionary in ``uns[key]`` as sclabel's, in a form that survives saving. Call `check_key` first."""
    stored = storable({**entry, FORMAT_KEY: FORMAT, "versions": _versions()})
    make_writable(adata)
    adata.uns[key] = stored


def make_writable(adata: AnnData) -> None:
    """Turn a view into an object of its own, saying so, and load the annotations of a lazily read file."""
    if adata.is_view:
        warn(
            "adata was a view of another AnnData. It is now an object of its own and holds the result; the other one "
            "is unchanged. sl.get.labels returns the labels by cell name. Subset with .copy() to avoid this warning."
        )
        with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
            warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
            adata.obs = in_memory(adata.obs).copy()
    if not isinstance(adata.obs, pd.DataFrame):
        adata.obs, adata.var = in_memory(adata.obs), in_memory(adata.var)


def storable(value: Any) -> Any:
    """Return the value in a form that h5ad and zarr both keep. What they cannot hold is recorded as text.

    A mapping's entries of None are left out, since anndata before 0.11 cannot open a file that holds one.
    """
    if isinstance(value, str | bool | int | float | np.generic | np.ndarray | pd.DataFrame):
        return value
    if isinstance(value, Mapping) and all(isinstance(name, str) and name.isidentifier() for name in value):
        return {name: storable(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple | pd.Index) and all(isinstance(item, str) for item in value):
        return np.array(list(value), dtype=object)
    if isinstance(value, list | tuple) and all(isinstance(item, int | float | np.number) for item in value):
        return np.array(value)
    return json.dumps(value, default=repr, skipkeys=True) if isinstance(value, dict | list | tuple) else repr(value)


def _remove_result(adata: AnnData, key: str) -> None:
    for name in _earlier_arrays(adata, key, []):
        adata.obsm.pop(name, None)
    for suffix in SUFFIXES:
        if key + suffix in adata.obs:
            del adata.obs[key + suffix]
        adata.uns.pop(f"{key}{suffix}_colors", None)
    del adata.uns[key]


def _earlier_arrays(adata: AnnData, key: str, suffixes: list[str]) -> set[str]:
    """Return the names in ``obsm`` that belong to an earlier result under the key."""
    entry = adata.uns.get(key, {})
    if "details" in entry:
        suffixes = [] if "groups" in entry else [f"_{name}" for name in entry["details"]]
    elif not has_labels(adata, key):  # Otherwise concat has dropped the list, and the new names stand in for it.
        suffixes = []
    is_record = np.shape(adata.obsm.get(key + RECORD_SUFFIX))[1:] == (len(Record._fields),)
    return {key + suffix for suffix in ["", *suffixes, *[RECORD_SUFFIX] * is_record]}


def _notes(result: Result, label: pd.Series) -> dict[str, pd.Categorical]:
    """Return the columns that only some results have, by their suffix."""
    notes = {}
    if result.terms is not None:
        codes, terms = pd.factorize(pd.Index([result.terms.get(name, NO_TERM) for name in label.cat.categories]))
        notes[TERM_SUFFIX] = categorical(codes[label.cat.codes], list(terms))
    if result.states is not None:
        notes[STATE_SUFFIX] = categorical(*result.states)
    return notes


def _spread_over_cells(fields: tuple[Any, ...], codes: Ints) -> tuple[Any, ...]:
    without_cluster = (NO_TYPE, 0.0, 0.0, AMBIGUOUS, NO_TYPE)
    return tuple(
        np.where(codes == MISSING, fill, values[codes]) for values, fill in zip(fields, without_cluster, strict=True)
    )


def _label_table(
    types: Sequence[str], best: Ints, confidence: Any, novelty: Any, status: Ints, edits: Groups | None = None
) -> pd.DataFrame:
    """Return the columns of a result. Only the types that occur are categories, which keeps legends short."""
    names = [*dict.fromkeys(name for name in [*types, *(edits.names if edits else ())] if name != UNKNOWN), UNKNOWN]
    label = recoded(Groups(np.where(status == ASSIGNED, best, len(types)), [*types, UNKNOWN]), names)
    if edits is not None:
        chosen = recoded(edits, names)
        label = np.where(chosen == MISSING, label, chosen)
        status = np.select([chosen == MISSING, chosen == len(names) - 1], [status, AMBIGUOUS], ASSIGNED)
    columns = (
        categorical(label, names),
        categorical(best, types),
        confidence.astype(np.float64),
        novelty.astype(np.float64),
        pd.Categorical.from_codes(status, STATUSES),
    )
    return pd.DataFrame(dict(zip(LABEL_FIELDS, columns, strict=True)))


def categorical(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    """Return a column whose categories are the names that occur."""
    used = np.bincount(codes.astype(np.intp) + 1, minlength=len(names) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used) - 1, NO_TYPE)
    return pd.Categorical.from_codes(renumbered[codes], [name for name, keep in zip(names, used, strict=True) if keep])


def _checksum(*parts: Any) -> int:
    """Return a number of 24 bits, which even float32 holds exactly."""
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(np.asarray(part).tobytes(), checksum)
    return checksum >> 8


def _as_table(values: Any) -> Any:
    return values[:, None] if values.ndim == 1 else values


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("anndata", "numba", "numpy", "scipy")}
    return {"sclabel": __version__, **libraries}

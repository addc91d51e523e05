"""The one result of every method: writing it into an AnnData, and reading it back."""

import functools
import importlib.metadata
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from sclabel._core.calls import NO_TYPE, Bools, Calls, Ints
from sclabel._core.colors import type_colors
from sclabel._core.columns import MISSING, Groups, check_anndata, in_memory
from sclabel._core.keys import FORMAT, FORMAT_KEY, STATUSES, SUFFIXES, UNKNOWN, check_key, is_ours
from sclabel._core.messages import suggest, warn
from sclabel._core.storage import is_dask
from sclabel._version import __version__

_ASSIGNED, _AMBIGUOUS, _NOVEL, _TOO_FEW_GENES, _DOUBLET = range(len(STATUSES))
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


def write_result(adata: AnnData, key: str, result: Result) -> None:
    """Store a result, in place of any earlier one under the key."""
    check_key(adata, key)
    calls = result.calls
    if calls.doublet is not None:
        calls = replace(calls, details={**calls.details, "partner": calls.leading_types()[1]})
    entry = {**result.info, "types": list(result.types), "details": list(calls.details)}
    arrays = {"": calls.scores} | {f"_{name}": _as_table(values) for name, values in calls.details.items()}
    fields = _fields(calls)
    if result.groups is not None:
        entry |= {"scores": calls.scores, "group_details": dict(calls.details)}
        entry["groups"] = _label_table(result.types, *fields).assign(group=result.groups.names).rename(index=str)
        fields, arrays = _spread_over_cells(fields, result.groups.codes), {}
    best, confidence, novelty, status = fields
    if result.too_few_genes is not None:
        status = np.where(result.too_few_genes, _TOO_FEW_GENES, status)
    table = _label_table(result.types, best, confidence, novelty, status)
    earlier = adata.uns[key].get("details", []) if key in adata.uns and "groups" not in adata.uns[key] else []
    owned = {key, *(f"{key}_{name}" for name in earlier)}
    if foreign := [key + suffix for suffix in arrays if key + suffix in adata.obsm and key + suffix not in owned]:
        raise ValueError(f"key_added={key!r} would overwrite adata.obsm[{foreign[0]!r}]. Choose another key_added.")
    names = list(table["best"].cat.categories)
    colors = dict(zip([*names, UNKNOWN], type_colors(adata, [*names, UNKNOWN]), strict=True))

    write_entry(adata, key, entry)
    for name in owned:
        adata.obsm.pop(name, None)
    for suffix, values in arrays.items():
        adata.obsm[key + suffix] = values
    for suffix, field in zip(SUFFIXES, LABEL_FIELDS, strict=True):
        adata.obs[key + suffix] = table[field].array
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


def read_entry(adata: AnnData, key: str) -> Mapping[str, Any]:
    """Return what sclabel stored in ``uns[key]``, or say which keys hold something."""
    check_anndata(adata)
    if not is_ours(adata.uns.get(key)):
        keys = [name for name, entry in adata.uns.items() if is_ours(entry)]
        raise KeyError(f"adata.uns holds no sclabel result under {key!r}. {suggest(key, keys)}")
    if (version := adata.uns[key][FORMAT_KEY]) > FORMAT:
        raise ValueError(f"The result {key!r} has format {version}, and this sclabel reads up to {FORMAT}. Upgrade it.")
    return _loaded(adata.uns[key])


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
    """Return the value in a form that h5ad and zarr both keep. What they cannot hold is recorded as text."""
    if value is None or isinstance(value, str | bool | int | float | np.generic | np.ndarray | pd.DataFrame):
        return value
    if isinstance(value, Mapping) and all(isinstance(name, str) and name.isidentifier() for name in value):
        return {name: storable(item) for name, item in value.items()}
    if isinstance(value, list | tuple | pd.Index) and all(isinstance(item, str) for item in value):
        return np.array(list(value), dtype=object)
    if isinstance(value, list | tuple) and all(isinstance(item, int | float | np.number) for item in value):
        return np.array(value)
    return json.dumps(value, default=repr, skipkeys=True) if isinstance(value, dict | list | tuple) else repr(value)


def _loaded(value: Any) -> Any:
    """Return an entry with the arrays and tables of a lazily read file in memory."""
    if isinstance(value, dict):
        return {name: _loaded(item) for name, item in value.items()}
    if hasattr(value, "to_memory"):
        return value.to_memory()
    return value.compute() if is_dask(value) else value


def _fields(calls: Calls) -> tuple[Any, ...]:
    """Return best, confidence, novelty and status for each row."""
    no_evidence = calls.best == NO_TYPE
    status = np.select([calls.is_doublet, calls.novel, calls.abstains], [_DOUBLET, _NOVEL, _AMBIGUOUS], _ASSIGNED)
    return calls.leading_types()[0], np.where(no_evidence, 0, calls.confidence.clip(0, 1)), calls.novelty, status


def _spread_over_cells(fields: tuple[Any, ...], codes: Ints) -> tuple[Any, ...]:
    without_cluster = (NO_TYPE, 0.0, 0.0, _AMBIGUOUS)
    return tuple(
        np.where(codes == MISSING, fill, values[codes]) for values, fill in zip(fields, without_cluster, strict=True)
    )


def _label_table(types: Sequence[str], best: Ints, confidence: Any, novelty: Any, status: Ints) -> pd.DataFrame:
    """Return the columns of a result. Only the types that occur are categories, which keeps legends short."""
    label = np.where(status == _ASSIGNED, best, len(types))
    columns = (
        _categorical(label, [*types, UNKNOWN]),
        _categorical(best, types),
        confidence.astype(np.float64),
        novelty.astype(np.float64),
        pd.Categorical.from_codes(status, STATUSES),
    )
    return pd.DataFrame(dict(zip(LABEL_FIELDS, columns, strict=True)))


def _categorical(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    used = np.bincount(codes.astype(np.intp) + 1, minlength=len(names) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used) - 1, NO_TYPE)
    return pd.Categorical.from_codes(renumbered[codes], [name for name, keep in zip(names, used, strict=True) if keep])


def _as_table(values: Any) -> Any:
    return values[:, None] if values.ndim == 1 else values


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("anndata", "numba", "numpy", "scipy")}
    return {"sclabel": __version__, **libraries}

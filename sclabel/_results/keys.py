"""The names under which results are stored, and the check that storing one destroys nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from sclabel._labels.columns import check_anndata, obs_column

UNKNOWN = "Unknown"
STATUSES = ("assigned", "ambiguous", "novel", "too_few_genes", "doublet")
ASSIGNED, AMBIGUOUS, NOVEL, TOO_FEW_GENES, DOUBLET = range(len(STATUSES))
SUFFIXES = ("", "_best", "_confidence", "_novelty", "_status")
"""A result's columns in ``obs`` are its key with each of these."""
TERM_SUFFIX, STATE_SUFFIX = BUILTIN_SUFFIXES = "_ontology_id", "_state"
"""Two more, which a result of the built-in types has."""
NO_TERM = "unknown"
RECORD_SUFFIX = "_record"
"""After its key, names the array in ``obsm`` that ties each cell to the run that labelled it."""

FORMAT_KEY = "sclabel_format"
"""Marks an entry of ``uns`` as sclabel's, and holds the version of its layout."""
FORMAT = 2


def is_ours(entry: Any) -> bool:
    """Whether an entry of ``uns`` was written by sclabel."""
    return isinstance(entry, Mapping) and FORMAT_KEY in entry


def has_labels(adata: AnnData, key: str) -> bool:
    """Whether the columns under `key` are a result, which holds even after ``concat`` has dropped ``uns``."""
    if not all(key + suffix in adata.obs.columns for suffix in SUFFIXES[1:]):
        return False
    if key + RECORD_SUFFIX in adata.obsm:
        return True
    return set(obs_column(adata, f"{key}_status", "key").dropna().unique()) <= set(STATUSES)


def level_keys(adata: AnnData, key: str) -> list[str]:
    """Return the keys of the results that were written with this one for its levels, and still stand."""
    listed = adata.uns[key].get("levels", ()) if is_ours(adata.uns.get(key)) else ()
    standing = (str(name) for name in np.asarray(listed) if is_ours(adata.uns.get(name)) and has_labels(adata, name))
    return [name for name in standing if adata.uns[name].get("params", {}).get("key") == key]


def check_name(adata: AnnData, key: str) -> None:
    """Refuse a key that cannot be saved, and an object that cannot hold it."""
    check_anndata(adata)
    if not isinstance(key, str) or "/" in key or key.strip() in ("", ".", "..", "_index"):
        raise ValueError(f"key_added={key!r} cannot be saved in h5ad or zarr. Use a name without '/'.")
    if adata.is_view and adata.isbacked:
        raise ValueError("A view of a backed file cannot hold a result. Pass adata.to_memory(), or all cells.")


def check_key(adata: AnnData, key: str, *, labels: bool = True) -> None:
    """Refuse, before any work, a bad key or one that would overwrite what sclabel did not write.

    With ``labels=False`` the key is for a table in ``uns`` alone.
    """
    check_name(adata, key)
    ours = has_labels(adata, key)
    foreign = [f"uns[{key!r}]"] * (key in adata.uns and not is_ours(adata.uns[key]))
    if labels and not ours:
        stale = is_ours(adata.uns.get(key)) and "types" in adata.uns[key]
        foreign += [f"obs[{key + suffix!r}]" for suffix in SUFFIXES if key + suffix in adata.obs.columns]
        foreign += [f"obsm[{key!r}]"] * (key in adata.obsm and not stale)
    if foreign:
        raise ValueError(
            f"key_added={key!r} would overwrite adata.{foreign[0]}, which is not an earlier result under that key. "
            "Choose another key_added, or delete it first."
        )
    if ours and not labels:
        raise ValueError(f"key_added={key!r} would overwrite the labels stored under it. Choose another key_added.")

"""Reading columns of ``obs`` as codes and names."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._util.messages import quoted, suggest
from sclabel._util.typing import Ints

MISSING = -1
_CONTAINERS = {"MuData": ("mod", "modality of RNA"), "SpatialData": ("tables", "table of cells")}


class Groups(NamedTuple):
    """A column as positions in a list of names."""

    codes: Ints
    """Each row's position in `names`, or ``MISSING``."""
    names: list[str]
    """The values that occur, as text, in the column's own order."""


def check_anndata(adata: object, argument: str = "adata") -> None:
    """Refuse anything but an AnnData with cells."""
    if not isinstance(adata, AnnData):
        _refuse_container(adata, argument)
        hint = "Read a file with scanpy or anndata first, or wrap a cells x genes table in anndata.AnnData()."
        raise TypeError(f"{argument} must be an AnnData, not a {type(adata).__name__}. {hint}")
    if not adata.n_obs:
        raise ValueError(f"{argument} has no cells.")


def _refuse_container(container: Any, argument: str) -> None:
    """Say which part of a MuData or SpatialData to pass, without importing either package."""
    kinds = {kind.__name__ for kind in type(container).__mro__}
    for kind, (attribute, wanted) in _CONTAINERS.items():
        if kind in kinds:
            parts = list(getattr(container, attribute))
            likely = [name for name in parts if re.search("rna|gex|expr", name, re.IGNORECASE)] or parts
            advice = (
                f"Pass the {wanted}, as in {argument}.{attribute}[{likely[0]!r}]" if parts else f"It has no {wanted}"
            )
            among = f"; it has {quoted(parts)}" * (len(parts) > 1)
            raise TypeError(f"{argument} is a {kind}, and sclabel takes one AnnData. {advice}{among}.")


def in_memory(frame: Any) -> pd.DataFrame:
    """Return ``obs`` or ``var`` as a pandas table, also from a lazily read file."""
    return frame if isinstance(frame, pd.DataFrame) else frame.to_memory()


def obs_column(adata: AnnData, name: str, argument: str, owner: str = "adata") -> pd.Series:
    """Return the column that `argument` names, or say which names are nearest."""
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be the name of a column of {owner}.obs, not a {type(name).__name__}.")
    if name not in adata.obs.columns:
        raise KeyError(f"{argument}={name!r} is not a column of {owner}.obs. {suggest(name, adata.obs.columns)}")
    return in_memory(adata.obs[[name]])[name]


def obs_groups(adata: AnnData, name: str, argument: str, owner: str = "adata") -> Groups:
    """Return a column of clusters, batches or labels, which must hold at least one value."""
    groups = as_groups(obs_column(adata, name, argument, owner))
    if not groups.names:
        raise ValueError(f"{argument}={name!r} is missing for every cell of {owner}.")
    return groups


def as_groups(values: Any) -> Groups:
    """Turn any values into groups. Unused categories go, and blank or missing values are ``MISSING``."""
    column = pd.Categorical(values)
    counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]
    texts = [label_text(value) if count else None for value, count in zip(column.categories, counts, strict=True)]
    codes, names = pd.factorize(np.array([*texts, None], dtype=object))  # Code -1 indexes the last entry.
    return Groups(codes[column.codes], names.tolist())


def label_text(value: object) -> str | None:
    """Return a label as text, or None if it is blank."""
    # Whole numbers become floats in a column with missing values; type 3 must not turn into "3.0".
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
    return text if text.strip() else None

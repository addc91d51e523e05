"""The labels of cells as arrays, from one of our results or from a plain column that another tool wrote."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._core.calls import Bools, Calls, Floats, Ints
from sclabel._core.columns import MISSING, Groups, as_groups, check_anndata, obs_column
from sclabel._core.keys import has_labels

Rename = Mapping[str, str | None] | None
"""The name to use for each other spelling of a type; ``None`` makes it no type at all."""

_PLACEHOLDERS = re.compile(
    r"[\s_.?<(\[-]*(|unknown|un(assigned|label+ed|annotated|classified|determined|identified|defined)|n/?a|n\.a|nan|none|null"
    r"|not[ _](assigned|applicable|available|annotated))[\s_.?>)\]]*",
    re.IGNORECASE,
)
"""What people and tools write in place of a type."""


@dataclass(frozen=True)
class Labels:
    """One entry for each cell."""

    label: Groups
    """``MISSING`` where the method abstains."""
    best: Groups
    confidence: Floats
    """NaN for a plain column, as is the novelty."""
    novelty: Floats
    novel: Bools
    too_few_genes: Bools
    doublet: Bools

    @staticmethod
    def of(calls: Calls, too_few_genes: Bools, types: Sequence[str]) -> "Labels":
        """Return the labels that storing these calls would give."""
        label = np.where(calls.abstains | too_few_genes, MISSING, calls.best)
        confidence = np.where(calls.best == MISSING, 0, calls.confidence.clip(0, 1))
        groups = Groups(label, list(types)), Groups(calls.leading_types()[0], list(types))
        novel, doublet = calls.novel & ~calls.is_doublet & ~too_few_genes, calls.is_doublet & ~too_few_genes
        return Labels(*groups, confidence, calls.novelty, novel, too_few_genes, doublet)

    @staticmethod
    def joined(parts: list["Labels"], types: list[str]) -> "Labels":
        """Return the labels of all `parts`, one after the other, as positions in `types`."""
        label = Groups(np.concatenate([recoded(part.label, types) for part in parts]), types)
        best = Groups(np.concatenate([recoded(part.best, types) for part in parts]), types)
        rest = ([getattr(part, field.name) for part in parts] for field in fields(Labels)[2:])
        return Labels(label, best, *map(np.concatenate, rest))

    def renamed(self, rename: Rename) -> "Labels":
        """Return the labels under other names."""
        return replace(self, label=renamed(self.label, rename), best=renamed(self.best, rename))


def read_labels(adata: AnnData, key: str, argument: str) -> Labels:
    """Return the labels in ``obs[key]``, with the rest of the result if it is one."""
    check_anndata(adata)
    label = read_types(adata, key, argument)
    if not has_labels(adata, key):
        nothing, never = np.full(adata.n_obs, np.nan), np.zeros(adata.n_obs, dtype=bool)
        return Labels(label, label, nothing, nothing, never, never, never)
    best, confidence, novelty, status = (
        obs_column(adata, f"{key}_{field}", argument) for field in ("best", "confidence", "novelty", "status")
    )
    unnamed = label.codes == MISSING  # A label given by hand overrules the reason why the method gave none.
    return Labels(
        label,
        as_groups(best),
        confidence.to_numpy(np.float64, na_value=np.nan),
        novelty.to_numpy(np.float64, na_value=np.nan),
        status.isin(["novel"]).to_numpy() & unnamed,
        status.isin(["too_few_genes"]).to_numpy() & unnamed,
        status.isin(["doublet"]).to_numpy() & unnamed,
    )


def is_placeholder(name: str) -> bool:
    """Whether a name stands for no label at all. Such a name is never a type."""
    return _PLACEHOLDERS.fullmatch(name) is not None


def read_types(adata: AnnData, column: str, argument: str) -> Groups:
    """Return a column of type names, in which placeholders are ``MISSING``."""
    return renamed(label_column(adata, column, argument), {})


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


def renamed(groups: Groups, rename: Rename) -> Groups:
    """Return the groups under other names. Those that get the same name merge, and placeholders go."""
    if rename is None:
        return groups
    if not isinstance(rename, Mapping) or not all(new is None or isinstance(new, str) for new in rename.values()):
        raise TypeError("rename must map each old name to one new name, as in {'B': 'B cell'}.")
    spellings = {str(old): new for old, new in rename.items()}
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

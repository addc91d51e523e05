"""The labels of cells as arrays, from one of our results or from a plain column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups, as_groups, check_anndata, obs_column
from sclabel._labels.groups import Rename, label_column, recoded, renamed
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.keys import AMBIGUOUS, ASSIGNED, DOUBLET, NOVEL, TOO_FEW_GENES, has_labels
from sclabel._util.typing import Bools, Floats, Ints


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
        best, confidence, novelty, status, _ = call_columns(calls)
        status = np.where(too_few_genes, TOO_FEW_GENES, status)
        groups = Groups(np.where(status == ASSIGNED, best, MISSING), list(types)), Groups(best, list(types))
        return Labels(*groups, confidence, novelty, status == NOVEL, too_few_genes, status == DOUBLET)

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


def call_columns(calls: Calls) -> tuple[Ints, Floats, Floats, Ints, Ints]:
    """Return each row's best type, confidence, novelty, status and, for a doublet, its other type."""
    status = np.select([calls.is_doublet, calls.novel, calls.abstains], [DOUBLET, NOVEL, AMBIGUOUS], ASSIGNED)
    best, partner = calls.leading_types()
    return best, np.where(best == NO_TYPE, 0, calls.confidence.clip(0, 1)), calls.novelty, status, partner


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


def read_types(adata: AnnData, column: str, argument: str) -> Groups:
    """Return a column of type names, in which placeholders are ``MISSING``."""
    return renamed(label_column(adata, column, argument), {})

"""What a report is about: the result, its clusters and its samples, found in the AnnData where none is named."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import Groups, check_anndata, obs_column, obs_groups
from sclabel._labels.groups import recoded
from sclabel._report.colors import distinct_colors
from sclabel._results.keys import (
    AMBIGUOUS,
    ASSIGNED,
    DOUBLET,
    NOVEL,
    STATUSES,
    TOO_FEW_GENES,
    UNKNOWN,
    has_labels,
    is_ours,
    level_keys,
)
from sclabel._results.labels import Labels, read_labels
from sclabel._results.read import read_entry
from sclabel._util.messages import notify, quoted
from sclabel._util.typing import Bools, Ints

OF_EACH = 150
"""The cells that each label, cluster and sample keeps in a sample of cells, as far as its size allows."""
_CLUSTERS = (
    r"leiden|louvain|seurat_clusters|clusters?|graphclust",
    r"(leiden|louvain)[_.]?(r|res|resolution)?[_.]?[\d._]+|\w+_snn_res\.[\d.]+",
)
_SAMPLES = (r"sample([_.]?(id|name))?", r"orig\.ident|library([_.]?id)?|batch")


@dataclass(frozen=True)
class Subject:
    """A result, and the columns by which it is summed up."""

    adata: AnnData
    key: str
    entry: Mapping[str, Any]
    """``uns[key]``, which is empty for another tool's labels."""
    origin: Mapping[str, Any]
    """The same or, for labels that a review corrected, the entry of the result that it started from."""
    labels: Labels
    types: Groups
    """Each cell's label. The commonest type comes first, and Unknown last."""
    colors: dict[str, str]
    counted: Bools
    """The rows that count as cells: all, unless the matrix had empty droplets."""
    groupby: str
    """The key itself where there are no clusters."""
    clusters: Groups
    sample_key: str | None
    samples: Groups | None

    @property
    def has_clusters(self) -> bool:
        """Whether the cards are of clusters, rather than of labels."""
        return self.groupby != self.key

    def sample(self, among: Bools, most: int) -> Ints:
        """Return up to `most` ascending rows: first some of each label, cluster and sample, and then any."""
        if len(rows := np.flatnonzero(among)) <= most:
            return rows
        rows = np.random.default_rng(0).permutation(rows)
        columns = [pd.Series(groups.codes[rows]) for groups in (self.types, self.clusters, self.samples) if groups]
        ranks = np.min([codes.groupby(codes).cumcount() for codes in columns], axis=0)
        return np.sort(rows[np.argsort(np.minimum(ranks, OF_EACH), kind="stable")[:most]])

    @functools.cached_property
    def is_edited(self) -> Bools:
        """Which cells have a name that the method did not give them."""
        label = self.labels.label
        if not has_labels(self.adata, self.key):
            return np.zeros(len(label.codes), dtype=bool)
        was_named = (obs_column(self.adata, f"{self.key}_status", "key") == STATUSES[ASSIGNED]).to_numpy()
        return (label.codes >= 0) & (~was_named | (recoded(self.labels.best, label.names) != label.codes))

    @functools.cached_property
    def status(self) -> Ints:
        """Each cell's position in ``STATUSES``, after any edits."""
        reasons = [self.labels.label.codes >= 0, self.labels.too_few_genes, self.labels.doublet, self.labels.novel]
        return np.select(reasons, [ASSIGNED, TOO_FEW_GENES, DOUBLET, NOVEL], AMBIGUOUS)


def find_subject(
    adata: AnnData, key: str | None, groupby: str | None, sample_key: str | Literal[False] | None
) -> Subject:
    """Read the result, and fill in the columns that are not named."""
    check_anndata(adata)
    key = _last_result(adata) if key is None else key
    labels = read_labels(adata, key, "key")
    check_few_types(f"key={key!r}", labels.label.names)
    entry = read_entry(adata, key) if is_ours(adata.uns.get(key)) and has_labels(adata, key) else {}

    origin, reviewed = entry, entry["params"] if entry.get("method") == "review" else {}
    if reviewed:
        origin = read_entry(adata, reviewed["key"]) if is_ours(adata.uns.get(reviewed["key"])) else {}

    if groupby is None:
        used = [reviewed.get("groupby"), entry.get("groupby")]
        groupby = _first_present(adata, used) or find_clusters(adata) or key
    clusters = obs_groups(adata, groupby, "groupby")
    check_few_types(f"groupby={groupby!r}", clusters.names)
    if sample_key is None:
        used = [origin.get("params", {}).get("batch_key"), origin.get("samples")]
        sample_key = _first_present(adata, used) or find_sample_column(adata)
    samples = obs_groups(adata, sample_key, "sample_key") if sample_key else None
    if samples is not None:
        check_few_types(f"sample_key={sample_key!r}", samples.names)

    codes, names = labels.label
    names = [names[at] for at in np.argsort(-np.bincount(codes[codes >= 0], minlength=len(names)), kind="stable")]
    types = Groups(recoded(labels.label, names) % (len(names) + 1), [*names, UNKNOWN])
    has_droplets = origin.get("n_empty_droplets", 0) > 0 and not labels.too_few_genes.all()
    return Subject(
        adata=adata,
        key=key,
        entry=entry,
        origin=origin,
        labels=labels,
        types=types,
        colors=distinct_colors(names),
        counted=~(labels.too_few_genes & has_droplets),
        groupby=groupby,
        clusters=clusters,
        sample_key=sample_key or None,
        samples=samples if samples is not None and len(samples.names) > 1 else None,
    )


def find_clusters(adata: AnnData) -> str | None:
    """Return the column in which scanpy, Seurat or Cell Ranger would have put clusters, if there is one."""
    return _column_like(adata, _CLUSTERS)


def find_sample_column(adata: AnnData) -> str | None:
    """Return a column that is named as one of samples. Donors and patients are shown only when asked for."""
    return _column_like(adata, _SAMPLES)


def _first_present(adata: AnnData, names: list[Any]) -> str | None:
    return next((name for name in names if name in adata.obs.columns), None)


def _column_like(adata: AnnData, patterns: tuple[str, ...]) -> str | None:
    names = [name for name in adata.obs.columns if isinstance(name, str)]
    return next((name for pattern in patterns for name in names if re.fullmatch(pattern, name, re.IGNORECASE)), None)


def _last_result(adata: AnnData) -> str:
    keys = [name for name in adata.obs.columns if isinstance(name, str) and has_labels(adata, name)]
    levels = {level for key in keys for level in level_keys(adata, key)}
    keys = [key for key in keys if key not in levels]
    if not keys:
        raise KeyError(
            "There are no labels from sclabel to report on. Label the cells first, or name another tool's column as "
            f"the key. The columns: {quoted(adata.obs.columns, 12)}."
        )
    if len(keys) > 1:
        notify(f"The report is on {keys[-1]!r}, the last of the results {quoted(keys)}. The key chooses another.")
    return keys[-1]

"""What the labels of its cells say about each cluster, and which clusters deserve a second look."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._curation.marker_check import marker_support
from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups, obs_groups
from sclabel._labels.groups import cross_counts, recoded
from sclabel._markers.convert import MarkersLike
from sclabel._results.colors import type_colors
from sclabel._results.keys import UNKNOWN, check_key
from sclabel._results.labels import Labels, read_labels
from sclabel._results.summaries import sources
from sclabel._results.write import write_entry
from sclabel._util.messages import suggest
from sclabel._util.typing import Bools, Ints, Orthologs
from sclabel._workflows.annotate import prepare

_NOTABLE = 0.25
"""A cluster is flagged when this share of its cells is unknown, is doublets, or has other labels than the cluster's."""
_FEWEST_RARE = 3
"""One or two cells of another type are stray errors."""
_RARE_SHARE = 0.1
"""A type that leads no cluster is flagged wherever this share of its cells lies, and any type where half do."""


def run_review(
    adata: AnnData,
    key: str,
    groupby: str,
    markers: MarkersLike | None,
    *,
    override: Mapping[Any, str] | None,
    layer: str | None,
    orthologs: Orthologs,
    key_added: str,
    n_jobs: int | None,
) -> None:
    """Summarise each cluster, check its markers, and store the table and any overridden labels."""
    check_key(adata, key_added, labels=False)
    labels, clusters = read_labels(adata, key, "key"), obs_groups(adata, groupby, "groupby")
    check_few_types(f"key={key!r}", labels.label.names)
    check_few_types(f"groupby={groupby!r}", clusters.names)
    owns_column = bool(adata.uns.get(key_added, {}).get("has_column", False))
    if override is not None and key_added in adata.obs.columns and (not owns_column or key_added in (key, groupby)):
        raise ValueError(f"key_added={key_added!r} would overwrite adata.obs[{key_added!r}]. Choose another key_added.")
    chosen = _overrides({} if override is None else override, clusters, groupby)

    table, composition = summarise(clusters, labels)
    contradicted = np.zeros(len(table), dtype=bool)
    if markers is not None:
        prepared = prepare(
            adata, markers, groupby=groupby, layer=layer, orthologs=orthologs, n_jobs=n_jobs, rescale=True
        )
        named = table["label"].where(table["label"] != UNKNOWN, table["best"])
        support = marker_support(prepared.blocks, clusters, list(named))
        contradicted = support.pop("objects").to_numpy()
        table = table.join(support)
    table = doubtful_first(table.assign(override=chosen), contradicted)

    entry: dict[str, Any] = {"method": "review", "params": {"key": key, "groupby": groupby, "layer": layer}}
    entry |= {"clusters": table, "composition": composition, "has_column": owns_column or override is not None}
    write_entry(adata, key_added, entry | {"sources": sources(adata, [key], groupby)})
    if override is not None:
        column = _overridden(labels.label, clusters, chosen)
        colors = type_colors(adata, column.categories, prefer=key)
        adata.obs[key_added], adata.uns[f"{key_added}_colors"] = column, np.array(colors, dtype=object)


def summarise(clusters: Groups, labels: Labels) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each cluster, and one for each label that occurs in each."""
    names = np.array([*labels.label.names, UNKNOWN], dtype=object)
    counts = cross_counts(clusters, labels.label)
    sizes, rows = counts.sum(axis=1), np.arange(len(counts))
    shares, leading = counts / sizes[:, None], counts.argmax(axis=1)
    rivals = counts.copy()
    rivals[rows, leading] = rivals[:, -1] = 0
    runner_up, best = _commonest(rivals, labels.label), _commonest(cross_counts(clusters, labels.best), labels.best)
    clustered = clusters.codes != MISSING
    rare = [np.flatnonzero(row) for row in _rare(rivals, counts, leading)]
    table = pd.DataFrame(
        {
            "n_cells": sizes,
            "label": names[leading],
            "agreement": shares[rows, leading],
            "runner_up": runner_up,
            "runner_up_share": rivals.max(axis=1) / sizes,
            "unknown": shares[:, -1],
            "doublet": np.bincount(clusters.codes[clustered], labels.doublet[clustered]) / sizes,
            "best": best,
            "confidence": np.bincount(clusters.codes[clustered], labels.confidence[clustered]) / sizes,
            "rare_types": [", ".join(f"{names[at]} ({counts[row, at]})" for at in rare[row]) for row in rows],
        },
        index=pd.Index(clusters.names, name="cluster"),
    )
    pairs = np.nonzero(counts)
    composition = {"cluster": table.index[pairs[0]], "label": names[pairs[1]]}
    return table, pd.DataFrame(composition | {"n_cells": counts[pairs], "share": shares[pairs]})


def doubtful_first(table: pd.DataFrame, contradicted: Bools) -> pd.DataFrame:
    """Add the flags and the doubt, and sort by them. `contradicted` marks the labels that the markers speak against."""
    backed = table["agreement"].where(table["label"] != UNKNOWN, 0)
    flags = pd.DataFrame(
        {
            "unknown": (table["unknown"] >= _NOTABLE) | (table["label"] == UNKNOWN),
            "doublets": table["doublet"] >= _NOTABLE,
            "mixed": (1 - table["agreement"] - table["unknown"] >= _NOTABLE) & (table["label"] != UNKNOWN),
            "rare type": table["rare_types"] != "",
            "markers": contradicted,
        }
    )
    table = table.assign(doubt=1 - backed * table["confidence"].fillna(1))
    table.insert(2, "flags", [", ".join(flags.columns[row]) for row in flags.to_numpy()])
    return table.iloc[np.lexsort((-table["doubt"], ~flags.any(axis=1)))]


def _commonest(counts: Ints, labels: Groups) -> list[str]:
    """Return each row's commonest type, or nothing where it has none."""
    return [labels.names[row.argmax()] if row.any() else "" for row in counts[:, :-1]]


def _rare(rivals: Ints, counts: Ints, leading: Ints) -> Bools:
    """Return clusters x labels: the types that a vote within each cluster would erase, or mostly erase."""
    leads_somewhere = np.isin(np.arange(counts.shape[1]), leading)
    return rivals >= np.maximum(_FEWEST_RARE, counts.sum(axis=0) * np.where(leads_somewhere, 0.5, _RARE_SHARE))


def _overrides(override: Mapping[Any, str], clusters: Groups, groupby: str) -> list[str]:
    """Return the label chosen for each cluster, or nothing."""
    if not isinstance(override, Mapping) or not all(isinstance(new, str) and new.strip() for new in override.values()):
        raise TypeError("override must map each cluster to the name of its label, as in {'3': 'NK cell'}.")
    chosen = {str(cluster): new for cluster, new in override.items()}
    for cluster in chosen:
        if cluster not in clusters.names:
            raise KeyError(
                f"override names {cluster!r}, not a cluster of {groupby!r}. {suggest(cluster, clusters.names)}"
            )
    return [chosen.get(cluster, "") for cluster in clusters.names]


def _overridden(label: Groups, clusters: Groups, chosen: list[str]) -> pd.Categorical:
    names = [*sorted({*label.names, *chosen} - {"", UNKNOWN}), UNKNOWN]
    own, imposed = recoded(label, names) % len(names), recoded(Groups(clusters.codes, chosen), names)
    return pd.Categorical.from_codes(np.where(imposed >= 0, imposed, own), names).remove_unused_categories()

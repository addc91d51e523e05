"""What the labels of its cells say about each cluster, and which clusters deserve a second look."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._curation.corrected import check_review_key, write_corrected
from sclabel._curation.marker_check import marker_support
from sclabel._curation.overrides import OverrideLike, read_overrides
from sclabel._curation.suggestions import suggestions
from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups, obs_groups
from sclabel._labels.groups import cross_counts, recoded
from sclabel._labels.joining import join_names
from sclabel._markers.convert import MarkersLike
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import Labels, read_labels
from sclabel._results.read import read_entry
from sclabel._results.summaries import sources
from sclabel._results.write import write_entry
from sclabel._util.typing import Bools, Ints
from sclabel._workflows.annotate import prepare
from sclabel._workflows.builtin import Request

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
    override: OverrideLike | None,
    fill: bool,
    request: Request,
    key_added: str,
) -> None:
    """Summarise each cluster, check its markers, suggest a type, and store the table and any corrected labels."""
    corrects = fill or override is not None
    check_review_key(adata, key_added, (key, groupby), corrects=corrects)
    labels, clusters = read_labels(adata, key, "key"), obs_groups(adata, groupby, "groupby")
    check_few_types(f"key={key!r}", labels.label.names)
    check_few_types(f"groupby={groupby!r}", clusters.names)
    chosen = read_overrides({} if override is None else override, adata, groupby)

    table, composition = summarise(clusters, labels)
    contradicted = np.zeros(len(table), dtype=bool)
    if markers is not None:
        where = {"layer": request.layer, "orthologs": request.orthologs, "n_jobs": request.n_jobs}
        prepared = prepare(adata, markers, groupby=groupby, rescale=True, **where)
        named = table["label"].where(table["label"] != UNKNOWN, table["best"])
        support = marker_support(prepared.blocks, clusters, list(named))
        contradicted = support.pop("objects").to_numpy()
        table = table.join(support)
    table = table.join(suggestions(adata, clusters, request, required=fill)).join(chosen)
    fills = fill & (table["label"] == UNKNOWN) & (table["override"] == "") & (table["suggestion"] != UNKNOWN)
    table["filled"] = table["suggestion"].where(fills, "")
    # One type keeps one name, which is the result's. Only corrections from a file may be spelt loosely.
    loose = ["filled"] if isinstance(override, Mapping) else ["filled", "override"]
    if given := [name for name in table[loose].to_numpy().ravel() if name]:
        table[loose] = table[loose].replace(join_names([[*labels.label.names, *labels.best.names], given]))

    entry: dict[str, Any] = {"method": "review", "params": {"key": key, "groupby": groupby, "layer": request.layer}}
    entry |= {"clusters": doubtful_first(table, contradicted), "composition": composition}
    entry["sources"] = sources(adata, [key], groupby)
    if corrects:
        write_corrected(adata, key_added, key, entry, _corrections(labels, clusters, table))
    else:  # Labels from an earlier review stay.
        write_entry(adata, key_added, {**(read_entry(adata, key_added) if key_added in adata.uns else {}), **entry})


def _corrections(labels: Labels, clusters: Groups, table: pd.DataFrame) -> Groups:
    """Return each cell's new label, or ``MISSING``. A suggestion names only whole, single cells that had no name."""
    names = sorted({*table["override"], *table["filled"]} - {""})
    chosen, filled = (recoded(Groups(clusters.codes, list(table[column])), names) for column in ("override", "filled"))
    is_open = (labels.label.codes == MISSING) & ~labels.doublet & ~labels.too_few_genes
    return Groups(np.where(is_open & (chosen == MISSING), filled, chosen), names)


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

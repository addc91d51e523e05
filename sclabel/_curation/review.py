"""What the labels of its cells say about each cluster, and which clusters deserve a second look."""

import numpy as np
import pandas as pd

from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.groups import cross_counts
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import Labels
from sclabel._util.typing import Bools, Ints

_NOTABLE = 0.25
"""A cluster is flagged when this share of its cells is unknown, is doublets, or has other labels than the cluster's."""
_FEWEST_RARE = 3
"""One or two cells of another type are stray errors."""
_RARE_SHARE = 0.1
"""A type that leads no cluster is flagged wherever this share of its cells lies, and any type where half do."""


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

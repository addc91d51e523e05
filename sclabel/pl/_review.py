"""What each cluster is made of."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel import get
from sclabel._labels.columns import MISSING, Groups, obs_groups
from sclabel._labels.groups import cross_counts
from sclabel._results.keys import UNKNOWN, has_labels
from sclabel._results.labels import read_labels
from sclabel.pl._style import ROW, SIDE, canvas, caption, legend, name_axis
from sclabel.pl._tables import draw_shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CAUSES = ["novel", "doublets", "too few genes", "ambiguous"]
_NOTE_LETTERS = 80


def review(adata: AnnData, key: str = "review", *, ax: Axes | None = None) -> Axes:
    """Draw the labels of each cluster's cells as a stacked bar, doubtful clusters first.

    Each has its number of cells. Beside a doubtful one stand the reasons and, if it has no name, the best guess.

    Parameters
    ----------
    adata
        Holds the table of :func:`sclabel.tl.review`.
    key
        Its ``key_added``.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.review(query, "transfer", "louvain")
    >>> ax = sl.pl.review(query)
    """
    clusters, parts = get.review(adata, key), get.review(adata, key, which="composition")
    params = adata.uns[key]["params"]
    counts = parts.pivot(index="cluster", columns="label", values="n_cells").reindex(clusters.index).fillna(0)
    counts = counts[sorted(counts.columns, key=lambda name: (name == UNKNOWN, name))]
    causes = _commonest_causes(adata, params["key"], params["groupby"])
    rows = list(clusters.iterrows())
    with canvas(ax, 0.75 * SIDE, ROW * max(len(clusters), 5)) as ax:
        entries = draw_shares(ax, counts, adata, params["key"])
        size = name_axis(ax, "y", [f"{cluster}: {row['label']} ({row['n_cells']:,})" for cluster, row in rows])
        for at, (cluster, row) in enumerate(rows):
            if note := _note(row, causes.get(str(cluster), "")):
                ax.text(1.02, at, note, transform=ax.get_yaxis_transform(), va="center", size=size, parse_math=False)
        caption(ax, x="Share of cells", y=f"{params['groupby']}: label (cells)", title=params["key"])
        legend(ax, entries)
    return ax


def _commonest_causes(adata: AnnData, key: str, groupby: str) -> dict[str, str]:
    """Return why most of each cluster's unnamed cells have no name. A plain column of labels does not say."""
    if not has_labels(adata, key):
        return {}
    labels, clusters = read_labels(adata, key, "key"), obs_groups(adata, groupby, "groupby")
    unclear = labels.label.codes == MISSING
    codes = np.select([labels.novel, labels.doublet, labels.too_few_genes, unclear], range(len(_CAUSES)), MISSING)
    leading = cross_counts(clusters, Groups(codes, _CAUSES))[:, :-1].argmax(axis=1)
    return {name: _CAUSES[at] for name, at in zip(clusters.names, leading, strict=True)}


def _note(row: pd.Series, cause: str) -> str:
    """Put a cluster's flags into words, with their numbers."""
    flags = list(filter(None, row["flags"].split(", ")))
    if "unknown" in flags and cause == "doublets" and "doublets" in flags:
        flags.remove("doublets")
    words = {
        "unknown": f"{row['unknown']:.0%} unknown" + f" ({cause})" * bool(cause),
        "doublets": f"{row['doublet']:.0%} doublets",
        "mixed": f"{row['runner_up_share']:.0%} {row['runner_up']}",
        "rare type": f"holds {row['rare_types']}",
        "markers": "markers disagree",
    }
    notes = [words.get(flag, flag) for flag in flags]
    if row["label"] == UNKNOWN and row["best"]:
        notes.insert(1, f"{'nearest' if cause == _CAUSES[0] else 'best guess'}: {row['best']}")
    if row["override"]:
        notes.append(f"set to {row['override']}")
    return "; ".join(textwrap.shorten(note, _NOTE_LETTERS, placeholder=" ...") for note in notes)

"""What each cluster is made of."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel import get
from sclabel._results.colors import type_colors
from sclabel._results.keys import UNKNOWN
from sclabel.pl._style import ROW, SIDE, canvas, caption, legend, name_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def review(adata: AnnData, key: str = "review", *, ax: Axes | None = None) -> Axes:
    """Draw the labels of each cluster's cells as a stacked bar, doubtful clusters first, with their flags.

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
    parts = parts.sort_values("share", ascending=False, kind="stable")
    parts["row"] = clusters.index.get_indexer(parts["cluster"])
    parts["left"] = parts.groupby("row")["share"].cumsum() - parts["share"]
    labels = sorted(set(parts["label"]), key=lambda name: (name == UNKNOWN, name))
    with canvas(ax, SIDE, ROW * max(len(clusters), 5)) as ax:
        entries = []
        for name, color in zip(labels, type_colors(adata, labels, prefer=params["key"]), strict=True):
            own = parts[parts["label"] == name]
            entries.append((ax.barh(own["row"], own["share"], 0.8, own["left"], color=color, label=name)[0], name))
        size = name_axis(ax, "y", [f"{cluster}: {label}" for cluster, label in clusters["label"].items()])
        for row, (flags, override) in enumerate(clusters[["flags", "override"]].to_numpy()):
            if note := "; ".join(filter(None, [flags, override and f"set to {override}"])):
                ax.text(1.02, row, note, transform=ax.get_yaxis_transform(), va="center", size=size, parse_math=False)
        ax.set_xlim(0, 1)
        caption(ax, x="Share of cells", y=params["groupby"], title=params["key"])
        legend(ax, entries)
    return ax

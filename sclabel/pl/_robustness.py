"""How marker methods fare as markers are removed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from sclabel import get
from sclabel.pl._style import ROW, SIDE, canvas, caption, dodged, legend, method_line, title_of
from sclabel.pl._tables import check_metric, chosen_methods

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def robustness(
    adata: AnnData,
    key: str = "robustness",
    *,
    metric: str = "roc_auc",
    methods: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a violin of the replicates for each method and share of markers kept, and a line through the medians.

    Parameters
    ----------
    adata
        Holds the tables of :func:`sclabel.tl.robustness`.
    key
        Their ``key_added``.
    metric
        ``"roc_auc"``, ``"pr_auc"``, ``"average_precision"`` or ``"accuracy"``.
    methods
        Those to draw. By default all.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.robustness(query, markers, groupby="louvain", truth="cell_type", n_repeats=20)
    >>> ax = sl.pl.robustness(query, metric="pr_auc")
    """
    table = get.metrics(adata, key)
    shown = chosen_methods(table, key, "percent", "robustness", methods)
    check_metric(table, metric)
    levels = sorted(set(table["percent"]))
    with canvas(ax, max(SIDE, len(levels) * max(2 * ROW, 1.1 * len(shown))), 0.75 * SIDE) as ax:
        entries = []
        for (name, at), offset in zip(shown.items(), dodged(len(shown)), strict=True):
            own, style = table[table["method"] == name], method_line(at)
            samples = [own.loc[own["percent"] == level, metric].dropna().to_numpy() for level in levels]
            places = np.arange(len(levels)) + offset
            for place, sample in zip(places, samples, strict=True):
                # Replicates that are all alike have no density, and their median says it all.
                if len(sample) and not np.allclose(sample, sample[0]):
                    violin: Any = ax.violinplot(sample, [place], widths=0.8 / len(shown), showextrema=False)
                    violin["bodies"][0].set(facecolor=style["color"], alpha=0.45, linewidth=0)
            medians = [np.median(sample) if len(sample) else np.nan for sample in samples]
            entries.append(
                (ax.plot(places, medians, marker="o", markersize=3, linewidth=1, label=name, **style)[0], name)
            )
        ax.set_xticks(range(len(levels)), [str(level) for level in levels])
        caption(ax, x="Markers kept (%)", y=title_of(metric))
        legend(ax, entries)
    return ax

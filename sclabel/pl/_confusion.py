"""Which types are taken for which."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._results.keys import UNKNOWN
from sclabel.pl._evaluation import find_evaluation
from sclabel.pl._style import ROW, canvas, caption, legend
from sclabel.pl._tables import draw_heatmap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUTLINE = "#e69f00"
_MOST_ANNOTATED = 15
"""With more rows or columns than this, the colours speak alone."""
_NOTABLE = 0.05
"""Labels that are no true type, and that less than this share of every type got, share one column."""


def confusion(
    adata: AnnData, key: str = "evaluate", truth: str | None = None, *, normalize: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw true types against labels, for one result or the first of an evaluation.

    Colours show the share of each true type's cells or, without `normalize`, their number. A small table also states
    the numbers of cells. Right labels are outlined. A label that no cell got has no column, and labels that are not
    among the true types and take under 5% of each share one. The other arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.confusion(query, "transfer", "cell_type")
    """
    from matplotlib.patches import Rectangle

    evaluation = find_evaluation(adata, key, truth)
    name, pairs = next(iter(evaluation.rows("confusion").items()))
    counts = _counts(pairs)
    shown = counts.div(counts.sum(axis=1), axis=0) if normalize else counts
    top = 1 if normalize else counts.max(axis=None)
    annotated = max(counts.shape) <= _MOST_ANNOTATED
    side = max(2.6, 0.7 * len(f"{counts.max(axis=None):,}")) if annotated else ROW
    side = max(side, 12 / max(counts.shape))
    with canvas(ax, side * counts.shape[1], side * counts.shape[0]) as ax:
        size = draw_heatmap(ax, shown, "Share of the type" if normalize else "Cells", cmap="Blues", vmin=0, vmax=top)
        for row, column in np.argwhere(counts.to_numpy() * annotated):
            color = "white" if shown.iat[row, column] > top / 2 else "black"
            ax.text(column, row, f"{counts.iat[row, column]:,}", ha="center", va="center", color=color, fontsize=size)
        right = pairs[pairs["credit"] == 1]
        places = zip(counts.columns.get_indexer(right["label"]), counts.index.get_indexer(right["type"]), strict=True)
        outlines = [
            Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor=_OUTLINE, linewidth=1.5) for x, y in places
        ]
        if added := [ax.add_patch(outline) for outline in outlines]:
            legend(ax, [(added[0], "Right label")])
        caption(ax, x=f"Label: {name}", y=f"Truth: {evaluation.truth}")
    return ax


def _counts(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return types x labels. Each label stands by its own type or that of most of its cells, and Unknown last."""
    found = set(pairs["type"][pairs["credit"] == 1])
    types = sorted(dict.fromkeys(pairs["type"]), key=lambda name: name not in found)  # This keeps the diagonal whole.
    counts = pairs.pivot(index="type", columns="label", values="n_cells").reindex(types).fillna(0).astype(int)

    def place(label: str) -> tuple[bool, int, bool]:
        return label == UNKNOWN, types.index(label if label in types else counts[label].idxmax()), label not in types

    counts = counts[sorted(counts.columns, key=place)]
    rare = (counts.div(counts.sum(axis=1), axis=0) < _NOTABLE).all() & ~counts.columns.isin([*types, UNKNOWN])
    if rare.sum() > 1:
        others, counts = counts.loc[:, rare].sum(axis=1), counts.loc[:, ~rare].copy()
        counts.insert(counts.shape[1] - (UNKNOWN in counts), f"{rare.sum()} other labels", others)
    return counts

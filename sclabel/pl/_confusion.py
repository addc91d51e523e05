"""Which types are taken for which."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._results.keys import UNKNOWN
from sclabel.pl._evaluation import find_evaluation
from sclabel.pl._style import ROW, canvas, caption
from sclabel.pl._tables import draw_heatmap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ANNOTATED = 15
"""With more rows or columns than this, the colours speak alone."""


def confusion(
    adata: AnnData, key: str = "evaluate", truth: str | None = None, *, normalize: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw true types against labels, for one result or the first of an evaluation.

    Colours show the share of each true type's cells or, without `normalize`, their number. A small table also states
    the numbers of cells. The other arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.confusion(query, "transfer", "cell_type")
    """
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
        caption(ax, x=f"Label: {name}", y=f"Truth: {evaluation.truth}")
    return ax


def _counts(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return types x labels. Each label stands by its own type or that of most of its cells, and Unknown last."""
    types = list(dict.fromkeys(pairs["type"]))
    counts = pairs.pivot(index="type", columns="label", values="n_cells").reindex(types).fillna(0).astype(int)

    def place(label: str) -> tuple[bool, int, bool]:
        return label == UNKNOWN, types.index(label if label in types else counts[label].idxmax()), label not in types

    # A type that was never called keeps its column, and so the diagonal its line, if the two sides share names.
    absent = [name for name in types if name not in counts] if counts.columns.isin(types).any() else []
    return counts.reindex(columns=sorted([*counts.columns, *absent], key=place), fill_value=0)

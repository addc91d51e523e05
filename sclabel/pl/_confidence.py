"""The confidence of right calls against that of wrong ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from anndata import AnnData

from sclabel._evaluation.evaluator import ALL_TYPES, QUANTILES
from sclabel._util.typing import Floats
from sclabel.pl._evaluation import Evaluation, Keys, find_evaluation
from sclabel.pl._style import RIGHT_COLOR, ROW, SIDE, WRONG_COLOR, canvas, caption, dodged, legend, name_axis
from sclabel.pl._tables import shade_rows

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_SIGNIFICANT = 0.05
"""The level of Mölbert & Haghverdi 2023, who do not adjust it."""


def confidence(adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the confidence of right and of wrong calls: for each true type of one result, or for each of several.

    Boxes show the quartiles, and whiskers the 5th and 95th percentiles. A star marks a difference at p < 0.05 by
    Welch's t-test. The arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.confidence(query, "transfer", "cell_type")
    """
    boxes, p_values, title = _rows(find_evaluation(adata, key, truth))
    names = list(p_values.index)
    with canvas(ax, SIDE, 1.3 * ROW * max(len(names), 4)) as ax:
        shade_rows(ax, len(names))
        entries = []
        outcomes = [(True, "Right", RIGHT_COLOR), (False, "Wrong", WRONG_COLOR)]
        for (right, outcome, color), offset in zip(outcomes, dodged(2), strict=True):
            own = boxes[boxes["right"] == right]
            if len(own):
                entries.append((_draw_boxes(ax, own, p_values.index.get_indexer(own["row"]) + offset, color), outcome))
        if len(starred := (p_values < _SIGNIFICANT).to_numpy().nonzero()[0]):
            [stars] = ax.plot([1.05] * len(starred), starred, "k*", markersize=5)
            entries.append((stars, f"p < {_SIGNIFICANT}"))
        name_axis(ax, "y", names)
        ax.set_xlim(-0.02, 1.09)
        caption(ax, x="Confidence", title=title)
        legend(ax, entries)
    return ax


def _rows(evaluation: Evaluation) -> tuple[pd.DataFrame, pd.Series, str]:
    """Return the boxes with the row of each, every row's p-value, and the title."""
    tables = evaluation.rows("confidence")
    if len(tables) == 1:
        [(name, boxes)] = tables.items()
        p_values = evaluation.rows("per_type")[name].set_index("type")["confidence_p"]
        return boxes[boxes["type"] != ALL_TYPES].rename(columns={"type": "row"}), p_values, name
    boxes = pd.concat(tables.values())
    p_values = evaluation.read("metrics")["confidence_p"][list(tables)]
    return boxes[boxes["type"] == ALL_TYPES].rename(columns={"result": "row"}), p_values, ""


def _draw_boxes(ax: Axes, boxes: pd.DataFrame, rows: Floats, color: str) -> Artist:
    low, first, median, third, high = (boxes[name].to_numpy() for name in QUANTILES)
    ax.hlines(rows, low, high, color=color, linewidth=1)
    bars = ax.barh(rows, third - first, 0.32, first, color=color, edgecolor=color, linewidth=1)
    ax.scatter(median, rows, 12, "white", edgecolor=color, linewidth=1, zorder=3)
    return bars[0]

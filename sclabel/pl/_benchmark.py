"""Which method to believe."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sclabel._evaluation.folds import RECALL
from sclabel.pl._style import ROW, SIDE, canvas, caption, method_color, name_axis, title_of
from sclabel.pl._tables import check_metric, draw_points, points_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def benchmark(table: pd.DataFrame, *, metric: str = "macro_f1", ax: Axes | None = None) -> Axes:
    """Draw a bar for each method of a benchmark, with its share unknown and its seconds.

    Parameters
    ----------
    table
        What :func:`sclabel.tl.benchmark` returned.
    metric
        One of its columns. For ``"macro_f1"`` a line spans the folds. ``"recall"`` draws the recall of every type.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> ax = sl.pl.benchmark(sl.tl.benchmark([query, reference], "cell_type"))
    """
    if not isinstance(table, pd.DataFrame) or not {"macro_f1", "unknown", "seconds"} <= set(table) or table.empty:
        raise TypeError("table must be what sl.tl.benchmark returned.")
    names = [str(name) for name in table.index]
    if metric == "recall":
        recalls = table.loc[table["macro_f1"].notna(), table.columns.str.startswith(RECALL)].T
        with canvas(ax, SIDE, points_height(recalls)) as ax:
            draw_points(ax, recalls.rename(index=lambda column: column.removeprefix(RECALL)))
            ax.set_xlim(-0.02, 1.02)
            caption(ax, x=title_of(metric))
        return ax
    check_metric(table, metric)
    rows = range(len(table))
    with canvas(ax, SIDE, 1.3 * ROW * max(len(table), 3)) as ax:
        ax.barh(rows, table[metric].fillna(0), 0.7, color=[method_color(at) for at in rows])
        if metric == "macro_f1":
            ax.hlines(rows, table["macro_f1_min"], table["macro_f1_max"], color="0.2", linewidth=1.2)
        ax.set_xlim(0, None if metric in ("seconds", "calibration_error") else 1)
        size = name_axis(ax, "y", names)
        for row, (value, unknown, seconds) in enumerate(table[[metric, "unknown", "seconds"]].to_numpy()):
            note = "failed" if np.isnan(seconds) else f"{value:.3f}   {unknown:.0%} unknown, {seconds:,.2f} s"
            ax.text(1.02, row, note, transform=ax.get_yaxis_transform(), va="center", fontsize=size)
        caption(ax, x=title_of(metric))
    return ax

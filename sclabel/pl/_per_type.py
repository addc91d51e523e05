"""How well each type is labelled."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from anndata import AnnData

from sclabel._results.colors import type_colors
from sclabel.pl._evaluation import Keys, find_evaluation
from sclabel.pl._style import ROW, SIDE, canvas, caption, name_axis, title_of
from sclabel.pl._tables import check_metric, draw_points, points_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def per_type(
    adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, metric: str = "f1", ax: Axes | None = None
) -> Axes:
    """Draw one figure for each true type: as bars in the types' colours for one result, as points for several.

    `metric` is ``"f1"``, ``"precision"``, ``"recall"``, ``"unknown"`` or another column of the per-type table. The
    other arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.per_type(query, "transfer", "cell_type", metric="recall")
    """
    tables = find_evaluation(adata, key, truth).rows("per_type")
    name, first = next(iter(tables.items()))
    check_metric(first, metric)
    names = [f"{type_name} ({n:,})" for type_name, n in zip(first["type"], first["n_cells"], strict=True)]
    values = pd.DataFrame({result: table[metric].to_numpy() for result, table in tables.items()}, index=names)
    with canvas(ax, SIDE, points_height(values) if len(tables) > 1 else ROW * max(len(names), 5)) as ax:
        if len(tables) > 1:
            draw_points(ax, values)
            ax.set_xlim(-0.02, 1.02)
        else:
            ax.barh(range(len(names)), values[name], color=type_colors(adata, first["type"], prefer=name))
            name_axis(ax, "y", names)
            ax.set_xlim(0, 1)
        caption(ax, x=title_of(metric), y="Type (cells)", title=name if len(tables) == 1 else "")
    return ax

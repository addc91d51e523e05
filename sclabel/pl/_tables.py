"""Ways to draw a table of numbers: as colours, as stacked bars, and as a row of points for each name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._results.colors import type_colors
from sclabel._util.options import check_choice
from sclabel.pl._style import ROW, dodged, legend, method_marker, name_axis

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_BAR_INCHES = (0.12, 1.3)


def draw_heatmap(ax: Axes, table: pd.DataFrame, what: str, **colors: Any) -> float:
    """Draw the table with its names and a colour bar, and return the names' font size."""
    image = ax.imshow(table.to_numpy(dtype=float), aspect="auto", interpolation="nearest", **colors)
    ax.spines[:].set_visible(True)
    axes_inches = np.divide(ax.get_window_extent().size, ax.figure.dpi)
    width, height = np.minimum(_BAR_INCHES / axes_inches, 1)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1 + width, 1 - height, width, height)))
    bar.set_label(what, parse_math=False, fontsize="small")
    bar.ax.tick_params(labelsize="small")
    return min(name_axis(ax, "x", list(table.columns)), name_axis(ax, "y", list(table.index)))


def draw_shares(ax: Axes, counts: pd.DataFrame, adata: AnnData, key: str) -> list[tuple[Artist, str]]:
    """Draw rows x types counts as stacked shares, in the colours of ``obs[key]``. Return the legend's entries."""
    counts = counts.loc[:, counts.any()]
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    starts, colors = shares.cumsum(axis=1) - shares, type_colors(adata, counts.columns, prefer=key)
    entries: list[tuple[Artist, str]] = []
    for name, widths, lefts, color in zip(counts.columns, shares.T, starts.T, colors, strict=True):
        rows = np.flatnonzero(widths)
        entries.append((ax.barh(rows, widths[rows], 0.8, lefts[rows], color=color, label=name)[0], name))
    ax.set_xlim(0, 1)
    return entries


def draw_points(ax: Axes, table: pd.DataFrame) -> None:
    """Draw a row for each name of the index, with a point for each column, which is a method or a result."""
    entries = []
    for at, (name, offset) in enumerate(zip(table.columns, dodged(table.shape[1]), strict=True)):
        rows = np.arange(len(table)) + offset
        [points] = ax.plot(table[name].to_numpy(), rows, linestyle="", markersize=4, label=name, **method_marker(at))
        entries.append((points, name))
    ax.locator_params(axis="x", nbins=6)
    shade_rows(ax, len(table))
    name_axis(ax, "y", list(table.index))
    legend(ax, entries)


def shade_rows(ax: Axes, n_rows: int) -> None:
    """Shade every other row, to lead the eye from a name to its points."""
    for row in range(0, n_rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)


def check_metric(table: pd.DataFrame, metric: str) -> None:
    """Refuse a metric that the table does not have."""
    check_choice("metric", metric, table.select_dtypes("floating").columns)


def points_height(table: pd.DataFrame) -> float:
    """Return the height that `draw_points` needs."""
    return max(len(table) * max(ROW, 0.55 * table.shape[1]), 5 * ROW)


def chosen_methods(
    table: pd.DataFrame, key: str, column: str, experiment: str, methods: str | Sequence[str] | None
) -> dict[str, int]:
    """Return the methods to draw, each with its position among all, having checked that the table is the right one."""
    if column not in table:
        raise KeyError(f"{key!r} does not hold the tables of sl.tl.{experiment}.")
    known = list(dict.fromkeys(table["method"]))
    wanted = [methods] if isinstance(methods, str) else list(methods or known)
    for name in wanted:
        check_choice("methods", name, known)
    return {name: known.index(name) for name in wanted}

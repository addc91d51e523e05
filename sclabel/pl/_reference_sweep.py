"""How the design of a reference changes the labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel import get
from sclabel._evaluation.sweep import ALL_SOURCES
from sclabel._util.options import check_choice
from sclabel._util.typing import Ints
from sclabel.pl._style import GUIDE_COLOR, LINE_STYLES, SIDE, canvas, caption, dodged, legend, method_color, title_of
from sclabel.pl._tables import check_metric, chosen_methods, draw_points, points_height

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_BAND = (0.1, 0.9)
"""The quantiles of the repeats that a band spans."""
_X_TITLES = {"max_cells": "Reference cells per type, at most", "n_genes": "Genes"}


def reference_sweep(
    adata: AnnData,
    key: str = "reference_sweep",
    *,
    x: str | None = None,
    cell_type: str | None = None,
    metric: str | None = None,
    methods: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's median over the repeats of a sweep, with a band from the 10th to the 90th percentile.

    Parameters
    ----------
    adata
        Holds the tables of :func:`sclabel.tl.reference_sweep`.
    key
        Their ``key_added``.
    x
        ``"max_cells"`` follows the caps up to the full reference, which is a star. ``"n_genes"`` follows the number of
        genes on the full reference. ``"design"`` compares the full reference, its bootstrap and each source alone. By
        default the first of these that the sweep varied.
    cell_type
        Show one true type rather than all. Its own number of reference cells is then marked.
    metric
        A column of the table. By default ``"macro_f1"``, or ``"f1"`` for one type.
    methods
        Those to draw. By default all.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.reference_sweep(query, reference, "cell_type", truth="cell_type", max_cells=[10, 30], n_repeats=3)
    >>> ax = sl.pl.reference_sweep(query, cell_type="NK cell", metric="recall")
    """
    table = get.metrics(adata, key)
    shown = chosen_methods(table, key, "design", "reference_sweep", methods)
    if cell_type is not None:
        table = get.metrics(adata, key, which="per_type")
        check_choice("cell_type", cell_type, table["type"].unique())
        table = table[table["type"] == cell_type]
    metric = metric or ("macro_f1" if cell_type is None else "f1")
    check_metric(table, metric)
    table = table[table["method"].isin(list(shown))]
    x = x or (
        "max_cells" if "capped" in set(table["design"]) else "n_genes" if table["n_genes"].nunique() > 1 else "design"
    )
    check_choice("x", x, [*_X_TITLES, "design"])
    if x == "design":
        return _compare_designs(table[table["design"] != "capped"], metric, cell_type or "", ax)
    table = table[(table["source"] == ALL_SOURCES) & (table["design"] != "bootstrap")]
    full = table[table["design"] == "full"]
    with canvas(ax, 1.1 * SIDE, 0.8 * SIDE) as ax:
        entries = _draw_bands(ax, table if x == "max_cells" else full, x, metric, shown)
        if x == "max_cells":
            entries += _mark_sizes(ax, full, metric, shown, own_size=cell_type is not None)
        _log_axis(ax, np.unique(table[x]))
        caption(ax, x=_X_TITLES[x], y=title_of(metric), title=cell_type or "")
        legend(ax, entries)
    return ax


def _draw_bands(ax: Axes, table: pd.DataFrame, x: str, metric: str, shown: dict[str, int]) -> list[tuple[Artist, str]]:
    gene_counts = np.unique(table["n_genes"])[::-1] if x == "max_cells" else [None]
    entries: list[tuple[Artist, str]] = []
    for name, at in shown.items():
        for kind, n_genes in enumerate(gene_counts):
            runs = table[(table["method"] == name) & (n_genes is None or table["n_genes"] == n_genes)]
            repeats, color = runs.groupby(x)[metric], method_color(at)
            middle, style = repeats.median(), LINE_STYLES[kind % len(LINE_STYLES)]
            [line] = ax.plot(middle, color=color, linestyle=style, marker="o", markersize=3, label=name)
            ax.fill_between(middle.index, *map(repeats.quantile, _BAND), color=color, alpha=0.2, linewidth=0)
            entries.append((line, name if len(gene_counts) == 1 else f"{name}, {n_genes:,} genes"))
    return entries


def _mark_sizes(
    ax: Axes, full: pd.DataFrame, metric: str, shown: dict[str, int], *, own_size: bool
) -> list[tuple[Artist, str]]:
    from matplotlib.lines import Line2D

    colors = [method_color(shown[name]) for name in full["method"]]
    ax.scatter(full["max_cells"], full[metric], 110, colors, marker="*", edgecolor="white", linewidth=0.5, zorder=3)
    entries: list[tuple[Artist, str]] = [(Line2D([], [], c="black", marker="*", ms=8, ls=""), "Full reference")]
    if own_size and (size := full["n_reference"].max()) > 0:
        entries.append((ax.axvline(size, color=GUIDE_COLOR, linestyle=":"), f"The type's own size ({size:,})"))
    return entries


def _log_axis(ax: Axes, values: Ints) -> None:
    """Put a tick at each value, from the largest down, where its number has room."""
    ax.set_xscale("log")
    low, high = np.log(ax.get_xlim())
    ticks = [values[-1]]
    for value in values[-2::-1]:
        if np.log(ticks[-1] / value) > (high - low) / 7:
            ticks.append(value)
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()


def _compare_designs(table: pd.DataFrame, metric: str, title: str, ax: Axes | None) -> Axes:
    table = table.assign(
        sources=table["source"].where(table["source"] != ALL_SOURCES, ""), voted=table["design"] == "bootstrap"
    )
    repeats = table.groupby(["sources", "n_genes", "voted", "method"])[metric]
    methods = list(dict.fromkeys(table["method"]))
    middle, low, high = (repeats.quantile(level).unstack()[methods] for level in (0.5, *_BAND))
    several = table["n_genes"].nunique() > 1
    names = [
        (f"{source} alone" if source else "Full reference") + f", {n_genes:,} genes" * several + ", bootstrap" * voted
        for source, n_genes, voted in middle.index
    ]
    with canvas(ax, SIDE, points_height(middle)) as ax:
        draw_points(ax, middle.set_axis(names))
        for at, (name, offset) in enumerate(zip(methods, dodged(len(methods)), strict=True)):
            ax.hlines(np.arange(len(names)) + offset, low[name], high[name], color=method_color(at), linewidth=1)
        caption(ax, x=title_of(metric), title=title)
    return ax

"""The map: which cells it shows, all that the page holds of them, and the Bokeh figure that draws them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sclabel._matrix.cells import Cells
from sclabel._report.subject import OF_EACH, Subject
from sclabel._results.keys import has_labels
from sclabel._util.messages import suggest
from sclabel._util.typing import Floats, Ints
from sclabel._workflows.cluster import FEWEST_CELLS, draw_map

_MOST_POINTS, _MOST_EMBEDDED = 30_000, 10_000
"""The cells that a browser draws at once, and those for which a map is computed where the data have none."""
_BASES = ("X_umap", "X_umap_reference", "X_tsne", "spatial", "X_draw_graph_fa", "X_draw_graph_fr")
_EXTENT = 10_000
"""Positions are whole numbers up to this."""
_MOST_NAMED, _LONGEST_NAME = 60, 8
"""More clusters, or longer names, would cover the map."""
_NAME_SIZE = 320
"""In positions. A name goes above a cluster that it would hide."""


@dataclass(frozen=True)
class CellMap:
    """The cells on the map, in the order in which they are drawn."""

    basis: str | None
    """None for a UMAP that was computed for the report."""
    columns: dict[str, Ints]
    """``x``, ``y``, ``label`` and, where there are any, ``cluster``, ``confidence``, ``status`` and ``sample``."""
    centres: pd.DataFrame
    """Where the clusters' names go."""

    @property
    def n_cells(self) -> int:
        """The number of points."""
        return len(self.columns["x"])


def map_cells(subject: Subject, basis: str | None, cells: Cells | None) -> CellMap | None:
    """Choose the cells and their positions. Without an embedding or expression there is no map."""
    obsm, rng = subject.adata.obsm, np.random.default_rng(0)
    if basis is None:
        others = (name for name in obsm if re.search("umap|tsne", name, re.IGNORECASE))
        basis = next((name for name in (*_BASES, *others) if name in obsm), None)
    elif basis not in obsm:
        raise KeyError(f"basis={basis!r} is not in adata.obsm. {suggest(basis, obsm)}")
    if basis is not None:
        if np.ndim(obsm[basis]) != 2 or np.shape(obsm[basis])[1] < 2:
            raise ValueError(f"adata.obsm[{basis!r}] has fewer than two columns. Name another embedding as the basis.")
        positions: Floats = np.asarray(obsm[basis])[:, :2].astype(np.float64)
        rows = subject.sample(subject.counted & np.isfinite(positions).all(axis=1), _MOST_POINTS)
        positions = positions[rows]
    else:
        rows = subject.sample(~subject.labels.too_few_genes, _MOST_EMBEDDED)
        if cells is None or len(rows) < FEWEST_CELLS:
            return None
        positions = draw_map(cells.take(rows))
    if not len(rows):
        return None

    low, high = positions.min(axis=0), positions.max(axis=0)
    x, y = (_EXTENT * (0.5 + (positions - (low + high) / 2) / max((high - low).max(), 1e-12))).T
    columns = {"x": x, "y": y, "label": subject.types.codes[rows]}
    if subject.has_clusters:
        columns["cluster"] = subject.clusters.codes[rows]
    if has_labels(subject.adata, subject.key):
        columns |= {"confidence": 100 * np.nan_to_num(subject.labels.confidence[rows]), "status": subject.status[rows]}
    if subject.samples is not None:
        columns["sample"] = subject.samples.codes[rows]
    # A random order hides the rows' own, and lets no sample cover another. Rare labels go on top.
    is_rare = np.bincount(columns["label"])[columns["label"]] <= OF_EACH
    order = np.lexsort((rng.random(len(rows)), is_rare))
    whole = {name: np.rint(values[order]).astype(np.int16) for name, values in columns.items()}
    return CellMap(basis, whole, _centres(whole, subject.clusters.names))


def figure_of(cell_map: CellMap) -> Any:
    """Return the figure as Bokeh's JSON. The page's script fills the columns of colours and names."""
    from bokeh import models
    from bokeh.embed import json_item

    size = float(np.clip(230 / np.sqrt(cell_map.n_cells), 2.4, 8))
    source = models.ColumnDataSource(cell_map.columns, name="cells")
    x_range, y_range = (models.Range1d(start=-0.04 * _EXTENT, end=1.04 * _EXTENT) for _ in "xy")
    plot = models.Plot(x_range=x_range, y_range=y_range, name="map", sizing_mode="stretch_both", min_border=0)
    plot.update(toolbar_location=None, outline_line_color=None, background_fill_color=None, border_fill_color=None)
    plot.update(lod_threshold=10_000, lod_factor=4, context_menu=None)
    dots = models.Scatter(x="x", y="y", size=size, fill_color=None, line_color=None)
    points = plot.add_glyph(source, dots, name="points")
    style: dict[str, Any] = {"text_font_size": "12px", "text_font_style": "bold", "text_color": "#1c2430"}
    style |= {"background_fill_color": "white", "background_fill_alpha": 0.85, "border_radius": 8, "padding": (5, 2)}
    names = models.Text(x="x", y="y", text="name", anchor="center", **style)
    plot.add_glyph(models.ColumnDataSource(cell_map.centres.to_dict("list")), names)
    shown = [name for name in cell_map.columns if name not in ("x", "y")]
    hover = models.HoverTool(renderers=[points], tooltips=[(name, f"@{name}_text") for name in shown], limit=1)
    zoom = models.WheelZoomTool(modifiers={"ctrl": True})
    plot.add_tools(models.PanTool(), zoom, hover)
    plot.toolbar.active_scroll = zoom
    return json_item(plot)


def _centres(columns: dict[str, Ints], names: list[str]) -> pd.DataFrame:
    """Put each cluster's name on the cell nearest to its median, which lies in it even if it is bent or split."""
    found = []
    if "cluster" in columns and len(names) <= _MOST_NAMED and max(map(len, names)) <= _LONGEST_NAME:
        for at, name in enumerate(names):
            own: Floats = np.column_stack([columns["x"], columns["y"]])[columns["cluster"] == at].astype(np.float64)
            if len(own):
                distances = np.abs(own - np.median(own, axis=0)).sum(axis=1)
                x, y = own[distances.argmin()]
                found.append((x, y + _NAME_SIZE * (np.median(distances) < _NAME_SIZE / 1.5), name))
    return pd.DataFrame(found, columns=["x", "y", "name"])

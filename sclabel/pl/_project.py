"""The query on the reference's map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from sclabel._inputs.embedding import find_basis
from sclabel._labels.columns import MISSING
from sclabel._results.colors import UNKNOWN_COLOR, type_colors
from sclabel._results.labels import read_labels
from sclabel._results.read import read_entry
from sclabel.pl._style import SIDE, canvas, caption, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAP_COLOR = "0.9"
_SMALLEST_LANDMARK = 0.012
"""As a share of the map's width, so that tight groups of cells still show."""


def project(adata: AnnData, reference: AnnData | None = None, *, key: str = "project", ax: Axes | None = None) -> Axes:
    """Draw the cells on the reference's map, by type. Novel cells and doublets, which do not belong there, are crosses.

    Parameters
    ----------
    adata
        Holds the result of :func:`sclabel.tl.project`.
    reference
        Its cells are drawn behind the query. Without it, the outline of the map that the result keeps.
    key
        The result's ``key_added``.
    ax
        Where to draw. By default a new figure.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.project(query, reference, labels="cell_type")
    >>> ax = sl.pl.project(query)
    """
    if "map" not in (entry := read_entry(adata, key)):
        raise KeyError(f"The result {key!r} has no map. Run sl.tl.project.")
    outline, labels = entry["map"], read_labels(adata, key, "key")
    x, y = np.asarray(adata.obsm[find_basis(adata, outline["stored_as"])])[:, :2].T
    behind = None if reference is None else reference.obsm[find_basis(reference, outline["basis"], "reference")]
    codes, names = labels.label
    area = float(np.clip(12_000 / adata.n_obs, 0.3, 14))
    dots: dict[str, Any] = {"linewidth": 0}
    crosses: dict[str, Any] = {"linewidth": np.sqrt(area) / 4, "color": "black"}
    layers: list[tuple[str, Any, dict[str, Any]]] = [
        (name, codes == at, dots | {"color": color})
        for at, (name, color) in enumerate(zip(names, type_colors(adata, names, prefer=key), strict=True))
    ]
    layers += [
        ("Unclear", (codes == MISSING) & ~labels.novel & ~labels.doublet, dots | {"color": UNKNOWN_COLOR}),
        ("Novel", labels.novel, crosses | {"marker": "x"}),
        ("Doublet", labels.doublet, crosses | {"marker": "+"}),
    ]
    with canvas(ax, SIDE, SIDE) as ax:
        if behind is None:
            _draw_outline(ax, np.asarray(outline["places"]), np.asarray(outline["radii"]))
        else:
            behind = np.asarray(behind)
            ax.scatter(behind[:, 0], behind[:, 1], 3 * area, _MAP_COLOR, linewidth=0, rasterized=True)
        entries = [
            (ax.scatter(x[cells], y[cells], area, rasterized=True, **style), f"{name} ({cells.sum():,})")
            for name, chosen, style in layers
            if (cells := chosen & np.isfinite(x)).any()
        ]
        ax.set(xticks=[], yticks=[])
        axis = outline["basis"].removeprefix("X_").upper()
        caption(ax, x=f"{axis}1 of the reference", y=f"{axis}2 of the reference", title=key)
        legend(ax, entries, markerscale=6 / np.sqrt(area))
    return ax


def _draw_outline(ax: Axes, places: Any, radii: Any) -> None:
    from matplotlib.collections import EllipseCollection

    widths = 2 * (radii + _SMALLEST_LANDMARK * np.ptp(places, axis=0).max())
    discs = EllipseCollection(widths, widths, 0, units="xy", offsets=places, offset_transform=ax.transData)
    discs.set(facecolor=_MAP_COLOR, linewidth=0, zorder=0)
    ax.add_collection(discs)
    ax.update_datalim(np.vstack([places - widths[:, None] / 2, places + widths[:, None] / 2]))

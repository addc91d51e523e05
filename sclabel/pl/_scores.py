"""A result's scores, as clusters x types."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, obs_groups
from sclabel._labels.groups import cross_counts
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import read_types
from sclabel._results.read import read_result
from sclabel._util.options import check_count
from sclabel.pl._style import ROW, canvas, caption, legend
from sclabel.pl._tables import draw_heatmap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_OWN_ROWS = 60
"""So few rows are clusters that were averaged elsewhere, and each is shown."""


def scores(
    adata: AnnData,
    key: str = "annotate",
    *,
    groupby: str | None = None,
    which: str | None = None,
    max_types: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """Draw a result's scores as clusters x types. A dot marks the label of most of a row's cells, unless it is Unknown.

    Parameters
    ----------
    adata
        Holds the result.
    key
        Its ``key_added``.
    groupby
        The column of ``adata.obs`` over whose groups the cells' scores are averaged. By default the result's own
        clusters; or else its labels; or, for up to 60 rows, none.
    which
        Another of the method's numbers, as for :func:`sclabel.get.scores`.
    max_types
        Of more types than this, those that rank highest in some row are shown.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> ax = sl.pl.scores(query, "annotate")
    """
    check_count("max_types", max_types)
    table, labels = _by_group(adata, key, groupby, which)
    if table.shape[1] > max_types:
        standing = table.rank(axis=1, ascending=False, method="first").min().fillna(np.inf)
        standing[standing.index.isin(labels)] = 0
        table = table.iloc[:, np.sort(np.argsort(standing.to_numpy(), kind="stable")[:max_types])]
    finite = table.to_numpy()[np.isfinite(table.to_numpy())]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    reach = max(-low, high)
    colors = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if low < 0 < high else {"cmap": "Reds"}
    side = max(ROW, 12 / max(table.shape))
    with canvas(ax, side * table.shape[1], side * table.shape[0]) as ax:
        size = draw_heatmap(ax, table.clip(low, high), which or "Score", **colors)
        columns = table.columns.get_indexer(labels)
        rows = np.flatnonzero(columns != MISSING)
        dots = ax.scatter(columns[rows], rows, (0.6 * size) ** 2, "white", edgecolor="black", linewidth=0.7)
        entries = [(dots, "Label of most cells")]
        if len(rows) < len(table):
            entries.append((ax.scatter([], [], alpha=0), f"No dot: {UNKNOWN}"))
        legend(ax, entries)
        caption(ax, y=str(table.index.name or ""), title=key)
    return ax


def _by_group(adata: AnnData, key: str, groupby: str | None, which: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows to show, and the label of each."""
    result = read_result(adata, key)
    table, rows = result.scores(which), result.rows
    if groupby in (None, result.groupby) and (result.groupby is not None or len(table) <= _MOST_OWN_ROWS):
        label, _ = result.labels()
        return table, [label.names[code] for code in label.codes]
    groups, labels = obs_groups(adata, groupby or key, "groupby"), read_types(adata, key, "key")
    check_few_types(f"groupby={groupby!r}", groups.names)
    kept = (rows != MISSING) & (groups.codes != MISSING)
    means = table.iloc[rows[kept]].groupby(groups.codes[kept]).mean().reindex(range(len(groups.names)))
    commonest = np.array([*labels.names, ""])[cross_counts(groups, labels).argmax(axis=1)]
    return means.set_axis(pd.Index(groups.names, name=groupby or "Label")), list(commonest)

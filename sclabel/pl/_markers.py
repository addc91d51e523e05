"""The dot plot of the genes behind the labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._curation.marker_dots import MarkerDots, marker_dots
from sclabel._util.typing import Orthologs
from sclabel.pl._style import ROW, canvas, name_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEGEND_INCHES = 1.5
_LEAST_HEIGHT = 16
"""What scanpy's two legends need."""


def markers(
    adata: AnnData,
    key: str = "annotate",
    *,
    groupby: str | None = None,
    n_genes: int = 4,
    standard_scale: bool = True,
    layer: str | None = None,
    orthologs: Orthologs = None,
    n_jobs: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw scanpy's dot plot of the genes behind each label.

    The genes are those that the method counted: your markers, or those of :func:`sclabel.get.evidence`. For a method
    without evidence, a plain column of labels, and cells without a name, they are the genes that set those cells
    apart in `adata`; these describe a group, and are no proof of its label. Each population of novel cells gets its
    own row, as does each unnamed cluster.

    Parameters
    ----------
    adata
        Holds the labels, and counts, CPM or log values. It may be backed or hold a dask array.
    key
        A result, or any column of ``adata.obs`` with labels.
    groupby
        A column of clusters, to draw a row for each cluster in place of each label.
    n_genes
        The most genes for each label. A gene is shown once.
    standard_scale
        Colour each gene by its share of its highest mean. If false, by the mean of log1p counts per 10,000.
    layer
        A layer's name, or ``"raw"``. By default the one that the result was made from.
    orthologs
        Pairs of gene names, if the result was made with them.
    n_jobs
        The number of threads. By default all usable cores.
    ax
        Where to draw; scanpy divides it between the dots and the legends. By default a new figure, sized to fit.

    Returns
    -------
    The Axes with the dots.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.markers(query, "transfer")
    """
    dots = marker_dots(adata, key, groupby=groupby, n_genes=n_genes, layer=layer, orthologs=orthologs, n_jobs=n_jobs)
    return _draw(dots, ax, standard_scale=standard_scale)


def _draw(dots: MarkerDots, ax: Axes | None, *, standard_scale: bool) -> Axes:
    import matplotlib.pyplot as plt
    import scanpy as sc

    colors = dots.means / dots.means.max().replace(0, 1) if standard_scale else dots.means
    (n_rows, n_genes), point = colors.shape, plt.rcParams["font.size"] / 72
    rows = pd.DataFrame({"row": pd.Categorical(colors.index, colors.index)}, index=np.arange(n_rows).astype(str))
    summary = AnnData(colors.to_numpy(), obs=rows, var=pd.DataFrame(index=colors.columns))
    width = max(1.1 * ROW * n_genes, 8) + _LEGEND_INCHES / point + 3
    with canvas(ax, width, max(1.2 * ROW * n_rows, _LEAST_HEIGHT)) as ax, plt.rc_context({"text.parse_math": False}):
        inches = np.divide(ax.get_window_extent().size, ax.figure.dpi)
        plot = sc.pl.DotPlot(
            summary,
            dots.genes,
            "row",
            dot_color_df=colors,
            dot_size_df=dots.detection,
            var_group_rotation=90,
            figsize=tuple(inches),
            vmin=0,
            ax=ax,
        )
        pitch = 72 * min(max(inches[0] - _LEGEND_INCHES, inches[0] / 3) / (n_genes + 1), inches[1] / (n_rows + 2))
        plot.style(dot_min=0, dot_max=1, largest_dot=min(plot.DEFAULT_LARGEST_DOT, (0.9 * pitch) ** 2))
        title = "Mean expression,\nscaled per gene" if standard_scale else "Mean expression\n(log1p per 10,000)"
        drawn = plot.legend(colorbar_title=title, width=_LEGEND_INCHES).get_axes()
        main: Axes = drawn["mainplot_ax"]
        limits = {"xlim": main.get_xlim(), "ylim": main.get_ylim()}
        name_axis(main, "x", list(colors.columns), first=0.5)
        name_axis(main, "y", [f"{name} ({size:,})" for name, size in dots.sizes.items()], first=0.5)
        main.set(**limits)
        # scanpy shortens the names over narrow brackets to three letters.
        for text, name in zip(drawn["gene_group_ax"].texts, dots.genes, strict=True):
            text.set(text=name, fontsize="small")
    return main

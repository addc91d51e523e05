"""The share of each type in each sample."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from sclabel import get
from sclabel.pl._style import ROW, SIDE, canvas, caption, legend, name_axis
from sclabel.pl._tables import draw_shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def composition(
    adata: AnnData, key: str, sample_key: str, condition_key: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the share of each type in each sample as a stacked bar, with the sample's number of cells.

    Samples are grouped by condition, and ``Unknown`` is grey at the right end. The arguments and the warning about
    ``Unknown`` are those of :func:`sclabel.get.composition`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> query.obs["sample"] = query.obs_names.str[-1]
    >>> ax = sl.pl.composition(query, "transfer", "sample")
    """
    counts = get.composition(adata, key, sample_key, condition_key)
    if condition_key is not None:
        counts = counts.iloc[np.argsort(counts.index.codes[1], kind="stable")]
    sizes = counts.sum(axis=1)
    with canvas(ax, SIDE, ROW * max(len(counts), 5)) as ax:
        entries = draw_shares(ax, counts, adata, key)
        size = name_axis(
            ax, "y", [f"{name} ({n:,})" for name, n in zip(counts.index.get_level_values(0), sizes, strict=True)]
        )
        if condition_key is not None:
            conditions = counts.index.get_level_values(1)
            for name in conditions.unique():
                first, last = np.flatnonzero(conditions == name)[[0, -1]]
                beside = ax.get_yaxis_transform()
                ax.plot([1.02, 1.02], [first - 0.35, last + 0.35], color="0.2", transform=beside, clip_on=False)
                ax.text(1.04, (first + last) / 2, name, transform=beside, va="center", size=size, parse_math=False)
        caption(ax, x="Share of cells", y=f"{sample_key} (cells)", title=key)
        legend(ax, entries)
    return ax

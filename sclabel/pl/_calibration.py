"""Whether confidence means what it says."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from sclabel.pl._evaluation import Keys, find_evaluation
from sclabel.pl._style import GUIDE_COLOR, SIDE, canvas, caption, legend, method_line, unit_square

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def calibration(adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw how often the best type is right at each level of confidence, with the calibration error.

    A calibrated result follows the diagonal. Larger points hold more cells. The arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> ax = sl.pl.calibration(query, "transfer", "cell_type")
    """
    evaluation = find_evaluation(adata, key, truth)
    tables, errors = evaluation.rows("calibration"), evaluation.read("metrics")["calibration_error"]
    with canvas(ax, SIDE, SIDE) as ax:
        entries = []
        for name, bins in tables.items():
            style = method_line(evaluation.results.index(name))
            [line] = ax.plot(bins["confidence"], bins["accuracy"], label=name, linewidth=1, alpha=0.6, **style)
            areas = 6 + 120 * np.asarray(bins["n_cells"]) / bins["n_cells"].sum()
            ax.scatter(bins["confidence"], bins["accuracy"], areas, color=style["color"], linewidth=0, clip_on=False)
            entries.append((line, f"{name} ({errors[name]:.3f})"))
        ax.plot([0, 1], [0, 1], color=GUIDE_COLOR, linestyle=":", linewidth=1, zorder=1)
        unit_square(ax)
        caption(ax, x="Confidence", y="Share of cells right")
        legend(ax, entries, title="Calibration error")
    return ax

"""Whether confidence means what it says."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel.pl._curves import draw_curves
from sclabel.pl._evaluation import Keys, find_evaluation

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
    return draw_curves(evaluation, "calibration", "confidence", "accuracy", "calibration_error", ax, diagonal=True)

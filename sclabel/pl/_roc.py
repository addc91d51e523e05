"""Pooled ROC curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel.pl._curves import draw_curves
from sclabel.pl._evaluation import Keys, find_evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def roc(adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the pooled ROC curve of each result that has scores, with its area.

    Parameters
    ----------
    adata
        Holds the results.
    key
        An evaluation, as :func:`sclabel.tl.evaluate` stored it; or the keys of one or several results.
    truth
        The column of ``adata.obs`` to judge these results against. Without it, a stored evaluation must hold them.
    ax
        Where to draw. By default a new figure, sized to fit.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.evaluate(query, "transfer", "cell_type")
    >>> ax = sl.pl.roc(query)
    """
    evaluation = find_evaluation(adata, key, truth)
    return draw_curves(evaluation, "roc", "false_positive_rate", "true_positive_rate", "roc_auc", ax, diagonal=True)

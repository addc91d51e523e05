"""Pooled ROC curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel.pl._evaluation import Keys, find_evaluation
from sclabel.pl._style import GUIDE_COLOR, SIDE, canvas, caption, legend, method_line, unit_square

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
    curves, areas = evaluation.rows("roc"), evaluation.read("metrics")["roc_auc"]
    with canvas(ax, SIDE, SIDE) as ax:
        entries = []
        for name, curve in curves.items():
            style = method_line(evaluation.results.index(name))
            [line] = ax.plot(curve["false_positive_rate"], curve["true_positive_rate"], label=name, **style)
            entries.append((line, f"{name} ({areas[name]:.3f})"))
        ax.plot([0, 1], [0, 1], color=GUIDE_COLOR, linestyle=":", linewidth=1, zorder=1)
        unit_square(ax)
        caption(ax, x="False positive rate", y="True positive rate")
        legend(ax, entries, title="ROC area")
    return ax

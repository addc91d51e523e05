"""Pooled precision-recall curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel.pl._evaluation import Keys, find_evaluation
from sclabel.pl._style import SIDE, canvas, caption, legend, method_line, unit_square

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def pr(adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the pooled precision-recall curve of each result that has scores, with its area.

    The curve is interpolated as by precrec. The arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, _, markers = sl.datasets.pbmc()
    >>> sl.tl.annotate(query, markers, groupby="louvain")
    >>> ax = sl.pl.pr(query, "annotate", "cell_type")
    """
    evaluation = find_evaluation(adata, key, truth)
    curves, areas = evaluation.rows("pr"), evaluation.read("metrics")["pr_auc"]
    with canvas(ax, SIDE, SIDE) as ax:
        entries = []
        for name, curve in curves.items():
            style = method_line(evaluation.results.index(name))
            [line] = ax.plot(curve["recall"], curve["precision"], label=name, **style)
            entries.append((line, f"{name} ({areas[name]:.3f})"))
        unit_square(ax)
        caption(ax, x="Recall", y="Precision")
        legend(ax, entries, title="PR area")
    return ax

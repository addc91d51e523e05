"""Pooled precision-recall curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anndata import AnnData

from sclabel.pl._curves import draw_curves
from sclabel.pl._evaluation import Keys, find_evaluation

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
    return draw_curves(evaluation, "pr", "recall", "precision", "pr_auc", ax, diagonal=False)

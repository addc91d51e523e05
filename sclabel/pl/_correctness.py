"""Right and wrong calls on an embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from sclabel._inputs.embedding import find_basis
from sclabel._labels.columns import MISSING
from sclabel._labels.groups import as_keys, recoded, renamed
from sclabel._results.colors import UNKNOWN_COLOR
from sclabel._results.keys import UNKNOWN
from sclabel._results.labels import read_types
from sclabel._util.messages import quoted
from sclabel._util.typing import Ints
from sclabel.pl._evaluation import Evaluation, Keys, find_evaluation
from sclabel.pl._style import RIGHT_COLOR, SIDE, WRONG_COLOR, canvas, caption, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PALE, _AMBER, _NO_TRUTH_COLOR = "#b8d8ea", "#e69f00", "#ebebeb"
_RIGHT, _COARSER, _UNKNOWN, _WRONG, _NO_TRUTH = range(5)


def correctness(
    adata: AnnData, key: Keys = "evaluate", truth: str | None = None, *, basis: str = "umap", ax: Axes | None = None
) -> Axes:
    """Draw where on an embedding a result is right, wrong or unknown; given two keys, where only one is right.

    Of an evaluation it draws the first result. `basis` names the embedding in ``adata.obsm``, with or without its
    ``X_``. The other arguments are those of :func:`roc`.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, markers = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.tl.annotate(query, markers)
    >>> ax = sl.pl.correctness(query, ["transfer", "annotate"], "cell_type")
    """
    evaluation = find_evaluation(adata, key, truth)
    if len(keys := as_keys(key)) > 2:
        raise ValueError(f"correctness draws one result, or the difference between two, and got {quoted(keys)}.")
    results, (x, y) = evaluation.results[: len(keys)], np.asarray(adata.obsm[find_basis(adata, basis)])[:, :2].T
    outcome, *others = (_outcomes(adata, evaluation, name) for name in results)
    layers = [("No truth", outcome == _NO_TRUTH, _NO_TRUTH_COLOR)]
    if others:
        first, second = outcome == _RIGHT, others[0] == _RIGHT
        layers += [
            ("Both right", first & second, _PALE),
            ("Neither right", ~first & ~second & (outcome != _NO_TRUTH), "black"),
            (f"Only {results[0]} right", first & ~second, RIGHT_COLOR),
            (f"Only {results[1]} right", ~first & second, _AMBER),
        ]
    else:
        layers += [
            ("Right", outcome == _RIGHT, RIGHT_COLOR),
            ("Coarser", outcome == _COARSER, _PALE),
            (UNKNOWN, outcome == _UNKNOWN, UNKNOWN_COLOR),
            ("Wrong", outcome == _WRONG, WRONG_COLOR),
        ]
    area = float(np.clip(12_000 / adata.n_obs, 0.3, 14))
    with canvas(ax, SIDE, SIDE) as ax:
        entries = [
            (ax.scatter(x[cells], y[cells], area, color, linewidth=0, rasterized=True), f"{name} ({cells.sum():,})")
            for name, cells, color in layers
            if cells.any()
        ]
        ax.set(xticks=[], yticks=[])
        axis = basis.removeprefix("X_").upper()
        caption(ax, x=f"{axis}1", y=f"{axis}2", title=" against ".join(results))
        legend(ax, entries, markerscale=6 / np.sqrt(area))
    return ax


def _outcomes(adata: AnnData, evaluation: Evaluation, key: str) -> Ints:
    """Look each cell's pair of truth and label up in the evaluation, which knows its hierarchy and its renaming."""
    rename = {old: new or None for old, new in evaluation.read("renamed").to_numpy()}
    truth, label = (renamed(read_types(adata, column, "key"), rename) for column in (evaluation.truth, key))
    credits = evaluation.rows("confusion")[key].pivot(index="type", columns="label", values="credit")
    padded = np.pad(credits.to_numpy(), (0, 1), constant_values=np.nan)
    credit = padded[recoded(truth, list(credits.index)), recoded(label, list(credits.columns))]
    no_truth, abstains = truth.codes == MISSING, label.codes == MISSING
    if np.isnan(credit[~no_truth & ~abstains]).any():
        raise ValueError(f"{key!r} or its truth has changed since the evaluation. Run sl.tl.evaluate again.")
    return np.select([no_truth, abstains, credit == 1, credit > 0], [_NO_TRUTH, _UNKNOWN, _RIGHT, _COARSER], _WRONG)

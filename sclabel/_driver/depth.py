"""Which cells have too few genes to be labelled."""

from dataclasses import replace

import numpy as np

from sclabel._core.calls import NO_TYPE, Bools, Calls, Ints
from sclabel._core.cells import Cells

_ENOUGH = 200
"""The usual quality threshold. A cell with this many genes in all is not shallow, however deep the others are."""
_SHALLOW = 0.1
"""The share of the usual number of detected genes below which a cell is unlike those that the method knows."""


def too_few_genes(detected: Ints, n_genes: int, usual: float) -> Bools:
    """Flag nearly empty cells, and those far shallower than `usual`. `detected` is from ``Cells.detected``."""
    floor = np.clip(n_genes // 100, 1, 10)
    in_play, in_all = detected.T
    return (in_play < floor) | ((in_play < _SHALLOW * usual) & (in_all < _ENOUGH))


def shallow_among(cells: Cells) -> Bools:
    """Flag the cells with too few genes where there is no reference, so that the other cells set the usual depth."""
    detected = cells.detected()
    return too_few_genes(detected, cells.n_genes, float(np.median(detected[:, 0])))


def without_empty(calls: Calls, detected: Ints) -> Calls:
    """Take back the best type of cells that have no gene in play, since any method's choice for them is arbitrary."""
    return replace(calls, best=np.where(detected[:, 0] == 0, NO_TYPE, calls.best))

"""Seurat's choice of variable genes, "vst"."""

import functools

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

_SPAN = 0.3
"""The share of all genes that each local fit of the trend uses, as in Seurat."""
_KNOTS = 40
"""The trend is fitted at this many quantiles of the mean, and as many even steps, and interpolated between them."""
_N_SMALL = 16
"""A gene's tally has the number of cells with each count below this, then four numbers about its larger counts."""
_NUMBER, _SUM, _SQUARES, _LARGEST = range(_N_SMALL, _N_SMALL + 4)


def variable_genes(cells: Cells, n_genes: int) -> Ints:
    """Return the ascending columns of the `n_genes` most variable genes, or all columns if there are no more."""
    if cells.n_genes <= n_genes:
        return np.arange(cells.n_genes)
    return np.sort(_highest(standardised_variances(cells, n_genes), n_genes))


def standardised_variances(cells: Cells, n_top: int = 0) -> Floats:
    """Return each gene's variance of counts over that expected at its mean, with z clipped at the root of the cells.

    With `n_top`, a value may be too low where that cannot change which are the `n_top` highest. It spares a pass.
    """
    counts, n_cells, small = cells.on("counts"), cells.n_cells, np.arange(_N_SMALL)
    tally = counts.accumulate(_add_counts, (_LARGEST + 1, cells.n_genes), merge=_merge)
    means = (small @ tally[:_N_SMALL] + tally[_SUM]) / n_cells
    variances = np.maximum(small**2 @ tally[:_N_SMALL] + tally[_SQUARES] - n_cells * means**2, 0) / max(n_cells - 1, 1)
    varies = variances > 0
    if not varies.any():
        return variances
    expected = np.full(cells.n_genes, np.inf)
    expected[varies] = np.exp(_trend(np.log(means[varies]), np.log(variances[varies])))
    room = expected * n_cells
    least, most = (variances - _excess_bounds(tally, means, room) / (n_cells - 1)) / expected
    top, is_unsure = _highest(least, n_top), least != most
    is_unsure[top] = False
    if (most[is_unsure] < (least[top[-1]] if n_top else -np.inf)).all():
        return least
    excess = counts.sum(functools.partial(_clipped_excess, means, means + np.sqrt(room)))
    return (variances - excess / (n_cells - 1)) / expected


def _excess_bounds(tally: Floats, means: Floats, room: Floats) -> Floats:
    """Return the most and the least that clipping squared deviations at `room` takes from each gene's sum of them."""
    deviations = np.arange(_N_SMALL)[:, None] - means
    small = ((deviations.clip(0) ** 2 - room).clip(0) * tally[:_N_SMALL]).sum(axis=0)
    clipped = np.flatnonzero(tally[_LARGEST] > means + np.sqrt(room))
    (number, total, squares, largest), means, room = tally[_N_SMALL:, clipped], means[clipped], room[clipped]
    squares, largest = squares - 2 * means * total + number * means**2, (largest - means) ** 2
    # Unless all large counts are clipped, the largest is, and none loses a greater share of its square than that.
    bounds, large = (largest - room) * [squares / largest, np.ones(len(clipped))], np.zeros((2, len(small)))
    large[:, clipped] = np.where(means + np.sqrt(room) <= _N_SMALL, squares - number * room, bounds)
    return small + large


def _highest(values: Floats, n: int) -> Ints:
    # In float32, genes that differ by rounding alone are tied, and the first wins.
    return np.argsort(-values.astype(np.float32), kind="stable")[:n]


def _add_counts(tally: Floats, block: csr_array) -> None:
    _tally(tally, block.data, block.indices.view(np.uint32))


@jit
def _tally(tally: Floats, counts: Floats, genes: Ints) -> None:
    for at in range(len(counts)):
        count, gene = np.float64(counts[at]), genes[at]
        if count < _N_SMALL:
            tally[np.uint32(count), gene] += 1
        else:
            tally[_NUMBER, gene] += 1
            tally[_SUM, gene] += count
            tally[_SQUARES, gene] += count * count
            tally[_LARGEST, gene] = max(tally[_LARGEST, gene], count)


def _merge(first: Floats, second: Floats) -> Floats:
    total = first + second
    total[_LARGEST] = np.maximum(first[_LARGEST], second[_LARGEST])
    return total


def _clipped_excess(means: Floats, ceilings: Floats, block: csr_array) -> Floats:
    """Return what clipping takes from each gene's sum of squares."""
    over = np.flatnonzero(block.data > ceilings[block.indices])
    genes = block.indices[over]
    excess = (block.data[over] - means[genes]) ** 2 - (ceilings[genes] - means[genes]) ** 2
    return np.bincount(genes, excess, minlength=len(means)).astype(np.float64)


def _trend(x: Floats, y: Floats) -> Floats:
    """Return loess's fitted values: local parabolas with tricube weights."""
    knots = np.union1d(np.quantile(x, np.linspace(0, 1, _KNOTS)), np.linspace(x.min(), x.max(), _KNOTS))
    fitted = np.empty(len(knots))
    for at, knot in enumerate(knots):
        distances = abs(x - knot)
        # The margin keeps in the fit the many rare genes that share one mean.
        reach = np.quantile(distances, _SPAN) * (1 + 1e-3) + 1e-9
        near = distances < reach
        roots = (1 - (distances[near] / reach) ** 3) ** 1.5
        design = np.vander(x[near] - knot, 3) * roots[:, None]
        fitted[at] = np.linalg.lstsq(design, (y[near] - x[near]) * roots)[0][-1]
    return x + np.interp(x, knots, fitted)

"""Seurat's choice of variable genes, "vst"."""

import functools

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.group_stats import group_stats
from sclabel._matrix.cells import Cells
from sclabel._util.typing import Floats, Ints

_SPAN = 0.3
"""The share of all genes that each local fit of the trend uses, as in Seurat."""
_KNOTS = 40
"""The trend is fitted at this many quantiles of the mean, and as many even steps, and interpolated between them."""


def variable_genes(cells: Cells, n_genes: int) -> Ints:
    """Return the ascending columns of the `n_genes` most variable genes, or all columns if there are no more."""
    if cells.n_genes <= n_genes:
        return np.arange(cells.n_genes)
    # In float32, genes that differ by rounding alone are tied, and the first wins.
    return np.sort(np.argsort(-standardised_variances(cells).astype(np.float32), kind="stable")[:n_genes])


def standardised_variances(cells: Cells) -> Floats:
    """Return each gene's variance of counts over that expected at its mean, with z clipped at the root of the cells."""
    counts = cells.on("counts")
    stats = group_stats(counts, np.zeros(cells.n_cells, dtype=np.int64), 1)
    means, variances = stats.means[0], stats.variances[0]
    varies = variances > 0
    if not varies.any():
        return variances
    expected = np.full(cells.n_genes, np.inf)
    expected[varies] = np.exp(_trend(np.log(means[varies]), np.log(variances[varies])))
    excess = counts.sum(functools.partial(_clipped_excess, means, means + np.sqrt(expected * cells.n_cells)))
    return (variances - excess / (cells.n_cells - 1)) / expected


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

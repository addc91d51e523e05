"""Splitting a few cells into populations, each of which has genes that the others lack."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Floats, Ints

MOST_CELLS = 800
"""The populations are found among this many evenly spaced cells."""
_N_GENES, _N_AXES = 500, 20
_LOW_MEAN = 0.2
"""Added to a gene's mean log value, so that a stray count or two do not make it variable."""
_PART_CELLS, _MOST_PARTS = 8, 24
"""The mean size and the number of the parts that are cut first, and then merged."""
_OWN_GENES, _LEAST_GAP, _LEAST_Z = 3, 0.5, 3.5
"""Two populations are distinct if each has this many genes on in a share of its cells that is so much higher.

Asking it of both keeps deep and shallow cells of one kind together.
"""


@dataclass(frozen=True)
class Populations:
    """Populations among sampled cells, largest first."""

    rows: Ints
    """The sampled cells."""
    codes: Ints
    """The population of each."""
    genes: Ints
    centres: Floats
    """Populations x `genes`."""

    def of_all(self, cells: Cells) -> Ints:
        """Return the population of each cell that was sampled from: the nearest, for those outside the sample."""
        if len(self.rows) == cells.n_cells:
            return self.codes
        codes = cells.on("log").select(self.genes).stack(functools.partial(_nearest, self.centres))
        codes[self.rows] = self.codes
        return codes


def find_populations(cells: Cells) -> Populations:
    """Cut the cells finely by Ward's method, then merge the nearest parts that are not distinct, until all are."""
    rows = np.linspace(0, cells.n_cells - 1, min(cells.n_cells, MOST_CELLS)).astype(np.int64)
    n_parts = min(len(rows) // _PART_CELLS, _MOST_PARTS)
    if n_parts < 2:
        return Populations(rows, np.zeros(len(rows), np.int64), np.arange(0), np.zeros((1, 0)))
    sample = cells.on("log").take(rows).sparse()
    genes = _variable_genes(sample)
    values = _unit(sample[:, genes].toarray())
    with limit_blas(1):
        codes = _merged(values, _parts(values, n_parts))
        _, first, codes, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
        codes = np.argsort(np.lexsort((first, -sizes)))[codes]
        return Populations(rows, codes, genes, _means(values, codes))


def _variable_genes(sample: csr_array) -> Ints:
    n_cells, n_genes = sample.shape
    means, squares = (np.bincount(sample.indices, sample.data**power, n_genes) / n_cells for power in (1, 2))
    dispersions = (squares - means**2) / (means + _LOW_MEAN)
    return np.sort(np.argsort(-dispersions, kind="stable")[:_N_GENES])


def _unit(values: Floats) -> Floats:
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)


def _parts(values: Floats, n_parts: int) -> Ints:
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.linalg import eigh

    centred = values - values.mean(axis=0)
    n_genes = centred.shape[1]
    if len(centred) > n_genes:
        places = centred @ eigh(centred.T @ centred, subset_by_index=(max(n_genes - _N_AXES, 0), n_genes - 1))[1]
    else:
        variances, axes = eigh(centred @ centred.T, subset_by_index=(max(len(centred) - _N_AXES, 0), len(centred) - 1))
        places = axes * np.sqrt(np.maximum(variances, 0))
    return np.unique(fcluster(ward(places), n_parts, "maxclust"), return_inverse=True)[1]


def _means(values: Floats, codes: Ints) -> Floats:
    return (np.arange(codes.max() + 1)[:, None] == codes).astype(values.dtype) @ values / np.bincount(codes)[:, None]


def _merged(values: Floats, codes: Ints) -> Ints:
    sizes = np.bincount(codes)
    means = _means(values, codes)
    is_on = values > means.max(axis=0) / 2  # Above zero would not do: ambient RNA puts a hormone into every cell.
    sums, detections = means * sizes[:, None], (_means(is_on.astype(values.dtype), codes) * sizes[:, None]).round()
    left = list(range(len(sizes)))
    while len(left) > 1:
        centres = sums[left] / sizes[left, None]
        products = centres @ centres.T
        distances = np.diag(products) + np.diag(products)[:, None] - 2 * products
        pairs = np.transpose(np.triu_indices(len(left), 1))
        nearest_first = np.array(left)[pairs[np.argsort(distances[tuple(pairs.T)], kind="stable")]]
        alike = next((pair for pair in nearest_first if not _are_distinct(detections[pair], sizes[pair])), None)
        if alike is None:
            break
        kept, gone = alike
        for table in (sums, detections, sizes):
            table[kept] += table[gone]
        codes = np.where(codes == gone, kept, codes)
        left.remove(gone)
    return codes


def _are_distinct(detections: Floats, sizes: Ints) -> bool:
    gaps, pooled = detections[0] / sizes[0] - detections[1] / sizes[1], detections.sum(axis=0) / sizes.sum()
    least = np.maximum(_LEAST_GAP, _LEAST_Z * np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum()))
    return bool(min((gaps > least).sum(), (-gaps > least).sum()) >= _OWN_GENES)


def _nearest(centres: Floats, block: csr_array) -> Ints:
    return ((centres**2).sum(axis=1) - 2 * _unit(block.toarray()) @ centres.T).argmin(axis=1)

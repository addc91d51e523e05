"""The genes x genes products of sparse rows, summed in one pass."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.lanes import LANES, cast, lane_table, load, store
from sclabel._util.typing import Floats, Ints

_SAMPLED_CELLS = 256
_N_TALLIES = 4
"""Each gene's lowest and highest value, its weighted sum, and the sum of the squared weights."""

Weigh = Callable[[csr_array], tuple[csr_array, Floats]]
"""Returns the values to multiply in place of a block's, and a weight for each row."""


class Products(NamedTuple):
    """One triangle of a matrix's transpose times itself, with what is needed to centre and scale it afterwards."""

    low: Floats
    high: Floats
    """At least 0."""
    sums: Floats
    """Of each gene's values times the rows' weights."""
    squared_weights: float
    triangle: Floats
    """Panels of `LANES` genes, each with a row for every gene from its own first on."""
    order: Ints
    """The genes in the triangle, the most detected first. Only the later gene of a pair has its zeros skipped."""

    @staticmethod
    def of(cells: Cells, weigh: Weigh | None = None) -> "Products":
        """Multiply the cells, as they are or after `weigh`."""
        n_genes, sample = cells.n_genes, cells.take(np.arange(min(cells.n_cells, _SAMPLED_CELLS))).sparse()
        order = np.argsort(-np.bincount(sample.indices, minlength=n_genes), kind="stable")
        n_rows = int((n_genes - np.arange(0, n_genes, LANES)).sum()) + -(-_N_TALLIES * n_genes // LANES)
        add, merge = functools.partial(_add_block, weigh, order), functools.partial(_merge, n_genes)
        tallies, triangle = _parts(n_genes, cells.accumulate(add, (n_rows, LANES), costly=True, merge=merge))
        return Products(tallies[0], tallies[1], tallies[2], tallies[3, 0], triangle, order)

    def shifted(self, factor: Floats, offset: Floats) -> Floats:
        """Return genes x genes: the products of ``values * factor + outer(weights, offset)``."""
        products = np.empty((len(factor), len(factor)))
        second = self.sums * factor + self.squared_weights / 2 * offset
        _unfold(self.triangle, self.order, factor.astype(np.float64), offset.astype(np.float64), second, products)
        return products


def _parts(n_genes: int, total: Floats) -> tuple[Floats, Floats]:
    n_rows = -(-_N_TALLIES * n_genes // LANES)
    return total[:n_rows].reshape(-1)[: _N_TALLIES * n_genes].reshape(_N_TALLIES, n_genes), total[n_rows:]


def _merge(n_genes: int, first: Floats, second: Floats) -> Floats:
    one, other = _parts(n_genes, first)[0], _parts(n_genes, second)[0]
    ranges = np.minimum(one[0], other[0]), np.maximum(one[1], other[1])
    total = first + second
    _parts(n_genes, total)[0][:2] = ranges
    return total


def _add_block(weigh: Weigh | None, order: Ints, total: Floats, block: csr_array) -> None:
    tallies, triangle = _parts(len(order), total)
    values, weights = weigh(block) if weigh else (block, np.ones(block.shape[0]))
    if tallies[3, 0] == 0:
        tallies[0] = np.inf
    tallies[3] += weights @ weights
    by_gene = values.tocsc()
    arrays = by_gene.data, by_gene.indices.astype(np.uint32), by_gene.indptr.astype(np.uint64)
    _add_tallies(tallies, *arrays, weights)
    _add_triangle(triangle, *arrays, order, lane_table(len(weights), by_gene.dtype))


@jit
def _add_tallies(tallies: Floats, data: Floats, cells: Ints, indptr: Ints, weights: Floats) -> None:
    for gene in range(len(indptr) - 1):
        has_zeros = indptr[gene + 1] - indptr[gene] < np.uint64(len(weights))
        low, high, total = min(tallies[0, gene], 0.0 if has_zeros else np.inf), tallies[1, gene], 0.0
        for at in range(indptr[gene], indptr[gene + 1]):
            low, high, total = min(low, data[at]), max(high, data[at]), total + data[at] * weights[cells[at]]
        tallies[0, gene], tallies[1, gene], tallies[2, gene] = low, high, tallies[2, gene] + total


@jit
def _add_triangle(triangle: Floats, data: Floats, cells: Ints, indptr: Ints, order: Ints, panel: Floats) -> None:
    row = 0
    for first in range(0, len(order), LANES):
        for cell in range(len(panel)):
            store(panel, cell, cast(0, np.float64))
        for lane in range(min(LANES, len(order) - first)):
            gene = order[first + lane]
            for at in range(indptr[gene], indptr[gene + 1]):
                panel[cells[at], lane] = data[at]
        for place in range(first, len(order)):
            gene, total = order[place], load(triangle, row)
            for at in range(indptr[gene], indptr[gene + 1]):
                total += cast(load(panel, cells[at]), np.float64) * data[at]
            store(triangle, row, total)
            row += 1


@jit
def _unfold(triangle: Floats, order: Ints, factor: Floats, first: Floats, second: Floats, products: Floats) -> None:
    """Fill the whole matrix, scaled, and add the outer products of two vectors both ways round."""
    n_genes = len(order)
    for place in range(n_genes):
        gene = np.uint64(order[place])
        for other in range(n_genes):
            panel, lane = divmod(np.uint64(min(place, other)), np.uint64(LANES))
            before = np.int64(panel) * (2 * n_genes - LANES * (np.int64(panel) + 1)) // 2
            products[gene, np.uint64(order[other])] = triangle[np.uint64(before + max(place, other)), lane]
        for other in range(n_genes):
            shift = first[gene] * second[other] + second[gene] * first[other]
            products[gene, other] = products[gene, other] * (factor[gene] * factor[other]) + shift

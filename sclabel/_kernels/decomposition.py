"""Truncated decompositions of centred, scaled expression, which stays sparse and is streamed."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from sclabel._kernels.group_stats import group_stats
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Floats, Ints

_SMALL = 500
"""Up to this order, LAPACK's direct solver is as fast as Lanczos iteration."""
_DENSE_SHARE = 0.2
"""With more of a block's values nonzero, BLAS multiplies it faster dense than a loop does sparse."""
_ROUNDING = 1e-10
"""An eigenvalue this far below the largest is rounding noise."""


class Scaled(NamedTuple):
    """The matrix ``stored + outer(weights, offset)``, optionally less each row's mean."""

    stored: csr_array
    weights: Floats
    offset: Floats
    centre_rows: bool

    def times(self, axes: Floats) -> Floats:
        """Multiply by genes x dimensions."""
        axes = axes - axes.mean(axis=0) if self.centre_rows else axes
        return times(self.stored, axes) + np.multiply.outer(self.weights, self.offset @ axes)

    def transposed_times(self, coordinates: Floats) -> Floats:
        """Multiply the transpose by cells x dimensions."""
        product = self.stored.T @ coordinates + np.multiply.outer(self.offset, self.weights @ coordinates)
        return product - product.mean(axis=0) if self.centre_rows else product


@dataclass(frozen=True)
class Scaling:
    """Turns each gene's x into ``(min(x, ceiling) - centre) * factor``. No ceiling is below 0."""

    centre: Floats
    factor: Floats
    ceiling: Floats
    standardise_cells: bool = False
    """Each cell is then brought to mean 0 and deviation 1 over the genes."""

    def apply(self, block: csr_array) -> Scaled:
        """Return the scaled block, in float64."""
        values = np.minimum(block.data, self.ceiling[block.indices], dtype=np.float64) * self.factor[block.indices]
        stored = csr_array((values, block.indices, block.indptr), shape=block.shape)
        offset, weights = -self.centre * self.factor, np.ones(block.shape[0])
        if self.standardise_cells:
            ones = np.ones(len(offset))
            squared = csr_array((values**2, block.indices, block.indptr), shape=block.shape)
            squares = squared @ ones + 2 * (stored @ offset) + offset @ offset
            spread = squares - (stored @ ones + offset.sum()) ** 2 / len(offset)
            weights = np.sqrt((len(offset) - 1) / np.where(spread > _ROUNDING * squares, spread, np.inf))
            stored.data *= np.repeat(weights, np.diff(block.indptr))
        return Scaled(stored, weights, offset, self.standardise_cells)


def z_scaling(cells: Cells, clip: float = np.inf) -> Scaling:
    """Return the scaling to z-scores, clipped above only. A constant gene gets the factor 0."""
    stats = group_stats(cells, np.zeros(cells.n_cells, dtype=np.int64), 1)
    means, variances = stats.means[0], stats.variances[0]
    deviations = np.where(variances > _ROUNDING * means**2, np.sqrt(variances), np.inf)
    return Scaling(means, 1 / deviations, means + clip * deviations)


def principal_axes(cells: Cells, scaling: Scaling, n_dims: int) -> tuple[Floats, Floats]:
    """Return the scaled matrix's largest singular values, and its right singular vectors as genes x dimensions.

    There are fewer than `n_dims` where its rank is lower. Unless cells are few, this holds a genes x genes matrix.
    """
    if cells.n_cells > min(_SMALL, cells.n_genes):
        squares, axes = top_eigenpairs(cross_products(cells, scaling), n_dims)
        return np.sqrt(squares), axes
    dense = scaling.apply(cells.sparse()).transposed_times(np.eye(cells.n_cells))
    squares, left = top_eigenpairs(dense.T @ dense, n_dims)
    return np.sqrt(squares), dense @ left / np.sqrt(squares)


def project(cells: Cells, scaling: Scaling, axes: Floats, dtype: DTypeLike = np.float32) -> Floats:
    """Return the scaled cells times `axes`, computed in float64 and kept as `dtype`."""
    return cells.stack(functools.partial(_project, scaling, np.ascontiguousarray(axes), dtype))


def cross_products(cells: Cells, scaling: Scaling) -> Floats:
    """Return genes x genes: the scaled matrix's transpose times itself."""
    n_genes = cells.n_genes
    total = cells.accumulate(functools.partial(_add_products, scaling), (n_genes + 2, n_genes), costly=True)
    products, sums, squared_weights = total[:n_genes], total[n_genes], total[n_genes + 1, 0]
    offset = -scaling.centre * scaling.factor
    _mirror_and_shift(products, offset, sums + squared_weights / 2 * offset)
    if scaling.standardise_cells:
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
    return products


def top_eigenpairs(matrix: Floats, k: int) -> tuple[Floats, Floats]:
    """Return up to `k` of the largest eigenvalues of a positive semidefinite matrix, and their vectors as columns.

    Anything with a ``shape`` that multiplies by ``@`` will do for the matrix, such as a ``LinearOperator``.
    """
    from scipy.linalg import blas, eigh
    from scipy.sparse.linalg import LinearOperator, eigsh

    size = matrix.shape[0]
    start = np.cos(np.arange(size) ** 2)  # Fixed, so that results repeat, and unlike any pattern in data.
    if not (matrix @ start).any():
        return np.zeros(0), np.zeros((size, 0))
    # These solvers take many small steps, at each of which further threads would only wait for one another.
    with limit_blas(1):
        if size <= max(_SMALL, 4 * k):
            values, vectors = eigh(matrix @ np.eye(size), subset_by_index=(max(size - k, 0), size - 1))
        else:
            if isinstance(matrix, np.ndarray):  # Reading one triangle halves the traffic to memory.
                matrix = LinearOperator(matrix.shape, functools.partial(blas.dsymv, 1.0, matrix.T), dtype=np.float64)
            values, vectors = eigsh(matrix, k, which="LA", v0=start, tol=_ROUNDING)
    order = np.argsort(-values)[: np.count_nonzero(values > _ROUNDING * values.max())]
    return values[order], np.ascontiguousarray(vectors[:, order])


def _project(scaling: Scaling, axes: Floats, dtype: DTypeLike, block: csr_array) -> Floats:
    return scaling.apply(block).times(axes).astype(dtype, copy=False)


def _add_products(scaling: Scaling, total: Floats, block: csr_array) -> None:
    """Add to the upper triangle of the stored values' products, and below it to the sums that centring needs."""
    stored, weights, _, _ = scaling.apply(block)
    total[-2] += stored.T @ weights
    total[-1, 0] += weights @ weights
    if stored.nnz > _DENSE_SHARE * np.prod(stored.shape):
        dense = stored.toarray()
        total[:-2] += dense.T @ dense
        return
    by_gene = stored.tocsc()
    by_cell = by_gene.tocsr()  # Now with ascending columns.
    cursors, ends = by_cell.indptr[:-1].astype(np.uint64), by_cell.indptr[1:].astype(np.uint64)
    cells, genes = by_gene.indices.astype(np.uint32), by_cell.indices.astype(np.uint32)
    _add_upper(total, cells, by_gene.indptr.astype(np.int64), by_cell.data, genes, cursors, ends)


@jit
def _add_upper(total: Floats, cells: Ints, starts: Ints, data: Floats, genes: Ints, cursors: Ints, ends: Ints) -> None:
    """Go gene by gene, so that the one row being added to stays in the fastest cache."""
    for gene in range(len(starts) - 1):
        row = total[gene]
        for entry in range(starts[gene], starts[gene + 1]):
            cell = cells[entry]
            value = data[cursors[cell]]
            for at in range(cursors[cell], ends[cell]):
                row[genes[at]] += value * data[at]
            cursors[cell] += np.uint64(1)


@jit
def _mirror_and_shift(products: Floats, first: Floats, second: Floats) -> None:
    """Complete the matrix from its upper triangle, adding the outer products of two vectors both ways round."""
    for row in range(len(products)):
        for column in range(row, len(products)):
            products[row, column] += first[row] * second[column] + second[row] * first[column]
            products[column, row] = products[row, column]

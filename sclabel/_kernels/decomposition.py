"""Truncated decompositions of centred, scaled expression, which stays sparse and is streamed."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from sclabel._kernels.group_stats import group_stats
from sclabel._kernels.products import Products
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit, jit_unordered
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Floats

_SMALL = 500
"""Up to this order, LAPACK's direct solver is as fast as Lanczos iteration."""
_FEW_CELLS = 0.75
"""With fewer cells than this for each gene, the cells x cells products are quicker to make and decompose."""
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

    def dense(self) -> Floats:
        """Return the matrix itself."""
        dense = self.stored.toarray()
        dense += np.multiply.outer(self.weights, self.offset)
        return dense - dense.mean(axis=1, keepdims=True) if self.centre_rows else dense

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
    if not has_few_cells(cells):
        squares, axes = top_eigenpairs(cross_products(cells, scaling), n_dims)
        return np.sqrt(squares), axes
    dense = scaling.apply(cells.sparse()).dense()
    squares, left = top_eigenpairs(dense @ dense.T, n_dims)
    return np.sqrt(squares), dense.T @ left / np.sqrt(squares)


def has_few_cells(cells: Cells) -> bool:
    """Whether `principal_axes` loads the cells, and does without the genes x genes products."""
    return cells.n_cells <= max(min(_SMALL, cells.n_genes), _FEW_CELLS * cells.n_genes)


def project(cells: Cells, scaling: Scaling, axes: Floats, dtype: DTypeLike = np.float32) -> Floats:
    """Return the scaled cells times `axes`, computed in float64 and kept as `dtype`."""
    return cells.stack(functools.partial(_project, scaling, np.ascontiguousarray(axes), dtype))


def cross_products(cells: Cells, scaling: Scaling) -> Floats:
    """Return genes x genes: the scaled matrix's transpose times itself."""
    stored = Products.of(cells, functools.partial(_stored, scaling))
    products = stored.shifted(np.ones(cells.n_genes), -scaling.centre * scaling.factor)
    if scaling.standardise_cells:
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
    return products


def top_eigenpairs(matrix: Floats, k: int) -> tuple[Floats, Floats]:
    """Return up to `k` of the largest eigenvalues of a positive semidefinite matrix, and their vectors as columns.

    Anything with a ``shape`` that multiplies by ``@`` will do for the matrix, such as a ``LinearOperator``.
    """
    from scipy.linalg import eigh
    from scipy.sparse.linalg import LinearOperator, eigsh

    size = matrix.shape[0]
    start = np.cos(np.arange(size) ** 2)  # Fixed, so that results repeat, and unlike any pattern in data.
    if not (matrix @ start).any():
        return np.zeros(0), np.zeros((size, 0))
    # These solvers take many small steps, at each of which further threads would only wait for one another.
    with limit_blas(1):
        if size <= max(_SMALL, 4 * k):
            values, vectors = eigh(matrix @ np.eye(size), subset_by_index=(max(size - k, 0), size - 1))
        elif isinstance(matrix, np.ndarray):
            # The time goes to reading the matrix. One triangle in float32 is a quarter of it, and moves the vectors
            # no more than storing expression in float32 does. The values come from the matrix itself.
            multiply = functools.partial(_symmetric_times, _lower_triangle(matrix), matrix.diagonal().copy())
            operator = LinearOperator(matrix.shape, multiply, dtype=np.float64)
            vectors = eigsh(operator, k, which="LA", v0=start, tol=_ROUNDING)[1]
            values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
        else:
            values, vectors = eigsh(matrix, k, which="LA", v0=start, tol=_ROUNDING)
    order = np.argsort(-values)[: np.count_nonzero(values > _ROUNDING * values.max())]
    return values[order], np.ascontiguousarray(vectors[:, order])


def _project(scaling: Scaling, axes: Floats, dtype: DTypeLike, block: csr_array) -> Floats:
    return scaling.apply(block).times(axes).astype(dtype, copy=False)


def _stored(scaling: Scaling, block: csr_array) -> tuple[csr_array, Floats]:
    return scaling.apply(block)[:2]


@jit
def _lower_triangle(matrix: Floats) -> Floats:
    """Return the entries below the diagonal, row after row, in float32."""
    packed, at = np.empty(len(matrix) * (len(matrix) - 1) // 2, np.float32), np.uint64(0)
    for row in range(np.uint64(len(matrix))):
        for column in range(row):
            packed[at + column] = matrix[row, column]
        at += row
    return packed


@jit_unordered
def _symmetric_times(packed: Floats, diagonal: Floats, vector: Floats) -> Floats:
    product, at = np.empty(len(vector)), np.uint64(0)
    for row in range(np.uint64(len(vector))):
        own, total = vector[row], diagonal[row] * vector[row]
        for column in range(row):
            total += packed[at + column] * vector[column]
            product[column] += packed[at + column] * own
        product[row] = total
        at += row
    return product

"""Batches of scaled expression, multiplied at the cost of the detected genes alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.lanes import LANES, cast, lane_table, load, store
from sclabel._util.typing import Floats, Ints

_DENSEST = 0.3
"""With a greater share of the values above their gene's lowest, BLAS multiplies them faster as a dense table."""


@dataclass(frozen=True)
class SparseTable:
    """A table as each column's lowest value, which is what undetected genes are scaled to, and the rest above it."""

    floor: Floats
    data: Floats
    genes: Ints
    indptr: Ints

    def __getitem__(self, rows: Ints) -> "Batch":
        return Batch(self, rows)


class Batch(NamedTuple):
    """Rows of a table. Like an array, it takes ``batch @ weights`` and ``batch.T @ errors``."""

    table: SparseTable
    rows: Ints
    transposed: bool = False

    @property
    def T(self) -> "Batch":
        """The transpose."""
        return self._replace(transposed=not self.transposed)

    def __matmul__(self, other: Floats) -> Floats:
        floor, arrays = self.table.floor, (self.table.data, self.table.genes, self.table.indptr)
        n_rows = len(floor) if self.transposed else len(self.rows)
        product = lane_table(n_rows * other.shape[1] // LANES, other.dtype).reshape(n_rows, -1)
        other = np.ascontiguousarray(other)
        if self.transposed:
            _transposed_times(floor, other.sum(axis=0), *arrays, self.rows, other, product)
        else:
            _times(floor @ other, *arrays, self.rows, other, product)
        return product


def sparse_if_quicker(values: Floats, width: int) -> Floats | SparseTable:
    """Return the form of a table whose rows are quicker to multiply with a matrix of this `width`."""
    floor = values.min(axis=0)
    if width % LANES or np.mean(values > floor) > _DENSEST:
        return values
    rest = csr_array(values - floor)
    return SparseTable(floor, rest.data, rest.indices.astype(np.uint32), rest.indptr.astype(np.uint64))


@jit
def _times(
    start: Floats, data: Floats, genes: Ints, indptr: Ints, rows: Ints, weights: Floats, product: Floats
) -> None:
    n_panels = len(start) // LANES
    for place, row in enumerate(rows):
        first, n_entries = np.int64(indptr[row]), np.int64(indptr[row + 1] - indptr[row])
        for panel in range(n_panels):
            even, odd = load(start, panel), cast(0, start.dtype)  # Two sums, so that neither waits for the other.
            for at in range(first, first + n_entries - 1, 2):
                even += load(weights, genes[np.uint64(at)] * n_panels + panel) * data[np.uint64(at)]
                odd += load(weights, genes[np.uint64(at + 1)] * n_panels + panel) * data[np.uint64(at + 1)]
            for at in range(first + n_entries - n_entries % 2, first + n_entries):
                even += load(weights, genes[at] * n_panels + panel) * data[at]
            store(product, place * n_panels + panel, even + odd)


@jit
def _transposed_times(
    floor: Floats, sums: Floats, data: Floats, genes: Ints, indptr: Ints, rows: Ints, errors: Floats, product: Floats
) -> None:
    n_panels = len(sums) // LANES
    for gene in range(len(floor)):
        for panel in range(n_panels):
            store(product, gene * n_panels + panel, load(sums, panel) * floor[gene])
    for place, row in enumerate(rows):
        for at in range(indptr[row], indptr[row + 1]):
            for panel in range(n_panels):
                own = genes[at] * n_panels + panel
                store(product, own, load(product, own) + load(errors, place * n_panels + panel) * data[at])

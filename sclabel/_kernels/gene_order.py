"""Where genes stand in each row's list of all genes, without filling in or sorting the zeros."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import row_levels
from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints


def with_sorted_columns(block: csr_array) -> csr_array:
    """Return the block, or a copy, with ascending columns in each row. Transposing twice is quicker than sorting."""
    return block if block.has_sorted_indices else block.tocsc().tocsr()


class GeneOrder:
    """Orders the genes of a row by decreasing value, the earlier gene first among equals.

    `defaults` holds the value that each gene takes where a row stores none. They are sorted once, for all rows.
    """

    def __init__(self, defaults: Floats) -> None:
        self._genes = np.argsort(-defaults, kind="stable").astype(np.uint32)
        self._values = defaults[self._genes].astype(np.float64)

    def positions(self, block: csr_array, wanted: Ints) -> Ints:
        """Return rows x `wanted` genes: their places, from 1 at the top."""
        block = with_sorted_columns(block)
        values, counts, starts, levels, _ = row_levels(block, with_zeros=False)
        positions = np.empty((block.shape[0], len(wanted)), dtype=np.int32)
        entries = block.indices.astype(np.uint32), block.indptr.astype(np.int64), levels
        space = np.zeros((4, block.shape[1]), dtype=np.uint32)
        _merge(*entries, values, counts, starts, self._genes, self._values, wanted.astype(np.uint32), space, positions)
        return positions


@jit
def _merge(
    genes: Ints,
    indptr: Ints,
    levels: Ints,
    values: Floats,
    counts: Ints,
    starts: Ints,
    default_genes: Ints,
    defaults: Floats,
    wanted: Ints,
    space: Ints,
    positions: Ints,
) -> None:
    """Sort each row's entries by counting their levels, then merge them into the list of defaults."""
    ordered, is_stored, place, stored_place = space[0], space[1], space[2], space[3]
    n_genes, one = np.uint64(len(defaults)), np.uint64(1)
    for row in range(len(positions)):
        start, n_stored, first = indptr[row], indptr[row + 1] - indptr[row], starts[row]
        ahead = 0
        for level in range(starts[row + 1] - 1, first - 1, -1):  # Each count becomes its level's next free place.
            counts[level], ahead = ahead, ahead + counts[level]
        for at in range(start, start + n_stored):
            ordered[counts[first + levels[at]]] = at
            counts[first + levels[at]] += 1
            is_stored[genes[at]] = 1
        passed, free = np.uint64(0), np.int64(1)
        for step in range(n_stored + 1):
            value, gene = -np.inf, np.uint32(n_genes)  # A last step, below everything, places the remaining defaults.
            if step < n_stored:
                value, gene = values[first + levels[ordered[step]]], genes[ordered[step]]
            while passed < n_genes and (
                defaults[passed] > value or (defaults[passed] == value and default_genes[passed] < gene)
            ):
                place[default_genes[passed]] = free
                free += 1 - np.int64(is_stored[default_genes[passed]])
                passed += one
            if step < n_stored:
                stored_place[gene] = free
                free += 1
        for at in range(start, start + n_stored):
            place[genes[at]], is_stored[genes[at]] = stored_place[genes[at]], 0
        for at in range(len(wanted)):
            positions[row, at] = place[wanted[at]]

"""Where genes stand in each row's list of all genes, without filling in or sorting the zeros."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import row_levels
from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

_WORD, _BIT = np.uint64(6), np.uint64(63)
"""The shift and the mask that find a bit among words of 64."""
_STRIDE = np.uint64(32)
"""A value's place among the defaults is sought in steps of this length, and then one by one."""


def with_sorted_columns(block: csr_array) -> csr_array:
    """Return the block, or a copy, with ascending columns in each row. Transposing twice is quicker than sorting."""
    return block if block.has_sorted_indices else block.tocsc().tocsr()


class GeneOrder:
    """Orders the genes of a row by decreasing value, the earlier gene first among equals.

    `defaults` holds the value that each gene takes where a row stores none. They are sorted once, for all rows.
    """

    def __init__(self, defaults: Floats, wanted: Ints) -> None:
        genes = np.argsort(-defaults, kind="stable").astype(np.uint32)
        slots, columns = np.empty_like(genes), np.full(len(genes), len(wanted), np.uint32)
        slots[genes], columns[wanted] = np.arange(len(genes)), np.arange(len(wanted))
        self._listing = genes, defaults[genes].astype(np.float64), slots, columns, np.sort(slots[wanted])
        self._n_wanted = len(wanted)

    def ranked(self, block: csr_array) -> tuple[Ints, Ints]:
        """Return rows x wanted genes, from the top: their indices in `wanted`, and their places from 1."""
        block, n_genes = with_sorted_columns(block), block.shape[1]
        values, counts, starts, levels, _ = row_levels(block, with_zeros=False)
        # A last column takes the writes for genes that are not wanted.
        order, positions = np.empty((2, block.shape[0], self._n_wanted + 1), np.uint32)
        entries = block.indices.astype(np.uint32), block.indptr.astype(np.int64), levels.view(np.uint32)
        space = np.empty(n_genes, np.uint32), np.zeros((2, n_genes // 64 + 1), np.uint64)
        _merge(*entries, values, counts, starts, self._listing, *space, order, positions)
        return order[:, :-1], positions[:, :-1]


@jit
def _merge(
    genes: Ints,
    indptr: Ints,
    levels: Ints,
    values: Floats,
    counts: Ints,
    starts: Ints,
    listing: tuple[Ints, Floats, Ints, Ints, Ints],
    ordered: Ints,
    replaced: Ints,
    order: Ints,
    positions: Ints,
) -> None:
    """Sort each row's entries by counting their levels, then merge them with the wanted genes' defaults.

    A gene's slot is its place among the defaults, and its column is its index among the wanted genes, if it has one.
    `replaced` has a bit for each slot whose gene is stored and, in its second row, the count of bits before each word.
    """
    default_genes, defaults, slots, columns, wanted_slots = listing
    n_genes, n_wanted, one = np.uint64(len(defaults)), np.uint64(len(wanted_slots)), np.uint64(1)
    for row in range(len(positions)):
        row_genes, row_levels = genes[indptr[row] : indptr[row + 1]], levels[indptr[row] :]
        row_values, free = values[starts[row] :], counts[starts[row] : starts[row + 1]]
        ahead = 0
        for level in range(len(free) - 1, -1, -1):  # Each count becomes its level's next free place.
            free[level], ahead = ahead, ahead + free[level]
        for at in range(len(row_genes)):
            ordered[np.uint32(free[row_levels[at]])] = at
            free[row_levels[at]] += 1
            slot = np.uint64(slots[row_genes[at]])
            replaced[0, slot >> _WORD] |= one << (slot & _BIT)
        for word in range(1, replaced.shape[1]):
            replaced[1, word] = replaced[1, word - 1] + _n_bits(replaced[0, word - 1])
        passed, next_wanted, n_written = np.uint64(0), np.uint64(0), np.uint64(0)
        for step in range(len(row_genes) + 1):
            value, gene = -np.inf, np.uint32(n_genes)  # A last step, below everything, places the remaining defaults.
            if step < len(row_genes):
                value, gene = row_values[row_levels[ordered[step]]], row_genes[ordered[step]]
            while passed + _STRIDE < n_genes and defaults[passed + _STRIDE] > value:
                passed += _STRIDE
            while passed < n_genes and (
                defaults[passed] > value or (defaults[passed] == value and default_genes[passed] < gene)
            ):
                passed += one
            while next_wanted < n_wanted and wanted_slots[next_wanted] < passed:
                slot = np.uint64(wanted_slots[next_wanted])
                word = replaced[0, slot >> _WORD]
                order[row, n_written] = columns[default_genes[slot]]
                positions[row, n_written] = np.uint64(step) + _place(slot, word, replaced[1, slot >> _WORD])
                n_written += ~(word >> (slot & _BIT)) & one
                next_wanted += one
            if step < len(row_genes):
                place = _place(passed, replaced[0, passed >> _WORD], replaced[1, passed >> _WORD])
                order[row, n_written], positions[row, n_written] = columns[gene], np.uint64(step) + place
                n_written += np.uint64(columns[gene] < n_wanted)
        for word in range(replaced.shape[1]):
            replaced[0, word] = 0


@jit
def _place(slot: Any, word: Any, n_before_word: Any) -> Any:
    """Return the place of a slot, from 1, among the defaults that are not replaced."""
    one = np.uint64(1)
    return slot + one - n_before_word - _n_bits(word & ((one << (slot & _BIT)) - one))


@jit
def _n_bits(word: Any) -> Any:
    """Count the bits that are set. Compilers know this form, and use the processor's instruction for it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)

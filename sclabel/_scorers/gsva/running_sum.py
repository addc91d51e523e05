"""The Kolmogorov-Smirnov walk of GSVA, evaluated only where it can turn: at a set's genes."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints


def walk_extremes(
    order: Ints, positions: Ints, weights: Floats, members: csr_array | csc_array, n_genes: int
) -> tuple[Floats, Floats]:
    """Return the highest (at least 0) and lowest (at most 0) point of each walk, both rows x sets.

    The walk goes down a list of `n_genes`. It rises by each member's share of the set's weight, and falls evenly at
    the other genes. Members that all weigh nothing count equally. An empty set, or one of all genes, gives NaN.

    Parameters
    ----------
    order
        Each row's listed genes, from the top. Genes in no set may be left out.
    positions
        Their distinct places in the row's list, from 1.
    weights
        Their weights, none below 0.
    members
        Sets x listed genes. Only its pattern is read. Pass CSC to spare a conversion in each call.
    n_genes
        The length of the whole list.
    """
    by_gene, (n_sets, n_listed) = members.tocsc(), members.shape
    high, low = np.empty((2, len(positions), n_sets))
    _walk(
        np.ascontiguousarray(order, dtype=np.uint32),
        np.ascontiguousarray(positions, dtype=np.uint32),
        np.ascontiguousarray(weights, dtype=np.float64),
        by_gene.indptr.astype(np.uint64),
        by_gene.indices.astype(np.uint32),
        np.repeat(np.arange(n_listed, dtype=np.uint32), np.diff(by_gene.indptr)),
        np.bincount(by_gene.indices, minlength=n_sets).astype(np.float64),
        n_genes,
        np.empty(n_listed),
        np.empty((n_sets, 8)),
        high,
        low,
    )
    return high, low


def farther_extreme(high: Floats, low: Floats) -> Floats:
    """Return the classic enrichment score: the extreme that is farther from zero, and the lower one in a tie."""
    return np.where(high > -low, high, low)


_TOTAL, _MISSES, _FLOOR, _RISEN, _HITS, _HIGH, _LOW = range(7)
"""The columns of a set's state, which fills one cache line."""


@jit
def _walk(
    order: Ints,
    positions: Ints,
    weights: Floats,
    indptr: Ints,
    sets: Ints,
    genes: Ints,
    sizes: Floats,
    n_genes: int,
    weight_of: Floats,
    state: Floats,
    high: Floats,
    low: Floats,
) -> None:
    """Go down each row's list once, moving the walks of all the sets that hold a gene, so that no set is sorted.

    Heights are kept multiplied by total weight x misses. That spares divisions, and is exact for whole weights.
    """
    for row in range(len(order)):
        for s in range(len(sizes)):
            for column in range(state.shape[1]):
                state[s, column] = 0.0
        for step in range(order.shape[1]):
            weight_of[order[row, step]] = weights[row, step]
        for at in range(len(sets)):
            state[sets[at], _TOTAL] += weight_of[genes[at]]
        for s in range(len(sizes)):
            state[s, _MISSES] = n_genes - sizes[s]
            if state[s, _TOTAL] == 0:
                state[s, _TOTAL], state[s, _FLOOR] = sizes[s], 1.0
        for step in range(order.shape[1]):
            gene, weight, above = order[row, step], weights[row, step], positions[row, step] - 1.0
            for at in range(indptr[gene], indptr[gene + np.uint32(1)]):
                hit = sets[at]
                hits, risen, misses = state[hit, _HITS], state[hit, _RISEN], state[hit, _MISSES]
                lowest, highest = state[hit, _LOW], state[hit, _HIGH]
                fallen, raised = (above - hits) * state[hit, _TOTAL], risen + (weight + state[hit, _FLOOR])
                before, after = risen * misses - fallen, raised * misses - fallen
                state[hit, _RISEN], state[hit, _HITS] = raised, hits + 1.0
                state[hit, _LOW] = before if before < lowest else lowest
                state[hit, _HIGH] = after if after > highest else highest
        for s in range(len(sizes)):
            unit = state[s, _TOTAL] * state[s, _MISSES]
            high[row, s], low[row, s] = state[s, _HIGH] / unit, state[s, _LOW] / unit

"""The Kolmogorov-Smirnov walk of GSEA and GSVA, evaluated only where it can turn: at a set's genes."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints


def walk_extremes(
    positions: Ints, weights: Floats, members: csr_array | csc_array, n_genes: int
) -> tuple[Floats, Floats]:
    """Return the highest (at least 0) and lowest (at most 0) point of each walk, both rows x sets.

    The walk goes down a list of `n_genes`. It rises by each member's share of the set's weight, and falls evenly at
    the other genes. Members that all weigh nothing count equally. An empty set, or one of all genes, gives NaN.

    Parameters
    ----------
    positions
        Rows x listed genes: distinct places in the row's list, from 1 at the top. Genes in no set may be left out.
    weights
        Rows x listed genes, none below 0.
    members
        Sets x listed genes. Only its pattern is read. Pass CSC to spare a conversion in each call.
    n_genes
        The length of the whole list.
    """
    by_gene = members.tocsc()
    n_sets = members.shape[0]
    pattern = csc_array((np.ones(by_gene.nnz), by_gene.indices, by_gene.indptr), shape=by_gene.shape)
    sizes = np.bincount(by_gene.indices, minlength=n_sets)
    high, low = np.empty((2, len(positions), n_sets))
    positions = np.ascontiguousarray(positions, dtype=np.int32)
    _walk(
        _in_order(
            positions, np.zeros(n_genes + 1, np.uint32), np.empty((len(positions), members.shape[1] + 1), np.uint32)
        ),
        positions,
        np.ascontiguousarray(weights, dtype=np.float64),
        by_gene.indptr.astype(np.uint64),
        by_gene.indices.astype(np.uint32),
        sizes.astype(np.float64),
        np.ascontiguousarray((pattern @ weights.T).T),
        n_genes,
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
def _in_order(positions: Ints, gene_at: Ints, order: Ints) -> Ints:
    """List each row's genes from the top. Positions are distinct, so this needs no sort, only a spare last column."""
    for row in range(len(positions)):
        for gene in range(positions.shape[1]):
            gene_at[np.uint32(positions[row, gene])] = gene + 1
        n_listed = np.uint64(0)
        for position in range(len(gene_at)):
            order[row, n_listed] = gene_at[position] - 1
            n_listed += np.uint64(gene_at[position] != 0)
            gene_at[position] = 0
    return order


@jit
def _walk(
    order: Ints,
    positions: Ints,
    weights: Floats,
    indptr: Ints,
    sets: Ints,
    sizes: Floats,
    totals: Floats,
    n_genes: int,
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
            state[s, _TOTAL], state[s, _MISSES] = totals[row, s], n_genes - sizes[s]
            if state[s, _TOTAL] == 0:
                state[s, _TOTAL], state[s, _FLOOR] = sizes[s], 1.0
        for gene in order[row, :-1]:
            weight, above = weights[row, gene], positions[row, gene] - 1.0
            for at in range(indptr[gene], indptr[gene + 1]):
                hit = sets[at]
                fallen = (above - state[hit, _HITS]) * state[hit, _TOTAL]
                before = state[hit, _RISEN] * state[hit, _MISSES] - fallen
                state[hit, _RISEN] += weight + state[hit, _FLOOR]
                after = state[hit, _RISEN] * state[hit, _MISSES] - fallen
                state[hit, _HITS] += 1.0
                state[hit, _LOW] = before if before < state[hit, _LOW] else state[hit, _LOW]
                state[hit, _HIGH] = after if after > state[hit, _HIGH] else state[hit, _HIGH]
        for s in range(len(sizes)):
            unit = state[s, _TOTAL] * state[s, _MISSES]
            high[row, s], low[row, s] = state[s, _HIGH] / unit, state[s, _LOW] / unit

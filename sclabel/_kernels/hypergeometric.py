"""Upper tails of the hypergeometric distribution, in log space so that they never underflow."""

import functools
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import gammaln

from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

_NEGLIGIBLE = 1e-17
"""A term this far below the sum so far no longer changes it in float64."""
_SAME_TAIL = 1e-9
"""Log tails this close are equal but for the rounding of the log-factorials."""
_MEMO_SHAPE = 2048, 128, 16
"""Tails with fewer drawn genes, marked genes and hits than these recur from cell to cell, and are kept: 32 MB."""
_WORTH_A_MEMO = 2**14
"""Tails in one call."""


def log_upper_tail(hits: ArrayLike, universe: ArrayLike, marked: ArrayLike, drawn: ArrayLike) -> Floats:
    """Return ln P(X >= hits), X being the number of `marked` genes among `drawn` from a `universe`.

    The arguments are whole numbers and broadcast. This equals ``scipy.stats.hypergeom.logsf(hits - 1, ...)``.
    """
    arrays = np.broadcast_arrays(hits, universe, marked, drawn)
    counts = np.array(arrays, dtype=np.int64, order="C").reshape(4, -1)
    if (counts[2:] < 0).any() or (counts[2:] > counts[1]).any():
        raise ValueError("The numbers of marked and drawn genes must lie between 0 and the size of the universe.")
    tails = np.empty(counts.shape[1])
    largest = int(counts[1].max(initial=0))
    memo = _memo(largest) if np.ndim(universe) == 0 and len(tails) >= _WORTH_A_MEMO else np.empty((0, 0, 0))
    _fill_tails(counts, _log_factorials(largest), memo, tails)
    return tails.reshape(arrays[0].shape)


def log_best_cutoff_tail(depths: csr_array, members: csr_array) -> tuple[Floats, Ints, Ints]:
    """Test each set at its most favourable cut-off, with exact correction for that choice (the mHG test of Eden 2007).

    Parameters
    ----------
    depths
        Rows x universe: for each gene that may be selected, how many genes are selected at the cut-off that first
        lets it in. Tied genes share a depth, so no cut-off parts them.
    members
        Sets x universe. Only its pattern is read.

    Returns
    -------
    Rows x sets: ln P(a random set's smallest tail is as small); and the hits, and all genes, at the best cut-off.
    """
    shape = depths.shape[0], members.shape[0]
    log_pvalues, tables = np.zeros(shape), np.zeros((*shape, 2), dtype=np.int32)
    log_factorials = _log_factorials(members.shape[1])
    indptr, genes = members.indptr.astype(np.int64), members.indices.astype(np.int64)
    for row, (start, stop) in enumerate(itertools.pairwise(depths.indptr)):
        by_gene = np.zeros(members.shape[1], dtype=np.int64)
        by_gene[depths.indices[start:stop]] = depths.data[start:stop]
        cutoffs = np.flatnonzero(np.bincount(np.append(0, depths.data[start:stop])))  # From 0, which selects nothing.
        _test_sets(by_gene, cutoffs, indptr, genes, log_factorials, log_pvalues[row], tables[row])
    return log_pvalues, tables[..., 0], tables[..., 1]


@functools.lru_cache(maxsize=4)
def _log_factorials(largest: int) -> Floats:
    return gammaln(np.arange(1.0, largest + 2))


@functools.lru_cache(maxsize=1)
def _memo(universe: int) -> Floats:
    """Return the tails found so far in this universe, and 0 for the others. Threads can only write the same numbers."""
    return np.zeros(_MEMO_SHAPE)


@jit
def _fill_tails(counts: Ints, log_factorials: Floats, memo: Floats, tails: Floats) -> None:
    for i in range(len(tails)):
        hits, universe, marked, drawn = counts[0, i], counts[1, i], counts[2, i], counts[3, i]
        is_kept = drawn < memo.shape[0] and marked < memo.shape[1] and 0 < hits < memo.shape[2]
        tails[i] = memo[drawn, marked, hits] if is_kept else 0.0
        if tails[i] == 0:
            tails[i] = _tail(hits, universe, marked, drawn, log_factorials)
            if is_kept:
                memo[drawn, marked, hits] = tails[i]


@jit
def _tail(hits: int, universe: int, marked: int, drawn: int, log_factorials: Floats) -> float:
    if hits <= 0 or hits <= marked + drawn - universe:
        return 0.0
    if hits > marked or hits > drawn:
        return -np.inf
    if hits * universe > marked * drawn:
        return _falling_tail(hits, universe, marked, drawn, log_factorials)
    # At or below the mean, the short sum is that of the opposite event: many unmarked genes drawn.
    return math.log1p(-math.exp(_falling_tail(drawn - hits + 1, universe, universe - marked, drawn, log_factorials)))


@jit
def _falling_tail(hits: int, universe: int, marked: int, drawn: int, log_factorials: Floats) -> float:
    """Sum a tail that starts above the mean, each term from the one before."""
    first = _point(hits, universe, marked, drawn, log_factorials)
    term = total = 1.0
    while term > _NEGLIGIBLE * total:
        term *= (marked - hits) * (drawn - hits) / ((hits + 1) * (universe - marked - drawn + hits + 1))
        total += term
        hits += 1
    return first + math.log(total)


@jit
def _point(hits: int, universe: int, marked: int, drawn: int, log_factorials: Floats) -> float:
    """Return ln P(X = hits)."""
    unmarked = universe - marked
    if hits > drawn or drawn - hits > unmarked:
        return -np.inf
    return (
        (log_factorials[marked] - log_factorials[hits] - log_factorials[marked - hits])
        + (log_factorials[unmarked] - log_factorials[drawn - hits] - log_factorials[unmarked - drawn + hits])
        - (log_factorials[universe] - log_factorials[drawn] - log_factorials[universe - drawn])
    )


@jit
def _test_sets(
    depths: Ints, cutoffs: Ints, indptr: Ints, genes: Ints, log_factorials: Floats, log_pvalues: Floats, tables: Ints
) -> None:
    universe = len(depths)
    found, chances = np.empty(universe + 1, np.int64), np.empty(universe + 1)
    for s in range(len(tables)):
        size, n_found = indptr[s + 1] - indptr[s], 0
        for at in range(indptr[s], indptr[s + 1]):
            depth, to = depths[genes[at]], n_found
            if depth:
                while to and found[to - 1] > depth:
                    found[to] = found[to - 1]
                    to -= 1
                found[to] = depth
                n_found += 1
        best = 0.0
        for at in range(n_found):
            tail = _tail(at + 1, universe, size, found[at], log_factorials)
            if tail < best - _SAME_TAIL:
                best, tables[s, 0], tables[s, 1] = tail, at + 1, found[at]
        if best < 0:
            _find_boundary(best + _SAME_TAIL, universe, size, cutoffs, log_factorials, found)
            log_pvalues[s] = _crossing_chance(best, universe, size, found, log_factorials, chances)


@jit
def _find_boundary(limit: float, universe: int, size: int, cutoffs: Ints, log_factorials: Floats, depths: Ints) -> None:
    """For each number of hits, find the deepest cut-off at which their tail is within `limit`."""
    low = 0
    for hits in range(1, size + 1):
        high = len(cutoffs)
        while high - low > 1:
            middle = (low + high) // 2
            if _tail(hits, universe, size, cutoffs[middle], log_factorials) <= limit:
                low = middle
            else:
                high = middle
        depths[hits] = cutoffs[low]


@jit
def _crossing_chance(
    unit: float, universe: int, size: int, depths: Ints, log_factorials: Floats, chances: Floats
) -> float:
    """Return ln P(for some h, a random set has h hits within ``depths[h]``), by adding up over the last such h.

    There the set has exactly h hits, so that chance is a hypergeometric term less the sets that cross again later.
    This takes size**2 steps, where counting paths takes size x universe. Chances are multiples of exp(`unit`).
    """
    total = 0.0
    for hits in range(size, 0, -1):
        chance = math.exp(_point(hits, universe, size, depths[hits], log_factorials) - unit)
        if chance > _NEGLIGIBLE:
            for later in range(hits + 1, size + 1):
                if chances[later] > _NEGLIGIBLE:
                    chance -= chances[later] * math.exp(
                        _point(hits, depths[later], later, depths[hits], log_factorials)
                    )
        chances[hits] = chance
        total += chance
    log_chance = unit + math.log(total)
    return log_chance if log_chance < 0 else 0.0

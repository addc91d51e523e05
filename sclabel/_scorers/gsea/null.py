"""GSEA's enrichment score against random sets, with fgsea's multilevel splitting for the far tail.

A ranking is an array of genes x 3, best gene first: each gene's weight, the number of genes above it, and the number
above or tied with it. A set is its ascending places in the ranking.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

_WEIGHT, _ABOVE, _THROUGH = range(3)

_UNDRAWN = 2**31 - 1
"""Sorts after every place."""
_ENOUGH = 10
"""A count of random sets from which a p-value is good to about a third."""
_POPULATION = 100
"""Random sets on each level of the tail, of which half survive. fgsea holds 101."""
_SAME_SCORE = 1e-12
"""Scores this close are equal but for rounding."""
_TIE_BREAK = 1e-10
"""Among sets of equal score, those nearer the top count as this much better at most, so that levels pass plateaus."""
_REACH = 8
"""A short move takes a gene at most this many times further from the top, or nearer to it."""
_MOVES = 3
"""Swaps tried for each gene of a copied set. Fewer leave copies so alike that p-values grow noisier."""


def enrichment(
    values: Floats, weights: Floats, members: csr_array, n_draws: int, log_floor: float, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Return ES, NES and ln p, each rows x sets, for dense rows x genes `values` and their `weights`.

    Tied genes are one step of the walk. The tail beyond the `n_draws` random sets is followed down to `log_floor`;
    0 leaves it out. A result depends on its row, its set and the `seed` alone. A set of no genes or of all gives NaN.
    """
    n_rows, n_genes = values.shape
    rankings, places = np.empty((n_rows, n_genes, 3)), np.empty((n_rows, n_genes), dtype=np.int32)
    _rank(values, weights, np.argsort(-values, axis=1), rankings, places)
    sizes = np.diff(members.indptr)
    testable = np.unique(sizes[(sizes > 0) & (sizes < n_genes)])
    draws = np.full((n_draws, testable.max(initial=0)), _UNDRAWN, dtype=np.int32)
    state = np.array([seed], dtype=np.uint64)
    results = np.full((3, len(sizes), n_rows), np.nan)
    for before, size in zip([0, *testable], testable, strict=False):
        _grow(draws, int(before), int(size), n_genes, state)
        chosen = np.flatnonzero(sizes == size)
        genes = members.indices[members.indptr[chosen, None] + np.arange(size)]
        observed = np.sort(places.take(genes, axis=1), axis=2)
        results[:, chosen] = _test(rankings, observed, draws[:, :size].copy(), log_floor, state).swapaxes(1, 2)
    return results[0].T, results[1].T, results[2].T


def _test(rankings: Floats, observed: Ints, draws: Ints, log_floor: float, state: Ints) -> Floats:
    """Test rows x sets x places `observed` against random sets of the same size."""
    results = np.empty((3, *observed.shape[:2]))
    counts = np.empty((2, *observed.shape[:2]), dtype=np.int64)
    _compare(rankings, observed, draws, results[0], results[1], *counts)
    scores, (n_as_far, n_same_sign) = results[0], counts
    results[2] = np.log((n_as_far + 1) / (n_same_sign + 1))
    n_genes, size = rankings.shape[1], draws.shape[1]
    one_set = math.lgamma(size + 1) + math.lgamma(n_genes - size + 1) - math.lgamma(n_genes + 1)
    beyond = (n_as_far < _ENOUGH) & (n_same_sign >= _ENOUGH) & (log_floor < 0)
    for sign in (1, -1):
        wanted = beyond & (sign * scores > 0)
        for row in np.flatnonzero(wanted.any(axis=1)):
            sets = np.flatnonzero(wanted[row])
            ranking, start = (rankings[row], draws) if sign > 0 else _mirror(rankings[row], draws)
            log_sign = math.log((n_same_sign[row, sets[0]] + 1) / (len(draws) + 1))
            floor = max(log_floor + log_sign, one_set)  # The observed set is itself one of the possible draws.
            tails = _split(ranking, start, sign * scores[row, sets], floor, state.copy())
            results[2, row, sets] = np.clip(tails, floor, log_sign) - log_sign
    return results


def _mirror(ranking: Floats, draws: Ints) -> tuple[Floats, Ints]:
    """Turn a ranking upside down, so that depletion becomes enrichment."""
    mirrored = ranking[::-1].copy()
    mirrored[:, [_ABOVE, _THROUGH]] = len(ranking) - mirrored[:, [_THROUGH, _ABOVE]]
    return mirrored, len(ranking) - 1 - draws[:, ::-1]


@jit
def _rank(values: Floats, weights: Floats, order: Ints, rankings: Floats, places: Ints) -> None:
    n_genes = values.shape[1]
    for row in range(len(values)):
        first = 0
        for end in range(1, n_genes + 1):
            if end == n_genes or values[row, order[row, end]] != values[row, order[row, first]]:
                for place in range(first, end):
                    places[row, order[row, place]] = place
                    rankings[row, place, _WEIGHT] = weights[row, order[row, place]]
                    rankings[row, place, _ABOVE], rankings[row, place, _THROUGH] = first, end
                first = end


@jit
def _random_below(limit: int, state: Ints) -> int:
    """Draw from a 64-bit linear congruential stream. Unlike numba's own, it is cheap to restart and is not global."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(((state[0] >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@jit
def _move(sets: Ints, s: int, at: int, free_place: int) -> None:
    """Move gene `at` of set `s` to the place that is number `free_place` of those that the others leave free."""
    while at and sets[s, np.uint32(at - 1)] - (at - 1) > free_place:
        sets[s, np.uint32(at)] = sets[s, np.uint32(at - 1)]
        at -= 1
    while at + 1 < sets.shape[1] and sets[s, np.uint32(at + 1)] - at <= free_place:
        sets[s, np.uint32(at)] = sets[s, np.uint32(at + 1)]
        at += 1
    sets[s, at] = free_place + at


@jit
def _grow(draws: Ints, before: int, size: int, n_genes: int, state: Ints) -> None:
    for held in range(before, size):
        for draw in range(len(draws)):
            _move(draws, draw, held, _random_below(n_genes - held, state))


@jit
def _walk(ranking: Floats, sets: Ints, s: int) -> tuple[float, float]:
    """Return the height and the depth of set `s`'s walk. Genes that all weigh nothing count equally."""
    size = sets.shape[1]
    total = 0.0
    for at in range(size):
        total += ranking[np.uint32(sets[s, at]), _WEIGHT]
    extra = 0.0 if total else 1.0
    total += extra * size
    step = total / (len(ranking) - size)
    risen = height = depth = hits = 0.0
    for at in range(size):
        place = np.uint32(sets[s, at])
        down = (ranking[place, _ABOVE] - hits) * step - risen
        risen += ranking[place, _WEIGHT] + extra
        hits += 1.0
        up = risen - (ranking[place, _THROUGH] - hits) * step
        height = up if up > height else height
        depth = down if down > depth else depth
    return height / total, depth / total


@jit
def _signed(height: float, depth: float) -> float:
    """Return the farther extreme. A walk that goes as far up as down shows neither."""
    return height if height > depth + _SAME_SCORE else -depth if depth > height + _SAME_SCORE else 0.0


@jit
def _compare(
    rankings: Floats, observed: Ints, draws: Ints, scores: Floats, normalised: Floats, n_as_far: Ints, n_same_sign: Ints
) -> None:
    null = np.empty(len(draws))
    for row in range(len(rankings)):
        ranking, sets = rankings[row], observed[row]
        n_up, n_down, up, down = 0, 0, 0.0, 0.0
        for draw in range(len(draws)):
            score = null[draw] = _signed(*_walk(ranking, draws, draw))
            n_up, up = n_up + (score > 0), up + score * (score > 0)
            n_down, down = n_down + (score < 0), down - score * (score < 0)
        for s in range(len(sets)):
            score = scores[row, s] = _signed(*_walk(ranking, sets, s))
            sign = 1.0 if score > 0 else -1.0
            count, limit = 0, sign * score - _SAME_SCORE
            for draw in range(len(null)):
                count += sign * null[draw] >= limit
            n_as_far[row, s] = count
            n_same_sign[row, s] = n_up if score > 0 else n_down if score < 0 else count
            normalised[row, s] = score * n_up / up if score > 0 else score * n_down / down if score < 0 else 0.0


@jit
def _tie_broken_score(ranking: Floats, sets: Ints, s: int) -> float:
    places = 0
    for at in range(sets.shape[1]):
        places += sets[s, at]
    return _walk(ranking, sets, s)[0] + _TIE_BREAK * (1 - places / (sets.shape[1] * len(ranking)))


@jit
def _split(ranking: Floats, draws: Ints, targets: Floats, log_floor: float, state: Ints) -> Floats:
    """Return ln P(ES >= target) for each target, raising a level that half of a population of random sets passes."""
    sets, merits = draws, np.empty(len(draws) + _POPULATION)
    for s in range(len(sets)):
        merits[s] = _tie_broken_score(ranking, sets, s)
    tails = np.full(len(targets), -np.inf)
    log_mass, n_open = 0.0, len(targets)
    while n_open and log_mass > log_floor:
        level, n_above = _next_level(merits, len(sets))
        for t in range(len(targets)):
            if tails[t] == -np.inf and (targets[t] - _SAME_SCORE <= level or not n_above):
                count = 0
                for s in range(len(sets)):
                    count += _signed(*_walk(ranking, sets, s)) >= targets[t] - _SAME_SCORE
                tails[t] = log_mass + math.log((count + 1) / (len(sets) + 1))
                n_open -= 1
        if n_open:
            log_mass += math.log((n_above + 0.5) / (len(sets) + 0.5))  # The mean log of the share above the level.
            sets = _repopulate(ranking, sets, merits, level, log_mass, state)
    return tails


@jit
def _next_level(merits: Floats, n_sets: int) -> tuple[float, int]:
    """Return the score that about half a population exceeds, and how many do: none only if all are equal."""
    n_wanted = (n_sets if n_sets < _POPULATION else _POPULATION) // 2
    best = np.full(n_wanted + 1, -np.inf)
    for s in range(n_sets):
        at = n_wanted
        if merits[s] > best[at]:
            while at and best[at - 1] < merits[s]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = merits[s]
    level = best[n_wanted]
    if level == best[0]:  # Most sets share the best score, so the level is the next one below.
        level = -np.inf
        for s in range(n_sets):
            level = merits[s] if level < merits[s] < best[0] else level
        level = best[0] if level == -np.inf else level
    n_above = 0
    for s in range(n_sets):
        n_above += merits[s] > level
    return level, n_above


@jit
def _repopulate(ranking: Floats, sets: Ints, merits: Floats, level: float, log_mass: float, state: Ints) -> Ints:
    """Keep the sets above the level and fill up with copies, each changed by random swaps that stay above it."""
    size = sets.shape[1]
    kept = np.empty((_POPULATION + 1, size), np.int32)
    trial, n_kept = len(kept) - 1, 0
    for s in range(len(sets)):
        if merits[s] > level and n_kept < _POPULATION:
            _copy(sets, s, kept, n_kept)
            merits[n_kept] = merits[s]
            n_kept += 1
    # A swap costs a set about -log_mass / size levels. Large sets risk many at once, for the price of one walk.
    n_together = 1 + int(2 * size / (1 - log_mass))
    for s in range(n_kept, _POPULATION):
        _copy(kept, s % n_kept, kept, s)
        merits[s] = merits[s % n_kept]
        for _ in range(1 + _MOVES * size // n_together):
            _copy(kept, s, kept, trial)
            for _ in range(n_together):
                moved = _random_below(size, state)
                _move(kept, trial, moved, _propose(kept[trial, moved] - moved, len(ranking) - size + 1, state))
            merit = _tie_broken_score(ranking, kept, trial)
            if merit > level:
                _copy(kept, trial, kept, s)
                merits[s] = merit
    return kept[:_POPULATION]


@jit
def _propose(old: int, n_free: int, state: Ints) -> int:
    """Draw a gene's new place, which is the old one if the Metropolis-Hastings step rejects the draw.

    Half of the draws are from the whole list, as in fgsea. Those hardly ever fall near the top, where sets would stop
    mixing, so the others reach only down to a few times the old place.
    """
    if _random_below(2, state):
        return _random_below(n_free, state)
    reach = _REACH * (old + 1) if _REACH * (old + 1) < n_free else n_free
    new = _random_below(reach, state)
    reach_back = _REACH * (new + 1) if _REACH * (new + 1) < n_free else n_free
    return new if old < reach_back and _random_below(reach_back, state) < reach else old


@jit
def _copy(source: Ints, s: int, target: Ints, t: int) -> None:
    for at in range(source.shape[1]):
        target[t, at] = source[s, at]

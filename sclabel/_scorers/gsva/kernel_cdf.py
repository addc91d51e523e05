"""GSVA's estimate of each gene's distribution function, at each of the gene's distinct values.

Genes with few distinct values often have equal estimates on paper, and R's rounding then decides their order, which
moves scores by up to 0.04. So wherever such a tie can arise, terms are added as R adds them: one by one, in the order
of the cells. Without that order, where `genes` is None, each term is multiplied by its count.
"""

import functools
import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from sclabel._kernels.ranks import Levels
from sclabel._scorers.gsva.gaussian_sweep import STAIRS, sweep_sums
from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

LARGEST_COUNT = 1e9
"""The work for a Poisson term grows with the root of its mean. No sequencer gives one gene more reads than this."""
_FEW = 128
"""Up to this many distinct values, adding term by term costs about as little as the sweep does."""
_LOWEST, _HIGHEST = 3, 12
"""With more values, ties remain possible only at zero and at the ends, where most terms are exactly 0 or 1."""
_LANES = 8
"""Sums that are carried along together, in registers."""
_TABLE_END = 10.0
"""Bandwidths that GSVA's table of the normal CDF covers."""
_TABLE_STAIRS = int(_TABLE_END * STAIRS)


def totals(levels: Levels) -> Ints:
    """Return the number of values of each gene. Here, as in this whole module, every gene has a level."""
    return np.add.reduceat(levels.counts, levels.indptr[:-1])


def deviations(levels: Levels) -> Floats:
    """Return each gene's sample standard deviation, rounded as in R, where its last bit can choose a table entry."""
    starts, n = levels.indptr[:-1], totals(levels)
    counts = levels.counts.astype(np.longdouble)
    means = (np.add.reduceat(counts * levels.values, starts) / n).astype(np.float64)
    squares = (levels.values - np.repeat(means, np.diff(levels.indptr))) ** 2
    return np.sqrt((np.add.reduceat(counts * squares, starts) / np.maximum(n - 1, 1)).astype(np.float64))


def empirical_cdf(levels: Levels) -> Floats:
    """Return the share of its gene's values that are at most each level."""
    n, n_levels = totals(levels), np.diff(levels.indptr)
    return (levels.counts.cumsum() - np.repeat(n.cumsum() - n, n_levels)) / np.repeat(n, n_levels)


def gaussian_cdf(genes: csr_array | None, levels: Levels, bandwidths: Floats) -> Floats:
    """Return the mean Gaussian kernel at each level of genes x cells. A gene of bandwidth 0 gets one half."""
    n, n_levels = totals(levels), np.diff(levels.indptr)
    sums = np.repeat(n / 2, n_levels)
    if (swept := (n_levels > _FEW) & (bandwidths > 0)).any():
        own = np.repeat(swept, n_levels)
        sums[own] = sweep_sums(levels.values[own], levels.counts[own], n_levels[swept], bandwidths[swept])
    _gaussian_in_order(bandwidths, _normal_table(), *_arguments(genes, levels, sums))
    return sums / np.repeat(n, n_levels)


def poisson_cdf(genes: csr_array | None, levels: Levels) -> Floats:
    """Return the mean Poisson kernel at each level of genes x cells, all from 0 to ``LARGEST_COUNT``."""
    sums = np.zeros(len(levels.values))
    window = np.empty((2, 2 * _poisson_reach(levels.values.max() + 0.5) + 2))
    _poisson_in_order(window, *_arguments(genes, levels, sums))
    return sums / np.repeat(totals(levels), np.diff(levels.indptr))


@jit
def log_odds(shares: Floats) -> Floats:
    """Return log(F / (1 - F)) by R's expression and the C library's logarithm, which merge the same near ties."""
    odds = np.empty(len(shares))
    for at in range(len(shares)):
        odds[at] = -math.log((1.0 - shares[at]) / shares[at])
    return odds


@functools.cache
def _normal_table() -> Floats:
    """Return the kernel at each whole stair, from the lowest. R gets the lower half by subtraction."""
    upper = ndtr(_TABLE_END * np.arange(_TABLE_STAIRS + 1) / _TABLE_STAIRS)
    return np.concatenate([1.0 - upper[:0:-1], upper])


def _arguments(genes: csr_array | None, levels: Levels, sums: Floats) -> tuple[Any, ...]:
    """Return what both kernels take: levels, entries, room for picked levels, terms and cells' levels, and `sums`."""
    room = max(_FEW * _FEW, np.diff(levels.indptr).max() * (_LOWEST + 1 + _HIGHEST)) + _LANES
    if genes is None:
        genes = csr_array((len(levels.zero), 0))
    entries = genes.indices.astype(np.uint32), genes.indptr.astype(np.int64), levels.stored
    space = np.empty(_FEW, np.int64), np.zeros(room), np.empty(genes.shape[1], np.uint64)
    return levels.values, levels.counts, levels.indptr, levels.zero, *entries, *space, sums


@jit
def _gaussian_in_order(
    bandwidths: Floats,
    table: Floats,
    values: Floats,
    counts: Ints,
    starts: Ints,
    zero: Ints,
    cells: Ints,
    indptr: Ints,
    stored: Ints,
    picked: Ints,
    terms: Floats,
    sequence: Ints,
    sums: Floats,
) -> None:
    for gene in range(len(zero)):
        if bandwidths[gene] == 0:
            continue
        own, entries = slice(starts[gene], starts[gene + 1]), slice(indptr[gene], indptr[gene + 1])
        x, bandwidth = values[own], bandwidths[gene]
        width = _pick(len(x), zero[gene], picked)
        for source in range(len(x)):
            for target in range(width):
                terms[np.uint64(source * width + target)] = x[np.uint64(picked[target])] - x[source]
        for at in range(len(x) * width):  # The divisions have a loop of their own, which vectorises.
            terms[at] = terms[at] / bandwidth / _TABLE_END * _TABLE_STAIRS
        for at in range(len(x) * width):
            terms[at] = table[np.uint32(int(min(max(terms[at], -_TABLE_STAIRS), _TABLE_STAIRS)) + _TABLE_STAIRS)]
        _add(terms, picked[:width], counts[own], cells[entries], stored[entries], zero[gene], sequence, sums[own])


@jit
def _poisson_in_order(
    window: Floats,
    values: Floats,
    counts: Ints,
    starts: Ints,
    zero: Ints,
    cells: Ints,
    indptr: Ints,
    stored: Ints,
    picked: Ints,
    terms: Floats,
    sequence: Ints,
    sums: Floats,
) -> None:
    cdf = window[0]
    for gene in range(len(zero)):
        own, entries = slice(starts[gene], starts[gene + 1]), slice(indptr[gene], indptr[gene + 1])
        x, gene_sums = values[own], sums[own]
        width = _pick(len(x), zero[gene], picked)
        for source in range(len(x)):
            low, high = _poisson_window(x[source] + 0.5, cdf, window[1])
            for target in range(width):
                terms[source * width + target] = _read_window(cdf, low, high, x[picked[target]])
            if width < len(x):
                for target in range(len(x)):
                    gene_sums[target] += counts[starts[gene] + source] * _read_window(cdf, low, high, x[target])
        _add(terms, picked[:width], counts[own], cells[entries], stored[entries], zero[gene], sequence, gene_sums)


@jit
def _poisson_reach(mean: float) -> int:
    """Return how far from its mean a Poisson variable strays with a chance below 1e-18."""
    return int(9 * math.sqrt(mean)) + 25


@jit
def _poisson_window(mean: float, cdf: Floats, mass: Floats) -> tuple[int, int]:
    """Fill `cdf` for the counts from the first to the second that it returns, each from its smaller tail."""
    mode = int(mean)
    low, high = max(0, mode - _poisson_reach(mean)), mode + _poisson_reach(mean)
    mass[mode - low] = 1.0
    for count in range(mode, high):
        mass[count + 1 - low] = mass[count - low] * (mean / (count + 1))
    for count in range(mode, low, -1):
        mass[count - 1 - low] = mass[count - low] * (count / mean)
    lower = upper = 0.0
    for at in range(mode - low):
        cdf[at] = lower = lower + mass[at]
    for at in range(high - low, mode - low - 1, -1):
        cdf[at], upper = upper, upper + mass[at]
    for at in range(high - low + 1):
        share = cdf[at] / (lower + upper)
        cdf[at] = share if at < mode - low else 1.0 - share
    return low, high


@jit
def _read_window(cdf: Floats, low: int, high: int, value: float) -> float:
    count = int(value + 1e-7)  # R's allowance for a whole number that was stored just short.
    return 0.0 if count < low else 1.0 if count > high else cdf[count - low]


@jit
def _pick(n_levels: int, zero: int, picked: Ints) -> int:
    """List the levels whose terms are added in order, and return how many they are."""
    width = n_levels if n_levels <= _FEW else _LOWEST + 1 + _HIGHEST
    for at in range(width):
        picked[at] = at if at <= _LOWEST else n_levels - width + at
    if width < n_levels and zero > _LOWEST:
        picked[_LOWEST] = zero
    return width


@jit
def _add(
    terms: Floats, picked: Ints, counts: Ints, cells: Ints, stored: Ints, zero: int, sequence: Ints, sums: Floats
) -> None:
    """Add up `terms`, flattened from levels x picked levels, cell by cell. Lanes past the last are thrown away."""
    width, n = len(picked), len(sequence) if zero >= 0 else len(stored)
    if not len(sequence):
        for target in range(width):
            total = 0.0
            for source in range(len(counts)):
                total += counts[source] * terms[source * width + target]
            sums[picked[target]] = total
        return
    for cell in range(n):
        sequence[cell] = zero * width
    for at in range(len(stored)):
        sequence[np.int64(cells[at]) if zero >= 0 else at] = stored[at] * width
    for first in range(0, width, _LANES):
        a = b = c = d = e = f = g = h = 0.0
        for cell in range(n):
            row = np.uint32(sequence[cell] + np.uint64(first))
            a, b, c, d = a + terms[row], b + terms[row + 1], c + terms[row + 2], d + terms[row + 3]
            e, f, g, h = e + terms[row + 4], f + terms[row + 5], g + terms[row + 6], h + terms[row + 7]
        lanes = a, b, c, d, e, f, g, h
        for lane in range(min(_LANES, width - first)):
            sums[picked[first + lane]] = lanes[lane]

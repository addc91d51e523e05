"""The local false discovery rate (Efron et al. 2001) of each row of p-values, with all hypotheses taken as null."""

import math

import numpy as np
from scipy.special import ndtri

from sclabel._util.jit import jit
from sclabel._util.typing import Floats

_SMALLEST_P = 1e-8
_WIDENING = 1.5
"""Times Silverman's bandwidth. Both constants are the defaults of ``lfdr`` in R's qvalue."""
_REACH = 9
"""Grid points, half a bandwidth apart, to either side of a value. The kernel has then fallen to 1e-8."""


def local_fdr(pvalues: Floats) -> Floats:
    """Return the normal density over the kernel density of each row's probits, at most 1 and rising with p.

    Rows have at least two values. One with NaN gives NaN.
    """
    order = np.argsort(pvalues, axis=1)
    probits = ndtri(np.take_along_axis(pvalues, order, axis=1).clip(_SMALLEST_P, 1 - _SMALLEST_P))
    bandwidths = _WIDENING * _silverman(probits)
    # Gaps that no kernel bridges are closed up, which bounds the grid however narrow the bandwidth is.
    gaps = np.fmin(2 * np.diff(probits, axis=1, prepend=probits[:, :1]) / bandwidths, 2 * _REACH)
    n = pvalues.shape[1]
    sums = np.empty(pvalues.shape)
    _kernel_sums(gaps.cumsum(axis=1), np.zeros(2 * _REACH * (n + 2)), np.empty((n, 2 * _REACH)), sums)
    rates = np.empty(pvalues.shape)
    ratios = np.exp(-(probits**2) / 2) * n * bandwidths / sums
    np.put_along_axis(rates, order, np.maximum.accumulate(np.minimum(ratios, 1), axis=1), axis=1)
    return rates


def _silverman(values: Floats) -> Floats:
    """Return each row's bandwidth by R's ``bw.nrd0``, with its fallbacks for values that hardly vary."""
    deviation = values.std(axis=1, ddof=1, keepdims=True)
    lower, upper = np.quantile(values, [0.25, 0.75], axis=1, keepdims=True)
    spread = np.minimum(deviation, (upper - lower) / 1.34)
    for fallback in (deviation, abs(values[:, :1]), 1.0):
        spread = np.where(spread == 0, fallback, spread)
    return 0.9 * spread * values.shape[1] ** -0.2


@jit
def _kernel_sums(places: Floats, grid: Floats, weights: Floats, sums: Floats) -> None:
    """Sum exp(-d²/8) over all pairs of ascending places, to 1e-7, in linear time.

    A Gaussian is the convolution of two narrower ones, so values are spread onto a grid and gathered from it again.
    """
    for row in range(len(places)):
        x = places[row]
        for at in range(len(x)):
            offset = x[at] - int(x[at]) + _REACH - 1
            weight, ratio = math.exp(-offset * offset / 4), math.exp(offset / 2 - 0.25)
            for point in range(2 * _REACH):
                weights[at, point] = weight
                grid[int(x[at]) + point] += weight
                weight, ratio = weight * ratio, ratio * math.exp(-0.5)
        for at in range(len(x)):
            total = 0.0
            for point in range(2 * _REACH):
                total += weights[at, point] * grid[int(x[at]) + point]
            sums[row, at] = total / math.sqrt(2 * math.pi)
        for point in range(int(x[-1]) + 2 * _REACH):
            grid[point] = 0.0

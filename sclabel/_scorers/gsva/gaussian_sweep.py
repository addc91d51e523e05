"""GSVA's sum of Gaussian kernels over all pairs of a gene's values, in linear time.

GSVA reads the normal CDF from a table, so its kernel is a staircase and the fast Gauss transform does not apply as it
is. Measure values in stairs, as a whole part and a fraction. Two values are then as many whole stairs apart as their
whole parts, less one if the source has the larger fraction. So every source starts one stair up, and comes down as a
sweep over the fractions passes it. On whole stairs the kernel is smooth on either side of zero: the sources in the
target's own box of stairs are summed directly, and those of any other box through a few Chebyshev nodes.
"""

import functools
import itertools

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr

from sclabel._util.jit import jit_unordered
from sclabel._util.typing import Floats, Ints

STAIRS = 1000
"""Entries of GSVA's table in one bandwidth."""
_BOX = 128
_NODES = 8
"""Over a box of 0.128 bandwidths, 8 nodes interpolate the normal CDF to 1e-15: no worse than rounding."""
_REACH = 66
"""Boxes to either side. Beyond their 8.4 bandwidths the CDF rounds to 0 or 1."""


def sweep_sums(values: Floats, counts: Ints, lengths: Ints, bandwidths: Floats) -> Floats:
    """Return, for each value, the kernel's sum over all values of its gene with their `counts`.

    Gene follows gene, each with its entry of `lengths` distinct `values` in ascending order.
    """
    starts = np.append(0, lengths.cumsum())
    firsts = np.repeat(starts[:-1], lengths)
    fractions, stairs = np.modf((values - values[firsts]) * np.repeat(STAIRS / bandwidths, lengths))
    # Equal fractions must stay in order of value. Packing the place into the key is faster than a stable argsort.
    bits = int(lengths.max()).bit_length()
    keys = (fractions * 2.0 ** (63 - bits)).astype(np.int64) << bits | (np.arange(len(values)) - firsts)
    for start, stop in itertools.pairwise(starts.tolist()):
        keys[start:stop].sort()
    sums = np.empty(len(values))
    _sweep_genes(starts, stairs.astype(np.int64), counts.astype(np.float64), keys & (2**bits - 1), *_tables(), sums)
    return sums


@functools.cache
def _tables() -> tuple[Floats, Floats, Floats]:
    """Return each stair's weights on its box's nodes; then, from each stair, the kernel to stairs and to nodes."""
    nodes, stairs = chebyshev.chebpts1(_NODES), np.arange(_BOX + 1)
    at_nodes, at_stairs = (chebyshev.chebvander(x, _NODES - 1) for x in (nodes, 2 * stairs / _BOX - 1))
    weights = np.ascontiguousarray(at_stairs @ np.linalg.inv(at_nodes))
    # The table is read at a distance rounded towards zero, so a source above the target counts as one stair nearer.
    apart = stairs[:_BOX, None] - stairs
    near = ndtr((apart + (apart < 0)) / STAIRS)
    boxes = np.arange(-_REACH, _REACH + 1)[:, None]
    far = ndtr((stairs[:_BOX, None, None] - (boxes + (nodes + 1) / 2) * _BOX + (boxes > 0)) / STAIRS) * (boxes != 0)
    return weights, near, far.reshape(_BOX, -1)


@jit_unordered
def _sweep_genes(
    starts: Ints, stairs: Ints, counts: Floats, order: Ints, weights: Floats, near: Floats, far: Floats, sums: Floats
) -> None:
    for gene in range(len(starts) - 1):
        own = slice(starts[gene], starts[gene + 1])
        _sweep(stairs[own], counts[own], order[own], weights, near, far, sums[own])


@jit_unordered
def _sweep(stairs: Ints, counts: Floats, order: Ints, weights: Floats, near: Floats, far: Floats, sums: Floats) -> None:
    n_boxes = stairs[-1] // _BOX + 1
    on_stairs, on_nodes, below = np.zeros((n_boxes, _BOX + 1)), np.zeros(n_boxes * _NODES), np.zeros(n_boxes + 1)
    for at in range(len(stairs)):
        box, stair = divmod(stairs[at], _BOX)
        on_stairs[box, stair + 1] += counts[at]
        below[box + 1] += counts[at]
        for node in range(_NODES):
            on_nodes[box * _NODES + node] += counts[at] * weights[stair + 1, node]
    for box in range(n_boxes):
        below[box + 1] += below[box]
    for at in order:
        box, stair = divmod(stairs[at], _BOX)
        on_stairs[box, stair + 1] -= counts[at]
        on_stairs[box, stair] += counts[at]
        for node in range(_NODES):
            on_nodes[box * _NODES + node] += counts[at] * (weights[stair, node] - weights[stair + 1, node])
        first, last = max(0, box - _REACH), min(n_boxes, box + _REACH + 1)
        others = _dot(on_nodes[first * _NODES : last * _NODES], far[stair, (first - box + _REACH) * _NODES :])
        sums[at] = below[first] + others + _dot(on_stairs[box], near[stair])


@jit_unordered
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total

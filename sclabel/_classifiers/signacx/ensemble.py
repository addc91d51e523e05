"""Ensembles of networks with one logistic hidden unit and two logistic outputs, trained side by side.

An ensemble is one array with a column for each network. Its rows are the genes' weights and then `OWN_ROWS` more:
the hidden unit's bias, the two outputs' weights, and their biases.
"""

import numpy as np

from sclabel._util.jit import jit, jit_unordered
from sclabel._util.typing import Bools, Floats, Ints

OWN_ROWS = 5

# Resilient backpropagation (Riedmiller and Braun 1993).
_GROWTH, _SHRINKAGE = 1.2, 0.5
_SMALLEST_STEP, _LARGEST_STEP = 1e-10, 0.1
_MIN_GRADIENT = 0.01
"""A weight with a smaller gradient is not updated. Rprop uses only the sign, so it would follow noise."""


def train_ensemble(
    values: Floats, first: Bools, counts: Ints, n_networks: int, n_steps: int, rng: np.random.Generator
) -> Floats:
    """Train networks to tell the `first` side's cells from the others. Each cell is there `counts` times."""
    ensemble = rng.standard_normal((values.shape[1] + OWN_ROWS, n_networks), dtype=np.float32)
    # With standard normal weights on many genes, the hidden unit would start saturated and without a gradient.
    ensemble[:-OWN_ROWS] /= np.float32(np.sqrt(values.shape[1]))
    steps, previous = np.full_like(ensemble, _LARGEST_STEP), np.zeros_like(ensemble)
    for _ in range(n_steps):
        _step(*(array.reshape(-1) for array in (ensemble, steps, previous, gradients(ensemble, values, first, counts))))
    return ensemble


def gradients(ensemble: Floats, values: Floats, first: Bools, counts: Ints) -> Floats:
    """Return the gradient of half the summed squared error of both outputs."""
    found = np.zeros_like(ensemble)
    hidden = values @ ensemble[:-OWN_ROWS]
    _backward(hidden, ensemble[-OWN_ROWS:], first.astype(values.dtype), counts.astype(values.dtype), found[-OWN_ROWS:])
    found[:-OWN_ROWS] = values.T @ hidden
    return found


def first_side(ensemble: Floats, values: Floats) -> Floats:
    """Return each cell's probability of the first side: that side's mean output, as a share of both."""
    return _first_side(values @ ensemble[:-OWN_ROWS], ensemble[-OWN_ROWS:])


@jit_unordered
def _logistic(x: np.float32) -> np.float32:
    """Return 1 / (1 + exp(-x)) to float32's precision, by arithmetic that vectorises, which numba's exp does not."""
    one = np.float32(1)
    # Beyond 16 the result is 1 in float32, and products of its tail would be subnormal, which is slow.
    y = min(abs(x), np.float32(16)) * np.float32(1 / 32)
    # exp(y) - 1 by its series, then squared five times as (1 + e)^2 - 1, which keeps the digits of a small e.
    e = np.float32(1 / 720) + y * np.float32(1 / 5040)
    e = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * (np.float32(1 / 120) + y * e))
    e = y * (one + y * (np.float32(1 / 2) + y * e))
    for _ in range(5):
        e *= e + np.float32(2)
    return (e + one if x > 0 else one) / (e + np.float32(2))


@jit_unordered
def _backward(sums: Floats, own: Floats, first: Floats, counts: Floats, found: Floats) -> None:
    """Replace the hidden units' input sums with their gradients, and add up those of the own rows."""
    one = np.float32(1)
    hidden, errors = np.empty(sums.shape[1], sums.dtype), np.empty(sums.shape[1], sums.dtype)
    for cell in range(len(sums)):
        row, count = sums[cell], counts[cell]
        for net in range(len(row)):
            hidden[net] = _logistic(row[net] + own[0, net])
        for net in range(len(row)):
            row[net] = 0
        for side in range(2):
            target = one - first[cell] if side else first[cell]
            weights, biases, for_weights, for_biases = own[1 + side], own[3 + side], found[1 + side], found[3 + side]
            for net in range(len(row)):
                output = _logistic(weights[net] * hidden[net] + biases[net])
                errors[net] = count * (output - target) * output * (one - output)
            for net in range(len(row)):
                for_weights[net] += errors[net] * hidden[net]
                for_biases[net] += errors[net]
                row[net] += errors[net] * weights[net]
        for net in range(len(row)):
            row[net] *= hidden[net] * (one - hidden[net])
            found[0, net] += row[net]


@jit_unordered
def _first_side(sums: Floats, own: Floats) -> Floats:
    chances = np.empty(len(sums))
    for cell in range(len(sums)):
        first, second = np.float32(0), np.float32(0)
        for net in range(sums.shape[1]):
            hidden = _logistic(sums[cell, net] + own[0, net])
            first += _logistic(own[1, net] * hidden + own[3, net])
            second += _logistic(own[2, net] * hidden + own[4, net])
        chances[cell] = first / (first + second)
    return chances


@jit
def _step(parameters: Floats, steps: Floats, previous: Floats, slopes: Floats) -> None:
    """Step against each gradient's sign. Where that flips, halve the step size and skip the update."""
    for at in range(len(parameters)):
        sign = np.float32(slopes[at] >= _MIN_GRADIENT) - np.float32(slopes[at] <= -_MIN_GRADIENT)
        agreement = sign * previous[at]
        factor = _GROWTH if agreement > 0 else _SHRINKAGE if agreement < 0 else 1.0
        steps[at] = max(min(steps[at] * factor, _LARGEST_STEP), _SMALLEST_STEP)
        previous[at] = 0 if agreement < 0 else sign
        parameters[at] -= previous[at] * steps[at]

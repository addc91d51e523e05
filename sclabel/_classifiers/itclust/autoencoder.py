"""Small dense networks with their gradients: an autoencoder, and an encoder that clusters cells around centres.

Everything runs in the precision of its input.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sclabel._classifiers.itclust.examples import Batch
from sclabel._util.jit import jit, jit_unordered
from sclabel._util.lanes import LANES, lane_table
from sclabel._util.typing import Floats

_MOMENTUM = 0.9
_MIN_VELOCITY = np.float32(1e-30)
"""Without this floor, the velocity of an unused weight decays to subnormal numbers, which are slow."""


class Layer(NamedTuple):
    """A dense layer. Training changes its arrays in place."""

    weights: Floats
    biases: Floats
    tanh: bool
    """Otherwise ReLU."""


class MomentumSGD:
    """Stochastic gradient descent with momentum, on arrays that it changes in place."""

    def __init__(self, parameters: Sequence[Floats], rate: float) -> None:
        self._parameters, self._rate = parameters, rate
        self._velocities = [np.zeros_like(parameter) for parameter in parameters]

    def step(self, *gradients: Sequence[Floats]) -> None:
        """Move each parameter, given its gradient for each part of a batch."""
        for arrays in zip(self._parameters, self._velocities, *gradients, strict=True):
            parameter, velocity, first, *others = (array.reshape(-1) for array in arrays)
            _move(parameter, velocity, sum(others, first), np.float32(self._rate))


def new_layer(n_in: int, n_out: int, rng: np.random.Generator, *, tanh: bool) -> Layer:
    """Return a float32 layer with Glorot's uniform weights."""
    limit = np.sqrt(6 / (n_in + n_out))
    weights = lane_table(-(-n_in * n_out // LANES), np.float32).reshape(-1)[: n_in * n_out].reshape(n_in, n_out)
    weights[:] = rng.uniform(-limit, limit, weights.shape)
    return Layer(weights, np.zeros(n_out, np.float32), tanh)


def parameters_of(layers: Sequence[Layer]) -> list[Floats]:
    """Return the layers' arrays, in the order of their gradients."""
    return [array for layer in layers for array in (layer.weights, layer.biases)]


def encode(layers: Sequence[Layer], values: Floats) -> Floats:
    """Return the last layer's output."""
    return _forward(layers, values, None)[1][-1]


def dropout_masks(layers: Sequence[Layer], n_cells: int, rate: float, rng: np.random.Generator) -> list[Floats]:
    """Return for each layer's input a factor that is 0 at about this `rate`, and 1 on average."""
    cut = round(256 * rate)  # A byte for each value is eight times as fast to draw as a float.
    masks = []
    for layer in layers:
        size = n_cells * len(layer.weights)
        draws = rng.integers(2**64, size=-(-size // 8), dtype=np.uint64).view(np.uint8)[:size]
        masks.append(np.multiply(draws >= cut, 256 / (256 - cut), dtype=np.float32).reshape(n_cells, -1))
    return masks


def reconstruction_gradients(
    layers: Sequence[Layer], values: Floats, masks: list[Floats] | None, part: float = 1.0, sparse: Batch | None = None
) -> list[Floats]:
    """Return the gradients of the mean squared error of the output, for values that are this `part` of a batch.

    Without masks, the same values may also be given in a `sparse` form.
    """
    inputs, outputs = _forward(layers, values if sparse is None else sparse, masks)
    errors = outputs[-1] - values
    errors *= 2 * part / values.size
    return _backward(layers, inputs, outputs, masks, errors)


def memberships(codes: Floats, centres: Floats) -> Floats:
    """Return cells x centres soft assignments, under Student's t with one degree of freedom."""
    closeness = _student_kernel(codes, centres)
    return closeness / closeness.sum(axis=1, keepdims=True)


def clustering_gradients(
    layers: Sequence[Layer], centres: Floats, values: Floats | Batch, targets: Floats, part: float = 1.0
) -> tuple[float, list[Floats]]:
    """Return the mean cross-entropy of the memberships against `targets`, and its gradients, the centres' last.

    It differs from their Kullback-Leibler divergence by a constant. The values are this `part` of a batch.
    """
    inputs, outputs = _forward(layers, values, None)
    codes = outputs[-1]
    pulls = codes @ centres.T
    loss, for_codes, for_centres = _pull(pulls, codes, centres, targets, codes.dtype.type(2 * part / len(codes)))
    for_codes -= pulls @ centres
    for_centres -= pulls.T @ codes
    return loss * part / len(codes), [*_backward(layers, inputs, outputs, None, for_codes), for_centres]


@jit_unordered
def _pull(
    pulls: Floats, codes: Floats, centres: Floats, targets: Floats, scale: np.floating[Any]
) -> tuple[float, Floats, Floats]:
    """Turn the products of codes and centres into their pulls on each other.

    Return the summed loss, and each code and each centre times the sum of its pulls.
    """
    zero, one, loss = pulls.dtype.type(0), pulls.dtype.type(1), 0.0
    for_codes, for_centres = np.empty_like(codes), np.empty_like(centres)
    squares, on_centres = np.zeros(len(centres), pulls.dtype), np.zeros(len(centres), pulls.dtype)
    for at in range(len(centres)):
        for k in range(codes.shape[1]):
            squares[at] += centres[at, k] * centres[at, k]
    for cell in range(len(pulls)):
        own = total = on_cell = zero
        for k in range(codes.shape[1]):
            own += codes[cell, k] * codes[cell, k]
        for at in range(len(centres)):
            square = own + squares[at] - (pulls[cell, at] + pulls[cell, at])
            pulls[cell, at] = one / (one + (square if square > zero else zero))
            total += pulls[cell, at]
        for at in range(len(centres)):
            if targets[cell, at]:
                loss -= targets[cell, at] * np.log(pulls[cell, at] / total)
        for at in range(len(centres)):
            pulls[cell, at] *= (targets[cell, at] - pulls[cell, at] / total) * scale
            on_cell += pulls[cell, at]
            on_centres[at] += pulls[cell, at]
        for k in range(codes.shape[1]):
            for_codes[cell, k] = on_cell * codes[cell, k]
    for at in range(len(centres)):
        for k in range(codes.shape[1]):
            for_centres[at, k] = on_centres[at] * centres[at, k]
    return loss, for_codes, for_centres


def _student_kernel(codes: Floats, centres: Floats) -> Floats:
    squares = (codes**2).sum(axis=1)[:, None] - 2 * codes @ centres.T + (centres**2).sum(axis=1)
    return 1 / (1 + np.maximum(squares, 0))


def _forward(layers: Sequence[Layer], values: Any, masks: list[Floats] | None) -> tuple[list[Any], list[Floats]]:
    inputs, outputs = [], []
    for depth, layer in enumerate(layers):
        inputs.append(values * masks[depth] if masks else values)
        values = inputs[-1] @ layer.weights
        values += layer.biases
        outputs.append(np.tanh(values, out=values) if layer.tanh else np.maximum(values, 0, out=values))
    return inputs, outputs


def _backward(
    layers: Sequence[Layer], inputs: list[Any], outputs: list[Floats], masks: list[Floats] | None, errors: Floats
) -> list[Floats]:
    """Return the parameters' gradients from that of the last output, which is used up."""
    gradients: list[Floats] = []
    for depth in reversed(range(len(layers))):
        if layers[depth].tanh:
            _through_tanh(errors.reshape(-1), outputs[depth].reshape(-1))
        else:
            errors *= outputs[depth] > 0
        gradients[:0] = inputs[depth].T @ errors, errors.sum(axis=0)
        if depth:
            errors = errors @ layers[depth].weights.T
            if masks:
                errors *= masks[depth]
    return gradients


@jit
def _through_tanh(errors: Floats, outputs: Floats) -> None:
    for at in range(len(errors)):
        errors[at] *= np.float32(1) - outputs[at] * outputs[at]


@jit
def _move(parameter: Floats, velocity: Floats, gradient: Floats, rate: np.float32) -> None:
    for at in range(len(parameter)):
        speed = np.float32(_MOMENTUM) * velocity[at] - rate * gradient[at]
        velocity[at] = speed if abs(speed) > _MIN_VELOCITY else 0
        parameter[at] += velocity[at]

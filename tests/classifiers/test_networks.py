import numpy as np
import pytest
from scipy.special import expit

from sclabel._classifiers.itclust import autoencoder
from sclabel._classifiers.itclust.autoencoder import Layer, parameters_of
from sclabel._classifiers.itclust.examples import SparseTable, sparse_if_quicker
from sclabel._classifiers.signacx import ensemble


def finite_differences(loss, array):
    slopes = np.empty_like(array)
    for at in np.ndindex(array.shape):
        start = array[at]
        array[at] = start + 1e-6
        above = loss()
        array[at] = start - 1e-6
        slopes[at] = (above - loss()) / 2e-6
        array[at] = start
    return slopes


def random_layers(rng, widths, tanh):
    shapes = zip(widths, widths[1:], tanh, strict=False)
    return [Layer(rng.normal(0, 0.5, (n_in, n_out)), rng.normal(0, 0.5, n_out), kind) for n_in, n_out, kind in shapes]


def slow_output(layers, values, masks=None):
    for depth, layer in enumerate(layers):
        sums = values * (masks[depth] if masks else 1) @ layer.weights + layer.biases
        values = np.tanh(sums) if layer.tanh else sums.clip(0)
    return values


@pytest.mark.parametrize("dropout", [False, True])
def test_reconstruction_gradients_match_finite_differences(dropout):
    rng = np.random.default_rng(0)
    layers = random_layers(rng, [6, 4, 3, 4, 6], [False, True, False, True])
    values = rng.normal(size=(9, 6))
    masks = autoencoder.dropout_masks(layers, 9, 0.2, rng) if dropout else None
    found = autoencoder.reconstruction_gradients(layers, values, masks)
    for array, gradient in zip(parameters_of(layers), found, strict=True):
        expected = finite_differences(lambda: np.mean((slow_output(layers, values, masks) - values) ** 2), array)
        np.testing.assert_allclose(gradient, expected, atol=1e-8)


def test_clustering_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = random_layers(rng, [6, 4, 3], [False, True])
    values, centres, targets = rng.normal(size=(9, 6)), rng.normal(size=(5, 3)), rng.dirichlet(np.ones(5), 9)

    def loss():
        closeness = 1 / (1 + ((slow_output(layers, values)[:, None] - centres) ** 2).sum(axis=2))
        return -np.sum(targets * np.log(closeness / closeness.sum(axis=1, keepdims=True))) / 9

    value, found = autoencoder.clustering_gradients(layers, centres, values, targets)
    assert value == pytest.approx(loss())
    for array, gradient in zip([*parameters_of(layers), centres], found, strict=True):
        np.testing.assert_allclose(gradient, finite_differences(loss, array), atol=1e-8)


def test_sparse_batches_multiply_like_dense_ones():
    rng = np.random.default_rng(0)
    values = (rng.poisson(0.15, (40, 21)) - rng.random(21)).astype(np.float32)
    table, rows = sparse_if_quicker(values, 64), rng.permutation(40)[::2]
    weights, errors = rng.random((21, 64), np.float32), rng.random((20, 64), np.float32)
    assert isinstance(table, SparseTable)
    np.testing.assert_allclose(table[rows] @ weights, values[rows] @ weights, atol=1e-5)
    np.testing.assert_allclose(table[rows].T @ errors, values[rows].T @ errors, atol=1e-5)


def test_dropout_keeps_the_mean():
    rng = np.random.default_rng(0)
    [mask] = autoencoder.dropout_masks([autoencoder.new_layer(333, 2, rng, tanh=True)], 301, 0.2, rng)
    assert (mask == 0).mean() == pytest.approx(0.2, abs=0.005)
    assert mask.mean() == pytest.approx(1, abs=0.005)


def test_descent_carries_momentum():
    parameter = np.zeros((2, 2), np.float32)
    descent = autoencoder.MomentumSGD([parameter], 0.1)
    for _ in range(2):
        descent.step([np.ones_like(parameter)])
    np.testing.assert_allclose(parameter, -0.1 - 0.19, rtol=1e-6)


def slow_outputs(networks, values):
    hidden = expit(values @ networks[:-5] + networks[-5])
    return expit(hidden * networks[-4] + networks[-2]), expit(hidden * networks[-3] + networks[-1])


def test_ensemble_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    networks, values = rng.normal(size=(4 + ensemble.OWN_ROWS, 11)), rng.random((12, 4))
    first, counts = rng.random(12) < 0.5, rng.integers(1, 4, 12)

    def loss():
        one, other = slow_outputs(networks, values)
        return counts @ ((one - first[:, None]) ** 2 + (other - ~first[:, None]) ** 2).sum(axis=1) / 2

    found = ensemble.gradients(networks.astype(np.float32), values.astype(np.float32), first, counts)
    np.testing.assert_allclose(found, finite_differences(loss, networks), atol=3e-6)


def test_networks_rest_once_they_fit():
    first = np.arange(40) < 20
    values = (first[:, None] + np.random.default_rng(0).random((40, 3)) / 2).astype(np.float32)
    early, late = (
        ensemble.train_ensemble(values, first, np.ones(40), 5, n, np.random.default_rng(0)) for n in (150, 300)
    )
    np.testing.assert_array_equal(early, late)
    np.testing.assert_allclose(ensemble.first_side(late, values), first, atol=0.05)


@pytest.mark.parametrize("size", [1, 30])
def test_ensemble_averages_its_networks(size):
    rng = np.random.default_rng(0)
    networks = rng.normal(size=(4 + ensemble.OWN_ROWS, 11)).astype(np.float32)
    values = size * rng.normal(size=(50, 4)).astype(np.float32)
    one, other = (output.mean(axis=1) for output in slow_outputs(networks.astype(float), values))
    np.testing.assert_allclose(ensemble.first_side(networks, values), one / (one + other), atol=1e-6)

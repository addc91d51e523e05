import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata

from sclabel._classifiers.singler import correlation
from sclabel._classifiers.singler.correlation import RankedProfiles
from sclabel._classifiers.singler.levels import Levels

SIZES = np.array([1, 2, 30])


def rows(n_rows, n_genes, seed):
    """Rows with ties, without ties, without zeros, and constant."""
    rng = np.random.default_rng(seed)
    values = rng.poisson(1.0, size=(n_rows, n_genes)).astype(float)
    values[::3] *= rng.random(values[::3].shape)
    values[1::4] += 1
    values[-2:] = [[0], [2]]
    return values


def unit_ranks(values):
    ranks = rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=-1, keepdims=True), 1e-300)


def slow_quantiles(cell, profiles, quantile):
    correlations = 1 - ((unit_ranks(profiles) - unit_ranks(cell)) ** 2).sum(axis=1) / 2
    return [np.quantile(group, quantile) for group in np.split(correlations, np.cumsum(SIZES)[:-1])]


def on_own_genes(cells, profiles, genes, wanted, quantile=0.8):
    """The cells go in backwards, to show that the rows are followed."""
    levels, order = Levels.of(csr_array(cells[::-1])), np.arange(len(cells))[::-1].copy()
    return RankedProfiles.of(csr_array(profiles), SIZES).quantiles_on(levels, order, genes.T, wanted, quantile)


@pytest.mark.parametrize(
    ("n_cells", "n_genes", "quantile"),
    [(70, 3, 0.8), (70, 370, 0.0), (70, 370, 1.0), (40, 3000, 0.8), (3, 32_767, 0.5), (3, 60_000, 0.8)],
)
def test_on_all_genes_by_either_route(n_cells, n_genes, quantile):
    cells, profiles = rows(n_cells, n_genes, 0), rows(SIZES.sum(), n_genes, 1)
    result = RankedProfiles.of(csr_array(profiles), SIZES).quantiles(Levels.of(csr_array(cells)), quantile)
    np.testing.assert_allclose(result, [slow_quantiles(cell, profiles, quantile) for cell in cells], atol=1e-13)
    every = np.ones(cells.shape, bool), np.ones(result.shape, bool)
    np.testing.assert_array_equal(on_own_genes(cells, profiles, *every, quantile), result)


@pytest.mark.parametrize("cost_of_dropping", [-1, np.inf])
def test_on_each_cells_own_genes(cost_of_dropping, monkeypatch):
    monkeypatch.setattr(correlation, "_COST_OF_DROPPING", cost_of_dropping)
    rng = np.random.default_rng(0)
    cells, profiles = rows(150, 40, 0), rows(SIZES.sum(), 40, 1)
    genes, wanted = rng.random(cells.shape) < rng.random((150, 1)), rng.random((150, 3)) < 0.7
    genes[:, 0], genes[:70, 25:], wanted[60:, 1] = True, False, False
    expected = [slow_quantiles(cell[own], profiles[:, own], 0.8) for cell, own in zip(cells, genes, strict=True)]
    np.testing.assert_allclose(
        on_own_genes(cells, profiles, genes, wanted), np.where(wanted, expected, np.nan), atol=1e-13
    )


def test_correlations_that_float32_cannot_tell_apart():
    """Each profile swaps one more pair of neighbouring ranks, which lowers its correlation by about 1e-10."""
    cell = np.arange(1.0, 5001)
    profiles = np.tile(cell, (SIZES.sum(), 1))
    for n_swaps, profile in enumerate(profiles):
        profile[: 2 * n_swaps] = profile[np.arange(2 * n_swaps) ^ 1]
    result = RankedProfiles.of(csr_array(profiles), SIZES).quantiles(Levels.of(csr_array(cell[None])), 0.8)
    np.testing.assert_allclose(result[0], slow_quantiles(cell, profiles, 0.8), rtol=0, atol=1e-13)

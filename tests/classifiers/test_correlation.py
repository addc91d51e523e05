import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata

from sclabel._classifiers.singler import correlation
from sclabel._classifiers.singler.correlation import RankedProfiles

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


@pytest.mark.parametrize(("n_genes", "quantile"), [(3, 0.8), (369, 0.0), (370, 1.0), (900, 0.8)])
def test_on_all_genes_by_either_route(n_genes, quantile, monkeypatch):
    cells, profiles = rows(70, n_genes, 0), rows(SIZES.sum(), n_genes, 1)
    result = RankedProfiles.of(csr_array(profiles), SIZES).quantiles(csr_array(cells), quantile)
    np.testing.assert_allclose(result, [slow_quantiles(cell, profiles, quantile) for cell in cells], atol=1e-13)
    for common in (0, np.median((profiles > 0).mean(axis=0)), 1):
        monkeypatch.setattr(correlation, "_COMMON", common)
        split = RankedProfiles.of(csr_array(profiles), SIZES)
        np.testing.assert_array_equal(split.quantiles(csr_array(cells), quantile), result)
    monkeypatch.setattr(correlation, "_MAX_DENSE_VALUES", 0)
    np.testing.assert_array_equal(
        RankedProfiles.of(csr_array(profiles), SIZES).quantiles(csr_array(cells), quantile), result
    )


def test_on_each_cells_own_genes():
    rng = np.random.default_rng(0)
    cells, profiles = rows(150, 40, 0), rows(SIZES.sum(), 40, 1)
    genes, wanted = rng.random(cells.shape) < rng.random((150, 1)), rng.random((150, 3)) < 0.7
    genes[:, 0] = True
    result = RankedProfiles.of(csr_array(profiles), SIZES).quantiles_on(csr_array(cells), genes, wanted, 0.8)
    expected = [slow_quantiles(cell[own], profiles[:, own], 0.8) for cell, own in zip(cells, genes, strict=True)]
    np.testing.assert_allclose(result, np.where(wanted, expected, np.nan), atol=1e-13)

import numpy as np
import pytest
from scipy import sparse, special, stats

from sclabel._kernels.gene_order import GeneOrder
from sclabel._kernels.local_fdr import local_fdr
from sclabel._kernels.ranks import row_levels
from sclabel._scorers.gsva import kernel_cdf


def at_each_cell(genes, levels, estimates):
    places = np.repeat(levels.zero[:, None], genes.shape[1], axis=1)
    places[genes != 0] = levels.stored
    return estimates[levels.indptr[:-1, None] + places]


def tabulated_gaussian(x):
    v = (x[:, None] - x) / (x.std(ddof=1) / 4)
    cdf = special.ndtr(np.trunc(np.minimum(abs(v), 10) / 10 * 10_000) / 1000)
    return np.where(v < 0, 1 - cdf, cdf).mean(axis=1)


def test_gaussian_estimate_equals_the_sum_over_all_pairs():
    rng, n = np.random.default_rng(0), 700
    genes = np.array(
        [
            rng.normal(size=n),
            rng.lognormal(0, 3, n),
            rng.normal(size=n) * (rng.random(n) < 0.4),
            1e6 + rng.random(n),
            np.append(rng.normal(size=n - 1), 1e4),
            rng.integers(0, 400, n),
            rng.poisson(0.3, n),
        ]
    )
    block = sparse.csr_array(genes)
    levels = row_levels(block, with_zeros=True)
    estimates = kernel_cdf.gaussian_cdf(block, levels, kernel_cdf.deviations(levels) / 4)
    expected = [tabulated_gaussian(x) for x in genes]
    np.testing.assert_allclose(at_each_cell(genes, levels, estimates), expected, rtol=0, atol=1e-13)


def test_poisson_and_empirical_estimates_equal_scipy():
    rng = np.random.default_rng(0)
    genes = np.array([rng.poisson(0.2, 250), rng.integers(0, 3000, 250), rng.gamma(2, 4, 250), rng.poisson(1e5, 250)])
    block = sparse.csr_array(genes)
    levels = row_levels(block, with_zeros=True)
    poisson = [stats.poisson.cdf(x[:, None], x + 0.5).mean(axis=1) for x in genes]
    np.testing.assert_allclose(
        at_each_cell(genes, levels, kernel_cdf.poisson_cdf(block, levels)), poisson, atol=1e-12, rtol=0
    )
    empirical = stats.rankdata(genes, "max", axis=1) / 250
    np.testing.assert_array_equal(at_each_cell(genes, levels, kernel_cdf.empirical_cdf(levels)), empirical)


def test_positions_equal_a_stable_sort_of_the_filled_rows():
    rng = np.random.default_rng(0)
    defaults, values = rng.integers(-3, 4, 80).astype(float), rng.integers(-4, 5, (6, 80)).astype(float)
    values[values == 4] = np.inf
    stored = rng.random(values.shape) < np.linspace(0, 1, 6)[:, None]
    block = sparse.csr_array((values[stored], np.nonzero(stored)), shape=values.shape)
    wanted = rng.permutation(80)[:50]
    expected = stats.rankdata(-np.where(stored, values, defaults), "ordinal", axis=1)
    order, positions = GeneOrder(defaults, wanted).ranked(block)
    np.testing.assert_array_equal(order, np.argsort(expected[:, wanted], axis=1))
    np.testing.assert_array_equal(positions, np.sort(expected[:, wanted], axis=1))


@pytest.mark.parametrize("width", [1, 1e-6])
def test_local_fdr_equals_its_definition(width):
    rng = np.random.default_rng(0)
    x = np.sort(np.append(width * rng.normal(size=50) - 1, [-5, -3, 0]))
    bandwidth = 1.5 * 0.9 * min(x.std(ddof=1), stats.iqr(x) / 1.34) * len(x) ** -0.2
    density = stats.norm.pdf(x[:, None], x, bandwidth).mean(axis=1)
    expected = np.maximum.accumulate(np.minimum(1, stats.norm.pdf(x) / density))
    shuffle = rng.permutation(len(x))
    np.testing.assert_allclose(local_fdr(special.ndtr(x)[None, shuffle])[0], expected[shuffle], rtol=1e-6)

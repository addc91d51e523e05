import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import ndtr
from scipy.stats import mannwhitneyu

from sclabel._kernels.ranksum import group_medians, rank_sum_z, sort_genes, sort_rows


@pytest.fixture
def values():
    """Genes with many ties, with none, without zeros and with nothing else."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(1.0, size=(60, 12)).astype(float)
    return np.hstack([counts, counts * rng.random(counts.shape), counts + 1, np.zeros((60, 1))])


def test_z_gives_scipys_p_values(values):
    groups = np.random.default_rng(1).permutation(np.repeat([-1, 0, 1, 2, 3], [9, 1, 10, 15, 25]))
    genes = sort_genes(csr_array(values))
    z = rank_sum_z(genes, groups, 4)
    for a, b in itertools.permutations(range(4), 2):
        test = mannwhitneyu(
            values[groups == a, :-1], values[groups == b, :-1], alternative="greater", method="asymptotic"
        )
        np.testing.assert_allclose(ndtr(-z[a, b]), [*test.pvalue, 1], rtol=1e-12)
    np.testing.assert_array_equal(rank_sum_z(genes, groups, 4, range(1, 3)), z[1:3])


def test_values_that_differ_in_their_last_bits_are_sorted():
    rng = np.random.default_rng(0)
    dense = rng.choice([0, 1e-300, 1, 3, 1e300], (600, 50)) * (1 + rng.integers(4, size=(600, 50)) * 2.0**-52)
    dense[256:512] = 0
    found = sort_rows(csr_array(dense[:, :20]), csr_array(dense[:, 20:]), n_threads=2)
    expected = -np.sort(-dense)
    np.testing.assert_array_equal(found.values, expected[expected > 0])
    np.testing.assert_array_equal(dense[np.nonzero(expected)[0], found.columns], found.values)


def test_medians(values):
    groups = np.random.default_rng(1).permutation(np.repeat(range(4), [1, 2, 27, 30]))
    expected = [np.median(values[groups == group], axis=0) for group in range(4)]
    np.testing.assert_array_equal(group_medians(sort_genes(csr_array(values)), groups, 4), expected)

import numpy as np
import pytest
from scipy.sparse import csr_array

from sclabel._kernels.variable_genes import _trend, standardised_variances, variable_genes
from sclabel._matrix.cells import Cells
from sclabel._matrix.scale import Values


def slow_variances(counts):
    means, variances = counts.mean(axis=0), counts.var(axis=0, ddof=1)
    z = (counts - means) / np.sqrt(np.exp(_trend(np.log(means), np.log(variances))))
    return (np.minimum(z, np.sqrt(len(counts))) ** 2).sum(axis=0) / (len(counts) - 1)


@pytest.mark.parametrize("n_outliers", [0, 20, 600])
def test_outliers_are_clipped_whatever_their_size(n_outliers):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.geomspace(0.05, 30, 400), size=(300, 400)).astype(float)
    counts[rng.integers(300, size=n_outliers), rng.integers(0, 40, n_outliers) * 10] = rng.geometric(0.01, n_outliers)
    counts[0, :20] = 12
    cells, expected = Cells.of(csr_array(counts), Values("counts", None, None)), slow_variances(counts)
    np.testing.assert_allclose(standardised_variances(cells), expected, rtol=1e-9)
    for n_genes in (5, 30, 200):
        np.testing.assert_array_equal(
            variable_genes(cells, n_genes), np.sort(np.argsort(-expected.astype(np.float32), kind="stable")[:n_genes])
        )

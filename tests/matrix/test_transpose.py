import numpy as np
import pytest
from scipy import sparse

from sclabel._matrix import transpose


@pytest.mark.parametrize("sort", [True, False])
def test_threads_turn_a_matrix_as_scipy_does(monkeypatch, sort):
    monkeypatch.setattr(transpose, "MIN_VALUES", 0)
    rng = np.random.default_rng(0)
    values = rng.poisson(0.2, (5000, 30)).astype(np.float32)
    values[:, 3] = values[2040:2050] = values[-1] = 0
    matrix = sparse.csc_array(values) if sort else sparse.csc_array(values)[rng.permutation(5000)]
    turned, expected = transpose.to_csr(matrix, 3), matrix.tocsr()
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(turned, name), getattr(expected, name))

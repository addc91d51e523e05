import numpy as np
import pytest
from scipy.sparse import csr_array

from sclabel._kernels.sparse_rows import times, times_sparse, transposed_times, unit_rows

# Row i has i entries, so that every remainder of the product's steps occurs.
DENSE = np.tril(np.random.default_rng(0).normal(size=(12, 12)), -1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [0, 1, 37])
def test_product(dtype, width):
    other = np.random.default_rng(1).normal(size=(width, 12)).astype(dtype).T
    product = times(csr_array(DENSE), other)
    assert product.dtype == dtype
    np.testing.assert_allclose(product, DENSE @ other, atol=100 * np.finfo(dtype).eps)
    wide = csr_array(DENSE[:, :7])
    np.testing.assert_allclose(transposed_times(wide, other), DENSE[:, :7].T @ other, atol=100 * np.finfo(dtype).eps)


def test_product_with_a_sparse_matrix():
    other = np.random.default_rng(1).poisson(0.3, (12, 4))
    np.testing.assert_allclose(times_sparse(csr_array(DENSE), csr_array(other)), DENSE @ other)


@pytest.mark.parametrize(
    ("multiply", "other"), [(times, DENSE[1:]), (transposed_times, DENSE[1:]), (times_sparse, csr_array(DENSE[1:]))]
)
def test_a_wrong_shape_is_refused(multiply, other):
    with pytest.raises(ValueError, match=r"mismatch|Expected"):
        multiply(csr_array(DENSE), other)


def test_lengths():
    np.testing.assert_allclose(np.linalg.norm(unit_rows(csr_array(DENSE)).toarray(), axis=1), np.arange(12) > 0)

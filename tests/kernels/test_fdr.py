import numpy as np
from scipy.stats import false_discovery_control

from sclabel._kernels.fdr import log_benjamini_hochberg


def benjamini_hochberg(pvalues, n_tests=None):
    with np.errstate(divide="ignore"):
        return np.exp(log_benjamini_hochberg(np.log(pvalues), n_tests))


def test_rows_with_ties_and_zeros_match_scipy():
    pvalues = np.random.default_rng(0).random((6, 40)).round(2) ** 3
    pvalues[0, 0] = 0
    np.testing.assert_allclose(benjamini_hochberg(pvalues), false_discovery_control(pvalues, axis=1), rtol=1e-12)


def test_missing_values_are_not_tests():
    pvalues = np.array([[0.04, np.nan, 0.01], [np.nan] * 3])
    np.testing.assert_allclose(benjamini_hochberg(pvalues), [[0.04, np.nan, 0.02], [np.nan] * 3])


def test_further_tests_count_as_ones():
    expected = false_discovery_control([0.001, 0.2, 0.01, 1, 1, 1])[:3]
    np.testing.assert_allclose(benjamini_hochberg(np.array([0.001, 0.2, 0.01]), 6), expected)


def test_logs_do_not_underflow_and_are_left_unchanged():
    logs = np.array([[-1.0, -5_000.0]])
    np.testing.assert_allclose(log_benjamini_hochberg(logs), [[-1, -5_000 + np.log(2)]])
    assert logs.tolist() == [[-1, -5_000]]

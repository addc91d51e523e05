import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.svm import NuSVR

from sclabel._scorers.cibersort.nu_svr import fit_nu_svr


def objective(design, target, nu, weights):
    residuals = np.sort(target - design @ weights)
    low, high = np.quantile(residuals, [nu / 2, 1 - nu / 2], method="inverted_cdf")  # The best tube for these weights.
    outside = np.maximum(residuals - high, 0) + np.maximum(low - residuals, 0)
    return weights @ weights / 2 + nu * len(target) * (high - low) / 2 + outside.sum()


@pytest.mark.parametrize("kind", ["binary", "continuous", "repeated", "wide"])
@pytest.mark.parametrize("nu", [0.25, 0.5, 0.75])
def test_the_fit_is_libsvms_with_an_objective_no_worse(kind, nu):
    rng = np.random.default_rng(0)
    design = {
        "binary": 3.0 * (rng.random((90, 6)) < 0.2),
        "continuous": rng.lognormal(size=(90, 6)),
        "repeated": np.tile(3.0 * (rng.random((90, 3)) < 0.2), 2),
        "wide": rng.normal(size=(7, 20)),
    }[kind]
    target = rng.poisson(np.abs(design[:, 0] + design[:, 1] / 2) + 0.3).astype(float)
    ours = fit_nu_svr(csr_array(design), target[None], np.array([nu]))[0, 0]
    theirs = NuSVR(kernel="linear", nu=nu, tol=1e-5).fit(design, target).coef_[0]
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert objective(design, target, nu, ours) <= objective(design, target, nu, theirs) + 1e-8

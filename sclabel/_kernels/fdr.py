"""Benjamini-Hochberg adjustment along rows."""

import numpy as np

from sclabel._util.typing import Floats


def log_benjamini_hochberg(log_pvalues: Floats, n_tests: int | None = None) -> Floats:
    """Adjust natural logs of p-values within each row (the last axis), and return natural logs.

    NaN is no test: it stays NaN and is not counted. `n_tests` counts further tests, taken to have p = 1.
    """
    order = np.argsort(log_pvalues, axis=-1)  # NaN sorts last.
    ordered = np.take_along_axis(log_pvalues, order, axis=-1).astype(np.float64, copy=False)
    counts = (~np.isnan(ordered)).sum(axis=-1, keepdims=True) if n_tests is None else n_tests
    ordered += np.log(np.maximum(counts, 1)) - np.log(np.arange(1, ordered.shape[-1] + 1))
    lowest_beyond = np.fmin.accumulate(ordered[..., ::-1], axis=-1)[..., ::-1]
    np.put_along_axis(ordered, order, np.minimum(lowest_beyond, 0), axis=-1)
    return ordered

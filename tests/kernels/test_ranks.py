import numpy as np
import pytest
from scipy import sparse, stats

from sclabel._kernels.ranks import rank_dense, rank_rows, ranks_above_zero, row_levels

SHAPE = (12, 700)
VALUES = {
    "counts": lambda rng: rng.poisson(0.7, SHAPE),
    "signed": lambda rng: rng.integers(-40, 40, SHAPE),
    "distinct": lambda rng: rng.normal(size=SHAPE),
    "single precision": lambda rng: rng.lognormal(size=SHAPE).astype(np.float32),
    "every magnitude": lambda rng: rng.choice([-1, 0, 1], SHAPE) * 10 ** rng.uniform(-320, 308, SHAPE),
    "last bits and an outlier": lambda rng: np.where(
        rng.random(SHAPE) < 0.01, 1e9, 1 + rng.integers(0, 999, SHAPE) * 2.0**-52
    ),
    "empty": lambda rng: np.zeros(SHAPE),
}


@pytest.mark.parametrize("kind", VALUES)
def test_ranks_equal_scipy(kind):
    rng = np.random.default_rng(0)
    values = VALUES[kind](rng)
    values[3] = 0
    expected = stats.rankdata(values, axis=1)
    np.testing.assert_array_equal(rank_dense(values), expected)

    shuffle = rng.permutation(SHAPE[1])
    block = sparse.csr_array(values)[:, shuffle]
    rows, columns = np.repeat(np.arange(SHAPE[0]), np.diff(block.indptr)), shuffle[block.indices]
    ranks = rank_rows(block, count_ties=True)
    ties = stats.rankdata(values, "max", axis=1) - stats.rankdata(values, "min", axis=1) + 1
    np.testing.assert_array_equal(ranks.stored, expected[rows, columns])
    np.testing.assert_array_equal(ranks.ties, ties[rows, columns])
    np.testing.assert_array_equal(ranks_above_zero(block).toarray() + ranks.zero[:, None], expected[:, shuffle])

    levels, n_higher = row_levels(block, with_zeros=True), SHAPE[1] - stats.rankdata(values, "max", axis=1)
    each, sets = sparse.eye_array(SHAPE[1], format="csr"), rng.random((SHAPE[1], 4)) < 0.3
    np.testing.assert_array_equal(levels.set_sums(levels.values, block, each), block.toarray())
    sums = levels.set_sums(levels.n_higher(), block, sparse.csr_array(sets))
    np.testing.assert_array_equal(sums, (n_higher * (values != 0))[:, shuffle] @ sets)

import numpy as np
from scipy import sparse

from sclabel._scorers.gsva.running_sum import walk_extremes


def full_walk(positions, weights, n_genes):
    steps = np.full(n_genes, -1 / (n_genes - len(positions)))
    steps[positions - 1] = weights / weights.sum() if weights.any() else 1 / len(weights)
    return steps.cumsum().max(), steps.cumsum().min()


def test_walk_at_the_hits_equals_the_full_walk():
    rng = np.random.default_rng(0)
    positions = np.array([rng.permutation(90)[:40] + 1 for _ in range(5)])
    weights = rng.random(positions.shape) * (rng.random(positions.shape) < 0.6)
    weights[0] = 0
    members = np.array([rng.permutation(40) < size for size in (1, 2, 3, 10, 40)])
    order = positions.argsort(axis=1)
    from_top = (np.take_along_axis(table, order, axis=1) for table in (positions, weights))
    high, low = walk_extremes(order, *from_top, sparse.csr_array(members), 90)
    expected = [[full_walk(q[hit], w[hit], 90) for hit in members] for q, w in zip(positions, weights, strict=True)]
    np.testing.assert_allclose(np.stack([high, low], axis=2), expected, atol=1e-13)


def test_empty_and_complete_sets_have_no_walk():
    members = sparse.csr_array(np.array([[0, 0, 0], [1, 1, 1]]))
    assert np.isnan(walk_extremes(np.array([[1, 0, 2]]), np.array([[1, 2, 3]]), np.ones((1, 3)), members, 3)).all()

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from sclabel._kernels.forest import count_votes, grow_forest


@pytest.mark.parametrize("n_cells", [1, 64, 203])
def test_votes_equal_those_of_scikit_learns_trees(n_cells):
    rng = np.random.default_rng(0)
    features, classes, cells = rng.random((150, 7)) < 0.4, rng.integers(4, size=150), rng.random((n_cells, 7)) < 0.5
    expected = np.zeros((n_cells, 4), dtype=int)
    for seed in np.random.default_rng(1).integers(2**32, size=25):
        random = np.random.RandomState(seed)
        draws = np.bincount(random.randint(150, size=150), minlength=150)
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=random).fit(features, classes, draws)
        expected[np.arange(n_cells), tree.predict(cells)] += 1
    forest = grow_forest(features, classes, 25, np.random.default_rng(1), n_threads=2)
    np.testing.assert_array_equal(count_votes(forest, cells.T, 4), expected)


@pytest.mark.parametrize("forest", [[2, -1, -1], [0, -1, -4], [0, 1, 0, -1, -1, -1, -1]])
def test_a_damaged_forest_is_refused(forest):
    with pytest.raises(ValueError, match="damaged"):
        count_votes(np.array(forest, dtype=np.int32), np.ones((2, 5), dtype=bool), 3)

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from sclabel._classifiers.singlecellnet.forest import count_votes, grow_forest, grow_tree


def noisy_classes(n_cells, seed):
    """Four classes that each favour a few of 16 features."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(4, size=n_cells)
    return rng.random((n_cells, 16)) < np.where(np.arange(16) % 5 == classes[:, None], 0.7, 0.3), classes


def impurity(classes):
    return len(classes) - (np.bincount(classes) ** 2).sum() / len(classes)


def check_node(nodes, features, classes):
    """Take one subtree from `nodes`, and check it against every split that its cells allow."""
    node = next(nodes)
    left = {
        at: impurity(classes[yes]) + impurity(classes[~yes]) for at, yes in enumerate(features.T) if np.ptp(1 * yes)
    }
    if not left or not np.ptp(classes):
        assert ~node == np.bincount(classes).argmax()
        return
    assert left[node] == pytest.approx(min(left.values()))
    for side in (~features[:, node], features[:, node]):
        check_node(nodes, features[side], classes[side])


@pytest.mark.parametrize("n_features", [3, 16])
def test_a_tree_that_tries_all_features_takes_the_least_impurity(n_features):
    features, classes = noisy_classes(200, 0)
    features, classes = features[np.argsort(classes), :n_features], np.sort(classes)
    rng = np.random.default_rng(0)
    draws = rng.poisson(1, 200)
    nodes = iter(grow_tree(features.T.astype(np.uint8, order="C"), classes.astype(np.int32), draws, n_features, rng))
    check_node(nodes, features.repeat(draws, axis=0), classes.repeat(draws))
    assert not list(nodes)


def test_votes_are_as_near_to_scikit_learns_as_its_own_with_another_seed():
    (features, classes), (cells, _) = noisy_classes(300, 0), noisy_classes(300, 1)
    ours = count_votes(grow_forest(features, classes, 300, np.random.default_rng(0), 2), cells.T, 4) / 300
    theirs, again = (
        RandomForestClassifier(300, random_state=seed).fit(features, classes).predict_proba(cells) for seed in (0, 1)
    )
    assert np.abs(ours - theirs).mean() < 1.1 * np.abs(again - theirs).mean()


def walk(nodes, cell):
    """Take one tree from `nodes`, and return the cell's class in it."""
    node = next(nodes)
    return ~node if node < 0 else [walk(nodes, cell), walk(nodes, cell)][int(cell[node])]


@pytest.mark.parametrize("n_cells", [1, 64, 203])
def test_votes_equal_a_walk_down_each_tree(n_cells):
    forest, (cells, _) = grow_forest(*noisy_classes(60, 0), 25, np.random.default_rng(0)), noisy_classes(n_cells, 1)
    expected = []
    for cell in cells:
        nodes = iter(forest.tolist())
        expected.append(np.bincount([walk(nodes, cell) for _ in range(25)], minlength=4))
    np.testing.assert_array_equal(count_votes(forest, cells.T, 4), expected)


@pytest.mark.parametrize("forest", [[2, -1, -1], [0, -1, -4], [0, 1, 0, -1, -1, -1, -1]])
def test_a_damaged_forest_is_refused(forest):
    with pytest.raises(ValueError, match="damaged"):
        count_votes(np.array(forest, dtype=np.int32), np.ones((2, 5), dtype=bool), 3)

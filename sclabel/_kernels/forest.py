"""Random forests on yes-or-no features: grown by scikit-learn, kept as one array, and run on 64 cells at a time.

A forest is the nodes of all its trees in preorder, the "no" side first. A split holds its feature and a leaf holds
``~class``, which is negative.
"""

import functools

import numpy as np

from sclabel._core import threads
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._core.jit import jit

_TREES_PER_TASK = 20


def grow_forest(features: Bools, classes: Ints, n_trees: int, rng: np.random.Generator, n_threads: int = 1) -> Ints:
    """Grow full trees on bootstrap samples of cells x features. Every class from 0 up must occur."""
    seeds = rng.integers(2**32, size=n_trees)
    grow = functools.partial(_grow, np.asfortranarray(features, dtype=np.float32), classes)
    tasks = np.array_split(seeds, -(-n_trees // _TREES_PER_TASK))
    return np.concatenate(list(threads.spread(grow, tasks, n_threads, "Growing trees")))


def count_votes(forest: Ints, features: Bools, n_classes: int) -> Ints:
    """Return cells x classes votes for features x cells."""
    n_features, n_cells = features.shape
    packed = np.zeros((n_features, 8 * -(-n_cells // 64)), dtype=np.uint8)
    packed[:, : -(-n_cells // 8)] = np.packbits(features, axis=1, bitorder="little")
    votes = np.zeros((n_classes, 8 * packed.shape[1]), dtype=np.int32)
    _vote(forest, packed.view("<u8"), votes)
    return votes[:, :n_cells].T


def _grow(features: Floats, classes: Ints, seeds: Ints) -> Ints:
    """Do what `RandomForestClassifier` does, but let go of each tree's nodes x classes table at once."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    trees = []
    random = np.random.RandomState()
    for seed in seeds:
        random.seed(seed)
        draws = np.bincount(random.randint(len(classes), size=len(classes)), minlength=len(classes))
        with config_context(skip_parameter_validation=True, assume_finite=True):
            grower = DecisionTreeClassifier(max_features="sqrt", random_state=random)
            tree = grower.fit(features, classes, draws.astype(np.float64), check_input=False).tree_
        trees.append(np.where(tree.feature >= 0, tree.feature, ~tree.value[:, 0].argmax(axis=1)))
    return np.concatenate(trees).astype(np.int32)


@jit
def _vote(forest: Ints, features: Ints, votes: Ints) -> None:
    """Send all cells down each tree together, as one bit each."""
    n_words = features.shape[1]
    # The cells at each node that is still to be visited. No path asks for a feature twice.
    waiting = np.zeros((len(features) + 1, n_words), np.uint64)
    won = np.zeros((len(votes), n_words), np.uint64)
    top = -1
    for node in forest:
        if top < 0:
            top = 0
            for word in range(n_words):
                waiting[0, word] = ~np.uint64(0)
        if not -len(votes) <= node < len(features) or (node >= 0 and top == len(features)):
            raise ValueError("The model's forest is damaged. Fit the model again.")
        if node >= 0:
            here, below, yes = waiting[top], waiting[top + 1], features[node]
            for word in range(n_words):
                cells = here[word]
                here[word], below[word] = cells & yes[word], cells & ~yes[word]
            top += 1
        else:
            here, winners = waiting[top], won[~node]
            for word in range(n_words):
                winners[word] |= here[word]
            top -= 1
            if top < 0:
                _cast(won, votes)


@jit
def _cast(won: Ints, votes: Ints) -> None:
    """Move one tree's bits into the votes."""
    for winner in range(len(won)):
        for word in range(won.shape[1]):
            cells = won[winner, word]
            if cells:
                for bit in range(64):
                    votes[winner, np.uint64(64 * word + bit)] += np.int32(cells >> np.uint64(bit) & np.uint64(1))
                won[winner, word] = 0

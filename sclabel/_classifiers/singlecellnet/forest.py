"""Random forests on yes-or-no features: kept as one array, and run on 64 cells at a time.

A forest is the nodes of all its trees in preorder, the "no" side first. A split holds its feature and a leaf holds
``~class``, which is negative. The trees follow the rules of scikit-learn's ``RandomForestClassifier``, which
takes several times as long because it sorts every feature at every node.
"""

import math

import numpy as np

from sclabel._util import threads
from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Ints

_TREES_PER_TASK = 20


def grow_forest(features: Bools, classes: Ints, n_trees: int, rng: np.random.Generator, n_threads: int = 1) -> Ints:
    """Grow full trees on bootstrap samples of cells x features."""
    order = np.argsort(classes, kind="stable")
    by_feature, classes = np.ascontiguousarray(features[order].T, dtype=np.uint8), classes[order].astype(np.int32)

    def grow(task: tuple[int, np.random.Generator]) -> Ints:
        n_own, random = task
        draws = (np.bincount(random.integers(len(order), size=len(order)), minlength=len(order)) for _ in range(n_own))
        return np.concatenate(
            [grow_tree(by_feature, classes, own, math.isqrt(len(by_feature)), random) for own in draws]
        )

    sizes = np.bincount(np.arange(n_trees) // _TREES_PER_TASK).tolist()
    tasks = list(zip(sizes, rng.spawn(len(sizes)), strict=True))
    return np.concatenate(list(threads.parallel_map(grow, tasks, n_threads, "Growing trees")))


def grow_tree(features: Ints, classes: Ints, draws: Ints, n_tried: int, rng: np.random.Generator) -> Ints:
    """Grow one tree on features x cells, whose `classes` ascend. Each cell counts as often as it was drawn."""
    cells = np.flatnonzero(draws).astype(np.uint32)
    nodes, space = np.empty(2 * len(cells), np.int32), np.empty((3, len(classes) + 2), np.int64)
    return nodes[: _grow(features, classes, draws, cells, np.arange(len(features)), n_tried, rng, nodes, space)].copy()


def count_votes(forest: Ints, features: Bools, n_classes: int) -> Ints:
    """Return cells x classes votes for features x cells."""
    n_features, n_cells = features.shape
    packed = np.zeros((n_features, 8 * -(-n_cells // 64)), dtype=np.uint8)
    packed[:, : -(-n_cells // 8)] = np.packbits(features, axis=1, bitorder="little")
    votes = np.zeros((n_classes, 8 * packed.shape[1]), dtype=np.int32)
    _vote(forest, packed.view("<u8"), votes)
    return votes[:, :n_cells].T


@jit
def _grow(
    features: Ints,
    classes: Ints,
    draws: Ints,
    cells: Ints,
    deck: Ints,
    n_tried: int,
    rng: np.random.Generator,
    nodes: Ints,
    space: Ints,
) -> int:
    """Fill `nodes` and return their number. A node is a stretch of `cells`, in which each class is one run."""
    stops, run_stops, run_sizes = space[0], space[1], space[2]
    start, top, n_nodes, stops[0] = 0, 0, 0, len(cells)
    while top >= 0:
        own = cells[start : stops[top]]
        n_runs, commonest = _find_runs(own, classes, draws, run_stops, run_sizes)
        feature, purest = -1, 0.0
        for turn in range(len(deck) if n_runs > 1 else 0):
            if turn >= n_tried and feature >= 0:  # It goes on past `n_tried` until a feature parts the cells.
                break
            drawn = turn + int(rng.random() * (len(deck) - turn))
            deck[turn], deck[drawn] = deck[drawn], deck[turn]
            purity = _purity(features[deck[turn]], own, draws, run_stops[:n_runs], run_sizes)
            if purity > purest:
                feature, purest = deck[turn], purity
        if feature < 0:
            nodes[n_nodes], start, top = ~commonest, stops[top], top - 1
        else:
            nodes[n_nodes], top = feature, top + 1
            stops[top] = start + _partition(features[feature], own, run_stops)
        n_nodes += 1
    return n_nodes


@jit
def _find_runs(cells: Ints, classes: Ints, draws: Ints, stops: Ints, sizes: Ints) -> tuple[int, int]:
    """Note where each class ends and how many draws it has. Return the number of classes, and the commonest."""
    n_runs = size = largest = commonest = 0
    for at in range(len(cells)):
        size += draws[cells[at]]
        if at + 1 == len(cells) or classes[cells[at + 1]] != classes[cells[at]]:
            if size > largest:
                largest, commonest = size, classes[cells[at]]
            stops[n_runs], sizes[n_runs] = at + 1, size
            n_runs, size = n_runs + 1, 0
    return n_runs, commonest


@jit
def _purity(feature: Ints, cells: Ints, draws: Ints, stops: Ints, sizes: Ints) -> float:
    """Return the cells' number less the Gini impurity that the split leaves, or 0 if one side is empty."""
    start = n_yes = n_no = yes_squares = no_squares = 0
    for run in range(len(stops)):
        yes = 0
        for at in range(np.uint64(start), np.uint64(stops[run])):
            yes += draws[cells[at]] * feature[cells[at]]
        no, start = sizes[run] - yes, stops[run]
        n_yes, n_no, yes_squares, no_squares = n_yes + yes, n_no + no, yes_squares + yes * yes, no_squares + no * no
    return yes_squares / n_yes + no_squares / n_no if n_yes and n_no else 0.0


@jit
def _partition(feature: Ints, cells: Ints, spare: Ints) -> int:
    """Move the cells whose feature is false to the front, keeping the order on both sides, and return their number."""
    n_no = n_yes = 0
    for cell in cells:
        cells[n_no] = spare[n_yes] = cell
        n_no, n_yes = n_no + 1 - feature[cell], n_yes + feature[cell]
    for at in range(n_yes):
        cells[n_no + at] = spare[at]
    return n_no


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
                _add_tree_votes(won, votes)


@jit
def _add_tree_votes(won: Ints, votes: Ints) -> None:
    """Move one tree's bits into the votes."""
    for winner in range(len(won)):
        for word in range(won.shape[1]):
            cells = won[winner, word]
            if cells:
                for bit in range(64):
                    votes[winner, np.uint64(64 * word + bit)] += np.int32(cells >> np.uint64(bit) & np.uint64(1))
                won[winner, word] = 0

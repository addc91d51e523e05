"""Choosing cells type by type."""

import numpy as np

from sclabel._util.typing import Floats, Ints


def random_ranks(labels: Ints, rng: np.random.Generator) -> Ints:
    """Give each cell a random rank within its type, from 0. The cells below a cap form a subset, so subsets nest."""
    return _ranks_within_type(labels, rng.permutation(len(labels)))


def thin_large_types(labels: Ints, max_cells: int, rng: np.random.Generator) -> Ints:
    """Return `max_cells` ascending rows, or one per type if that is more. The smallest types keep all their cells."""
    ranks = _ranks_within_type(labels, rng.random(len(labels)))
    return np.sort(np.lexsort((labels, ranks))[: max(max_cells, labels.max() + 1)])


def evenly_spaced(labels: Ints, per_type: int) -> Ints:
    """Return ascending rows: up to `per_type` cells of each type, at equal steps."""
    steps = -(-np.bincount(labels) // per_type)
    return np.flatnonzero(_ranks_within_type(labels, np.arange(len(labels))) % steps[labels] == 0)


def _ranks_within_type(labels: Ints, keys: Ints | Floats) -> Ints:
    order = np.lexsort((keys, labels))
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks

"""Harmony (Korsunsky et al. 2019): taking the differences between samples out of principal components."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.typing import Floats, Ints

_MOST_CLUSTERS, _CELLS_PER_CLUSTER = 100, 30
_SIGMA, _THETA = 0.1, 2
"""The width of the soft clusters, and how strongly each is pushed to hold all samples."""
_RIDGE = 0.2
"""Times the cells that a sample would have in a cluster by chance. A sample that is hardly there is hardly moved."""
_ROUNDS, _UPDATES, _BLOCKS = 5, 3, 20
_KMEANS_STEPS = 10
_LEAST_RATIO = 2
"""Of the largest variance within samples to the largest between them."""


def are_batches(components: Floats, samples: Ints) -> bool:
    """Whether samples differ much less than the cells within them, as replicates and conditions of a tissue do.

    Sorted populations and different organs do not, and Harmony would merge their types.
    """
    members = _one_hot(samples, samples.max() + 1)
    centred = components - components.mean(axis=0)
    means = (members @ centred / members.sum(axis=1)[:, None])[samples]
    within, between = (np.linalg.eigvalsh(part.T @ part)[-1] for part in (centred - means, means))
    return bool(samples.any() and within >= _LEAST_RATIO * between)


def harmony(components: Floats, samples: Ints, rng: np.random.Generator) -> Floats:
    """Return the components less each sample's offset within each soft cluster.

    `samples` holds each number from 0 to its highest.
    """
    order = rng.permutation(len(components))
    original, samples = components[order].astype(np.float32), samples[order]
    members = [np.flatnonzero(samples == sample) for sample in range(samples.max() + 1)]
    shares = (np.bincount(samples) / len(samples)).astype(np.float32)
    blocks = [slice(block[0], block[-1] + 1) for block in np.array_split(np.arange(len(order)), _BLOCKS) if len(block)]
    by_sample = [_one_hot(samples[block], len(shares)) for block in blocks]

    points = _unit(original)
    centres = points[: int(np.clip(len(points) // _CELLS_PER_CLUSTER, 1, _MOST_CLUSTERS))]
    for _ in range(_KMEANS_STEPS):
        centres = _unit(centres + _one_hot((points @ centres.T).argmax(axis=1), len(centres)) @ points)
    for _ in range(_ROUNDS):
        weights = _shares(_likeness(points, centres))
        observed = np.array([weights[rows].sum(axis=0) for rows in members])
        for _ in range(_UPDATES):
            centres = _unit(weights.T @ points)
            for block, adding in zip(blocks, by_sample, strict=True):
                observed = np.maximum(observed - adding @ weights[block], 0)
                expected = np.outer(shares, observed.sum(axis=0))
                diversity = ((2 * expected + 1) / (observed + expected + 1)) ** _THETA
                weights[block] = _shares(_likeness(points[block], centres) * diversity[samples[block]])
                observed += adding @ weights[block]
        # With one factor, the ridge regression of each cluster has a closed form.
        ridge = (_RIDGE * np.outer(shares, observed.sum(axis=0)) + 1e-6)[..., None]
        sums, sizes = np.array([weights[rows].T @ original[rows] for rows in members]), observed[..., None]
        kept = ridge / (sizes + ridge)
        means = (kept * sums).sum(axis=0) / np.maximum((kept * sizes).sum(axis=0), 1e-12)
        corrected = original.copy()
        for rows, offsets in zip(members, (sums - sizes * means) / (sizes + ridge), strict=True):
            corrected[rows] -= weights[rows] @ offsets.astype(np.float32)
        points, centres = _unit(corrected), _unit(means.astype(np.float32))
    return corrected[np.argsort(order)]


def _one_hot(groups: Ints, n_groups: int) -> csr_array:
    return csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))), (n_groups, len(groups)))


def _likeness(points: Floats, centres: Floats) -> Floats:
    logs = points @ (2 / _SIGMA * centres.T)
    logs -= 2 / _SIGMA
    return np.exp(logs, out=logs)


def _shares(table: Floats) -> Floats:
    return table / table.sum(axis=1, keepdims=True)


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)

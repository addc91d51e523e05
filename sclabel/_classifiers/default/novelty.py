"""How well small groups of query cells fit their type. A group's mean has little of one cell's sampling noise."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant, presence
from sclabel._classifiers.default.rows import TINY, averager, squares, unit
from sclabel._kernels.group_stats import add_moments
from sclabel._util.typing import Floats, Ints

Features = dict[str, Floats]
"""Named measures, each with one entry for each row."""

_MAX_SUBCLUSTERS = 200
_SEEDING_ROUNDS, _LLOYD_STEPS = 4, 3
_BANDWIDTH = 0.2
"""The squared distance, between places of unit length, over which a subcluster's weight falls by the factor e."""
_BEST_FITTING = 0.2
_LEAST_DISTANCE = 0.01
"""Keeps the root of a distance near 0 from magnifying rounding errors."""
_MOST_NOISE = 0.7
"""The largest share of a mean's squared length that is put down to sampling."""


@dataclass(frozen=True)
class Subclusters:
    """Groups of neighbouring query cells, and how each compares with the type of most of its cells."""

    centres: Floats
    votes: Floats
    """Subclusters x types: the share of its cells that have this best type."""
    misfit: Floats
    """The cosine distance from the type on the specific genes, beyond sampling error and the difference of study."""
    likeness: Floats
    """The correlation with the type once what all types share is taken out of both. No other cell bears on it."""
    query_misfit: float
    """The mean misfit, in which all types that are present count alike."""
    best_misfit: float
    """That of the subclusters that fit best, which shows how well a known type can fit in this study."""
    diversity: float
    """Near 1 for a query of many types, whose shared misfit is the study's; a half or less for one type."""

    def describe(self, places: Floats, best: Ints) -> Features:
        """Return each cell's features, as averages over the subclusters around it."""
        closeness = _distances(places, self.centres, -1 / _BANDWIDTH)
        np.exp(closeness, out=closeness)  # Places and centres have unit length, which bounds the exponent.
        total, misfit, likeness = (
            closeness @ np.column_stack([np.ones_like(self.misfit), self.misfit, self.likeness])
        ).T
        misfit, likeness = misfit / total, likeness / total
        overlap = 1 - (self.votes**2).sum(axis=0) / (self.votes.sum(axis=0) + TINY)
        return {
            "misfit": misfit,
            "likeness": likeness,
            "agreement": _dots(closeness, np.ascontiguousarray(self.votes.T)[best]) / total,
            # With few other types to show the difference of study, a border through one population is arbitrary.
            "lone_overlap": overlap[best] * (1 - self.diversity),
            "query_misfit": np.full_like(misfit, self.query_misfit),
            "best_misfit": np.full_like(misfit, self.best_misfit),
            "diversity": np.full_like(misfit, self.diversity),
        }


def find_subclusters(
    discriminant: Discriminant, cells: csr_array, places: Floats, best: Ints, rng: np.random.Generator
) -> Subclusters:
    """Cut the cells into subclusters, and measure each part against the reference."""
    groups = _k_means(places, best, discriminant.parameters.subcluster_size, rng)
    centres = unit(averager(groups, groups.max() + 1) @ places)
    votes = np.zeros((len(centres), len(discriminant.sizes)), np.float32)
    sizes = np.bincount(groups).astype(np.float32)
    np.add.at(votes, (groups, best), 1 / sizes[groups])
    sums = np.zeros((len(centres), cells.shape[1], 2))
    add_moments(sums, cells, groups)
    means, mean_squares = (np.divide(sums[..., at], sizes[:, None], dtype=np.float32) for at in range(2))
    # The variance of each mean. Of a single cell, about half of each squared value is noise.
    errors = (mean_squares - means**2 * np.where(sizes > 1, 1, 0.5)[:, None]) / np.maximum(sizes - 1, 1)[:, None]
    errors = (errors / (squares(means)[:, None] + TINY)).astype(np.float32)

    seen, types = unit(means), votes.argmax(axis=1)
    type_sizes = np.bincount(types, sizes, votes.shape[1]).astype(np.float32)
    present = presence(type_sizes, discriminant.parameters)
    by_type = (types == np.arange(len(present))[:, None]) * (sizes / type_sizes[types])
    states = unit(discriminant.nearest_states(seen, types))
    misfit = _misfit(discriminant, seen, errors, states, types, by_type, present)
    specific = specific_part(seen, discriminant.means)
    likeness = _dots(
        _beyond_noise(specific, errors.sum(axis=1)), unit(specific_part(discriminant.means, discriminant.means))[types]
    ).clip(-1, 1)
    n_present, overall = float(present.sum()), present @ by_type / present.sum()
    best_misfit = float(np.quantile(misfit, _BEST_FITTING, weights=overall, method="inverted_cdf"))
    return Subclusters(
        centres, votes, misfit, likeness, float(overall @ misfit), best_misfit, n_present / (1 + n_present)
    )


def _k_means(places: Floats, best: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Return each cell's subcluster, from 0 up. Cells that are too few to cluster are grouped by their types."""
    wanted, shuffled = min(len(best) // size, _MAX_SUBCLUSTERS), rng.permutation(len(best))
    found, first = np.unique(best[shuffled], return_index=True)
    if wanted < 2:
        return np.searchsorted(found, best)
    # Cells, not means: in many dimensions a mean is nearer to every cell than any other cell is, and would keep all.
    centres = added = places[shuffled[first]]
    nearest = np.full(len(best), np.inf, np.float32)
    for left in range(_SEEDING_ROUNDS, 0, -1):  # As in k-means++, so that a small, remote group gets a centre.
        lengths = squares(added)[:, None]
        nearest = np.minimum(nearest, (lengths - 2 * added @ places.T).min(axis=0, initial=np.inf))
        order = np.argsort(-2 * np.log(np.maximum(squares(places) + nearest, TINY)) - rng.gumbel(size=len(best)))
        added = places[order[: max(wanted - len(centres), 0) // left]]
        centres = np.vstack([centres, added])
    for _ in range(_LLOYD_STEPS):
        used, groups = np.unique(_distances(places, centres).argmin(axis=1), return_inverse=True)
        centres = unit(averager(groups, len(used)) @ places)
    return groups


def shared_axes(means: Floats) -> Floats:
    """Return what all types have in common, as orthonormal rows."""
    shared = [np.ones(means.shape[1], np.float32), *[unit(means).mean(axis=0)] * (len(means) > 1)]
    return np.linalg.qr(np.transpose(shared))[0].T


def specific_part(rows: Floats, means: Floats) -> Floats:
    """Return the rows without what all the types of these `means` have in common."""
    common = shared_axes(means)
    return rows - rows @ common.T @ common


def _beyond_noise(rows: Floats, noise: Floats) -> Floats:
    """Scale the rows to unit length, counting only what is left of their squared lengths without the `noise`."""
    return rows / np.sqrt(np.maximum(squares(rows) - noise, (1 - _MOST_NOISE) * squares(rows)) + TINY**2)[:, None]


def _distances(places: Floats, centres: Floats, factor: float = 1) -> Floats:
    """Return places x centres squared distances, less the place's own squared length, times a factor."""
    extended = np.column_stack([places, np.ones(len(places), np.float32)])
    return extended @ (factor * np.vstack([-2 * centres.T, squares(centres)]))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)


def _misfit(
    discriminant: Discriminant,
    seen: Floats,
    errors: Floats,
    states: Floats,
    types: Ints,
    by_type: Floats,
    present: Floats,
) -> Floats:
    """Return each subcluster's misfit. `by_type` averages subclusters within types; `errors` are those of `seen`."""
    profiles, n_types = unit(discriminant.means), len(present)
    pseudo, middle = discriminant.parameters.pseudo_level * profiles.mean() + TINY, profiles.mean(axis=0)
    # How well this study captures each gene, by the other types, so that no type vouches for itself.
    others = present * (types[:, None] != np.arange(n_types))
    others /= others.sum(axis=1, keepdims=True) + 1
    efficiency = (others @ (by_type @ seen) + pseudo) / (others @ profiles + pseudo)
    # A gene's weight is its squared coefficient of variation, over the reference's types and over the subclusters.
    overall = present @ by_type / present.sum()
    average = overall @ seen
    weights = profiles.var(axis=0) / (middle + pseudo) ** 2 + overall @ (seen - average) ** 2 / (average + pseudo) ** 2
    weights += TINY**0.5
    shared = unit(middle * efficiency * weights)
    type_errors = discriminant.variances / (squares(discriminant.means) * discriminant.sizes + TINY)[:, None].astype(
        "f4"
    )

    def corrected(values: Floats, variances: Floats) -> Floats:
        values = values * weights
        values -= _dots(values, shared)[:, None] * shared / 2  # All of it would leave little but noise.
        return _beyond_noise(values, variances @ weights**2)

    cosines = _dots(corrected(seen, errors), corrected(states * efficiency, type_errors[types] * efficiency**2))
    return np.sqrt(_LEAST_DISTANCE + 1 - cosines.clip(-1, 1))

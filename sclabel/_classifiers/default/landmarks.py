"""A bounded set of query cells that stand in as every cell's neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from sclabel._classifiers.default.rows import largest
from sclabel._classifiers.learner import thin_large_types
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._kernels.neighbors import nearest

_TYPICAL, _PER_TYPE = (1_700, 4_000), 25
"""The fewest and most landmarks that are drawn at random, and between them the number for each type present."""
_REMOTE, _REMOTE_RANK = 300, 10
"""The cells farthest from their tenth nearest are added, or a rare novel type would have too few to be noticed."""
_NEIGHBOURS = 15
_FEWEST = 5
"""Neighbours that are asked however rare the cell's type, or a stray call would only be asked about itself."""
_SUPPORT_WEIGHT = 0.3
"""Tempers the discriminant until its probabilities show doubt."""


class Surroundings(NamedTuple):
    """What its nearest landmarks say about each cell's best type."""

    agreement: Floats
    """The share of their own neighbours that have that type."""
    support: Floats
    """Their mean probability of that type, by the reference alone."""
    novelty: Floats
    """The mean over those that have the type, or NaN if none has."""


@dataclass(frozen=True)
class Landmarks:
    """Every array has one entry or row for each landmark."""

    places: Floats
    best: Ints
    agreement: Floats
    """Each type's share of the landmark's own neighbours."""
    support: Floats
    """Each type's probability, by the reference alone."""
    novelty: Floats

    @staticmethod
    def of(
        places: Floats, best: Ints, scores: Floats, novelty: Callable[[csr_array], Floats], n_threads: int
    ) -> "Landmarks":
        """Link the landmarks. `novelty` gets the matrix that averages each with its neighbours of the same type."""
        near, _ = nearest(places, places, _NEIGHBOURS, n_threads)
        n_landmarks, n_near = near.shape
        rows = np.repeat(np.arange(n_landmarks), n_near)
        agreement = np.zeros_like(scores)
        np.add.at(agreement, (rows, best[near].ravel()), np.float32(1 / n_near))
        alike = (best[near] == best[:, None]).astype(np.float32)
        alike /= np.maximum(alike.sum(axis=1, keepdims=True), 1)
        smoother = csr_array((alike.ravel(), (rows, near.ravel())), shape=(n_landmarks, n_landmarks))
        return Landmarks(places, best, agreement, softmax(_SUPPORT_WEIGHT * scores, axis=1), novelty(smoother))

    def around(self, places: Floats, best: Ints) -> Surroundings:
        """Ask the landmarks nearest to each place."""
        near, _ = nearest(places, self.places, _NEIGHBOURS)
        alike, own = self.best[near] == best[:, None], (near, best[:, None])
        n_alike = alike.sum(axis=1)
        novelty = (alike * self.novelty[near]).sum(axis=1) / np.where(n_alike, n_alike, np.nan)
        # A type with few landmarks cannot fill a neighbourhood.
        reach = np.bincount(self.best, minlength=self.support.shape[1]).clip(_FEWEST, None)[best, None]
        asked = np.arange(near.shape[1]) < reach
        agreement, support = (np.average(table[own], axis=1, weights=asked) for table in (self.agreement, self.support))
        return Surroundings(agreement, support, novelty)


def choose_landmarks(places: Floats, best: Ints, rng: np.random.Generator, n_threads: int) -> tuple[Ints, Bools]:
    """Return ascending rows, and which of them are typical: drawn at random, with the types taking turns."""
    n_typical = int(np.clip(_PER_TYPE * len(np.unique(best)), *_TYPICAL))
    if len(best) <= n_typical + _REMOTE:
        return np.arange(len(best)), np.ones(len(best), dtype=bool)
    typical = thin_large_types(best, n_typical, rng)
    remoteness = nearest(places, places[typical], _REMOTE_RANK, n_threads)[1][:, -1]
    rows = np.union1d(typical, largest(remoteness, _REMOTE))
    return rows, np.isin(rows, typical)

"""A bounded set of query cells that stand in as every cell's neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.rows import largest
from sclabel._classifiers.learner import thin_large_types
from sclabel._core.calls import Bools, Floats, Ints
from sclabel._kernels.neighbors import nearest

_TYPICAL = 1_700
_ODD = 300
"""The worst-fitting cells are added, or a rare novel type would have too few landmarks to be noticed."""
_NEIGHBOURS = 15


class Surroundings(NamedTuple):
    """What its nearest landmarks say about each cell's best type."""

    agreement: Floats
    """The share of them that have that type."""
    support: Floats
    """Their mean probability of that type, by the reference alone."""
    novelty: Floats
    """The mean over those that have the type, or NaN if none has."""


@dataclass(frozen=True)
class Landmarks:
    """Every array has one entry or row for each landmark."""

    places: Floats
    best: Ints
    shares: Floats
    """Each type's probability, by the reference alone."""
    novelty: Floats

    def around(self, places: Floats, best: Ints) -> Surroundings:
        """Ask the landmarks nearest to each place."""
        near, _ = nearest(places, self.places, _NEIGHBOURS)
        alike = self.best[near] == best[:, None]
        n_alike = alike.sum(axis=1)
        novelty = (alike * self.novelty[near]).sum(axis=1) / np.where(n_alike, n_alike, np.nan)
        return Surroundings(n_alike / near.shape[1], self.shares[near, best[:, None]].mean(axis=1), novelty)


def choose_landmarks(best: Ints, novelty: Floats, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Return ascending rows, and which of them are typical: drawn at random, with the types taking turns."""
    if len(best) <= _TYPICAL + _ODD:
        return np.arange(len(best)), np.ones(len(best), dtype=bool)
    typical = thin_large_types(best, _TYPICAL, rng)
    rows = np.union1d(typical, largest(novelty, _ODD))
    return rows, np.isin(rows, typical)


def smoother(places: Floats, best: Ints) -> csr_array:
    """Return the matrix that averages each landmark with those of its neighbours that have its type."""
    near, _ = nearest(places, places, _NEIGHBOURS)
    alike = (best[near] == best[:, None]).astype(np.float32)
    alike /= np.maximum(alike.sum(axis=1, keepdims=True), 1)
    return csr_array((alike.ravel(), near.ravel(), np.arange(len(near) + 1) * near.shape[1]), shape=(len(near),) * 2)

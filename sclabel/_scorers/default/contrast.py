"""How far each set's markers stand out in a row, against what the other profiles of the query show."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._core.calls import Floats

SHARING_POWER = 0.4
"""A gene that n sets list weighs n to the minus this: it says less about any one of them."""
HALF_DIVERSITY = 0.25
"""The diversity at which the query's own baseline is half believed. One lineage has about 0.1, a tissue 0.5."""
EXCESS_POWER = 1.5
"""Above 1, so that one clear marker outweighs several traces of ambient RNA."""
PEAK_FLOOR, PEAK_POWER = 0.2, 0.6
"""Dividing by a power of its peak lets a faint marker count nearly as much as an abundant one, but not noise."""
SILENT_SHARE, SILENT_PEAK = 0.25, 0.5
"""A marker that no profile of a diverse query shows counts as this share of a gene; at this peak it is half way up."""
CENTRING = 0.5
"""The share of a row's mean excess that is taken off each marker, so that a long list gains nothing by chance."""
SIZE_PRIOR, SIZE_POWER = 1.3, 0.75
"""A set's sum is divided by (size + prior) ** power: between a mean, which suits short lists, and a z-score."""


@dataclass(frozen=True)
class Contrast:
    """Turns log values of the marker genes into each set's strength."""

    diversity: float
    """0 to 1: how far the query holds different types, and so shows what its genes look like when they are off."""
    baseline: Floats
    gain: Floats
    loadings: csr_array
    """Genes x sets."""
    centring: Floats
    """What each set loses for each unit of a row's total excess."""

    @staticmethod
    def learn(profiles: Floats, weights: csr_array) -> "Contrast":
        """Learn each gene's range from profiles x genes, which are clusters or pools of cells."""
        roots = np.sqrt(profiles)
        diversity = _diversity(roots)
        peak = roots.max(axis=0)
        # In one lineage a silent marker speaks against its set. In a whole tissue it is just a poor marker.
        worth = 1 - diversity * (1 - SILENT_SHARE) * SILENT_PEAK / (peak + SILENT_PEAK)
        baseline = diversity * np.minimum(np.median(roots, axis=0), roots.mean(axis=0))
        return Contrast(diversity, baseline, (peak + PEAK_FLOOR) ** -PEAK_POWER, *_load(weights, worth))

    @staticmethod
    def around(means: Floats, weights: csr_array) -> "Contrast":
        """Contrast with the genes' means alone. It pulls cells apart whether or not they are of different types."""
        ones = np.ones_like(means)
        return Contrast(1.0, np.sqrt(means), ones, *_load(weights, ones))

    def strength(self, values: Floats | csr_array) -> Floats:
        """Return rows x sets. About 1 where a set's markers are plainly on, and 0 or less where they are off."""
        if isinstance(values, csr_array):
            data = _excess(values.data, self.baseline[values.indices]) * self.gain[values.indices]
            excess = csr_array((data, values.indices, values.indptr), shape=values.shape)
            sums = (excess @ self.loadings).toarray()
        else:
            excess = _excess(values, self.baseline) * self.gain
            sums = np.ascontiguousarray(excess @ self.loadings)
        sums -= np.outer(excess.sum(axis=1), self.centring)
        return sums


def marker_weights(positive: csr_array, negative: csr_array) -> csr_array:
    """Return signed sets x genes weights. Only their ratios within a set matter, and shared genes count for less."""
    mean_weight = positive.sum(axis=1) / np.maximum(np.diff(positive.indptr), 1)
    n_listing = np.maximum(np.bincount(positive.indices, minlength=positive.shape[1]), 1)
    signed = (positive - negative) / np.where(mean_weight > 0, mean_weight, 1)[:, None]
    return csr_array(signed * n_listing**-SHARING_POWER)


def _excess(values: Floats, baseline: Floats) -> Floats:
    return np.maximum(np.sqrt(values) - baseline, 0) ** EXCESS_POWER


def _diversity(roots: Floats) -> float:
    """Squash the mean squared distance between the profiles' directions into 0 to 1."""
    lengths = np.linalg.norm(roots, axis=1)
    if not lengths.any():
        return 0.0
    centre = (roots[lengths > 0] / lengths[lengths > 0, None]).mean(axis=0)
    distance = 2 * (1 - centre @ centre)
    return float(distance**2 / (distance**2 + HALF_DIVERSITY**2))


def _load(weights: csr_array, worth: Floats) -> tuple[csr_array, Floats]:
    divisors = (weights.maximum(0).power(2) @ worth + SIZE_PRIOR) ** SIZE_POWER
    loadings = csr_array((weights / divisors[:, None]).T)
    return loadings, CENTRING * (worth @ loadings) / worth.sum()

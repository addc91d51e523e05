"""How far each set's markers stand out in a row, against what the other profiles of the query show."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.sparse_rows import times_sparse
from sclabel._util.typing import Floats, Ints

USUAL_GENE = 0.5
"""The root of the mean log value in a whole transcriptome. A small panel's 10,000 go further, and that is taken off."""
HALF_DIVERSITY, DIVERSITY_POWER = 0.14, 1.5
"""The spread of profiles at which the query's baseline is half believed, and how steeply belief rises there."""
NO_SET_LEVEL = 0.3
"""A constant beside the sets' levels, so that even a single set which is on here and off there is diversity."""
OWN_SET_LEVEL, DISTINCT_POWER = 0.3, 3
"""In a tissue nearly every profile has a set this far above the median, and diversity falls steeply where few have.

Among T cells the cytotoxic ones have such a set. The others have only what all share, which must not become baseline.
"""
SHARED_LEVELS, LINEAGE_ODDS = (0.75, 0.9), 0.15
"""A set that is about the top one in every profile names their lineage, and the other sets then mark its states.

As its mean share of the top level rises over this range, the odds of diversity fall to this share. A whole tissue has
odds to spare, so a list of genes that every cell expresses does not undo it.
"""
PEAK_FLOOR = 0.2
"""Dividing by the root of its peak lets a faint marker count much like an abundant one. This keeps out noise."""
CENTRING = 0.5
"""The share of a row's mean excess that is taken off each marker, so that a long list gains little by chance."""
SILENT_GENES = 10
"""Added to that mean, so that a panel of very few genes is not centred on itself."""
SIZE_POWER = 0.75
"""A set's sum is divided by this power of its size: between a mean, which suits short lists, and a z-score."""


@dataclass(frozen=True)
class Profiles:
    """What the types of a query look like: its clusters, or pools of its cells."""

    means: Floats
    """Profiles x marker genes, as log values."""
    lowest: Floats
    """Each gene's least mean in any cluster or pool."""
    sizes: Ints
    """The number of rows behind each profile."""
    reality: float = 1.0
    """0 to 1: how far the differences between the profiles are more than chance."""


@dataclass(frozen=True)
class Contrast:
    """Turns log values of the marker genes into each set's strength. Genes are compared as roots of log values."""

    diversity: float
    """0 to 1: how far the query holds different types, and so shows what its genes look like when they are off."""
    baseline: Floats
    gain: Floats
    loadings: csr_array
    """Genes x sets."""
    centring: Floats
    """What each set loses for each unit of a row's total excess."""

    @staticmethod
    def learn(profiles: Profiles, loadings: csr_array, mean_gene: float) -> "Contrast":
        """Learn each gene's range from the profiles. `mean_gene` is the log value of an ordinary gene."""
        floor = np.full(1, max(np.sqrt(mean_gene) - USUAL_GENE, 0))
        roots = np.maximum(np.sqrt(profiles.means) - floor, 0)
        peak = roots.max(axis=0)
        gain = 1 / np.sqrt(peak + PEAK_FLOOR)
        diversity = _diversity(_excess(profiles.means, floor, gain) @ loadings.maximum(0), profiles)
        # The median alone would erase the markers of a type that most profiles belong to.
        off = np.minimum(np.median(roots, axis=0), (np.maximum(np.sqrt(profiles.lowest) - floor, 0) + peak) / 2)
        return Contrast(diversity, floor + diversity * off, gain, loadings, _centring(loadings))

    @staticmethod
    def around(means: Floats, loadings: csr_array) -> "Contrast":
        """Contrast with the genes' means alone. It pulls cells apart whether or not they are of different types."""
        return Contrast(1.0, np.sqrt(means), np.ones_like(means), loadings, _centring(loadings))

    def strength(self, values: Floats | csr_array) -> Floats:
        """Return rows x sets. About 1 where a set's markers are plainly on, and 0 or less where they are off."""
        if isinstance(values, csr_array):
            data = _excess(values.data, self.baseline[values.indices], self.gain[values.indices])
            excess = csr_array((data, values.indices, values.indptr), shape=values.shape)
            sums = times_sparse(excess, self.loadings)
        else:
            excess = _excess(values, self.baseline, self.gain)
            sums = np.ascontiguousarray(excess @ self.loadings)
        sums -= np.outer(excess.sum(axis=1), self.centring)
        return sums


def loadings_of(positive: csr_array, negative: csr_array) -> csr_array:
    """Return genes x sets: what a gene's excess adds to a set, from the sets x genes weights of both kinds of marker.

    Only the ratios of weights within a set matter. A gene that many sets list says less about any one of them.
    """
    mean_weight = positive.sum(axis=1) / np.maximum(np.diff(positive.indptr), 1)
    n_listing = np.maximum(np.bincount(positive.indices, minlength=positive.shape[1]), 1)
    weights = csr_array((positive - negative) / np.where(mean_weight > 0, mean_weight, 1)[:, None] / np.sqrt(n_listing))
    sizes = weights.maximum(0).power(2).sum(axis=1) + 1  # One more gene, so that a single marker cannot rule.
    return csr_array((weights / sizes[:, None] ** SIZE_POWER).T)


def _excess(values: Floats, baseline: Floats, gain: Floats) -> Floats:
    excess = np.maximum(np.sqrt(values) - baseline, 0)
    excess *= np.sqrt(excess)  # A power above 1 lets one clear marker outweigh several traces of ambient RNA.
    excess *= gain
    return excess


def _centring(loadings: csr_array) -> Floats:
    return CENTRING * loadings.sum(axis=0) / (loadings.shape[0] + SILENT_GENES)


def _diversity(levels: Floats, profiles: Profiles) -> float:
    """Return 0 to 1, from how far the profiles x sets `levels` point in different directions."""
    # No set counts for more than 1, so that a long list of genes that every cell expresses cannot hide the rest.
    levels = levels / np.maximum(levels.max(axis=0), 1)
    directions = np.column_stack([levels, np.full(len(levels), NO_SET_LEVEL)])
    centre = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).mean(axis=0)
    spread = max(2 * (1 - centre @ centre), 0)  # The mean squared distance between two directions.
    own_set = (levels - np.median(levels, axis=0)).max(axis=1) / OWN_SET_LEVEL
    distinct = np.average(own_set.clip(0, 1), weights=profiles.sizes) ** DISTINCT_POWER
    odds = (spread * distinct * profiles.reality / HALF_DIVERSITY) ** DIVERSITY_POWER
    shared = (levels / np.maximum(levels.max(axis=1, keepdims=True), NO_SET_LEVEL)).mean(axis=0).max()
    odds *= np.interp(shared, SHARED_LEVELS, (1, LINEAGE_ODDS))
    return float(odds / (1 + odds))

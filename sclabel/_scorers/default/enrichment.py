"""How far each set's markers stand above their baseline, which is learnt from the profiles of the query."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sclabel._scorers.default.parameters import Parameters
from sclabel._util.jit import jit
from sclabel._util.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class MarkerWeights:
    """The sets, over those of their markers that are measured."""

    positive: csr_array
    """Sets x genes."""
    loadings: csr_array
    """Genes x sets: what a gene's excess adds to a set's enrichment."""
    centring: Floats
    """What each set loses for each unit of a row's total excess."""
    shares: csr_array
    """Genes x sets: the share of a set's positive markers that a gene makes up."""
    is_antibody: Bools

    @classmethod
    def of(cls, weights: csr_array, n_listed: Ints, is_antibody: Bools, parameters: Parameters) -> Self:
        """Scale sets x genes `weights`, of which only the ratios within a set matter.

        `n_listed` counts each set's positive markers, measured or not.
        """
        positive = csr_array(weights.maximum(0), copy=True)  # In scipy 1.15 the two share their indices.
        positive.eliminate_zeros()
        n_measured = np.diff(positive.indptr)
        mean_weight = np.where(n_measured > 0, positive.sum(axis=1) / np.maximum(n_measured, 1), 1)
        relative = csr_array(weights / mean_weight[:, None])
        specific = csr_array(relative * specificity(positive))
        sizes = specific.maximum(0).power(2).sum(axis=1) + 1  # One more gene, so that a single marker cannot rule.
        # A filtered matrix lacks the genes that are off, and a panel lacks most of a long list whatever the cells.
        n_expected = n_measured + np.minimum(n_listed - n_measured, parameters.max_unmeasured)
        loadings = csr_array((specific / sizes[:, None] ** parameters.size_exponent).T)
        shares = csr_array((relative.maximum(0) / n_expected.clip(1)[:, None]).T)
        # A set is centred only as far as there are other markers to compare it with.
        n_genes = weights.shape[1]
        centring = parameters.centring * loadings.sum(axis=0) * (n_genes - n_measured) / (n_genes + 1) ** 2
        return cls(positive, loadings, centring, shares, is_antibody)


@dataclass(frozen=True)
class Profiles:
    """The mean expression of the query's clusters, or of pools of its cells."""

    means: Floats
    """Profiles x marker genes, as log values."""
    lowest: Floats
    """Each gene's least mean, before any shrinkage."""
    sizes: Ints
    """The number of rows behind each profile."""

    @classmethod
    def of_rows(cls, values: Floats) -> Self:
        """Take each row as a profile."""
        return cls(values, values.min(axis=0), np.ones(len(values), dtype=np.intp))


@dataclass(frozen=True)
class Baseline:
    """What the marker genes look like when they are off, as roots of log values."""

    level: Floats
    gain: Floats
    background: Floats
    """The part of `level` that comes from the assay, and not from the comparison of profiles."""
    diversity: float
    """0 to 1: how far the query holds different types, and so shows its genes off as well as on."""

    @classmethod
    def learn(cls, profiles: Profiles, weights: MarkerWeights, mean_gene: float, parameters: Parameters) -> Self:
        """Learn each gene's range. `mean_gene` is the query's mean log value, which normalising inflates in a panel."""
        roots = np.sqrt(profiles.means)
        inflation = panel_inflation(mean_gene, parameters)
        background = np.where(weights.is_antibody, roots.min(axis=0), inflation)  # Antibodies stick to every cell.
        roots = np.maximum(roots - background, 0)
        peak = roots.max(axis=0)
        gain = peak_gain(peak, parameters)
        levels = _excess(profiles.means, background, gain) @ weights.loadings.maximum(0)
        diversity = diversity_of(levels, profiles.sizes, parameters)
        # The median alone would erase the markers of a type that most profiles belong to.
        off = np.minimum(np.median(roots, axis=0), (np.maximum(np.sqrt(profiles.lowest) - background, 0) + peak) / 2)
        return cls(background + diversity * off, gain, background, diversity)

    @classmethod
    def at_means(cls, means: Floats) -> Self:
        """Take the genes' means as the baseline. That sorts cells whether or not they are of different types."""
        return cls(np.sqrt(means), np.ones_like(means), np.zeros_like(means), 1.0)

    def enrichment(self, values: Floats | csr_array, weights: MarkerWeights) -> Floats:
        """Return rows x sets. About 1 where a set's markers are plainly on, and 0 or less where they are off."""
        if isinstance(values, csr_array):
            sums, loadings = np.zeros((values.shape[0], len(weights.centring))), weights.loadings
            _add_enrichment(*_arrays(values), self.level, self.gain, *_arrays(loadings), weights.centring, sums)
            return sums
        excess = _excess(values, self.level, self.gain)
        return np.ascontiguousarray(excess @ weights.loadings) - np.outer(excess.sum(axis=1), weights.centring)

    def coverage(self, means: Floats, shares: csr_array, parameters: Parameters) -> Floats:
        """Return profiles x sets: the share of the positive markers that are detected. A faint one counts in part."""
        above = np.maximum(np.sqrt(means) - self.background, 0) ** 2
        return np.ascontiguousarray(np.minimum(above / parameters.detected_level, 1) @ shares)


def specificity(positive: csr_array) -> Floats:
    """Return each gene's weight, which is lower the more sets list it."""
    return 1 / np.sqrt(np.maximum(np.bincount(positive.indices, minlength=positive.shape[1]), 1))


def panel_inflation(mean_gene: float, parameters: Parameters) -> float:
    """Return how far the mean gene lies above an ordinary one, as roots. It is 0 in a whole transcriptome."""
    return float(max(np.sqrt(mean_gene) - np.sqrt(parameters.ordinary_level), 0))


def peak_gain(peak: Floats, parameters: Parameters) -> Floats:
    """Return the factor that lets a faint marker count much like an abundant one."""
    return 1 / np.sqrt(peak + parameters.peak_offset)


def diversity_of(levels: Floats, sizes: Ints, parameters: Parameters) -> float:
    """Return 0 to 1, from how far each profile has a set that stands above the same set in the other profiles."""
    levels = levels / np.maximum(levels.max(axis=0), 1)  # Or a long list of abundant genes would decide alone.
    lead = np.average((levels - np.median(levels, axis=0)).max(axis=1).clip(min=0), weights=sizes)
    # Where one set is the top one everywhere, it names the lineage, and the lesser sets mark its states.
    top = levels.max(axis=1, keepdims=True)
    shared = np.divide(levels, top, out=np.zeros_like(levels), where=top > 0).mean(axis=0).max()
    lead *= 1 - parameters.lineage_discount * shared**4
    odds = (lead / parameters.half_diversity) ** parameters.diversity_exponent
    return float(odds / (1 + odds))


def _excess(values: Floats, level: Floats, gain: Floats) -> Floats:
    excess = np.maximum(np.sqrt(values) - level, 0)
    excess *= np.sqrt(excess)  # A power above 1 lets one clear marker outweigh several traces of ambient RNA.
    excess *= gain
    return excess


def _arrays(matrix: csr_array) -> tuple[Floats, Ints, Ints]:
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.data.astype(np.float64, copy=False), indices, matrix.indptr.astype(np.uint64)


@jit
def _add_enrichment(
    data: Floats,
    genes: Ints,
    indptr: Ints,
    level: Floats,
    gain: Floats,
    loadings: Floats,
    sets: Ints,
    starts: Ints,
    centring: Floats,
    sums: Floats,
) -> None:
    """Add up the `_excess` of sparse rows, without a table of it."""
    for row in range(len(sums)):
        total = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            gene = genes[at]
            above = np.sqrt(data[at]) - level[gene]
            above = above if above > 0 else 0.0
            excess = above * np.sqrt(above) * gain[gene]
            total += excess
            for member in range(starts[gene], starts[gene + np.uint32(1)]):
                sums[row, sets[member]] += excess * loadings[member]
        for s in range(len(centring)):
            sums[row, s] -= total * centring[s]

"""The linear discriminant: what the reference alone says about a cell."""

import functools
import operator
from dataclasses import dataclass, fields

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from sclabel._classifiers.default.genes import marker_genes
from sclabel._classifiers.default.rows import TINY, averager, lengths, squares, unit
from sclabel._classifiers.default.states import find_states
from sclabel._classifiers.default.summary import Summary
from sclabel._classifiers.spec import State
from sclabel._core.calls import Floats, Ints
from sclabel._core.cells import Cells
from sclabel._core.threads import Team
from sclabel._kernels.group_stats import group_means
from sclabel._kernels.sparse_rows import times, unit_rows

_SHRINKAGE = 0.4
"""The share of the covariance that is replaced by a diagonal: another study has other correlations."""
_EVENNESS = 0.5
"""The share of that diagonal that is the same for all genes, so that none is trusted for being quiet here."""
_PRIOR_CELLS, _PRIOR_VARIANCE = 2, 0.5
"""Two cells' worth of a droplet cell's usual variance, since a reference of one cell a type shows none."""
_LEVELLING = 0.5
"""How far the types are brought to one distance from their middle. In another study all lie nearer to it."""
_SOURCE_SHARE = 0.85
"""How much of a pooled reference's own level is removed. Not all, as it may be that of a lineage."""


@dataclass(frozen=True)
class Discriminant:
    """Scores are log-likelihoods of a cell's log values on the markers, at unit length."""

    markers: Ints
    centres: Floats
    """Types x markers: the mean cell."""
    weights: Floats
    """Markers x types."""
    offsets: Floats
    sizes: Ints
    """The cells of each type that it was trained on."""
    states: Floats
    """States x markers: each type's mean cell, then those of its distinct groups."""
    state_types: Ints

    @staticmethod
    def train(summary: Summary, run: Team) -> "Discriminant":
        """Choose the markers and fit the types, as equally likely and with one covariance."""
        markers, labels, sizes = marker_genes(summary, run), summary.labels, np.bincount(summary.labels)
        values, average = summary.examples[:, markers].toarray(), averager(labels, len(sizes))
        usual_lengths = np.maximum(average @ np.sqrt(squares(values)), 1)[:, None]
        values = unit(values)
        if summary.sources.any():
            values -= _source_levels(values, labels, summary.sources)[summary.sources]
        centres = average @ values
        values -= centres[labels]
        covariance, (states, state_types) = _covariance(values, len(sizes), run), find_states(values, labels, run)
        centres += summary.sampling_error()[:, markers] / usual_lengths
        weights, offsets = _linear_rule(centres, covariance, sizes.astype(np.float32))
        return Discriminant(markers, centres, weights, offsets, sizes, centres[state_types] + states, state_types)

    @staticmethod
    def from_state(state: State) -> "Discriminant":
        """Read what `to_state` wrote."""
        return Discriminant(**{field.name: state[field.name] for field in fields(Discriminant)})

    def to_state(self) -> State:
        """Return the discriminant as plain arrays."""
        return dict(vars(self))

    def scores(self, block: csr_array) -> Floats:
        """Return cells x types log-likelihoods, for cells x markers log values."""
        return times(block, self.weights) / lengths(block) + self.offsets

    def expected_scores(self) -> Floats:
        """Return types x types: the scores of each type's mean cell."""
        return self.centres @ self.weights + self.offsets

    def drift(self, cells: csr_array, best: Ints) -> float:
        """Return how far the types' means lie from the reference's beyond chance, in variances within a type.

        It is about 0 within a study, and from 0.1 to over 1 across studies. `cells` are log values on the markers.
        """
        sizes = np.bincount(best, minlength=len(self.sizes))
        seen = sizes > 1
        means = group_means(Cells.of(unit_rows(cells, np.float32)), best, len(sizes))[seen]
        n, variances = sizes[seen], np.maximum(1 - squares(means), np.sqrt(TINY))
        excess = squares(means - self.centres[seen]) / variances * (n - 1) / n - 1 / n - 1 / self.sizes[seen]
        return max(float(n @ excess) / len(best), 0.0)


def gaps(scores: Floats) -> Floats:
    """Return how far apart each two types are, from the scores of their means: about their squared distance."""
    leads = scores.diagonal()[:, None] - scores
    return np.maximum(leads + leads.T, TINY)


def _linear_rule(centres: Floats, covariance: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return the weights and the offsets.

    A small type's mean lies too far out by its own noise, which would hand its cells to larger types. So it is shrunk
    gene by gene, and the noise that is left is taken off its squared distance.
    """
    middle, signal = centres.mean(axis=0), centres.var(axis=0) + TINY
    kept = signal / (signal + covariance.diagonal() / sizes[:, None])
    contrasts = (centres - middle) * kept
    weights = linalg.cho_solve(linalg.cho_factor(covariance, check_finite=False), contrasts.T, check_finite=False)
    distances = np.sqrt(np.einsum("ij,ji->i", contrasts, weights).clip(TINY))
    levelling = (distances.mean() / distances) ** _LEVELLING
    weights = np.ascontiguousarray(weights * levelling)
    beyond_noise = np.maximum(distances**2 - squares(kept) / sizes, 0)
    return weights, -middle @ weights - levelling**2 * beyond_noise / 2


def _source_levels(values: Floats, labels: Ints, sources: Ints) -> Floats:
    """Return sources x markers: how each reference's median type differs from that of the others.

    Otherwise a type that only one reference has would draw the cells of every study like that reference.
    """
    medians = {}
    for source in np.unique(sources):
        types, own = np.unique(labels[sources == source], return_inverse=True)
        if len(types) > 1:  # The level of a reference of one type is that type.
            centres = averager(own, len(types)) @ values[sources == source]
            medians[source] = np.quantile(centres, 0.5, axis=0, method="lower")
    levels = np.zeros((sources.max() + 1, values.shape[1]), dtype=np.float32)
    for source, median in medians.items():
        levels[source] = _SOURCE_SHARE * (median - sum(medians.values()) / len(medians))
    return levels


def _covariance(residuals: Floats, n_types: int, run: Team) -> Floats:
    freedom = len(residuals) - n_types + _PRIOR_CELLS
    covariance = functools.reduce(operator.iadd, run(lambda part: part.T @ part, np.array_split(residuals, 2)))
    covariance /= freedom
    diagonal = np.diag_indices_from(covariance)
    covariance[diagonal] += _PRIOR_CELLS / freedom * _PRIOR_VARIANCE / len(covariance)
    variances = covariance[diagonal]
    covariance *= 1 - _SHRINKAGE
    covariance[diagonal] += _SHRINKAGE * ((1 - _EVENNESS) * variances + _EVENNESS * variances.mean())
    return covariance

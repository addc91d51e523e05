"""The linear discriminant: what the reference alone says about a cell."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from sclabel._classifiers.default.genes import marker_genes
from sclabel._classifiers.default.rows import TINY, averager, squared, squares, unit
from sclabel._classifiers.default.summary import Summary
from sclabel._classifiers.spec import State
from sclabel._core.calls import Floats, Ints

_SHRINKAGE = 0.4
"""The share of the covariance that is replaced by a diagonal: another study has other correlations."""
_EVENNESS = 0.5
"""The share of that diagonal that is the same for all genes, so that none is trusted for being quiet here."""
_PRIOR_CELLS, _PRIOR_VARIANCE = 2, 0.5
"""Two cells' worth of a droplet cell's usual variance, since a reference of one cell a type shows none."""
_LEVELLING = 0.5
_JS = 1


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

    @staticmethod
    def train(summary: Summary) -> "Discriminant":
        """Choose the markers and fit the types, as equally likely and with one covariance."""
        markers = marker_genes(summary)
        values = summary.examples[:, markers].toarray()
        average = averager(summary.labels, len(summary.means))
        lengths = average @ np.sqrt(squares(values))
        values = unit(values)
        centres = average @ values
        covariance = _covariance(values - centres[summary.labels], len(centres))
        centres += summary.sampling_error()[:, markers] / np.maximum(lengths, 1)[:, None]

        middle = centres.mean(axis=0)
        contrasts = centres - middle
        noise = _JS * covariance.diagonal() / np.bincount(summary.labels)[:, None].astype(np.float32)
        signal = centres.var(axis=0) + TINY
        contrasts *= signal / (signal + noise)
        weights = linalg.cho_solve(linalg.cho_factor(covariance, check_finite=False), contrasts.T, check_finite=False)
        # A small type's mean lies too far out by its own noise, and in another study every type lies nearer the
        # middle. Both would hand cells to the central types, so distances from the middle are partly levelled.
        distances = np.sqrt(np.einsum("ij,ji->i", contrasts, weights).clip(TINY))
        levelling = (distances.mean() / distances) ** _LEVELLING
        weights = np.ascontiguousarray(weights * levelling)
        offsets = -middle @ weights - (distances * levelling) ** 2 / 2
        return Discriminant(markers, centres, weights, offsets, np.bincount(summary.labels))

    @staticmethod
    def from_state(state: State) -> "Discriminant":
        """Read what `to_state` wrote."""
        return Discriminant(**{field.name: state[field.name] for field in fields(Discriminant)})

    def to_state(self) -> State:
        """Return the discriminant as plain arrays."""
        return dict(vars(self))

    def scores(self, block: csr_array) -> Floats:
        """Return cells x types log-likelihoods, for cells x markers log values."""
        return block @ self.weights / np.sqrt(squared(block).sum(axis=1) + TINY)[:, None] + self.offsets

    def expected_scores(self) -> Floats:
        """Return types x types: the scores of each type's mean cell."""
        return self.centres @ self.weights + self.offsets


def _covariance(residuals: Floats, n_types: int) -> Floats:
    freedom = len(residuals) - n_types + _PRIOR_CELLS
    covariance = residuals.T @ residuals / freedom
    diagonal = np.diag_indices_from(covariance)
    covariance[diagonal] += _PRIOR_CELLS / freedom * _PRIOR_VARIANCE / len(covariance)
    variances = covariance[diagonal]
    covariance *= 1 - _SHRINKAGE
    covariance[diagonal] += _SHRINKAGE * ((1 - _EVENNESS) * variances + _EVENNESS * variances.mean())
    return covariance

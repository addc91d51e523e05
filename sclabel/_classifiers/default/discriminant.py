"""The linear discriminant: what the reference alone says about a cell."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sclabel._classifiers.default.parameters import Parameters
from sclabel._classifiers.default.rows import TINY, Rows, squares, unit
from sclabel._classifiers.default.summary import Summary, shrunk_deviations
from sclabel._kernels.sparse_rows import times
from sclabel._util.typing import Floats, Ints

_PRIOR_CELLS = 2
"""Cells' worth of a usual variance that every reference gets, since one of one cell a type shows none."""


class LinearRule(NamedTuple):
    """Scores are log-likelihoods, up to a constant for each cell."""

    weights: Floats
    """Markers x types."""
    offsets: Floats
    gaps: Floats
    """Types x types: about the squared Mahalanobis distances between the types."""

    @property
    def nearest_gaps(self) -> Floats:
        """Each type's gap to its nearest other."""
        return np.partition(self.gaps, min(1, len(self.gaps) - 1), axis=1)[:, min(1, len(self.gaps) - 1)]

    def scores(self, cells: Rows) -> Floats:
        """Return cells x types scores, for :func:`roots` on the markers."""
        return times(cells, self.weights) + self.offsets


@dataclass(frozen=True)
class Discriminant:
    """The types as Gaussians with one covariance, diagonal plus low rank, for cells at unit length on the markers."""

    sizes: Ints
    means: Floats
    """Types x markers."""
    shrunk_means: Floats
    variances: Floats
    factors: Floats
    """Factors x markers."""
    spreads: Floats
    parameters: Parameters

    @staticmethod
    def of(summary: Summary, parameters: Parameters) -> "Discriminant":
        """Bring the summary to unit length on its markers, and shrink the means of small types."""
        sizes, type_weights = summary.sizes, summary.type_weights
        means, variances = summary.means[:, summary.markers], summary.variances[:, summary.markers]
        lengths = np.sqrt(squares(means) + variances.sum(axis=1) + TINY)[:, None]
        means, freedom = means / lengths, int(sizes.sum()) - len(sizes)
        usual = 0.5 / means.shape[1]
        pooled = (freedom * (type_weights @ (variances / lengths**2)) + _PRIOR_CELLS * usual) / (freedom + _PRIOR_CELLS)
        middle, signal = means.mean(axis=0), means.var(axis=0)
        kept = signal / (signal + parameters.mean_shrinkage * pooled / sizes[:, None].astype(np.float32) + TINY)
        factors = summary.factors[:, summary.markers] / (type_weights @ lengths)
        return Discriminant(
            sizes, means, middle + kept * (means - middle), pooled, factors, summary.spreads, parameters
        )

    def rule(self, extra_factors: Floats | None = None) -> LinearRule:
        """Return the linear rule, for a covariance with further factors if they are given."""
        deviations, middle = shrunk_deviations(self.variances, self.parameters), self.means.mean(axis=0)
        factors = self.factors * self.parameters.factor_weight**0.5
        factors = (factors if extra_factors is None else np.vstack([factors, extra_factors])) / deviations
        contrasts = (self.shrunk_means - middle) / deviations
        # Woodbury's identity, so that only a factors x factors system is solved.
        along = np.linalg.solve(factors @ factors.T + np.eye(len(factors)), factors @ contrasts.T)
        weights = contrasts - along.T.astype(np.float32) @ factors
        products = contrasts @ weights.T
        distances = np.sqrt(np.maximum(products.diagonal(), TINY))
        stretch = (distances.mean() / distances) ** self.parameters.equalisation
        weights = np.ascontiguousarray((weights * stretch[:, None] / deviations).T, dtype=np.float32)
        priors = self.parameters.prior_exponent * np.log(self.sizes)
        offsets = priors - middle @ weights - (stretch * distances) ** 2 / 2
        leads = (products * stretch).diagonal()[:, None] - products * stretch
        return LinearRule(weights, offsets.astype(np.float32), np.maximum(leads + leads.T, TINY))

    def nearest_states(self, profiles: Floats, types: Ints) -> Floats:
        """Return the types' means, moved along the factors towards the `profiles` as far as their own cells go."""
        deviations, means = shrunk_deviations(self.variances, self.parameters), self.means[types]
        factors = self.factors / deviations
        residuals = (unit(profiles) * np.sqrt(squares(means))[:, None] - means) / deviations
        steps = np.linalg.solve(factors @ factors.T + np.eye(len(factors), dtype="f4"), factors @ residuals.T).T
        # A spread of 1 is that of the average type, most of which is sampling noise.
        reach = self.parameters.state_reach * np.sqrt(np.maximum(self.spreads[types] ** 2 - 1, 0))
        return np.maximum(means + steps.clip(-reach, reach) @ self.factors, 0)

    def drift(self, residuals: Floats, sizes: Floats, weights: Floats) -> float:
        """Return how far the query's type means lie from the reference's beyond chance, in variances within a type.

        It is under 0.1 within a study, and from 0.1 to 2 across studies. `weights` average over the types.
        """
        excess = squares(residuals) / self.variances.sum() - 1 / self.sizes - 1 / np.maximum(sizes, 1)
        return max(float(weights @ excess), 0.0)


def presence(sizes: Floats | Ints, parameters: Parameters) -> Floats:
    """Return each type's weight in an average over the query's types: near 1 for all that are surely there."""
    return (sizes**2 / (sizes**2 + parameters.half_size**2)).astype(np.float32)

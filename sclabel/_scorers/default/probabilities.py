"""From each set's enrichment in a row to the probability that it names the row, and to the call."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sclabel._results.calls import NO_TYPE
from sclabel._scorers.default.enrichment import Baseline, MarkerWeights, Profiles
from sclabel._scorers.default.parameters import Parameters
from sclabel._scorers.default.pools import Pools
from sclabel._scorers.marker_means import marker_and_gene_means
from sclabel._util.typing import Bools, Floats, Ints

CallFields = tuple[Floats, Ints, Floats, Floats, Bools, Bools]
"""The fields of `Calls`, in their order."""


@dataclass(frozen=True)
class SetClassifier:
    """Weighs the sets against each other, and against the probability that none fits."""

    weights: MarkerWeights
    baseline: Baseline
    enrichment: Floats
    """Profiles x sets, as is `coverage`."""
    coverage: Floats
    parameters: Parameters

    @classmethod
    def learn(cls, profiles: Profiles, weights: MarkerWeights, mean_gene: float, parameters: Parameters) -> Self:
        """Learn the baseline, and measure every set in every profile."""
        baseline = Baseline.learn(profiles, weights, mean_gene, parameters)
        enrichment = baseline.enrichment(profiles.means, weights)
        coverage = baseline.coverage(profiles.means, weights.shares, parameters)
        return cls(weights, baseline, enrichment, coverage, parameters)

    def call_profiles(self, block: csr_array, rows: Ints) -> CallFields:
        """Call the profiles `rows`, whose marker genes are `block`."""
        scores = self._scores(self.enrichment[rows])
        return self._call(block, scores, self.coverage[rows, scores.argmax(axis=1)])

    def call_cells(self, pools: Pools, block: csr_array) -> CallFields:
        """Call cells by their own marker genes and by the pools that they resemble."""
        membership, share = pools.membership(block), self.parameters.pooled_share
        own = self.baseline.enrichment(block, self.weights)
        scores = self._scores((1 - share) * own + membership @ (share * self.enrichment))
        return self._call(block, scores, np.einsum("ij,ij->i", membership, self.coverage.T[scores.argmax(axis=1)]))

    def _scores(self, enrichment: Floats) -> Floats:
        """Lower each set by its peak: one that is far more enriched in another profile more likely names that one."""
        peaks, diversity = self.enrichment.max(axis=0).clip(min=0), self.baseline.diversity
        scores = enrichment * peak_scaling(peaks, diversity) - self.parameters.peak_penalty * diversity * peaks
        scores[:, np.diff(self.weights.positive.indptr) == 0] = -np.inf
        return scores

    def _call(self, block: csr_array, scores: Floats, coverage: Floats) -> CallFields:
        """`coverage` is that of each row's best set: one abundant gene of a longer list is little evidence."""
        settings, positive = self.parameters, self.weights.positive
        best, top = scores.argmax(axis=1), scores.max(axis=1)
        evidence = top.clip(min=0) * coverage ** (1.5 - self.baseline.diversity)
        rise = (settings.threshold_uniform - settings.threshold_diverse) * (1 - self.baseline.diversity) ** 2
        threshold = settings.threshold_diverse + rise
        slope = settings.inverse_temperature / (top.clip(min=0) + settings.lead_offset)
        slope *= reliability(np.diff(positive.indptr)[best])
        odds = np.exp((scores - top[:, None]) * slope[:, None])
        # Above 0, so that the sets stay in order where none fits.
        any_fits = np.maximum(evidence**2 / (evidence**2 + settings.odds_at_threshold * threshold**2), 1e-6)
        confidence = any_fits / odds.sum(axis=1)
        return (
            (odds * confidence[:, None]).astype(np.float32),
            np.where(block @ positive.sum(axis=0) > 0, best, NO_TYPE),
            confidence,
            threshold / (threshold + evidence),
            np.count_nonzero(odds > 1 / settings.tie_odds, axis=1) > 1,
            (evidence < threshold) | (marker_and_gene_means(block, positive, best)[0] == 0),
        )


def reliability(n_markers: Ints) -> Floats:
    """Return the share of a lead that counts. With few markers, one poor choice of gene may be all of it."""
    return n_markers / (n_markers + 1)


def peak_scaling(peaks: Floats, diversity: float) -> Floats:
    """Return the factor that brings strong and weak sets nearer to one scale, as far as the query is diverse."""
    return (1 + peaks) ** (-diversity / 2)

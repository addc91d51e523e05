"""From a cell's markers to its evidence: with the help of the other query cells, or by the reference alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant, LinearRule
from sclabel._classifiers.default.doublets import TypePairs
from sclabel._classifiers.default.mixture import Mixture, fit_mixture
from sclabel._classifiers.default.novelty import Features, Subclusters, find_subclusters, shared_axes, specific_part
from sclabel._classifiers.default.rows import TINY, bounded_softmax, packed, squares, unit
from sclabel._kernels.sparse_rows import times
from sclabel._results.calls import NO_TYPE
from sclabel._util.typing import Floats, Ints

_LOG_ODDS_PER_DEVIATION = 2.0
"""The discriminant takes a study's quirks for evidence. Scaled so, it is about as sure as it is right."""


class Evidence(NamedTuple):
    """All that is measured on some cells."""

    log_odds: Floats
    """Cells x types."""
    second: Ints
    """The other type, if the cell is a doublet; ``NO_TYPE`` where it cannot be one."""
    features: Features


@dataclass(frozen=True)
class Adapted:
    """What was learnt from a sample of one batch of the query."""

    mixture: Mixture
    subclusters: Subclusters
    pairs: TypePairs
    reference_sizes: Ints

    @staticmethod
    def learn(
        discriminant: Discriminant, sample: csr_array, rng: np.random.Generator, n_threads: int = 1
    ) -> tuple["Adapted", Evidence]:
        """Learn from :func:`roots` on the markers. Also return the evidence on these cells."""
        mixture, scores, places, log_odds = fit_mixture(discriminant, packed(sample), rng, n_threads)
        best, detected = log_odds.argmax(axis=1), np.diff(sample.indptr)
        subclusters = find_subclusters(discriminant, sample, places, best, rng)
        adapted = Adapted(mixture, subclusters, TypePairs.of(scores, best, detected), discriminant.sizes)
        return adapted, adapted._evidence(scores, places, log_odds, detected)

    def evidence(self, block: csr_array) -> Evidence:
        """Measure cells that were not in the sample."""
        scores, places = self.mixture.project(block)
        return self._evidence(scores, places, self.mixture.log_odds(scores, places), np.diff(block.indptr))

    def _evidence(self, scores: Floats, places: Floats, log_odds: Floats, detected: Ints) -> Evidence:
        best, sizes = log_odds.argmax(axis=1), self.mixture.components.sizes + 1
        second, doublet = self.pairs.describe(scores, best, detected)
        own = {
            "margin": _margin(self.mixture.rule, scores, best, np.log(sizes)),
            "log_reference_cells": np.log(self.reference_sizes, dtype=np.float32)[best],
        }
        return Evidence(log_odds, second, own | doublet | self.subclusters.describe(places, best))


@dataclass(frozen=True)
class Unadapted:
    """Judges each cell by the reference alone."""

    rule: LinearRule
    profiles: Floats
    """Markers x (what all types share + types)."""
    usual_likeness: Floats
    """That of each type's own cells in the reference."""

    @staticmethod
    def of(discriminant: Discriminant) -> "Unadapted":
        """Prepare the products that a cell needs."""
        means, common = discriminant.means, shared_axes(discriminant.means)
        specific = specific_part(means, means)
        usual = np.sqrt(squares(specific) / (1 - squares(means @ common.T) + TINY) + TINY)
        return Unadapted(discriminant.rule(), np.ascontiguousarray(np.vstack([common, unit(specific)]).T), usual)

    def evidence(self, block: csr_array) -> Evidence:
        """Measure :func:`roots` on the markers."""
        scores, products = self.rule.scores(block), times(block, self.profiles)
        rows, best = np.arange(len(scores)), scores.argmax(axis=1)
        common, specific = np.hsplit(products, [-scores.shape[1]])
        likeness = specific[rows, best] / np.sqrt(np.maximum(1 - squares(common), TINY))
        features = {
            "margin": _margin(self.rule, scores, best, 0.0),
            "relative_likeness": (likeness / self.usual_likeness[best]).clip(0, 1),
        }
        return Evidence(scores, np.full(len(best), NO_TYPE), features)


def _margin(rule: LinearRule, scores: Floats, best: Ints, log_priors: Floats | float) -> Floats:
    """Return the log-odds of each cell's best type against all others, on a scale that is logarithmic far from 0."""
    own = np.arange(len(best)), best
    # A difference of two scores has about the root of the two types' gap as its deviation.
    deviations = (scores - scores[own][:, None]) / np.sqrt(np.maximum(rule.gaps, 1), dtype=np.float32)[best]
    shares = bounded_softmax(_LOG_ODDS_PER_DEVIATION * deviations + log_priors)
    chance, shares[own] = shares[own], TINY
    return np.arcsinh(np.log(chance / shares.sum(axis=1)) / 2)

"""The query's own account of the types: one heavy-tailed cloud of cells for each, tied to the reference's scores."""

from dataclasses import dataclass

import numpy as np

from sclabel._classifiers.default.rows import TINY, squares
from sclabel._classifiers.verdict import softmax
from sclabel._core.calls import Floats

_REFERENCE_WEIGHT = 0.12
"""The discriminant takes a study's quirks for evidence, so its log-likelihoods are several times too large."""
_FIRST_WEIGHT = 0.5
_ROUNDS = 25
_ROUNDS_BEFORE_SHIFT = 3
"""A shift estimated from the first labels would preserve their mistakes."""
_TRUSTED_SIZE = 10
"""A type of this many cells has half a say in what all types have in common."""
_RIDGE = 0.15
_DEGREES_OF_FREEDOM = 10
"""Heavy tails leave a cell that is far from every cloud to the reference."""
_PRIOR_CELLS = 0.3
"""Each cloud starts as this much of a cell at the query's middle, which makes an absent type wide, not impossible."""
_PRIOR_SIZE = 5
_MERGE_ROUNDS = (10, 15, 20)
_LEAST_APART = 0.6
_MERGE_SIZE = 5
_CLEAR = 7
_DN = 0
_SN = 20
_SAY0 = 0.3
_PW = 1
_G0 = 10


@dataclass(frozen=True)
class Mixture:
    """Clouds of one shape, in coordinates that `whitening` makes round."""

    middle: Floats
    whitening: Floats
    sums: Floats
    """Types x coordinates: the sum over each type's cells."""
    sizes: Floats
    shift: Floats
    """How far the query's scores lie from the reference's, for all types alike."""
    weight: float

    def log_odds(self, places: Floats, scores: Floats, own: Floats) -> Floats:
        """Return cells x types evidence. `own` is what a cell gave to each type's cloud, which is taken out again."""
        points = (places - self.middle) @ self.whitening
        lengths, products = squares(points)[:, None], points @ self.sums.T
        others = np.maximum(self.sizes - own, 0)
        mass = others + _PRIOR_CELLS
        to_others = products - own * lengths
        of_others = squares(self.sums) - own * (products + to_others)
        distances = np.maximum(lengths - 2 * to_others / mass + of_others / mass**2, 0)
        widths, n_axes = 1 + 1 / mass, points.shape[1]
        tails = (_DEGREES_OF_FREEDOM + n_axes) * np.log1p(distances / (widths * _DEGREES_OF_FREEDOM))
        density = -(tails + n_axes * np.log(widths)) / 2
        scores = scores - self.shift
        scores = scores - scores.max(axis=1, keepdims=True)
        return (
            self.weight * scores
            + float(self.sizes.sum() / (self.sizes.sum() + _DN)) * density
            + _PW * np.log(others + _PRIOR_SIZE)
        )


def fit_mixture(places: Floats, scores: Floats, expected: Floats) -> tuple[Mixture, Floats]:
    """Return the mixture, and the cells x types shares that it was last estimated from.

    `expected` is types x types: the scores of each type's mean cell in the reference.
    """
    middle = places.mean(axis=0)
    centred = places - middle
    scatter = centred.T.astype(np.float64) @ centred
    gaps = expected.diagonal()[:, None] - expected
    gaps = gaps + gaps.T
    weight = _REFERENCE_WEIGHT
    if _G0 and len(gaps) > 1:
        near = np.sort(gaps, axis=1)[:, 1]
        first = softmax(scores).mean(axis=0)
        weight = float(np.clip(_G0 / np.exp(first @ np.log(near + 1)), _REFERENCE_WEIGHT, 1))
    weight = max(weight, _SN / len(places))
    shares = softmax(_FIRST_WEIGHT * scores)
    for step in range(_ROUNDS):
        sizes, sums = shares.sum(axis=0) + TINY, shares.T @ centred
        whitening = _whitening((scatter - (sums.T / sizes) @ sums) / len(places))
        shift = say(sizes) @ (shares.T @ scores / sizes[:, None] - expected) * (step >= _ROUNDS_BEFORE_SHIFT)
        mixture = Mixture(middle, whitening, sums @ whitening, sizes, shift, weight)
        if step < _ROUNDS - 1:
            shares = softmax(mixture.log_odds(places, scores, shares))
            shares[shares < TINY] = 0  # Products of smaller ones are subnormal, and very slow.
            if step in _MERGE_ROUNDS:
                _merge_halves(shares, scores, expected)
    return mixture, shares


def _merge_halves(shares: Floats, scores: Floats, expected: Floats) -> None:
    """Where one population lies across the border between two types, give all of it to the larger part.

    The halves of such a population overlap, and lie much closer together than the two types do in the reference.
    """
    sizes = shares.sum(axis=0) + TINY
    leads = (shares * scores).sum(axis=0)[:, None] - shares.T @ scores
    leads /= sizes[:, None]
    own = shares * scores
    lead_squares = (own * scores).sum(axis=0)[:, None] - 2 * own.T @ scores + shares.T @ scores**2
    scatter = lead_squares - sizes[:, None] * leads**2
    spread = np.sqrt(np.maximum((scatter + scatter.T) / (sizes[:, None] + sizes), TINY))
    gaps = np.maximum(leads + leads.T, 0)
    expected_leads = expected.diagonal()[:, None] - expected
    apart = gaps / np.maximum(expected_leads + expected_leads.T, TINY) * gaps / spread
    apart[(sizes[:, None] >= sizes) | (expected_leads + expected_leads.T < _CLEAR * spread)] = np.inf
    for small in np.argsort(sizes):
        large = apart[small].argmin()
        if apart[small, large] < _LEAST_APART and sizes[small] >= _MERGE_SIZE:
            shares[:, large] += shares[:, small]
            shares[:, small] = 0


def say(sizes: Floats) -> Floats:
    """Return each type's weight in an average over types: equal among those that are surely present."""
    weights = sizes**2 / (sizes**2 + _TRUSTED_SIZE**2)
    return (weights / (weights.sum() + _SAY0)).astype(np.float32)


def _whitening(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    variances = variances.clip(0)
    return (axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-6)).astype(np.float32)

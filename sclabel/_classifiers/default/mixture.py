"""The query's own account of the types: one heavy-tailed cloud of cells for each, tied to the reference's scores."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sclabel._classifiers.default.discriminant import gaps
from sclabel._classifiers.default.rows import TINY, parts, squares
from sclabel._core.calls import Floats, Ints
from sclabel._core.threads import Team

_LEAST_WEIGHT = 0.12
"""Of the discriminant, which takes a study's quirks for evidence: its log-likelihoods are several times too large."""
_HALVING_DRIFT = 0.025
"""In a query from the reference's own study they count in full; at this drift from it, by half."""
_HONEST_GAP = 10
"""Between types this close, as on a small panel, chance outweighs those quirks, and the scores count in full."""
_FEW_CELLS = 20
"""They do too in a query this small, which has no structure to learn."""
_FIRST_WEIGHT = 0.5
"""Softens the labels that the fit starts from."""
_ROUNDS = 25
_ROUNDS_BEFORE_SHIFT = 3
"""A shift estimated from the first labels would preserve their mistakes."""
_MERGE_ROUNDS = (10, 15, 20)

_TRUSTED_SIZE = 10
"""A type of this many cells has half a say in what all types have in common."""
_SAY_FOR_NO_SHIFT = 0.3
"""Keeps a few cells of one type from passing all their oddities off as the study's."""
_RIDGE = 0.15
"""As a share of the mean variance. Keeps the clouds from being told apart along axes that hardly vary."""
_DEGREES_OF_FREEDOM = 10
"""Heavy tails leave a cell that is far from every cloud to the reference."""
_PRIOR_MASS = 0.3
"""Each cloud starts as this much of a cell at the query's middle, which makes an absent type wide, not impossible."""
_PRIOR_SIZE = 2
"""Cells added to each type's size, so that a rare type is not voted away."""

_LEAST_APART = 0.6
"""Two clouds' gap as a share of the reference's, times that gap in deviations. Distinct types reach 0.8 and more."""
_CLEAR_GAP = 7
"""In deviations. Types that the reference puts closer than this may overlap without being one population."""
_LEAST_HALF = 5
"""A cloud of fewer cells has no gap or spread to speak of."""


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
    """Of the discriminant's scores, beside the clouds."""

    def log_odds(self, places: Floats, scores: Floats, own: Floats) -> Floats:
        """Return cells x types evidence. `own` is what a cell gave to each type's cloud, which is taken out again."""
        points = (places - self.middle) @ self.whitening
        lengths, products = squares(points)[:, None], (self.sums @ points.T).T
        others = np.maximum(self.sizes - own, 0)
        mass = others + _PRIOR_MASS
        to_others = products - own * lengths
        of_others = squares(self.sums) - own * (products + to_others)
        distances = np.maximum(lengths - 2 * to_others / mass + of_others / mass**2, 0)
        widths, n_axes = 1 + 1 / mass, points.shape[1]
        tails = (_DEGREES_OF_FREEDOM + n_axes) * np.log1p(distances / (widths * _DEGREES_OF_FREEDOM))
        density = -(tails + n_axes * np.log(widths)) / 2
        return self.weight * (scores - self.shift) + density + np.log(others + _PRIOR_SIZE)


def fit_mixture(places: Floats, scores: Floats, expected: Floats, drift: float, run: Team) -> tuple[Mixture, Floats]:
    """Return the mixture, and the cells x types shares that it was last estimated from.

    `expected` is types x types: the scores of each type's mean cell in the reference. `drift` is the query's.
    """
    middle = places.mean(axis=0)
    centred = places - middle
    scatter = centred.T.astype(np.float64) @ centred
    scores = np.asfortranarray(scores)  # Type by type, so that numpy's inner loops are long however few the types.
    shares = softmax(_FIRST_WEIGHT * scores, axis=1)
    weight = max(_weight(shares, expected), _HALVING_DRIFT / (_HALVING_DRIFT + drift))
    runs = parts(len(places))

    def add_up(rows: slice) -> Floats:
        own = shares[rows]
        own *= own >= TINY  # Products of smaller ones are subnormal, and very slow.
        return own.T @ centred[rows]

    def estimate(*, shifted: bool) -> Mixture:
        sums, sizes = np.sum(run(add_up, runs), axis=0), shares.sum(axis=0) + TINY
        whitening = _whitening((scatter - (sums.T / sizes) @ sums) / len(places))
        says = say(sizes)
        shift = shares @ (says / sizes) @ scores - says @ expected
        return Mixture(middle, whitening, sums @ whitening, sizes, shift * shifted, weight)

    def share_out(mixture: Mixture, rows: slice) -> None:
        shares[rows] = softmax(mixture.log_odds(places[rows], scores[rows], shares[rows]), axis=1)

    for step in range(_ROUNDS):
        run(functools.partial(share_out, estimate(shifted=step >= _ROUNDS_BEFORE_SHIFT)), runs)
        if step in _MERGE_ROUNDS and drift > _HALVING_DRIFT:
            _merge_halves(shares, scores, gaps(expected))
    return estimate(shifted=True), shares


def say(sizes: Floats | Ints) -> Floats:
    """Return each type's weight in an average over types: equal among those that are surely present."""
    weights = sizes**2 / (sizes**2 + _TRUSTED_SIZE**2)
    return (weights / (weights.sum() + _SAY_FOR_NO_SHIFT)).astype(np.float32)


def _weight(shares: Floats, expected: Floats) -> float:
    """Return how much the discriminant counts, from the usual gap between a cell's type and the nearest other."""
    nearest = np.sort(gaps(expected), axis=1)[:, min(1, len(expected) - 1)]
    usual_gap = np.exp(shares.mean(axis=0) @ np.log1p(nearest))
    return float(max(_LEAST_WEIGHT, min(_HONEST_GAP / usual_gap, 1), _FEW_CELLS / len(shares)))


def _merge_halves(shares: Floats, scores: Floats, expected_gaps: Floats) -> None:
    """Where one population lies across the border between two types, give all of it to the larger part.

    The halves of such a population overlap, and lie much closer together than the two types do in the reference.
    """
    shares[shares < TINY] = 0
    sizes, own = shares.sum(axis=0) + TINY, shares * scores
    means = shares.T @ scores / sizes[:, None]
    leads = means.diagonal()[:, None] - means
    lead_squares = (own * scores).sum(axis=0)[:, None] - 2 * own.T @ scores + shares.T @ scores**2
    scatter = lead_squares - sizes[:, None] * leads**2
    deviations = np.sqrt(np.maximum((scatter + scatter.T) / (sizes[:, None] + sizes), TINY))
    apart = gaps(means) / expected_gaps * (gaps(means) / deviations)
    apart[(sizes[:, None] >= sizes) | (expected_gaps < _CLEAR_GAP * deviations)] = np.inf
    for small in np.argsort(sizes):
        large = apart[small].argmin()
        if apart[small, large] < _LEAST_APART and sizes[small] >= _LEAST_HALF:
            shares[:, large] += shares[:, small]
            shares[:, small] = 0


def _whitening(covariance: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    variances = variances.clip(0)
    return (axes / np.sqrt(variances + _RIDGE * variances.mean() + np.sqrt(TINY))).astype(np.float32)

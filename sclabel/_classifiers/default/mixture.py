"""Adaptation: a mixture model of the query, with a component for each type, fitted together with the discriminant."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant, LinearRule, presence
from sclabel._classifiers.default.rows import TINY, Rows, bounded_softmax, leading_axes, significant, squares, unit
from sclabel._kernels.sparse_rows import times, transposed_times
from sclabel._util.threads import worker_pool
from sclabel._util.typing import Floats

_ROUNDS, _STEPS = 4, 5
"""The discriminant is adapted once a round, and the components once a step of expectation-maximisation."""
_PCA_CELLS = 3000
_DEGREES_OF_FREEDOM = 10
"""Heavy tails leave a cell that is far from every component to the discriminant."""
_RIDGE = 0.15
"""As a share of the mean variance. Keeps components from being told apart along axes that hardly vary."""
_PRIOR_MASS = 0.3
"""Each component starts as this much of a cell at the origin, which makes an absent type wide, not impossible."""
_PRIOR_SIZE = 2
"""Cells added to each component's size, so that a rare type stays possible."""
_MOST_AXES = 200
"""Of the discriminant. Without a bound, the work would grow with the cube of the number of types."""
_PART_ENTRIES, _FEWEST_PART_CELLS = 2**16, 500
"""Cells x types of a part of the cells, whose tables stay in the processor's cache."""
_NEGLIGIBLE = 0.01
"""A mixture of less weight changes no call, and is not evaluated."""


@dataclass(frozen=True)
class Components:
    """Student's t distributions of one shape, in coordinates that `whitening` makes round."""

    whitening: Floats
    sums: Floats
    """Types x coordinates: the sum over each type's cells."""
    sizes: Floats

    @staticmethod
    def of(sums: Floats, sizes: Floats, scatter: Floats) -> "Components":
        """Estimate them from each type's share of the cells and their places. `scatter` is ``places.T @ places``."""
        variances, axes = np.linalg.eigh((scatter - (sums.T / sizes) @ sums) / sizes.sum())
        variances = variances.clip(0)
        whitening = (axes / np.sqrt(variances + _RIDGE * variances.sum() / max(len(axes), 1) + TINY**0.5)).astype("f4")
        return Components(whitening, sums @ whitening, sizes)

    def log_odds(self, places: Floats, own: Floats | float, size_exponent: float) -> Floats:
        """Return cells x types evidence. `own` is what a cell gave to each component, which is taken out again."""
        points = places @ self.whitening
        lengths, products = squares(points)[:, None], (self.sums @ points.T).T
        others = np.maximum(self.sizes - own, 0)
        mass = others + _PRIOR_MASS
        to_others = products - own * lengths
        of_others = squares(self.sums) - own * (products + to_others)
        distances = np.maximum(lengths - 2 * to_others / mass + of_others / mass**2, 0)
        widths, n_axes = 1 + 1 / mass, points.shape[1]
        tails = (_DEGREES_OF_FREEDOM + n_axes) * np.log1p(distances / (widths * _DEGREES_OF_FREEDOM))
        return size_exponent * np.log(others + _PRIOR_SIZE) - (tails + n_axes * np.log(widths)) / 2


@dataclass(frozen=True)
class Mixture:
    """The adapted discriminant and the components, as a function of :func:`roots` on the markers."""

    rule: LinearRule
    axes: Floats
    """Markers x coordinates."""
    origin: Floats
    components: Components
    weight: float
    """Of the components, as a multiple of the discriminant."""
    size_exponent: float

    def project(self, block: csr_array) -> tuple[Floats, Floats]:
        """Return the cells' scores by the discriminant, and their places, which have unit length."""
        products, n_types = times(block, np.hstack([self.rule.weights, self.axes])), len(self.rule.offsets)
        return products[:, :n_types] + self.rule.offsets, unit(products[:, n_types:] - self.origin)

    def log_odds(self, scores: Floats, places: Floats, own: Floats | float = 0.0) -> Floats:
        """Return cells x types evidence from both. `own` is a cell's shares, if the components were fitted to it."""
        if self.weight < _NEGLIGIBLE:
            return scores
        density = self.components.log_odds(places, own, self.size_exponent)
        return (scores + self.weight * density) / max(self.weight, 1)


def fit_mixture(
    discriminant: Discriminant, cells: Rows, rng: np.random.Generator, n_threads: int
) -> tuple[Mixture, Floats, Floats, Floats]:
    """Return the mixture, and the scores, places and log-odds of the `cells` that it was fitted to.

    Both adaptations count only as far as the studies differ: within one, the reference draws the better borders.
    """
    parameters, rule = discriminant.parameters, discriminant.rule()
    axes = _axes(cells, rule, discriminant, rng)
    places = times(cells, axes)
    origin = places.mean(axis=0, dtype=np.float64).astype(np.float32)
    places = unit(places - origin)
    scatter = (places.T @ places).astype(np.float64)
    n_parts = min(1 + len(places) * len(rule.offsets) // _PART_ENTRIES, 1 + len(places) // _FEWEST_PART_CELLS)
    parts = [_Part(cells[rows], places[rows], rule) for rows in np.array_split(np.arange(len(places)), n_parts)]
    sizes = _sizes(parts)
    # The squared error of the difference between two usual components' means.
    noise = 2 * axes.shape[1] / float(np.exp(sizes @ np.log(sizes) / len(places)))
    with worker_pool(n_threads) as run:
        for step in range(_ROUNDS):
            sizes = _sizes(parts)
            residuals = sum(run(_Part.marker_sums, parts)) / sizes[:, None] - discriminant.shrunk_means
            weights = presence(sizes, parameters)
            weights /= weights.sum() + _PRIOR_MASS
            drift = discriminant.drift(residuals, sizes, weights)
            need = drift**2 / (drift**2 + parameters.half_drift**2)
            if step:  # Residuals from the first labels would preserve their mistakes.
                rule = discriminant.rule(residuals * np.sqrt(parameters.residual_weight * need * weights)[:, None])
                run(functools.partial(_Part.score, rule=rule), parts)
            gap = float(np.exp(sizes @ np.log1p(rule.nearest_gaps) / len(places)))
            # Components that are too small to be told apart would merge, and make the merged cells seem sure.
            resolution = 1 / (1 + (noise / max(gap - 1, TINY) / parameters.half_noise) ** 2)
            weight = parameters.mixture_weight * need * resolution * gap / (gap + parameters.half_gap)
            for _ in range(1 if weight < _NEGLIGIBLE else _STEPS):
                components = Components.of(np.sum([part.sums for part in parts], axis=0), _sizes(parts), scatter)
                mixture = Mixture(rule, axes, origin, components, weight, parameters.size_exponent)
                run(functools.partial(_Part.assign, mixture=mixture), parts)
    return mixture, np.vstack([part.scores for part in parts]), places, np.vstack([part.log_odds for part in parts])


class _Part:
    """Some of the cells, with the state that expectation-maximisation has reached on them."""

    def __init__(self, cells: Rows, places: Floats, rule: LinearRule) -> None:
        self.cells, self.places = cells, places
        self.score(rule)
        self._share(self.scores / 2)

    def score(self, rule: LinearRule) -> None:
        self.scores = np.asfortranarray(rule.scores(self.cells))  # Type by type, so that numpy's inner loops are long.

    def assign(self, mixture: Mixture) -> None:
        self._share(mixture.log_odds(self.scores, self.places, self.shares))

    def marker_sums(self) -> Floats:
        return transposed_times(self.cells, self.shares).T

    def _share(self, log_odds: Floats) -> None:
        self.log_odds, self.shares = log_odds, bounded_softmax(log_odds)
        self.sums, self.sizes = self.shares.T @ self.places, self.shares.sum(axis=0)


def _sizes(parts: list[_Part]) -> Floats:
    return np.sum([part.sizes for part in parts], axis=0) + TINY


def _axes(cells: Rows, rule: LinearRule, discriminant: Discriminant, rng: np.random.Generator) -> Floats:
    """Return the cells' principal axes, and what these miss of the discriminant, such as a rare type."""
    some = cells[np.arange(0, cells.shape[0], -(-cells.shape[0] // _PCA_CELLS))]
    principal = leading_axes(some, lambda rows: rows - rows.mean(axis=0), discriminant.parameters.n_components, rng)
    missed, lengths, _ = np.linalg.svd(rule.weights - principal @ (principal.T @ rule.weights), full_matrices=False)
    missed = missed[:, significant(lengths, np.linalg.norm(rule.weights))][:, : min(len(rule.offsets) - 1, _MOST_AXES)]
    return np.hstack([principal, discriminant.parameters.discriminant_axes * missed])

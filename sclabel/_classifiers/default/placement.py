"""Placing cells among the landmarks of their type, corrected for the difference between the studies."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.landmarks import Landmarks
from sclabel._classifiers.default.rows import TINY, bounded_softmax, leading_axes, roots, squares
from sclabel._classifiers.spec import rows_by_batch
from sclabel._kernels.sampling import thin_large_types
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Floats, Ints

_N_AXES = 20
_VARIANCE_SHRINKAGE = 0.35
_TEMPERATURE = 3.0
_PURITY_EXPONENT = 4.0
_REACH = 1.5
_SAMPLE_CELLS = 8000
_COMMON_STEPS, _OWN_STEPS = 2, 2
_PRIOR_CELLS = 10


@dataclass(frozen=True)
class Placer:
    """The landmarks in coordinates of expression, in which a cell's noise is about the same in all directions."""

    landmarks: Landmarks
    """Without their genes' values."""
    axes: Floats
    """Genes x coordinates."""
    points: Floats
    """Landmarks x coordinates."""
    log_priors: Floats
    variance: float = 1.0

    @staticmethod
    def of(landmarks: Landmarks, rng: np.random.Generator) -> "Placer":
        """Take the principal axes of the landmarks, on whichever genes they still have."""
        types, sizes = landmarks.types, landmarks.sizes
        lengths = np.sqrt(squares(landmarks.means) + landmarks.variances.sum(axis=1)[types] * (1 - 1 / sizes) + TINY)
        means = (landmarks.means / lengths[:, None]).astype(np.float32)
        pooled = np.bincount(types, sizes / lengths**2) @ landmarks.variances / sizes.sum()
        deviations = np.sqrt(
            (1 - _VARIANCE_SHRINKAGE) * pooled + _VARIANCE_SHRINKAGE * pooled.mean() + TINY, dtype="f4"
        )
        centred = (means - means.mean(axis=0)) / deviations
        axes = np.ascontiguousarray(leading_axes(centred, _N_AXES, rng) / deviations[:, None], dtype=np.float32)
        log_priors = np.log(sizes) + _PURITY_EXPONENT * np.log(landmarks.purity + 0.01)
        return Placer(landmarks.on_genes(np.zeros(len(axes), dtype=bool)), axes, means @ axes, log_priors)

    def weights(self, points: Floats, label: int) -> tuple[Bools, Floats]:
        """Return the landmarks of a type, and the chance for each of its cells to belong to each of them."""
        own = self.landmarks.types == label
        closeness = points @ self.points[own].T - squares(self.points[own]) / 2
        return own, bounded_softmax(closeness / (_TEMPERATURE * self.variance) + self.log_priors[own])

    def residuals(self, points: Floats, labels: Ints) -> Floats:
        """Return how the cells differ from the landmarks that they belong to."""
        residuals = points.copy()
        for label, rows in rows_by_batch(labels).items():
            own, weights = self.weights(points[rows], label)
            residuals[rows] -= weights @ self.points[own]
        return residuals

    def place(self, points: Floats, label: int) -> tuple[Floats, Floats]:
        """Return the places and carried values of cells of one type."""
        (own, weights), marks = self.weights(points, label), self.landmarks
        centres, reach = marks.places[own], _REACH * marks.radii[own]
        places = weights @ centres
        # A mean of two islands may lie in the sea between them. Such a cell goes to the nearest shore.
        distances = np.sqrt(np.maximum(squares(places)[:, None] - 2 * places @ centres.T + squares(centres), TINY))
        cost = np.maximum(distances - reach, 0)
        at = np.argmin(cost, axis=1)
        places += (centres[at] - places) * (cost / distances)[np.arange(len(at)), at][:, None]
        shares = weights @ marks.has_value[own]
        return places, np.where(shares > 0.5, weights @ marks.values[own] / np.maximum(shares, 0.5), np.nan)


def place_cells(
    landmarks: Landmarks, query: Cells, labels: Ints, trusted: Bools, batches: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each cell's place and carried values. The `trusted` cells of each batch show how it differs."""
    query, n_types = query.on("unlogged"), len(landmarks.variances)
    batches = np.unique(batches, return_inverse=True)[1]
    with limit_blas(1):
        placer = Placer.of(landmarks, rng)
        shifts = np.zeros((batches.max() + 1, n_types, placer.axes.shape[1]), np.float32)
        if len(rows := np.flatnonzero(trusted)):
            rows = rows[
                thin_large_types(
                    np.unique((batches * n_types + labels)[rows], return_inverse=True)[1], _SAMPLE_CELLS, rng
                )
            ]
            points = query.take(rows).stack(functools.partial(_points, placer.axes))
            placer, shifts = _adapt(placer, points, labels[rows], batches[rows], shifts)
        return query.stack(functools.partial(_place, placer, shifts), labels, batches)


def _adapt(placer: Placer, points: Floats, labels: Ints, batches: Ints, shifts: Floats) -> tuple[Placer, Floats]:
    """Estimate the shift of each batch and type, and the noise, by expectation-maximisation."""
    sizes = np.zeros((*shifts.shape[:2], 1), np.float32)
    np.add.at(sizes, (batches, labels), 1)
    presence = sizes / (sizes + _PRIOR_CELLS)
    for step in range(_COMMON_STEPS + _OWN_STEPS):
        residuals = placer.residuals(points - shifts[batches, labels], labels) + shifts[batches, labels]
        own = np.zeros_like(shifts)
        np.add.at(own, (batches, labels), residuals)
        own /= np.maximum(sizes, 1)
        common = (presence * own).sum(axis=1, keepdims=True) / (presence.sum(axis=1, keepdims=True) + TINY)
        shifts = common + (step >= _COMMON_STEPS) * presence * (own - common)
        noise = np.square(residuals - own[batches, labels]).sum() / max(
            residuals.size - (sizes > 0).sum() * points.shape[1], 1
        )
        placer = replace(placer, variance=max(float(noise), 1.0))
    return placer, shifts


def _points(axes: Floats, block: csr_array) -> Floats:
    return times(roots(block), axes)


def _place(placer: Placer, shifts: Floats, block: csr_array, labels: Ints, batches: Ints) -> tuple[Floats, Floats]:
    points, marks = _points(placer.axes, block) - shifts[batches, labels], placer.landmarks
    places, values = (
        np.empty((len(points), marks.places.shape[1]), np.float32),
        np.empty((len(points), marks.values.shape[1])),
    )
    for label, rows in rows_by_batch(labels).items():
        places[rows], values[rows] = placer.place(points[rows], label)
    return places, values

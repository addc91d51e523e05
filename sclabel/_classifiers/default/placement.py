"""Placing cells among the landmarks of their type, corrected for the difference between the studies.

``benchmarks/maps.py`` judges the result.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.landmarks import Landmarks
from sclabel._classifiers.default.rows import TINY, bounded_softmax, roots, squares
from sclabel._classifiers.spec import rows_by_batch
from sclabel._kernels.sampling import thin_large_types
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Bools, Floats, Ints

_N_AXES = 15
"""For each type."""
_VARIANCE_SHRINKAGE = 0.1
"""The share of each gene's variance that is replaced by the mean over genes."""
_TEMPERATURE = 5.0
"""Widens the likelihood, so that a cell lies between landmarks rather than on one."""
_PURITY_EXPONENT = 4.0
"""A landmark of stray cells, which lies among another type, draws a cell only on strong evidence."""
_SAMPLE_CELLS = 8000
_CELLS_AT_ONCE = 2000
"""Their table of landmarks stays in the processor's cache."""
_COMMON_STEPS, _OWN_STEPS = 2, 2
"""Of expectation-maximisation: first for the shift that all types share, then for each type's own."""
_PRIOR_CELLS = 10
"""A type of this many query cells takes half of its own shift."""


@dataclass(frozen=True)
class TypeMap:
    """The landmarks of one type, on the axes of expression along which they differ."""

    mean: Floats
    """For each gene."""
    axes: Floats
    """Genes x axes. A cell's noise has a variance of about 1 along each."""
    loadings: Floats
    """Axes x genes: what a step along each axis does to the genes."""
    points: Floats
    """Landmarks x axes."""
    log_priors: Floats
    places: Floats
    radii: Floats
    values: Floats
    has_value: Floats

    @staticmethod
    def all_of(marks: Landmarks) -> list["TypeMap"]:
        """Return one for each type, on whichever genes the landmarks still have."""
        types, sizes = marks.types, marks.sizes
        lengths = np.sqrt(squares(marks.means) + marks.variances.sum(axis=1)[types] * (1 - 1 / sizes) + TINY)
        means, shares = marks.means / lengths[:, None], np.bincount(types, sizes / lengths**2)
        pooled = shares @ marks.variances / sizes.sum()
        deviations = np.sqrt((1 - _VARIANCE_SHRINKAGE) * pooled + _VARIANCE_SHRINKAGE * pooled.mean() + TINY)
        log_priors = np.log(sizes) + _PURITY_EXPONENT * np.log(marks.purity + 0.01)
        found = []
        for label, own in rows_by_batch(types).items():
            n_cells = sizes[own].sum()
            variances = marks.variances[label] * shares[label] / n_cells
            mean = sizes[own] @ means[own] / n_cells
            axes, points = _axes((means[own] - mean) / deviations, (variances / deviations**2).sum() / sizes[own])
            frame = mean, np.ascontiguousarray(axes / deviations[:, None], np.float32), axes.T * deviations, points
            on_map = marks.places[own], marks.radii[own], marks.values[own], marks.has_value[own] * 1.0
            found.append(TypeMap(*frame, log_priors[own], *on_map))
        return found

    def weights(self, points: Floats) -> Floats:
        """Return the chance for each cell to belong to each landmark."""
        return bounded_softmax((points @ self.points.T - squares(self.points) / 2) / _TEMPERATURE + self.log_priors)

    def place(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the cells' places and carried values."""
        weights = self.weights(points)
        places, shares = weights @ self.places, weights @ self.has_value
        # A mean of two islands may lie in the gap between them. Such a cell goes to the nearest edge.
        distances = np.sqrt(
            np.maximum(squares(places)[:, None] - 2 * places @ self.places.T + squares(self.places), TINY)
        )
        beyond = np.maximum(distances - self.radii, 0)
        nearest = np.arange(len(places)), beyond.argmin(axis=1)
        places += (self.places[nearest[1]] - places) * (beyond[nearest] / distances[nearest])[:, None]
        return places, np.where(shares > 0.5, weights @ self.values / np.maximum(shares, 0.5), np.nan)


def _axes(centred: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the principal axes of landmarks, and where on them the landmarks would be without their `noise`.

    The mean of a few cells is noisy, and an axis that is made from it exaggerates it. New cells are not so favoured.
    """
    centring = np.eye(len(noise)) - 1 / len(noise)
    signal, turn = np.linalg.eigh(centred @ centred.T - (centring * noise) @ centring)
    kept = np.flatnonzero(signal > 1e-6 * noise.mean() + TINY)[-_N_AXES:]
    axes = centred.T @ turn[:, kept]
    lengths = np.linalg.norm(axes, axis=0)
    return axes / lengths, turn[:, kept] * signal[kept] / lengths


def place_cells(
    landmarks: Landmarks, query: Cells, labels: Ints, trusted: Bools, batches: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each cell's place and carried values. The `trusted` cells of each batch show how it differs."""
    query, batches = query.on("unlogged"), np.unique(batches, return_inverse=True)[1]
    with limit_blas(1):
        type_maps = TypeMap.all_of(landmarks)
        origins: list[Floats] = [np.tile(own.mean @ own.axes, (batches.max() + 1, 1)) for own in type_maps]
        if len(rows := np.flatnonzero(trusted)):
            strata = np.unique((batches * len(type_maps) + labels)[rows], return_inverse=True)[1]
            rows = rows[thin_large_types(strata, _SAMPLE_CELLS, rng)]
            sample = query.take(rows).sparse(roots)
            for batch, own in rows_by_batch(batches[rows]).items():
                for origin, shift in zip(origins, _shifts(type_maps, sample[own], labels[rows[own]]), strict=True):
                    origin[batch] += shift
        axes = np.vstack([np.pad(own.axes, [(0, 0), (0, _N_AXES - own.axes.shape[1])]) for own in type_maps])
        points = query.stack(functools.partial(_on_own_axes, axes), labels)

        def place(rows: Ints) -> tuple[Floats, Floats]:
            origin = origins[labels[rows[0]]]
            return type_maps[labels[rows[0]]].place(points[rows, : origin.shape[1]] - origin[batches[rows]])

        places = np.empty((len(labels), landmarks.places.shape[1]), np.float32)
        values = np.empty((len(labels), landmarks.values.shape[1]))
        parts = [
            part
            for own in rows_by_batch(labels).values()
            for part in np.split(own, range(_CELLS_AT_ONCE, len(own), _CELLS_AT_ONCE))
        ]
        for part, placed in zip(parts, query.parallel_map(place, parts, "Placing cells"), strict=True):
            places[part], values[part] = placed
        return places, values


def _shifts(type_maps: list[TypeMap], cells: csr_array, labels: Ints) -> list[Floats]:
    """Return how far a batch is shifted along each type's axes.

    Cells are compared with the landmarks that they belong to, not with their type's mean. So a batch that holds only
    the early cells of a type stays where those are.
    """
    present = {label: (type_maps[label], cells[rows]) for label, rows in rows_by_batch(labels).items()}
    points = {label: times(own, part.axes) - part.mean @ part.axes for label, (part, own) in present.items()}
    excess = np.array([own.mean(axis=0) - part.mean for part, own in present.values()])
    presence = np.array([len(own) / (len(own) + _PRIOR_CELLS) for own in points.values()])
    shifts: list[Floats] = [np.zeros(part.axes.shape[1]) for part in type_maps]
    for step in range(_COMMON_STEPS + _OWN_STEPS):
        explained = [
            part.weights(points[label] - shifts[label]).mean(axis=0) @ part.points @ part.loadings
            for label, (part, _) in present.items()
        ]
        residuals = excess - explained
        common = presence @ residuals / presence.sum()
        shifts = [common @ part.axes for part in type_maps]
        if step >= _COMMON_STEPS:
            for label, residual, share in zip(present, residuals, presence, strict=True):
                shifts[label] += share * (residual - common) @ type_maps[label].axes
    return shifts


def _on_own_axes(axes: Floats, block: csr_array, labels: Ints) -> Floats:
    """Return each cell on its type's axes, in one product however many types there are. `axes` stacks all types'."""
    block = roots(block)
    columns = block.indices + np.repeat((labels.astype(np.int32) * block.shape[1]), np.diff(block.indptr))
    return csr_array((block.data, columns, block.indptr), (len(labels), len(axes))) @ axes

"""Summary statistics of a reference, for checking a query's genes and depth against it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.spec import Reference
from sclabel._kernels.group_stats import add_sums, count_detections
from sclabel._kernels.sampling import evenly_spaced
from sclabel._util.typing import Bools, Floats, Ints

N_MARKERS = 20
_CELLS_PER_TYPE, _VALUES_PER_TYPE = 50, 50_000
"""Fewer deep cells tell as much."""


@dataclass(frozen=True)
class Profile:
    """Each gene's detection rate, and each type's best markers."""

    detection: Floats
    """The share of cells that detect each gene; 0 for a bulk reference, so that no cell counts as shallow."""
    markers: Ints
    """Types x ``N_MARKERS`` genes."""

    @staticmethod
    def of(reference: Reference) -> "Profile":
        """Measure a few evenly spaced cells of each type."""
        depth = max(reference.cells.detected()[:, 0].mean(), 1)
        per_type = min(math.ceil(_VALUES_PER_TYPE / depth), _CELLS_PER_TYPE)
        sample = reference.take(evenly_spaced(reference.labels, per_type))
        n_types, n_genes, sizes = len(reference.types), sample.cells.n_genes, np.bincount(sample.labels)
        weights = (reference.sizes / reference.sizes.sum() / sizes)[sample.labels]
        totals = sample.cells.accumulate(_add_block, (n_types + 1, n_genes), sample.labels, weights, costly=True)
        means, detection = np.divide(totals[:-1], sizes[:, None], out=totals[:-1]), totals[-1] * (not reference.bulk)
        # A type's lead over the mean of the others is a multiple of its lead over the mean of all.
        average, n_markers = means.mean(axis=0) * (n_types > 1), min(N_MARKERS, n_genes)
        markers = [np.argpartition(average - own, n_markers - 1)[:n_markers].copy() for own in means]
        return Profile(detection.astype(np.float32), np.array(markers))

    @staticmethod
    def layout(n_types: int, n_genes: int) -> Layout:
        """Declare the fields, for the check of a loaded model."""
        yield Array("detection", float, (n_genes,))
        yield positions("markers", (n_types, None), n_genes)

    def markers_found(self, measured: Bools) -> Ints:
        """Return how many of its markers each type keeps when only the `measured` genes are there."""
        return measured[self.markers].sum(axis=1)


def _add_block(totals: Floats, block: csr_array, labels: Ints, weights: Floats) -> None:
    """Add each cell's values to its type's row, and its weight to the last row for each gene that it detects."""
    add_sums(totals, block, labels)
    totals[-1] += count_detections(block, weights)

"""Summary statistics of a reference, for checking a query's genes and depth against it."""

from dataclasses import dataclass

import numpy as np

from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.spec import Reference
from sclabel._kernels.group_stats import group_stats
from sclabel._kernels.sampling import evenly_spaced
from sclabel._util.typing import Bools, Floats, Ints

N_MARKERS = 20
_CELLS_PER_TYPE = 50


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
        sample = reference.take(evenly_spaced(reference.labels, _CELLS_PER_TYPE))
        stats = group_stats(sample.cells, sample.labels, len(reference.types))
        detection = np.average(stats.detection, axis=0, weights=reference.sizes) * (not reference.bulk)
        others = (stats.means.sum(axis=0) - stats.means) / max(1, len(reference.types) - 1)
        n_markers = min(N_MARKERS, sample.cells.n_genes)
        markers = np.argpartition(others - stats.means, n_markers - 1, axis=1)[:, :n_markers]
        return Profile(detection.astype(np.float32), markers)

    @staticmethod
    def layout(n_types: int, n_genes: int) -> Layout:
        """Declare the fields, for the check of a loaded model."""
        yield Array("detection", float, (n_genes,))
        yield positions("markers", (n_types, None), n_genes)

    def markers_found(self, measured: Bools) -> Ints:
        """Return how many of its markers each type keeps when only the `measured` genes are there."""
        return measured[self.markers].sum(axis=1)

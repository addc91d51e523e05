"""What a model keeps of its examples in place of cells, and the cells that are simulated from it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from sclabel._classifiers.layout import Array, Layout
from sclabel._kernels.group_stats import group_stats
from sclabel._matrix.cells import Cells
from sclabel._util.typing import Bools, Floats, Ints

_STEP = 1 / 16
"""Log values are rounded to this, so that a gene detected in one cell does not reveal that cell's library size."""


class Aggregates(NamedTuple):
    """Each type's marginal distribution of each gene. No covariance between genes is kept."""

    sizes: Ints
    detection: Floats
    """Types x genes: the share of cells that detect the gene."""
    levels: Floats
    """Types x genes: the mean log value in those cells."""
    deviations: Floats
    """Types x genes: its standard deviation in those cells."""

    @staticmethod
    def of(values: csr_array, labels: Ints) -> "Aggregates":
        """Summarise cells x genes log values."""
        stats = group_stats(Cells.of(values), labels, labels.max() + 1)
        seen, sizes = np.where(stats.detection > 0, stats.detection, np.inf), stats.sizes[:, None]
        levels = stats.means / seen
        squares = (stats.variances * (sizes - 1) / sizes + stats.means**2) / seen
        deviations = np.sqrt(np.maximum(squares - levels**2, 0))
        rounded = (np.rint(array / _STEP).astype(np.float32) * _STEP for array in (levels, deviations))
        return Aggregates(stats.sizes, stats.detection.astype(np.float32), *rounded)

    @staticmethod
    def layout(n_types: int, n_genes: int, max_cells: int) -> Layout:
        """Declare the fields as arrays of a state."""
        yield Array("sizes", int, (n_types,), (1, max_cells))
        yield Array("detection", float, (n_types, n_genes), (0, 1))
        yield Array("levels", float, (n_types, n_genes))
        yield Array("deviations", float, (n_types, n_genes), (0, np.inf))

    def on_genes(self, measured: Bools) -> "Aggregates":
        """Return the aggregates of these genes alone."""
        return Aggregates(self.sizes, *(array[:, measured] for array in self[1:]))

    def simulate(self, fewest: int, rng: np.random.Generator) -> tuple[csr_array, Ints]:
        """Return log values and labels for as many cells as each type had, but at least `fewest`."""
        sizes = np.maximum(self.sizes, fewest)
        blocks = []
        for size, detection, level, deviation in zip(sizes, *self[1:], strict=True):
            values = np.maximum(level + deviation * rng.standard_normal((size, len(level)), np.float32), _STEP)
            blocks.append(csr_array(values * (rng.random(values.shape) < detection)))
        return csr_array(vstack(blocks, format="csr")), np.repeat(np.arange(len(sizes)), sizes)

"""Which genes a sample of rows detects."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sclabel._kernels.group_stats import count_detections
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Detections:
    """Rows x genes of ones and zeros. They stay in the blocks that were read, which spares a copy."""

    rows: Ints
    blocks: list[sparse.csr_array]
    totals: Floats
    """The number of rows that detect each gene."""
    n_threads: int

    @staticmethod
    def of(cells: Cells, rows: Ints, max_rows: int | None) -> "Detections":
        """Read the ascending `rows`, in blocks of up to `max_rows`."""
        sample, blocks, totals = cells.take(rows), [], np.zeros(cells.n_genes)
        for block, counts in sample.map(_as_ones, max_rows=max_rows):
            blocks.append(block)
            totals += counts
        # Many small blocks, as runs from a file give, cost more to visit one by one than to join.
        return Detections(rows, blocks if max_rows is None else [sparse.vstack(blocks)], totals, cells.n_threads)

    def joined(self, other: "Detections") -> "Detections":
        """Return both samples as one, with ascending rows."""
        rows, both = np.concatenate([self.rows, other.rows]), sparse.vstack([*self.blocks, *other.blocks])
        return Detections(np.sort(rows), [both[np.argsort(rows)]], self.totals + other.totals, self.n_threads)

    @property
    def depths(self) -> Ints:
        """The number of genes that each row detects."""
        return np.concatenate([np.diff(block.indptr) for block in self.blocks])

    def on_genes(self, genes: Ints) -> sparse.csr_array:
        """Return rows x `genes`."""
        return sparse.vstack(list(parallel_map(lambda block: take_columns(block, genes), self.blocks, self.n_threads)))

    def hits(self, sets: Floats) -> Floats:
        """Return how many genes each row detects of each column of `sets`."""
        return np.vstack([block @ sets for block in self.blocks])

    def totals_of(self, groups: Bools) -> Floats:
        """Return groups x genes totals, for `groups` x rows."""
        parts = np.hsplit(groups.astype(np.float32), np.cumsum([block.shape[0] for block in self.blocks])[:-1])
        return np.sum([part @ block for part, block in zip(parts, self.blocks, strict=True)], axis=0)


def _as_ones(block: sparse.csr_array) -> tuple[sparse.csr_array, Floats]:
    block.data[:] = 1
    return block, count_detections(block)

"""Keeping rows with too few genes from influencing the others, and putting the calls back in their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sclabel._classifiers.spec import SHALLOW_BATCH
from sclabel._inputs.droplets import ENOUGH_GENES
from sclabel._inputs.survey import Block
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.typing import Bools, Ints

_SHALLOW = 0.1
"""A cell is shallow below this share of the usual number of detected genes."""


@dataclass(frozen=True)
class Screened:
    """The rows of a block that a method sees: all but empty droplets, and rows that detect none of its genes."""

    cells: Cells
    rows: Ints
    """Their positions in the data."""
    shallow: Bools
    """Those with too few genes for a name. They get a best guess apart from the others, if there are any."""
    n_genes: int
    usual_depth: float

    @staticmethod
    def of(block: Block, cells: Cells, usual_depth: float | None = None) -> "Screened":
        """Screen the `cells` of a block. Without a reference's `usual_depth`, the block's own cells set it."""
        usual_depth = block.usual_depth if usual_depth is None else usual_depth
        detected = np.column_stack([block.depths, block.depths])
        suspects = np.flatnonzero(~block.droplets & (block.depths < ENOUGH_GENES))
        if len(suspects) and cells.n_genes < block.expression.used.sum():
            detected[suspects] = cells.take(suspects).detected()
        kept = np.flatnonzero(~block.droplets & (detected[:, 0] > 0))
        kept = kept if len(kept) else np.arange(cells.n_cells)
        shallow = too_few_genes(detected[kept], cells.n_genes, usual_depth)
        shallow &= not shallow.all()
        return Screened(cells.take(kept), block.expression.rows[kept], shallow, cells.n_genes, usual_depth)

    @staticmethod
    def without_droplets(block: Block, cells: Cells) -> "Screened":
        """Keep shallow cells among the others, as the originals of the named scorers do."""
        kept = np.flatnonzero(~block.droplets)
        never = np.zeros(len(kept), dtype=bool)
        return Screened(cells.take(kept), block.expression.rows[kept], never, cells.n_genes, block.usual_depth)

    def batches(self, batches: Ints | None) -> Ints | None:
        """Return each row's entry of the data's `batches`, with the shallow rows as one more batch."""
        own = None if batches is None else batches[self.rows]
        if not self.shallow.any():
            return own
        return np.where(self.shallow, SHALLOW_BATCH, 0 if own is None else own)


def fewest_genes(n_genes: int) -> int:
    """Return how many of `n_genes` a row must detect to count as a cell at all."""
    return int(np.clip(n_genes // 100, 1, 10))


def too_few_genes(detected: Ints, n_genes: int, usual: float) -> Bools:
    """Flag nearly empty cells, and those far shallower than `usual`. `detected` is from ``Cells.detected``."""
    in_use, in_all = detected.T
    return (in_use < fewest_genes(n_genes)) | ((in_use < _SHALLOW * usual) & (in_all < ENOUGH_GENES))


def unnamed_rows(screened: Sequence[Screened], n_rows: int) -> Bools:
    """Flag all rows of the data that have too few genes. After a method's pass over the cells, this reads nothing."""
    too_few = np.ones(n_rows, dtype=bool)
    for part in screened:
        too_few[part.rows] = too_few_genes(part.cells.detected(), part.n_genes, part.usual_depth)
    return too_few


def without_empty(calls: Calls, cells: Cells) -> Calls:
    """Remove the best type of cells that have no gene in use, since any method's choice for them is arbitrary."""
    return replace(calls, best=np.where(cells.detected()[:, 0] == 0, NO_TYPE, calls.best))


def in_rows(parts: Sequence[tuple[Ints, Calls]], n_rows: int) -> Calls:
    """Put each part's calls in its ascending rows. Other rows score 0 and have no best type; earlier parts win."""
    rows, calls = parts[0]
    return calls if len(rows) == n_rows else Calls.placed(parts, n_rows)

"""AUCell (Aibar et al. 2017): the area under the curve of markers recovered among a row's top genes."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import row_levels
from sclabel._matrix.cells import Cells
from sclabel._scorers.spec import BlockScorer, GeneSets, ReplicateScorer, RowScorer
from sclabel._util.options import check_count
from sclabel._util.typing import Floats, Ints

_TOP_SHARE = 0.05
"""Of all genes: the original's default for the end of the curve."""
_RESOLUTION = 2.0**-30
"""Credits are multiples of this, so that their sums are exact and equal sets tie in any order of the genes."""


@dataclass(frozen=True, kw_only=True)
class AUCell(RowScorer):
    """AUCell. :func:`sclabel.tl.aucell` describes the options."""

    name = "aucell"

    max_rank: int | None = None

    def __post_init__(self) -> None:
        if self.max_rank is not None:
            check_count("max_rank", self.max_rank, 2)

    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Give each marker a credit for how far it ranks ahead of the end; divide by the most that a set can get."""
        end = self.max_rank or max(2, math.ceil(_TOP_SHARE * rows.n_genes))
        if end > rows.n_genes:
            raise ValueError(f"max_rank={end} is more than the {rows.n_genes:,} genes there are to rank.")
        members = sets.members(rows.n_genes).sign()
        sizes = np.diff(members.indptr)
        most = np.where((sizes > 0) & (sizes < rows.n_genes), _credit_up_to(sizes, end), np.nan)
        return functools.partial(_areas, end, members.T.tocsr(), sizes, most)

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Score a batch as one list of sets."""
        return lambda replicates, rng: replicates.unstack(self.score(rows, replicates.stacked(), rng).values)


def _areas(end: int, sets_of_gene: csr_array, sizes: Ints, most: Floats, block: csr_array) -> tuple[Floats]:
    levels = row_levels(block, with_zeros=True)
    credits = _mean_credit(levels.n_higher(), levels.counts, end)
    of_zero = np.where(levels.zero < 0, 0, credits[levels.indptr[:-1] + levels.zero])
    beyond_zero = credits - np.repeat(of_zero, np.diff(levels.indptr))
    return ((levels.set_sums(beyond_zero, block, sets_of_gene) + np.outer(of_zero, sizes)) / most,)


def _mean_credit(n_higher: Ints, ties: Ints, end: int) -> Floats:
    """Return the mean credit of the `ties` places after `n_higher`: what breaking ties at random gives on average."""
    credits, early = np.zeros(len(ties)), np.flatnonzero(n_higher < end)
    total = _credit_up_to(n_higher[early] + ties[early], end) - _credit_up_to(n_higher[early], end)
    credits[early] = np.rint(total / (ties[early] * _RESOLUTION)) * _RESOLUTION
    return credits


def _credit_up_to(ranks: Floats | Ints, end: int) -> Floats:
    """Return the sum of max(0, end - r) over r from 1 to each rank."""
    counted = np.minimum(ranks, end)
    return counted * (end - (counted + 1) / 2)

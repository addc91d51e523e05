"""AUCell (Aibar et al. 2017): the area under the curve of markers recovered among a row's top genes."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import rank_rows
from sclabel._kernels.sparse_rows import times_sparse
from sclabel._matrix.cells import Cells
from sclabel._scorers.listed_genes import block_rows
from sclabel._scorers.spec import GeneSets, ReplicateScorer, Scorer, Scores
from sclabel._util.options import check_count
from sclabel._util.typing import Floats, Ints

_TOP_SHARE = 0.05
"""Of all genes: the original's default for the end of the curve."""
_RESOLUTION = 2.0**-30
"""Credits are multiples of this, so that their sums are exact and equal sets tie in any order of the genes."""


@dataclass(frozen=True, kw_only=True)
class AUCell(Scorer):
    """AUCell. :func:`sclabel.tl.aucell` describes the options."""

    name = "aucell"

    max_rank: int | None = None

    def __post_init__(self) -> None:
        if self.max_rank is not None:
            check_count("max_rank", self.max_rank, 2)

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Give each marker a credit for how far it ranks ahead of the end; divide by the most that a set can get."""
        end = self.max_rank or max(2, math.ceil(_TOP_SHARE * rows.n_genes))
        if end > rows.n_genes:
            raise ValueError(f"max_rank={end} is more than the {rows.n_genes:,} genes there are to rank.")
        members = sets.members(rows.n_genes).sign()
        sizes = np.diff(members.indptr)
        work = functools.partial(_sum_credits, end, members.T.tocsr(), sizes)
        areas = rows.stack(work, max_rows=block_rows(sets.n_sets))
        areas /= np.where((sizes > 0) & (sizes < rows.n_genes), _credit_up_to(sizes, end), np.nan)
        return Scores(areas)

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Score a batch as one list of sets."""
        return lambda replicates, rng: replicates.unstack(self.score(rows, replicates.stacked(), rng).values)


def _sum_credits(end: int, sets_of_gene: csr_array, sizes: Ints, block: csr_array) -> Floats:
    n_genes = block.shape[1]
    ranks = rank_rows(block, count_ties=True)
    of_zero = _mean_credit(n_genes + 1 - ranks.zero, np.maximum(n_genes - np.diff(block.indptr), 1), end)
    hits = np.flatnonzero((np.diff(sets_of_gene.indptr) > 0).take(block.indices))
    starts = np.searchsorted(hits, block.indptr)
    credits = _mean_credit(n_genes + 1 - ranks.stored[hits], ranks.ties[hits], end)
    credits -= np.repeat(of_zero, np.diff(starts))
    beyond_zero = csr_array((credits, block.indices[hits], starts), block.shape)
    return times_sparse(beyond_zero, sets_of_gene) + np.outer(of_zero, sizes)


def _mean_credit(ranks: Floats, ties: Ints, end: int) -> Floats:
    """Return the mean credit of the `ties` places around each rank: what breaking ties at random gives on average."""
    last = ranks + (ties - 1) / 2
    return np.rint((_credit_up_to(last, end) - _credit_up_to(last - ties, end)) / (ties * _RESOLUTION)) * _RESOLUTION


def _credit_up_to(ranks: Floats | Ints, end: int) -> Floats:
    """Return the sum of max(0, end - r) over r from 1 to each rank."""
    counted = np.minimum(ranks, end)
    return counted * (end - (counted + 1) / 2)

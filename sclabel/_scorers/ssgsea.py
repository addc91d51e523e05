"""Single-sample gene set enrichment analysis (Barbie et al. 2009), as R's GSVA package computes it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.gene_order import GeneOrder
from sclabel._kernels.ranks import rank_rows
from sclabel._matrix.cells import Cells
from sclabel._scorers.listed_genes import MAX_EXPONENT, listed_members
from sclabel._scorers.spec import GeneSets, Replicates, ReplicateScorer, Scorer, Scores, block_rows
from sclabel._util.options import check_choice, check_range
from sclabel._util.typing import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class SsGSEA(Scorer):
    """Single-sample GSEA. :func:`sclabel.tl.ssgsea` describes the options."""

    name = "ssgsea"
    ties_follow_gene_order = True

    alpha: float = 0.25
    normalize: bool = True

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, 0, MAX_EXPONENT)
        check_choice("normalize", self.normalize, (True, False))

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score each row on its own, then bring all scores to a range of 1."""
        return Scores(self._normalised(self._areas(rows, sets)))

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Score a batch as one list of sets, and normalise each replicate by its own range."""
        return functools.partial(self._score_replicates, rows)

    def _score_replicates(self, rows: Cells, replicates: Replicates, rng: np.random.Generator) -> Floats:
        return self._normalised(replicates.unstack(self._areas(rows, replicates.stacked())))

    def _areas(self, rows: Cells, sets: GeneSets) -> Floats:
        listed, members = listed_members(sets, rows.n_genes)
        powers = np.arange(rows.n_genes + 1.0) ** self.alpha
        work = functools.partial(_score_block, GeneOrder(np.zeros(rows.n_genes)), powers, listed, members)
        return rows.stack(work, max_rows=block_rows(max(members.shape)))

    def _normalised(self, areas: Floats) -> Floats:
        """Divide the last two axes by their range, in place, unless all their scores are equal."""
        if self.normalize:
            highest, lowest = (end.reduce(areas, axis=(-2, -1), keepdims=True) for end in (np.fmax, np.fmin))
            areas /= np.where(highest > lowest, highest - lowest, 1)
        return areas


def _score_block(order: GeneOrder, powers: Floats, listed: Ints, members: csr_array, block: csr_array) -> Floats:
    """Return the area under each walk. A step counts once for every place from its own to the last."""
    n_genes = block.shape[1]
    places_left = np.subtract(n_genes + 1.0, order.positions(block, listed).T, order="C")
    weights = _weights(block, powers, listed)
    with np.errstate(invalid="ignore", divide="ignore"):
        rises = (members @ (weights * places_left)) / (members @ weights)
        falls = (n_genes * (n_genes + 1) / 2 - members @ places_left) / (n_genes - members.sum(axis=1))[:, None]
    return (rises - falls).T


def _weights(block: csr_array, powers: Floats, listed: Ints) -> Floats:
    """Return listed genes x rows: the power of each average rank, which R first cuts to a whole number."""
    ranks = rank_rows(block)
    weights = np.tile(powers[ranks.zero.astype(np.intp)], (len(listed), 1))
    hits = csr_array((ranks.stored, block.indices, block.indptr), shape=block.shape)[:, listed].tocoo()
    weights[hits.col, hits.row] = powers[hits.data.astype(np.intp)]
    return weights

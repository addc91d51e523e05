"""Over-representation analysis: whether more of a set is among a row's highest genes than by chance."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.hypergeometric import log_best_cutoff_tail, log_upper_tail
from sclabel._kernels.ranks import rank_rows, row_levels
from sclabel._kernels.sparse_rows import times_sparse
from sclabel._matrix.cells import Cells
from sclabel._scorers.listed_genes import listed_members
from sclabel._scorers.significance import Universe, check_universe, minus_log10, pvalue_and_fdr, within
from sclabel._scorers.spec import BlockScorer, GeneSets, Replicates, ReplicateScorer, RowScorer
from sclabel._util.options import check_choice, check_count, check_range
from sclabel._util.typing import Floats, Ints

_TOP_PERCENT = 5
"""Of all genes, selected by default. The paper does not give its cut-off."""


@dataclass(frozen=True, kw_only=True)
class ORA(RowScorer):
    """Over-representation analysis. :func:`sclabel.tl.ora` describes the options."""

    name = "ora"
    detail_names = ("pvalue", "fdr", "overlap", "n_selected")

    cutoff: float | Literal["auto"] | None = None
    n_top: int | None = None
    universe: Universe = "measured"

    def __post_init__(self) -> None:
        check_universe(self.universe)
        if isinstance(self.cutoff, str):
            check_choice("cutoff", self.cutoff, ["auto"])
        elif self.cutoff is not None:
            check_range("cutoff", self.cutoff, 0, above=True)
        if self.n_top is not None:
            check_count("n_top", self.n_top)
            if self.cutoff is not None:
                raise ValueError(f"cutoff={self.cutoff!r} and n_top={self.n_top} both choose the genes. Give one.")

    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Score -log10 p of the overlap of each set with the row's selected genes."""
        return functools.partial(self._score_block, *within(self.universe, sets, rows.n_genes))

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Select each row's genes once."""
        selected = self._select(rows.sparse())
        selected.eliminate_zeros()

        def score_sets(subset: GeneSets) -> Floats:
            return minus_log10(self._test(selected, *within(self.universe, subset, rows.n_genes))[0])

        def score_batch(replicates: Replicates, rng: np.random.Generator) -> Floats:
            if self.universe == "measured":
                return replicates.unstack(score_sets(replicates.stacked()))
            if self.cutoff == "auto":
                return np.array([score_sets(replicates.one(at)) for at in range(len(replicates))])
            return replicates.unstack(minus_log10(_test_in_own_universes(selected, replicates)))

        return score_batch

    def _score_block(self, columns: Ints, members: csr_array, block: csr_array) -> tuple[Any, ...]:
        log_pvalues, overlap, n_selected = self._test(self._select(block), columns, members)
        return minus_log10(log_pvalues), *pvalue_and_fdr(log_pvalues), overlap, n_selected

    def _select(self, block: csr_array) -> csr_array:
        """Return 1 for each selected value and a stored 0 for the others or, for "auto", the positive values."""
        if self.cutoff == "auto":
            return block.maximum(0)
        if self.cutoff is not None:
            return csr_array(((block.data >= self.cutoff).astype(float), block.indices, block.indptr), block.shape)
        n_top = self.n_top or math.ceil(block.shape[1] * _TOP_PERCENT / 100)
        levels = row_levels(block, with_zeros=False)
        return levels.spread((levels.values > 0) & (levels.n_higher() < n_top), block)

    def _test(self, selected: csr_array, columns: Ints, members: csr_array) -> tuple[Floats, Ints, Ints]:
        """Return rows x sets: ln p, the set's selected genes, and all selected genes of the universe."""
        if len(columns) < selected.shape[1]:
            selected = selected[:, columns]
        sizes = np.diff(members.indptr)
        if self.cutoff == "auto":
            log_pvalues, overlap, n_selected = log_best_cutoff_tail(_depths(selected), members)
        else:
            overlap = _overlap(selected, members)
            n_selected = np.broadcast_to(selected.sum(axis=1).astype(np.int32)[:, None], overlap.shape)
            log_pvalues = log_upper_tail(overlap, len(columns), sizes, n_selected)
        return _where_defined(log_pvalues, sizes, len(columns)), overlap, n_selected


def _depths(selected: csr_array) -> csr_array:
    """Replace each positive value by the number in its row that are at least as high."""
    ranks = rank_rows(selected, count_ties=True)
    depths = selected.shape[1] - ranks.stored + (ranks.ties + 1) / 2
    return csr_array((depths.astype(np.int64), selected.indices, selected.indptr), shape=selected.shape)


def _overlap(selected: csr_array, members: csr_array) -> Ints:
    return times_sparse(selected, members.T.tocsr()).astype(np.int32)


def _where_defined(log_pvalues: Floats, sizes: Ints, n_universe: Ints | int) -> Floats:
    return np.where((sizes > 0) & (sizes < n_universe), log_pvalues, np.nan)


def _test_in_own_universes(selected: csr_array, replicates: Replicates) -> Floats:
    """Return ln p for rows x stacked sets, each replicate's universe being the genes of its own sets."""
    columns, members = listed_members(replicates.stacked(), selected.shape[1])
    selected, sizes = selected[:, columns], np.diff(members.indptr)
    replicate = np.arange(len(sizes)) // replicates.sets.n_sets
    entries = (members.data, (np.repeat(replicate, sizes), members.indices))
    universes = csr_array(entries, shape=(len(replicates), len(columns))).sign()
    n_universe, n_selected = np.diff(universes.indptr)[replicate], _overlap(selected, universes)[:, replicate]
    return _where_defined(log_upper_tail(_overlap(selected, members), n_universe, sizes, n_selected), sizes, n_universe)

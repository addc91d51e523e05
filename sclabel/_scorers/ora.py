"""Over-representation analysis: whether more of a set is among a row's highest genes than by chance."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._kernels.hypergeometric import log_best_cutoff_tail, log_upper_tail
from sclabel._kernels.ranks import Levels, rank_rows, row_levels
from sclabel._matrix.cells import Cells
from sclabel._scorers.significance import Universe, check_universe, minus_log10, within
from sclabel._scorers.spec import BlockScorer, GeneSets, Replicates, ReplicateScorer, RowScorer, Scores
from sclabel._util.options import check_choice, check_count, check_range
from sclabel._util.typing import Bools, Floats, Ints

_TOP_PERCENT = 5
"""Of all genes, selected by default. The paper does not give its cut-off."""

_Tested = tuple[Floats, Ints, Ints]
"""Each row's scores, each set's selected genes, and all selected genes of the universe."""


@dataclass(frozen=True)
class _Selected:
    """The genes of a block's rows that count as their highest."""

    block: csr_array
    levels: Levels
    chosen: Bools
    """For each level."""

    def overlap(self, sets_of_gene: csr_array) -> Ints:
        return self.levels.set_sums(self.chosen, self.block, sets_of_gene).astype(np.int32)

    def counts(self) -> Ints:
        running = np.append(0, np.cumsum(self.levels.counts * self.chosen))
        return np.diff(running[self.levels.indptr]).astype(np.int32)


@dataclass(frozen=True)
class _Test:
    """Fisher's test of each set, at one cut-off for each row."""

    sets_of_gene: csr_array
    sizes: Ints
    universe: csr_array | None
    """All genes x 1, or None if all are in it."""

    @staticmethod
    def of(columns: Ints, members: csr_array, n_genes: int) -> "_Test":
        on_genes = csr_array((members.data, columns[members.indices], members.indptr), (members.shape[0], n_genes))
        universe = None if len(columns) == n_genes else csr_array(np.bincount(columns, minlength=n_genes)[:, None])
        return _Test(on_genes.T.tocsr(), np.diff(members.indptr), universe)

    def run(self, selected: _Selected) -> _Tested:
        overlap = selected.overlap(self.sets_of_gene)
        if self.universe is None:
            n_universe, n_selected = selected.block.shape[1], selected.counts()[:, None]
        else:
            n_universe, n_selected = self.universe.nnz, selected.overlap(self.universe)
        log_pvalues = log_upper_tail(overlap, n_universe, self.sizes, n_selected)
        return _scores(log_pvalues, self.sizes, n_universe), _narrowed(overlap, self.sizes), n_selected


@dataclass(frozen=True, kw_only=True)
class ORA(RowScorer):
    """Over-representation analysis. :func:`sclabel.tl.ora` describes the options."""

    name = "ora"
    detail_names = ("overlap", "n_selected")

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
        columns, members = within(self.universe, sets, rows.n_genes)
        if self.cutoff == "auto":
            return functools.partial(_score_at_best_cutoff, columns, members)
        return functools.partial(self._score_block, _Test.of(columns, members, rows.n_genes))

    def finish(self, values: Floats, *details: NDArray[Any]) -> Scores:
        """Give every set its row's number of selected genes, as a view that takes no memory."""
        return super().finish(values, *(np.broadcast_to(counts, values.shape) for counts in details))

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Select each row's genes once."""
        block = rows.sparse()
        selected = None if self.cutoff == "auto" else self._select(block)

        def score_sets(subset: GeneSets) -> Floats:
            columns, members = within(self.universe, subset, rows.n_genes)
            if selected is None:
                return _score_at_best_cutoff(columns, members, block)[0]
            return _Test.of(columns, members, rows.n_genes).run(selected)[0]

        def score_batch(replicates: Replicates, rng: np.random.Generator) -> Floats:
            if self.universe == "measured":
                return replicates.unstack(score_sets(replicates.stacked()))
            if selected is None:
                return np.array([score_sets(replicates.one(at)) for at in range(len(replicates))])
            return replicates.unstack(_score_in_own_universes(selected, replicates))

        return score_batch

    def _score_block(self, test: _Test, block: csr_array) -> _Tested:
        return test.run(self._select(block))

    def _select(self, block: csr_array) -> _Selected:
        levels = row_levels(block, with_zeros=False)
        if self.cutoff is not None:
            return _Selected(block, levels, levels.values >= float(self.cutoff))
        n_top = self.n_top or math.ceil(block.shape[1] * _TOP_PERCENT / 100)
        return _Selected(block, levels, (levels.values > 0) & (levels.n_higher() < n_top))


def _score_at_best_cutoff(columns: Ints, members: csr_array, block: csr_array) -> _Tested:
    positive, sizes = block.maximum(0), np.diff(members.indptr)
    depths = _depths(positive if len(columns) == block.shape[1] else positive[:, columns])
    log_pvalues, overlap, n_selected = log_best_cutoff_tail(depths, members)
    return _scores(log_pvalues, sizes, len(columns)), _narrowed(overlap, sizes), n_selected


def _depths(selected: csr_array) -> csr_array:
    """Replace each positive value by the number in its row that are at least as high."""
    ranks = rank_rows(selected, count_ties=True)
    depths = selected.shape[1] - ranks.stored + (ranks.ties + 1) / 2
    return csr_array((depths.astype(np.int64), selected.indices, selected.indptr), shape=selected.shape)


def _scores(log_pvalues: Floats, sizes: Ints, n_universe: Ints | int) -> Floats:
    return np.where((sizes > 0) & (sizes < n_universe), minus_log10(log_pvalues), np.nan)


def _narrowed(overlap: Ints, sizes: Ints) -> Ints:
    return overlap.astype(np.min_scalar_type(sizes.max()))


def _score_in_own_universes(selected: _Selected, replicates: Replicates) -> Floats:
    """Return rows x stacked sets, each replicate's universe being the genes of its own sets."""
    members = replicates.stacked().members(selected.block.shape[1])
    sizes = np.diff(members.indptr)
    replicate = np.arange(len(sizes)) // replicates.sets.n_sets
    entries = (members.data, (np.repeat(replicate, sizes), members.indices))
    universes = csr_array(entries, shape=(len(replicates), members.shape[1]))
    n_universe, n_selected = np.diff(universes.indptr)[replicate], selected.overlap(universes.T.tocsr())[:, replicate]
    log_pvalues = log_upper_tail(selected.overlap(members.T.tocsr()), n_universe, sizes, n_selected)
    return _scores(log_pvalues, sizes, n_universe)

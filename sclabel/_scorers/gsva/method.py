"""Gene set variation analysis (Hänzelmann, Castelo and Guinney 2013)."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csc_array, csr_array

from sclabel._kernels.gene_order import GeneOrder
from sclabel._kernels.ranks import Levels
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._scorers.gsva import kernel_cdf
from sclabel._scorers.gsva.gene_tables import GeneTables, tabulate
from sclabel._scorers.gsva.running_sum import farther_extreme, walk_extremes
from sclabel._scorers.listed_genes import MAX_EXPONENT, listed_members
from sclabel._scorers.spec import BlockScorer, GeneSets, Replicates, ReplicateScorer, RowScorer, block_rows
from sclabel._util.messages import notify, quoted, warn
from sclabel._util.options import check_choice, check_range
from sclabel._util.typing import Bools, Floats, Ints

_CONSTANT = 1e-10
"""R drops genes whose standard deviation is below this."""
_BANDWIDTH = 1 / 4
"""Of the Gaussian kernel, in standard deviations of the gene."""


@dataclass(frozen=True)
class _Ranking:
    """What all rows share: each varying gene's statistic, and the order of the genes where they are zero."""

    tables: GeneTables
    order: GeneOrder
    listed: Ints
    """The varying genes that are in a set, counted among the varying ones."""


@dataclass(frozen=True, kw_only=True)
class GSVA(RowScorer):
    """Gene set variation analysis. :func:`sclabel.tl.gsva` describes the options."""

    name = "gsva"
    relative = True
    ties_follow_gene_order = True

    kernel: Literal["gaussian", "poisson", "none"] = "gaussian"
    tau: float = 1.0
    max_diff: bool = True
    abs_ranking: bool = False
    sparse: bool = False

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ("gaussian", "poisson", "none"))
        check_range("tau", self.tau, 0, MAX_EXPONENT)
        for option in ("max_diff", "abs_ranking", "sparse"):
            check_choice(option, getattr(self, option), (True, False))

    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Fit each gene's distribution over all rows, which can then be streamed through the walk."""
        ranking, members = self._fit(rows, sets)
        return functools.partial(self._score_block, ranking, members.tocsc())

    def rows_at_once(self, rows: Cells, sets: GeneSets) -> int:
        """Share even a few clusters among the threads, as a row is much work."""
        return min(block_rows(max(sets.weights.shape)), -(-rows.n_cells // rows.n_threads))

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Rank once: the genes' places do not depend on the sets."""
        ranking, _ = self._fit(rows, sets)
        varying = ranking.tables.genes
        placed = rows.stack(functools.partial(self._place, ranking))

        def score_all(replicates: Replicates, rng: np.random.Generator) -> Floats:
            members = replicates.stacked().members(rows.n_genes)[:, varying[ranking.listed]]
            return replicates.unstack(self._enrichment(*placed, members.tocsc(), len(varying)))

        return score_all

    def _fit(self, rows: Cells, sets: GeneSets) -> tuple[_Ranking, csr_array]:
        """Return the ranking, and sets x its listed genes."""
        tables = tabulate(rows, self._statistic, with_zeros=not self.sparse)
        n_varying = len(tables.genes)
        columns, members = listed_members(sets, rows.n_genes)
        varies = np.isin(columns, tables.genes)
        self._check(rows, n_varying, columns[~varies])
        if self.sparse:  # Below every estimate, and the later gene first.
            at_zero = np.arange(-n_varying, 0.0)
        else:
            at_zero = tables.look_up(np.arange(n_varying), np.zeros(n_varying))
        listed = np.searchsorted(tables.genes, columns[varies])
        return _Ranking(tables, GeneOrder(at_zero, listed), listed), members[:, varies]

    def _check(self, rows: Cells, n_varying: int, constant_markers: Ints) -> None:
        where = "where they are not zero" if self.sparse else "between rows"
        if n_varying < 2:
            raise ValueError(
                f"GSVA ranks the genes that vary {where}, and only {n_varying} of {rows.n_genes:,} do. "
                "Score more cells or clusters together, or use a method that scores each alone, such as 'ucell'."
            )
        if len(constant_markers):
            notify(f"GSVA leaves out markers that do not vary {where}: {quoted(rows.genes[constant_markers])}.")
        if rows.n_cells == 2:
            warn("With two rows, GSVA sees only which is higher in each gene. Score more together, or use 'ucell'.")

    def _statistic(self, genes: csr_array | None, levels: Levels) -> tuple[Floats, Bools]:
        deviations = kernel_cdf.deviations(levels)
        varies = deviations >= _CONSTANT
        if self.kernel == "gaussian":
            shares = kernel_cdf.gaussian_cdf(genes, levels, varies * deviations * _BANDWIDTH)
        elif self.kernel == "poisson":
            _check_counts(levels.values)
            shares = kernel_cdf.poisson_cdf(genes, levels)
        else:
            shares = kernel_cdf.empirical_cdf(levels)
        return shares if self.sparse else kernel_cdf.log_odds(shares), varies

    def _place(self, ranking: _Ranking, block: csr_array) -> tuple[Ints, Ints, Floats]:
        """Return rows x listed genes, from the top: the genes, their positions, and their weights in the walk."""
        if len(ranking.tables.genes) < block.shape[1]:
            block = take_columns(block, ranking.tables.genes)
        statistics = ranking.tables.look_up(block.indices, block.data)
        block = csr_array((statistics, block.indices, block.indptr), block.shape)
        order, positions = ranking.order.ranked(block)
        n_genes = block.shape[1]
        if not self.sparse:
            return order, positions, (abs(n_genes / 2 + 1 - np.arange(n_genes + 1)) ** self.tau).take(positions)
        n_stored = np.diff(block.indptr)[:, None]
        distances = np.where(positions <= n_stored, (n_stored + 3) / 2 - positions, (n_stored - 1) / 2)
        return order, positions, abs(np.where(n_stored < n_genes, distances, n_genes / 2 + 1 - positions)) ** self.tau

    def _enrichment(self, order: Ints, positions: Ints, weights: Floats, members: csc_array, n_genes: int) -> Floats:
        high, low = walk_extremes(order, positions, weights, members, n_genes)
        if not self.max_diff:
            return farther_extreme(high, low)
        return high - low if self.abs_ranking else high + low

    def _score_block(self, ranking: _Ranking, members: csc_array, block: csr_array) -> tuple[Floats]:
        return (self._enrichment(*self._place(ranking, block), members, len(ranking.tables.genes)),)


def _check_counts(values: Floats) -> None:
    if values.min() < 0 or values.max() > kernel_cdf.LARGEST_COUNT:
        seen = values.min() if values.min() < 0 else values.max()
        raise ValueError(
            f"kernel='poisson' needs counts from 0 to {kernel_cdf.LARGEST_COUNT:g}, and the matrix holds {seen:g}. "
            "Pass layer= to use counts, or use kernel='gaussian'."
        )

"""UCell (Andreatta and Carmona 2021): the Mann-Whitney statistic of a set's ranks within a row."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, vstack

from sclabel._kernels.ranks import row_levels
from sclabel._matrix.cells import Cells
from sclabel._scorers.spec import BlockScorer, GeneSets, ReplicateScorer, RowScorer, block_rows
from sclabel._util.messages import warn
from sclabel._util.options import check_choice, check_count, check_range
from sclabel._util.typing import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class UCell(RowScorer):
    """UCell. :func:`sclabel.tl.ucell` describes the options."""

    name = "ucell"
    uses_negative = True

    max_rank: int = 1500
    negative_weight: float = 1.0
    missing_genes: Literal["impute", "skip"] = "impute"

    def __post_init__(self) -> None:
        check_count("max_rank", self.max_rank, 2)
        check_range("negative_weight", self.negative_weight, 0, float(np.finfo(np.float32).max))
        check_choice("missing_genes", self.missing_genes, ("impute", "skip"))

    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Score the positive and the negative markers as two sets, and subtract."""
        self._warn_of_long_sets(rows, sets)
        return self._block_scorer(rows, sets)

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Score a batch as one list of sets."""
        self._warn_of_long_sets(rows, sets)
        return lambda replicates, rng: replicates.unstack(self._values(rows, replicates.stacked()))

    def _values(self, rows: Cells, sets: GeneSets) -> Floats:
        return rows.stack(self._block_scorer(rows, sets), max_rows=block_rows(sets.n_sets))[0]

    def _block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        members, sizes = self._members(rows, sets)
        most = np.where(sizes > self.max_rank, np.nan, np.maximum(sizes * (self.max_rank - (sizes + 1) / 2), 1))
        n_measured = np.diff(members.indptr)[: sets.n_sets]
        most[0, (n_measured == 0) | (n_measured == rows.n_genes)] = np.nan
        return functools.partial(self._score_block, members.T.tocsr(), most)

    def _members(self, rows: Cells, sets: GeneSets) -> tuple[csr_array, Ints]:
        """Return the positive sets and then the negative ones, by the matrix's columns, and their 2 x sets sizes."""
        members = vstack([sets.members(rows.n_genes, negative=negative) for negative in (False, True)], format="csr")
        members.data[:] = 1
        if self.missing_genes == "skip":
            return members, np.diff(members.indptr).reshape(2, -1)
        return members, np.array([(sets.weights > 0).sum(axis=1), (sets.weights < 0).sum(axis=1)])

    def _score_block(self, sets_of_gene: csr_array, most: Floats, block: csr_array) -> tuple[Floats]:
        levels = row_levels(block, with_zeros=True)
        leads = np.maximum(self.max_rank - levels.n_higher() - (levels.counts + 1) / 2, 0)  # Ranks ahead of the cap.
        shares = levels.set_sums(leads, block, sets_of_gene).reshape(-1, *most.shape) / most
        return (np.maximum(shares[:, 0] - self.negative_weight * shares[:, 1], 0),)

    def _warn_of_long_sets(self, rows: Cells, sets: GeneSets) -> None:
        sizes = self._members(rows, sets)[1].max(axis=0)
        if sizes.max() > self.max_rank:
            warn(
                f"UCell cannot score a set of more than max_rank={self.max_rank} genes, which leaves "
                f"{np.count_nonzero(sizes > self.max_rank)} with missing scores. Pass max_rank={sizes.max()} or more."
            )

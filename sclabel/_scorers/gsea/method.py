"""Preranked GSEA (Subramanian et al. 2005): whether a set is enriched at the top of a row's ranking."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._scorers.gsea.null import enrichment
from sclabel._scorers.listed_genes import MAX_EXPONENT
from sclabel._scorers.significance import Universe, check_universe, minus_log10, pvalue_and_fdr, within
from sclabel._scorers.spec import GeneSets, Replicates, ReplicateScorer, Scorer, Scores
from sclabel._util.limits import require_memory
from sclabel._util.options import check_count, check_range
from sclabel._util.typing import Floats, Ints

_BLOCK_ROWS = 16
"""Rows that share one draw of the random sets; few enough that the clusters of one study fill two threads."""


@dataclass(frozen=True, kw_only=True)
class GSEA(Scorer):
    """Preranked GSEA. :func:`sclabel.tl.gsea` describes the options."""

    name = "gsea"

    weight: float = 1.0
    weigh_zeros: bool = True
    universe: Universe = "measured"
    n_permutations: int = 1_000
    min_pvalue: float | None = 1e-50

    def __post_init__(self) -> None:
        check_range("weight", self.weight, 0, MAX_EXPONENT)
        check_universe(self.universe)
        check_count("n_permutations", self.n_permutations)
        if self.min_pvalue is not None:
            check_range("min_pvalue", self.min_pvalue, 0, 1 / self.n_permutations, above=True)

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score -log10 p where a set is enriched, and 0 where it is depleted."""
        columns, members = within(self.universe, sets, rows.n_genes)
        largest = int(np.diff(members.indptr).max(initial=1))
        require_memory(12 * largest * self.n_permutations, "Holding the random sets", "Lower n_permutations.")
        work = functools.partial(self._score_block, columns, members, int(rng.integers(2**63)))
        scores, es, nes, pvalue, fdr = rows.stack(work, max_rows=_BLOCK_ROWS)
        return Scores(scores, np.maximum(nes, 0), {"es": es, "nes": nes, "pvalue": pvalue, "fdr": fdr})

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Share the random sets within a batch, unless each replicate has a universe of its own."""
        values = rows.dense()
        weights = self._weights(values)

        def score_sets(subset: GeneSets, seed: int) -> Floats:
            return self._test(values, weights, *within(self.universe, subset, rows.n_genes), seed)[0]

        def score_batch(replicates: Replicates, rng: np.random.Generator) -> Floats:
            seed = int(rng.integers(2**63))
            if self.universe == "measured":
                return replicates.unstack(score_sets(replicates.stacked(), seed))
            return np.array([score_sets(replicates.one(at), seed) for at in range(len(replicates))])

        return score_batch

    def _score_block(self, columns: Ints, members: csr_array, seed: int, block: csr_array) -> tuple[Floats, ...]:
        values = block.toarray()
        scores, es, nes, log_pvalues = self._test(values, self._weights(values), columns, members, seed)
        return scores, es, nes, *pvalue_and_fdr(log_pvalues)

    def _test(
        self, values: Floats, weights: Floats, columns: Ints, members: csr_array, seed: int
    ) -> tuple[Floats, ...]:
        values, weights = values.take(columns, axis=1), weights.take(columns, axis=1)
        log_floor = math.log(self.min_pvalue or 1)
        es, nes, log_pvalues = enrichment(values, weights, members, self.n_permutations, log_floor, seed)
        return np.where(es < 0, 0, minus_log10(log_pvalues)), es, nes, log_pvalues

    def _weights(self, values: Floats) -> Floats:
        weights = np.abs(values)
        largest = weights.max(axis=1, keepdims=True)
        weights /= np.where(largest > 0, largest, 1)  # So that no power overflows.
        if self.weigh_zeros:
            # At no weight, an undetected marker would cost nothing, and one detected gene would carry any set.
            is_zero = weights == 0
            smallest = (weights + is_zero).min(axis=1, keepdims=True)
            np.maximum(weights, smallest * (is_zero.sum(axis=1, keepdims=True) > 1), out=weights)
        return weights if self.weight == 1 else weights**self.weight

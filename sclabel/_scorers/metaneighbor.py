"""MetaNeighbor's neighbour voting (Crow et al. 2018) between clusters and marker sets, as Diaz-Mejia adapted it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.ranks import rank_dense, ranks_above_zero
from sclabel._matrix.cells import Cells
from sclabel._scorers.profiles import check_contrast, profiles_of
from sclabel._scorers.spec import UNMEASURED, GeneSets, Replicates, ReplicateScorer, Scorer, Scores, block_rows
from sclabel._util.typing import Floats, Ints

_RESOLUTION = 2.0**40
"""Correlations are rounded to one part in this, so that those which are equal on paper tie."""


@dataclass(frozen=True, kw_only=True)
class MetaNeighbor(Scorer):
    """MetaNeighbor. :func:`sclabel.tl.metaneighbor` describes the options."""

    name = "metaneighbor"
    relative = True
    max_rows = 5_000  # It ranks the correlations of all pairs of rows.

    binarise: bool = False
    unmeasured_as_zero: bool = True

    def score(self, rows: Cells, sets: GeneSets, rng: np.random.Generator) -> Scores:
        """Score the share of the other rows that give the set a smaller vote."""
        columns, profiles = self._profiles(sets)
        check_contrast(self.name, profiles)
        measured = columns != UNMEASURED
        values = np.zeros((rows.n_cells, len(columns)))
        values[:, measured] = rows.select(columns[measured]).dense()
        votes = _vote_on_measured(values, columns, profiles)
        return Scores(_auroc(votes), votes, {"vote": votes})

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Read the rows once."""
        values = np.pad(rows.dense(), ((0, 0), (0, 1)))  # UNMEASURED indexes the last column.

        def score_batch(replicates: Replicates, rng: np.random.Generator) -> Floats:
            signatures = (self._profiles(replicates.one(at)) for at in range(len(replicates)))
            return np.array(
                [_auroc(_vote_on_measured(values[:, genes], genes, profiles)) for genes, profiles in signatures]
            )

        return score_batch

    def _profiles(self, sets: GeneSets) -> tuple[Ints, csr_array]:
        return profiles_of(sets, binarise=self.binarise, keep_unmeasured=self.unmeasured_as_zero)


def _vote_on_measured(values: Floats, columns: Ints, profiles: csr_array) -> Floats:
    """Withhold the votes for sets without a measured gene, which stay in the network as in the original."""
    n_unmeasured = np.count_nonzero(columns == UNMEASURED)  # They come first.
    n_measured = np.bincount(profiles.indices[profiles.indptr[n_unmeasured] :], minlength=profiles.shape[1])
    return np.where(n_measured > 0, _vote(values, profiles), np.nan)


def _vote(values: Floats, profiles: csr_array) -> Floats:
    """Return rows x sets: the set's share of the row's ranked correlations. NaN where either is constant."""
    n_genes, n_sets = profiles.shape
    # Twice the centred ranks are whole numbers, so every product below is exact in any order.
    centred = 2 * rank_dense(values) - (n_genes + 1)
    lifted = 2 * ranks_above_zero(csr_array(profiles.T))
    offsets = lifted.sum(axis=1) / max(n_genes, 1)
    with np.errstate(divide="ignore"):
        row_scales = np.square(centred).sum(axis=1) ** -0.5
        set_scales = ((lifted * lifted).sum(axis=1) - n_genes * offsets**2) ** -0.5
    rows, sets = np.flatnonzero(row_scales < np.inf), np.flatnonzero(set_scales < np.inf)
    votes = np.full((len(values), n_sets), np.nan)
    if not len(rows) or not len(sets):
        return votes
    centred, row_scales, lifted, set_scales = centred[rows], row_scales[rows], lifted[sets], set_scales[sets]
    with_sets = _correlations(centred @ lifted.T, row_scales, set_scales)
    with_rows = _correlations(centred @ centred.T, row_scales, row_scales)
    n_own = len(values) + n_sets - len(sets)  # As in R, even a constant column has a correlation of 1 with itself.
    ranks, degrees = _rank_network(with_sets, with_rows, _among_sets(lifted, offsets[sets], set_scales), n_own)
    votes[np.ix_(rows, sets)] = ranks / degrees[:, None]
    return votes


def _rank_network(with_sets: Floats, with_rows: Floats, others: Iterator[Floats], n_own: int) -> tuple[Floats, Floats]:
    """Rank the whole symmetric matrix, sorting each pair once. Return the ranks of `with_sets`, and each row's sum.

    The matrix also holds the `others`, and `n_own` ones on the rest of its diagonal.
    """
    upper = np.triu(np.ones(with_rows.shape, dtype=bool), 1)
    pairs = np.concatenate([with_sets.ravel(), with_rows[upper], [_RESOLUTION]])
    levels, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    counts *= 2
    counts[-1] += n_own - 2
    by_level = counts.cumsum() - (counts - 1) / 2
    for block in others:
        by_level += _count_below(block, levels)
    ranks = by_level[places]
    for_sets, for_rows = ranks[: with_sets.size].reshape(with_sets.shape), np.zeros(with_rows.shape)
    for_rows[upper] = ranks[with_sets.size : -1]
    return for_sets, for_sets.sum(axis=1) + for_rows.sum(axis=0) + for_rows.sum(axis=1) + ranks[-1]


def _count_below(values: Floats, levels: Floats) -> Floats:
    """Count the values below each of the ascending levels, equal ones by half."""
    distinct, counts = np.unique(values, return_counts=True)
    places = np.concatenate([np.searchsorted(levels, distinct, "left"), np.searchsorted(levels, distinct, "right")])
    return np.bincount(places, np.tile(counts / 2, 2), len(levels) + 1)[:-1].cumsum()


def _among_sets(lifted: csr_array, offsets: Floats, scales: Floats) -> Iterator[Floats]:
    """Yield the sets' correlations with each other a block at a time: they are only counted."""
    by_gene, size = lifted.T.tocsr(), block_rows(len(scales))
    for at in range(0, len(scales), size):
        span = slice(at, at + size)
        products = (lifted[span] @ by_gene).toarray() - np.outer(lifted.shape[1] * offsets[span], offsets)
        yield _correlations(products, scales[span], scales)


def _correlations(products: Floats, left_scales: Floats, right_scales: Floats) -> Floats:
    return np.rint(products * np.outer(left_scales * _RESOLUTION, right_scales))


def _auroc(votes: Floats) -> Floats:
    """Rank each set's votes among the rows, from 0 to 1. Rows without a vote count as the lowest."""
    ranks = rank_dense(np.nan_to_num(votes.T)).T
    return np.where(np.isnan(votes), np.nan, (ranks - 1) / (len(votes) - 1))

"""Single-sample gene set enrichment analysis (Barbie et al. 2009), as R's GSVA package computes it."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._kernels.gene_order import with_sorted_columns
from sclabel._kernels.ranks import row_levels
from sclabel._matrix.cells import Cells
from sclabel._scorers.listed_genes import MAX_EXPONENT, listed_members
from sclabel._scorers.spec import BlockScorer, GeneSets, Replicates, ReplicateScorer, RowScorer, Scores, block_rows
from sclabel._util.jit import jit
from sclabel._util.options import check_choice, check_range
from sclabel._util.typing import Floats, Ints


class _Layout(NamedTuple):
    """The genes that are in a set, and the sets over those genes, by set and by gene."""

    listed: Ints
    n_listed_before: Ints
    """For each of all genes, and for the end."""
    member_starts: Ints
    members: Ints
    set_starts: Ints
    sets: Ints


@dataclass(frozen=True, kw_only=True)
class SsGSEA(RowScorer):
    """Single-sample GSEA. :func:`sclabel.tl.ssgsea` describes the options."""

    name = "ssgsea"
    ties_follow_gene_order = True

    alpha: float = 0.25
    normalize: bool = True

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, 0, MAX_EXPONENT)
        check_choice("normalize", self.normalize, (True, False))

    def block_scorer(self, rows: Cells, sets: GeneSets) -> BlockScorer:
        """Score each row on its own."""
        listed, members = listed_members(sets, rows.n_genes)
        by_gene, n_listed_before = members.tocsc(), np.searchsorted(listed, np.arange(rows.n_genes + 1))
        layout = listed, n_listed_before, members.indptr, members.indices, by_gene.indptr, by_gene.indices
        powers = np.arange(rows.n_genes + 1.0) ** self.alpha
        return functools.partial(_areas, powers, _Layout(*(array.astype(np.uint32) for array in layout)), sets.n_sets)

    def finish(self, values: Floats, *details: NDArray[Any]) -> Scores:
        """Bring all scores to a range of 1."""
        return Scores(self._normalised(values))

    def replicate_scorer(self, rows: Cells, sets: GeneSets) -> ReplicateScorer:
        """Score a batch as one list of sets, and normalise each replicate by its own range."""
        return functools.partial(self._score_replicates, rows)

    def _score_replicates(self, rows: Cells, replicates: Replicates, rng: np.random.Generator) -> Floats:
        sets = replicates.stacked()
        [areas] = rows.stack(self.block_scorer(rows, sets), max_rows=block_rows(sets.n_sets))
        return self._normalised(replicates.unstack(areas))

    def _normalised(self, areas: Floats) -> Floats:
        """Divide the last two axes by their range, in place, unless all their scores are equal."""
        if self.normalize:
            highest, lowest = (end.reduce(areas, axis=(-2, -1), keepdims=True) for end in (np.fmax, np.fmin))
            areas /= np.where(highest > lowest, highest - lowest, 1)
        return areas


def _areas(powers: Floats, layout: _Layout, n_sets: int, block: csr_array) -> tuple[Floats]:
    """Return the area under each walk. A step counts once for every place from its own to the last."""
    block, n_genes = with_sorted_columns(block), block.shape[1]
    levels = row_levels(block, with_zeros=True)
    places_left = n_genes - levels.n_higher()
    weights = powers[(2 * places_left - levels.counts + 1) // 2]  # R cuts each average rank to a whole number.
    entries = block.indices.view(np.uint32), block.indptr.astype(np.int64), levels.stored.view(np.uint32)
    space = np.zeros(len(layout.listed) + 1, np.int64), np.empty((2, n_genes + 1), np.uint32), np.zeros((n_sets, 5))
    areas = np.empty((block.shape[0], n_sets))
    _fill_areas(*entries, levels.indptr, levels.zero, places_left, weights, *layout, *space, areas)
    return (areas,)


_HITS, _PLACES, _WEIGHTS, _PRODUCTS, _AS_ZEROS = range(5)
"""Sums over a set's stored genes. The last is of the places that they would have left among the zeros."""


@jit
def _fill_areas(
    genes: Ints,
    indptr: Ints,
    stored: Ints,
    starts: Ints,
    zero: Ints,
    places_left: Ints,
    weights: Floats,
    listed: Ints,
    n_listed_before: Ints,
    member_starts: Ints,
    members: Ints,
    set_starts: Ints,
    sets: Ints,
    offsets: Ints,
    found: Ints,
    sums: Floats,
    areas: Floats,
) -> None:
    """Equal values stand in the order of their genes. So a zero's place follows from how many stored genes precede it.

    `places_left` starts as that of each level's first gene, and is counted down.
    """
    n_genes, one = len(n_listed_before) - 1, np.uint32(1)
    for row in range(len(areas)):
        row_genes, levels = genes[indptr[row] : indptr[row + 1]], stored[indptr[row] :]
        left, weight_of = places_left[starts[row] :], weights[starts[row] :]
        zeros_left, zero_weight = (left[zero[row]], weight_of[zero[row]]) if zero[row] >= 0 else (0, 0.0)
        n_found = np.uint64(0)
        for at in range(len(row_genes)):
            gene, level = row_genes[at], levels[at]
            offsets[n_listed_before[gene + one]] += 1
            found[0, n_found], found[1, n_found] = at, left[level]
            n_found += np.uint64(n_listed_before[gene + one] > n_listed_before[gene])
            left[level] -= 1
        running = zeros_left
        for gene in range(len(listed)):  # The places that each listed gene has left if it is zero.
            running += offsets[gene]
            offsets[gene] = running - listed[gene]
        for hit in range(n_found):
            at, places = found[0, hit], found[1, hit]
            gene, weight = n_listed_before[row_genes[at]], weight_of[levels[at]]
            for member in range(set_starts[gene], set_starts[gene + one]):
                s = sets[member]
                sums[s, _HITS] += 1.0
                sums[s, _PLACES] += places
                sums[s, _WEIGHTS] += weight
                sums[s, _PRODUCTS] += weight * places
                sums[s, _AS_ZEROS] += offsets[gene]
        for s in range(areas.shape[1]):
            size, as_zeros = np.int64(member_starts[s + 1] - member_starts[s]), 0
            for member in range(member_starts[s], member_starts[s + 1]):
                as_zeros += offsets[members[member]]
            of_zeros = as_zeros - sums[s, _AS_ZEROS]
            rise = (sums[s, _PRODUCTS] + zero_weight * of_zeros) / (
                sums[s, _WEIGHTS] + zero_weight * (size - sums[s, _HITS])
            )
            fall = (n_genes * (n_genes + 1) / 2 - sums[s, _PLACES] - of_zeros) / (n_genes - size)
            areas[row, s] = rise - fall
            for column in range(sums.shape[1]):
                sums[s, column] = 0.0
        for gene in range(len(offsets)):
            offsets[gene] = 0

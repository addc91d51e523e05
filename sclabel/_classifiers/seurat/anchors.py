"""Seurat's anchors: finding, filtering and scoring pairs of cells, and the vote that they give each query cell."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sclabel._kernels.neighbors import nearest
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.lanes import LANES, as_bits, as_lanes, count_bits, load
from sclabel._util.typing import Floats, Ints

_FILTER_GENES = 200
_FILTER_GENES_PER_END = 50
_EQUAL_DISTANCE = 1e-9
"""Squared distances between unit vectors that are closer than this differ by rounding alone."""
_SCORE_QUANTILES = 0.01, 0.9


class Anchors(NamedTuple):
    """Pairs of a reference cell and a query cell, in the reference's order."""

    reference: Ints
    query: Ints

    @property
    def n_cells(self) -> int:
        """The number of query cells that carry anchors."""
        return len(np.unique(self.query))


class Neighbourhoods(NamedTuple):
    """Both embeddings at unit length, and each reference cell's nearest query cells."""

    reference: Floats
    query: Floats
    nearest_queries: Ints
    n_threads: int

    @staticmethod
    def of(reference: Floats, query: Floats, k: int, n_threads: int) -> "Neighbourhoods":
        """Search among the rows of two embeddings."""
        reference, query = _unit(reference), _unit(query)
        return Neighbourhoods(reference, query, nearest(reference, query, k, n_threads)[0], n_threads)

    def mutual(self, k: int) -> Anchors:
        """Return the pairs in which each cell is among the other's `k` nearest."""
        partners = self.nearest_queries[:, :k]
        candidates, places = np.unique(partners.ravel(), return_inverse=True)
        back = nearest(self.query[candidates], self.reference, k, self.n_threads)[0]
        cells = np.repeat(np.arange(len(partners)), partners.shape[1])
        mutual = (back[places] == cells[:, None]).any(axis=1)
        return Anchors(cells[mutual], partners.ravel()[mutual])

    def score(self, anchors: Anchors, k: int) -> Floats:
        """Return 0 to 1 for each anchor: how far its ends share their `k` nearest cells on either side."""
        in_reference = self._search(self.reference, anchors.reference, self.reference, k)
        shared = _count_shared(in_reference, self._search(self.query, anchors.query, self.reference, k))
        in_query = self.nearest_queries[anchors.reference, :k]
        shared += _count_shared(in_query, self._search(self.query, anchors.query, self.query, k))
        low, high = np.quantile(shared, _SCORE_QUANTILES)
        return ((shared - low) / (high - low)).clip(0, 1) if high > low else np.ones(len(shared))

    def _search(self, points: Floats, rows: Ints, targets: Floats, k: int) -> Ints:
        distinct, places = np.unique(rows, return_inverse=True)
        return nearest(points[distinct], targets, k, self.n_threads)[0][places]


def filter_anchors(anchors: Anchors, reference: csr_array, query: Cells, loadings: Floats, k: int) -> Anchors:
    """Keep the anchors whose query cell is among the reference cell's `k` nearest, on the genes that load most."""
    genes = _top_genes(loadings)
    query = query.select(genes)
    cells, cell_of = np.unique(anchors.reference, return_inverse=True)
    partners, partner_of = np.unique(anchors.query, return_inverse=True)
    profiles = _unit(reference[cells][:, genes].toarray().astype(np.float64))
    own = _unit(query.take(partners).dense().astype(np.float64))[partner_of]
    closeness = np.einsum("ij,ij->i", profiles[cell_of] - own / 2, own)
    firsts = np.searchsorted(cell_of, np.arange(len(cells) + 1))
    count = functools.partial(_count_closer, csr_array(profiles), firsts, closeness + _EQUAL_DISTANCE)
    kept = query.sum(count) < k
    return Anchors(anchors.reference[kept], anchors.query[kept])


class AnchorVoter(NamedTuple):
    """The anchors, grouped by their query cell."""

    places: Floats
    """The embedding of each distinct query cell that carries anchors."""
    starts: Ints
    labels: Ints
    scores: Floats
    n_types: int
    k: int

    @staticmethod
    def of(anchors: Anchors, scores: Floats, labels: Ints, query: Floats, k: int) -> "AnchorVoter":
        """Prepare votes by `k` anchors, given the reference's labels and the query's embedding."""
        order = np.argsort(anchors.query, kind="stable")
        cells, starts = np.unique(anchors.query[order], return_index=True)
        own_labels = labels[anchors.reference[order]].astype(np.int64)
        return AnchorVoter(
            query[cells], np.append(starts, len(order)), own_labels, scores[order], int(labels.max()) + 1, k
        )

    def vote(self, cells: Floats) -> Floats:
        """Return cells x types: each type's share of the nearest anchors' weight, or zeros where they have none."""
        neighbours, distances = nearest(cells, self.places, self.k)
        farthest = distances[:, -1:].astype(np.float64)
        alike = distances[:, :1] == farthest  # Equidistant anchors would otherwise all get zero weight.
        nearness = np.where(alike, 1, 1 - distances / np.where(alike, 1, farthest))
        votes = np.zeros((len(cells), self.n_types))
        _add_votes(votes, neighbours, nearness, self.starts, self.labels, self.scores, self.k)
        totals = votes.sum(axis=1, keepdims=True)
        return (votes / np.where(totals > 0, totals, 1)).astype(np.float32)


def _unit(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


def _count_shared(first: Ints, second: Ints) -> Ints:
    return np.count_nonzero(np.diff(np.sort(np.hstack([first, second]), axis=1), axis=1) == 0, axis=1)


def _top_genes(loadings: Floats) -> Ints:
    """Take as many genes from both ends of every dimension as keep the total under the limit."""
    order = np.argsort(loadings.astype(np.float32), axis=0, kind="stable")
    genes = np.union1d(order[:1], order[-1:])
    for depth in range(2, _FILTER_GENES_PER_END + 1):
        more = np.union1d(order[:depth], order[-depth:])
        if len(more) >= _FILTER_GENES:
            break
        genes = more
    return genes


def _count_closer(profiles: csr_array, firsts: Ints, limits: Floats, block: csr_array) -> Ints:
    """Count, for each anchor, the cells that are closer to its reference cell than its own query cell is.

    A reference cell's anchors begin at its entry in `firsts`.
    """
    cells = _unit(block.toarray().astype(np.float64))
    arrays = profiles.data, profiles.indices.astype(np.uint32), profiles.indptr.astype(np.uint64)
    counts, start = np.zeros(len(limits), dtype=np.int64), -np.einsum("ij,ij->i", cells, cells) / 2
    for at in range(0, len(cells), LANES):
        offsets = np.full(LANES, -np.inf)
        offsets[: len(cells) - at] = start[at : at + LANES]
        _count_above(as_lanes(cells[at : at + LANES], np.float64), offsets, *arrays, firsts, limits, counts)
    return counts


@jit
def _count_above(
    cells: Floats, offsets: Floats, data: Floats, genes: Ints, indptr: Ints, firsts: Ints, limits: Floats, counts: Ints
) -> None:
    for profile in range(len(firsts) - 1):
        closeness = load(offsets, 0)
        for at in range(indptr[profile], indptr[profile + 1]):
            closeness += load(cells, genes[at]) * data[at]
        for anchor in range(np.uint64(firsts[profile]), np.uint64(firsts[profile + 1])):
            counts[anchor] += count_bits(as_bits(closeness > limits[anchor]))


@jit
def _add_votes(
    votes: Floats, neighbours: Ints, nearness: Floats, starts: Ints, labels: Ints, scores: Floats, k: int
) -> None:
    for cell in range(len(votes)):
        n_left = k
        for rank in range(neighbours.shape[1]):
            first = starts[neighbours[cell, rank]]
            last = min(starts[neighbours[cell, rank] + 1], first + n_left)
            for anchor in range(first, last):
                votes[cell, labels[anchor]] += 1 - np.exp(-nearness[cell, rank] * scores[anchor] / 4)
            n_left -= last - first

"""CelliD's mathematics: cells and genes in one space, each cell's nearest genes, and their overlap with gene sets."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sclabel._kernels.decomposition import Scaling, has_few_cells, principal_axes, top_eigenpairs
from sclabel._kernels.fdr import log_benjamini_hochberg
from sclabel._kernels.group_stats import group_means
from sclabel._kernels.hypergeometric import log_upper_tail
from sclabel._kernels.products import Products
from sclabel._kernels.sparse_rows import times
from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit
from sclabel._util.lanes import count_bits
from sclabel._util.options import check_count
from sclabel._util.typing import Bools, Floats, Ints

_LEAST_SCORE = 2.0
"""CelliD assigns a set whose adjusted p-value is below 0.01."""
_GENES_PER_SIGNATURE_GENE = 3
"""A signature holds at most a third of the genes. Near all of them, every cell would have the same."""
_CHUNK_VALUES = 2**19
_FLOAT32_ERROR = np.float32(1e-6)
"""That of 16 roundings, all in one direction. A sum of many terms stays far below it."""
_MOST_HALVINGS = 20


@dataclass(frozen=True, kw_only=True)
class SignatureOptions:
    """The options that CelliD has with a reference and with markers alike."""

    n_genes: int = 2000
    n_dims: int = 50
    n_features: int = 200

    def __post_init__(self) -> None:
        for option in ("n_genes", "n_dims", "n_features"):
            check_count(option, getattr(self, option))


class MCA(NamedTuple):
    """A multiple correspondence analysis."""

    genes: Floats
    varies: Bools
    """The other genes have no place."""
    scaling: Scaling
    axes: Floats
    """A scaled cell times these is its place."""

    @staticmethod
    def of(cells: Cells, active: Ints, n_dims: int) -> "MCA":
        """Find the axes on the `active` genes. Every gene then lies at the mean of the cells, weighted by its values.

        Correspondence analysis of min-max scaled values beside their complements equals this PCA.
        """
        detected = cells.detected()[:, 1]
        filled = np.flatnonzero(detected >= min(1, detected.max()))  # Empty rows would take an axis of their own.
        cells, products = cells.take(filled), None
        if np.array_equal(active, np.arange(cells.n_genes)) and not has_few_cells(cells):  # One pass is enough.
            products = Products.of(cells)
            means, low, high = products.sums / cells.n_cells, products.low, products.high
        else:
            means = group_means(cells, np.zeros(cells.n_cells, dtype=np.int64), 1)[0]
            low, high = functools.reduce(_widen, cells.map(_ranges))
        varies = (low < means) & (means < high) & (low < high)
        spreads = np.sqrt(np.where(varies, (means - low) * (high - means), np.inf))
        scaling = Scaling(means[active], 1 / spreads[active], high[active])
        if products is None:
            singular_values, axes = principal_axes(cells.select(active), scaling, n_dims)
            axes = axes * np.sqrt(cells.n_cells) / singular_values
            sums = cells.sum(functools.partial(_weighted_sums, means, active, scaling, axes))
        else:
            scaled = products.shifted(scaling.factor, -means * scaling.factor)
            squares, axes = top_eigenpairs(scaled, n_dims)
            axes = axes * np.sqrt(cells.n_cells / squares)
            sums = scaled @ axes * np.where(varies, spreads, 0)[:, None]
        return MCA(sums / np.where(varies, cells.n_cells * (means - low), np.inf)[:, None], varies, scaling, axes)

    def signatures(self, cells: Cells, n_features: int) -> "Signatures":
        """Return the signatures of the analysed cells, given on the active genes, among the genes that vary."""
        genes = self.genes[self.varies]
        size = _signature_size(n_features, len(genes))
        weights = self.scaling.factor[:, None] * self.axes  # The ceilings are these cells' own highest values.
        find = functools.partial(_block_signatures, weights, self.scaling.centre @ weights, genes, size)
        return Signatures(cells.stack(find), len(genes), size)


class Signatures(NamedTuple):
    """Each row's nearest genes."""

    bits: NDArray[np.uint8]
    """Rows x genes, packed eight to a byte."""
    n_genes: int
    size: int

    @staticmethod
    def of(places: Floats, genes: Floats, n_features: int, cells: Cells) -> "Signatures":
        """Find the nearest among the `genes`' places, on the threads of `cells`. Ties go to the earlier gene."""
        size = _signature_size(n_features, len(genes))
        find = functools.partial(_nearest_genes, genes, size)
        return Signatures(np.concatenate(list(cells.parallel_map(find, _chunks(places, len(genes))))), len(genes), size)

    def members(self) -> csr_array:
        """Return rows x genes, 1 for a member."""
        return csr_array(np.unpackbits(self.bits, axis=1, count=self.n_genes))


class Matches(NamedTuple):
    """Each row's best-matching type. The fields are the first of ``Calls``, in the same order."""

    scores: Floats
    best: Ints
    """-1 where no set overlaps the signature."""
    confidence: Floats
    novelty: Floats
    ambiguous: Bools
    novel: Bools


def match(signatures: Signatures, sets: csr_array, starts: Ints, cells: Cells) -> Matches:
    """Test each signature against each set (sets x genes), and call the type of the best.

    A type's sets are consecutive, from its entry in `starts`. It scores -log10 of their smallest adjusted p-value.
    """
    sets = sets != 0
    sizes, size_of = np.unique(np.diff(sets.indptr), return_inverse=True)
    tails = log_upper_tail(np.arange(signatures.size + 1), signatures.n_genes, sizes[:, None], signatures.size)
    tails[sizes == 0] = np.nan  # A set without genes is no test.
    test = functools.partial(_test, _as_words(np.packbits(sets.toarray(), axis=1)), tails, size_of, starts)
    parts = cells.parallel_map(
        test, _chunks(signatures.bits, max(sets.shape[0], signatures.bits.shape[1])), "Testing signatures"
    )
    matches = Matches(*map(np.concatenate, zip(*parts, strict=True)))
    empty = cells.detected()[:, 1] == 0
    matches.best[empty], matches.confidence[empty] = -1, 0
    return matches


def _test(sets: Ints, tails: Floats, size_of: Ints, starts: Ints, bits: NDArray[np.uint8]) -> Matches:
    overlaps = np.empty((len(bits), len(sets)), dtype=np.int64)
    _count_overlaps(_as_words(bits), sets, overlaps)
    log_p = tails[size_of, overlaps]
    scores, raw = (
        abs(np.fmin.reduceat(p, starts, axis=1)) / np.log(10) for p in (log_benjamini_hochberg(log_p), log_p)
    )
    # Adjustment creates ties, so types are ranked before it.
    raw = np.nan_to_num(raw)
    second, first = np.sort(np.pad(raw, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    top = np.nan_to_num(scores).max(axis=1)
    return Matches(
        scores=scores.astype(np.float32),
        best=np.where(first > 0, raw.argmax(axis=1), -1),
        confidence=(first - second) / (first + _LEAST_SCORE),
        novelty=_LEAST_SCORE / (top + _LEAST_SCORE),
        ambiguous=first == second,
        novel=top <= _LEAST_SCORE,
    )


def _as_words(bits: NDArray[np.uint8]) -> Ints:
    return np.pad(bits, ((0, 0), (0, 8 - bits.shape[1] % 8))).view(np.uint64)


@jit
def _count_overlaps(signatures: Ints, sets: Ints, overlaps: Ints) -> None:
    for row in range(len(signatures)):
        for other in range(len(sets)):
            count = 0
            for word in range(sets.shape[1]):
                count += count_bits(signatures[row, word] & sets[other, word])
            overlaps[row, other] = count


def _signature_size(n_features: int, n_genes: int) -> int:
    return min(n_features, -(-n_genes // _GENES_PER_SIGNATURE_GENE))


def _block_signatures(weights: Floats, centre: Floats, genes: Floats, size: int, block: csr_array) -> NDArray[np.uint8]:
    return _nearest_genes(genes, size, times(block, weights) - centre)


def _nearest_genes(genes: Floats, size: int, places: Floats) -> NDArray[np.uint8]:
    """Search in float32, and again in float64 where rounding may have chosen a row's last gene."""
    if size == len(genes):
        return np.packbits(np.ones((len(places), size), dtype=bool), axis=1)
    squares, lengths = np.einsum("ij,ij->i", genes, genes), np.sqrt(np.einsum("ij,ij->i", places, places))
    extended = np.vstack([-2 * genes.T, squares], dtype=np.float32)
    points = np.hstack([places, np.ones((len(places), 1))], dtype=np.float32)
    near, limits = np.empty((len(places), -(-len(genes) // 8)), np.uint8), np.empty(len(places), np.float32)
    reach, gene_lengths = np.sqrt(np.partition(squares, size)[size]), np.sqrt(squares).astype(np.float32)
    chunks = (_chunks(rows, 2 * len(genes)) for rows in (points, limits, lengths, near))
    for chunk, own_limits, own_lengths, bits in zip(*chunks, strict=True):
        keys = chunk @ extended
        _find_limits(keys, own_lengths, gene_lengths, reach, size, own_limits)
        bits[:] = np.packbits(keys < own_limits[:, None], axis=1)
    for rows in _chunks(np.flatnonzero(np.isnan(limits)), len(genes)):
        near[rows] = _nearest_genes_exactly(genes, size, places[rows])
    return near


@jit
def _find_limits(keys: Floats, lengths: Floats, gene_lengths: Floats, reach: float, size: int, limits: Floats) -> None:
    """Bisect for a limit that has `size` of a row's keys below it and none within rounding of it, or else give NaN.

    The key of gene g for the place p is |g|^2 - 2 p.g. More than `size` genes lie within `reach` of zero.
    """
    for row in range(len(keys)):
        low, high, twice = -(lengths[row] ** 2), reach * (reach + 2 * lengths[row]), np.float32(2 * lengths[row])
        for _ in range(_MOST_HALVINGS):
            limit, n_below = np.float32((low + high) / 2), np.int32(0)
            for gene in range(keys.shape[1]):
                n_below = np.int32(n_below + np.int32(keys[row, gene] < limit))
            if n_below == size:
                break
            low, high = (float(limit), high) if n_below < size else (low, float(limit))
        n_close = np.int32(0)
        for gene in range(keys.shape[1]):
            error = _FLOAT32_ERROR * gene_lengths[gene] * (gene_lengths[gene] + twice)
            n_close = np.int32(n_close + np.int32(abs(keys[row, gene] - limit) <= error))
        limits[row] = limit if n_below == size and n_close == 0 else np.nan


def _nearest_genes_exactly(genes: Floats, size: int, places: Floats) -> Ints:
    # Rounding to float32 makes genes with equal values tie exactly.
    keys = (np.einsum("ij,ij->i", genes, genes) - (2 * places.astype(np.float64)) @ genes.T).astype(np.float32)
    limits = np.partition(keys, size - 1, axis=1)[:, size - 1 : size]
    near = keys <= limits
    surplus = np.count_nonzero(near, axis=1) - size
    for row in np.flatnonzero(surplus):
        near[row, np.flatnonzero(keys[row] == limits[row])[-surplus[row] :]] = False
    return np.packbits(near, axis=1)


def _chunks(rows: NDArray[Any], width: int) -> list[NDArray[Any]]:
    step = max(1, _CHUNK_VALUES // max(width, 1))
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _ranges(block: csr_array) -> tuple[Floats, Floats]:
    low, high = np.zeros((2, block.shape[1]), dtype=block.dtype)
    low[np.bincount(block.indices, minlength=len(low)) == block.shape[0]] = np.inf
    np.minimum.at(low, block.indices, block.data)
    np.maximum.at(high, block.indices, block.data)
    return low, high


def _widen(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _weighted_sums(means: Floats, active: Ints, scaling: Scaling, axes: Floats, block: csr_array) -> Floats:
    places = scaling.apply(block[:, active]).times(axes)
    return block.T @ places - np.outer(means, places.sum(axis=0))

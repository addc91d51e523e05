"""The variance of each gene's Pearson residuals (Lause et al. 2021), in two passes over the nonzero counts."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.cells import Cells
from sclabel._util.jit import jit, jit_unordered
from sclabel._util.typing import Floats, Ints


@dataclass(frozen=True)
class Residuals:
    """Batches x genes statistics."""

    variances: Floats
    """Of the clipped residuals, with n in the denominator; 0 for a gene without counts."""
    sums: Floats
    """Of the counts."""
    squares: Floats
    """Of the squared counts."""


def pearson_residuals(counts: Cells, batches: Ints, theta: float, clip: float | None = None) -> Residuals:
    """Return the statistics within each batch. Empty cells and those of a negative batch are left out.

    By default residuals are clipped at the root of the first batch's size, as scanpy does.
    """
    n_batches = int(batches.max()) + 1
    moments = np.zeros((n_batches, counts.n_genes, 2))
    block_totals = []
    for present, partial, totals in counts.map(_count_moments, batches):
        moments[present] += partial
        block_totals.append(totals)
    totals = np.concatenate(block_totals)
    batches = np.where(totals > 0, batches, -1)
    sizes = np.bincount(batches[batches >= 0], minlength=n_batches)
    if not sizes.any():
        raise ValueError("Every cell is empty, so no gene varies.")
    clip = float(np.sqrt(sizes[sizes > 0][0]) if clip is None else clip)
    shares = moments[..., 0] / np.maximum(moments[..., 0].sum(axis=1, keepdims=True), np.finfo(float).tiny)

    # Every count is first taken to be zero; the second pass then corrects for those that are not.
    def as_zeros(batch: int) -> Floats:
        return _as_if_zero(counts, 1 / theta, clip, totals[batches == batch], shares[batch])

    sums = np.array(list(counts.parallel_map(as_zeros, range(n_batches))))
    for present, partial in counts.map(functools.partial(_corrections, shares, 1 / theta, clip), batches, totals):
        sums[present] += partial
    sums /= np.maximum(sizes, 1)[:, None, None]
    return Residuals(sums[..., 1] - sums[..., 0] ** 2, moments[..., 0], moments[..., 1])


def _present(batches: Ints) -> tuple[Ints, Ints]:
    """Return the batches in a block, and each row's position among them or -1."""
    present = np.unique(batches[batches >= 0])
    return present, np.where(batches >= 0, np.searchsorted(present, batches), -1)


def _count_moments(block: csr_array, batches: Ints) -> tuple[Ints, Floats, Floats]:
    present, local = _present(batches)
    moments, totals = np.zeros((len(present), block.shape[1], 2)), np.zeros(block.shape[0])
    _add_counts(moments, totals, block.data, block.indices, block.indptr, local)
    return present, moments, totals


def _as_if_zero(counts: Cells, dispersion: float, clip: float, totals: Floats, shares: Floats) -> Floats:
    """Return genes x 2: the sums of z and z squared if all counts were zero, from the distinct totals and shares."""
    levels, repeats = np.unique(totals, return_counts=True)
    distinct, position = np.unique(shares, return_inverse=True)
    add_up = functools.partial(_sum_zeros, levels, repeats.astype(np.float64), dispersion, clip)
    return np.concatenate(list(counts.parallel_map(add_up, np.array_split(distinct, counts.n_threads))))[position]


def _corrections(
    shares: Floats, dispersion: float, clip: float, block: csr_array, batches: Ints, totals: Floats
) -> tuple[Ints, Floats]:
    present, local = _present(batches)
    sums = np.zeros((len(present), block.shape[1], 2))
    _add_corrections(sums, block.data, block.indices, block.indptr, local, totals, shares[present], dispersion, clip)
    return present, sums


@jit
def _add_counts(moments: Floats, totals: Floats, data: Floats, indices: Ints, indptr: Ints, batches: Ints) -> None:
    for row in range(len(batches)):
        if batches[row] >= 0:
            own, total = moments[batches[row]], 0.0
            for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                gene, count = np.uint32(indices[at]), np.float64(data[at])
                own[gene, 0] += count
                own[gene, 1] += count * count
                total += count
            totals[row] = total


@jit_unordered
def _sum_zeros(totals: Floats, repeats: Floats, dispersion: float, clip: float, shares: Floats) -> Floats:
    sums = np.zeros((len(shares), 2))
    for gene in range(len(shares)):
        first, second = 0.0, 0.0
        for at in range(len(totals)):
            mean = totals[at] * shares[gene]
            square = min(mean / (1 + mean * dispersion), clip * clip)
            first -= repeats[at] * np.sqrt(square)
            second += repeats[at] * square
        sums[gene, 0], sums[gene, 1] = first, second
    return sums


@jit
def _add_corrections(
    sums: Floats,
    data: Floats,
    indices: Ints,
    indptr: Ints,
    batches: Ints,
    totals: Floats,
    shares: Floats,
    dispersion: float,
    clip: float,
) -> None:
    firsts, seconds = np.empty(shares.shape[1]), np.empty(shares.shape[1])
    for row in range(len(batches)):
        if batches[row] >= 0:
            own, share, total = sums[batches[row]], shares[batches[row]], totals[row]
            counts, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
            for at in range(len(genes)):
                firsts[at] = total * share[np.uint32(genes[at])]
            for at in range(len(genes)):  # A loop without look-ups, so that the roots are vectorised.
                mean = firsts[at]
                precision = 1 / np.sqrt(mean + mean * mean * dispersion)
                residual = min(max((counts[at] - mean) * precision, -clip), clip)
                at_zero = max(-mean * precision, -clip)
                firsts[at], seconds[at] = residual - at_zero, residual * residual - at_zero * at_zero
            for at in range(len(genes)):
                own[np.uint32(genes[at]), 0] += firsts[at]
                own[np.uint32(genes[at]), 1] += seconds[at]

"""What is kept of the reference: sums over the cells of each type, and never a cell."""

import functools
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.parameters import Parameters
from sclabel._classifiers.default.rows import (
    TINY,
    averager,
    largest,
    leading_axes,
    packed,
    roots,
    rows_within,
    squares,
    unit,
)
from sclabel._classifiers.simulation import draw_cells
from sclabel._classifiers.spec import Reference, State
from sclabel._kernels.group_stats import add_moments
from sclabel._kernels.sampling import thin_large_types
from sclabel._kernels.sparse_rows import times, transposed_times
from sclabel._matrix.cells import Cells
from sclabel._matrix.convert import take_columns
from sclabel._util.typing import Bools, Floats, Ints

_CELLS_PER_TYPE, _MAX_VALUES = 200, 10_000_000
"""Bound the sample that the factors are learnt from. Means and variances come from all cells."""
MAX_SUMS = 2**25
"""Types x genes that one pass adds up, in 0.5 GB. Only over 500 types on 60,000 genes take several."""
_CELLS_PER_FACTOR = 5
"""With as many factors as cells, the factors would span the cells themselves."""
_N_RIVALS = 8
"""A type that is told from this many of its nearest, and from the average type, is told from the rest too."""
_CANDIDATES = 5
"""Markers are sought among this many times their number: the genes whose means differ most."""
_VARIANCE_FLOOR = 0.1
"""As a share of the squared level of a detected gene. One that is barely seen must not seem to separate perfectly."""
_SIMULATED_CELLS = 100
"""For each type of a bulk reference."""
_COUNTS_PER_GENE = (0.05, 0.3)
"""The depth of simulated cells: 1,000 to 6,000 counts on 20,000 genes, as droplet protocols give."""


@dataclass(frozen=True)
class Summary:
    """Moments of the cells' :func:`roots` on all genes, from which a discriminant follows for any subset of them."""

    sizes: Ints
    means: Floats
    """Types x genes."""
    variances: Floats
    """Types x genes."""
    factors: Floats
    """Factors x genes: the main directions in which cells of one type differ, each one deviation long."""
    spreads: Floats
    """Types x factors: the deviation of each type's own cells along each, which is large if it has subtypes."""
    markers: Ints

    @staticmethod
    def of(reference: Reference, parameters: Parameters, rng: np.random.Generator) -> "Summary":
        """Summarise a reference in one pass over a sample and, unless that holds every cell, one over all."""
        reference = _as_single_cells(reference, rng) if reference.bulk else reference
        cells, labels, sizes = reference.cells.on("unlogged"), reference.labels, reference.sizes
        wanted = int(np.minimum(sizes, _CELLS_PER_TYPE).sum())
        rows = thin_large_types(labels, min(wanted, rows_within(cells, _MAX_VALUES)), rng)
        sample = cells.take(rows).sparse(roots)

        means, variances = _moments(cells, labels, sample)
        markers = _markers(means, variances, parameters.n_markers)
        summary = Summary(sizes, means, variances, means[:0], means[:, :0], markers)
        within, spreads = _within_types(sample, labels[rows], summary, parameters, rng)
        between = _between_sources(sample, reference.take(rows))
        spreads = np.hstack([spreads, np.ones((len(sizes), len(between)), np.float32)])
        return replace(summary, factors=np.vstack([within, between]), spreads=spreads)

    @staticmethod
    def from_state(state: State) -> "Summary":
        """Read the summary's arrays from a state."""
        return Summary(**{field.name: state[field.name] for field in fields(Summary)})

    def on_genes(self, measured: Bools, parameters: Parameters) -> "Summary":
        """Return the summary of these genes alone, with markers chosen among them."""
        means, variances = self.means[:, measured], self.variances[:, measured]
        markers = _markers(means, variances, parameters.n_markers)
        return Summary(self.sizes, means, variances, self.factors[:, measured], self.spreads, markers)

    @property
    def type_weights(self) -> Floats:
        """Each type's weight in the pooled covariance: between one for each cell and one for each type."""
        return (np.sqrt(self.sizes) / np.sqrt(self.sizes).sum()).astype(np.float32)


def shrunk_deviations(variances: Floats, parameters: Parameters) -> Floats:
    """Return the genes' deviations, shrunk so that none is trusted for being quiet in the reference."""
    share = parameters.variance_shrinkage
    return np.sqrt((1 - share) * variances + share * variances.mean() + TINY)


def _moments(cells: Cells, labels: Ints, sample: csr_array) -> tuple[Floats, Floats]:
    """Return types x genes means and variances."""
    sizes, step = np.bincount(labels)[:, None], max(MAX_SUMS // cells.n_genes, 1)
    means, variances = (np.empty((len(sizes), cells.n_genes), np.float32) for _ in range(2))
    for first in range(0, len(sizes), step):
        types = slice(first, first + step)
        groups = np.where(labels // step == first // step, labels - first, -1)
        sums = _sums(cells, groups, sample)
        for at, moment in enumerate((means, variances)):
            np.divide(sums[..., at], sizes[types], out=moment[types], dtype=np.float32)
        del sums
        variances[types] -= means[types] ** 2
    return means, np.maximum(variances, 0, out=variances)


def _sums(cells: Cells, groups: Ints, sample: csr_array) -> Floats:
    """Return groups x genes x 2: the sums of the values and of their squares."""
    shape, rows = (groups.max() + 1, cells.n_genes, 2), np.flatnonzero(groups >= 0)
    if sample.shape[0] < cells.n_cells:
        return cells.take(rows).accumulate(_add_roots, shape, groups[rows])
    sums, n_threads = np.zeros(shape), cells.n_threads
    shares = [np.where(groups % n_threads == at, groups, -1) for at in range(n_threads)]  # Each thread has its types.
    list(cells.parallel_map(functools.partial(add_moments, sums, sample), shares))
    return sums


def _add_roots(total: Floats, block: csr_array, labels: Ints) -> None:
    add_moments(total, roots(block), labels)


def _markers(means: Floats, variances: Floats, n_markers: int) -> Ints:
    """Return ascending genes. Each type takes turns to name its best against each rival, by standardised difference."""
    if len(means) == 1 or means.shape[1] <= n_markers:
        return np.sort(largest(means[0] / (means[0].mean() + TINY), n_markers))
    level = (variances.sum() + squares(means).sum()) / (means.sum() + TINY)
    deviations = np.sqrt(2 * (variances.mean(axis=0) + _VARIANCE_FLOOR * level**2) + TINY)
    candidates = np.sort(largest(np.ptp(means, axis=0) / deviations, _CANDIDATES * n_markers))
    levels = means[:, candidates] / deviations[candidates]
    distances = squares(levels) - 2 * levels @ levels.T
    np.fill_diagonal(distances, distances.max() + 1)
    average, rank = levels.mean(axis=0), np.full(len(candidates), n_markers)
    for own, rivals in zip(levels, largest(-distances, min(_N_RIVALS, len(means) - 1)), strict=True):
        # Once enough genes have been named by some turn, later turns do not count.
        n_turns = min(int(np.partition(rank, n_markers - 1)[n_markers - 1]) + 1, n_markers)
        top = largest(own - np.vstack([levels[rivals], average]), n_turns)
        np.minimum.at(rank, top.ravel(), np.tile(np.arange(n_turns), len(top)))
    return candidates[np.sort(largest(-rank, n_markers))]


def _within_types(
    sample: csr_array, labels: Ints, summary: Summary, parameters: Parameters, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the markers' principal components within types, as loadings of every gene, and each type's spreads."""
    n_types, markers = len(summary.sizes), summary.markers
    n_factors = min(parameters.n_factors, (len(labels) - n_types) // _CELLS_PER_FACTOR)
    weights = np.sqrt(summary.type_weights / np.bincount(labels).astype(np.float32))[labels, None]
    scaled, average = take_columns(sample, markers), averager(labels, n_types)
    scaled.data /= shrunk_deviations(summary.type_weights @ summary.variances[:, markers], parameters)[scaled.indices]
    cells = packed(scaled)

    def residuals(rows: Floats) -> Floats:
        return (rows - (average @ rows)[labels]) * weights

    scores = unit(residuals(times(cells, leading_axes(cells, residuals, n_factors, rng))).T).T
    # The scores add up to 0 within each type, so the types' means drop out of the product.
    factors = np.ascontiguousarray(transposed_times(sample, scores * weights).T)
    return factors, np.sqrt(average @ (scores / weights) ** 2)


def _between_sources(sample: csr_array, reference: Reference) -> Floats:
    """Return how several references differ, or a type that only one has would draw all cells of a like protocol."""
    levels = []
    for source in np.unique(reference.sources):
        own = np.flatnonzero(reference.sources == source)
        types, labels = np.unique(reference.labels[own], return_inverse=True)
        if len(types) > 1 and len(own) < len(reference.labels):  # The level of a reference of one type is that type.
            levels.append(np.median((averager(labels, len(types)) @ sample[own]).toarray(), axis=0))
    return np.array(levels) - np.mean(levels, axis=0) if len(levels) > 1 else np.zeros((0, sample.shape[1]), np.float32)


def _as_single_cells(reference: Reference, rng: np.random.Generator) -> Reference:
    """Return simulated cells in place of bulk profiles."""
    depths = reference.cells.n_genes * np.geomspace(*_COUNTS_PER_GENE, _SIMULATED_CELLS, dtype=np.float32)
    # Rounded at random. Unlike Poisson draws, one value's last bit cannot change all the draws after it.
    counts, drawn = draw_cells(
        reference.cells.renormalised().sparse(),
        reference.labels,
        depths,
        lambda means: np.floor(means + rng.random(means.shape, np.float32)),
    )
    cells = Cells.of(counts.log1p(), n_threads=reference.cells.n_threads)
    return Reference(cells, reference.labels[drawn], reference.types, reference.sources[drawn], bulk=False)

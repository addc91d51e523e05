"""What is kept of a reference's map: the means of small groups of neighbouring cells, and never a cell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.rows import TINY, averager, largest, roots, rows_within
from sclabel._classifiers.layout import Array, Layout, positions
from sclabel._classifiers.spec import Reference, State, rows_by_batch
from sclabel._kernels.group_stats import add_sums
from sclabel._kernels.neighbors import nearest
from sclabel._kernels.sampling import thin_large_types
from sclabel._matrix.convert import take_columns
from sclabel._util.typing import Bools, Floats, Ints

FEWEST_CELLS = 5
"""In a landmark, unless its type has fewer."""
_MOST_LANDMARKS = 600
_MOST_CELLS, _MAX_VALUES = 20_000, 20_000_000
"""Bound the sample of the reference."""
_N_GENES = 2000
_N_AROUND = 15
"""The neighbours on the map that tell whether a cell lies among its own type."""
_STRAY = 5
"""A stray cell's neighbours of its type are this many times as far as is usual for the type."""
_CENTRE_STEPS = 10
"""Of reweighting, for the centre of a Cauchy distribution as wide as the usual landmark."""
_VARIANCE_FLOOR = 0.3
"""As a share of the mean variance. A gene that is hardly seen must not seem to tell places apart."""


@dataclass(frozen=True)
class Landmarks:
    """Groups of cells of one type that lie together on the map. Most arrays have a row for each."""

    genes: Ints
    """Ascending columns of the reference."""
    types: Ints
    sizes: Ints
    means: Floats
    """Landmarks x genes, of :func:`roots`."""
    variances: Floats
    """Types x genes: of the cells around their landmark."""
    places: Floats
    """Landmarks x the map's coordinates."""
    radii: Floats
    """The root mean square distance of the cells from that place."""
    purity: Floats
    """The share of the cells' neighbours on the map that are of their type."""
    values: Floats
    """Landmarks x carried columns: the means, or 0 where `has_value` is false."""
    has_value: Bools

    @staticmethod
    def of(reference: Reference, places: Floats, values: Floats, rng: np.random.Generator) -> "Landmarks":
        """Summarise cells with their `places` on the map and their `values` in some columns, which may be NaN."""
        cells = reference.cells.on("unlogged")
        rows = thin_large_types(reference.labels, min(_MOST_CELLS, rows_within(cells, _MAX_VALUES)), rng)
        rows = rows[~_strays(reference.labels[rows], places[rows])]
        sample, labels = cells.take(rows).sparse(roots), reference.labels[rows]
        places, values = places[rows], values[rows]
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        groups = _groups(labels, _with_values(places, values, known), max(FEWEST_CELLS, len(rows) // _MOST_LANDMARKS))
        sizes, types = np.bincount(groups), labels[np.unique(groups, return_index=True)[1]]
        average = averager(groups, len(sizes))
        genes, means, variances = _moments(sample, average @ sample, sizes, types, labels)

        centres, around = _centres(places, groups, average), nearest(places, places, _N_AROUND + 1)[0][:, 1:]
        radii = np.sqrt(average @ np.square(places - centres[groups]).sum(axis=1))
        purity = average @ ((labels[around] == labels[:, None]).sum(axis=1) / max(around.shape[1], 1))
        shares = average @ known
        has_value = shares > 0.5
        carried = np.where(has_value, average @ values / np.maximum(shares, 0.5), 0)
        return Landmarks(genes, types, sizes, means, variances, centres, radii, purity.clip(0, 1), carried, has_value)

    @staticmethod
    def layout(arrays: State, n_types: int, n_genes: int, n_columns: int) -> Layout:
        """Yield the arrays that a file must hold."""
        yield positions("genes", (None,), n_genes)
        yield positions("types", (None,), n_types)
        if (np.diff(arrays["genes"]) <= 0).any() or len(np.unique(arrays["types"])) < n_types:
            raise ValueError("its map has a gene twice, or lacks a type")
        n_rows, n_own = len(arrays["types"]), len(arrays["genes"])
        yield Array("sizes", int, (n_rows,), (1, np.iinfo(np.int64).max))
        yield Array("means", float, (n_rows, n_own))
        yield Array("variances", float, (n_types, n_own), (0, np.inf))
        yield Array("places", float, (n_rows, None))
        yield Array("radii", float, (n_rows,), (0, np.inf))
        yield Array("purity", float, (n_rows,), (0, 1))
        yield Array("values", float, (n_rows, n_columns))
        yield Array("has_value", bool, (n_rows, n_columns))

    def on_genes(self, measured: Bools) -> "Landmarks":
        """Return the landmarks on some of their genes."""
        return replace(
            self, genes=self.genes[measured], means=self.means[:, measured], variances=self.variances[:, measured]
        )


def _strays(labels: Ints, places: Floats) -> Bools:
    """Flag cells that lie far from their type, and are too few for a landmark. They would pull one into a gap."""
    strays = np.zeros(len(labels), dtype=bool)
    for rows in rows_by_batch(labels).values():
        distances = nearest(places[rows], places[rows], FEWEST_CELLS)[1][:, -1]
        far = distances > _STRAY * np.median(distances)
        strays[rows] = far & ((~far).sum() >= FEWEST_CELLS) & (np.median(distances) > 0)
    return strays


def _centres(places: Floats, groups: Ints, average: csr_array) -> Floats:
    """Return where most cells of each landmark lie. The plain mean of a rare, scattered type is among other cells."""
    centres = average @ places
    usual = np.median(average @ np.square(places - centres[groups]).sum(axis=1)) + TINY
    for _ in range(_CENTRE_STEPS):
        weights = 1 / (1 + np.square(places - centres[groups]).sum(axis=1, keepdims=True) / usual)
        centres = average @ (weights * places) / (average @ weights)
    return centres


def _with_values(places: Floats, values: Floats, known: Bools) -> Floats:
    """Add the carried columns to the map's, so that a landmark's cells are alike in these too."""
    spread = np.sqrt(places.var(axis=0).sum() / max(values.shape[1], 1)) / 2
    return np.hstack([places, spread * values / (values.std(axis=0) + TINY), spread * known])


def _groups(labels: Ints, points: Floats, fewest: int) -> Ints:
    """Return each cell's landmark."""
    groups = np.empty(len(labels), np.int64)
    parts = (part for rows in rows_by_batch(labels).values() for part in _halved(points, rows, fewest))
    for at, part in enumerate(parts):
        groups[part] = at
    return groups


def _halved(points: Floats, rows: Ints, fewest: int) -> Iterator[Ints]:
    """Cut the rows across their longest axis, where that leaves least variance, while both parts have enough."""
    pending = [rows]
    while pending:
        rows = pending.pop()
        if len(rows) < 2 * fewest:
            yield rows
            continue
        centred = points[rows] - points[rows].mean(axis=0)
        along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order, cuts = np.argsort(along, kind="stable"), np.arange(fewest, len(rows) - fewest + 1)
        products = cuts * (len(rows) - cuts)
        cut = cuts[np.argmax(np.cumsum(along[order])[cuts - 1] ** 2 / products if along.any() else products)]
        pending += [rows[order[:cut]], rows[order[cut:]]]


def _moments(
    sample: csr_array, means: csr_array, sizes: Ints, types: Ints, labels: Ints
) -> tuple[Ints, Floats, Floats]:
    """Return the genes that differ most between landmarks beyond chance, with their means and variances."""
    n_cells = np.bincount(labels)
    of_cells, of_means = np.zeros((2, len(n_cells), sample.shape[1]))
    add_sums(of_cells, _revalued(sample, sample.data**2), labels)
    weights = np.repeat(sizes.astype(np.float32), np.diff(means.indptr))
    add_sums(of_means, _revalued(means, weights * means.data**2), types)
    of_cells /= n_cells[:, None]
    of_means /= n_cells[:, None]
    freedom = np.maximum(n_cells - np.bincount(types), 1)
    variances = (np.maximum(of_cells - of_means, 0) * (n_cells / freedom)[:, None]).astype(np.float32)
    within = np.average(variances, axis=0, weights=freedom)
    between = np.average(of_means, axis=0, weights=n_cells) - (sizes @ means / len(labels)) ** 2
    excess = (between - within * len(sizes) / len(labels)) / (within + _VARIANCE_FLOOR * within.mean() + TINY)
    genes = np.sort(largest(100 * excess, _N_GENES))
    return genes, take_columns(means, genes).toarray(), variances[:, genes]


def _revalued(rows: csr_array, values: Floats) -> csr_array:
    """Return other values in the same places. scipy's own operations would first sort the columns."""
    return csr_array((values, rows.indices, rows.indptr), rows.shape)

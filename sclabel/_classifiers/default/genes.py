"""Which genes tell the reference's types apart, and which vary in the query."""

import numpy as np

from sclabel._classifiers.default.rows import TINY, largest, squares
from sclabel._classifiers.default.summary import Summary
from sclabel._core.calls import Floats, Ints
from sclabel._core.cells import Cells
from sclabel._core.threads import Team
from sclabel._kernels.group_stats import group_stats

_PER_PAIR = 20
"""Markers that each type gets against each rival."""
_N_MARKERS = (300, 2000)
"""Few types get more markers each, so that a shallow cell has some, and many get fewer, so that training is quick."""
_MAX_RIVALS = 24
"""A type that is told from this many of its nearest is told from the rest too."""
_VARIANCE_FLOOR = 0.2
"""As a share of the squared mean of detected values. A gene that is barely seen must not seem to separate perfectly."""
_N_VARIABLE = 1000
"""The query's own genes, which show the groups that the markers miss."""
_EXPRESSION_BINS = 20


def marker_genes(summary: Summary, run: Team) -> Ints:
    """Return the ascending genes that are highest in a type against some other type, relative to their spread."""
    means, variances = summary.means, _variances(summary)
    fewest, most = _N_MARKERS
    if len(means) == 1:
        return np.sort(largest(means[0], fewest))
    distances = squares(means) - 2 * means @ means.T
    np.fill_diagonal(distances, distances.max() + 1)
    rivals = largest(-distances, min(_MAX_RIVALS, len(means) - 1))

    def against_rivals(own: int) -> tuple[Ints, Ints]:
        effects = (means[own] - means[rivals[own]]) / np.sqrt(variances[own] + variances[rivals[own]])
        top = largest(effects, fewest)
        pair, place = np.nonzero(np.take_along_axis(effects, top, axis=1) > 0)
        return top[pair, place], place

    rank = np.full(means.shape[1], fewest)
    for genes, places in run(against_rivals, range(len(means))):
        np.minimum.at(rank, genes, places)
    return np.sort(largest(-rank, int(np.clip(np.count_nonzero(rank < _PER_PAIR), fewest, most))))


def _variances(summary: Summary) -> Floats:
    """Return types x genes variances, with two average cells added to each type, and half the floor."""
    examples, sizes = summary.examples, summary.example_stats.sizes[:, None].astype(np.float32)
    own = summary.example_stats.variances.astype(np.float32) * (1 - 1 / sizes)
    floor = _VARIANCE_FLOOR * (examples.data.sum() / max(examples.nnz, 1)) ** 2
    return (sizes * own + 2 * own.mean(axis=0)) / (sizes + 1) + floor / 2 + TINY


def variable_genes(cells: Cells) -> Ints:
    """Return the genes whose variance most exceeds that of genes with a like mean."""
    n_cells = cells.n_cells
    stats = group_stats(cells, np.zeros(n_cells, dtype=np.int64), 1)
    means = stats.means[0]
    seen = np.flatnonzero(means)
    if len(seen) <= _N_VARIABLE:
        return seen
    means = means[seen]
    dispersions = stats.variances[0, seen] * (1 - 1 / n_cells) / means
    for alike in np.array_split(np.argsort(means, kind="stable"), _EXPRESSION_BINS):
        dispersions[alike] -= np.median(dispersions[alike])
    return seen[largest(dispersions * np.sqrt(means), _N_VARIABLE)]

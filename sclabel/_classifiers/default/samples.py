"""Which samples of a query differ enough to be adapted to apart."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.rows import TINY, averager, squares
from sclabel._classifiers.spec import SampleColumn
from sclabel._util.typing import Floats, Ints

_MOST_GROUPS = 6
_MOST_SHARED = 0.3
"""The share of information that a column of unknown meaning may have in common with the types. Clusters have more."""
_LEAST_ENTROPY = 0.5
"""Of the types, in nats. In a query with less, clusters cannot be told from samples by the types that they hold."""


def group_samples(
    discriminant: Discriminant, sample: csr_array, columns: list[SampleColumn]
) -> tuple[SampleColumn, Ints] | None:
    """Return the column along which cells of one type differ most, and a group for each of its values; or None."""
    cells = sample.toarray()
    best = discriminant.rule().scores(cells).argmax(axis=1)
    cells -= (averager(best, len(discriminant.sizes)) @ cells)[best]
    cells /= np.sqrt(squares(cells).mean() + TINY)
    chosen, most = None, 0.0
    for column in columns:
        if column.named_as_samples or _cuts_across(column.codes, best):
            groups = _alike(cells, column.codes, discriminant.parameters.sample_drift)
            sizes = np.bincount(groups[column.codes])
            means = averager(groups[column.codes], len(sizes)) @ cells
            explained = float(sizes @ squares(means) - len(sizes)) / len(cells)
            if len(sizes) > 1 and explained > most:
                chosen, most = (column, groups), explained
    return chosen


def _alike(residuals: Floats, codes: Ints, least_drift: float) -> Ints:
    """Cluster the samples by their mean residual, less what sampling puts between them."""
    from scipy.cluster.hierarchy import average, fcluster
    from scipy.spatial.distance import pdist

    sizes = np.bincount(codes)
    first, second = np.triu_indices(len(sizes), 1)
    drifts = pdist(averager(codes, len(sizes)) @ residuals, "sqeuclidean") - 1 / sizes[first] - 1 / sizes[second]
    tree = average(drifts.clip(0))
    return fcluster(tree, min(1 + int((tree[:, 2] > least_drift).sum()), _MOST_GROUPS), "maxclust") - 1


def _cuts_across(codes: Ints, best: Ints) -> bool:
    """Whether the groups of a column each hold several types, and the types several groups."""
    from scipy.stats import entropy

    of_column, of_types = entropy(np.bincount(codes)), entropy(np.bincount(best))
    shared = of_column + of_types - entropy(np.unique(codes * (best.max() + 1) + best, return_counts=True)[1])
    return bool(of_types > _LEAST_ENTROPY and shared < _MOST_SHARED * min(of_column, of_types))

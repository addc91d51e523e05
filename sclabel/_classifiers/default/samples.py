"""Which samples of a query differ enough to be adapted to apart."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.rows import TINY, squares
from sclabel._classifiers.spec import SampleColumn
from sclabel._kernels.group_stats import add_sums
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
    best = discriminant.rule().scores(sample).argmax(axis=1)
    type_sizes = np.bincount(best)
    type_means = _sums(sample, best) / type_sizes.clip(1)[:, None]
    variance = (np.square(sample.data, dtype=np.float64).sum() - type_sizes @ squares(type_means)) / len(best)
    chosen, most = None, 0.0
    for column in columns:
        codes, sizes = column.codes, np.bincount(column.codes)
        counts = np.bincount(codes * len(type_sizes) + best, minlength=len(sizes) * len(type_sizes))
        counts = counts.reshape(len(sizes), -1)
        if column.named_as_samples or _cuts_across(counts):
            residuals = (_sums(sample, codes) - counts @ type_means) / np.sqrt(max(variance, 0) + TINY)
            groups = _alike(residuals / sizes[:, None], sizes, discriminant.parameters.sample_drift)
            members = groups == np.arange(groups.max() + 1)[:, None]
            explained = float((squares(members @ residuals) / (members @ sizes)).sum() - len(members)) / len(best)
            if len(members) > 1 and explained > most:
                chosen, most = (column, groups), explained
    return chosen


def _sums(sample: csr_array, groups: Ints) -> Floats:
    sums = np.zeros((groups.max() + 1, sample.shape[1]))
    add_sums(sums, sample, groups)
    return sums


def _alike(means: Floats, sizes: Ints, least_drift: float) -> Ints:
    """Cluster the samples by their mean residuals, less what sampling puts between them."""
    first, second = np.triu_indices(len(sizes), 1)
    lengths = squares(means) - 1 / sizes
    drifts = lengths[first] + lengths[second] - 2 * (means @ means.T)[first, second]
    if drifts.max() <= least_drift:
        return np.zeros(len(sizes), np.int32)
    from scipy.cluster.hierarchy import average, fcluster

    tree = average(drifts.clip(0))
    return fcluster(tree, min(1 + int((tree[:, 2] > least_drift).sum()), _MOST_GROUPS), "maxclust") - 1


def _cuts_across(counts: Ints) -> bool:
    """Whether, in this table of a column's values x types, each value holds several types and each type several."""
    shares = counts / counts.sum()
    of_column, of_types, of_both = (entr(part).sum() for part in (shares.sum(axis=1), shares.sum(axis=0), shares))
    return bool(of_types > _LEAST_ENTROPY and of_column + of_types - of_both < _MOST_SHARED * min(of_column, of_types))

"""How much of its own set's markers each sparse row has."""

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit_unordered
from sclabel._util.typing import Floats, Ints


def marker_and_gene_means(block: csr_array, members: csr_array, sets: Ints) -> tuple[Floats, Floats]:
    """Return each row's weighted mean over the markers of its entry of `sets`, and its mean over all genes.

    `members` is sets x the block's genes. A set without markers gives 0.
    """
    means, weights = np.empty((2, len(sets))), members.data.astype(np.float64, copy=False)
    markers = weights, members.indices.astype(np.uint32), members.indptr.astype(np.uint64)
    rows = block.data, block.indices.astype(np.int32, copy=False).view(np.uint32), block.indptr.astype(np.uint64)
    _fill_means(*rows, *markers, sets, np.zeros(block.shape[1], block.dtype), means)
    return means[0], means[1]


@jit_unordered
def _fill_means(
    data: Floats,
    indices: Ints,
    indptr: Ints,
    weights: Floats,
    markers: Ints,
    starts: Ints,
    sets: Ints,
    row_values: Floats,
    means: Floats,
) -> None:
    for row in range(len(sets)):
        first, last = starts[sets[row]], starts[sets[row] + 1]
        total = weighted = weight = 0.0
        for at in range(first, last):  # Earlier rows may stay in the other genes.
            row_values[markers[at]] = 0
        for at in range(indptr[row], indptr[row + 1]):
            row_values[indices[at]] = data[at]
        for at in range(indptr[row], indptr[row + 1]):
            total += data[at]
        for at in range(first, last):
            weighted += weights[at] * row_values[markers[at]]
            weight += weights[at]
        means[0, row], means[1, row] = weighted / weight if weight > 0 else 0.0, total / len(row_values)

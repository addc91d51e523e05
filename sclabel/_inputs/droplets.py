"""Telling the empty droplets of an unfiltered matrix from shallow cells."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.typing import Bools, Ints

ENOUGH_GENES = 200
"""The usual quality threshold. A cell with this many genes in all is not shallow, however deep the others are."""
_FEWEST_ROWS = 20
"""Of either mode."""
_LEAST_SHARE, _USUAL_SHARE = 0.25, 0.75
"""Fewer shallow rows are poor cells of a filtered matrix. In an unfiltered one, droplets are the great majority."""
_TRANSCRIPTOME = 10_000
_DEPTH_RATIO = 4
"""Cells detect at least this many times as many genes as the droplets beside them."""
_DROPLET_RANGE = 3
"""Droplets reach up to this many times their median number of genes."""
_LEAST_VARIANCE = 0.05
"""Of log depth, so that rows of one and the same depth are no mode of their own."""
_TESTED_ROWS, _TESTED_GENES = 1000, 100
_MAX_EIGENVALUE_RATIO = 1.5
"""The leading eigenvalue among droplets, as a multiple of what independent genes give."""
_MIN_COSINE = 0.95
"""The cosine between the summed droplets and the summed cells."""


def find_droplets(depths: Ints, read: Callable[[Ints], csr_array]) -> Bools:
    """Flag a mode of shallow rows that are all draws from the ambient RNA of the deep ones.

    `depths` counts each row's genes, and `read` returns rows as linear values. Barcodes of a count or two form a
    mode below that of the droplets, so the search repeats.
    """
    droplets = np.zeros(len(depths), dtype=bool)
    while (rows := np.flatnonzero(~droplets & (depths > 0))).size and depths[rows].min() < ENOUGH_GENES:
        is_low = depths[rows] <= _threshold(depths[rows])
        low, high = rows[is_low], rows[~is_low]
        if not _are_many(len(low), len(rows)) or len(high) < _FEWEST_ROWS:
            break
        usual = np.median(depths[low])
        low = low[depths[low] < max(ENOUGH_GENES, _DROPLET_RANGE * usual)]
        if usual >= ENOUGH_GENES or np.median(depths[high]) < _DEPTH_RATIO * usual:
            break
        shallow, deep = (read(mode[:: -(-len(mode) // _TESTED_ROWS)]) for mode in (low, high))
        if not _are_ambient(shallow, deep, len(low) / len(rows)):
            break
        droplets[low] = True
    blank = depths == 0
    return droplets | blank if droplets.any() or (_are_many(blank.sum(), len(depths)) and not blank.all()) else droplets


def _are_many(n_shallow: int, n_rows: int) -> bool:
    return n_shallow >= max(_FEWEST_ROWS, _LEAST_SHARE * n_rows)


def _threshold(depths: Ints) -> int:
    """Return the largest depth of the lower of two log-normal modes, however unequal (Kittler & Illingworth 1986)."""
    levels, counts = np.unique(depths, return_counts=True)
    below = np.cumsum(counts * np.log(levels) ** np.arange(3)[:, None], axis=1)
    error = np.zeros(len(levels) - 1)
    for n, sums, squares in (below[:, :-1], below[:, -1:] - below[:, :-1]):
        error += n * np.log(np.sqrt(squares / n - (sums / n) ** 2 + _LEAST_VARIANCE) / n)
    return int(levels[error.argmin() if len(error) else 0])


def _are_ambient(shallow: csr_array, deep: csr_array, share: float) -> bool:
    """Whether shallow rows differ from each other by chance alone, and are not simply the cells of one shallow type.

    Ambient RNA is like the mixture of the cells, or else shows in its `share` of a whole-transcriptome matrix's rows.
    """
    is_usual = share >= _USUAL_SHARE and shallow.shape[1] >= _TRANSCRIPTOME
    return (is_usual or _cosine(shallow, deep) > _MIN_COSINE) and _eigenvalue_ratio(shallow) < _MAX_EIGENVALUE_RATIO


def _cosine(shallow: csr_array, deep: csr_array) -> float:
    """Return the cosine of the two sums. The length of the first comes from its halves, which leaves out the noise."""
    even, odd, mixture = (rows.sum(axis=0, dtype=np.float64) for rows in (shallow[::2], shallow[1::2], deep))
    return float((even + odd) @ mixture / max(2 * np.sqrt((even @ odd) * (mixture @ mixture)), 1e-12))


def _eigenvalue_ratio(shallow: csr_array) -> float:
    """Return the leading eigenvalue of the commonest genes' correlations, given depth, over its null value."""
    commonest = np.argsort(-np.bincount(shallow.indices), kind="stable")[:_TESTED_GENES]
    values = shallow[:, commonest].toarray() > 0
    trend = np.vander(np.log(np.diff(shallow.indptr)), 4)
    residuals = values - trend @ np.linalg.lstsq(trend, values)[0]
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-6)
    marchenko_pastur = (1 + np.sqrt(values.shape[1] / len(values))) ** 2
    return float(np.linalg.eigvalsh(residuals.T @ residuals)[-1] / marchenko_pastur)

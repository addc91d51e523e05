"""Upper tails of the hypergeometric distribution, in log space so that they never underflow."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from sclabel._core.calls import Floats, Ints
from sclabel._core.jit import jit

_NEGLIGIBLE = 1e-17
"""A term this far below the sum so far no longer changes it in float64."""


def log_upper_tail(hits: ArrayLike, universe: ArrayLike, marked: ArrayLike, drawn: ArrayLike) -> Floats:
    """Return ln P(X >= hits), X being the number of `marked` genes among `drawn` from a `universe`.

    The arguments are whole numbers and broadcast. This equals ``scipy.stats.hypergeom.logsf(hits - 1, ...)``.
    """
    arrays = np.broadcast_arrays(hits, universe, marked, drawn)
    counts = np.array(arrays, dtype=np.int64, order="C").reshape(4, -1)
    if (counts[2:] < 0).any() or (counts[2:] > counts[1]).any():
        raise ValueError("The numbers of marked and drawn genes must lie between 0 and the size of the universe.")
    log_factorials = gammaln(np.arange(1.0, counts[1].max(initial=0) + 2))
    tails = np.empty(counts.shape[1])
    _fill_tails(counts, log_factorials, tails)
    return tails.reshape(arrays[0].shape)


@jit
def _fill_tails(counts: Ints, log_factorials: Floats, tails: Floats) -> None:
    for i in range(len(tails)):
        hits, universe, marked, drawn = counts[0, i], counts[1, i], counts[2, i], counts[3, i]
        if hits <= max(0, marked + drawn - universe):
            tails[i] = 0.0
        elif hits > min(marked, drawn):
            tails[i] = -np.inf
        elif hits * universe > marked * drawn:
            tails[i] = _falling_tail(hits, universe, marked, drawn, log_factorials)
        else:  # At or below the mean, the short sum is that of the opposite event: many unmarked genes drawn.
            opposite = _falling_tail(drawn - hits + 1, universe, universe - marked, drawn, log_factorials)
            tails[i] = math.log1p(-math.exp(opposite))


@jit
def _falling_tail(hits: int, universe: int, marked: int, drawn: int, log_factorials: Floats) -> float:
    """Sum a tail that starts above the mean, each term from the one before."""
    unmarked = universe - marked
    first = (
        (log_factorials[marked] - log_factorials[hits] - log_factorials[marked - hits])
        + (log_factorials[unmarked] - log_factorials[drawn - hits] - log_factorials[unmarked - drawn + hits])
        - (log_factorials[universe] - log_factorials[drawn] - log_factorials[universe - drawn])
    )
    term = total = 1.0
    while term > _NEGLIGIBLE * total:
        term *= (marked - hits) * (drawn - hits) / ((hits + 1) * (unmarked - drawn + hits + 1))
        total += term
        hits += 1
    return first + math.log(total)

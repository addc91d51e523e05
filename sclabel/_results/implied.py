"""The tables that follow from a method's scores. A large result leaves them out, and they are worked out on reading."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sclabel._kernels.fdr import log_benjamini_hochberg
from sclabel._kernels.local_fdr import local_fdr
from sclabel._results.calls import Calls
from sclabel._util.typing import Floats

MAX_FULL_SCORES = 10_000_000
"""A result with more cells x sets is stored compactly."""
_SCORES_AT_ONCE = 2**17

_Map = Callable[[Callable[[int], None], Sequence[int]], Iterable[None]]


def implied_names(method: str) -> tuple[str, ...]:
    """Return the names of the tables that follow from this method's scores."""
    return ("pvalue", "fdr") if method in _FROM_SCORES else ()


def in_full(calls: Calls, method: str, map_blocks: _Map = map) -> Calls:
    """Return a method's calls with its implied tables, and with counts that are safe to compute with."""
    if method not in _FROM_SCORES:
        return calls
    tables = {name: np.empty(calls.scores.shape) for name in implied_names(method)}
    size = max(1, _SCORES_AT_ONCE // calls.scores.shape[1])

    def fill(start: int) -> None:
        rows = slice(start, start + size)
        tables["pvalue"][rows], tables["fdr"][rows] = _FROM_SCORES[method](calls.scores[rows].astype(np.float64))

    list(map_blocks(fill, range(0, len(calls.scores), size)))
    return replace(calls, details=tables | {name: widened(values) for name, values in calls.details.items()})


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of a table, with whole numbers in at least 32 bits."""
    table = np.asarray(values)
    return table.astype(np.promote_types(table.dtype, np.int32) if table.dtype.kind in "iu" else table.dtype, order="C")


def _of_ora(scores: Floats) -> tuple[Floats, Floats]:
    log_pvalues = scores * -math.log(10)
    return np.exp(log_pvalues), np.exp(log_benjamini_hochberg(log_pvalues))


def _of_gsva(scores: Floats) -> tuple[Floats, Floats]:
    """Return the p-values and FDR of Diaz-Mejia et al. 2019, which compare each score with its row's others."""
    pvalues, fdr = np.full((2, *scores.shape), np.nan)
    missing = np.isnan(scores)
    # Rows lack the same sets, unless they were measured on different genes.
    left = np.arange(len(scores))
    while len(left):
        scored = ~missing[left[0]]
        alike = (missing[left] != scored).all(axis=1)
        rows, left = left[alike], left[~alike]
        if scored.sum() > 2:  # Two scores always lie equally far from their mean.
            entries = np.ix_(rows, scored)
            known = scores[entries]
            with np.errstate(invalid="ignore", divide="ignore"):
                z = (known - known.mean(axis=1, keepdims=True)) / known.std(axis=1, ddof=1, keepdims=True)
            pvalues[entries] = ndtr(-abs(z))
            fdr[entries] = local_fdr(pvalues[entries])
    return pvalues, fdr


_FROM_SCORES = {"ora": _of_ora, "gsva": _of_gsva}

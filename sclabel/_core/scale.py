"""Recognising what kind of values a matrix holds, from a sample of its rows."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from sclabel._core.calls import Floats

Scale = Literal["given", "unlogged", "counts", "linear", "log"]
"""What a method may ask for.

``"given"`` is the stored values, and ``"unlogged"`` those with any logarithm undone. ``"linear"`` is counts per 10,000
and ``"log"`` its natural log1p. ``"counts"`` is whole multiples of each cell's smallest value, which recovers UMI
counts from any normalisation.
"""

TOTAL = 10_000.0
LARGEST_LOG = 32.0
"""No log value is larger: in base 2 it stands for four billion."""
PSEUDOCOUNT = 0.001
"""That of :func:`sclabel.pp.log_l2`."""

_USUAL_BASES = (math.e, 2.0, 10.0)
_LARGEST_TOTAL = 1e8
"""Nobody normalises to more. Past it, totals can look equal only because one gene dwarfs the rest."""
_SAME_TOTAL = 1e-3
"""Totals this close are equal but for values that were saved with few decimals."""
_TELLING_GENES = 10
"""A row with fewer values says nothing about their kind."""


@dataclass(frozen=True)
class Values:
    """What a matrix holds."""

    kind: Literal["counts", "linear", "log", "log_l2", "scaled", "mixed"]
    base: float | None = None
    """The base of log values."""
    factor: float | None = None
    """What brings un-logged values to counts per 10,000. ``None``: each cell needs its own, from its total."""

    @property
    def usable(self) -> bool:
        """Whether expression can be recovered from these values."""
        return self.kind not in ("scaled", "mixed")

    def __str__(self) -> str:
        if self.kind == "log":
            return f"log values (base {'e' if self.base == math.e else f'{self.base:.3g}'})"
        return {
            "counts": "counts",
            "linear": "linear values",
            "log_l2": "log_l2 values",
            "scaled": "scaled values",
            "mixed": "counts in some cells and log values in others",
        }[self.kind]


def recognise(sample: csr_array, *, declared_base: float | None = None, was_scaled: bool = False) -> Values:
    """Judge finite sample rows.

    The hints are what scanpy noted on the object. They may be stale or describe another matrix, so the values
    themselves are asked first.
    """
    if sample.nnz and sample.data.min() < 0:
        return Values("log_l2", math.e, 1.0) if _is_log_l2(sample) else Values("scaled")
    whole = sample.data == np.round(sample.data)
    if whole.all():
        return Values("counts")
    sample = sample[np.diff(sample.indptr) > 0]
    if _mixes_counts_and_logs(sample):
        return Values("mixed")
    largest = sample.data.max()
    bases: tuple[float | None, ...] = (None,)
    if largest <= LARGEST_LOG:
        bases += (*_USUAL_BASES, *([declared_base] if declared_base else []))
    bases = tuple(base for base in bases if not base or base**largest < _LARGEST_TOTAL)
    closest = min(bases, key=lambda base: _inequality(_totals(sample, base)))
    if _inequality(_totals(sample, closest)) < _SAME_TOTAL:
        return _as_log(sample, closest) if closest else Values("linear")
    slope = _count_ladder(sample) if largest <= LARGEST_LOG else None
    if slope is None and was_scaled and _has_unit_variance(sample):
        return Values("scaled")
    if slope == 0 or (slope is None and _has_linear_tail(sample.data)):
        return Values("linear")
    return _as_log(sample, _snap(math.exp(slope)) if slope else declared_base or _likeliest_base(sample))


def _totals(sample: csr_array, base: float | None) -> Floats:
    return np.add.reduceat(np.expm1(sample.data * math.log(base)) if base else sample.data, sample.indptr[:-1])


def _inequality(totals: Floats) -> float:
    """How far neighbouring totals differ, so that samples which were normalised apart and then joined still pass."""
    steps = np.abs(np.diff(np.log(totals)))
    if len(steps) < 2 or not steps.any():  # Too few distinct rows to compare: is the total a power of ten?
        return float(np.abs(np.log10(totals) - np.round(np.log10(totals))).max())
    return float(np.median(steps))


def _as_log(sample: csr_array, base: float) -> Values:
    totals = _totals(sample, base)
    typical = float(np.median(totals))
    normalised = _inequality(totals) < _SAME_TOTAL
    if normalised and np.allclose(totals, typical, rtol=_SAME_TOTAL):
        return Values("log", base, 1.0 if math.isclose(typical, TOTAL, rel_tol=_SAME_TOTAL) else TOTAL / typical)
    linear = np.expm1(sample.data * math.log(base))
    never_normalised = linear.min() < 1.5 and np.allclose(linear, np.round(linear), rtol=_SAME_TOTAL)
    if normalised or never_normalised:
        return Values("log", base)
    # Genes were removed after normalising, or size factors were used. Each cell's own factor is then better than
    # one from the total that is left, and only the unit is in doubt: per million becomes per 10,000.
    return Values("log", base, 10.0 ** -max(0, math.ceil(math.log10(typical / (1.5 * TOTAL)))))


def _count_ladder(sample: csr_array) -> float | None:
    """Find ln(base) from each cell's two smallest values, which in UMI data stand for one count and for two.

    Returns 0 for linear values, and None where the cells do not agree.
    """
    rungs = []
    for start, stop in itertools.pairwise(sample.indptr):
        levels, repeats = np.unique(sample.data[start:stop], return_counts=True)
        if len(levels) > 2 and repeats[0] > 2:
            rungs.append(levels[:2])
    if 2 * len(rungs) < sample.shape[0]:
        return None
    one, two = np.transpose(rungs)
    if np.mean(np.abs(two / one - 2) < 1e-4) > 0.75:
        return 0.0
    low, high = np.full_like(one, 0.01), np.full_like(one, 5.0)
    for _ in range(40):  # Bisect for the slope s at which expm1(s * two) = 2 * expm1(s * one).
        slopes = (low + high) / 2
        too_steep = np.expm1(slopes * two) > 2 * np.expm1(slopes * one)
        low, high = np.where(too_steep, low, slopes), np.where(too_steep, slopes, high)
    slope = float(np.median(slopes))
    return slope if 0.1 < slope < 4 and np.mean(np.abs(slopes / slope - 1) < 0.03) > 0.75 else None


def _snap(base: float) -> float:
    return next((usual for usual in _USUAL_BASES if math.isclose(base, usual, rel_tol=0.03)), base)


def _likeliest_base(sample: csr_array) -> float:
    """Guess 2 where base e would mean more than a million per million, and for microarrays, which have no zeros."""
    is_microarray = sample.nnz == np.prod(sample.shape) and sample.data.min() > 1
    return 2.0 if is_microarray or sample.data.max() > math.log(1e6) else math.e


def _has_linear_tail(values: Floats) -> bool:
    """Whether the top genes stand further above the rest than any logarithm leaves them."""
    largest = values.max()
    middle, high = np.quantile(values[:: 1 + len(values) // 20_000], [0.5, 0.99])
    return bool(largest > min(LARGEST_LOG, middle + math.log2(1e6)) or largest > max(math.log(TOTAL), 4 * high))


def _has_unit_variance(sample: csr_array) -> bool:
    """Whether genes were divided by their deviation without centring, which leaves no negative value to tell by."""
    seen = np.bincount(sample.indices, minlength=sample.shape[1]) >= _TELLING_GENES
    variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
    return bool(seen.any() and np.mean(np.abs(variances[seen] - 1) < 0.5) > 0.6)


def _mixes_counts_and_logs(sample: csr_array) -> bool:
    starts = sample.indptr[:-1]
    telling = np.diff(sample.indptr) >= _TELLING_GENES
    whole = np.logical_and.reduceat(sample.data == np.round(sample.data), starts)
    tops = np.maximum.reduceat(sample.data, starts)
    counts, others = telling & whole, telling & ~whole
    return bool(counts.sum() > 2 and others.sum() > 2 and tops[others].max() < 20 < tops[counts].max())


def _is_log_l2(sample: csr_array) -> bool:
    """Whether rows have unit length and a repeated, negative minimum where the zeros were."""
    dense = sample.toarray()
    at_floor = (dense == dense.min(axis=1, keepdims=True)).mean()
    return bool(np.allclose(np.linalg.norm(dense, axis=1), 1, atol=1e-3) and at_floor > 0.1)


def lift_log_l2(block: csr_array) -> Any:
    """Return dense log1p(1000 x) from log_l2 values: the same but for each row's length, with zeros at zero again."""
    dense = block.toarray()
    floor = dense.min(axis=1, keepdims=True)
    return (dense - floor) * (math.log(PSEUDOCOUNT) / floor)

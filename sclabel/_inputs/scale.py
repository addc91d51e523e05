"""Recognising what kind of values a matrix holds, from a sample of its rows."""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from sclabel._matrix.scale import LARGEST_LOG, TOTAL, Values
from sclabel._util.typing import Bools, Floats

_USUAL_BASES = (math.e, 2.0, 10.0)
_LARGEST_TOTAL = 1e8
"""The largest plausible target sum. Above it, totals look equal only because one gene dominates them."""
_SAME_TOTAL = 1e-3
"""Totals this close are equal but for values that were saved with few decimals."""
_MOSTLY_WHOLE = 0.4
"""Log values that were rounded to one decimal are whole in a tenth of the places."""
MIN_ROW_VALUES = 10
"""A row with fewer nonzero values is not used to detect the scale."""


def detect_scale(sample: csr_array, *, declared_base: float | None = None, was_scaled: bool = False) -> Values:
    """Detect the scale of a sample of finite rows.

    The hints are what scanpy noted on the object: the base of ``log1p`` if it ran, and whether ``scale`` did. They may
    be stale or describe another matrix, so the values take precedence.
    """
    if sample.nnz and sample.data.min() < 0:
        return Values("log_l2", math.e, 1.0) if _is_log_l2(sample) else Values("scaled")
    whole = sample.data == np.round(sample.data)
    if whole.all():
        return Values("counts")
    if not np.diff(sample.indptr).all():
        sample = sample[np.diff(sample.indptr) > 0]
    if _mixes_counts_and_logs(sample, whole):
        return Values("mixed")
    largest = sample.data.max()
    bases: tuple[float | None, ...] = (None,)
    if largest <= LARGEST_LOG:
        bases += (*_USUAL_BASES, *([declared_base] if declared_base else []))
    bases = tuple(base for base in bases if not base or base**largest < _LARGEST_TOTAL)
    totals = {base: _totals(sample, base) for base in dict.fromkeys(bases)}
    closest = min(totals, key=lambda base: _variation_of_totals(totals[base]))
    if _variation_of_totals(totals[closest]) < _SAME_TOTAL:
        return _as_log(sample, closest, totals[closest]) if closest else Values("linear")
    lowest = _lowest_levels(sample)
    if _is_square_root(sample, lowest):
        return Values("unclear")
    if lowest is not None and (slope := _log_base_from_levels(lowest)) is not None:
        return _as_log(sample, _nearest_usual_base(math.exp(slope))) if slope else Values("linear")
    if of_counts := [base for base in bases if base and _are_logs_of_counts(sample, base)]:
        return Values("log", of_counts[0])
    if _is_divided_by_deviation(sample) or (was_scaled and _has_unit_variance(sample)):
        return Values("scaled")
    # Counts that were shared out between genes, or cleared of ambient RNA, are still whole in many places.
    if largest > LARGEST_LOG or np.mean(whole) > _MOSTLY_WHOLE:
        return Values("linear")
    if _has_linear_tail(sample.data):
        return Values("linear", certain=False)
    if declared_base is None and _ignores_depth(sample):
        return Values("unclear")
    return replace(_as_log(sample, _likeliest_base(sample, declared_base)), certain=False)


def _totals(sample: csr_array, base: float | None) -> Floats:
    values = np.expm1(np.multiply(sample.data, math.log(base), dtype=np.float32)) if base else sample.data
    return np.add.reduceat(values, sample.indptr[:-1]).astype(np.float64)


def _variation_of_totals(totals: Floats) -> float:
    """How far neighbouring totals differ, so that samples which were normalised apart and then joined still pass."""
    steps = np.abs(np.diff(np.log(totals)))
    if len(steps) < 2 or not steps.any():  # Too few distinct rows to compare: is the total a power of ten?
        return float(np.abs(np.log10(totals) - np.round(np.log10(totals))).max())
    return float(np.median(steps))


def _as_log(sample: csr_array, base: float, totals: Floats | None = None) -> Values:
    totals = _totals(sample, base) if totals is None else totals
    typical = float(np.median(totals))
    normalised = _variation_of_totals(totals) < _SAME_TOTAL
    if normalised and np.allclose(totals, typical, rtol=_SAME_TOTAL):
        return Values("log", base, 1.0 if math.isclose(typical, TOTAL, rel_tol=_SAME_TOTAL) else TOTAL / typical)
    if normalised or _are_logs_of_counts(sample, base):
        return Values("log", base)
    # Genes were removed after normalising, or size factors were used. Each cell's own factor is then better than
    # one from the total that is left, and only the unit is in doubt: per million becomes per 10,000.
    return Values("log", base, 10.0 ** -max(0, math.ceil(math.log10(typical / (1.5 * TOTAL)))))


def _are_logs_of_counts(sample: csr_array, base: float) -> bool:
    """Whether the logarithm was taken without normalising."""
    linear = np.expm1(sample.data * math.log(base))
    return bool(linear.min() < 1.5 and np.allclose(linear, np.round(linear), rtol=_SAME_TOTAL))


def _lowest_levels(sample: csr_array) -> Floats | None:
    """Return 3 x cells: the smallest values, which in UMI data stand for one count, two and three."""
    lowest = []
    for start, stop in itertools.pairwise(sample.indptr):
        levels, repeats = np.unique(sample.data[start:stop], return_counts=True)
        if len(levels) > 2 and repeats[0] > 2:
            lowest.append(levels[:3])
    return np.transpose(lowest) if 2 * len(lowest) >= sample.shape[0] else None


def _log_base_from_levels(lowest: Floats) -> float | None:
    """Find the ln(base) at which the second level is twice the first.

    Returns 0 for linear values, and None where the cells do not agree.
    """
    one, two, three = lowest
    if np.mean(np.abs(two / one - 2) < 1e-4) > 0.75:
        return 0.0
    if three.max() > LARGEST_LOG:
        return None
    low, high = np.full_like(one, 0.01), np.full_like(one, 5.0)
    for _ in range(40):  # Bisect for the slope s at which expm1(s * two) = 2 * expm1(s * one).
        slopes = (low + high) / 2
        too_steep = np.expm1(slopes * two) > 2 * np.expm1(slopes * one)
        low, high = np.where(too_steep, low, slopes), np.where(too_steep, slopes, high)
    slope = float(np.median(slopes))
    third = np.expm1(slopes * three) / np.expm1(slopes * one)
    # Two levels fit some base under any concave transform, so an unusual base must be borne out by the third.
    is_log = _nearest_usual_base(math.exp(slope)) in _USUAL_BASES or np.median(np.abs(third - np.round(third))) < 0.02
    return slope if is_log and 0.1 < slope < 4 and np.mean(np.abs(slopes / slope - 1) < 0.03) > 0.75 else None


def _nearest_usual_base(base: float) -> float:
    return next((usual for usual in _USUAL_BASES if math.isclose(base, usual, rel_tol=0.03)), base)


def _likeliest_base(sample: csr_array, declared: float | None) -> float:
    """Guess 2 where base e would mean more than a million per million, and for microarrays, which have no zeros."""
    if declared and declared != math.e:
        return declared
    is_microarray = sample.nnz == np.prod(sample.shape) and sample.data.min() > 1
    return 2.0 if is_microarray or sample.data.max() > math.log(1e6) else math.e


def _is_square_root(sample: csr_array, lowest: Floats | None) -> bool:
    """Whether the squares have equal totals, or their lowest levels stand for one count, two and three."""
    if lowest is not None and np.mean(np.isclose((lowest[1:] / lowest[0]).T ** 2, [2, 3], atol=0.01)) > 0.7:
        return True
    return sample.shape[0] > 2 and _variation_of_totals(_totals(sample * sample, None)) < _SAME_TOTAL


def _is_divided_by_deviation(sample: csr_array) -> bool:
    """Whether rare genes are higher where they occur than common ones, which only scaling each gene brings about."""
    seen = np.bincount(sample.indices, minlength=sample.shape[1])
    rare, common = (seen > 0) & (seen < 0.05 * sample.shape[0]), seen > 0.15 * sample.shape[0]
    if min(rare.sum(), common.sum()) < MIN_ROW_VALUES:
        return _has_unit_variance(sample, within=0.2)
    levels = sample.sum(axis=0) / np.maximum(seen, 1)
    return bool(np.median(levels[rare]) > 1.5 * np.median(levels[common]) and np.median(_variances(sample)[common]) < 4)


def _ignores_depth(sample: csr_array) -> bool:
    """Whether a typical value is about one count in shallow and deep cells alike, so that none was normalised."""
    medians = np.array([np.median(row) for row in np.split(sample.data, sample.indptr[1:-1])])
    depths = np.log(np.diff(sample.indptr))
    if len(medians) < MIN_ROW_VALUES or np.ptp(depths) == 0 or np.median(medians) > 1.5:
        return False
    return bool(np.polyfit(depths, np.log(medians), 1)[0] > -0.1)


def _has_linear_tail(values: Floats) -> bool:
    """Whether the top genes stand further above the rest than any logarithm leaves them."""
    largest = values.max()
    middle, high = np.quantile(values[:: 1 + len(values) // 20_000], [0.5, 0.99])
    return bool(largest > middle + math.log2(1e6) or largest > max(math.log(TOTAL), 4 * high))


def _has_unit_variance(sample: csr_array, within: float = 0.5) -> bool:
    """Whether genes were divided by their deviation without centring, which leaves no negative value to tell by."""
    seen = np.bincount(sample.indices, minlength=sample.shape[1]) >= MIN_ROW_VALUES
    return bool(seen.sum() >= MIN_ROW_VALUES and np.mean(np.abs(_variances(sample)[seen] - 1) < within) > 0.6)


def _variances(sample: csr_array) -> Floats:
    return (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2


def _mixes_counts_and_logs(sample: csr_array, is_whole: Bools) -> bool:
    starts = sample.indptr[:-1]
    telling = np.diff(sample.indptr) >= MIN_ROW_VALUES
    whole = np.logical_and.reduceat(is_whole, starts)
    tops = np.maximum.reduceat(sample.data, starts)
    counts, others = telling & whole, telling & ~whole
    return bool(counts.sum() > 2 and others.sum() > 2 and tops[others].max() < 20 < tops[counts].max())


def _is_log_l2(sample: csr_array) -> bool:
    """Whether rows have unit length and a repeated, negative minimum where the zeros were."""
    dense = sample.toarray()
    at_floor = (dense == dense.min(axis=1, keepdims=True)).mean()
    return bool(np.allclose(np.linalg.norm(dense, axis=1), 1, atol=1e-3) and at_floor > 0.1)

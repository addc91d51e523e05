"""Precision, recall and F1 of labels, and the calibration of their confidence.

Labels are positions in one list of types. A call of ``NO_TYPE`` abstains: it is never right, and costs recall.
"""

from typing import NamedTuple

import numpy as np

from sclabel._evaluation.curves import auroc
from sclabel._results.calls import NO_TYPE
from sclabel._util.typing import Bools, Floats, Ints

CALIBRATION_BINS = 10
"""Bins of equal width, as the expected calibration error is usually reported (Naeini et al. 2015)."""


class PerType(NamedTuple):
    """One value per type. An undefined ratio is 0."""

    n: Ints
    """Rows that truly are of the type."""
    precision: Floats
    recall: Floats
    f1: Floats
    unknown: Floats
    """The share of the type's rows on which the method abstained."""

    @property
    def accuracy(self) -> float:
        """The share of all rows that were called right."""
        return float(np.average(self.recall, weights=self.n))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the types that truly occur."""
        return float(self.f1[self.n > 0].mean())


class Reliability(NamedTuple):
    """One value per occupied bin of confidence."""

    n: Ints
    confidence: Floats
    accuracy: Floats

    @property
    def error(self) -> float:
        """The expected calibration error: the mean gap between confidence and accuracy, weighted by rows."""
        return float(np.average(abs(self.confidence - self.accuracy), weights=self.n)) if len(self.n) else np.nan


class Separation(NamedTuple):
    """The confidence of right calls against that of wrong ones."""

    confidence_right: float
    confidence_wrong: float
    confidence_auroc: float
    confidence_p: float
    """Two-sided, by Welch's t-test."""


def per_type(called: Ints, truth: Ints, n_types: int, credit: Floats | None = None) -> PerType:
    """Return each type's precision, recall and F1.

    `credit` is what each call earns, by default 1 if it equals the truth. Partial credit costs recall alone.
    """
    earned = called == truth if credit is None else credit
    abstains = called == NO_TYPE
    n, n_false, n_unknown = (
        np.bincount(labels, minlength=n_types)[:n_types]
        for labels in (truth, called[~abstains & (earned == 0)], truth[abstains])
    )
    n_right = np.bincount(truth, earned, n_types)
    return PerType(
        n=n,
        precision=_share(n_right, n_right + n_false),
        recall=_share(n_right, n),
        f1=_share(2 * n_right, n + n_right + n_false),
        unknown=_share(n_unknown, n),
    )


def reliability(confidence: Floats, right: Bools) -> Reliability:
    """Return how often calls are right at each level of confidence. Rows without a confidence are left out."""
    confidence, right = _with_confidence(confidence, right)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    n, stated, earned = (np.bincount(bins, weights) for weights in (None, confidence, right))
    return Reliability(n[n > 0], stated[n > 0] / n[n > 0], earned[n > 0] / n[n > 0])


def separation(confidence: Floats, right: Bools) -> Separation:
    """Compare the confidence of right and wrong calls. Area and test are NaN when either has under two rows."""
    confidence, right = _with_confidence(confidence, right)
    groups = confidence[right], confidence[~right]
    mean_right, mean_wrong = (float(group.mean()) if len(group) else np.nan for group in groups)
    if min(map(len, groups)) < 2:
        return Separation(mean_right, mean_wrong, np.nan, np.nan)
    return Separation(mean_right, mean_wrong, auroc(confidence, right), _welch_p(*groups))


def _share(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    return part / np.where(whole > 0, whole, 1)


def _with_confidence(confidence: Floats, right: Bools) -> tuple[Floats, Bools]:
    stated = ~np.isnan(confidence)
    return confidence[stated].astype(np.float64), right[stated]


def _welch_p(first: Floats, second: Floats) -> float:
    # scipy's ttest_ind warns of lost precision on near-constant groups, which confidences close to 1 often are.
    from scipy.special import stdtr

    sizes = np.array([len(first), len(second)])
    squared_errors = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    total = squared_errors.sum()
    if total == 0:
        return np.nan
    degrees = 1 / ((squared_errors / total) ** 2 / (sizes - 1)).sum()
    return float(2 * stdtr(degrees, -abs(first.mean() - second.mean()) / np.sqrt(total)))

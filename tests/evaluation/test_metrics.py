import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from sclabel._evaluation import curves, metrics
from sclabel._results.calls import NO_TYPE


def tied_scores(seed, shape=(4, 15, 6)):
    rng = np.random.default_rng(seed)
    truth = rng.integers(NO_TYPE, shape[-1], shape[-2])
    positive = truth[:, None] == np.arange(shape[-1])
    scores = rng.integers(-3, 4, shape) + 2.0 * positive
    scores[rng.random(shape) < 0.1] = np.nan
    return scores, truth, positive


def test_areas_equal_precrec_on_its_example():
    scores = np.array([[0.9, 0.8], [0.8, 0.5], [0.3, 0.1]])
    areas = curves.pooled_areas(scores, np.zeros(3, dtype=int))
    np.testing.assert_allclose(areas, [0.722222, 0.776122, 0.755556], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_areas_equal_scikit_learn_and_their_own_curves(seed):
    scores, truth, positive = tied_scores(seed)
    areas = curves.pooled_areas(scores, truth)
    for replicate, table in enumerate(scores):
        filled = np.nan_to_num(table, nan=-99).ravel()
        assert areas.roc_auc[replicate] == pytest.approx(sk.roc_auc_score(positive.ravel(), filled))
        assert areas.average_precision[replicate] == pytest.approx(sk.average_precision_score(positive.ravel(), filled))
        assert sk.auc(*curves.roc_curve(table, truth)) == pytest.approx(areas.roc_auc[replicate])
        assert sk.auc(*curves.pr_curve(table, truth)) == pytest.approx(areas.pr_auc[replicate], abs=1e-4)


def test_long_curves_are_thinned_and_keep_their_area():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 5, 20_000)
    scores = rng.normal(size=(20_000, 5)) + (truth[:, None] == np.arange(5))
    areas = curves.pooled_areas(scores, truth)
    for curve, area in [(curves.roc_curve, areas.roc_auc), (curves.pr_curve, areas.pr_auc)]:
        x, y = curve(scores, truth)
        assert len(x) < 5_000
        assert sk.auc(x, y) == pytest.approx(area, abs=1e-3)


def test_tied_leaders_share_the_credit_and_missing_scores_rank_last():
    scores = np.array([[2, 2, 1], [3, np.nan, -1], [0, 1, 2], [np.nan] * 3, [0, 0, 9]])
    truth = np.array([0, 1, 2, 0, NO_TYPE])
    assert curves.top1_accuracy(scores, truth) == pytest.approx(1.5 / 5)
    np.testing.assert_array_equal(curves.truth_ranks(scores, truth), [1.5, 3, 1, 2, np.nan])


def test_nothing_to_rank_is_nan():
    assert np.isnan(curves.pooled_areas(np.ones((2, 3)), np.full(2, NO_TYPE))).all()
    assert np.isnan(curves.pooled_areas(np.ones((2, 1)), np.zeros(2, dtype=int)).roc_auc)


def test_per_type_equals_scikit_learn_with_abstentions_as_misses():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 4, 200)
    called = np.where(rng.random(200) < 0.6, truth, rng.integers(NO_TYPE, 5, 200))
    ours = metrics.per_type(called, truth, 6)
    theirs = sk.precision_recall_fscore_support(truth, called, labels=range(6), average=None, zero_division=0)
    np.testing.assert_allclose([ours.precision, ours.recall, ours.f1, ours.n], theirs, atol=1e-12)
    assert ours.macro_f1 == pytest.approx(sk.f1_score(truth, called, labels=range(4), average="macro"))
    assert ours.accuracy == pytest.approx(np.mean(called == truth))


def test_calibration_error_weights_bins_by_their_rows():
    confidence = np.array([1, 0.9, 0.95, 0.25, np.nan])
    right = np.array([True, True, False, False, True])
    assert metrics.reliability(confidence, right).error == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.25)


def test_separation_equals_welch_and_needs_two_of_each():
    rng = np.random.default_rng(0)
    right = rng.random(60) < 0.7
    confidence = rng.random(60) * np.where(right, 1, 0.7)
    found = metrics.separation(confidence, right)
    welch = stats.ttest_ind(confidence[right], confidence[~right], equal_var=False)
    assert found.confidence_p == pytest.approx(welch.pvalue)
    assert found.confidence_auroc == pytest.approx(sk.roc_auc_score(right, confidence))
    assert np.isnan(metrics.separation(confidence, np.arange(60) > 0)[2:]).all()

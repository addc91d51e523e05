import itertools
import math

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import hypergeom

from sclabel._scorers.gsea.null import enrichment
from sclabel._scorers.gsva.running_sum import farther_extreme, walk_extremes

VALUES = np.array([5, 3, 3, 3, 2.5, 1, 1, 0, 0, 0, -1, -4])


def every_set(size):
    sets = np.array(list(itertools.combinations(range(len(VALUES)), size)))
    return (sets[:, :, None] == np.arange(len(VALUES))).any(axis=1)


def slow_score(is_member):
    weights = abs(VALUES) * is_member if VALUES[is_member].any() else is_member
    steps = weights / weights.sum() - ~is_member / (~is_member).sum()
    walk = np.array([steps[level <= VALUES].sum() for level in np.unique(VALUES)])
    return 0.0 if np.isclose(walk.max(), -walk.min()) else walk[abs(walk).argmax()]


@pytest.mark.parametrize("size", [1, 3, 9])
def test_tied_genes_are_one_step_and_the_null_is_that_of_every_set(size):
    members = every_set(size)
    scores = np.array([slow_score(is_member) for is_member in members])
    es, nes, logs = (x[0] for x in enrichment(VALUES[None], abs(VALUES)[None], csr_array(members), 50_000, 0.0, 1))
    same_sign = np.sign(scores) == np.sign(scores)[:, None]
    as_far = same_sign & (abs(scores) >= abs(scores)[:, None] - 1e-12)
    means = abs(same_sign @ scores) / same_sign.sum(axis=1)
    np.testing.assert_allclose(es, scores, atol=1e-12)
    np.testing.assert_allclose(nes, scores / np.where(scores == 0, 1, means), atol=0.02)
    np.testing.assert_allclose(np.exp(logs), as_far.sum(axis=1) / same_sign.sum(axis=1), atol=0.015)


def test_without_ties_the_score_is_that_of_the_common_walk():
    rng = np.random.default_rng(0)
    values, members = rng.normal(size=(3, 200)), csr_array(rng.random((20, 200)) < 0.1)
    order, positions = (-values).argsort(axis=1), np.tile(np.arange(1, 201), (3, 1))
    expected = farther_extreme(
        *walk_extremes(order, positions, np.take_along_axis(abs(values), order, 1), members, 200)
    )
    np.testing.assert_allclose(enrichment(values, abs(values), members, 10, 0.0, 1)[0], expected, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("size", "hits"), [(5, 5), (20, 14), (70, 28)])
def test_the_far_tail_of_two_levels_is_hypergeometric(sign, size, hits):
    n, high = 5_000, 333
    values = sign * (np.arange(n) < high)[None].astype(float)
    members = csr_array(np.isin(np.arange(n), np.arange(high - hits, high - hits + size))[None])
    exact = hypergeom.logsf(hits - 1, n, size, high) - hypergeom.logsf(size * high // n, n, size, high)
    logs = [enrichment(values, np.ones((1, n)), members, 1_000, -200.0, seed)[2].item() for seed in range(6)]
    error = math.sqrt(-exact / math.log(2) / 100)  # Of one estimate: each halving by 100 sets adds 1/100 of variance.
    assert np.mean(logs) == pytest.approx(exact, abs=4 * error / math.sqrt(len(logs)))


def test_a_result_does_not_depend_on_the_other_rows_and_sets():
    rng = np.random.default_rng(0)
    values, members = rng.normal(size=(3, 100)), rng.random((6, 100)) < 0.1
    values[1, members[2]] += 3
    together = np.array(enrichment(values, abs(values), csr_array(members), 500, -100.0, 7))
    alone = np.array(enrichment(values[[1]], abs(values[[1]]), csr_array(members[[2]]), 500, -100.0, 7))
    assert alone[2].item() < math.log(1e-4)
    np.testing.assert_array_equal(alone[:, 0, 0], together[:, 1, 2])

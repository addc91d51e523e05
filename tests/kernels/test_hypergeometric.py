import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import hypergeom

from sclabel._kernels.hypergeometric import log_best_cutoff_tail, log_upper_tail


def test_every_table_of_a_small_universe_matches_scipy():
    hits, marked, drawn = np.array(list(itertools.product(range(-1, 12), range(10), range(10)))).T
    expected = hypergeom.sf(hits - 1, 9, marked, drawn)
    np.testing.assert_allclose(np.exp(log_upper_tail(hits, 9, marked, drawn)), expected, rtol=1e-12)


def test_genome_sized_tables_match_scipy():
    rng = np.random.default_rng(0)
    marked, drawn = rng.integers(1, 300, 200), rng.integers(300, 15_000, 200)
    hits = rng.integers(0, marked + 1)
    expected = hypergeom.logsf(hits - 1, 20_000, marked, drawn)
    np.testing.assert_allclose(log_upper_tail(hits, 20_000, marked, drawn), expected, rtol=0, atol=1e-9)


def test_tails_too_small_for_a_float_keep_their_log():
    expected = hypergeom.logpmf(1_000, 20_000, 1_000, 1_000)
    assert expected < -3_000
    assert log_upper_tail(1_000, 20_000, 1_000, 1_000) == pytest.approx(expected)


def test_arguments_broadcast():
    assert log_upper_tail(np.ones((3, 2)), 50, [4, 5], [[6], [7], [8]]).shape == (3, 2)
    assert log_upper_tail(np.ones((0, 2)), 50, 4, 6).shape == (0, 2)


def test_more_genes_than_the_universe_are_refused():
    with pytest.raises(ValueError, match="universe"):
        log_upper_tail(1, 10, 11, 3)


def smallest_tail(depths, members):
    cutoffs = np.unique(depths[depths > 0])
    hits = ((depths[members] > 0) & (depths[members] <= cutoffs[:, None, None])).sum(axis=2)
    return hypergeom.sf(hits - 1, len(depths), members.shape[1], cutoffs[:, None]).min(axis=0)


@pytest.mark.parametrize("depths", [range(1, 12), [1, 3, 3, 7, 7, 7, 7, 8, 0, 0, 0], [2, 2] + [0] * 9])
@pytest.mark.parametrize("size", [1, 4, 8])
def test_the_best_cutoff_is_judged_against_every_possible_set(depths, size):
    depths, sets = np.array(depths), np.array(list(itertools.combinations(range(11), size)))
    tails = smallest_tail(depths, sets)
    members = csr_array((sets[:, :, None] == np.arange(11)).any(axis=1))
    logs, hits, drawn = (table[0] for table in log_best_cutoff_tail(csr_array(depths[None]), members))
    np.testing.assert_allclose(np.exp(logs), (tails <= tails[:, None] * (1 + 1e-9)).mean(axis=1), rtol=1e-10)
    np.testing.assert_allclose(hypergeom.sf(hits - 1, 11, size, drawn), tails, rtol=1e-10)


@pytest.mark.parametrize("reach", [1_500, 1_400, 700])
def test_the_best_cutoff_of_a_large_set_matches_a_count_of_paths(reach):
    n, size = 1_500, 400
    is_member = np.zeros(n, dtype=bool)
    is_member[np.random.default_rng(0).choice(reach, size, replace=False)] = True
    depths, hits = np.arange(1, n + 1), np.arange(size + 1)
    best = log_upper_tail(is_member.cumsum(), n, size, depths).min()
    crossing = log_upper_tail(hits, n, size, depths[:, None]) <= best + 1e-9
    mass, crossed = np.eye(1, size + 1)[0], 0.0
    for depth in range(n):
        moving = mass * (size - hits) / (n - depth)
        mass += np.roll(moving, 1) - moving
        crossed += mass[crossing[depth]].sum()
        mass[crossing[depth]] = 0
    found = log_best_cutoff_tail(csr_array(depths[None]), csr_array(is_member[None]))[0]
    assert found.item() == pytest.approx(np.log(crossed), abs=1e-8)


def test_remembered_tails_equal_fresh_ones_in_each_universe():
    rng = np.random.default_rng(0)
    hits, marked, drawn = rng.integers([[0], [120], [2040]], [[20], [135], [2055]], (3, 20_000))
    for universe in (30_000, 30_000, 40_000):
        fresh = log_upper_tail(hits, np.full(len(hits), universe), marked, drawn)
        np.testing.assert_array_equal(log_upper_tail(hits, universe, marked, drawn), fresh)

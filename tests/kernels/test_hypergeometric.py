import itertools

import numpy as np
import pytest
from scipy.stats import hypergeom

from sclabel._kernels.hypergeometric import log_upper_tail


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

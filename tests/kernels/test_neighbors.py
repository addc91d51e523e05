import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sclabel._kernels.neighbors import nearest, smallest


def check_against_all_distances(points, targets, k, n_threads=1):
    rows, distances = nearest(points, targets, k, n_threads)
    every = cdist(points, targets)
    expected = np.argsort(every, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(distances, np.take_along_axis(every, expected, axis=1), rtol=1e-6)


@pytest.mark.parametrize(("n_points", "n_targets", "k"), [(600, 2200, 30), (1, 7, 50), (5, 1, 1), (0, 4, 2), (3, 0, 2)])
def test_finds_the_nearest_far_from_the_origin(n_points, n_targets, k):
    rng = np.random.default_rng(0)
    check_against_all_distances(rng.normal(1e8, size=(n_points, 6)), rng.normal(1e8, size=(n_targets, 6)), k)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_ties_go_to_the_lower_row(dtype, n_threads):
    points = np.random.default_rng(0).integers(4, size=(700, 3)).astype(dtype)
    check_against_all_distances(points, points, 20, n_threads)


@pytest.mark.parametrize("k", [1, 10, 200])
def test_smallest_is_a_stable_sort_cut_short(k):
    values = np.random.default_rng(0).integers(30, size=(5, 100)).astype(float)
    columns, kept = smallest(values, k)
    np.testing.assert_array_equal(columns, np.argsort(values, axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(kept, np.sort(values, axis=1)[:, :k])


def test_finds_them_where_the_sampled_targets_are_nearer_than_the_rest():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(800, 4)) + 10 * (np.arange(800) % 16 > 0)[:, None]
    check_against_all_distances(rng.normal(size=(50, 4)), targets, 30)

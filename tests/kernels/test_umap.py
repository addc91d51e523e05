import numpy as np
from scipy.optimize import brentq
from sklearn.manifold import trustworthiness

from sclabel._kernels import umap
from sclabel._kernels.neighbors import nearest


def neighbours(points):
    rows, distances = nearest(points, points, 15)
    return rows[:, 1:], distances[:, 1:]


def test_connectivities_match_the_definition():
    rows, distances = neighbours(np.random.default_rng(0).normal(size=(60, 5)))
    directed = np.zeros((60, 60))
    for cell, beyond in enumerate(distances - distances[:, :1]):
        width = brentq(lambda width, beyond=beyond: np.exp(-beyond / width).sum() - np.log2(15), 1e-6, 100)
        directed[cell, rows[cell]] = np.exp(-beyond / width)
    expected = 1 - (1 - directed) * (1 - directed.T)
    np.testing.assert_allclose(umap.connectivities(rows, distances).toarray(), expected, atol=1e-6)


def test_the_layout_gathers_neighbours_from_a_random_start():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 8
    points = rng.normal(size=(8, 10))[groups] * 4 + rng.normal(size=(400, 10))
    placed = umap.layout(umap.connectivities(*neighbours(points)), rng.normal(size=(400, 2)), rng)
    assert (groups[neighbours(placed)[0]] == groups[:, None]).mean() > 0.99
    assert trustworthiness(points, placed) > 0.95


def test_copies_of_a_cell_get_finite_positions():
    points = np.repeat(np.random.default_rng(0).normal(size=(3, 4)), 20, axis=0)
    graph = umap.connectivities(*neighbours(points))
    assert np.isfinite(umap.layout(graph, points[:, :2], np.random.default_rng(0))).all()


def test_the_layout_does_not_depend_on_threads():
    points = np.random.default_rng(0).normal(size=(100, 5))
    graph = umap.connectivities(*neighbours(points))
    one, two = (umap.layout(graph, points[:, :2], np.random.default_rng(0), n_threads) for n_threads in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_looked_up_forces_match_the_formulas():
    distances = np.geomspace(1e-3, 100, 300, dtype=np.float32)
    pulls = -2 * umap.A * umap.B * distances ** (2 * umap.B - 1) / (1 + umap.A * distances ** (2 * umap.B))
    pushes = 2 * umap.B * distances / (0.001 + distances**2) / (1 + umap.A * distances ** (2 * umap.B))
    for table, expected in zip(umap._forces(), (pulls, pushes), strict=True):
        found = [umap._step(distance, np.float32(0), table)[0] for distance in distances]
        np.testing.assert_allclose(found, expected.clip(-4, 4), rtol=0.003)

import numpy as np

from sclabel._kernels.harmony import are_batches, harmony
from sclabel._kernels.neighbors import nearest


def cells():
    """Four types in two samples, of which only the second has the last. Each type has a batch effect of its own."""
    rng = np.random.default_rng(0)
    types = np.arange(1200) % 4
    samples = np.where(types == 3, 1, rng.integers(2, size=1200))
    points = 20 * np.eye(10)[types] + 6 * np.eye(10)[4 + types] * samples[:, None] + rng.normal(size=(1200, 10))
    return points - points.mean(axis=0), types, samples


def share_of_alike_neighbours(points, values):
    return (values[nearest(points, points, 11)[0][:, 1:]] == values[:, None]).mean(axis=1)


def test_samples_mix_and_types_stay_apart():
    points, types, samples = cells()
    corrected = harmony(points, samples, np.random.default_rng(0))
    assert share_of_alike_neighbours(points, samples)[types < 3].mean() > 0.95
    assert share_of_alike_neighbours(corrected, samples)[types < 3].mean() < 0.6
    assert share_of_alike_neighbours(corrected, types).min() == 1


def test_sorted_populations_and_a_lone_sample_are_no_batches():
    points, types, samples = cells()
    assert are_batches(points, samples)
    assert not are_batches(points, types)
    assert not are_batches(points, np.zeros_like(types))

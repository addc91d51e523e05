"""UMAP's graph and layout (McInnes, Healy and Melville 2018), with scanpy's default settings.

umap-learn compiles for tens of seconds in every new process. The one kernel here is cached.
"""

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.threads import progress
from sclabel._util.typing import Floats, Ints

A, B = 0.583030, 1.334167
"""The curve 1 / (1 + A d^2B) that fits min_dist=0.5 and spread=1."""
_EPOCHS = 200
_NEGATIVE_SAMPLES = 5
_LARGEST_STEP = 4.0
_BISECTIONS = 40


def neighbour_matrix(rows: Ints, values: Floats) -> csr_array:
    """Return cells x cells, with each cell's `values` in the columns of its neighbours."""
    n_cells, k = rows.shape
    return csr_array((values.ravel(), rows.ravel(), np.arange(n_cells + 1) * k), shape=(n_cells, n_cells), copy=True)


def connectivities(rows: Ints, distances: Floats) -> csr_array:
    """Return the symmetric fuzzy graph, from each cell's nearest other cells in order of distance."""
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1, keepdims=True)
    beyond = np.maximum(distances - nearest, 0)
    # Each cell's bandwidth makes its weights sum to log2 of the number of neighbours, itself included.
    target = np.log2(rows.shape[1] + 1)
    low, high = np.full_like(nearest, -20), np.full_like(nearest, 20)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        weights = np.exp(-beyond / np.exp(middle))
        too_wide = weights.sum(axis=1, keepdims=True) > target
        low, high = np.where(too_wide, low, middle), np.where(too_wide, middle, high)
    directed = neighbour_matrix(rows, weights)
    return csr_array(directed + directed.T - directed * directed.T, dtype=np.float32)


def layout(graph: csr_array, start: Floats, rng: np.random.Generator) -> Floats:
    """Return cells x 2 positions, moved from `start` so that connected cells lie together."""
    edges = graph.tocoo()
    heads, tails = edges.row.astype(np.int32), edges.col.astype(np.int32)
    rates = (edges.data / edges.data.max()).astype(np.float32)
    start = start - start.min(axis=0)
    points = 10 * start / np.maximum(start.max(axis=0), 1e-12) + rng.normal(scale=1e-4, size=start.shape)
    points = np.ascontiguousarray(points, dtype=np.float32)
    for epoch in progress(iter(range(_EPOCHS)), _EPOCHS, "Drawing the map"):
        due = np.flatnonzero(np.floor((epoch + 1) * rates) > np.floor(epoch * rates))
        others = rng.integers(len(points), size=(len(due), _NEGATIVE_SAMPLES), dtype=np.int32)
        _move(points, heads[due], tails[due], others, np.float32(1 - epoch / _EPOCHS))
    return points


@jit
def _move(points: Floats, heads: Ints, tails: Ints, others: Ints, rate: np.float32) -> None:
    """Pull the ends of each edge together, and push its head away from a few random cells."""
    a, b, limit = np.float32(A), np.float32(B), np.float32(_LARGEST_STEP)
    for edge in range(len(heads)):
        head, tail = heads[edge], tails[edge]
        dx, dy = points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1]
        squared = dx * dx + dy * dy
        if squared > 0:
            power = a * squared**b
            pull = -2 * b * power / (squared * (1 + power))
            step_x, step_y = rate * min(max(pull * dx, -limit), limit), rate * min(max(pull * dy, -limit), limit)
            points[head, 0] += step_x
            points[head, 1] += step_y
            points[tail, 0] -= step_x
            points[tail, 1] -= step_y
        # All pushes start from one position, so that the processor can overlap them.
        x, y, away_x, away_y = points[head, 0], points[head, 1], np.float32(0), np.float32(0)
        for other in others[edge]:
            dx, dy = x - points[other, 0], y - points[other, 1]
            squared = dx * dx + dy * dy
            push = 2 * b / ((0.001 + squared) * (1 + a * squared**b))
            away_x += min(max(push * dx, -limit), limit)
            away_y += min(max(push * dy, -limit), limit)
        points[head, 0] += rate * away_x
        points[head, 1] += rate * away_y

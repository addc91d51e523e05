"""UMAP's graph and layout (McInnes, Healy and Melville 2018), with scanpy's default settings.

umap-learn compiles for tens of seconds in every new process. The kernel here is cached.
"""

import numpy as np
from scipy.sparse import csr_array

from sclabel._util.jit import jit
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

A, B = 0.583030, 1.334167
"""The curve 1 / (1 + A d^2B) that fits min_dist=0.5 and spread=1."""
_EPOCHS = 200
_NEGATIVE_SAMPLES = 5
_LARGEST_STEP = 4.0
_BISECTIONS = 40
_DROPPED_BITS = 14
"""A force is looked up by the other bits of the squared distance as float32, which gives it to within 0.3%."""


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


def layout(graph: csr_array, start: Floats, rng: np.random.Generator, n_threads: int = 1) -> Floats:
    """Return cells x 2 positions, moved from `start` so that connected cells lie together."""
    edges = graph.tocoo()
    heads, tails = edges.row.astype(np.uint32), edges.col.astype(np.uint32)
    rates = (edges.data / edges.data.max()).astype(np.float32)
    start = start - start.min(axis=0)
    points = 10 * start / np.maximum(start.max(axis=0), 1e-12) + rng.normal(scale=1e-4, size=start.shape)
    points = np.ascontiguousarray(points, dtype=np.float32)
    forces, streams = _forces(), rng.spawn(_EPOCHS)

    def draw(epoch: int) -> tuple[Ints, Ints]:
        due = np.flatnonzero(np.floor((epoch + 1) * rates) > np.floor(epoch * rates))
        return due, streams[epoch].integers(len(points), size=(len(due), _NEGATIVE_SAMPLES), dtype=np.uint32)

    # Points move on one thread, so that the result is repeatable. More than two others would only wait for it.
    for epoch, (due, others) in enumerate(parallel_map(draw, range(_EPOCHS), min(n_threads, 2), "Drawing the map")):
        _move(points, heads, tails, due, others, *forces, np.float32(1 - epoch / _EPOCHS))
    return points


def _forces() -> tuple[Floats, Floats]:
    """Return the pull and the push for each unit of distance. Their powers would take most of the layout's time."""
    bits = (2 * np.arange(2 ** (31 - _DROPPED_BITS), dtype=np.uint32) + 1) << (_DROPPED_BITS - 1)
    squared = np.minimum(bits, np.finfo(np.float32).max.view(np.uint32)).view(np.float32).astype(np.float64)
    power = A * squared**B
    pulls, pushes = -2 * B * power / (squared * (1 + power)), 2 * B / ((0.001 + squared) * (1 + power))
    return pulls.astype(np.float32), pushes.astype(np.float32)


@jit
def _move(
    points: Floats, heads: Ints, tails: Ints, due: Ints, others: Ints, pulls: Floats, pushes: Floats, rate: np.float32
) -> None:
    """Pull the ends of each edge that is due together, and push its head away from a few random cells."""
    for at, edge in enumerate(due):
        head, tail = heads[edge], tails[edge]
        step_x, step_y = _step(points[head, 0] - points[tail, 0], points[head, 1] - points[tail, 1], pulls)
        x, y = points[head, 0] + rate * step_x, points[head, 1] + rate * step_y
        points[head, 0], points[head, 1] = x, y
        points[tail, 0] -= rate * step_x
        points[tail, 1] -= rate * step_y
        # All pushes start from one position, so that the processor can overlap them.
        away_x = away_y = np.float32(0)
        for sample in range(_NEGATIVE_SAMPLES):
            other = others[at, sample]
            step_x, step_y = _step(x - points[other, 0], y - points[other, 1], pushes)
            away_x, away_y = away_x + step_x, away_y + step_y
        points[head, 0], points[head, 1] = x + rate * away_x, y + rate * away_y


@jit
def _step(dx: np.float32, dy: np.float32, forces: Floats) -> tuple[np.float32, np.float32]:
    bits = np.float32(dx * dx + dy * dy).view(np.uint32) & np.uint32(0x7FFFFFFF)  # A NaN may have a sign.
    force, limit = forces[bits >> np.uint32(_DROPPED_BITS)], np.float32(_LARGEST_STEP)
    return min(max(force * dx, -limit), limit), min(max(force * dy, -limit), limit)

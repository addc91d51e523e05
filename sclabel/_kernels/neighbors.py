"""Exact nearest neighbours, by matrix products on tiles that stay in the processor's cache."""

import functools
from typing import Any

import numpy as np

from sclabel._util import threads
from sclabel._util.jit import jit
from sclabel._util.typing import Floats, Ints

# A tile's shape is fixed, so that its rounding cannot depend on the number of threads.
_TILE_POINTS = 256
_TILE_TARGETS = 2048
_RUN = 32
"""Targets that are compared at once with a point's farthest neighbour. Most runs hold no nearer one."""
_KEYS_PER_RUN = 14
"""With over twice as many heaps as neighbours, few neighbours share a heap."""


def nearest(points: Floats, targets: Floats, k: int, n_threads: int = 1) -> tuple[Ints, Floats]:
    """Return the rows of each point's `k` nearest targets, nearest first, and their Euclidean distances.

    Both results are points x min(k, targets). Ties go to the lower row. A point that is also a target finds itself,
    or an earlier copy, first. Values must be finite; the search runs in float32 if both inputs are.
    """
    k = min(k, len(targets))
    dtype = np.result_type(points, targets, np.float32)
    rows = np.zeros((len(points), k), dtype=np.int32)
    distances = np.zeros((len(points), k), dtype=dtype)
    if rows.size == 0:
        return rows, distances

    # Measuring from one of the targets keeps products small, however far from zero the data lie.
    origin = targets[0].astype(dtype)
    shifted = np.ascontiguousarray(targets - origin)
    # With a 1 appended to point p, its product with this row is |p - t|^2 - |p|^2.
    extended = np.column_stack([-2 * shifted, np.einsum("ij,ij->i", shifted, shifted)])
    search = functools.partial(_search, origin=origin, targets=shifted, extended=extended, k=k)
    starts = range(0, len(points), _TILE_POINTS)
    chunks = [points[start : start + _TILE_POINTS] for start in starts]
    for start, found in zip(starts, threads.parallel_map(search, chunks, n_threads, "Finding neighbours"), strict=True):
        rows[start : start + _TILE_POINTS], distances[start : start + _TILE_POINTS] = found
    return rows, distances


def smallest(values: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the columns of each row's `k` smallest finite values, in order with ties to the left, and the values."""
    shape = len(values), min(k, values.shape[1])
    columns, keys = np.zeros(shape, dtype=np.int32), np.full(shape, np.inf, dtype=values.dtype)
    if keys.size:
        _keep_smallest(np.ascontiguousarray(values), 0, keys, columns)
    return columns, keys


def _search(chunk: Floats, *, origin: Floats, targets: Floats, extended: Floats, k: int) -> tuple[Ints, Floats]:
    points = np.ones((len(chunk), extended.shape[1]), dtype=extended.dtype)
    points[:, :-1] = chunk - origin
    rows = np.zeros((len(chunk), k), dtype=np.int32)
    keys = np.full((len(chunk), k), np.inf, dtype=extended.dtype)
    for start in range(0, len(targets), _TILE_TARGETS):
        _keep_smallest(points @ extended[start : start + _TILE_TARGETS].T, start, keys, rows)
    _measure(points, targets, rows, keys)
    return rows, keys


@jit
def _keep_smallest(tile: Floats, first_row: int, keys: Floats, rows: Ints) -> None:
    """Merge each row of the tile into that point's ascending keys."""
    last, width = keys.shape[1] - 1, tile.shape[1]
    least = np.empty(_RUN * (1 + keys.shape[1] // _KEYS_PER_RUN), tile.dtype)
    for point in range(len(tile)):
        values, own_keys, own_rows = tile[point], keys[point], rows[point]
        limit = _first_limit(values, last, least) if first_row == 0 and width >= len(least) else own_keys[last]
        for start in range(0, width, _RUN):
            nearer = np.uint32(0)  # One bit for each target of the run.
            if start + _RUN <= width:
                for bit in range(_RUN):
                    nearer |= np.uint32(values[np.uint64(start + bit)] < limit) << np.uint32(bit)
            else:
                nearer = np.uint32((1 << (width - start)) - 1)
            while nearer:
                rest = nearer & (nearer - np.uint32(1))
                target = start + _BIT_POSITION[(nearer ^ rest) % np.uint32(37)]
                nearer = rest
                if values[target] < limit:
                    _insert(own_keys, own_rows, last, values[target], first_row + target)
                    limit = min(limit, own_keys[last])


@jit
def _first_limit(values: Floats, last: int, least: Floats) -> np.floating[Any]:
    """Return a value that more than `last` of the values are below, and not many more.

    The values are dealt into a few heaps, whose least ones are ranked. It takes no branch, unlike an insertion.
    """
    n_heaps = len(least)
    for heap in range(n_heaps):
        least[heap] = values[heap]
    for start in range(n_heaps, len(values) - n_heaps + 1, n_heaps):
        dealt = values[start:]
        for heap in range(n_heaps):
            least[heap] = min(least[heap], dealt[heap])
    limit = least.dtype.type(np.inf)
    for candidate in least:
        n_below = np.int32(0)
        for heap in range(n_heaps):
            n_below = np.int32(n_below + np.int32(least[heap] < candidate))
        limit = min(limit, candidate) if n_below > last else limit
    return limit


_BIT_POSITION = np.zeros(37, dtype=np.int64)
_BIT_POSITION[2 ** np.arange(_RUN) % 37] = np.arange(_RUN)  # The first 36 powers of two differ modulo 37.


@jit
def _insert(keys: Floats, rows: Ints, end: int, key: float, row: int) -> None:
    """Overwrite entry `end`, keeping the entries up to it sorted. Earlier entries stay ahead of their equals."""
    at, one = np.uint64(end), np.uint64(1)
    while at > 0 and keys[at - one] > key:
        keys[at], rows[at] = keys[at - one], rows[at - one]
        at -= one
    keys[at], rows[at] = key, row


@jit
def _measure(points: Floats, targets: Floats, rows: Ints, distances: Floats) -> None:
    """Take distances from differences, as those from products are not zero between copies, and sort by them."""
    for point in range(len(rows)):
        for rank in range(rows.shape[1]):
            row, total = rows[point, rank], 0.0
            for axis in range(targets.shape[1]):
                total += (points[point, axis] - targets[row, axis]) ** 2
            distances[point, rank] = np.sqrt(total)
            _insert(distances[point], rows[point], rank, distances[point, rank], row)

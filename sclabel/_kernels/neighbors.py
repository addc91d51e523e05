"""Exact nearest neighbours. Each distance is compared as it is computed, so no table of them is ever stored."""

import functools
import math
from typing import Any

import numpy as np

from sclabel._util import threads
from sclabel._util.jit import jit, jit_inline, jit_unordered
from sclabel._util.lanes import LANES, WIDE_REGISTERS, as_bits, first_lane, lane_table, load, store
from sclabel._util.typing import Floats, Ints

_POINTS_AT_ONCE = 128
"""These points, their neighbours so far and one batch of targets stay in the processor's fastest caches."""
_PAIRS_PER_TASK = 2**22
_LEAST_STRIDE, _SAMPLED_TARGETS = 16, 1024
_TARGETS_AT_ONCE = 256 * LANES
_Index = int | np.integer[Any]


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
    targets = np.ascontiguousarray(targets, dtype)
    search = functools.partial(_search, origin=origin, targets=targets, table=_target_table(targets, origin), k=k)
    step = _POINTS_AT_ONCE * -(-_PAIRS_PER_TASK // (_POINTS_AT_ONCE * max(len(targets), 2048)))
    starts = range(0, len(points), step)
    chunks = [points[start : start + step] for start in starts]
    for start, found in zip(starts, threads.parallel_map(search, chunks, n_threads, "Finding neighbours"), strict=True):
        rows[start : start + step], distances[start : start + step] = found
    return rows, distances


def smallest(values: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the columns of each row's `k` smallest finite values, in order with ties to the left, and the values.

    It copies nothing where the values are stored column by column.
    """
    shape = len(values), min(k, values.shape[1])
    columns, keys = np.zeros(shape, dtype=np.int32), np.full(shape, np.inf, dtype=values.dtype)
    if keys.size:
        _keep_smallest(np.ascontiguousarray(values.T), keys, columns, keys[:, -1].copy())
    return columns, keys


def _target_table(targets: Floats, origin: Floats) -> Floats:
    """Return batches x (axes + 1) x lanes. With a 1 appended to point p, a lane's product is |p - t|^2 - |p|^2."""
    n_batches, n_axes = -(-len(targets) // LANES), len(origin)
    table = lane_table(n_batches * (n_axes + 1), origin.dtype).reshape(n_batches, n_axes + 1, LANES)
    for start in range(0, len(targets), _TARGETS_AT_ONCE):
        shifted = targets[start : start + _TARGETS_AT_ONCE] - origin
        extended = np.zeros((len(shifted) + -len(shifted) % LANES, n_axes + 1), origin.dtype)
        extended[: len(shifted), :-1] = -2 * shifted
        extended[: len(shifted), -1], extended[len(shifted) :, -1] = np.einsum("ij,ij->i", shifted, shifted), np.inf
        table[start // LANES :][: len(extended) // LANES] = extended.reshape(-1, LANES, n_axes + 1).transpose(0, 2, 1)
    return table


def _search(chunk: Floats, *, origin: Floats, targets: Floats, table: Floats, k: int) -> tuple[Ints, Floats]:
    points = chunk - origin
    rows, keys = _lowest_keys(points, table, _likely_limits(points, targets, origin, k), k)
    if len(short := np.flatnonzero(rows[:, -1] < 0)):
        rows[short] = _lowest_keys(points[short], table, np.full(len(short), np.inf), k)[0]
    # Only values that are not finite can leave a place free. It must still name a target.
    _measure(np.ascontiguousarray(chunk, origin.dtype), targets, rows.clip(0, out=rows), keys)
    return rows, keys


def _likely_limits(points: Floats, targets: Floats, origin: Floats, k: int) -> Floats:
    """Return for each point a key that `k` targets are very likely below, judging by a sample of them.

    It spares most of the early finds, which would be pushed out again.
    """
    stride = max(_LEAST_STRIDE, len(targets) // _SAMPLED_TARGETS)
    sample, rank = targets[::stride] - origin, math.ceil(k / stride + 3 * math.sqrt(k / stride))
    if rank >= len(sample):
        return np.full(len(points), np.inf)
    keys = points @ (-2 * sample.T)
    keys += np.einsum("ij,ij->i", sample, sample)
    keys.partition(rank, axis=1)
    return keys[:, rank]


def _lowest_keys(points: Floats, table: Floats, limits: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the rows and keys of each point's `k` lowest below its limit. Places that stay free have the row -1."""
    padded = np.arange(len(points) + -len(points) % 4) % len(points)
    keys = np.repeat(limits[padded, None].astype(table.dtype), k, axis=1)
    rows = np.full(keys.shape, -1, dtype=np.int32)
    _scan(points[padded], table, keys, rows, lane_table(4, table.dtype))
    return rows[: len(points)], keys[: len(points)]


@jit
def _scan(points: Floats, table: Floats, keys: Floats, rows: Ints, found: Floats) -> None:
    """Take the points in fours, which share each load of the targets as far as the registers can hold their sums."""
    n_axes, last = points.shape[1], np.uint64(keys.shape[1] - 1)
    for first in range(0, len(points), _POINTS_AT_ONCE):
        for batch in range(len(table)):
            at = batch * (n_axes + 1)
            for start in range(first, min(first + _POINTS_AT_ONCE, len(points)), 4):
                p, q, r, s = np.uint64(start), np.uint64(start + 1), np.uint64(start + 2), np.uint64(start + 3)
                a = b = c = d = load(table, at + n_axes)
                for axis in range(n_axes):
                    targets = load(table, at + axis)
                    a, b = a + targets * points[p, axis], b + targets * points[q, axis]
                    if WIDE_REGISTERS:
                        c, d = c + targets * points[r, axis], d + targets * points[s, axis]
                for axis in range(0 if WIDE_REGISTERS else n_axes):
                    targets = load(table, at + axis)
                    c, d = c + targets * points[r, axis], d + targets * points[s, axis]
                if not as_bits((a < keys[p, last]) | (b < keys[q, last]) | (c < keys[r, last]) | (d < keys[s, last])):
                    continue
                store(found, 0, a)
                store(found, 1, b)
                store(found, 2, c)
                store(found, 3, d)
                for offset in range(4):
                    point = np.uint64(start + offset)
                    nearer = as_bits(load(found, offset) < keys[point, last])
                    while nearer:
                        lane, nearer = first_lane(nearer), nearer & (nearer - np.uint64(1))
                        if found[offset, lane] < keys[point, last]:
                            _insert(keys, rows, point, last, found[offset, lane], batch * LANES + np.int64(lane))


@jit
def _keep_smallest(by_column: Floats, keys: Floats, columns: Ints, limits: Floats) -> None:
    last = keys.shape[1] - 1
    for column in range(len(by_column)):
        for row in range(len(limits)):
            if by_column[column, row] < limits[row]:
                _insert(keys, columns, row, last, by_column[column, row], column)
                limits[row] = keys[row, last]


@jit_inline
def _insert(keys: Floats, rows: Ints, point: _Index, end: _Index, key: float, row: _Index) -> None:
    """Overwrite a point's entry `end`, keeping those up to it sorted. Earlier entries stay ahead of their equals."""
    at, one = np.uint64(end), np.uint64(1)
    while at > 0 and keys[point, at - one] > key:
        keys[point, at], rows[point, at] = keys[point, at - one], rows[point, at - one]
        at -= one
    keys[point, at], rows[point, at] = key, row


@jit_unordered
def _measure(points: Floats, targets: Floats, rows: Ints, distances: Floats) -> None:
    """Take distances from differences, as those from products are not zero between copies, and sort by them."""
    for point in range(len(rows)):
        for rank in range(rows.shape[1]):
            row, total = np.uint32(rows[point, rank]), 0.0
            for axis in range(targets.shape[1]):
                total += (points[point, axis] - targets[row, axis]) ** 2
            distances[point, rank] = np.sqrt(total)
            _insert(distances, rows, point, rank, distances[point, rank], row)

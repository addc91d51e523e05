"""Running per-block work on a dask array, as tasks on the user's scheduler."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sclabel._matrix.storage import Matrix, by_rows
from sclabel._util.threads import limit_blas
from sclabel._util.typing import Ints

R = TypeVar("R")

Piece = tuple[Matrix, Ints, tuple[Any, ...]]
"""A chunk in memory, the rows wanted from it, and their entries of the per-cell arrays."""


def run_tasks(
    work: Callable[[list[Piece]], R], matrix: Matrix, rows: Ints, per_cell: tuple[Any, ...], *, min_rows: int = 1
) -> list[Any]:
    """Return one delayed call of `work` for each run of chunks that holds `min_rows` of the wanted rows.

    `work`, with any model in it, is one node of the graph, so it travels once.
    """
    import dask

    shared = dask.delayed([work], traverse=False)
    edges = np.cumsum([0, *matrix.chunks[0]])
    tasks, chunks, wanted = [], [], []
    spans = itertools.pairwise(np.searchsorted(rows, edges))
    for chunk, edge, (start, stop) in zip(matrix.to_delayed()[:, 0], edges, spans, strict=False):
        if start == stop:
            continue
        chunks.append(chunk)
        wanted.append((rows[start:stop] - edge, tuple(values[start:stop] for values in per_cell)))
        if stop == len(rows) or sum(len(chosen) for chosen, _ in wanted) >= min_rows:
            tasks.append(dask.delayed(_run)(shared, chunks, dask.delayed(wanted, traverse=False)))
            chunks, wanted = [], []
    return tasks


def compute(tasks: list[Any], combine: Callable[[Any, Any], Any] | None = None) -> list[Any]:
    """Return the tasks' results; with `combine`, the one result of folding them in pairs on the workers."""
    import dask

    while combine and len(tasks) > 1:
        pairs = (tasks[at : at + 2] for at in range(0, len(tasks), 2))
        tasks = [functools.reduce(dask.delayed(combine), pair) for pair in pairs]
    with limit_blas(1):
        return list(dask.compute(*tasks))


def add(left: Any, right: Any) -> Any:
    """Add two arrays, or two tuples of arrays."""
    return tuple(map(operator.add, left, right)) if isinstance(left, tuple) else left + right


def _run(work: list[Callable[[list[Piece]], R]], chunks: list[Matrix], wanted: list[tuple[Ints, tuple[Any, ...]]]) -> R:
    with limit_blas(1):  # OpenMP's limit is each thread's own, and this is one of dask's.
        return work[0]([(by_rows(chunk), *rest) for chunk, rest in zip(chunks, wanted, strict=True)])

"""Passes over the rows of one stored matrix, block by block, on threads or as dask tasks."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

import numpy as np

from sclabel._matrix import tasks
from sclabel._matrix.convert import BadValuesError, Converter
from sclabel._matrix.storage import Matrix, is_dask
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Floats, Ints

R = TypeVar("R")
_Partial = tuple[Floats, list[Ints]]
"""The sum over some blocks, and the genes detected in each of them."""

BLOCK_VALUES = 2**20
"""Nonzero values in a block: enough to hide Python's overhead, and few enough to stay in the processor's cache."""
MAX_BLOCK_ROWS = 2048
_MIN_SHARED_ROWS, _MIN_SHARED_VALUES = 128, 2**18
"""Small inputs are still cut into a few blocks for the threads, but none smaller. Slow rows are worth it sooner."""
_SMALL_TOTAL, _COSTLY_TOTAL = 2**20, 2**23
"""Entries of a sum that each thread may have its own copy of. A larger one is added to by one thread."""
_READ_PER_RETURNED = 4
"""A task reads this many values for each entry of the sum that it returns."""

# glibc keeps freed memory for reuse only up to twice the largest array, under 32 MB, that was ever freed. Without this
# one, each block's arrays go back to the system and are faulted in anew, which makes a pass half as long again.
np.empty(2**25 - 2**16, np.uint8)


@dataclass(frozen=True)
class Source:
    """Some rows of one stored matrix, and how to convert them."""

    matrix: Matrix
    name: str
    """Such as ``adata.raw.X``, for messages."""
    rows: Ints
    converter: Converter
    row_values: float
    """Nonzero values in a typical row."""
    detected: Ints
    """Stored rows x 2: genes detected in use and in all, or -1. Every pass fills it in, which saves one for this."""

    def map(
        self, function: Callable[..., R], per_cell: tuple[Any, ...], n_threads: int, max_rows: int | None = None
    ) -> Iterator[R]:
        """Yield ``function(block, *entries of per_cell)`` for each block in order."""
        size = self._block_rows(max_rows)
        apply = functools.partial(_apply, function, self.converter)
        try:
            at = 0
            for result, detected in self._run(apply, per_cell, size, n_threads):
                self.detected[self.rows[at : at + len(detected)]] = detected
                at += len(detected)
                yield result
        except BadValuesError:
            self._refuse(n_threads)

    def accumulate(
        self,
        add: Callable[..., None],
        shape: tuple[int, ...],
        per_cell: tuple[Any, ...],
        n_threads: int,
        *,
        costly: bool,
        merge: Callable[[Floats, Floats], Floats],
    ) -> Floats:
        """Return zeros of `shape` after ``add(total, block, *entries of per_cell)`` on each block in order."""
        n_entries = int(np.prod(shape))
        if n_entries > (_COSTLY_TOTAL if costly else _SMALL_TOTAL) and not is_dask(self.matrix):
            total: Floats = np.zeros(shape)
            for arguments in self.map(_arguments, per_cell, n_threads):
                add(total, *arguments)
            return total
        size, min_rows = self._block_rows(None), int(_READ_PER_RETURNED * n_entries / self.row_values)
        work = functools.partial(_accumulate, add, shape, self.converter, size)
        join = functools.partial(_merge, merge)
        try:
            if is_dask(self.matrix):
                delayed = tasks.run_tasks(work, self.matrix, self.rows, per_cell, min_rows=min_rows)
                [(total, detected)] = tasks.compute(delayed, join)
            else:
                n_parts = max(len(self.rows) // max(size, min_rows), 1 + (costly and len(self.rows) > size))
                parts = [[part] for part in _cut([(self.matrix, self.rows, per_cell)], -(-len(self.rows) // n_parts))]
                total, detected = functools.reduce(join, parallel_map(work, parts, n_threads, f"Reading {self.name}"))
        except BadValuesError:
            self._refuse(n_threads)
        self.detected[self.rows] = np.concatenate(detected)
        return total

    def _block_rows(self, max_rows: int | None) -> int:
        fewest = _MIN_SHARED_ROWS if max_rows else int(_MIN_SHARED_VALUES / self.row_values)
        shared = max(fewest, -(-len(self.rows) // 4))
        return max(1, min(int(BLOCK_VALUES / self.row_values), shared, MAX_BLOCK_ROWS, max_rows or MAX_BLOCK_ROWS))

    def _run(
        self, apply: Callable[[tasks.Piece], R], per_cell: tuple[Any, ...], size: int, n_threads: int
    ) -> Iterator[R]:
        if not is_dask(self.matrix):
            return parallel_map(
                apply, _cut([(self.matrix, self.rows, per_cell)], size), n_threads, f"Reading {self.name}"
            )
        delayed = tasks.run_tasks(functools.partial(_apply_to_all, apply, size), self.matrix, self.rows, per_cell)
        return (result for results in tasks.compute(delayed) for result in results)

    def _refuse(self, n_threads: int) -> NoReturn:
        whole = replace(self, rows=np.arange(self.matrix.shape[0]))
        faults = whole._run(functools.partial(_count_faults, self.converter), (), whole._block_rows(None), n_threads)
        (n_missing, missing_cells), (n_low, low_cells), (_, high_cells) = sum(faults)  # type: ignore[misc]
        if n_missing:
            seen = f"{n_missing:,} values that are NaN or infinite, in {missing_cells:,} of {len(whole.rows):,} cells"
            remedy = "Remove those cells or genes, or pass layer= to use another matrix."
        elif n_low:
            seen = f"{n_low:,} negative values, in {low_cells:,} of {len(whole.rows):,} cells"
            remedy = "Pass layer= to use counts or log-normalised values."
        else:
            seen = f"{self.converter.values}, but {high_cells:,} of {len(whole.rows):,} cells are too large for that"
            remedy = "Bring all cells to one scale, or pass layer= to use counts."
        raise ValueError(f"{self.name} holds {seen}. {remedy}") from None


def _cut(pieces: list[tasks.Piece], size: int) -> list[tasks.Piece]:
    return [
        (matrix, rows[at : at + size], tuple(values[at : at + size] for values in per_cell))
        for matrix, rows, per_cell in pieces
        for at in range(0, len(rows), size)
    ]


def _apply(function: Callable[..., R], converter: Converter, piece: tasks.Piece) -> tuple[R, Ints]:
    matrix, rows, per_cell = piece
    block, detected = converter.read(matrix, rows)
    return function(block, *per_cell), detected


def _apply_to_all(apply: Callable[[tasks.Piece], R], size: int, pieces: list[tasks.Piece]) -> list[R]:
    return [apply(piece) for piece in _cut(pieces, size)]


def _arguments(*arguments: Any) -> tuple[Any, ...]:
    return arguments


def _accumulate(
    add: Callable[..., None], shape: tuple[int, ...], converter: Converter, size: int, pieces: list[tasks.Piece]
) -> _Partial:
    total = np.zeros(shape)
    results = _apply_to_all(functools.partial(_apply, functools.partial(add, total), converter), size, pieces)
    return total, [detected for _, detected in results]


def _merge(merge: Callable[[Floats, Floats], Floats], left: _Partial, right: _Partial) -> _Partial:
    return merge(left[0], right[0]), left[1] + right[1]


def _count_faults(converter: Converter, piece: tasks.Piece) -> Ints:
    """Count the values, and the cells, that are not finite, too low and too high."""
    raw = converter.read_raw(*piece[:2])
    cells = np.repeat(np.arange(len(piece[1])), np.diff(raw.indptr))
    low, high = converter.bounds
    faults = (~np.isfinite(raw.data), raw.data < low, raw.data > high)
    return np.array([(fault.sum(), len(np.unique(cells[fault]))) for fault in faults])

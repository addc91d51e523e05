"""The one view of expression that methods get: checked rows, streamed as sparse blocks."""

import functools
import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sclabel._matrix import tasks
from sclabel._matrix.convert import DROPPED, Converter
from sclabel._matrix.scale import Scale, Values
from sclabel._matrix.source import Source
from sclabel._matrix.storage import Matrix, by_rows, is_in_memory
from sclabel._util import threads
from sclabel._util.limits import require_memory
from sclabel._util.typing import Floats, Ints

T = TypeVar("T")
R = TypeVar("R")

_MEMO_LOCK = threading.Lock()

_SPARE_ROOM = 1.5
"""How far the rest of a load may exceed what its first rows predict, before its arrays have to grow."""
_MAX_COPIED = 2**24
"""Cells x genes: 200 MB if none is zero, and about a tenth of that for droplet data."""


def name_order(genes: NDArray[Any]) -> Ints:
    """Return the order of the names. Work that is done in it cannot depend on how the genes were stored."""
    names = genes.tolist()
    return np.array(sorted(range(len(names)), key=names.__getitem__), dtype=np.int64)


def _itself(block: sparse.csr_array) -> sparse.csr_array:
    return block


@dataclass(frozen=True)
class Cells:
    """Rows x genes, from one stored matrix or several. Making a view reads nothing.

    A block is a fresh ``csr_array`` that its receiver may change. It has int32 indices, finite values, and neither
    explicit zeros nor repeated entries, but **the columns within a row are in no particular order**.

    A function that is run on blocks may run in another process. Make it a module-level function, bound to plain
    arrays with :func:`functools.partial`, that returns its result and draws no random numbers.
    """

    sources: tuple[Source, ...]
    genes: NDArray[Any]
    """The name of each column."""
    n_threads: int = 1
    _whole: "Cells | None" = None
    _memos: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def of(matrix: Matrix, values: Values | None = None, *, n_threads: int = 1, genes: Any = None) -> "Cells":
        """Wrap a matrix in memory, to be read as given, in its own precision. It holds log values unless told."""
        n_rows, n_genes = matrix.shape
        every = np.ones(n_genes, dtype=bool)
        converter = Converter(
            values or Values("log", np.e, 1.0),
            np.arange(n_genes, dtype=np.int32),
            n_genes,
            every,
            every,
            dtype=np.float32 if matrix.dtype == np.float32 else np.float64,
        )
        row_values = max(1.0, matrix.nnz / n_rows) if sparse.issparse(matrix) else n_genes
        detected = np.full((n_rows, 2), -1, dtype=np.int32)
        source = Source(by_rows(matrix), "the matrix", np.arange(n_rows), converter, row_values, detected)
        return Cells((source,), np.arange(n_genes).astype(str) if genes is None else genes, n_threads)

    @property
    def n_cells(self) -> int:
        """The number of rows."""
        return sum(len(source.rows) for source in self.sources)

    @property
    def n_genes(self) -> int:
        """The number of columns."""
        return len(self.genes)

    @property
    def values(self) -> Values:
        """What the (first) stored matrix holds."""
        return self.sources[0].converter.values

    def on(self, scale: Scale, dtype: type[np.floating[Any]] | None = None) -> "Cells":
        """View the same cells on another scale and, if given, in another precision."""
        return self._convert(lambda converter: replace(converter, scale=scale, dtype=dtype or converter.dtype))

    def select(self, genes: Ints) -> "Cells":
        """View the distinct columns `genes`, in that order. Values stay as they are."""
        position = np.full(self.n_genes + 1, DROPPED, dtype=np.int32)  # DROPPED indexes the last entry.
        position[genes] = np.arange(len(genes))
        view = self._convert(lambda old: replace(old, columns=position[old.columns], n_columns=len(genes)))
        return replace(view, genes=self.genes[genes], _whole=self._whole or self)

    def with_genes_in_use(self, genes: Ints) -> "Cells":
        """View the same cells with only the columns `genes` in use for `detected`."""
        sources = [
            replace(
                old,
                converter=replace(old.converter, in_use=np.isin(old.converter.columns, genes)),
                detected=np.full_like(old.detected, -1),
            )
            for old in self.sources
        ]
        return replace(self, sources=tuple(sources))

    def renormalised(self) -> "Cells":
        """View each cell brought to 10,000 over the present genes, which a later `select` does not change."""
        return self._convert(lambda old: replace(old, in_total=old.columns != DROPPED, own_totals=True))

    def whole(self) -> "Cells":
        """View the same cells, on the same scale, with all the genes that they were stored with, sorted by name."""
        whole, converter = self._whole or self, self.sources[0].converter
        sources = [replace(all_, rows=own.rows) for all_, own in zip(whole.sources, self.sources, strict=True)]
        return (
            replace(whole, sources=tuple(sources)).on(converter.scale, converter.dtype).select(name_order(whole.genes))
        )

    def take(self, rows: Ints) -> "Cells":
        """View the ascending, distinct `rows`."""
        if (np.diff(rows) <= 0).any():
            raise ValueError("Rows must be ascending and distinct.")
        sources = []
        for source, span in self._spans():
            first, last = np.searchsorted(rows, [span.start, span.stop])
            sources.append(replace(source, rows=source.rows[rows[first:last] - span.start]))
        return replace(self, sources=tuple(sources))

    def map(self, function: Callable[..., R], *per_cell: Any, max_rows: int | None = None) -> Iterator[R]:
        """Yield ``function(block, *the block's entries of per_cell)`` for each block in order.

        `max_rows` bounds a block, for functions that need much memory or time per row.
        """
        for source, span in self._spans():
            if len(source.rows):
                yield from source.map(function, tuple(values[span] for values in per_cell), self.n_threads, max_rows)

    def stack(self, function: Callable[..., R], *per_cell: Any, max_rows: int | None = None) -> R:
        """Like `map`, for a function that returns an array, or a tuple of them, with an entry for each row."""
        stacked: list[NDArray[Any]] = []
        at = 0
        for result in self.map(function, *per_cell, max_rows=max_rows):
            arrays: Any = result if isinstance(result, tuple) else (result,)
            stacked = stacked or [np.empty((self.n_cells, *array.shape[1:]), array.dtype) for array in arrays]
            for whole, array in zip(stacked, arrays, strict=True):
                whole[at : at + len(array)] = array
            at += len(arrays[0])
        return tuple(stacked) if isinstance(result, tuple) else stacked[0]  # type: ignore[return-value]

    def sum(self, function: Callable[..., R], *per_cell: Any, max_rows: int | None = None) -> R:
        """Like `map`, adding up what the function returns: a small array, or a tuple of them."""
        return functools.reduce(tasks.add, self.map(function, *per_cell, max_rows=max_rows))

    def accumulate(
        self,
        add: Callable[..., None],
        shape: tuple[int, ...],
        *per_cell: Any,
        costly: bool = False,
        merge: Callable[[Floats, Floats], Floats] = np.add,
    ) -> Floats:
        """Like `sum` for a large result: ``add(total, block, *entries)`` adds in place to float64 zeros of `shape`.

        If adding is `costly` beside reading, the threads share it even where each needs a large total of its own.
        `merge` returns the total of two parts.
        """
        require_memory(8 * np.prod(shape, dtype=float), f"A table of shape {shape}", "Use fewer groups or genes.")
        totals = (
            source.accumulate(
                add, shape, tuple(values[span] for values in per_cell), self.n_threads, costly=costly, merge=merge
            )
            for source, span in self._spans()
            if len(source.rows)
        )
        return functools.reduce(merge, totals)

    def sparse(self, change: Callable[[sparse.csr_array], sparse.csr_array] = _itself) -> sparse.csr_array:
        """Load all rows, each block after any `change` to its values. For a sample of cells or a selection of genes."""
        n_values = sum(len(source.rows) * min(source.row_values, self.n_genes) for source in self.sources)
        self._require(16 * n_values)
        # Room that is never written to costs nothing, whereas joining all blocks at the end would double the memory.
        data, indices = np.empty(0, self.sources[0].converter.dtype), np.empty(0, np.int32)
        ends, n_rows = [np.zeros(1, np.int64)], 0
        for block in self.map(change):
            start, stop, n_rows = ends[-1][-1], ends[-1][-1] + block.nnz, n_rows + block.shape[0]
            if stop > len(data):
                room = stop + int(_SPARE_ROOM * stop * (self.n_cells - n_rows) / n_rows)
                data, indices = (_with_room(array[:start], room) for array in (data, indices))
            data[start:stop], indices[start:stop] = block.data, block.indices
            ends.append(start + block.indptr[1:])
        indptr = np.concatenate(ends).astype(sparse.get_index_dtype(maxval=stop))
        return sparse.csr_array((data[:stop], indices[:stop], indptr), shape=(self.n_cells, self.n_genes))

    def dense(self) -> Floats:
        """Load all rows as a dense array. For a sample of cells or a selection of genes."""
        self._require(self.n_cells * self.n_genes * np.dtype(self.sources[0].converter.dtype).itemsize)
        return self.stack(sparse.csr_array.toarray)

    def copy_if_small(self) -> "Cells":
        """Copy a small view of a matrix in memory, so that several passes over a few genes read the rest only once."""
        if self.n_cells * self.n_genes > _MAX_COPIED or not all(is_in_memory(old.matrix) for old in self.sources):
            return self
        return self._copy()

    def detected(self) -> Ints:
        """Return rows x 2: the number of genes detected among those in use, and among all."""
        if any((source.detected[source.rows, 0] < 0).any() for source in self.sources):
            for _ in self.select(np.arange(0)).map(_itself):
                pass
        return np.concatenate([source.detected[source.rows] for source in self.sources])

    def parallel_map(self, function: Callable[[T], R], items: Sequence[T], what: str = "Working") -> Iterator[R]:
        """Yield ``function(item)`` for work that is not a pass over rows, on the threads that this call may use."""
        return threads.parallel_map(function, items, self.n_threads, what)

    def memo(self, key: Hashable, compute: Callable[[], R]) -> R:
        """Return ``compute()``, worked out once for this key and this view, however many references it meets."""
        digest = hashlib.blake2b()
        for source in self.sources:
            converter = source.converter
            for array in (source.rows, converter.columns, converter.in_total):
                digest.update(array.tobytes())
            digest.update(repr((id(source.matrix), converter.scale, converter.dtype, converter.own_totals)).encode())
        # Only the latest view of the same rows is kept, so that changing genes cannot pile results up.
        slot = (key, tuple(hash(source.rows.tobytes()) for source in self.sources))
        with _MEMO_LOCK:
            if self._memos.get(slot, (None,))[0] != digest.digest():
                self._memos[slot] = digest.digest(), threading.Lock(), functools.cache(compute)
            _, lock, once = self._memos[slot]
        with lock:  # A second thread waits for the first, rather than doing the same work beside it.
            return once()

    def _copy(self) -> "Cells":
        return Cells.of(self.sparse(), n_threads=self.n_threads, genes=self.genes)

    def _convert(self, change: Callable[[Converter], Converter]) -> "Cells":
        return replace(self, sources=tuple(replace(old, converter=change(old.converter)) for old in self.sources))

    def _spans(self) -> Iterator[tuple[Source, slice]]:
        start = 0
        for source in self.sources:
            yield source, slice(start, start + len(source.rows))
            start += len(source.rows)

    def _require(self, n_bytes: float) -> None:
        what = f"Holding {self.n_cells:,} cells x {self.n_genes:,} genes for this method"
        require_memory(n_bytes, what, "Use fewer genes or cells, or the default method, which streams.")


def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    longer = np.empty(size, array.dtype)
    longer[: len(array)] = array
    return longer

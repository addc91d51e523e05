"""Writing HDF5 so that a full disk or Ctrl-C is an ordinary error.

HDF5 cannot close a file after a write has failed, and crashes the process when it tries. So it never sees one fail.
"""

import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import h5py

_PAGE = 2**16


def write_hdf5(path: Path, mode: Literal["w", "r+"], write: Callable[[h5py.File], None]) -> None:
    """Call `write` with the open file. After an error the file is damaged, so `path` should be a draft."""

    def run() -> None:
        with h5py.File(stream, mode) as file:
            write(file)

    # Signals reach only the main thread, where they would raise inside HDF5's calls to the stream.
    with _DeferringFile(path, "w+" if mode == "w" else mode) as stream, ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: None).result()  # The pool would not wait for a thread whose start was interrupted.
        try:
            thread.submit(run).result()
        except KeyboardInterrupt:
            stream.error = InterruptedError()
            raise
        except Exception:
            if stream.error is None:
                raise
        if stream.error is not None:
            raise stream.error


class _DeferringFile(io.FileIO):
    """A file that keeps its first error in `error`. Later writes go to memory, since HDF5 reads them back."""

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.error: OSError | None = None
        self._pages: dict[int, bytearray] = {}

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and self.error is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        for in_memory, part in self._by_page(left):
            in_memory[:] = part
        return len(whole)

    def readinto(self, buffer: Any, /) -> int | None:
        if self.error is None:
            return super().readinto(buffer)
        whole = memoryview(buffer).cast("B")
        for in_memory, part in self._by_page(whole):
            part[:] = in_memory
        return len(whole)

    def _by_page(self, data: memoryview) -> Iterator[tuple[memoryview, memoryview]]:
        """Pair each part of `data` with its place in the copy of a page of the file, and move on past it."""
        position = self.tell()
        while data:
            page, start = divmod(position, _PAGE)
            if page not in self._pages:
                self.seek(page * _PAGE)
                self._pages[page] = bytearray(self.read(_PAGE).ljust(_PAGE, b"\0"))
            size = min(len(data), _PAGE - start)
            yield memoryview(self._pages[page])[start : start + size], data[:size]
            data, position = data[size:], position + size
        self.seek(position)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0

"""Writing HDF5 so that a full disk or Ctrl-C is an ordinary error.

HDF5 cannot close a file after a write has failed, and crashes the process when it tries. So it never sees one fail.
"""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import h5py


def write_hdf5(path: Path, mode: Literal["w", "r+"], write: Callable[[h5py.File], None]) -> None:
    """Call `write` with the open file. After an error the file is damaged, so `path` should be a draft."""

    def run() -> None:
        with h5py.File(stream, mode) as file:
            write(file)

    # Signals reach only the main thread, where they would raise inside HDF5's calls to the stream.
    with _DeferringFile(path, "w+" if mode == "w" else mode) as stream, ThreadPoolExecutor(1) as thread:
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
    """A file that keeps its first error in `error`, and from then on only pretends to write."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and self.error is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0

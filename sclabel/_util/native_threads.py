"""Limits on the threads of BLAS and OpenMP, for calls that may overlap in users' own threads.

Some libraries have one limit for the whole process. If each call put back the number that it found, one that began
during another would put back that call's limit, for good. So the limits in force are counted, the lowest applies, and
the last call to end restores what the first one found.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any


class _ProcessLimits:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # The garbage collector may end a generator's limit in the middle of another's.
        self.in_force: list[int] = []
        self.found: dict[str, tuple[Any, int]] = {}

    def add(self, n_threads: int, libraries: list[Any]) -> None:
        with self.lock:
            self.in_force.append(n_threads)
            for library in libraries:
                self.found.setdefault(library.filepath, (library, library.num_threads))
            self._apply()

    def remove(self, n_threads: int) -> None:
        with self.lock:
            self.in_force.remove(n_threads)
            self._apply()
            if not self.in_force:
                self.found.clear()

    def renew_lock(self) -> None:
        self.lock = threading.RLock()

    def _apply(self) -> None:
        for library, found in list(self.found.values()):
            library.set_num_threads(min([found, *self.in_force]))
            if library.internal_api == "openblas":  # threadpoolctl would ignore all other threads from now on.
                library.clear_controlling_thread()


_process = _ProcessLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.renew_lock)


@contextlib.contextmanager
def limit(n_threads: int) -> Iterator[None]:
    """Hold all loaded libraries to at most `n_threads`. A lower limit of the user's stays."""
    shared = [library for library in _libraries() if not _is_per_thread(library)]
    own = limit_this_thread(n_threads)
    _process.add(n_threads, shared)
    try:
        yield
    finally:
        _process.remove(n_threads)
        for library, found in own:
            library.set_num_threads(found)


def limit_this_thread(n_threads: int) -> list[tuple[Any, int]]:
    """Lower the limits that each thread has for itself, and return each library with its limit before."""
    before = [(library, library.num_threads) for library in _libraries() if _is_per_thread(library)]
    for library, found in before:
        library.set_num_threads(min(found, n_threads))
    return before


def _is_per_thread(library: Any) -> bool:
    kind = library.internal_api
    return kind in ("openmp", "mkl") or (kind == "openblas" and library.threading_layer == "openmp")


def _libraries() -> list[Any]:
    import scipy.special  # noqa: F401  Loads scipy's own BLAS, so that it is found, sooner than scipy.linalg does.

    return _search(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _search(n_modules: int) -> list[Any]:
    """Look again only after an import, which may have loaded a library, such as scikit-learn's OpenMP."""
    from threadpoolctl import ThreadpoolController

    return [library for library in ThreadpoolController().lib_controllers if library.num_threads]

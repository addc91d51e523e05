"""One thread pool, and one progress bar, for all work."""

import contextlib
import contextvars
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

from sclabel._util import native_threads

T = TypeVar("T")
R = TypeVar("R")
PoolMap = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Returns a function's result for each item."""

_QUIET_SECONDS = 3.0
"""Work that ends sooner shows no progress bar."""

_thread = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for: ``None`` and -1 mean all usable cores, -2 all but one."""
    if n_jobs is None:
        return _usable_cores()
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of threads, or -1 for all cores, -2 for all but one, not {n_jobs!r}."
        )
    return int(n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs))


def parallel_map(function: Callable[[T], R], items: Sequence[T], n_threads: int, what: str = "Working") -> Iterator[R]:
    """Yield ``function(item)`` for each item in order, computed on threads that each get one core of BLAS.

    Only a few results wait at any time, so memory stays flat. A nested call is serial and shows no progress.
    """
    if len(items) < 2 or getattr(_thread, "is_worker", False):
        return map(function, items)
    results = _pooled(function, items, n_threads) if n_threads > 1 else map(function, items)
    return progress(results, len(items), what)


@contextlib.contextmanager
def worker_pool(n_threads: int) -> Iterator[PoolMap]:
    """Keep threads alive for many short rounds of work, as in training. Each gets one core of BLAS."""
    if n_threads < 2 or getattr(_thread, "is_worker", False):
        with limit_blas(1):
            yield _map_serially
        return

    def map_on_pool(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        others = [
            pool.submit(_map_serially, function, items[at::n_threads]) for at in range(1, min(n_threads, len(items)))
        ]
        shares = [_map_serially(function, items[::n_threads]), *(other.result() for other in others)]
        return [shares[at % n_threads][at // n_threads] for at in range(len(items))]

    with limit_blas(1), ThreadPoolExecutor(n_threads - 1, initializer=_mark_worker) as pool:
        yield map_on_pool


def _map_serially(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]


def progress(items: Iterator[R], total: int, what: str) -> Iterator[R]:
    """Yield the items, with a progress bar once they have taken a few seconds."""
    from tqdm import tqdm  # Not tqdm.auto, which warns in Jupyter when ipywidgets is missing.

    yield from tqdm(items, desc=what, total=total, delay=_QUIET_SECONDS, mininterval=0.5, leave=False)


def limit_blas(n_threads: int) -> contextlib.AbstractContextManager[Any]:
    """Hold BLAS and OpenMP to at most `n_threads`. Workers are held to one already."""
    if getattr(_thread, "is_worker", False):
        return contextlib.nullcontext()
    return native_threads.limit(n_threads)


def _pooled(function: Callable[[T], R], items: Sequence[T], n_threads: int) -> Iterator[R]:
    waiting: deque[Future[R]] = deque()
    with limit_blas(1), ThreadPoolExecutor(n_threads, initializer=_mark_worker) as pool:
        try:
            for item in items:
                waiting.append(pool.submit(contextvars.copy_context().run, function, item))
                if len(waiting) > 2 * n_threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _mark_worker() -> None:
    _thread.is_worker = True
    native_threads.limit_this_thread(1)


@functools.cache
def _usable_cores() -> int:
    import joblib

    return joblib.cpu_count()

"""The one way in which kernels are compiled."""

import contextlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Compile a serial, GIL-free kernel, cached on disk wherever a folder is writable.

    Kernels are serial because numba's own thread pools abort under dask threads or after a fork;
    :mod:`sclabel._util.threads` spreads the work instead.
    """
    return _compile(function, fastmath=False)


def jit_unordered(function: F) -> F:
    """Compile like :func:`jit`, but let sums be reordered so that they vectorise. Last bits may differ."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def jit_inline(function: F) -> F:
    """Compile a step of other kernels into each of them, so that its arguments and results can stay in registers."""
    return numba.njit(inline="always")(function)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, but a full or failing disk costs only the time to compile again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports its whole compiler, which takes 0.3 s. Compiled code needs just the runtime.
        rtsys.initialize(target_context)
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, pickle.UnpicklingError):
            # numba writes its index first, which may now name a file left by an older version of the kernel.
            with contextlib.suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def _compile(function: F, *, fastmath: bool | set[str]) -> F:
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with contextlib.suppress(RuntimeError):  # No cache folder is writable. NUMBA_CACHE_DIR names another.
        kernel._cache = _OptionalCache(function)  # What cache=True does, with numba's own class.
    return kernel

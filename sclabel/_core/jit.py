"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    """Compile a serial, GIL-free kernel, cached on disk wherever a folder is writable.

    Kernels are serial because numba's own thread pools abort under dask threads or after a fork;
    :mod:`sclabel._core.threads` spreads the work instead.
    """
    return _compile(function, fastmath=False)


def jit_unordered(function: F) -> F:
    """Compile like :func:`jit`, but let sums be reordered so that they vectorise. Last bits may differ."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: F, *, fastmath: bool | set[str]) -> F:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable. NUMBA_CACHE_DIR names another.
        return numba.njit(**options)(function)

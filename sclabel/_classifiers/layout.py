"""How a method declares the arrays of its state, and the check of a state that comes from a file."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sclabel._util.messages import quoted

_DTYPES = {float: (np.float32, np.float64), int: (np.int8, np.int16, np.int32, np.int64), bool: (np.bool_,)}


class Array(NamedTuple):
    """One array of a state. Floats must be finite."""

    name: str
    kind: type
    """``float``, ``int`` or ``bool``."""
    shape: tuple[int | None, ...]
    """``None`` stands for any length."""
    within: tuple[ArrayLike, ArrayLike] | None = None
    """The least and the greatest value allowed, for all of the array or for each column."""


Layout = Iterator[Array]


def positions(name: str, shape: tuple[int | None, ...], among: int) -> Array:
    """Declare an array of positions on an axis of length `among`."""
    return Array(name, int, shape, (0, among - 1))


def labelled_cells(name: str, state: dict[str, NDArray[Any]], n_types: int) -> Layout:
    """Declare ``"labels"``, in which every type occurs, and those cells' values as `pack` stores them."""
    yield positions("labels", (None,), n_types)
    if len(np.unique(state["labels"])) < n_types:
        raise ValueError("'labels' lacks a type")
    shape = len(state["labels"]), len(state["genes"])
    yield Array(f"{name}_shape", int, (2,), (shape, shape))
    yield Array(f"{name}_data", float, (None,))
    n_values = len(state[f"{name}_data"])
    yield positions(f"{name}_indices", (n_values,), shape[1])
    yield Array(f"{name}_indptr", int, (shape[0] + 1,), (0, n_values))
    if (np.diff(state[f"{name}_indptr"]) < 0).any() or state[f"{name}_indptr"][[0, -1]].tolist() != [0, n_values]:
        raise ValueError(f"'{name}_indptr' does not ascend from 0 to {n_values:,}")


def check_arrays(arrays: dict[str, NDArray[Any]], layout: Iterable[Array], *, others: bool = False) -> None:
    """Raise a ValueError unless the `arrays` are as declared and, without `others`, there are no more."""
    declared = set()
    for array in layout:
        if array.name not in arrays:
            raise ValueError(f"the array {array.name!r} is missing")
        _check(arrays[array.name], array)
        declared.add(array.name)
    if not others and (extra := arrays.keys() - declared):
        raise ValueError(f"it has arrays that do not belong: {quoted(sorted(extra))}")


def _check(values: NDArray[Any], array: Array) -> None:
    name, kind, shape, within = array
    if values.dtype not in _DTYPES[kind]:
        raise ValueError(f"{name!r} holds {values.dtype}, not {kind.__name__}")
    if values.ndim != len(shape) or any(n not in (None, seen) for n, seen in zip(shape, values.shape, strict=True)):
        raise ValueError(f"{name!r} has the shape {values.shape}, not {str(shape).replace('None', 'any')}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name!r} holds values that are not finite")
    if within is not None and ((values < np.asarray(within[0])) | (values > np.asarray(within[1]))).any():
        raise ValueError(f"{name!r} holds values outside {within[0]} to {within[1]}")

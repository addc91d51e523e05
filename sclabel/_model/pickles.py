"""Reading the arrays of a pickle without importing or calling anything that it names."""

import io
import math
import pickle
import pickletools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

_NUMPY = {"numpy": {"ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar"}}
_PLAIN_DTYPE = re.compile(r"[biufUO]\d+")


class Stub:
    """Stands in for every class and function that a pickle names, and only notes what it was given."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        """Note the arguments here, since a pickle may skip ``__init__``."""
        stub = super().__new__(cls)
        stub.arguments = arguments
        return stub

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, expected: Mapping[str, set[str]]) -> None:
        super().__init__(io.BytesIO(data))
        self._expected = expected

    def find_class(self, module: str, name: str) -> type[Stub]:
        # Modules move between releases, so only the package counts. Nothing is imported either way.
        if name not in self._expected.get(module.partition(".")[0], ()):
            raise ValueError(f"it asks for {f'{module}.{name}'[:100]!r}, which was not run")
        return type(name, (Stub,), {})


def is_pickle(path: Path) -> bool:
    """Whether a file starts as a pickle from Python 3 does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"\x80\x03", b"\x80\x04", b"\x80\x05")


def read_pickle(data: bytes, expected: Mapping[str, set[str]]) -> Any:
    """Return built-in values, with a `Stub` for each array and each object that is `expected` of a package."""
    # Python's reader reserves memory for any length or position that a damaged file states, so these are checked first.
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name in ("PUT", "LONG_BINPUT", "FRAME") and int(argument or 0) > len(data):
            raise ValueError("it points past its own end")
    try:
        return _Unpickler(data, _NUMPY | dict(expected)).load()
    except (pickle.UnpicklingError, IndexError, OverflowError) as error:
        raise ValueError(error) from None


def as_array(stub: Any) -> NDArray[Any]:
    """Return the numbers or text that the stub of a NumPy array holds."""
    match type(stub).__name__, getattr(stub, "arguments", None), getattr(stub, "state", None):
        case "_reconstruct", _, (_, shape, kind, by_columns, content):
            order: Literal["C", "F"] = "F" if by_columns else "C"
        case "_frombuffer", (content, kind, shape, order), _:
            pass
        case _:
            raise ValueError(f"it has a {type(stub).__name__} in place of an array")
    dtype = _as_dtype(kind)
    if not dtype.hasobject:
        return np.frombuffer(content, dtype).reshape(shape, order=order)
    if len(content) != math.prod(shape) or not all(isinstance(value, str | int) for value in content):
        raise ValueError("one of its arrays holds objects other than names")
    return np.array(content, dtype=object).reshape(shape)


def _as_dtype(stub: Any) -> np.dtype[Any]:
    match getattr(stub, "arguments", None), getattr(stub, "state", None):
        case (str(code), *_), (_, "<" | ">" | "|" as byte_order, *_) if _PLAIN_DTYPE.fullmatch(code):
            return np.dtype(byte_order + ("O" if code[0] == "O" else code))
    raise ValueError("one of its arrays holds neither numbers nor text")

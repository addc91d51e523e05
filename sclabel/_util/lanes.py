"""Vectors for kernels that do the same to many cells at once, each cell in a lane of the processor's instructions.

A loop over an array's row loads and stores its running totals at every step. A value that `load` or `cast` returns
stays in registers instead. It takes ``+ - * / & | >> < <= >``, with a vector of its type or a number on the right, and
LLVM cuts it to the width that the processor has.

These functions exist only inside kernels. numba's cache does not notice a change here: delete it after one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

LANES = 32
HALF = LANES // 2
"""The lanes of `load_half`, for tables that have few columns to fill them."""
Lanes = Any
"""`LANES` floats, signed integers or flags."""
WIDE_REGISTERS = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())
"""The registers hold eight vectors of float32 with room to spare. Otherwise they hold two."""

_CACHE_LINE = 64
_ARITHMETIC = {name: name for name in ("add", "sub", "mul", "and_", "or_")} | {"truediv": "div", "rshift": "ashr"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">"}


def lane_table(n_rows: int, dtype: DTypeLike, n_lanes: int = LANES) -> NDArray[Any]:
    """Return rows x lanes zeros that start on a cache line, as a vector that straddles two is slow to load."""
    n_bytes = n_rows * n_lanes * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, dtype=np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(n_rows, n_lanes)


def as_lanes(by_cell: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return a `lane_table` with up to `LANES` rows as its columns."""
    table = lane_table(by_cell.shape[1], dtype)
    table[:, : len(by_cell)] = by_cell.T
    return table


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that takes the arguments' types, and returns a signature and its code."""
    return intrinsic(define)


@_operation
def load(_: Any, table: Any, row: Any) -> Any:
    """Return a row of a `lane_table`. Nothing checks the bounds."""
    return _loader(table, LANES)


@_operation
def load_half(_: Any, table: Any, row: Any) -> Any:
    """Return a row of a table of `HALF` lanes. Such a vector takes arithmetic and `store`, and no other function."""
    return _loader(table, HALF)


def _loader(table: Any, count: int) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, table, values, count), align=table.dtype.bitwidth // 8)

    return _LanesType(table.dtype, count)(table, types.intp), build


@_operation
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """Overwrite a row of a `lane_table`, converting to its type. Nothing checks the bounds."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        count = getattr(lanes, "count", LANES)
        converted = _convert(context, builder, values[2], lanes, table.dtype, count)
        builder.store(converted, _address(context, builder, table, values, count), align=table.dtype.bitwidth // 8)

    return types.none(table, types.intp, lanes), build


@_operation
def cast(_: Any, value: Any, dtype: Any) -> Any:
    """Return a vector in a numpy type, or a number in every lane. A flag becomes 0 or 1."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], value, dtype.dtype)

    return _LanesType(dtype.dtype)(value, dtype), build


@_operation
def where(_: Any, flags: Any, chosen: Any, other: Any) -> Any:
    """Return the vector `chosen` where flagged, and elsewhere the vector or number `other`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(*values[:2], _convert(context, builder, values[2], other, chosen.dtype))

    return chosen(flags, chosen, other), build


@_operation
def sqrt(_: Any, lanes: Any) -> Any:
    """Return the square roots."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind, name = values[0].type, f"llvm.sqrt.v{LANES}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), values)

    return lanes(lanes), build


@_operation
def as_bits(_: Any, flags: Any) -> Any:
    """Return flags as one unsigned number, whose lowest bit is the first lane's."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(flags), build


@_operation
def first_lane(_: Any, bits: Any) -> Any:
    """Return the place of the lowest of some `as_bits`."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.uint64(types.uint64), build


@_operation
def count_bits(_: Any, bits: Any) -> Any:
    """Return how many bits of an unsigned number are set."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), build


def _address(context: Any, builder: Any, table: Any, values: Any, count: int) -> Any:
    if table.layout != "C":
        raise TypeError(f"Lanes need a C-contiguous table, not {table}.")
    start = context.make_array(table)(context, builder, values[0]).data
    address = builder.gep(start, [builder.mul(values[1], values[1].type(count))])
    return builder.bitcast(address, context.get_value_type(_LanesType(table.dtype, count)).as_pointer())


def _convert(context: Any, builder: Any, value: Any, kind: Any, dtype: Any, count: int = LANES) -> Any:
    target = context.get_value_type(_LanesType(dtype, count))
    if not isinstance(kind, _LanesType):
        one = builder.insert_element(target(ir.Undefined), context.cast(builder, value, kind, dtype), ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), count)(None))
    to_float = isinstance(dtype, types.Float)
    if kind.dtype == types.boolean:
        return builder.select(value, target([1] * count), target(None))
    if isinstance(kind.dtype, types.Float) != to_float:
        return (builder.sitofp if to_float else builder.fptosi)(value, target)
    widen, narrow = (builder.fpext, builder.fptrunc) if to_float else (builder.sext, builder.trunc)
    return (widen if dtype.bitwidth > kind.dtype.bitwidth else narrow)(value, target)


def _define_operator(function: Callable[..., Any], name: str) -> None:
    def result(left: Any, right: Any) -> Any:
        if isinstance(left, _LanesType) and (right == left or isinstance(right, types.Number)):
            return _LanesType(types.boolean, left.count) if name in _COMPARISONS else left
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (kind, other), (left, right) = signature.args, values
        right = right if other == kind else _convert(context, builder, right, other, kind.dtype, kind.count)
        is_float = isinstance(kind.dtype, types.Float)
        if name in _COMPARISONS:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(_COMPARISONS[name], left, right)
        if is_float:  # A product may fuse with a sum.
            return getattr(builder, f"f{_ARITHMETIC[name]}")(left, right, flags=["contract"])
        return getattr(builder, _ARITHMETIC[name])(left, right)

    type_callable(function)(lambda _: result)
    lower_builtin(function, _LanesType, types.Any)(build)


for _name in (*_ARITHMETIC, *_COMPARISONS):
    _define_operator(getattr(operator, _name), _name)
_define_operator(operator.iadd, "add")

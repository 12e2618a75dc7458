"""SIMD vectors of `WIDTH` floats, written with numba's extension API.

numba vectorises long loops well, but distances, k-means and the silhouette take many short steps
on a few points. A `Vector` stays in registers between them, where plain loops go through memory
and make a default sweep of a large table of two features take 1.5 times as long. It takes
`+ - * /` and the functions below, whose Python bodies say what they compute.
"""

import operator
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from sweepengine.arrays import Array, Floats
from sweepengine.kernels.jit import kernel, signed

WIDTH = 16  # four AVX2 registers, so several vectors fit in the registers at once

type Vector = Floats


def load(rows: Floats, row: int) -> Vector:
    """One row of a C-contiguous array of `WIDTH` columns, counted through all leading axes."""
    return np.array(rows.reshape(-1, WIDTH)[row])


def load_at(values: Floats, start: int) -> Vector:
    """`WIDTH` consecutive values of a flat array, which must reach that far."""
    return np.array(values[start : start + WIDTH])


def store(rows: Floats, row: int, vector: Vector) -> None:
    rows.reshape(-1, WIDTH)[row] = vector


def store_at(values: Floats, start: int, vector: Vector) -> None:
    values[start : start + WIDTH] = vector


def broadcast(value: float) -> Vector:
    return np.full(WIDTH, value)


def minimum(left: Vector, right: Vector) -> Vector:
    return np.where(left < right, left, right)


def maximum(left: Vector, right: Vector) -> Vector:
    return np.where(left > right, left, right)


def where_equal(left: Vector, right: Vector, then: Vector, otherwise: Vector) -> Vector:
    return np.where(left == right, then, otherwise)


def where_bit(bits: int, then: Vector, otherwise: Vector) -> Vector:
    """Choose each element by one of the bits, the first by the lowest."""
    return np.where(bits >> np.arange(WIDTH) & 1, then, otherwise)


def compare_less_equal(left: Vector, right: Vector) -> int:
    """A bit for each element of `left` that does not exceed that of `right`, the first lowest."""
    return int((left <= right) @ (1 << np.arange(WIDTH)))


def compare_bytes_less_equal(values: Array, start: int, limit: int) -> int:
    """Like `compare_less_equal`, for the 64 bytes from `start` on."""
    return int((values[start : start + 64] <= limit) @ (1 << np.arange(64)))


def reduce_sum(vector: Vector) -> float:
    """The sum of the elements, in any order."""
    return float(vector.sum())


def multiply_add(left: Vector, right: Vector, addend: Vector) -> Vector:
    return left * right + addend


def sqrt(vector: Vector) -> Vector:
    return np.sqrt(vector)


def ceil(vector: Vector) -> Vector:
    return np.ceil(vector)


def floor(vector: Vector) -> Vector:
    return np.floor(vector)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Vector")


_TYPE, _BYTES = _VectorType(), types.uint8[::1]
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _register_lowering(
    function: Callable[..., Any], signature: Any, emit: Callable[..., Any]
) -> None:
    """Have `emit(context, builder, *arguments)` write the instructions for calls of `function`."""

    def match(*argument_types: Any) -> Any:
        # Any integer serves as a row number: numba casts it to the signature's.
        widened = tuple(
            types.int64 if isinstance(value_type, types.Integer) else value_type
            for value_type in argument_types
        )
        return signature if widened == signature.args else None

    # numba reads a typer's parameters, so each number of arguments needs its own.
    typers = (
        lambda a: match(a),
        lambda a, b: match(a, b),
        lambda a, b, c: match(a, b, c),
        lambda a, b, c, d: match(a, b, c, d),
    )
    type_callable(function)(lambda _: typers[len(signature.args) - 1])
    lower_builtin(function, *signature.args)(
        lambda context, builder, _, arguments: emit(context, builder, *arguments)
    )


def _register_load_store(reader: Any, writer: Any, array: Any, unit: Any) -> None:
    """Compile the load and the store of a vector that lies a number of `unit`s into an array."""

    def compute_address(context: Any, builder: Any, values: Any, index: Any) -> Any:
        start = context.make_array(array)(context, builder, values).data
        first = builder.gep(builder.bitcast(start, unit.as_pointer()), [index])
        return builder.bitcast(first, _VECTOR.as_pointer())

    def emit_load(context: Any, builder: Any, values: Any, index: Any) -> Any:
        return builder.load(compute_address(context, builder, values, index), align=8)

    def emit_store(context: Any, builder: Any, values: Any, index: Any, vector: Any) -> Any:
        builder.store(vector, compute_address(context, builder, values, index), align=8)
        return context.get_dummy_value()

    _register_lowering(reader, _TYPE(array, types.int64), emit_load)
    _register_lowering(writer, types.none(array, types.int64, _TYPE), emit_store)


def _emit_splat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def _emit_reduce_sum(_: Any, builder: Any, vector: Any) -> Any:
    double = ir.DoubleType()
    value_type = ir.FunctionType(double, [double, _VECTOR])
    function = builder.module.declare_intrinsic(
        f"llvm.vector.reduce.fadd.v{WIDTH}f64", fnty=value_type
    )
    return builder.call(function, [double(-0.0), vector], fastmath=("reassoc",))


def _emit_bits_at_most(_: Any, builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _emit_bytes_at_most(context: Any, builder: Any, values: Any, start: Any, limit: Any) -> Any:
    value_type = ir.VectorType(ir.IntType(8), 64)
    first = builder.gep(context.make_array(_BYTES)(context, builder, values).data, [start])
    loaded_bytes = builder.load(builder.bitcast(first, value_type.as_pointer()), align=1)
    limits = _emit_splat(builder, builder.trunc(limit, value_type.element), value_type.count)
    return builder.bitcast(builder.icmp_unsigned("<=", loaded_bytes, limits), ir.IntType(64))


def _emit_where_equal(_: Any, builder: Any, left: Any, right: Any, *choices: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", left, right), *choices)


def _emit_where_bit(_: Any, builder: Any, bits: Any, *choices: Any) -> Any:
    copies = _emit_splat(builder, bits, WIDTH)
    lane_bits = builder.and_(copies, copies.type([1 << element for element in range(WIDTH)]))
    return builder.select(builder.icmp_unsigned("==", lane_bits, copies.type(None)), *choices[::-1])


def _make_select_emitter(relation: str) -> Callable[..., Any]:
    return lambda _, builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


def _make_instruction_emitter(name: str) -> Callable[..., Any]:
    return lambda _, builder, left, right: getattr(builder, name)(left, right)


def _make_intrinsic_emitter(name: str) -> Callable[..., Any]:
    def emit(_: Any, builder: Any, *arguments: Any) -> Any:
        value_type = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
        function = builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f64", fnty=value_type)
        return builder.call(function, arguments)

    return emit


_register_load_store(load, store, types.float64[:, ::1], _VECTOR)
_register_load_store(load, store, types.float64[:, :, ::1], _VECTOR)
_register_load_store(load_at, store_at, types.float64[::1], ir.DoubleType())
_register_lowering(
    broadcast, _TYPE(types.float64), lambda _, builder, a: _emit_splat(builder, a, WIDTH)
)
_register_lowering(minimum, _TYPE(_TYPE, _TYPE), _make_select_emitter("<"))
_register_lowering(maximum, _TYPE(_TYPE, _TYPE), _make_select_emitter(">"))
_register_lowering(where_equal, _TYPE(_TYPE, _TYPE, _TYPE, _TYPE), _emit_where_equal)
_register_lowering(where_bit, _TYPE(types.int64, _TYPE, _TYPE), _emit_where_bit)
_register_lowering(
    compare_bytes_less_equal, types.int64(_BYTES, types.int64, types.int64), _emit_bytes_at_most
)
_register_lowering(compare_less_equal, types.int64(_TYPE, _TYPE), _emit_bits_at_most)
_register_lowering(reduce_sum, types.float64(_TYPE), _emit_reduce_sum)
_register_lowering(multiply_add, _TYPE(_TYPE, _TYPE, _TYPE), _make_intrinsic_emitter("fmuladd"))
_register_lowering(sqrt, _TYPE(_TYPE), _make_intrinsic_emitter("sqrt"))
_register_lowering(ceil, _TYPE(_TYPE), _make_intrinsic_emitter("ceil"))
_register_lowering(floor, _TYPE(_TYPE), _make_intrinsic_emitter("floor"))
_register_lowering(operator.add, _TYPE(_TYPE, _TYPE), _make_instruction_emitter("fadd"))
_register_lowering(operator.sub, _TYPE(_TYPE, _TYPE), _make_instruction_emitter("fsub"))
_register_lowering(operator.mul, _TYPE(_TYPE, _TYPE), _make_instruction_emitter("fmul"))
_register_lowering(operator.truediv, _TYPE(_TYPE, _TYPE), _make_instruction_emitter("fdiv"))


def allocate_zero_tables(*counts: int) -> list[Floats]:
    """`allocate_zero_rows` for each of the counts, in one call."""
    rows = allocate_zero_rows(sum(counts))
    return [rows[start:stop] for start, stop in pairwise(accumulate(counts, initial=0))]


@kernel
def allocate_zero_rows(count: int) -> Floats:
    """Rows that start on CPU cache lines, since a load across two lines costs double."""
    floats_per_line = 8
    memory = np.zeros(count * WIDTH + floats_per_line)
    start = -(signed(memory.ctypes.data) // 8) % floats_per_line
    return memory[start : start + count * WIDTH].reshape(count, WIDTH)

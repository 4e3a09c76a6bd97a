"""Buffers as flat memrefs. Booleans are held as bytes, since a vector of i1 is packed in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseArrayBase,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Attribute, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I8, Array, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import loop
from fusewright.dialects.scalar import LANE, dtype_of, lanes_of, value_type
from fusewright.lowering.upstream.arithmetic import cast
from fusewright.lowering.upstream.builder import INDEX, Builder, Elements, Values, new_op, segments
from fusewright.lowering.upstream.indices import Symbols, holds, value_of

_ALIGNED = IntegerAttr(ALIGNMENT, i64)


class Buffer(NamedTuple):
    """A buffer of the loop level, which starts `start` elements into the memref `memory`."""

    memory: SSAValue
    start: SSAValue


class Place(NamedTuple):
    """An element of a buffer for each of `lanes`, where the guard holds."""

    buffer: Buffer
    at: Index
    guard: Guard
    symbols: Symbols
    lanes: int


def _stored(dtype: DType) -> DType:
    return I8 if dtype == BOOL else dtype


def _stored_type(dtype: DType) -> Attribute:
    return value_type(_stored(dtype))  # type: ignore[no-any-return]


def memref_type(dtype: DType, shape: Shape) -> Attribute:
    sizes = [size if isinstance(size, int) else DYNAMIC_INDEX for size in shape]
    return MemRefType(_stored_type(dtype), sizes)


def flat_type(dtype: DType) -> Attribute:
    return loop.buffer_type(_stored(dtype))


def allocate(build: Builder, kind: Attribute, sizes: Values) -> SSAValue:
    """A `memref.alloc`, given the sizes that its type leaves open."""
    sizes = [build.apply("arith.maxsi", size, build.constant(0)) for size in sizes]
    return build.op("memref.alloc", sizes, [kind], alignment=_ALIGNED, **segments(len(sizes), 0))[0]


def size_along(build: Builder, memory: SSAValue, axis: int = 0) -> SSAValue:
    return build.pure("memref.dim", [memory, build.constant(axis)], INDEX)


def whole(build: Builder, memory: SSAValue) -> Buffer:
    return Buffer(memory, build.constant(0))


def flattened(build: Builder, memory: SSAValue, size: SSAValue) -> Buffer:
    layout = {"static_offsets": 0, "static_sizes": DYNAMIC_INDEX, "static_strides": 1}
    flat = build.pure(
        "memref.reinterpret_cast",
        [memory, size],
        flat_type(dtype_of(memory.type)),
        **{name: DenseArrayBase.from_list(i64, [number]) for name, number in layout.items()},
        **segments(1, 0, 1, 0),
    )
    return whole(build, flat)


def constant(build: Builder, array: Array, name: str) -> tuple[Operation, Buffer]:
    """A global that holds a flat array, and its buffer."""
    array = array if array.size else np.zeros(1, array.dtype)
    kind = memref_type(array.dtype, array.shape)
    tensor = TensorType(_stored_type(array.dtype), array.shape)
    definition = new_op(
        "memref.global",
        sym_name=StringAttr(name),
        sym_visibility=StringAttr("private"),
        type=kind,
        constant=UnitAttr(),
        alignment=_ALIGNED,
        initial_value=Elements(BytesAttr(array.tobytes()), tensor),
    )
    (fixed,) = build.add(GetGlobalOp(name, kind))
    return definition, whole(build, build.pure("memref.cast", [fixed], flat_type(array.dtype)))


def view(build: Builder, buffer: Buffer, offset: SSAValue, dtype: DType) -> Buffer:
    """A buffer of `dtype` that starts `offset` bytes into another."""
    held, width = dtype_of(buffer.memory.type), build.constant(dtype.itemsize)
    if held == _stored(dtype):
        start = _moved(build, buffer, build.apply("arith.divui", offset, width))
        return Buffer(buffer.memory, start)
    if held != I8:
        raise UnsupportedError(f"a loop.view of {held} as {dtype} cannot be exported to MLIR")
    offset = _moved(build, buffer, offset)
    left = build.apply("arith.subi", size_along(build, buffer.memory), offset)
    operands = [buffer.memory, offset, build.apply("arith.divui", left, width)]
    return whole(build, build.pure("memref.view", operands, flat_type(dtype)))


def _moved(build: Builder, buffer: Buffer, by: SSAValue) -> SSAValue:
    return by if buffer.start is build.constant(0) else build.apply("arith.addi", buffer.start, by)


def _access(build: Builder, place: Place) -> tuple[str, list[SSAValue], SSAValue | None]:
    """How the elements lie (alone, dense or apart), their address, and their mask if any."""
    buffer, at, guard, symbols, lanes = place
    varying = {name for name in sym.symbols(at) - {LANE} if lanes_of(symbols[name].type) > 1}
    is_dense = not varying and sym.coefficient(at, LANE) == 1
    form = "alone" if lanes == 1 else "dense" if is_dense else "apart"
    if form == "apart":
        address = [buffer.start, build.widened(value_of(build, at, symbols), lanes)]
    else:
        address = [_moved(build, buffer, value_of(build, sym.substitute(at, {LANE: 0}), symbols))]
    mask = build.widened(holds(build, guard, symbols), lanes) if guard or form == "apart" else None
    return form, [buffer.memory, *address], mask


def load(build: Builder, place: Place, dtype: DType) -> SSAValue:
    form, address, mask = _access(build, place)
    kind = value_type(_stored(dtype), place.lanes)
    if mask is None:
        (value,) = build.op("memref.load" if form == "alone" else "vector.load", address, [kind])
    elif form == "alone":
        zero = build.constant(0, kind)
        (value,) = build.when(mask, lambda: build.op("memref.load", address, [kind]), [zero])
    else:
        name = "vector.maskedload" if form == "dense" else "vector.gather"
        (value,) = build.op(name, [*address, mask, build.constant(0, kind)], [kind])
    return cast(build, value, _stored(dtype), dtype)


def store(build: Builder, place: Place, value: SSAValue) -> None:
    form, address, mask = _access(build, place)
    value = cast(build, value, dtype := dtype_of(value.type), _stored(dtype))
    if mask is None:
        build.op("memref.store" if form == "alone" else "vector.store", [value, *address])
    elif form == "alone":
        build.when(mask, lambda: build.op("memref.store", [value, *address]))
    else:
        name = "vector.maskedstore" if form == "dense" else "vector.scatter"
        build.op(name, [*address, mask, value])

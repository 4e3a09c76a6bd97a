"""Ops that make or move elements, as ONNX nodes."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.backends.onnx_export.arithmetic import where
from fusewright.backends.onnx_export.writer import GraphWriter, common_type, convert, unsupported
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph import movement, sequential, values
from fusewright.dialects.graph.builder import replaced
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.tables import LookUpOp
from fusewright.dialects.graph.values import ExpectOp
from fusewright.terms import term as T


@convert.register
def _constant(op: values.ConstantOp, g: GraphWriter) -> str:
    return g.constant(op.array(), op.result.type.dtype, values.weight_name(op, default="constant"))


@convert.register
def _sizes(op: values.SizesOp, g: GraphWriter) -> str:
    return g.cast(g.reshape(g.vector(op.elements.data), op.shape.data), I64, op.dtype.data)


@convert.register
def _iota(op: values.IotaOp, g: GraphWriter) -> str:
    return g.range(op.size.data)


@convert.register
def _bind(op: values.BindOp, g: GraphWriter) -> Sequence[str]:
    flat = g.reshape(g[op.input], (len(op.to.data),))
    for place, name in enumerate(op.to.data):
        g.bind(name, g.node("Gather", flat, g.index(place)))
    return ()


@convert.register
def _check(op: values.CheckOp | ExpectOp, g: GraphWriter) -> Sequence[str]:
    """ONNX has no assertion."""
    return ()


@convert.register
def _reshape(op: movement.ReshapeOp, g: GraphWriter) -> str:
    return g.reshape(g[op.input], op.shape.data)


@convert.register
def _transpose(op: movement.TransposeOp, g: GraphWriter) -> str:
    return g.node("Transpose", g[op.input], perm=op.perm.numbers or None)


@convert.register
def _broadcast(op: movement.BroadcastOp, g: GraphWriter) -> str:
    return g.node("Expand", g[op.input], g.vector(op.shape.data))


@convert.register
def _slice(op: movement.SliceOp, g: GraphWriter) -> str:
    made, forward = g[op.input], []
    parts = zip(op.starts.data, op.sizes.data, op.steps.data, tensor_type(op.input).shape)
    for axis, (start, size, step, whole) in enumerate(parts):
        if not isinstance(step, int) or step <= 0:
            # To Slice, an end before the first element would count from the last.
            places = g.index(start + sym.symbol("i0") * step, {"i0": g.range(size)})
            made = g.node("Gather", made, g.node("Expand", places, g.vector([size])), axis=axis)
        elif (start, size, step) != (0, whole, 1):
            forward.append((start, start + size * step, axis, step))
    return g.node("Slice", made, *map(g.vector, zip(*forward))) if forward else made


@convert.register
def _pad(op: movement.PadOp, g: GraphWriter) -> str:
    return g.computed(op, "Pad", op.input, g.vector(op.before.data + op.after.data), op.value)


@convert.register
def _concat(op: movement.ConcatOp, g: GraphWriter) -> str:
    return g.node("Concat", *(g[x] for x in op.operands), axis=op.axis.number)


@convert.register
def _gather(op: movement.GatherOp | movement.GatherElementsOp, g: GraphWriter) -> str:
    op_type = "Gather" if isinstance(op, movement.GatherOp) else "GatherElements"
    indices = g.as_type(op.indices, I64)
    if isinstance(op, movement.GatherElementsOp) and op.outside:
        last = g.index(tensor_type(op.input).shape[op.axis.number] - 1)
        indices = g.node("Max", g.node("Min", indices, last), g.index(-1))
    return g.node(op_type, g[op.input], indices, axis=op.axis.number)


@convert.register
def _look_up(op: LookUpOp, g: GraphWriter) -> str:
    """It gathers from the flattened table, which need not be broadcast then."""
    shape, axis = tensor_type(op.table).shape, op.axis.number
    places, last = g.as_type(op.places, I64), g.index(shape[axis] - 1)
    places = g.node("Where", g.node("Less", places, g.index(0)), last, g.node("Min", places, last))
    offsets = g.index(0)
    for number, size in enumerate(shape):
        line = replaced((1,) * len(shape), number, size)
        own = places if number == axis else g.reshape(g.range(size), line)
        offsets = g.node("Add", g.node("Mul", offsets, g.index(size)), own)
    return g.node("Gather", g.node("Reshape", g[op.table], g.vector([-1])), offsets)


@convert.register
def _any_move(op: IndexedOp, g: GraphWriter) -> str:
    """Any other op that only moves elements gathers them from its flattened input."""
    axes, read = op.definition()
    shape, dtype = op.result.type.shape, op.result.type.dtype
    if isinstance(read, T.Constant):
        return g.node("Expand", g.constant(read.value, dtype), g.vector(shape))
    if not isinstance(read, T.Read) or read.inputs:
        raise unsupported(op)
    grid = {
        axis.name: g.reshape(g.range(axis.extent), (axis.extent, *[1] * (len(axes) - 1 - place)))
        for place, axis in enumerate(axes)
    }
    offsets, zero = g.index(T.address(read, dict(axes)), grid), g.index(0)
    inside = g.holds(read.guard, grid) if read.guard else ""
    offsets = g.node("Where", inside, offsets, zero) if inside else offsets
    flat = g.reshape(g[read.source.key], (sym.product(read.source.shape),))
    made = g.node("Gather", flat, g.node("Expand", offsets, g.vector(shape)))
    return where(g, inside, made, g.constant(0, dtype), op.result) if inside else made


@convert.register
def _sort(op: sequential.SortOp, g: GraphWriter) -> str:
    _, items, parts = tensor_type(op.keys).shape
    if not isinstance(parts, int) or not parts:
        raise unsupported(op, f"a sort by {parts} keys")
    keys, order = g.as_type(op.keys, common_type(op.keys)), ""
    largest = int(op.order.data == "descending")
    # TopK is stable, so the part that matters most is sorted last.
    for part in reversed(range(parts)):
        key = g.node("Gather", keys, g.index(part), axis=2)
        key = g.node("GatherElements", key, order, axis=1) if order else key
        count = g.vector([items if part else op.count.data])
        _, moves = g.several("TopK", 2, key, count, largest=largest)
        order = g.node("GatherElements", order, moves, axis=1) if order else moves
    return order


@convert.register
def _scatter(op: sequential.ScatterOp, g: GraphWriter) -> str:
    rows = g.node("Unsqueeze", g[op.rows], g.vector([1]))
    reduction = op.combine.data if op.combine else "none"
    return g.computed(op, "ScatterND", op.input, rows, op.updates, reduction=reduction)


@convert.register
def _compact(op: sequential.CompactOp, g: GraphWriter) -> str:
    places = g.node("Squeeze", g.node("NonZero", g[op.mask]), g.vector([0]))
    count = g.vector([op.count.data])
    filled = g.node("Concat", places, g.node("Expand", g.index(0), count), axis=0)
    return g.node("Slice", filled, g.vector([0]), count)

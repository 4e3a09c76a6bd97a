"""`graph.look_up` as ONNX nodes."""

from __future__ import annotations

from fusewright.backends.onnx_export.writer import GraphWriter, convert
from fusewright.core.dtypes import I64
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.builder import replaced
from fusewright.dialects.graph.tables import LookUpOp


@convert.register
def _look_up(op: LookUpOp, g: GraphWriter) -> str:
    """It gathers from the flattened table, which need not be broadcast then."""
    shape, axis = tensor_type(op.table).shape, op.axis.number
    places, last = g.as_type(op.places, I64), g.index(shape[axis] - 1)
    places = g.node("Where", g.node("Less", places, g.index(0)), last, g.node("Min", places, last))
    offsets = g.index(0)
    for number, size in enumerate(shape):
        own = (
            places
            if number == axis
            else g.reshape(g.range(size), replaced((1,) * len(shape), number, size))
        )
        offsets = g.node("Add", g.node("Mul", offsets, g.index(size)), own)
    return g.node("Gather", g.node("Reshape", g[op.table], g.vector([-1])), offsets)

"""Loops that append to a state in place."""

from __future__ import annotations

from fusewright.dialects.attributes import source, tensor_type
from fusewright.dialects.graph.builder import replaced
from fusewright.dialects.graph.indexed import axes_of, element_of
from fusewright.dialects.graph.state import OverwriteOp, start_of
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import kernel_for, named
from fusewright.terms import term as T
from fusewright.terms.term import Axis


class ConvertOverwrite(ConversionPattern[OverwriteOp]):
    def convert(self, op: OverwriteOp, lowering: Lowering) -> None:
        layout, size, axes = op.layout.data, op.size.data, axes_of(tensor_type(op.new).shape)
        (name, count), at = axes[layout.axis], T.point(axes)
        with kernel_for(op, lowering) as writer:
            for outer in axes[: layout.axis]:
                writer = writer.loop("serial", outer) if outer.extent != 1 else writer
            start = T.minimum(T.maximum(start_of(op.starts, at), 0), T.position(size))
            first = named(writer, "first_", start)
            writer = writer.loop("parallel", entry := Axis(name, size - first))
            for inner in axes[layout.axis + 1 :]:
                writer = writer.loop("parallel", inner)
            value = element_of(op.new, replaced(at, layout.axis, entry.at), [count - 1 - entry.at])
            place = layout.place(replaced(at, layout.axis, first + entry.at))
            writer.store(T.read(source(op.result), place), value.to(layout.dtype))

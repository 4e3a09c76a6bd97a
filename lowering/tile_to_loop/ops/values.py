"""Patterns for the ops that define sizes, check them, or only give memory a name."""

from __future__ import annotations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.dialects import fusion, loop
from fusewright.dialects.attributes import source
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.values import BindOp, CheckOp, ConstantOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering

_Named = ConstantOp | fusion.JoinOp | fusion.ViewOp


class ConvertOnUse(ConversionPattern[_Named]):
    """`Buffers` finds these when something reads them."""

    def convert(self, op: _Named, lowering: Lowering) -> None:
        pass


class ConvertCheck(ConversionPattern[CheckOp]):
    def convert(self, op: CheckOp, lowering: Lowering) -> None:
        lowering.writer.add(loop.CheckOp.make(guard=op.guard, message=op.message))


class ConvertBind(ConversionPattern[BindOp]):
    def convert(self, op: BindOp, lowering: Lowering) -> None:
        shape = [sym.estimate(size) for size in source(op.input).shape]
        for name, index in zip(op.to.data, np.ndindex(*shape)):
            lowering.writer.fresh().let(name, element_of(op.input, index))

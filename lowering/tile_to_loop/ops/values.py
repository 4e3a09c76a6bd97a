"""Patterns for the ops that define sizes, check them, or only give memory a name."""

from __future__ import annotations

import numpy as np
from xdsl.ir import SSAValue

from fusewright.core import symbolic as sym
from fusewright.dialects import fusion, loop
from fusewright.dialects.attributes import source
from fusewright.dialects.base import label_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.values import BindOp, CheckOp, ConstantOp, ExpectOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.terms import term as T
from fusewright.terms.term import Term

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
        for name, element in zip(op.to.data, _elements(op.input)):
            lowering.writer.fresh().let(name, element)


class ConvertExpect(ConversionPattern[ExpectOp]):
    def convert(self, op: ExpectOp, lowering: Lowering) -> None:
        message = f"it was compiled for the operand {op.equals.spell()}, and found another"
        writer = lowering.writer.fresh()
        for found, expected in zip(_elements(op.input), op.equals.numbers):
            writer.value(T.checked(found.equals(expected), found, 0, f"{label_of(op)}: {message}"))


def _elements(value: SSAValue) -> list[Term]:
    """The reads of all elements of a tensor that has a fixed shape."""
    shape = map(sym.estimate, source(value).shape)
    return [element_of(value, index) for index in np.ndindex(*shape)]

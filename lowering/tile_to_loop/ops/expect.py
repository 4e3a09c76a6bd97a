"""Comparing an operand with the elements that the ops after it are typed for."""

from __future__ import annotations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.operands import ExpectOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.terms import term as T


class ConvertExpect(ConversionPattern[ExpectOp]):
    def convert(self, op: ExpectOp, lowering: Lowering) -> None:
        node = next(reversed(origin_of(op)), op.name)
        message = f"{node}: it was compiled for the operand {op.equals.spell()}, and found another"
        writer = lowering.writer.fresh()
        places = np.ndindex(*map(sym.estimate, tensor_type(op.input).shape))
        for index, expected in zip(places, op.equals.numbers):
            found = element_of(op.input, index)
            writer.value(T.checked(found.equals(expected), found, 0, message))

"""Upstream ops whose generic form differs between versions of MLIR.

The mask of `vector.shuffle` is `[0 : i64, 2 : i64]` in MLIR 19, and `array<i64: 0, 2>` in xDSL,
which follows later versions. The op's custom syntax is the same in both.
"""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, i64
from xdsl.ir import Operation
from xdsl.printer import Printer

# It is known by its name, so that text without vectors need not import their dialect.
_SHUFFLE = "vector.shuffle"


class GenericPrinter(Printer):
    """Prints the generic form, but keeps those ops in their custom syntax."""

    def print_op(self, op: Operation) -> None:
        self.print_generic_format = op.name != _SHUFFLE
        super().print_op(op)


def upgrade(op: Operation) -> None:
    """Give an op that was parsed from MLIR 19's generic form the properties that xDSL expects."""
    if op.name == _SHUFFLE and isinstance(mask := op.properties.get("mask"), ArrayAttr):
        lanes = [lane.value.data for lane in mask if isinstance(lane, IntegerAttr)]
        if len(lanes) == len(mask):
            op.properties["mask"] = DenseArrayBase.from_list(i64, lanes)

"""What the passes that make new weights out of old ones have in common."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from fusewright.dialects import program
from fusewright.dialects.graph.movement import TransposeOp
from fusewright.dialects.graph.values import ConstantOp


def untransposed(value: SSAValue) -> SSAValue | None:
    """What a value is the transpose of. A matrix whose axes stay in place is no transpose."""
    op = value.owner
    return op.input if isinstance(op, TransposeOp) and op.perm.data != (0, 1) else None


def erase_unused_constants(ops: Iterable[Operation | Block], rewriter: PatternRewriter) -> None:
    """For the operands of what has just been folded, whose weights can then be freed."""
    for op in ops:
        if isinstance(op, ConstantOp) and (block := op.parent) is not None and not op.result.uses:
            rewriter.erase(op)
            program.free_replaced_weights(block)

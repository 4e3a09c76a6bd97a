"""Letting a scatter overwrite a tensor that nothing else needs."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects.base import origin_of
from fusewright.dialects.fusion import KernelOp, ViewOp
from fusewright.dialects.graph.sequential import ScatterOp
from fusewright.transforms.passes import Pattern, PatternPass, Refusal


def _obstacle(op: ScatterOp) -> Refusal | None:
    value = op.input
    while value.has_one_use() and isinstance(value.owner, ViewOp):
        value = value.owner.operands[0]
    if not value.has_one_use():
        return Refusal("something else reads the tensor as it was")
    if not isinstance(value.owner, KernelOp | ScatterOp) or value.owner.parent is not op.parent:
        return Refusal("no kernel makes the tensor anew for it")
    return None


class _OverwriteInput(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScatterOp, rewriter: PatternRewriter) -> None:
        if op.overwrites:
            return
        self.remark(origin_of(op), refusal := _obstacle(op))
        if not refusal:
            op.set(overwrites="input")
            rewriter.notify_op_modified(op)


class ScatterInPlace(PatternPass):
    """Has a scatter write into its input's memory, in the place of a copy. Exact.

        %y = graph.scatter %x, %rows, %updates : f32[8, 4]
        -> %y = graph.scatter %x, %rows, %updates overwrites input : f32[8, 4]

    A kernel or another scatter must make that input, and nothing else may read it.
    """

    name = "scatter-in-place"
    takes = "fusion"
    patterns = (_OverwriteInput,)

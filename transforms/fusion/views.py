"""Dropping kernels that would copy a tensor unchanged."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects.base import set_origin
from fusewright.dialects.fusion import KernelOp, ViewOp
from fusewright.transforms.fusion import access
from fusewright.transforms.passes import Pattern, PatternPass


class CopyToView(Pattern):
    """A kernel that copies all of a tensor in order -> a view of that tensor. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        stage = op.lone_stage()
        if stage and access.is_copy(stage):
            view = ViewOp.make([stage.reads[0].source.key], op.result_types)
            set_origin(view, stage.origin)
            rewriter.replace(op, view)


class MakeViews(PatternPass):
    """Turns a kernel that copies all of a tensor in order into a view of that tensor.

        %y = fusion.kernel tile [] {
          %s = fusion.stage [i < 6] {
            %v = fusion.read %x[div(i, 3), mod(i, 3)] : f32
            ...

    becomes

        %y = fusion.view %x : f32[6]

    Exact.
    """

    name = "make-views"
    takes = "fusion"
    patterns = (CopyToView,)

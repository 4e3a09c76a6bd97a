"""Dropping kernels that would copy a tensor unchanged."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from fusewright.dialects.base import set_origin
from fusewright.dialects.fusion import KernelOp, ViewOp
from fusewright.terms import term as T
from fusewright.transforms.fusion import access
from fusewright.transforms.passes import FunctionPass


@dataclass(frozen=True)
class MakeViews(FunctionPass):
    """A kernel that copies all of a tensor in order -> a view of that tensor. Exact."""

    name = "make-views"
    takes = "fusion"

    def run(self, function: FuncOp) -> None:
        for op in [op for op in function.walk() if isinstance(op, KernelOp)]:
            stage = op.lone_stage()
            if stage and isinstance(stage.body, T.Read) and access.keeps_order(stage.body, stage):
                view = ViewOp.make([stage.body.source.key], op.result_types)
                set_origin(view, stage.origin)
                Rewriter.replace_op(op, view)

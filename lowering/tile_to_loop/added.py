"""Lowering the ops that plug-ins add to the loop level."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from fusewright.core import extensions
from fusewright.lowering.tile_to_loop.writer import writer_before
from fusewright.transforms.passes import FunctionPass


class LowerAddedOps(FunctionPass):
    """Replaces each op that a plug-in has added to the loop level by the loops of its lowering.

    my.clear %y size 64  ->  loop.for threads [t100 < 64] { ... loop.store %zero, %y[t100] }
    """

    name = "lower-added-ops"
    takes = "loop"

    def run(self, function: FuncOp) -> None:
        lowerings = extensions.current().lowerings
        for op in [op for op in function.walk() if op.name in lowerings] if lowerings else ():
            with writer_before(op) as writer:
                lowerings[op.name](op, writer)
            Rewriter.erase_op(op)

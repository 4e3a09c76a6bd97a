"""loop -> upstream MLIR: the way out to mlir-opt and LLVM."""

from __future__ import annotations

from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter

from fusewright.dialects import loop, program
from fusewright.lowering.loop_to_mlir import expansions
from fusewright.transforms.calls.inline import inline_kernels


class ConvertLoopsToMlir(ModulePass):
    """Writes the loop level in MLIR's own func, scf, cf, arith, math, memref and vector.

    Weights become globals in the text. No pass of ours can follow it.

        loop.for serial [i < 8] {
          %v = loop.load %x[i] : f32
        }

    becomes

        scf.for %i = %c0 to %c8 step %c1 {
          %v = memref.load %x[%i] : memref<?xf32>
        }
    """

    name: ClassVar[str] = "convert-loops-to-mlir"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # A compile does not need the dialects that this imports.
        from fusewright.lowering.loop_to_mlir.functions import ConvertFunction

        inline_kernels(op)
        for tile in [inner for inner in op.walk() if isinstance(inner, loop.RegisterTileOp)]:
            expansions.expand(tile)
        functions = program.functions(op)
        for remark_or_declaration in [other for other in op.ops if other not in functions]:
            Rewriter.erase_op(remark_or_declaration)
        for function in functions:
            ConvertFunction().match_and_rewrite(function, PatternRewriter(function))
        op.attributes.clear()

"""loop -> upstream MLIR: the way out to mlir-opt and LLVM."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from fusewright.dialects import program


@dataclass(frozen=True)
class ConvertLoopsToMlir(ModulePass):
    """Writes the loop level in MLIR's own func, scf, cf, arith, math, memref and vector.

    Weights become globals in the text. No pass of ours can follow it.
    """

    name: ClassVar[str] = "convert-loops-to-mlir"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # A compile does not need the dialects that this imports.
        from fusewright.lowering.mlir.functions import export

        block = Block([new for function in program.functions(op) for new in export(function)])
        op.body.erase_block(op.body.block)
        op.body.add_block(block)
        op.attributes.clear()

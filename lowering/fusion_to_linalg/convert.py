"""fusion -> linalg on tensors: the way out to compilers that start from there."""

from __future__ import annotations

from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from fusewright.dialects import program
from fusewright.transforms.calls.inline import inline_kernels

# These arrange memory for our own kernels, which is for whoever takes the model to decide.
LEFT_OUT = ("pack-weights", "group-filters", "compress-weights", "choose-layouts", "join-in-place")


class ConvertFusionToLinalg(ModulePass):
    """Writes each stage as a `linalg.generic` on tensors, which has the number of its kernel.

    Weights become constants in the text. No pass of ours can follow it.

        %y = fusion.stage [i0 < 3] reduce arith.addf over [k0 < 2] {
          %v = fusion.read %x[k0, i0] : f32
          scalar.yield %v
        } : f32[3]

    becomes

        %y = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, ...],
            iterator_types = ["parallel", "reduction"]} ins(%x : ...) outs(%zeros : ...) {
        ^bb0(%v: f32, %total: f32):
          %sum = arith.addf %total, %v : f32
          linalg.yield %sum : f32
        } -> tensor<3xf32>
    """

    name: ClassVar[str] = "convert-fusion-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # A compile does not need the dialects that this imports.
        from fusewright.lowering.fusion_to_linalg.functions import converted

        inline_kernels(op)
        functions = [converted(function) for function in program.functions(op)]
        for old in reversed(list(op.ops)):
            Rewriter.erase_op(old)
        op.body.block.add_ops(functions)
        op.attributes.clear()

"""The tile level: its ops, each with a typed constructor `of`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Region

from fusewright.dialects.tile import (
    KernelOp,
    LocalOp,
    PhaseOp,
    ProductOp,
    StageOp,
    TensorOp,
    Write,
    YieldOp,
)
from fusewright.dialects.tile.products import Operands
from fusewright.dialects.tile.stages import AnyStage
from fusewright.terms.term import Axis

__all__ = [
    "AnyStage",
    "Axis",
    "KernelOp",
    "LocalOp",
    "Operands",
    "PhaseOp",
    "ProductOp",
    "StageOp",
    "TensorOp",
    "Write",
    "kernel",
]


def kernel(ops: Sequence[TensorOp | PhaseOp], results: Sequence[TensorOp]) -> KernelOp:
    """A kernel of some tensors and phases, which gives some of those tensors."""
    end = YieldOp.make([tensor.result for tensor in results])
    return KernelOp.make(results=end.operand_types, regions=[Region(Block([*ops, end]))])

"""Storing weights in a narrower type where that loses nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp

from fusewright.core import dtypes
from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.dialects.graph.movement import ReshapeOp, TransposeOp
from fusewright.dialects.graph.reductions import ConvOp, MatMulOp
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.transforms.graph.filters import NARROW_GROUP
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule

# The narrowest come first.
_STORAGE = ("i8", "u8", "f16", "bf16")
# Elements. Trained weights fail on the first few, which spares converting the rest.
_SAMPLE = 256


def narrowed(array: Array, storage: Sequence[str] = _STORAGE) -> Array | None:
    """The array in the narrowest type that gives back the same bits."""
    flat = array.reshape(-1)
    with np.errstate(all="ignore"):
        for dtype in (dtypes.BY_NAME[name] for name in storage):
            trips = ((x, x.astype(dtype).astype(x.dtype)) for x in (flat[:_SAMPLE], flat))
            if all(before.tobytes() == after.tobytes() for before, after in trips):
                return array.astype(dtype)
    return None


def _weight(op: ConvOp | MatMulOp) -> ConstantOp | None:
    """The f32 constant that a product reads as its second operand, under whatever shape."""
    owner = op.operands[1].owner
    while isinstance(owner, ReshapeOp | TransposeOp):
        owner = owner.input.owner
    return owner if isinstance(owner, ConstantOp) and op.result.type.dtype == dtypes.F32 else None


def _has_columns(op: ConvOp | MatMulOp) -> bool:
    """Whether the product runs in register tiles, which widen each weight for several rows."""
    shape = tensor_type(op.operands[1]).shape
    if isinstance(op, MatMulOp):
        return shape[-1] != 1
    groups = op.groups.number
    return sym.estimate(shape[0]) >= (NARROW_GROUP * groups if groups > 1 else 2)


# The products that read each weight.
_Readers: TypeAlias = dict[ConstantOp, list[ConvOp | MatMulOp]]


@rule(match(ConstantOp).named("weight"))
def narrow_weight(b: Builder, weight: ConstantOp, analysis: _Readers) -> Tensor | Refusal | None:
    """weight -> cast(narrow weight). Exact."""
    if not (products := analysis.get(weight)):
        return None
    b.origin = origins.merge(map(origin_of, products))
    if not all(map(_has_columns, products)):
        return Refusal("there are too few output channels in a group for it to pay")
    if (narrow := narrowed(weight.array())) is None:
        return Refusal("no narrower type holds every weight exactly")
    stored = b.constant(narrow, name=weight_name(weight))
    return b.tensor(b.insert(CastOp.of(stored.value, to=dtypes.F32)).result)


class CompressWeights(RulePass):
    """Stores the weights of convolutions and matrix products as i8, u8, f16 or bf16.

        %w = graph.constant values [-128.0, 127.0] : f32[1, 2]
        %y = graph.matmul %x, %w : f32[3, 2]

    becomes

        %narrow = graph.constant values [-128, 127] : i8[1, 2]
        %w = graph.cast %narrow to f32 : f32[1, 2]
        %y = graph.matmul %x, %w : f32[3, 2]

    It does so only where that loses nothing, and the kernel widens them as it reads. Exact.
    A convolution that uses Winograd's algorithm stores its transformed filter as f32 all the same.
    """

    name = "compress-weights"
    report_name = "ConvWeightCompressFusionPass"
    rules = (narrow_weight,)

    def analyse(self, function: FuncOp) -> _Readers:
        readers: _Readers = defaultdict(list)
        for op in function.walk():
            if isinstance(op, ConvOp | MatMulOp) and (weight := _weight(op)):
                readers[weight].append(op)
        return readers

"""What float16 means in an ONNX model: a type to store, while values between ops stay in f32.

Rounding after each op, which the standard allows, overflows on squares and on added masks. So, as
in ONNX Runtime, a value is rounded only where it leaves its graph, or where the file casts it to
f16 and casts it on with nothing computed in between.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core.dtypes import F16, F32
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of, outline
from fusewright.dialects.graph import movement
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.elementwise import BitcastOp, CastOp, ElementwiseOp, SelectOp
from fusewright.dialects.graph.inferred import InferredOp
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.state import AppendOp

_MOVERS = (*movement.OPS, SelectOp, AppendOp)
# One asks whether f16 has overflowed, and the other names the type that it divides in.
_NEED_F16 = ("IsInf", "QuantizeLinear")


class _Unrounded(NamedTuple):
    """An f16 value in f32. It `is_cast` if it was only moved since a Cast node gave it."""

    value: SSAValue
    is_cast: bool = False


def _is_half(value: SSAValue) -> bool:
    return tensor_type(value).dtype == F16


def _is_from(op: Operation, *op_types: str) -> bool:
    return any(node.op_type in op_types for node in origin_of(op))


def _is_cast_node(op: CastOp) -> bool:
    """Whether the file asks for this cast. Others are a converter's way in and out of f32."""
    return _is_from(op, "Cast", "CastLike")


def _is_output(op: InferredOp) -> bool:
    return any(isinstance(use.operation, ReturnOp) for use in op.result.uses)


def _takes_f32_too(op: Operation) -> bool:
    is_known = isinstance(op, ElementwiseOp) or op.dialect_name() == "graph"
    return is_known and not isinstance(op, BitcastOp | DequantizeOp)


def _is_cache(op: InferredOp) -> bool:
    """An output that is joined from parts stays in f16, so that a state can grow in place."""
    return isinstance(op, movement.ConcatOp | AppendOp) and _is_output(op)


class _Widening:
    """Each f16 value stays, for whatever needs it rounded, and gets its f32 form beside it."""

    def __init__(self, function: FuncOp) -> None:
        self.b = Builder(InsertPoint.at_start(function.body.block))
        self.unrounded: dict[SSAValue, _Unrounded] = {}
        # The second casts of the pairs that round a value on its way from one op to another.
        self.pairs: list[CastOp] = []
        self.has_computed = False

    def visit(self, op: InferredOp) -> None:
        self.b.point, self.b.origin = InsertPoint.before(op), origin_of(op)
        if isinstance(op, CastOp):
            self._cast(op)
        elif isinstance(op, _MOVERS):
            self._move(op)
        elif _takes_f32_too(op) and any(map(_is_half, op.operands)):
            self._compute(op)

    def _wide(self, value: SSAValue) -> SSAValue:
        if value in self.unrounded:
            return self.unrounded[value].value
        return self.b.tensor(value).to(F32).value if _is_half(value) else value

    def _in_f32(self, op: InferredOp) -> SSAValue:
        return self.b.insert(type(op).of(*map(self._wide, op.operands), **op.properties)).result

    def _cast(self, op: CastOp) -> None:
        source = self.unrounded.get(op.input)
        if not _is_half(op.input):
            wide = self.b.tensor(op.input).to(F32).value
            self.unrounded[op.result] = _Unrounded(wide, _is_cast_node(op))
        elif source and _is_half(op.result):
            self.unrounded[op.result] = source
        elif source and not (source.is_cast and _is_cast_node(op)):
            op.result.replace_all_uses_with(self.b.tensor(source.value).to(op.to.data).value)
        elif source and isinstance(source.value.owner, Operation) and not _is_output(op):
            self.pairs.append(op)

    def keep_in_range(self, op: CastOp) -> None:
        """Let a value skip a pair of casts where f16 would overflow.

        Tools that convert a model to f16 leave such pairs between the nodes that they keep in f32.
        """
        self.b.point, self.b.origin = InsertPoint.before(op), origin_of(op)
        rounded, wide = self.b.tensor(op.input).to(F32), self.b.tensor(self._wide(op.input))
        kept = rounded.where(rounded.apply("abs") < math.inf, wide)
        op.result.replace_all_uses_with(kept.to(op.to.data).value)

    def _move(self, op: InferredOp) -> None:
        """Weights and inputs are moved as they are stored."""
        sources = [self.unrounded[x] for x in op.operands if x in self.unrounded]
        if sources and not _is_cache(op):
            is_cast = all(source.is_cast for source in sources)
            self.unrounded[op.result] = _Unrounded(self._in_f32(op), is_cast)

    def _compute(self, op: InferredOp) -> None:
        result, self.has_computed = self._in_f32(op), True
        if _is_half(op.result):
            wide, result = result, self.b.insert(CastOp.of(result, to=F16)).result
            self.unrounded[result] = _Unrounded(wide)
        op.result.replace_all_uses_with(result)


def compute_in_f32(function: FuncOp) -> None:
    inferred = (op for op in outline(function) if isinstance(op, InferredOp))
    if not (ops := [op for op in inferred if any(map(_is_half, (op.result, *op.operands)))]):
        return
    widening = _Widening(function)
    for op in ops:
        if not _is_from(op, *_NEED_F16):
            widening.visit(op)
    for op in widening.pairs if widening.has_computed else ():
        widening.keep_in_range(op)
    touched = {*ops, *widening.b.inserted}
    for last in reversed(outline(function)):
        if last in touched and not last.results[0].uses:
            Rewriter.erase_op(last)

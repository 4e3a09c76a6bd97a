"""Turning constant operands into attributes."""

from __future__ import annotations

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.dialects.attributes import NumbersAttr
from fusewright.dialects.base import origin_of, outline
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import ClampOp
from fusewright.dialects.graph.lists import ListOp
from fusewright.dialects.graph.values import BindOp, ExpectOp, constant_array
from fusewright.transforms.passes import Pattern, Refusal, walk_and_apply
from fusewright.transforms.rules import Constant, RulePass, absorb, match, rule


@rule(match(ListOp).named("op"))
def spelled_lists(b: Builder, op: ListOp) -> Tensor | None:
    """op(x, constant lists) -> op(x), with the attributes that the lists stand for. Exact."""
    if not op.lists:
        return None
    operands, properties = op.canonical()
    # `emit` would fold an op on constants, which `fold-constants` has chosen to keep.
    return b.tensor(b.insert(type(op).of(*operands, **properties)).result)


def _attribute(bound: Tensor, x: Tensor) -> NumbersAttr | None:
    is_scalar = bound.size == 1 and bound.rank <= x.rank
    return NumbersAttr.of(np.asarray(bound.array)) if is_scalar else None


@rule(match("max", "x", Constant("bound")))
def lower_bound(b: Builder, x: Tensor, bound: Tensor) -> Tensor | None:
    """max(x, scalar) -> clamp(x, low). Exact."""
    low = _attribute(bound, x)
    return None if low is None else b.emit(ClampOp, x, low=low)


@rule(match("min", "x", Constant("bound")))
def upper_bound(b: Builder, x: Tensor, bound: Tensor) -> Tensor | None:
    """min(x, scalar) -> clamp(x, high), which joins a lower bound before it. Exact."""
    high, inner = _attribute(bound, x), x.value.owner
    if high and isinstance(inner, ClampOp) and inner.high is None and x.value.has_one_use():
        absorb(b, inner)
        return b.emit(ClampOp, b.tensor(inner.input), low=inner.low, high=high)
    return None if high is None else b.emit(ClampOp, x, high=high)


class EraseMetExpectation(Pattern):
    """expect(constant) -> nothing, if it has those elements. It is not counted."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ExpectOp, rewriter: PatternRewriter, /) -> None:
        array = constant_array(op.input)
        if array is not None and tuple(array.flat) == op.equals.numbers:
            rewriter.erase(op)


class ConstantsToAttributes(RulePass):
    """Turns constant operands (axes, shapes, pads, bounds) into attributes.

        %sizes = graph.constant values [0, -1] : i64[2]
        %r = graph.reshape %x, %sizes : f32[n, 12]
        %six = graph.constant values [6.0] : f32[]
        %y = graph.min %r, %six : f32[n, 12]

    becomes

        %r = graph.reshape %x [n, 12] : f32[n, 12]
        %y = graph.clamp %r high [6.0] : f32[n, 12]

    A list that only the run knows stays the operand of a `graph.bind`.
    """

    name = "constants-to-attributes"
    report_name = "ConstToAttrPass"
    rules = (spelled_lists, lower_bound, upper_bound)

    def run(self, function: FuncOp) -> None:
        fed = {origin_of(op): None for op in outline(function) if isinstance(op, BindOp)}
        for origin in fed:
            self.remark(function, origin, Refusal("only the run knows the operand's values"))
        walk_and_apply(function, EraseMetExpectation(self, function))
        super().run(function)

"""Computing in i32 what a model computes in i64."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core.dtypes import I32, I64
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph import elementwise, movement
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import CastOp, SelectOp
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.intervals import Intervals
from fusewright.dialects.graph.movement import GatherElementsOp, GatherOp
from fusewright.dialects.graph.reductions import MatMulOp, ReduceOp
from fusewright.terms.intervals import Interval
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule

_FITTING = Interval.of_type(I32)
# Ops that give the same numbers at either width, if their operands and their result fit both.
_SAME = "add sub mul div rem mod max min neg abs relu equal less less_equal and or xor not"
_WIDTH_FREE: tuple[type, ...] = (
    *map(elementwise.BY_NAME.__getitem__, _SAME.split()),
    *movement.OPS,
    *(CastOp, SelectOp, ReduceOp, MatMulOp),
)


def _wide_places(op: IndexedOp) -> list[int]:
    if not isinstance(op, _WIDTH_FREE):
        return []
    return [place for place, x in enumerate(op.canonical()[0]) if tensor_type(x).dtype == I64]


def _narrow_places(op: IndexedOp, intervals: Intervals) -> list[int]:
    """The operands to narrow: all wide ones, or else a gather's indices alone."""
    wide = _wide_places(op)
    values = [op.operands[place] for place in wide]
    values += [op.result] if op.result.type.dtype == I64 else []
    # Dividing the lowest i32 by -1 overflows, even where only the remainder is kept.
    divides = op.name in ("graph.div", "graph.rem", "graph.mod")
    room = _FITTING._replace(low=_FITTING.low + divides)
    if all(intervals[value].within(room) for value in values):
        return wide
    is_gather = isinstance(op, GatherOp | GatherElementsOp) and 1 in wide
    return [1] if is_gather and intervals[op.operands[1]].within(_FITTING) else []


def _narrowed(b: Builder, value: SSAValue) -> Tensor:
    if (array := b.tensor(value).array) is not None:
        return b.constant(array.astype(I32), name="narrowed")
    owner = value.owner
    if isinstance(owner, CastOp) and not dtypes.is_float(tensor_type(owner.input).dtype):
        value = owner.input
    return b.tensor(value).to(I32)


@rule(match(IndexedOp).named("op"))
def narrow_operands(
    b: Builder, op: IndexedOp, analysis: dict[IndexedOp, list[int]]
) -> Tensor | Refusal | None:
    """op(i64 x) -> cast(op(cast(x, i32))). Exact."""
    if (places := analysis.get(op)) is None:
        return None
    if not places:
        return Refusal("its values are not proven to fit in 32 bits")
    operands = [
        _narrowed(b, value) if place in places else b.tensor(value)
        for place, value in enumerate(op.operands)
    ]
    is_cast = isinstance(op, CastOp)
    result = operands[0] if is_cast else b.emit(type(op), *operands, **op.properties)
    return result.to(op.result.type.dtype)


class NarrowIndices(RulePass):
    """Narrows int64 tensors inside the graph to int32, where their range is proven to fit.

    Ranges start at constants, narrower types, positions and clamps. The model's inputs and
    outputs keep their types. Exact.
    """

    name = "narrow-int64"
    report_name = "RefreshInt64ToInt32FusionPass"
    rules = (narrow_operands,)

    def analyse(self, function: FuncOp) -> dict[IndexedOp, list[int]]:
        """The operands to narrow, for each op that has wide ones."""
        ops = [op for op in function.walk() if isinstance(op, IndexedOp) and _wide_places(op)]
        if not ops:
            return {}
        intervals = Intervals(function)
        return {op: _narrow_places(op, intervals) for op in ops}

"""Algebra that holds for NaN, infinities and signed zeros too."""

from __future__ import annotations

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import SSAValue

from fusewright.core import dtypes, ranges
from fusewright.core.dtypes import Array
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph import elementwise, movement
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ReshapeOp, TransposeOp
from fusewright.dialects.graph.reductions import FilterOp, MatMulOp, PoolOp, ReduceOp
from fusewright.dialects.graph.values import constant_array
from fusewright.transforms.rules import Constant, Rule, RulePass, match, rule


@rule(match(TransposeOp, match(TransposeOp, "x").named("inner")).named("outer"))
def two_transposes(x: Tensor, inner: TransposeOp, outer: TransposeOp) -> Tensor:
    """transpose(transpose(x, p), q) -> transpose(x, [p[i] for i in q]), or x. Exact."""
    return x.transpose(inner.perm.numbers[axis] for axis in outer.perm.numbers)


@rule(match(ReshapeOp, match(ReshapeOp, "x")).named("outer"))
def two_reshapes(b: Builder, x: Tensor, outer: ReshapeOp) -> Tensor:
    """reshape(reshape(x)) -> reshape(x), or x. Exact."""
    return x if x.shape == outer.shape.data else b.emit(ReshapeOp, x, shape=outer.shape)


def _neutral(name: str, number: float) -> Rule:
    def drop(x: Tensor, c: Tensor, op: elementwise.ElementwiseOp) -> Tensor | None:
        array = np.asarray(c.array)
        if op.result.type.shape != x.shape or not (array == number).all():
            return None
        return x if array.tobytes() == np.full_like(array, number).tobytes() else None

    drop.__doc__ = f"{name}(x, {number}) -> x. Exact."
    return rule(match(name, "x", Constant("c")).named("op"))(drop)


@rule(match(MatMulOp, match(ReshapeOp, "x"), "y").named("op"))
def merged_batch(x: Tensor, y: Tensor, op: MatMulOp) -> Tensor | None:
    """matmul(reshape(x), y) -> reshape(matmul(x, reshape(y))), if only batch axes merge. Exact.

    The product then has the axes of what made `x`, such as a softmax, and can share its tiles.
    """
    merged = tensor_type(op.lhs).shape
    if x.rank <= len(merged) or x.shape[-2:] != merged[-2:] or y.shape[:-2] != merged[:-2]:
        return None
    if x.size == 0:  # It may then have another number of matrices.
        return None
    return (x @ y.reshape(x.shape[:-2] + y.shape[-2:])).reshape(op.result.type.shape)


# A bound on the zero point and the scale of dequantised bytes, so that no step overflows.
_LARGEST_OPERAND = 256


def _widening(value: SSAValue) -> list[IndexedOp]:
    """The steps that take bytes to a value and never reverse their order, last first."""
    steps: list[IndexedOp] = []
    while tensor_type(value).dtype not in (dtypes.I8, dtypes.U8):
        op, names = value.owner, ("graph.cast", "graph.sub", "graph.mul")
        if not (isinstance(op, IndexedOp) and op.name in names):
            return []
        # Integers must not overflow, so they are neither scaled nor made from floats.
        is_float = op.name == "graph.mul" or dtypes.is_float(tensor_type(op.operands[0]).dtype)
        if op.result.type.dtype not in (dtypes.F32, dtypes.F32 if is_float else dtypes.I32):
            return []
        for array in map(constant_array, op.operands[1:]):
            least = -_LARGEST_OPERAND if op.name == "graph.sub" else 0
            if array is None or array.ndim or not least < array < _LARGEST_OPERAND:
                return []
        steps.append(op)
        value = op.operands[0]
    return steps


@rule(match(PoolOp).named("op"))
def pool_bytes(b: Builder, op: PoolOp) -> Tensor | None:
    """max_pool(dequantise(x)) -> dequantise(max_pool(x)), if no window is all padding. Exact."""
    margins = (size - 1 - pad for size, pad in zip(op.window.data * 2, op.pads.data))
    meets_input = set(op.dilations.numbers) == {1} and all(map(ranges.is_nonnegative, margins))
    if op.kind.data != "max" or not meets_input or not (steps := _widening(op.input)):
        return None
    pooled = b.emit(PoolOp, b.tensor(steps[-1].operands[0]), **op.properties)
    for step in reversed(steps):
        pooled = b.emit(type(step), pooled, *map(b.tensor, step.operands[1:]), **step.properties)
    return pooled


class Simplify(RulePass):
    """Composes transposes and reshapes, and drops arithmetic that changes no bit.

        %a = graph.transpose %x [1, 0, 2] : f32[3, 2, 4]
        %y = graph.transpose %a [0, 2, 1] : f32[3, 4, 2]

    becomes

        %y = graph.transpose %x [1, 2, 0] : f32[3, 4, 2]

    A float x + 0 stays, since it turns -0 into 0.
    """

    name = "simplify"
    rules = (
        merged_batch,
        pool_bytes,
        two_transposes,
        two_reshapes,
        *(_neutral(*row) for row in (("add", -0.0), ("sub", 0.0), ("mul", 1), ("div", 1))),
    )


# Ops whose result moves only a little when an operand does.
_SMOOTH = "add sub mul div neg abs max min relu sigmoid tanh erf exp sin cos"
_PASS_ON: tuple[type, ...] = (
    *map(elementwise.BY_NAME.__getitem__, _SMOOTH.split()),
    *movement.OPS,
    ReduceOp,
    PoolOp,
)


def _on_an_edge(function: FuncOp) -> set[SSAValue]:
    """The values whose last bit may decide a floor, a comparison, a cast or a domain."""
    found: set[SSAValue] = set()
    for op in function.walk(reverse=True):
        # Nothing can count on the last bit of a product, whose sums are reordered anyway.
        if isinstance(op, MatMulOp | FilterOp | ReturnOp):
            continue
        if not isinstance(op, _PASS_ON) or not found.isdisjoint(op.results):
            found.update(op.operands)
    return found


@rule(match("div", "x", Constant("c")).named("op"))
def reciprocal(
    b: Builder, x: Tensor, c: Tensor, op: elementwise.ElementwiseOp, analysis: set[SSAValue]
) -> Tensor | None:
    """x / constant -> x * (1 / constant). It changes rounding."""
    divisor = c.array
    if divisor is None or divisor.dtype not in (dtypes.F32, dtypes.F64) or op.result in analysis:
        return None
    with np.errstate(all="ignore"):
        inverse: Array = 1 / divisor
    is_normal = np.isfinite(inverse) & (np.abs(inverse) >= np.finfo(divisor.dtype).tiny)
    return x * b.constant(inverse) if is_normal.all() else None


class MultiplyByReciprocals(RulePass):
    """Multiplies where a model divides by a constant.

        %c = graph.constant values [4.0] : f32[]
        %y = graph.div %x, %c : f32[2]

    becomes

        %c = graph.constant values [0.25] : f32[]
        %y = graph.mul %x, %c : f32[2]

    A quotient that is then rounded or compared stays: 49 * (1 / 49) is less than 1.
    """

    name = "multiply-by-reciprocals"
    rules = (reciprocal,)

    def analyse(self, function: FuncOp) -> set[SSAValue]:
        return _on_an_edge(function)

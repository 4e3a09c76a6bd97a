"""Computing products of dequantised tensors on the integers themselves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I8, I32, U8
from fusewright.core.symbolic import Index
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import BY_NAME, CastOp
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import BroadcastOp, ReshapeOp, SliceOp, TransposeOp
from fusewright.dialects.graph.reductions import ConvOp, MatMulOp
from fusewright.dialects.graph.values import constant_array
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule

# The furthest that an 8-bit value lies from its zero point.
_WIDEST = 255


class _Scaled(NamedTuple):
    """A float tensor as integers * scale. Both have its rank."""

    integers: Tensor
    scale: Tensor
    largest: int


def _limits(value: SSAValue) -> tuple[float, float]:
    """Bounds on the elements of an integer tensor."""
    owner, dtype = value.owner, tensor_type(value).dtype
    if (array := constant_array(value)) is not None and array.size:
        return int(array.min()), int(array.max())
    if dtype == I32 and isinstance(owner, CastOp) and tensor_type(owner.input).dtype in (I8, U8):
        return _limits(owner.input)
    if dtype == I32 and isinstance(owner, BY_NAME["sub"]):
        (low, high), (least, most) = map(_limits, owner.operands)
        return low - most, high - least
    return dtypes.limits(dtype)


def _dequantised(b: Builder, value: SSAValue) -> _Scaled | None:
    """The parts of `value`, if it is cast(integers) * scale."""
    if not isinstance(product := value.owner, BY_NAME["mul"]):
        return None
    shape = tensor_type(value).shape
    for cast, factor in (product.operands, product.operands[::-1]):
        if isinstance(cast.owner, CastOp) and tensor_type(cast).data == (F32, shape):
            integers, scale = b.tensor(cast.owner.input), b.tensor(factor)
            if dtypes.is_integer(integers.dtype):
                largest = int(max(map(abs, _limits(integers.value))))
                scale = scale.unsqueeze(*range(len(shape) - scale.rank))
                return _Scaled(integers.to(I32), scale, largest)
    return None


def _scaled(b: Builder, value: SSAValue) -> _Scaled | None:
    """The same, for a tensor that may have been transposed, reshaped or cut since."""
    moves: list[IndexedOp] = []
    while isinstance(move := value.owner, TransposeOp | ReshapeOp | SliceOp | BroadcastOp):
        moves.append(move)
        value = move.operands[0]
    if (found := _dequantised(b, value)) is None:
        return None
    integers, scale, largest = found
    for move in reversed(moves):
        integers = b.emit(type(move), integers, **move.canonical()[1])
        if scale.size == 1:
            scale = scale.reshape((1,) * integers.rank)
        elif isinstance(move, TransposeOp):
            scale = scale.transpose(move.perm.numbers)
        else:
            return None
    return _Scaled(integers, scale, largest)


def _refusal(x: _Scaled, w: _Scaled, fixed: Iterable[Index], terms: Index) -> Refusal | None:
    """`fixed` are the scales' sizes along the axes that they must not vary on."""
    if max(x.largest, w.largest) > _WIDEST:
        return Refusal("an operand is quantised to more than 8 bits")
    if any(size != 1 for size in fixed):
        return Refusal("a scale varies within one sum")
    if not isinstance(terms, int) or terms * x.largest * w.largest > dtypes.limits(I32)[1]:
        return Refusal(f"a sum of {terms} products may overflow 32 bits")
    return None


@rule(match(MatMulOp).named("op"))
def integer_matmul(b: Builder, op: MatMulOp) -> Tensor | Refusal | None:
    """(x * s) @ (w * t) -> (x @ w) * (s * t). It changes rounding: the sums become exact."""
    if not (x := _scaled(b, op.lhs)) or not (w := _scaled(b, op.rhs)):
        return None
    fixed = (x.scale.shape[-1], w.scale.shape[-2])
    if refusal := _refusal(x, w, fixed, x.integers.shape[-1]):
        return refusal
    return (x.integers @ w.integers).to(F32) * (x.scale * w.scale)


@rule(match(ConvOp).named("op"))
def integer_conv(b: Builder, op: ConvOp) -> Tensor | Refusal | None:
    """conv(x * s, w * t, bias) -> conv(x, w) * (s * t) + bias. It changes rounding likewise."""
    if not (x := _scaled(b, op.input)) or not (w := _scaled(b, op.filter)):
        return None
    fixed = x.scale.shape[1:] + w.scale.shape[1:]
    if refusal := _refusal(x, w, fixed, sym.product(w.integers.shape[1:])):
        return refusal
    sums = b.emit(ConvOp, x.integers, w.integers, **op.properties)
    result = sums.to(F32) * (x.scale * w.scale.move_axis(0, 1))
    if op.bias is None:
        return result
    return result + b.tensor(op.bias).unsqueeze(*range(1, result.rank - 1))


class UseIntegerProducts(RulePass):
    """Turns matmuls and convolutions of dequantised operands into integer ones, scaled after.

        %xf = graph.cast %x to f32 : f32[4, 4]
        %a = graph.mul %xf, %s : f32[4, 4]
        %wf = graph.cast %w to f32 : f32[4, 4]
        %b = graph.mul %wf, %t : f32[4, 4]
        %y = graph.matmul %a, %b : f32[4, 4]

    becomes

        %xi = graph.cast %x to i32 : i32[4, 4]
        %wi = graph.cast %w to i32 : i32[4, 4]
        %sums = graph.matmul %xi, %wi : i32[4, 4]
        %real = graph.cast %sums to f32 : f32[4, 4]
        %scale = graph.mul %s, %t : f32[1, 1]
        %y = graph.mul %real, %scale : f32[4, 4]
    """

    name = "use-integer-products"
    report_name = "use-integer-products"
    rules = (integer_matmul, integer_conv)

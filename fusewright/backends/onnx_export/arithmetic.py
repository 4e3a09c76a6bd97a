"""Elementwise ops, reductions and matrix products as ONNX nodes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from xdsl.ir import SSAValue

from fusewright.backends.onnx_export.writer import GraphWriter, common_type, convert, unsupported
from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, I64, U64, DType
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph import elementwise, folding
from fusewright.dialects.graph.packed import DequantizeOp
from fusewright.dialects.graph.reductions import MatMulOp, ReduceOp
from fusewright.dialects.graph.sequential import DeterminantOp, FftOp, ScanOp
from fusewright.dialects.graph.values import is_constant

_REDUCTIONS = {"add": "ReduceSum", "mul": "ReduceProd", "max": "ReduceMax", "min": "ReduceMin"}


def _rem(g: GraphWriter, dtype: DType, a: str, b: str) -> str:
    if dtypes.is_float(dtype):
        return g.node("Mod", a, b, fmod=1)
    return g.node("Sub", a, g.node("Mul", g.node("Div", a, b), b))


def _mod(g: GraphWriter, dtype: DType, a: str, b: str) -> str:
    if not dtypes.is_float(dtype):
        return g.node("Mod", a, b)
    rest = _rem(g, dtype, a, b)
    opposed = g.node("Less", g.node("Mul", rest, g.node("Sign", b)), g.constant(0, dtype))
    return g.node("Where", opposed, g.node("Add", rest, b), rest)


def _shift(g: GraphWriter, dtype: DType, a: str, b: str, direction: str) -> str:
    moved = g.node("BitShift", g.cast(a, dtype, U64), g.cast(b, dtype, U64), direction=direction)
    return g.cast(moved, U64, dtype)


def _shift_right(g: GraphWriter, dtype: DType, a: str, b: str) -> str:
    if dtype == U64:
        return _shift(g, dtype, a, b, "RIGHT")
    # ONNX shifts zeros in, so a negative number is inverted before and after.
    sign = g.node("Neg", g.cast(g.node("Less", a, g.constant(0, dtype)), BOOL, dtype))
    return g.node("BitwiseXor", _shift(g, dtype, g.node("BitwiseXor", a, sign), b, "RIGHT"), sign)


def _near_zero(g: GraphWriter, dtype: DType, x: str, plain: str, moved: str) -> str:
    """`plain` is a function of slope 1 at zero, taken at `moved`, which is x after rounding.

    Scaling it by x / moved gives back the digits that the rounding lost, as Kahan showed.
    """
    vanished = g.node("Equal", moved, g.constant(0, dtype))
    mended = g.node("Where", vanished, x, g.node("Mul", plain, g.node("Div", x, moved)))
    is_small = g.node("Less", g.node("Abs", x), g.constant(1, dtype))
    return g.node("Where", is_small, mended, plain)


def _log1p(g: GraphWriter, dtype: DType, x: str) -> str:
    total = g.node("Add", x, one := g.constant(1, dtype))
    return _near_zero(g, dtype, x, g.node("Log", total), g.node("Sub", total, one))


def _expm1(g: GraphWriter, dtype: DType, x: str) -> str:
    power = g.node("Exp", x)
    return _near_zero(g, dtype, x, g.node("Sub", power, g.constant(1, dtype)), g.node("Log", power))


_COMPOSED: dict[str, Callable[..., str]] = {
    "rem": _rem,
    "mod": _mod,
    "shift_left": lambda g, dtype, a, b: _shift(g, dtype, a, b, "LEFT"),
    "shift_right": _shift_right,
    "trunc": lambda g, _, x: g.node("Mul", g.node("Sign", x), g.node("Floor", g.node("Abs", x))),
    "log1p": _log1p,
    "expm1": _expm1,
}


@convert.register
def _elementwise(op: elementwise.ElementwiseOp, g: GraphWriter) -> str:
    name, result = op.name.removeprefix("graph."), op.result.type.dtype
    if name in ("and", "or", "xor", "not"):
        prefix = "" if result == BOOL else "Bitwise"
        return g.node(prefix + name.title(), *(g[x] for x in op.operands))
    wide = common_type(op.operands[0])
    operands = [g.as_type(x, wide) for x in op.operands]
    if op.ONNX and name in ("equal", "less", "less_equal"):
        return g.node(op.ONNX, *operands)
    if name == "relu" and not dtypes.is_float(wide):
        made = g.node("Max", *operands, g.constant(0, wide))
    elif op.ONNX:
        made = g.node(op.ONNX, *operands)
    elif name in _COMPOSED:
        made = _COMPOSED[name](g, wide, *operands)
    else:
        raise unsupported(op)
    return g.cast(made, wide, result)


@convert.register
def _cast(op: elementwise.CastOp, g: GraphWriter) -> str:
    return g.as_type(op.input, op.to.data)


@convert.register
def _bitcast(op: elementwise.BitcastOp, g: GraphWriter) -> str:
    if not (dtypes.is_integer(op.to.data) and dtypes.is_integer(tensor_type(op.input).dtype)):
        raise unsupported(op, "reading the bits of a float")
    return g.as_type(op.input, op.to.data)


def where(g: GraphWriter, condition: str, chosen: str, other: str, like: SSAValue) -> str:
    """The two choices have the element type of `like`."""
    own, wide = tensor_type(like).dtype, common_type(like)
    wide = I64 if wide == U64 else wide
    made = g.node("Where", condition, g.cast(chosen, own, wide), g.cast(other, own, wide))
    return g.cast(made, wide, own)


@convert.register
def _select(op: elementwise.SelectOp, g: GraphWriter) -> str:
    return where(g, g[op.condition], g[op.chosen], g[op.other], op.result)


@convert.register
def _clamp(op: elementwise.ClampOp, g: GraphWriter) -> str:
    wide, bounds = common_type(op.input), op.bounds()
    made = g.as_type(op.input, wide)
    # Clip takes the largest finite number for a bound that is left out.
    for op_type, names in (("Clip", ["max", "min"]), ("Max", ["max"]), ("Min", ["min"])):
        if list(bounds) == names:
            made = g.node(op_type, made, *(g.constant(bound, wide) for bound in bounds.values()))
    return g.cast(made, wide, op.result.type.dtype)


@convert.register
def _batch_norm(op: elementwise.BatchNormOp, g: GraphWriter) -> str:
    return g.computed(op, "BatchNormalization", *op.operands, epsilon=0.0)


def _common_bits(op: ReduceOp, g: GraphWriter) -> str:
    """ONNX has no such reduction, so the slices along each axis are joined one by one."""
    made, shape = g[op.input], tensor_type(op.input).shape
    for axis in op.axes.numbers:
        if not isinstance(size := shape[axis], int) or not size:
            raise unsupported(op, f"`and` over a size of {size}")
        parts = [g.node("Gather", made, g.vector([n]), axis=axis) for n in range(size)]
        made = reduce(partial(g.node, "BitwiseAnd"), parts)
    return made


@convert.register
def _reduce(op: ReduceOp, g: GraphWriter) -> str:
    if not op.axes.data:
        return g[op.input]
    if op.kind.data == "and":
        return _common_bits(op, g)
    return g.computed(op, _REDUCTIONS[op.kind.data], op.input, g.vector(op.axes.data))


@convert.register
def _matmul(op: MatMulOp, g: GraphWriter) -> str:
    return g.computed(op, "MatMul", *op.operands)


@convert.register
def _scan(op: ScanOp, g: GraphWriter) -> str:
    if op.kind.data != "add":
        raise unsupported(op, f"a running {op.kind.data}")
    return g.computed(op, "CumSum", op.input, g.index(1))


@convert.register
def _determinant(op: DeterminantOp, g: GraphWriter) -> str:
    return g.node("Det", g[op.input])


@convert.register
def _fft(op: FftOp, g: GraphWriter) -> str:
    """ONNX has the parts last, and the samples before them."""
    made = g.node("DFT", g.node("Transpose", g[op.input], perm=[0, 3, 2, 1]), axis=2)
    return g.node("Transpose", made, perm=[0, 3, 2, 1])


@convert.register
def _dequantize(op: DequantizeOp, g: GraphWriter) -> str:
    """The standard domain of our opset has no blocks, so the weights are written as floats."""
    if not all(map(is_constant, op.operands)):
        raise unsupported(op)
    return g.node("Identity", g.constant(folding.fold_to_array(op), F32, "weight"))

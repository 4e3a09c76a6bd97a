"""Elementwise ops. Each is a function from scalar terms to a scalar term."""

from __future__ import annotations

import inspect
from abc import ABC
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, var_operand_def

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, Array, DType
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import DTypeAttr, NumbersAttr, TensorType, tensor_type
from fusewright.dialects.base import require
from fusewright.dialects.graph.indexed import (
    IndexedOp,
    broadcast_element,
    broadcast_shape,
    element_of,
    require_one_dtype,
)
from fusewright.terms import term as T
from fusewright.terms.term import Term

# The element types that an op takes, by the words that its error uses.
_KINDS: dict[str, Callable[[DType], bool]] = {
    "floats": dtypes.is_float,
    "integers": dtypes.is_integer,
    "numbers": lambda dtype: dtype != BOOL,
    "integers or booleans": lambda dtype: not dtypes.is_float(dtype),
    "anything": lambda dtype: True,
}


class ElementwiseOp(IndexedOp, ABC):
    """Operands have one element type and broadcast. Halves are computed in f32."""

    inputs = var_operand_def(TensorType)
    FUNCTION: ClassVar[Callable[..., Term]]
    ARITY: ClassVar[int]
    TAKES: ClassVar[str]
    COMMUTES: ClassVar[bool]
    ONNX: ClassVar[str | None]

    def infer(self) -> TensorType:
        count = len(self.operands)
        require(count == self.ARITY, f"expected {self.ARITY} operands, found {count}")
        require_one_dtype(self.operands)
        types = [tensor_type(value) for value in self.operands]
        found = dtypes.NAME[types[0].dtype]
        require(_KINDS[self.TAKES](types[0].dtype), f"expected {self.TAKES}, found {found}")
        shape = broadcast_shape([kind.shape for kind in types])
        return TensorType.of(self.element((0,) * len(shape)).dtype, shape)

    def element(self, at: Shape) -> Term:
        args = [broadcast_element(value, at) for value in self.operands]
        value = type(self).FUNCTION(*(arg.widened() for arg in args))
        return value.to(args[0].dtype) if dtypes.is_float(value.dtype) else value


def define(
    name: str,
    function: Callable[..., Term],
    takes: str = "floats",
    commutes: bool = False,
    *,
    doc: str | None = None,
    onnx: str | None = None,
) -> type[ElementwiseOp]:
    """An op class for a scalar function. `name` includes the dialect.

    `doc` describes the op; by default the function's docstring does. `onnx` names the ONNX op that
    has the same meaning, if there is one. The ONNX reader and writer then need no code for it.
    """
    constants = {
        "FUNCTION": staticmethod(function),
        "ARITY": len(inspect.signature(function).parameters),
        "TAKES": takes,
        "COMMUTES": commutes,
        "ONNX": onnx,
    }
    fields = {
        "name": name,
        "__doc__": doc or (inspect.getdoc(function) if inspect.isfunction(function) else None),
        "__annotations__": dict.fromkeys(constants, ClassVar[Any]),
        **constants,
    }
    class_name = name.partition(".")[2].title().replace("_", "") + "Op"
    return irdl_op_definition(type(class_name, (ElementwiseOp,), fields))


def _divisor(b: Term) -> Term:
    if dtypes.is_float(b.dtype):
        return b
    return T.checked(b.differs(0), b, 1, "integer division by zero")


def _rem(a: Term, b: Term) -> Term:
    """The remainder with the sign of the dividend."""
    return T.arithmetic("rem", a, _divisor(b))


def _mod(a: Term, b: Term) -> Term:
    """The remainder with the sign of the divisor."""
    rest = _rem(a, b)
    result = T.select(rest.differs(0) & ((rest < 0) ^ (b < 0)), rest + b, rest)
    return T.apply("math.copysign", result, b) if dtypes.is_float(b.dtype) else result


def _abs(x: Term) -> Term:
    """The magnitude."""
    return T.apply("math.absf", x) if dtypes.is_float(x.dtype) else T.select(x < 0, -x, x)


def _pow(a: Term, b: Term) -> Term:
    """a to the power of b."""
    return T.apply("math.powf" if dtypes.is_float(a.dtype) else "math.ipowi", a, b)


def _div(a: Term, b: Term) -> Term:
    """a / b. Integers round toward zero, and a divisor of 0 ends the run with an error."""
    return a / _divisor(b)


def _relu(x: Term) -> Term:
    """max(x, 0), or NaN."""
    return T.maximum(x, 0)


def _sigmoid(x: Term) -> Term:
    """1 / (1 + exp(-x))."""
    return 1 / (1 + T.apply("math.exp", -x))


def _shift_left(a: Term, b: Term) -> Term:
    """a << b."""
    return T.apply("arith.shli", a, b)


def _shift_right(a: Term, b: Term) -> Term:
    """a >> b. Signed integers keep their sign."""
    return T.apply("arith.shrui" if a.dtype.kind == "u" else "arith.shrsi", a, b)


def _math(name: str, onnx: str | None = None) -> type[ElementwiseOp]:
    """The op for a function of one float that the `math` dialect has."""
    scalar = f"math.{name}"
    return define(f"graph.{name}", lambda x: T.apply(scalar, x), doc=f"`{scalar}`.", onnx=onnx)


_commuting = partial(define, commutes=True)
_BITS = "integers or booleans"
# The functions that have the same name in `math` and in ONNX.
_MATH = "Sqrt Exp Log Tanh Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Floor Ceil"

BY_NAME: dict[str, type[ElementwiseOp]] = {
    op.name.removeprefix("graph."): op
    for op in (
        _commuting("graph.add", lambda a, b: a + b, "numbers", doc="a + b.", onnx="Add"),
        define("graph.sub", lambda a, b: a - b, "numbers", doc="a - b.", onnx="Sub"),
        _commuting("graph.mul", lambda a, b: a * b, "numbers", doc="a * b.", onnx="Mul"),
        define("graph.div", _div, "numbers", onnx="Div"),
        define("graph.rem", _rem, "numbers"),
        define("graph.mod", _mod, "numbers"),
        define("graph.pow", _pow, "numbers", onnx="Pow"),
        _commuting("graph.max", T.maximum, "anything", doc="The larger, or NaN.", onnx="Max"),
        _commuting("graph.min", T.minimum, "anything", doc="The smaller, or NaN.", onnx="Min"),
        define("graph.neg", lambda x: -x, "numbers", doc="-x.", onnx="Neg"),
        define("graph.abs", _abs, "numbers", onnx="Abs"),
        define("graph.relu", _relu, "numbers", onnx="Relu"),
        define("graph.sigmoid", _sigmoid, onnx="Sigmoid"),
        _commuting("graph.equal", Term.equals, "anything", doc="a == b.", onnx="Equal"),
        define("graph.less", lambda a, b: a < b, "numbers", doc="a < b.", onnx="Less"),
        define(
            "graph.less_equal", lambda a, b: a <= b, "numbers", doc="a <= b.", onnx="LessOrEqual"
        ),
        _commuting("graph.and", lambda a, b: a & b, _BITS, doc="a & b.", onnx="And"),
        _commuting("graph.or", lambda a, b: a | b, _BITS, doc="a | b.", onnx="Or"),
        _commuting("graph.xor", lambda a, b: a ^ b, _BITS, doc="a ^ b.", onnx="Xor"),
        define("graph.not", lambda x: ~x, _BITS, doc="~x.", onnx="Not"),
        define("graph.shift_left", _shift_left, "integers"),
        define("graph.shift_right", _shift_right, "integers"),
        *(_math(name.lower(), onnx=name) for name in _MATH.split()),
        _math("roundeven", onnx="Round"),
        *map(_math, ("trunc", "log1p", "expm1")),
    )
}


@irdl_op_definition
class CastOp(IndexedOp):
    """Converts each element. Floats become integers by rounding toward zero."""

    name = "graph.cast"
    input = operand_def(TensorType)
    to = prop_def(DTypeAttr)

    def infer(self) -> TensorType:
        return TensorType.of(self.to.data, tensor_type(self.input).shape)

    def element(self, at: Shape) -> Term:
        return element_of(self.input, at).to(self.to.data)


@irdl_op_definition
class BitcastOp(IndexedOp):
    """Reads each element's bits as another type of the same width."""

    name = "graph.bitcast"
    input = operand_def(TensorType)
    to = prop_def(DTypeAttr)

    def infer(self) -> TensorType:
        kind, to = tensor_type(self.input), self.to.data
        fits = kind.dtype.itemsize == to.itemsize and BOOL not in (kind.dtype, to)
        require(fits, f"expected numbers as wide as {dtypes.NAME[to]}, found {kind.spell()}")
        return TensorType.of(to, kind.shape)

    def element(self, at: Shape) -> Term:
        x, to = element_of(self.input, at), self.to.data
        if dtypes.is_integer(x.dtype) and dtypes.is_integer(to):
            return x.to(to)
        return T.bitcast(x, to)


@irdl_op_definition
class SelectOp(IndexedOp):
    """Takes the second operand where the first is true, and the third elsewhere."""

    name = "graph.select"
    condition = operand_def(TensorType)
    chosen = operand_def(TensorType)
    other = operand_def(TensorType)

    def infer(self) -> TensorType:
        types = [tensor_type(value) for value in self.operands]
        require(types[0].dtype == BOOL, f"expected a bool condition, found {types[0].spell()}")
        require_one_dtype(self.operands[1:])
        return TensorType.of(types[1].dtype, broadcast_shape([kind.shape for kind in types]))

    def element(self, at: Shape) -> Term:
        return T.select(*(broadcast_element(value, at) for value in self.operands))


@irdl_op_definition
class ClampOp(IndexedOp):
    """min(max(x, low), high), where either bound may be absent. NaN is passed on."""

    name = "graph.clamp"
    input = operand_def(TensorType)
    low = opt_prop_def(NumbersAttr)
    high = opt_prop_def(NumbersAttr)

    def bounds(self) -> dict[str, Array]:
        """The bounds that it has, in order, by the operation that applies each."""
        dtype = tensor_type(self.input).dtype
        given = {"max": self.low, "min": self.high}
        return {name: x.array(dtype).reshape(()) for name, x in given.items() if x is not None}

    def infer(self) -> TensorType:
        kind = tensor_type(self.input)
        given = [bound for bound in (self.low, self.high) if bound is not None]
        fits = all(len(bound.data) == 1 and bound.fits(kind.dtype) for bound in given)
        require(fits, f"expected one {dtypes.NAME[kind.dtype]} value for each bound")
        return kind

    def element(self, at: Shape) -> Term:
        x = element_of(self.input, at)
        value = x.widened()
        for name, bound in self.bounds().items():
            value = T.arithmetic(name, value, T.constant(bound, x.dtype).widened())
        return value.to(x.dtype)


@irdl_op_definition
class BatchNormOp(IndexedOp):
    """(x - mean) * scale / sqrt(variance) + bias along axis 1. The variance includes epsilon."""

    name = "graph.batch_norm"
    input = operand_def(TensorType)
    scale = operand_def(TensorType)
    bias = operand_def(TensorType)
    mean = operand_def(TensorType)
    variance = operand_def(TensorType)

    def infer(self) -> TensorType:
        kind, *parameters = (tensor_type(value) for value in self.operands)
        require(dtypes.is_float(kind.dtype), f"expected floats, found {kind.spell()}")
        require(len(kind.shape) >= 2, f"expected a channel axis, found {kind.spell()}")
        for parameter in parameters:
            fits = parameter.shape == kind.shape[1:2]
            require(fits, f"expected {kind.shape[1]} channels, found {parameter.spell()}")
        return kind

    def element(self, at: Shape) -> Term:
        x = element_of(self.input, at)
        scale, bias, mean, variance = (
            element_of(value, at[1:2]).to(dtypes.arithmetic(x.dtype)) for value in self.operands[1:]
        )
        return ((x.widened() - mean) * (scale / T.apply("math.sqrt", variance)) + bias).to(x.dtype)


OPS: list[type[IndexedOp]] = [*BY_NAME.values(), CastOp, BitcastOp, SelectOp, ClampOp, BatchNormOp]

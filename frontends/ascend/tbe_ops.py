"""The forward ops of TBE JSON, composed from the graph dialect."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fusewright.core import dtypes
from fusewright.core.dtypes import DType
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.ascend.elementwise import ELEMENTWISE
from fusewright.frontends.compositions.arithmetic import leaky_relu
from fusewright.frontends.compositions.movement import transposed_back
from fusewright.frontends.compositions.reductions import moments
from fusewright.frontends.compositions.windows import Geometry, convolved

Json = Mapping[str, Any]
_REQUIRED: Any = object()
_DTYPES = {dtype.name: dtype for dtype in dtypes.NAME} | {"float": dtypes.F32}


def dtype_of(descriptor: Json) -> DType:
    name = descriptor.get("data_type") or descriptor["dtype"]
    if name not in _DTYPES:
        raise UnsupportedError(f"the element type {name!r} is not supported")
    return _DTYPES[name]


def nchw_axes(descriptor: Json) -> list[int]:
    """Where N, C, H and W are among the four axes of a descriptor's original shape."""
    order = descriptor.get("ori_format", "")
    return [order.index(a) for a in "NCHW"] if sorted(order) == sorted("NCHW") else [0, 1, 2, 3]


@dataclass(frozen=True)
class TbeOp:
    """An entry of `op_list`, and its operands. An absent one is None."""

    entry: Json
    operands: Sequence[Tensor | None]

    def __getitem__(self, place: int) -> Tensor:
        operand = self.optional(place)
        require(operand is not None, f"operand {place + 1} is missing")
        assert operand is not None
        return operand

    def optional(self, place: int) -> Tensor | None:
        return self.operands[place] if place < len(self.operands) else None

    def attr(self, names: str, default: Any = _REQUIRED) -> Any:
        """The attribute with any of some names, since producers spell them differently."""
        for attribute in self.entry.get("attrs") or ():
            if attribute["name"] in names.split() and attribute.get("valid", True):
                return attribute["value"]
        require(default is not _REQUIRED, f"the attribute {names.split()[0]!r} is missing")
        return default

    def require_default(self, **defaults: Any) -> None:
        for name, default in defaults.items():
            if (value := self.attr(name, default)) != default:
                raise UnsupportedError(f"{name} must be {default}, found {value}")

    def axes(self, default: Any = _REQUIRED) -> list[int]:
        if self.optional(1):
            raise UnsupportedError("the axes must be an attribute, and not an operand")
        axes = self.attr("axis axes", default)
        return (axes if isinstance(axes, list) else [axes]) or [*range(self[0].rank)]


def _elementwise(op: TbeOp) -> Tensor:
    # Exp and Log can take another base, and scale and shift their operand.
    op.require_default(base=-1, scale=1, shift=0)
    return ELEMENTWISE[op.entry["type"]](*(x for x in op.operands if x is not None))


def _bias_add(op: TbeOp) -> Tensor:
    x = op[0]
    first = op.attr("format data_format", op.entry["input_desc"][0].get("ori_format")) != "NHWC"
    return x + op[1].reshape((op[1].size, *[1] * (x.rank - 2 if first else 0)))


def _reduce(kind: str, op: TbeOp) -> Tensor:
    axes = op.axes([])
    result = op[0].mean(axes) if kind == "mean" else op[0].widened().reduce(kind, axes)
    return result if op.attr("keep_dims keepdims", False) else result.squeeze(*axes)


def _softmax(op: TbeOp) -> Tensor:
    x, axes = op[0].widened(), op.axes(-1)
    shifted = x - x.reduce("max", axes)
    powers = shifted.apply("exp")
    total = powers.reduce("add", axes)
    return shifted - total.apply("log") if op.entry["type"].startswith("Log") else powers / total


def _layer_norm(op: TbeOp) -> list[Tensor]:
    x = op[0].widened()
    axes = range(x.axis(op.attr("begin_norm_axis", 0)), x.rank)
    centred, mean, variance = moments(x, axes)
    normal = centred / (variance + op.attr("epsilon", 1e-7)).apply("sqrt")
    return [normal * op[1].widened() + op[2].widened(), mean, variance]


def _accumulated(op: TbeOp, place: int) -> Tensor:
    """An operand of a product, in the type of the sum where that is wider."""
    x, result = op[place], dtype_of(op.entry["output_desc"][0])
    return x.to(result) if result.itemsize > x.dtype.itemsize else x


def _matmul(op: TbeOp) -> Tensor:
    op.require_default(offset_x=0)
    flags = ("transpose_x1 transpose_a adj_x1 trans_a", "transpose_x2 transpose_b adj_x2 trans_b")
    a, b = (
        _accumulated(op, place).move_axis(-1, -2 if op.attr(names, False) else -1)
        for place, names in enumerate(flags)
    )
    return a @ b + op[2].to(a.dtype) if op.optional(2) else a @ b


def _conv2d(op: TbeOp) -> Tensor:
    op.require_default(offset_x=0)
    if op.optional(3):
        raise UnsupportedError("a weight offset is not supported")
    axes, filter_axes = map(nchw_axes, op.entry["input_desc"][:2])
    x, w = _accumulated(op, 0).transpose(axes), _accumulated(op, 1).transpose(filter_axes)
    strides, dilations = (
        [steps[axis] for axis in axes[2:]] if len(steps) == 4 else steps
        for steps in (op.attr("stride strides"), op.attr("dilation dilations", [1, 1]))
    )
    top, bottom, left, right = op.attr("pad_list pads", [0] * 4)
    require(min(top, bottom, left, right) >= 0, "expected pads that are not negative")
    geometry = Geometry(w.shape[2:], strides, dilations, (top, left, bottom, right))
    bias = op[2].to(x.dtype) if op.optional(2) else None
    result = convolved(x, w, bias, op.attr("groups group", 1), geometry)
    return transposed_back(result, axes)


_REDUCTIONS = {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min", "Mean": "mean"}

# The importer casts each result to the type of its descriptor.
CONVERTERS: dict[str, Callable[[TbeOp], Tensor | list[Tensor]]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **{
        f"Reduce{name}{suffix}": partial(_reduce, kind)
        for name, kind in _REDUCTIONS.items()
        for suffix in ("", "D")
    },
    **dict.fromkeys(("Softmax", "SoftmaxV2", "LogSoftmax", "LogSoftmaxV2"), _softmax),
    **dict.fromkeys(("MatMul", "MatMulV2", "BatchMatMul", "BatchMatMulV2"), _matmul),
    **dict.fromkeys(("Cast", "TransData"), lambda op: op[0]),
    "Adds": lambda op: op[0] + op.attr("value"),
    "Muls": lambda op: op[0] * op.attr("value"),
    "BiasAdd": _bias_add,
    "Conv2D": _conv2d,
    "LayerNorm": _layer_norm,
    "LeakyRelu": lambda op: leaky_relu(op[0], op.attr("negative_slope alpha", 0.0)),
}

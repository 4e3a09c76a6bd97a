"""Reductions, and the row-wise ops that are composed from them."""

from __future__ import annotations

import math
from collections.abc import Callable

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects.graph.builder import Axes, Tensor
from fusewright.dialects.graph.elementwise import BY_NAME
from fusewright.dialects.graph.reductions import ReduceOp
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.reductions import (
    arg_extreme,
    log_of_powers,
    log_softmax,
    softmax,
)
from fusewright.frontends.onnx import axes as fed
from fusewright.frontends.onnx.node import OnnxNode, converts


def _sum_square(x: Tensor, axes: Axes) -> Tensor:
    return (x * x).reduce("add", axes)


def _mean(x: Tensor, axes: Axes) -> Tensor:
    """The sum of narrow integers may overflow their type, though their mean cannot."""
    wide = x.to(dtypes.I64) if x.dtype in (dtypes.I32, dtypes.U32) else x.widened()
    total = wide.reduce("add", axes)
    count = sym.product(size for size, left in zip(x.shape, total.shape) if size != left)
    return total / x.builder.scalar(sym.maximum(count, 1), wide.dtype)  # That of nothing is 0.


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    largest = x.reduce("max", axes)
    shift = largest.where(largest.apply("abs") < math.inf, 0)
    return (x - shift).apply("exp").reduce("add", axes).apply("log") + shift


_REDUCTIONS: dict[str, Callable[[Tensor, Axes], Tensor]] = {
    "ReduceSum": lambda x, axes: x.reduce("add", axes),
    "ReduceProd": lambda x, axes: x.reduce("mul", axes),
    "ReduceMax": lambda x, axes: x.reduce("max", axes),
    "ReduceMin": lambda x, axes: x.reduce("min", axes),
    "ReduceMean": _mean,
    "ReduceL1": lambda x, axes: x.apply("abs").reduce("add", axes),
    "ReduceL2": lambda x, axes: _sum_square(as_float(x), axes).apply("sqrt"),
    "ReduceSumSquare": lambda x, axes: _sum_square(x.widened(), axes),
    "ReduceLogSum": lambda x, axes: as_float(x).reduce("add", axes).apply("log"),
    "ReduceLogSumExp": lambda x, axes: _log_sum_exp(as_float(x), axes),
}


@converts(*_REDUCTIONS)
def reduce(node: OnnxNode) -> Tensor:
    x, fold, keeps = node[0], _REDUCTIONS[node.proto.op_type], node.attr("keepdims", 1)
    if fed.is_fed(node.optional(1)):
        folded = fold(fed.separate(x, node[1]), range(x.rank, 2 * x.rank))
        result = folded.reshape(folded.shape[: x.rank]).to(x.dtype)
        return result if keeps else fed.squeeze(result, node[1])
    listed = node.optional(1)
    axes = () if listed and listed.size == 0 else node.numbers("axes", 1, [])
    # The dialect's list names no axis twice.
    given = node.lists(1) if 0 < len(axes) == len(set(map(x.axis, axes))) else []
    if not axes and not node.attr("noop_with_empty_axes", 0):
        axes = tuple(range(x.rank))
    result = fold(x, given[0] if given else axes).to(x.dtype)
    return result if keeps else result.squeeze(*axes)


@converts("ArgMax", "ArgMin")
def arg_reduce(node: OnnxNode) -> Tensor:
    x = node[0]
    axis = x.axis(node.attr("axis", 0))
    kind, last = node.proto.op_type.removeprefix("Arg").lower(), node.attr("select_last_index", 0)
    result = arg_extreme(x, kind, axis, last)
    node.b.check([x.shape[axis] * result.size - result.size], f"axis {axis} of {x} is empty")
    return result if node.attr("keepdims", 1) else result.squeeze(axis)


def _row_axes(node: OnnxNode) -> range:
    """Before opset 13, a row is every axis from `axis` on."""
    axis = node[0].axis(node.attr("axis", -1 if node.opset >= 13 else 1))
    return range(axis, axis + 1 if node.opset >= 13 else node[0].rank)


@converts("Softmax")
def softmax_(node: OnnxNode) -> Tensor:
    return softmax(node[0].widened(), _row_axes(node)).to(node[0].dtype)


@converts("LogSoftmax")
def log_softmax_(node: OnnxNode) -> Tensor:
    return log_softmax(node[0].widened(), _row_axes(node)).to(node[0].dtype)


@converts("Log")
def log(node: OnnxNode) -> Tensor:
    """The Log of a spelled-out LogSoftmax is as exact as that op's."""
    x = node[0]
    if (
        isinstance(total := x.value.owner, ReduceOp)
        and isinstance(powers := total.input.owner, BY_NAME["exp"])
        and isinstance(shifted := powers.operands[0].owner, BY_NAME["sub"])
        and isinstance(largest := shifted.operands[1].owner, ReduceOp)
        and (total.kind.data, largest.kind.data) == ("add", "max")
        and (largest.input, largest.axes) == (shifted.operands[0], total.axes)
    ):
        rows = node.b.tensor(shifted.result).widened()
        return log_of_powers(rows, total.axes.numbers).to(x.dtype)
    return x.apply("log")


@converts("Hardmax")
def hardmax(node: OnnxNode) -> Tensor:
    x, axes = node[0], _row_axes(node)
    length = sym.product(x.shape[axes.start : axes.stop])
    rows = x.reshape((*x.shape[: axes.start], length, *x.shape[axes.stop :]))
    is_first = node.b.positions(rows.shape, axes.start).equals(arg_extreme(rows, "max", axes.start))
    return is_first.to(x.dtype).reshape(x.shape)

"""Ops that make a tensor from attributes, sizes and positions."""

from __future__ import annotations

import math

import numpy as np

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, U64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.frontends.onnx.attributes import dtype_attr
from fusewright.frontends.onnx.node import OnnxNode, converts


@converts("Constant")
def constant(node: OnnxNode) -> Tensor:
    kinds = {"value": None, "sparse_value": None, "value_float": dtypes.F32, "value_int": I64}
    names = [attribute.name for attribute in node.proto.attribute]
    if len(names) != 1 or names[0].removesuffix("s") not in kinds:
        raise UnsupportedError(f"a constant given as {names} is not supported")
    dtype = kinds[names[0].removesuffix("s")]
    return node.b.constant(node.attr(names[0]), dtype, node.proto.output[0])


@converts("ConstantOfShape")
def constant_of_shape(node: OnnxNode) -> Tensor:
    value = node.b.constant(node.attr("value", np.float32(0))).reshape(())
    return value.broadcast(node.b.extents(node[0]))


def _whole(x: Tensor) -> Index | None:
    """A scalar as an expression, if it is a whole number that needs no run."""
    if isinstance(op := x.value.owner, CastOp) and x.dtype in (dtypes.F32, dtypes.F64):
        source = x.builder.tensor(op.input)
        return None if dtypes.is_float(source.dtype) else _whole(source)
    if (array := x.array) is not None and dtypes.is_float(x.dtype):
        return int(array.item()) if float(array.item()).is_integer() else None
    return x.known[0] if x.known else None


def _range_length(start: Tensor, limit: Tensor, delta: Tensor) -> Index:
    b = start.builder
    first, last, step = map(_whole, (start, limit, delta))
    if first is not None and last is not None and isinstance(step, int) and step:
        span = last - first if step > 0 else first - last
        return sym.ceil_div(ranges.simplify(sym.maximum(span, 0), {}), abs(step))
    b.check_all(~delta.equals(0), "delta is 0")
    if dtypes.is_float(delta.dtype):
        start, limit, delta = (x.to(dtypes.F64) for x in (start, limit, delta))
        count = ((limit - start) / delta).apply("ceil")
        b.check_all(count < math.inf, "its start, limit and delta give no finite length")
        return b.indices(count.clip(0, LARGEST_SIZE).to(I64), signed=False)[0]
    # Without a sign, no distance between two integers overflows.
    low, high = start.where(delta > 0, limit), limit.where(delta > 0, start)
    distance, stride = high.to(U64) - low.to(U64), delta.to(I64).apply("abs").to(U64)
    count = ((distance - 1) / stride.maximum(1) + 1).where(low < high, 0)
    return b.indices(count.minimum(LARGEST_SIZE), signed=False)[0]


@converts("Range")
def range_(node: OnnxNode) -> Tensor:
    start, limit, delta = (node[place].reshape(()).widened() for place in range(3))
    values = node.b.iota(_range_length(start, limit, delta)).to(start.dtype)
    values = values if _whole(delta) == 1 else values * delta
    return (values if _whole(start) == 0 else values + start).to(node[0].dtype)


def _diagonals(x: Tensor) -> Tensor:
    """Which diagonal each element of a matrix lies on: its column less its row."""
    require(x.rank >= 2, f"expected matrices, found {x}")
    return x.builder.iota(x.shape[-1]) - x.builder.iota(x.shape[-2]).along(0, 2)


@converts("EyeLike")
def eye_like(node: OnnxNode) -> Tensor:
    require(node[0].rank == 2, f"expected a matrix, found {node[0]}")
    ones = _diagonals(node[0]).equals(node.attr("k", 0))
    return ones.to(dtype_attr(node, "dtype", node[0].dtype))


@converts("Trilu")
def trilu(node: OnnxNode) -> Tensor:
    diagonals, k = _diagonals(node[0]), node[1].reshape(()) if node.optional(1) else 0
    return node[0].where(diagonals >= k if node.attr("upper", 1) else diagonals <= k, 0)


@converts("OneHot")
def one_hot(node: OnnxNode) -> Tensor:
    axis, values = node.attr("axis", -1), node[2].reshape((2,))
    (depth,) = node.b.extents(node[1].reshape(()).to(I64))
    hot = node[0].to(I64).unsqueeze(axis)
    hot = (hot + node.b.scalar(depth)).where(hot < 0, hot)
    is_on = hot.equals(node.b.iota(depth).along(axis, hot.rank))
    return values.narrow(0, 1, 1).where(is_on, values.narrow(0, 0, 1))

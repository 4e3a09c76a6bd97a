"""Ops that make a tensor from numbers, and those that copy or cast one."""

from __future__ import annotations

from typing import Any

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F64, I64, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Expr, Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.torch.call import Scalar, TorchCall, converts


@converts("alias clone detach lift_fresh lift_fresh_copy _to_copy")
def same(call: TorchCall, x: Tensor) -> Tensor:
    return x


@converts("convert_element_type", "prims")
def cast(call: TorchCall, x: Tensor, dtype: DType) -> Tensor:
    return x


@converts("view.dtype")
def bitcast(call: TorchCall, x: Tensor, dtype: DType) -> Tensor:
    if x.dtype.itemsize != dtype.itemsize:
        raise UnsupportedError(f"{x.dtype} and {dtype} differ in width")
    x = x.to(dtypes.U8) if x.dtype == dtypes.BOOL else x
    return x if dtype in (x.dtype, dtypes.BOOL) else x.bitcast(dtype)


@converts("copy fill.Scalar fill.Tensor full_like")
def fill(call: TorchCall, x: Tensor, value: Scalar, non_blocking: bool = False) -> Tensor:
    return spread(call.tensor(value), x.shape)


def spread(x: Tensor, shape: tuple[Index, ...]) -> Tensor:
    """`x` broadcast to a shape, which may lack some of its leading axes of size 1."""
    return x.reshape(x.shape[max(x.rank - len(shape), 0) :]).broadcast(shape)


@converts("full")
def full(call: TorchCall, shape: list[Index], value: Scalar) -> Tensor:
    return call.tensor(value).broadcast(tuple(shape))


@converts("empty.memory_format empty_strided empty_permuted")
def empty(call: TorchCall, shape: list[Index], *layout: Any) -> Tensor:
    return call.tensor(0).broadcast(tuple(shape))


@converts("scalar_tensor")
def scalar(call: TorchCall, value: Scalar) -> Tensor:
    return call.tensor(value)


@converts("arange.start_step")
def arange(call: TorchCall, start: Scalar, end: Scalar, step: Scalar) -> Tensor:
    if (count := call.sizes[0]) is None:
        if isinstance(start, int | Expr) and isinstance(end, int | Expr) and isinstance(step, int):
            count = sym.maximum(
                sym.ceil_div(end - start if step > 0 else start - end, abs(step)), 0
            )
        else:
            first, last, stride = (call.tensor(x, F64) for x in (start, end, step))
            (count,) = call.b.extents(((last - first) / stride).apply("ceil").to(I64))
    is_whole = all(isinstance(x, int | Expr) for x in (start, step))
    dtype = I64 if is_whole or not dtypes.is_float(call.dtype) else F64
    values = call.b.iota(count).to(dtype)
    values = values if step == 1 else values * call.tensor(step, dtype)
    return values if start == 0 else values + call.tensor(start, dtype)


@converts("iota", "prims")
def iota(call: TorchCall, length: Index, start: Index, step: Index, **others: Any) -> Tensor:
    return call.b.iota(length) * call.b.scalar(step) + call.b.scalar(start)

"""Matrix products."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.node import OnnxNode, converts


@converts("MatMul")
def matmul(node: OnnxNode) -> Tensor:
    return node[0] @ node[1]


@converts("Gemm")
def gemm(node: OnnxNode) -> Tensor:
    a, b = node[0].widened(), node[1].widened()
    require(a.rank and b.rank == 2, f"expected B to be a matrix and A no scalar, found {a} and {b}")
    a = a.move_axis(-1, -2) if node.attr("transA", 0) and a.rank > 1 else a
    result = a @ (b.transpose((1, 0)) if node.attr("transB", 0) else b)
    alpha, beta = node.attr("alpha", 1.0), node.attr("beta", 1.0)
    if not dtypes.is_float(result.dtype) and not all(k >= 0 and k % 1 == 0 for k in (alpha, beta)):
        result = result.to(dtypes.F64)
    result = result if alpha == 1 else result * alpha
    if (c := node.optional(2)) and beta != 0:
        c = c.to(result.dtype)
        message = f"expected a C that broadcasts to {list(result.shape)}, found {c}"
        result = (result + (c if beta == 1 else c * beta)).conform(result.shape, message)
    return result.to(node[0].dtype)

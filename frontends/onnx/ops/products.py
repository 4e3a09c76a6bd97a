"""Matrix products, determinants and inverses."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.dialects.graph.sequential import DeterminantOp
from fusewright.frontends.compositions.reductions import arg_extreme
from fusewright.frontends.onnx.microsoft import converts_microsoft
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


def _square_matrices(x: Tensor) -> Tensor:
    """[matrices, size, size], in the type that they are computed in."""
    require(x.rank >= 2, f"expected matrices, found {x}")
    *batch, size, _ = x.shape
    x = x.widened().conform((*batch, size, size), f"expected square matrices, found {x}")
    return x.reshape((sym.product(batch), size, size))


@converts("Det")
def determinant(node: OnnxNode) -> Tensor:
    x = node[0]
    return DeterminantOp.emit(_square_matrices(x)).reshape(x.shape[:-2]).to(x.dtype)


@converts_microsoft("Inverse")
def inverse(node: OnnxNode) -> Tensor:
    """Gauss-Jordan elimination with partial pivoting, on each matrix beside the identity."""
    b, x = node.b, _square_matrices(node[0])
    if (size := x.shape[1]) == 0:
        return node[0]
    rows = b.iota(size).unsqueeze(1)

    def eliminated(step: Index, state: list[Tensor]) -> Step:
        (both,), here = state, b.scalar(step)
        best = arg_extreme(both.narrow(2, step, 1).apply("abs").where(rows >= here, -1), "max", 1)
        pivot = both.gather_elements(best.broadcast((x.shape[0], 1, 2 * size)), 1)
        pivot = pivot / pivot.narrow(2, step, 1)
        both = both.narrow(1, step, 1).where(rows.equals(best), both)
        return Step([pivot.where(rows.equals(here), both - both.narrow(2, step, 1) * pivot)])

    identity = rows.equals(b.iota(size)).to(x.dtype).broadcast(x.shape)
    (both,), _ = repeat(b, size, [b.concat([x, identity], 2)], eliminated)
    return both.narrow(2, size, size).reshape(node[0].shape).to(node[0].dtype)

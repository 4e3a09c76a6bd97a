"""Ops of ONNX Runtime's domain that exporters wrote before the standard had one, or instead."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.compositions.reductions import arg_extreme
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.microsoft import converts_microsoft, standard
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.linear_models import squared_distances


@converts_microsoft("GridSample", "Trilu", "GatherND")
def as_standard(node: OnnxNode) -> Tensor:
    return standard(node, node.proto.op_type, node.inputs, 16)


@converts_microsoft("CDist")
def distances(node: OnnxNode) -> Tensor:
    x, y = node[0], node[1]
    require(x.rank == y.rank == 2, f"expected two matrices, found {x} and {y}")
    squares = squared_distances(x, y)
    metric = choice(node, "metric", "sqeuclidean", "sqeuclidean euclidean")
    return squares.apply("sqrt") if metric == "euclidean" else squares


@converts_microsoft("Inverse")
def inverse(node: OnnxNode) -> Tensor:
    """Gauss-Jordan elimination with partial pivoting, on each matrix beside the identity."""
    b, x = node.b, node[0].widened()
    require(x.rank >= 2, f"expected matrices, found {x}")
    *batch, size, _ = x.shape
    x = x.conform((*batch, size, size), f"expected square matrices, found {x}")
    x, rows = x.reshape((sym.product(batch), size, size)), b.iota(size).unsqueeze(1)

    def eliminated(step: Index, state: list[Tensor]) -> Step:
        (both,), here = state, b.scalar(step)
        best = arg_extreme(both.narrow(2, step, 1).apply("abs").where(rows >= here, -1), "max", 1)
        pivot = both.gather_elements(best.broadcast((x.shape[0], 1, 2 * size)), 1)
        pivot = pivot / pivot.narrow(2, step, 1)
        both = both.narrow(1, step, 1).where(rows.equals(best), both)
        return Step([pivot.where(rows.equals(here), both - both.narrow(2, step, 1) * pivot)])

    identity = rows.equals(b.iota(size)).to(x.dtype).broadcast(x.shape)
    (both,), _ = (
        repeat(b, size, [b.concat([x, identity], 2)], eliminated) if size != 0 else ([x], [])
    )
    return both.narrow(2, size, size).reshape(node[0].shape).to(node[0].dtype)

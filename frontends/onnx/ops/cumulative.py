"""Running sums and products."""

from __future__ import annotations

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Shape
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import ScanOp
from fusewright.frontends.onnx.node import OnnxNode, converts


def _around(x: Tensor, axis: Tensor) -> Shape:
    """The number of elements before, along and after an axis that only the run may know."""
    b, axis = x.builder, axis.reshape(()).to(dtypes.I64)
    (number,) = b.indices(axis)
    if isinstance(number, int):
        at = x.axis(number)
        return sym.product(x.shape[:at]), x.shape[at], sym.product(x.shape[at + 1 :])
    b.check(ranges.within(number + x.rank, 2 * x.rank), f"the axis is not one of {x}")
    side = (b.iota(x.rank) - axis.apply("mod", x.rank)).maximum(-1).minimum(1)
    sizes = b.select(side.equals(b.constant([[-1], [0], [1]])), b.sizes(x.shape), 1)
    return b.indices(sizes.reduce("mul", [1]), signed=False)


@converts("CumSum", "CumProd")
def cumulative(node: OnnxNode) -> Tensor:
    kind, neutral = ("add", 0) if node.proto.op_type == "CumSum" else ("mul", 1)
    x = node[0].widened().reshape(_around(node[0], node[1]))

    def directed(x: Tensor) -> Tensor:
        return x.flipped(1) if node.attr("reverse", 0) else x

    x = directed(x)
    if node.attr("exclusive", 0):
        x = x.pad((0, 1, 0), (0, -1, 0), neutral)
    return directed(ScanOp.emit(x, kind=kind)).reshape(node[0].shape).to(node[0].dtype)

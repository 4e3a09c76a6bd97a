"""Running totals."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import ScanOp
from fusewright.frontends.compositions.scatter import scatter


def running(x: Tensor, axis: int = -1, kind: str = "add") -> Tensor:
    """The running sum, product or extreme along an axis. Each includes its own element."""
    axis = x.axis(axis)
    lines = x.reshape(map(sym.product, (x.shape[:axis], [x.shape[axis]], x.shape[axis + 1 :])))
    return ScanOp.emit(lines, kind=kind).reshape(x.shape)


def marks_passed(marks: Tensor, count: Index) -> Tensor:
    """For each place below `count`, how many marks lie at or before it.

    With the ends of consecutive groups as marks, that is the group of each place. The caller
    makes sure that the marks lie from 0 to `count`.
    """
    b = marks.builder
    zeros, ones = b.full((count + 1,), 0, I64), b.full(marks.shape, 1, I64)
    return running(scatter(zeros, [marks], ones, "add").narrow(0, 0, count))

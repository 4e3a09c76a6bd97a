"""graph -> fusion: each op that is an indexed expression becomes a kernel of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import INLINE_LIMIT, constant_array
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.graph.cleanup import remove_dead_ops
from fusewright.transforms.passes import FunctionPass


@dataclass(frozen=True)
class ConvertGraphToFusion(FunctionPass):
    """Writes each op's definition out as a kernel. Other ops stay as they are."""

    name = "convert-graph-to-fusion"
    takes, gives = "graph", "fusion"
    optional: ClassVar[bool] = False

    def run(self, function: FuncOp) -> None:
        for op in [op for op in function.walk() if isinstance(op, IndexedOp)]:
            stages = _stages(op)
            shared = set.intersection(*(set(stage.axes) for stage in stages))
            tile = [axis.name for axis in stages[-1].axes if axis in shared and axis.extent != 1]
            Rewriter.replace_op(op, KernelOp.of(stages, [stages[-1].result], tile))
        remove_dead_ops(function)


def _literal(read: T.Read) -> Term | None:
    """A read of a small constant whose elements are all the same, as that number."""
    if sym.estimate(sym.product(read.source.shape)) > INLINE_LIMIT:
        return None
    array = constant_array(read.source.key)
    if array is None or len({element.tobytes() for element in array.flat}) != 1:
        return None
    return T.select(T.holds(read.guard), T.constant(array.flat[0], array.dtype), 0)


def _stages(op: IndexedOp) -> list[Stage]:
    """A stage for each reduction that the definition goes on to use, and one for the result."""
    axes, body = op.definition()
    body = T.replace_reads(body, _literal)
    folded = T.reduced_axes(body)
    stages: list[Stage] = []

    def set_apart(term: Term) -> Term:
        if not isinstance(term, T.Reduce):
            return term
        own = tuple(a for a in (*axes, *folded) if a.name in term.symbols or a.extent == 1)
        result = Source(object(), term.dtype, tuple(axis.extent for axis in own))
        stages.append(Stage(result, own, term, origin_of(op)))
        return T.read(result, T.point(own))

    if isinstance(body, T.Reduce):
        body = T.reduction(body.combiner, body.axes, T.rewrite(body.args[0], result=set_apart))
    else:
        body = T.rewrite(body, result=set_apart)
    return [*stages, Stage(source(op.result), axes, body, origin_of(op))]

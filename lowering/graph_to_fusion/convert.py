"""graph -> fusion: each op that is an indexed expression becomes a kernel of its own."""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import INLINE_LIMIT, constant_array
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.graph.cleanup import remove_dead_ops
from fusewright.transforms.passes import Pattern, PatternPass


class WriteKernel(Pattern):
    """An op that is an indexed expression -> a kernel of that expression. Exact.

    One pattern serves every such op, a plug-in's too, since each defines its own element.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexedOp, rewriter: PatternRewriter, /) -> None:
        stages = _stages(op)
        shared = set.intersection(*(set(stage.axes) for stage in stages))
        tile = [axis.name for axis in stages[-1].axes if axis in shared and axis.extent != 1]
        rewriter.replace(op, KernelOp.of(stages, [stages[-1].result], tile))


class ConvertGraphToFusion(PatternPass):
    """Writes each op's definition out as a kernel. Other ops stay as they are.

        %y = graph.transpose %x [1, 0] : f32[3, 2]

    becomes

        %y = fusion.kernel tile [i0, i1] {
          %0 = fusion.stage [i0 < 3, i1 < 2] {
            %1 = fusion.read %x[i1, i0] : f32
            scalar.yield %1
          } : f32[3, 2]
          fusion.yield %0
        } : f32[3, 2]
    """

    name = "convert-graph-to-fusion"
    takes, gives = "graph", "fusion"
    optional: ClassVar[bool] = False
    patterns = (WriteKernel,)

    def run(self, function: FuncOp) -> None:
        super().run(function)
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

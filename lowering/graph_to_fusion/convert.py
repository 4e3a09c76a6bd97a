"""graph -> fusion: each op that is an indexed expression becomes a kernel of its own."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import ClassVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects import quick
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.fusion import KernelOp, Stage
from fusewright.dialects.graph import folding
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import INLINE_LIMIT, constant_array
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.passes import Pattern, PatternPass


@dataclass
class WriteKernel(Pattern):
    """An op that is an indexed expression -> a kernel of that expression. Exact.

    One pattern serves every such op, a plug-in's too, since each defines its own element.
    """

    # For each form of op, the first one's kernel and operands. The others get copies.
    written: dict[Hashable, tuple[KernelOp, list[SSAValue]]] = field(default_factory=dict)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexedOp, rewriter: PatternRewriter, /) -> None:
        form = folding.form_of(op), op.result.type
        if origin_of(op) and (found := self.written.get(form)):
            kernel = quick.copy(found[0], dict(zip(found[1], op.operands)))
            for stage in kernel.stage_ops:
                set_origin(stage, origin_of(op))
        else:
            stages = _stages(op)
            kernel = _kernel(stages)
            # The message of a check names its node.
            terms = T.walk(*(stage.body for stage in stages))
            if not any(isinstance(term, T.Checked) for term in terms):
                self.written[form] = kernel, [*op.operands]
        rewriter.replace(op, kernel)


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


def _kernel(stages: list[Stage]) -> KernelOp:
    shared = set.intersection(*(set(stage.axes) for stage in stages))
    tile = [axis.name for axis in stages[-1].axes if axis in shared and axis.extent != 1]
    return KernelOp.of(stages, [stages[-1].result], tile)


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

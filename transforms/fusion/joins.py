"""Having the producers of a concatenation write straight into its result."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import Op, set_origin
from fusewright.dialects.fusion import JoinOp, KernelOp, ReadOp, Stage
from fusewright.dialects.scopes import symbols_used
from fusewright.terms import term as T
from fusewright.transforms.fusion.edges import concatenated
from fusewright.transforms.passes import Pattern, PatternPass, Refusal


class ConcatenationToJoin(Pattern):
    """A kernel that only concatenates -> `fusion.join` of its parts. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        if (stage := op.lone_stage()) is None or (reads := concatenated(stage)) is None:
            return
        places = [_place(read, stage) for read in reads]
        refusals = (_refusal(read, strides, op) for read, (_, strides) in zip(reads, places))
        self.remark(stage.origin, refusal := next(filter(None, refusals), None))
        if refusal:
            return
        join = JoinOp.make(
            [read.source.key for read in reads],
            op.result_types,
            offsets=[offset for offset, _ in places],
            strides=[stride for _, strides in places for stride in strides],
        )
        set_origin(join, stage.origin)
        rewriter.replace(op, join)


class JoinInPlace(PatternPass):
    """Has the kernels that make the parts of a concatenation write straight into its result.

        %c = fusion.kernel tile [] {
          %s = fusion.stage [i < 2, j < 8] {
            %left = fusion.read %a[i, j] if [j <= 2] : f32
            %right = fusion.read %b[i, j - 3] if [3 <= j] : f32
            ...

    becomes

        %c = fusion.join %a, %b offsets [0, 3] strides [8, 1, 8, 1] : f32[2, 8]

    Exact. `fuse` keeps the concatenations of convolutions and matmuls apart for this pass.
    """

    name = "join-in-place"
    takes = "fusion"
    report_name = "ConvConcatFusionPass"
    patterns = (ConcatenationToJoin,)


def _place(read: T.Read, stage: Stage) -> tuple[Index, Shape]:
    """The offset of a part in the result, and the step there for each of the part's axes."""
    steps = dict(zip((axis.name for axis in stage.axes), sym.strides(stage.result.shape)))
    strides = tuple(sym.total(steps[n] for n in sym.symbols(i) if n in steps) for i in read.indices)
    starts = (sym.substitute(i, dict.fromkeys(steps, 0)) for i in read.indices)
    return -sym.total(start * stride for start, stride in zip(starts, strides)), strides


def _refusal(read: T.Read, strides: Shape, concatenation: KernelOp) -> Refusal | None:
    part: SSAValue = read.source.key
    if not isinstance(part.owner, KernelOp) or part.owner.parent is not concatenation.parent:
        return Refusal("no kernel beside it makes one of its parts, so that part has to be copied")
    others: list[Operation] = [
        use.operation for use in part.uses if not concatenation.is_ancestor(use.operation)
    ]
    if len(others) + 1 != len(list(part.uses)) or not all(isinstance(x, ReadOp) for x in others):
        return Refusal("one of its parts is also needed as a tensor of its own")
    if _is_sized_between(part.owner, concatenation):
        return Refusal("its size is not yet known when one of its parts is made")
    if others and [stride for stride in strides if stride != 0][-1:] not in ([], [1]):
        return Refusal("the other readers of one of its parts need another layout")
    return None


def _is_sized_between(producer: Operation, concatenation: KernelOp) -> bool:
    """Whether an op between the two defines one of the concatenation's symbols."""
    symbols = symbols_used(concatenation)
    op = producer.next_op if symbols else None
    while op is not None and op is not concatenation:
        if isinstance(op, Op) and symbols.intersection(op.symbols_after()):
            return True
        op = op.next_op
    return False

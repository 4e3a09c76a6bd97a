"""Having the producers of a concatenation write straight into its result."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import program
from fusewright.dialects.base import Op, set_origin
from fusewright.dialects.fusion import JoinOp, KernelOp, ReadOp, Stage
from fusewright.terms import term as T
from fusewright.transforms.fusion.edges import concatenated
from fusewright.transforms.passes import FunctionPass, Refusal


@dataclass(frozen=True)
class JoinInPlace(FunctionPass):
    """A kernel that only concatenates -> `fusion.join`, whose operands live inside its result.

    Exact. `fuse` keeps the concatenations of convolutions and matmuls apart for this pass.
    """

    name = "join-in-place"
    takes = "fusion"
    report_name = "ConvConcatFusionPass"

    def run(self, function: FuncOp) -> None:
        for op in [op for op in function.walk() if isinstance(op, KernelOp)]:
            stage = op.lone_stage()
            if stage is None or (reads := concatenated(stage)) is None:
                continue
            places = [_place(read, stage) for read in reads]
            refusals = (_refusal(read, place[1], op) for read, place in zip(reads, places))
            refusal = next(filter(None, refusals), None)
            self.remark(function, stage.origin, refusal)
            if refusal is None:
                join = JoinOp.make(
                    [read.source.key for read in reads],
                    op.result_types,
                    offsets=[offset for offset, _ in places],
                    strides=[stride for _, strides in places for stride in strides],
                )
                set_origin(join, stage.origin)
                Rewriter.replace_op(op, join)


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
    symbols = program.symbols_used(concatenation)
    op = producer.next_op if symbols else None
    while op is not None and op is not concatenation:
        if isinstance(op, Op) and symbols.intersection(op.symbols_after()):
            return True
        op = op.next_op
    return False

"""Choosing the loops that the threads share out."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from fusewright.dialects import loop
from fusewright.dialects.attributes import WordAttr
from fusewright.transforms.loop.nests import Loop, PerfectNest
from fusewright.transforms.loop.selection import LoopPass, NestPattern
from fusewright.transforms.passes import Refusal

_NOT_SHARED = {
    "serial": "is serial, so each iteration needs the one before it",
    "reduce": "is a reduction, whose result would then depend on the number of threads",
}


class ShareOutLoops(NestPattern):
    """threads t { parallel i { body } } -> parallel t { threads i { body } }. Exact."""

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        nest = PerfectNest(op, self.names)
        for name, _, kind in nest.loops:
            if name in self.names and kind in _NOT_SHARED:
                return Refusal(f"{name} {_NOT_SHARED[kind]}")
        return nest.refusal(self._new_loops(nest))

    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        nest = PerfectNest(op, self.names)
        for other in (*loop.loops_around(nest.ops[0]), *nest.body.walk()):
            if isinstance(other, loop.ForOp) and other.kind.data == "threads":
                _take_from_threads(other, rewriter)
        nest.replace(self._new_loops(nest), rewriter)

    def _new_loops(self, nest: PerfectNest) -> list[Loop]:
        def kind(each: Loop) -> str:
            if each.name in self.names:
                return "threads"
            return "parallel" if each.kind == "threads" else each.kind

        return [each._replace(kind=kind(each)) for each in nest.loops]


def _take_from_threads(op: loop.ForOp, rewriter: PatternRewriter) -> None:
    if op.axes.data:
        op.properties["kind"] = WordAttr("parallel")
        rewriter.notify_op_modified(op)
    elif any(isinstance(inner, loop.LetOp) for inner in op.block.ops):
        # Its symbols still need a scope.
        rewriter.replace(op, loop.IfOp.make(regions=[op.detach_region(op.body)], guard=()))
    else:
        rewriter.inline_block(op.block, InsertPoint.before(op))
        rewriter.erase(op)


class Parallelize(LoopPass):
    """Has the threads share out `loops`, in the place of any loop around or inside them.

        loop.for threads [t < 2] {
          loop.for parallel [i < 64] { ... }
        }

    becomes, with `loops=i`,

        loop.for parallel [t < 2] {
          loop.for threads [i < 64] { ... }
        }

    Exact. The buffers of a `threads` loop around them become buffers that all threads share.
    """

    name = "parallelize"

    def pattern(self, function: FuncOp) -> NestPattern:
        return ShareOutLoops(self.loops)

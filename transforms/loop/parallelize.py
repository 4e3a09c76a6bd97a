"""Choosing the loops that the threads share out."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.dialects import loop
from fusewright.dialects.attributes import WordAttr
from fusewright.transforms.loop.bands import Band, Level
from fusewright.transforms.loop.selection import LoopPass
from fusewright.transforms.passes import Refusal

_NOT_SHARED = {
    "serial": "is serial, so each iteration needs the one before it",
    "reduce": "is a reduction, whose result would then depend on the number of threads",
}


@dataclass(frozen=True)
class Parallelize(LoopPass):
    """Has the threads share out `loops`, in the place of any loop around or inside them. Exact.

    The buffers of a `threads` loop around them become buffers that all threads share.
    """

    name = "parallelize"

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        band = Band(op, self.loops)
        for name, _, kind in band.levels:
            if name in self.loops and kind in _NOT_SHARED:
                return Refusal(f"{name} {_NOT_SHARED[kind]}")
        return band.refusal(self._levels(band))

    def rewrite(self, op: loop.AnyLoop) -> None:
        band = Band(op, self.loops)
        for other in (*loop.loops_around(band.ops[0]), *band.body.walk()):
            if isinstance(other, loop.ForOp) and other.kind.data == "threads":
                _take_from_threads(other)
        band.replace(self._levels(band))

    def _levels(self, band: Band) -> list[Level]:
        def kind(level: Level) -> str:
            if level.name in self.loops:
                return "threads"
            return "parallel" if level.kind == "threads" else level.kind

        return [level._replace(kind=kind(level)) for level in band.levels]


def _take_from_threads(op: loop.ForOp) -> None:
    if op.axes.data:
        op.properties["kind"] = WordAttr("parallel")
    elif any(isinstance(inner, loop.LetOp) for inner in op.block.ops):
        # Its symbols still need a scope.
        Rewriter.replace_op(op, loop.IfOp.make(regions=[op.detach_region(op.body)], guard=()))
    else:
        Rewriter.inline_block(op.block, InsertPoint.before(op))
        Rewriter.erase_op(op)

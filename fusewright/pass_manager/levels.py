"""The levels of IR: which one a module is at, and whether a pass takes that one.

All of it follows from `pipeline.LEVELS` and from what the passes declare. A level has the name of
its dialect.
"""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from fusewright import pipeline
from fusewright.core.errors import warn
from fusewright.dialects import program
from fusewright.dialects.base import outline
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.locations import InvalidIRError, where
from fusewright.transforms.passes import FunctionPass


def depth(level: str) -> int:
    """How many conversions lie between the graph and a level."""
    return list(pipeline.LEVELS).index(level)


def between(start: str, end: str) -> list[str]:
    """The levels that IR at `start` goes through on its way to `end`, which is the last."""
    return list(pipeline.LEVELS)[depth(start) + 1 : depth(end) + 1]


def conversion_to(level: str) -> type[FunctionPass]:
    return next(step for step in pipeline.LEVELS[level] if step.gives == level)


def _way_through(missing: list[str]) -> str:
    """The conversions to some levels. A long one is better, since it has the passes between."""

    def spelled(way: list[str]) -> str:
        return ",".join(conversion_to(level).name for level in way)

    text = spelled(missing)
    for name, ends in pipeline.LONG_CONVERSIONS.items():
        text = text.replace(spelled(between(*ends)), name)
    return text


def level_of(module: ModuleOp) -> str:
    """The lowest level that has an op in the module. Each keeps some ops of those above it."""
    arguments = (arg.type for function in program.functions(module) for arg in function.args)
    if any(isinstance(kind, MemRefType) for kind in arguments):
        return "loop"
    dialects = {op.dialect_name() for op in outline(module)}
    return max(dialects & pipeline.LEVELS.keys(), key=depth, default="graph")


def _witness(module: ModuleOp) -> Operation | None:
    """The first kernel or loop, or else the first graph op that computes.

    Constants, views and control flow stand at several levels, so they show none.
    """
    computing = None
    for op in outline(module):
        if op.regions and op.dialect_name() in pipeline.LEVELS and op.dialect_name() != "graph":
            return op
        if computing is None and isinstance(op, IndexedOp):
            computing = op
    return computing


class LevelCheck:
    """Notices that a pass is given IR of another level than the one that it declares."""

    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, step: ModulePass, module: ModuleOp) -> None:
        taken = step.takes if isinstance(step, FunctionPass) else None
        if taken not in pipeline.LEVELS or (op := _witness(module)) is None:
            return
        level = "graph" if isinstance(op, IndexedOp) else op.dialect_name()
        # Graph ops may stand between the kernels of the fusion level, and leave a pass some work.
        is_mixed = (taken, level) == ("graph", "fusion")
        if level == taken or (is_mixed and isinstance(step, conversion_to(level))):
            return
        text = (
            f"{where(op)}: the pass {step.name} takes the {taken} level, and {op.name} is at "
            f"the {level} level"
        )
        if missing := between(level, taken):
            raise InvalidIRError(f"{text}; run {_way_through(missing)} first")
        if not is_mixed:
            raise InvalidIRError(f"{text}; give it earlier IR, or leave it out")
        if not self._has_warned:
            self._has_warned = True
            warn(f"{text}, which it leaves alone")

"""The levels of IR: which one a module is at, and which conversions lead to another.

All of it follows from `pipeline.LEVELS` and from what the passes declare. A level has the name of
its dialect.
"""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp

from fusewright import pipeline
from fusewright.dialects import program
from fusewright.dialects.base import outline
from fusewright.transforms.passes import FunctionPass


def depth(level: str) -> int:
    """How many conversions lie between the graph and a level."""
    return list(pipeline.LEVELS).index(level)


def between(start: str, end: str) -> list[str]:
    """The levels that IR at `start` goes through on its way to `end`, which is the last."""
    return list(pipeline.LEVELS)[depth(start) + 1 : depth(end) + 1]


def conversion_to(level: str) -> type[FunctionPass]:
    return next(step for step in pipeline.LEVELS[level] if step.gives == level)


def way_through(missing: list[str]) -> str:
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

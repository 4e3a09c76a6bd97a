"""Noticing that a pass was given IR of another level than its own."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from fusewright.core.errors import warn
from fusewright.dialects.locations import InvalidIRError, where

_LEVELS = ("graph", "fusion", "loop")
# The level that the passes of each package take. The first that fits counts.
_TAKEN = {
    "fusewright.transforms.graph.cleanup": None,
    "fusewright.transforms.graph.": "graph",
    "fusewright.lowering.graph_to_fusion.convert": "graph",
    "fusewright.transforms.fusion.": "fusion",
    "fusewright.lowering.schedule": "fusion",
    "fusewright.lowering.to_loops": "fusion",
    "fusewright.transforms.loop.": "loop",
}
_WAY_DOWN = ("convert-graph-to-fusion", "convert-fusion-to-loops")


def _witness(module: ModuleOp) -> tuple[int, Operation] | None:
    """The module's level, and an op that shows it. Constants and control flow show none."""
    from fusewright.dialects.graph.indexed import IndexedOp

    first: dict[str, Operation] = {}
    for op in module.walk():
        first.setdefault("graph" if isinstance(op, IndexedOp) else op.name, op)
    for level, name in (2, "loop.kernel"), (2, "loop.for"), (1, "fusion.kernel"), (0, "graph"):
        if name in first:
            return level, first[name]
    return None


class LevelCheck:
    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, step: ModulePass, module: ModuleOp) -> None:
        from fusewright.transforms.rules import RulePass

        home = type(step).__module__
        levels = (level for start, level in _TAKEN.items() if home.startswith(start))
        taken = next(levels, "graph" if isinstance(step, RulePass) else None)
        if taken is None or (found := _witness(module)) is None:
            return
        (level, op), wanted = found, _LEVELS.index(taken)
        if level == wanted or (step.name, level) == (_WAY_DOWN[0], 1):
            return
        text = (
            f"{where(op)}: the pass {step.name} takes the {taken} level, and {op.name} is at "
            f"the {_LEVELS[level]} level"
        )
        if level < wanted:
            raise InvalidIRError(f"{text}; run {','.join(_WAY_DOWN[level:wanted])} first")
        if _LEVELS[level] == "loop":
            raise InvalidIRError(f"{text}; give it earlier IR, or leave it out")
        # Graph ops may stand between kernels, so that the pass can still have work.
        if not self._has_warned:
            self._has_warned = True
            warn(f"{text}, which it leaves alone")

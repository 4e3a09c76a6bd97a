"""Whether a pass is given IR of the level that it takes."""

from __future__ import annotations

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from fusewright.core.errors import warn
from fusewright.dialects import quick
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.locations import InvalidIRError, where
from fusewright.options import LEVELS
from fusewright.transforms.passes import FunctionPass


def _witness(root: Operation) -> Operation | None:
    """The first kernel or loop, or else the first graph op that computes.

    Constants, views and control flow stand at several levels, so they show none.
    """
    computing = None
    for op in quick.ops_in(root):
        found = _witness(op) if op.regions and op.dialect_name() not in LEVELS[1:] else op
        if found and found.regions:
            return found
        if computing is None and isinstance(found, IndexedOp):
            computing = found
    return computing


class LevelCheck:
    """Notices that a pass is given IR of another level than the one that it declares."""

    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, step: ModulePass, root: Operation) -> None:
        taken = step.takes if isinstance(step, FunctionPass) else None
        if taken is None or (op := _witness(root)) is None:
            return
        level = "graph" if isinstance(op, IndexedOp) else op.dialect_name()
        if level != taken:
            self._complain(step, taken, op, level)

    def _complain(self, step: ModulePass, taken: str, op: Operation, level: str) -> None:
        # These import every pass, which IR of the right level need not wait for.
        from fusewright import pipeline
        from fusewright.pass_manager.levels import between, conversion_to, way_through

        # Graph ops may stand between the kernels of the fusion level, and leave a pass some work.
        is_mixed = (taken, level) == ("graph", "fusion")
        if taken not in pipeline.LEVELS or (is_mixed and isinstance(step, conversion_to(level))):
            return
        text = (
            f"{where(op)}: the pass {step.name} takes the {taken} level, and {op.name} is at "
            f"the {level} level"
        )
        if missing := between(level, taken):
            raise InvalidIRError(f"{text}; run {way_through(missing)} first")
        if not is_mixed:
            raise InvalidIRError(f"{text}; give it earlier IR, or leave it out")
        if not self._has_warned:
            self._has_warned = True
            warn(f"{text}, which it leaves alone")

"""The one loop that runs passes, for `fusewright` and for `fusewright-opt`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from fusewright.core import extensions, symbolic
from fusewright.core.debug import Debug
from fusewright.core.errors import Error
from fusewright.debugging.dumps import Dump
from fusewright.debugging.snapshots import structure_of
from fusewright.dialects import locations, program
from fusewright.pass_manager import nesting
from fusewright.pass_manager.timing import Timer

if TYPE_CHECKING:
    from fusewright.debugging.verifying import Verifier
    from fusewright.runtime.image import Image

# Lines. xDSL adds the whole module to some errors, which would push a traceback out of sight.
_LONGEST_NOTE = 40


class Runner:
    """Leaving its `with` block, even by an error, finishes the dump and prints the times."""

    def __init__(self, debug: Debug, always_verify: bool = False) -> None:
        """`always_verify` checks the IR after each pass, where `verify_each` also runs it."""
        self._debug, self._always_verify = debug, always_verify
        self._timer = Timer()
        self._dump = Dump(debug.dump_ir) if debug.dump_ir else None
        self._count = 0
        self._verified: list[object] = []
        self._verifier: Verifier | None = None

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        symbolic.forget_data()
        if self._dump:
            with self._timer.timing("--dump-ir", is_watching=True):
                self._dump.close()
        if self._verifier and kind is None:
            print(self._verifier.summary(), file=sys.stderr)
        if self._debug.time_passes:
            print(self._timer.report(), file=sys.stderr)

    def timing(self, name: str) -> AbstractContextManager[None]:
        """A row in the report, for work that is no pass."""
        return self._timer.timing(name)

    def run(
        self,
        module: ModuleOp,
        steps: Sequence[ModulePass],
        context: Context,
        show: Callable[[str, float], None] = lambda what, share: None,
        finished: Callable[[FuncOp], None] | None = None,
    ) -> None:
        """`show` gets the work at hand and the share that is done, and `finished` each function.

        With `finished`, the last passes take one function after another, as MLIR's nested pass
        managers do, so that the C compiler can start on the first. Watching them prevents that.
        """
        if self._debug.verify_each and self._verifier is None:
            from fusewright.debugging.verifying import Verifier

            self._verifier = Verifier(self._debug)
        digits = max(len(str(self._count + len(steps))), 2)
        self._watch(module, None, digits)
        if not steps and not finished:
            return
        # It imports the graph dialect, which text that is only parsed and printed has no use for.
        from fusewright.pass_manager.level_check import LevelCheck

        check_level = LevelCheck()
        tail = nesting.local_tail(steps) if finished and not self._debug else []
        for number, step in enumerate(steps[: len(steps) - len(tail)]):
            show(step.name, number / len(steps))
            check_level(step, module)
            with self._timer.timing(step.name), _blaming(step, module):
                nesting.prepare(module, step)
                step.apply(context, module)
            self._watch(module, step, digits)
        if not finished:
            return
        for number, function in enumerate(functions := program.functions(module)):
            left = len(tail) * (1 - number / len(functions))
            show(f"lowering @{function.sym_name.data}", 1 - left / (len(steps) or 1))
            for step in tail:
                check_level(step, function)
                with _blaming(step, module):
                    step.run(function)
            program.free_replaced_weights(module)
            with self._timer.timing("Printing C", is_watching=True):
                finished(function)

    def check_code(self, image: Image, threads: int) -> None:
        """What the C compiler made of the last IR."""
        if self._verifier:
            with self._timer.timing("--verify-each", is_watching=True):
                self._verifier.check_code(image, threads)

    def _watch(self, module: ModuleOp, step: ModulePass | None, digits: int) -> None:
        """The dump comes first, so that it has the IR that fails a check."""
        number, self._count = f"{self._count:0{digits}}", self._count + 1
        if self._dump:
            caption = f"after {step.pipeline_pass_spec()}" if step else "before any pass"
            with self._timer.timing("--dump-ir", is_watching=True):
                self._dump.add(module, number, step.name if step else "input", caption)
        if self._verifier or self._always_verify:
            with self._timer.timing("Verifier", is_watching=True):
                if (structure := structure_of(module)) != self._verified:
                    _verify(module, step)
                self._verified = structure
        if self._verifier:
            with self._timer.timing("--verify-each", is_watching=True):
                self._verifier.check(module, step, number)


def _verify(module: ModuleOp, step: ModulePass | None) -> None:
    try:
        locations.verify(module)
    except locations.InvalidIRError as error:
        if step is None:
            raise
        raise locations.InvalidIRError(
            f"{error} (the IR is not valid after the pass {step.name})"
        ) from error


@contextmanager
def _blaming(step: ModulePass, module: ModuleOp) -> Iterator[None]:
    """What a pass of ours or of xDSL's finds is a mistake in the IR. The rest are bugs."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        is_built_in = type(step).__module__.partition(".")[0] in ("fusewright", "xdsl")
        if is_built_in and isinstance(error, DiagnosticException) and not extensions.caused(error):
            place = locations.where(next(iter(program.functions(module)), module))
            raise locations.InvalidIRError(f"{place}: the pass {step.name}: {error}") from error
        notes = getattr(error, "__notes__", ())
        error.__notes__ = [note for note in notes if note.count("\n") <= _LONGEST_NOTE]
        error.add_note(f"This happened in the pass {step.name}.")
        raise

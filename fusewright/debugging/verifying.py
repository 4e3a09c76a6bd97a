"""`--verify-each`: running the IR after each pass, and comparing with what it gave before."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import VerifyException

from fusewright.core import cases, dtypes, extensions
from fusewright.core import target as targets
from fusewright.core.debug import Debug
from fusewright.core.dtypes import Array
from fusewright.core.errors import Error, InputError, RunError, UnsupportedError
from fusewright.debugging import blame, execution
from fusewright.debugging.memo import Memo
from fusewright.debugging.snapshots import Contents, structure_of
from fusewright.dialects import calls, locations, program, scalar
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.fusion import nodes_of
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.measure import agreement, feeds
from fusewright.measure.agreement import Tolerance
from fusewright.runtime.image import Image
from fusewright.runtime.model import Model
from fusewright.runtime.native import NativeEngine
from fusewright.transforms.fusion.halves import StoreHalves
from fusewright.transforms.graph.quantizing import QuantizeWeights
from fusewright.transforms.graph.state import KeepStateInPlace

_LOSSY = (StoreHalves, QuantizeWeights, KeepStateInPlace)
# The second trial divides long open sizes by this, which is prime, and keeps short ones.
_SHRINKING, _SHRUNK_FROM = 7, 16


class WrongPassError(Error):
    """The IR gives other results after a pass, whose name is `culprit`."""

    def __init__(self, message: str, culprit: str = "") -> None:
        super().__init__(message)
        self.culprit = culprit


@dataclass
class _Trial:
    """One set of inputs, and what the IR last made of it."""

    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]
    evidence: blame.Evidence


@dataclass
class _Subject:
    """What is known of one function. `suspects` are the passes that changed it since it ran."""

    # For outputs that the IR does not name, and whose values' names a pass may change.
    names: list[str]
    snapshot: object = None
    memo: Memo = field(default_factory=Memo)
    trials: list[_Trial] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)


class Verifier:
    """Runs each entry function after every pass that changes it, and compares the results."""

    def __init__(self, debug: Debug) -> None:
        self._debug = debug
        self._subjects: dict[str, _Subject] = {}
        self._tolerance = Tolerance()
        self._passes = self._changes = 0
        self._largest, self._has_run = 0.0, False

    def check(self, module: ModuleOp, step: ModulePass | None, number: str) -> None:
        """Check the IR after the pass `step`, whose place in the pipeline is `number`.

        Without a step, this is the IR before any pass, whose results the later ones must match.
        """
        changed = False
        if step is None:
            self._subjects, self._tolerance = {}, Tolerance()
        kernels = filter(program.is_kernel, program.functions(module))
        shared = Contents.of(module), [*map(structure_of, kernels)]
        for function in program.entries(module):
            subject = self._subjects.setdefault(function.sym_name.data, _Subject(_names(function)))
            if (now := (shared, structure_of(function))) == subject.snapshot:
                continue
            changed, subject.snapshot = True, now
            subject.suspects += [f"{step.name} (number {int(number)})"] if step else []
            subject.memo.age()
            self._loosen(function, step)
            try:
                if subject.trials:
                    self._repeat(function, subject, step.name if step else "")
                else:
                    subject.trials = list(self._first_trials(function, subject))
                    if subject.suspects:
                        _say(f"could not check {', '.join(subject.suspects)}")
                subject.suspects, self._has_run = [], True
            except (UnsupportedError, VerifyException) as error:  # It has other ops or types.
                _say(f"cannot run the IR {f'after {step.name}' if step else 'at first'}: {error}")
        self._passes += step is not None
        self._changes += changed and step is not None

    def check_code(self, image: Image, threads: int) -> None:
        """Compare the compiled C with the interpreter's run of the last IR."""
        if targets.missing_features(image.target):
            return _say(f"this CPU cannot run the C code for {image.target.name}")
        engine = NativeEngine.of(image, threads)
        model = Model(image.signature, engine, image.report, seeds=execution.same_seed)
        subject = self._subjects.get("main") or next(iter(self._subjects.values()))
        for trial in subject.trials:
            if cause := self._difference(model, trial)[0]:
                text = f"the C code does not do what the IR after the last pass does: {cause}"
                raise WrongPassError(text, "C")

    def summary(self) -> str:
        subjects = self._subjects.values()
        if not self._has_run:
            return "fusewright: verify-each: the IR stayed valid, but none of it could be run"
        unchecked = ", ".join(dict.fromkeys(name for s in subjects for name in s.suspects))
        return (
            f"fusewright: verify-each: {self._changes} of {self._passes} passes changed the IR, "
            f"and none a result by more than {self._largest:.1e} "
            f"(the tolerance is {self._tolerance})"
        ) + (unchecked and f"; could not check {unchecked}")

    def _loosen(self, function: FuncOp, step: ModulePass | None) -> None:
        """Widen the tolerance once the IR rounds coarsely, since any later pass may tip a value."""
        called = dict.fromkeys(call.function for call in calls.calls_in(function))
        ops = [op for root in (function, *called) for op in root.walk()]
        kinds = {node.op_type for op in ops for node in nodes_of(op)}
        precision = step.precision if isinstance(step, _LOSSY) else "f32"
        halves = {dtypes.NAME[dtype] for dtype in map(_computed_half, ops) if dtype is not None}
        if "bf16" in halves and precision == "f32":
            precision = "bf16"
        rounds = any(isinstance(op, scalar.PackedOp) and op.rounds for op in ops)
        usual = agreement.tolerance_of(kinds, precision, bool(halves), rounds)
        self._tolerance = max(self._tolerance, usual).overridden(self._debug.tolerance)

    def _first_trials(self, function: FuncOp, subject: _Subject) -> Iterator[_Trial]:
        trace: execution.Trace = {}
        model = execution.model_of(function, trace, subject.names, subject.memo)
        is_main = (
            function.sym_name.data == "main"
            or len(program.entries(program.module_of(function))) == 1
        )
        read = self._debug.inputs if is_main else None
        given = read(program.signature_of(function)) if read else {}
        given = {info.name: given[info.name] for info in model.inputs if info.name in given}
        try:
            inputs = feeds.complete(model, given)
            outputs = model.run(inputs)
        except (RunError, IndexError) as error:
            if isinstance(error, IndexError) and extensions.caused(error):
                raise
            if cases.is_check(str(error)):
                raise UnsupportedError("its inputs need another variant") from error
            name = function.sym_name.data
            raise RunError(
                f"verify-each cannot run @{name} to begin with: {_cause(error)}"
            ) from error
        yield _Trial(inputs, outputs, blame.evidence_of(trace))
        for name, array in feeds.as_arrays(outputs).items():
            if dtypes.is_float(array.dtype) and array.size and np.isnan(array).all():
                _say(f"the output {name!r} is all NaN, which checks little; give inputs that suit")
        with suppress(RunError, InputError):  # The model does not take those sizes.
            if not given and (others := _with_odd_sizes(model, inputs)):
                yield _Trial(others, model.run(others), blame.evidence_of(trace))

    def _repeat(self, function: FuncOp, subject: _Subject, culprit: str) -> None:
        trace: execution.Trace = {}
        model = execution.model_of(function, trace, subject.names, subject.memo)
        for trial in subject.trials:
            cause, outputs = self._difference(model, trial)
            if not cause:
                trial.outputs, trial.evidence = outputs, blame.evidence_of(trace)
                continue
            one, *more = subject.suspects
            who = f"one of the passes {', '.join(subject.suspects)}" if more else f"the pass {one}"
            lines = [f"{who} changes the results of @{function.sym_name.data}: {cause}"]
            if (op := blame.first_wrong(trial.evidence, trace, self._tolerance.limit)) is not None:
                lines.append(f"It first shows in {_describe(op)}.")
            listed = feeds.spell_all(trial.inputs)
            lines += [f"The inputs were {listed}."] if listed else []
            raise WrongPassError("\n  ".join(lines), culprit)

    def _difference(self, model: Model, trial: _Trial) -> tuple[str, Mapping[str, Array]]:
        """Run a trial, and give the outputs after the reason why it fails, which is "" if none."""
        try:
            outputs = model.run(trial.inputs)
        except (RunError, InputError, IndexError) as error:
            if isinstance(error, IndexError) and extensions.caused(error):
                raise
            return f"the run now fails: {_cause(error)}", {}
        if list(outputs) != list(trial.outputs):
            return f"the outputs were {list(trial.outputs)}, and are {list(outputs)}", {}
        verdict = agreement.compare(outputs, trial.outputs, self._tolerance)
        self._largest = max(self._largest, verdict.error)
        cause = agreement.describe(verdict, "the IR before", self._tolerance)
        return "" if verdict.agrees else cause, outputs


def _names(function: FuncOp) -> list[str]:
    count = 0 if "outputs" in function.attributes else len(function.function_type.outputs)
    return [f"result {number}" for number in range(count)]


def _say(text: str) -> None:
    print(f"fusewright: verify-each: {text}", file=sys.stderr)


def _cause(error: Exception) -> str:
    return "it reads or writes outside a tensor: " * isinstance(error, IndexError) + str(error)


def _computed_half(op: Operation) -> dtypes.DType | None:
    """The 16-bit float that an op rounds to. A constant that is only stored so loses nothing."""
    if isinstance(op, scalar.CastOp):
        return op.to.data if dtypes.is_half(op.to.data) else None
    kind = op.result.type if isinstance(op, IndexedOp) else None
    return kind.dtype if isinstance(kind, TensorType) and dtypes.is_half(kind.dtype) else None


def _with_odd_sizes(model: Model, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Seeded inputs with other symbolic sizes, if there are any.

    The usual ones hide faults: a batch of 1 has no second item, and 128 leaves no tile partial.
    """

    def odd(size: int) -> int:
        return 2 if size == 1 else size if size < _SHRUNK_FROM else size // _SHRINKING | 1

    if any(isinstance(value, list | dict) for value in inputs.values()):
        return {}
    shapes = {
        x.name: tuple(n if isinstance(d, int) else odd(n) for d, n in zip(x.shape, array.shape))
        for x in model.inputs
        for array in [inputs[x.name]]
    }
    if all(inputs[name].shape == shape for name, shape in shapes.items()):
        return {}
    return feeds.complete(model, {}, seed=1, shapes=shapes)


def _describe(op: Operation) -> str:
    kind = "kernel" if op.name.endswith((".kernel", ".call")) else op.name
    if nodes := nodes_of(op):
        listed = ", ".join(node.typed_label for node in nodes)
        return f"the kernel of {listed}" if kind == "kernel" else listed
    block = op.parent_block()
    number = [other for other in block.ops if other.name == op.name].index(op) if block else 0
    return f"{kind} number {number + 1} of its block, at {locations.where(op)}"

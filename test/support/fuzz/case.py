"""One trial: a graph and a way to compile it. A failing one shrinks itself."""

import os
import random
import shutil
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import takewhile
from unittest.mock import patch

import numpy as np
import onnx

import fusewright
from fusewright import pipeline
from fusewright.backends.c import library, toolchain
from fusewright.core import target as targets
from fusewright.dialects import copies, program
from fusewright.dialects.fusion import remembering_stages
from fusewright.frontends import reading
from fusewright.options import Options, Usage
from fusewright.pass_manager import planning
from fusewright.transforms.calls.outline import OutlineKernels
from support.fuzz import explained, forcing, tally
from support.fuzz.graph import ancestors, model_of
from support.fuzz.growth import any_graph, fast_path, grow
from support.fuzz.paths import PATHS

BACKENDS = ("interpreter", "c")
# Each kind of case: how its graphs grow, and the precisions that they may get.
KINDS = {
    "graphs": (any_graph, ["f32"]),
    "halves": (any_graph, ["fp16", "bf16"]),
    "paths": (fast_path, [*["f32"] * 8, "bf16", "bf16", "bf16", "fp16", "int8", "int4"]),
}
KINDS |= {
    step.__name__: (partial(fast_path, only=step), [x for x in KINDS["paths"][1] if x in weights])
    for step, weights in PATHS.items()
}
# The targets that the CPU lacks are drawn less often, since they only have stand-ins.
_TARGET_WEIGHTS = {"x86-64-v3": 24, "x86-64-v4": 3, "generic": 6, "aarch64": 1}
if not targets.missing_features(targets.TARGETS["x86-64-v4"]):
    _TARGET_WEIGHTS |= {"x86-64-v3": 10, "x86-64-v4": 20, "generic": 3}
# gcc takes many times longer over vectors that are wider than the CPU's.
_STAND_IN_CC = {"CC": "clang"} if shutil.which("clang") else {}


def _draw_target(dice, precision):
    (name,) = dice.choices(list(_TARGET_WEIGHTS), list(_TARGET_WEIGHTS.values()))
    target = targets.TARGETS[name]
    if name.startswith("x86"):
        extras = ["avx512_vnni", "avx512_bf16"] if name == "x86-64-v4" else ["avx_vnni"]
        share = 0.8 if precision == "bf16" else 0.5
        features = (*target.features, *(x for x in extras if dice.random() < share))
        target = replace(target, features=features, adders=dice.random() < 0.8)
    # With small caches, a small graph is cut into tiles as a large model is.
    divisor = dice.choice([1, 1, 4, 16])
    return replace(target, l1=target.l1 // divisor, l2=target.l2 // divisor)


@lru_cache(64)
def _passes(disable, precision):
    """The empty request marks the place of those that are drawn."""
    options = Options(disable=disable, schedule="set-schedule", precision=precision)
    return planning.parse(planning.expand("compile", options))


@dataclass(frozen=True)
class Case:
    """The values in `cut` are fed, and not computed. One pass's result is `verified`."""

    outputs: tuple
    target: targets.Target
    threads: int
    disable: tuple
    verified: int
    # Keys of `forcing.SCHEDULERS`, each with its seed.
    schedules: tuple
    # The fewest kernels that are outlined.
    least: int = 1
    precision: str = "f32"
    # Keys of `forcing.THRESHOLDS`.
    forced: tuple = ()
    backends: tuple = BACKENDS
    is_explained: bool = True
    # The C compiler's level. 0 builds several times sooner.
    optimisation: int = 2
    cut: frozenset = frozenset()

    @staticmethod
    def draw(dice, kind="graphs", count=1):
        """Every choice comes from `dice`, a `random.Random`. `count` graphs share the compile."""
        growth, precisions = KINDS[kind]
        precision = dice.choice(precisions) if precisions[1:] else precisions[0]
        outputs = tuple(grow(dice, growth, precision, count))
        target, threads = _draw_target(dice, precision), dice.randint(1, 4)
        verified = dice.randint(-20, 5)
        share = dice.choice([0, 0, 0.1, 0.4] if growth is any_graph else [0, 0, 0, 0.1])
        pressure = 0.35 if growth is any_graph else 0.8
        optional = [step.name for step in pipeline.all_passes() if step.optional]
        disable = tuple(name for name in optional if dice.random() < share)
        shares = zip(forcing.SCHEDULERS, (pressure, 0.25, 0.25))
        return Case(
            outputs,
            target,
            threads,
            disable,
            verified,
            tuple((name, dice.getrandbits(32)) for name, share in shares if dice.random() < share),
            dice.choice([1, 8]),
            precision,
            tuple(name for name in forcing.THRESHOLDS if dice.random() < pressure),
            is_explained=kind == "graphs",
        )

    @staticmethod
    def of_seed(seed, kind="graphs", count=1):
        return Case.draw(random.Random(seed), kind, count)

    @property
    def values(self):
        return ancestors(self.outputs, self.cut)

    @property
    def inputs(self):
        return [x for x in self.values if x in self.cut or not (x.node or x.is_constant)]

    @property
    def has_stand_in(self):
        return bool(targets.missing_features(self.target))

    def model(self):
        nodes = {id(x.node): x.node for x in self.values if x.node and x not in self.cut}
        constants = [x for x in self.values if x.is_constant]
        return model_of(nodes.values(), self.inputs, constants, [x.name for x in self.outputs])

    def feeds(self, run):
        return {x.name: x.arrays[run] for x in self.inputs}

    @property
    def state(self):
        """The inputs that a stream keeps, and the outputs that refill them."""
        inputs = self.inputs
        return {x.refills.name: x.name for x in self.outputs if x.refills in inputs}

    def lowered(self, fired=None, log=None):
        """`fired` counts the passes that change something, and `log` gets the random schedules."""
        module = reading.read(self.model(), {}, usage=Usage(self.state))
        context, seeds = program.new_context(), dict(self.schedules)
        program.set_target(module, self.target)
        passes = _passes(self.disable, self.precision)
        watcher = None if fired is None else tally.Watcher(module, fired)
        with forcing.forced(self.forced), remembering_stages():
            for number, step in enumerate(passes):
                step = OutlineKernels(self.least) if isinstance(step, OutlineKernels) else step
                if watcher:
                    watcher.apply(step, context)
                else:
                    step.apply(context, module)
                if step.name in seeds:
                    texts = [
                        *forcing.SCHEDULERS[step.name](module, random.Random(seeds[step.name]))
                    ]
                    if log is not None:
                        log += texts
                if number == self.verified % len(passes):
                    program.verify(module)
        return self.runnable(module)

    def runnable(self, module):
        """Where this CPU cannot run the loop IR's target, it keeps only that one's vectors."""
        if self.has_stand_in:
            stand_in = replace(targets.resolve("native"), vector_bytes=self.target.vector_bytes)
            program.set_target(module, stand_in)
        return module

    def check(self, fired=None):
        module = self.lowered(fired, log := [])
        if fired is not None:
            fired.update(tally.of_module(module))
            fired.update(f"random {text.partition('{')[0]}" for text in log)
            fired.update({f"precision {self.precision}": 1, "states": len(self.state)})
        self.check_values(module, self.backends)
        if self.is_explained and (forced := explained.check(self)):
            one = self.backends[-1:] if self.threads % 2 else self.backends[:1]
            self.check_values(self.runnable(forced), one)

    def check_values(self, module, backends):
        state = self.state
        for backend in backends:
            with self._building(is_last=backend == backends[-1]):
                compiled = fusewright.compile(module, backend=backend, threads=self.threads)
            if state:
                compiled = compiled.stream()
                compiled.reset({name: self.feeds(0)[name] for name in state})
            for run in range(len(self.outputs[0].arrays)):
                found = compiled.run({k: x for k, x in self.feeds(run).items() if k not in state})
                for value in (x for x in self.outputs if x.name not in state.values()):
                    where = f"{value.name} in run {run} of the backend {backend}"
                    _compare(found[value.name], value, run, where)

    def _building(self, is_last):
        """A trial's model is never saved, and the last backend may have the module itself."""
        stack, flags = ExitStack(), [*toolchain.FLAGS, f"-O{self.optimisation}"]
        stack.enter_context(patch.dict(os.environ, _STAND_IN_CC if self.has_stand_in else {}))
        stack.enter_context(patch.object(toolchain, "FLAGS", flags))
        # Other seeds keep the cores busy, and each start of the compiler takes its time.
        stack.enter_context(patch.multiple(library, _UNIT_SIZE=1 << 30, usable_cores=lambda: 1))
        if not self.optimisation:
            stack.enter_context(patch.object(program, "to_text", lambda _: ""))
        if is_last:
            stack.enter_context(patch.object(copies, "copy_of", lambda module: module))
        return stack

    def fault(self, fired=None):
        """What goes wrong, or None."""
        try:
            self.check(fired)
        except Exception as error:
            return error
        return None

    def _simpler(self):
        """Fields, and simpler values for them."""
        made = [x for x in self.values if x.node and x not in self.cut]
        # These come first, since they make each later trial quicker.
        for name, value in {"is_explained": False, "backends": (), "optimisation": 0}.items():
            if getattr(self, name):
                yield name, value
        yield from (("backends", (b,)) for b in self.backends if len(self.backends) > 1)
        alone = dict.fromkeys([*self.outputs, *made])
        yield from (("outputs", (x,)) for x in alone if (x,) != self.outputs)
        for name in ("outputs", "forced", "disable", "schedules"):
            items = getattr(self, name)
            for n in range(len(items) if name != "outputs" or len(items) > 1 else 0):
                yield name, items[:n] + items[n + 1 :]
        for x in reversed(made):
            if x not in self.outputs and len(x.node.output) == 1 and x.dtype != np.int64:
                yield "cut", self.cut | {x}

    def shrunk(self):
        """A case with the same type of fault, from which nothing more can be taken."""
        case, kind, needed = self, type(self.fault()), set()
        while True:
            for change in (x for x in case._simpler() if x not in needed):
                if type(replace(case, **dict([change])).fault()) is kind:
                    case = replace(case, **dict([change]))
                    break
                needed.add(change)
            else:
                return case

    def report(self):
        model = self.model()
        for tensor in model.graph.initializer:
            if np.prod(tensor.dims) > 8:
                tensor.ClearField("raw_data")
        # A verifier adds all of the IR to its message.
        lines = "".join(traceback.format_exception(self.fault(), limit=-3)).splitlines()
        fault = "\n".join(takewhile(lambda line: "builtin.module" not in line, lines))
        schedules = []
        with suppress(Exception):
            self.lowered(log=schedules)
        options = (
            f"{self.target}, {self.threads} threads, {self.precision}, -O{self.optimisation}, "
            f"without {self.disable}, forcing {self.forced}, state {self.state}, {schedules}"
        )
        return f"{options}\n{onnx.printer.to_text(model.graph)}\n{fault}"


def _compare(found, value, run, where):
    expected = value.arrays[run]
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), where
    if value.is_exact or expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, err_msg=where)
    else:
        units = np.broadcast_to(value.units[run] if value.units else 1.0, expected.shape)
        is_held = np.isfinite(units)
        is_hidden = np.isfinite(found) & ~np.isfinite(expected)
        assert not is_hidden.any(), f"{where} is finite at {np.argwhere(is_hidden)[0]}"
        found, expected = (x[is_held] / units[is_held].astype(float) for x in (found, expected))
        np.testing.assert_allclose(found, expected, 0, value.tolerance * value.scale, err_msg=where)

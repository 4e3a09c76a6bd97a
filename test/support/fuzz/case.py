"""One trial: a graph and a way to compile it. A failing one shrinks itself."""

import os
import random
import shutil
import traceback
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from unittest.mock import patch

import numpy as np
import onnx

import fusewright
from fusewright import pipeline
from fusewright.core import target as targets
from fusewright.core.errors import OptionError
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import planning
from fusewright.transforms.calls.outline import OutlineKernels
from fusewright.transforms.fusion.requests import SetSchedule
from support.fuzz import explained
from support.fuzz.graph import ancestors, model_of
from support.fuzz.growth import grow

# Of the largest magnitude that went into a value. Exact values get no tolerance.
TOLERANCE = 1e-4
BACKENDS = ("interpreter", "c")
_TARGET_WEIGHTS = {"x86-64-v3": 10, "x86-64-v4": 3, "generic": 3, "aarch64": 1}
# gcc takes many times longer over vectors that are wider than the CPU's.
_STAND_IN_CC = {"CC": "clang"} if shutil.which("clang") else {}


def _draw_target(dice):
    (name,) = dice.choices(list(_TARGET_WEIGHTS), list(_TARGET_WEIGHTS.values()))
    target = targets.TARGETS[name]
    if name.startswith("x86") and dice.random() < 0.3:
        vnni = "avx512_vnni" if name == "x86-64-v4" else "avx_vnni"
        target = replace(target, features=(*target.features, vnni))
    # With small caches, a small graph is cut into tiles as a large model is.
    divisor = dice.choice([1, 1, 4, 16])
    return replace(target, l1=target.l1 // divisor, l2=target.l2 // divisor)


@lru_cache(64)
def _passes(disable, schedules):
    options = Options(disable=disable, schedule=",".join(schedules))
    return planning.parse(planning.expand("compile", options))


@dataclass(frozen=True)
class Case:
    """The values in `cut` are fed, and not computed. One pass's result is `verified`."""

    outputs: tuple
    target: targets.Target
    threads: int
    disable: tuple
    verified: int
    schedules: tuple
    # The fewest kernels that are outlined.
    least: int = 1
    backends: tuple = BACKENDS
    cut: frozenset = frozenset()

    @staticmethod
    def draw(dice):
        """Every choice comes from `dice`, a `random.Random`."""
        outputs, target, threads = tuple(grow(dice)), _draw_target(dice), dice.randint(1, 4)
        verified, share = dice.randint(-20, 5), dice.choice([0, 0, 0.1, 0.4])
        # The cost models would choose few of these for a small graph.
        choices = [
            f"winograd={dice.choice([2, 2, 3, 4, 4, 5, 6, 7])}",
            f"block={dice.randint(1, 4) * target.lanes}",
        ]
        schedules = tuple(f"set-schedule{{{text}}}" for text in choices if dice.random() < 0.25)
        optional = [step.name for step in pipeline.all_passes() if step.optional]
        disable = tuple(name for name in optional if dice.random() < share)
        return Case(outputs, target, threads, disable, verified, schedules, dice.choice([1, 8]))

    @staticmethod
    def of_seed(seed):
        return Case.draw(random.Random(seed))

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

    def lowered(self):
        module, context = reading.read(self.model(), {}), program.new_context()
        program.set_target(module, self.target)
        passes = _passes(self.disable, self.schedules)
        for number, step in enumerate(passes):
            step = OutlineKernels(self.least) if isinstance(step, OutlineKernels) else step
            # A graph may have no kernel that can take the schedule that was drawn.
            with suppress(OptionError) if isinstance(step, SetSchedule) else nullcontext():
                step.apply(context, module)
            if number == self.verified % len(passes):
                program.verify(module)
        return self.runnable(module)

    def runnable(self, module):
        """Where this CPU cannot run the loop IR's target, it keeps only that one's vectors."""
        if self.has_stand_in:
            stand_in = replace(targets.resolve("native"), vector_bytes=self.target.vector_bytes)
            program.set_target(module, stand_in)
        return module

    def check(self):
        self.check_values(self.lowered(), self.backends)
        if forced := explained.check(self):
            self.check_values(
                self.runnable(forced), [self.backends[self.threads % len(self.backends)]]
            )

    def check_values(self, module, backends):
        for backend in backends:
            with patch.dict(os.environ, _STAND_IN_CC if self.has_stand_in else {}):
                compiled = fusewright.compile(module, backend=backend, threads=self.threads)
            for run in range(len(self.outputs[0].arrays)):
                found = compiled.run(self.feeds(run))
                for value in self.outputs:
                    where = f"{value.name} in run {run} of the backend {backend}"
                    _compare(found[value.name], value, run, where)

    def fault(self):
        """What goes wrong, or None."""
        try:
            self.check()
        except Exception as error:
            return error
        return None

    def _simpler(self):
        made = [x for x in self.values if x.node and x not in self.cut]
        yield from (replace(self, backends=(b,)) for b in self.backends if len(self.backends) > 1)
        yield from (replace(self, outputs=(x,)) for x in made if (x,) != self.outputs)
        for name in ("outputs", "disable", "schedules"):
            items = getattr(self, name)
            for n in range(len(items) if name != "outputs" or len(items) > 1 else 0):
                yield replace(self, **{name: items[:n] + items[n + 1 :]})
        for x in reversed(made):
            if x not in self.outputs and len(x.node.output) == 1 and x.dtype != np.int64:
                yield replace(self, cut=self.cut | {x})

    def shrunk(self):
        """A case with the same type of fault, from which nothing more can be taken."""
        case, kind = self, type(self.fault())
        while simpler := next((c for c in case._simpler() if type(c.fault()) is kind), None):
            case = simpler
        return case

    def report(self):
        model = self.model()
        for tensor in model.graph.initializer:
            if np.prod(tensor.dims) > 8:
                tensor.ClearField("raw_data")
        # A verifier adds all of the IR to its message.
        lines = "".join(traceback.format_exception(self.fault(), limit=-3)).splitlines()
        fault = "\n".join(takewhile(lambda line: "builtin.module" not in line, lines))
        options = f"{self.target}, {self.threads} threads, without {self.disable}, {self.schedules}"
        return f"{options}\n{onnx.printer.to_text(model.graph)}\n{fault}"


def _compare(found, value, run, where):
    expected = value.arrays[run]
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), where
    if value.is_exact or expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, err_msg=where)
    else:
        np.testing.assert_allclose(found, expected, 0, TOLERANCE * value.scale, err_msg=where)

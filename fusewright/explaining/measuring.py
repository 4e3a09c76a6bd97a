"""Timing an explanation's kernels, and holding each against the machine's peaks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fusewright import compiler
from fusewright.core.cases import Case
from fusewright.core.errors import OptionError
from fusewright.core.text import one_line
from fusewright.dialects import program
from fusewright.explaining.analysis import Analysis
from fusewright.explaining.explanation import KernelEntry, Profile
from fusewright.frontends.reading import ModelSource
from fusewright.measure import feeds, peaks, profile
from fusewright.measure.peaks import Peaks
from fusewright.options import Options, thread_count
from fusewright.runtime.model import Model

SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    """Seeded inputs, with the variant of a compiled model that takes them."""

    case: Case
    model: Model
    inputs: Mapping[str, Any]

    @staticmethod
    def of(source: ModelSource, options: Options) -> Run:
        model = compiler.compile_with(source, options)
        inputs = feeds.complete(model, {})
        case, variant = model._case_of(inputs)
        if case.shapes:  # Seeded inputs of an unknown rank are scalars, whose times tell nothing.
            raise OptionError(f"--profile needs the shape of {case.shapes[0][0]!r}; give --shape")
        return Run(case, variant, inputs)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: getattr(array, "shape", ()) for name, array in self.inputs.items()}

    def __call__(self) -> object:
        return self.model.run(self.inputs)


def note(kernel: KernelEntry, measured: profile.Kernel, limits: Peaks) -> None:
    """Note a kernel's time, and how near it is to the roofline.

    Of arithmetic and memory, the one that would take longer at its peak binds a kernel. Where the
    data decides how much its loops do, its products count as if they skipped nothing.
    """
    kernel.seconds = measured.seconds
    if measured.work is not None:
        kernel.operations = measured.work.operations
    if kernel.operations is not None and kernel.seconds:
        computing, moving = kernel.operations / limits.operations, kernel.bytes / limits.traffic
        kernel.bound = "arithmetic" if computing > moving else "memory"
        kernel.roofline = max(computing, moving) / kernel.seconds


def add_profile(analysis: Analysis, run: Run) -> None:
    found, threads = analysis.explanation, thread_count(analysis.options.threads)
    timed = profile.profile(run.model, run.inputs, analysis.module, SECONDS)
    limits = peaks.measure(program.target_of(analysis.module), threads)
    for kernel, measured in zip(found.kernels, timed, strict=True):
        note(kernel, measured, limits)
    inputs = [one_line(f"{name} {feeds.spell(array)}") for name, array in run.inputs.items()]
    found.profile = Profile(sum(kernel.seconds for kernel in timed), inputs, *limits)

"""Storing f32 tensors as halves, when the user asks for it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, Array, DType
from fusewright.core.errors import OptionError
from fusewright.dialects.attributes import source
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.values import ConstantOp
from fusewright.options import Options
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Flow, Kernel, blocks
from fusewright.transforms.graph.cleanup import remove_dead_ops
from fusewright.transforms.passes import FunctionPass, Refusal

_HALVES = {"fp16": "f16", "bf16": "bf16"}
# Elements. Smaller constants, such as biases, stay in the cache and so keep their precision.
_LARGE_CONSTANT = 1 << 14


@dataclass(frozen=True)
class StoreHalves(FunctionPass):
    """Under `precision="fp16"` or `"bf16"`, stores weights and tensors between kernels as halves.

    Kernels compute and accumulate in f32, and the model's inputs and outputs keep their types.
    It loses precision.
    """

    name = "store-halves"
    takes = "fusion"
    report_name = "ForceFp16CastFusionPass"
    precision: str = "fp16"

    @classmethod
    def spelled(cls, options: Options) -> str:
        wanted = options.precision in _HALVES
        return f'{cls.name}{{precision="{options.precision}"}}' if wanted else ""

    def run(self, function: FuncOp) -> None:
        if self.precision not in _HALVES:
            raise OptionError(f"unknown precision {self.precision!r}; choose fp16 or bf16")
        for block in blocks(function):
            flow = Flow.read(block)
            halver = _Halver(flow, dtypes.BY_NAME[_HALVES[self.precision]])
            for kernel in flow.kernels:
                halver.convert(kernel)
            flow.write()
            for stage, refusal in halver.outcomes:
                self.remark(function, stage.origin, refusal)
        remove_dead_ops(function)


class _Halver:
    def __init__(self, flow: Flow, half: DType) -> None:
        self.half, self.pinned = half, flow.pinned
        self.stored = {key for kernel in flow.kernels for key in kernel.sources()}
        stages = (stage for kernel in flow.kernels for stage in kernel.stages)
        self.viewed = {T.reads(stage.body)[0].source.key for stage in stages if _is_view(stage)}
        # The tensor of halves for each f32 tensor; None for a constant that was left.
        self.halves: dict[Hashable, Source | None] = {}
        self.outcomes: list[tuple[Stage, Refusal | None]] = []

    def convert(self, kernel: Kernel) -> None:
        """The kernel's own stages go on reading one another in f32."""
        for stage in kernel.stages:
            self._convert_constants(stage)
        stages = [replace(s, body=T.replace_reads(s.body, self._widened)) for s in kernel.stages]
        read_here = {read.source.key for read in T.reads(*(stage.body for stage in stages))}
        kernel.stages = []
        for stage in stages:
            kernel.stages.append(stage)
            if stage.result.dtype != F32 or stage.result.key not in self.stored:
                continue
            self.outcomes.append((stage, refusal := self._refusal(stage)))
            if refusal:
                continue
            if stage.reduced or stage.result.key in read_here:
                value = T.read(stage.result, access.own_index(stage))
            else:
                value = kernel.stages.pop().body
            self.halves[stage.result.key] = result = Source(object(), self.half, stage.result.shape)
            kernel.stages.append(Stage(result, stage.axes, self._narrowed(value), stage.origin))

    def _widened(self, read: T.Read) -> Term | None:
        half = self.halves.get(read.source.key)
        return half and T.read(half, read.indices, read.guard).to(F32)

    def _narrowed(self, value: Term) -> Term:
        """A choice among halves stays one, so that a concatenation can still be done in place."""
        if isinstance(value, T.Cast) and value.args[0].dtype == self.half:
            return value.args[0]
        if isinstance(value, T.Select) and isinstance(value.args[0], T.Holds):
            return T.select(value.args[0], *map(self._narrowed, value.args[1:]))
        return value.to(self.half)

    def _refusal(self, stage: Stage) -> Refusal | None:
        if stage.result.key in self.pinned:
            return Refusal("it is an output, or the input of an op that reads whole tensors")
        if _is_view(stage) or stage.result.key in self.viewed:
            return Refusal("it shares its memory with another tensor, and would need a copy")
        is_sum = stage.combiner == "arith.addf"
        if is_sum and access.pattern_of(stage) is access.Pattern.REDUCTION:
            return Refusal("it is a plain sum, which may overflow a half")
        numbers = (
            t.value for t in T.walk(stage.body) if isinstance(t, T.Constant) and t.dtype == F32
        )
        if any(map(self._overflows, numbers)):
            return Refusal(f"it is computed with a number beyond {dtypes.NAME[self.half]}'s range")
        return None

    def _overflows(self, array: Array) -> bool:
        largest = float(dtypes.finfo(self.half).max)
        return bool((np.isfinite(array) & (np.abs(array) > largest)).any())

    def _convert_constants(self, stage: Stage) -> None:
        product = access.contraction_of(stage)
        weights = T.reads(product.b) if product else []
        for read in T.reads(stage.body):
            key, owner = read.source.key, getattr(read.source.key, "owner", None)
            if not isinstance(owner, ConstantOp) or read.dtype != F32 or key in self.halves:
                continue
            if read not in weights and access.elements(read.source) < _LARGE_CONSTANT:
                continue
            self.halves[key], refusal = None, None
            if self._overflows(array := owner.array()):
                refusal = Refusal(f"a weight lies beyond {dtypes.NAME[self.half]}'s range")
            else:
                name = owner.weight.data if owner.weight else "weight"
                stored = Builder(InsertPoint.before(owner)).constant(array, self.half, name)
                self.halves[key] = source(stored.value)
            self.outcomes.append((stage, refusal))


def _is_view(stage: Stage) -> bool:
    return isinstance(stage.body, T.Read) and access.keeps_order(stage.body, stage)

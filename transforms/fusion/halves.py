"""Storing f32 tensors as halves, when the user asks for it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, Array, DType
from fusewright.core.errors import OptionError
from fusewright.dialects import scalar
from fusewright.dialects.attributes import source, tensor_type
from fusewright.dialects.base import outline
from fusewright.dialects.fusion import KernelOp, ReadOp, Stage, StageOp
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.dialects.products import is_weight
from fusewright.options import Options
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Source, Term
from fusewright.transforms import blocking
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.fusion import access, readers
from fusewright.transforms.fusion.flow import kernel_of
from fusewright.transforms.passes import FunctionPass, Pattern, Refusal, walk_and_apply

_HALVES = {"fp16": "f16", "bf16": "bf16"}
# Elements. Smaller constants, such as biases, stay in the cache and so keep their precision.
_LARGE_CONSTANT = 1 << 14
# Multiply-adds. A product of so many, with many rows, is bound by arithmetic and not by memory.
_LARGE_PRODUCT = 1 << 22


@dataclass
class _Halving(Pattern):
    half: DType

    def _slower(self, stages: Iterable[Stage]) -> Refusal | None:
        """Why halves would slow these stages down.

        They never slow a model with state, whose products mostly get one row in a run.
        """
        has_dots = blocking.has_bf16_dots(self.target)
        if self.half != dtypes.BF16 or has_dots or "states" in self.function.attributes:
            return None
        products = (stage.contraction for stage in stages if stage.contraction)
        if any(_is_compute_bound(product) for product in products):
            return Refusal("this target must widen bf16 to multiply, which slows a large product")
        return None


def _is_compute_bound(product: Contraction) -> bool:
    rows = count(product.rows)
    work = rows * count(product.batch + product.columns + product.depth)
    return rows >= blocking.MANY_ROWS and work >= _LARGE_PRODUCT


@dataclass
class HalveWeights(_Halving):
    """read(f32 weight) -> cast(read(weight as halves), f32). It loses precision."""

    _refused: set[ConstantOp] = field(default_factory=set)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: StageOp, rewriter: PatternRewriter) -> None:
        stage = op.stage()
        for constant in _weights(stage):
            if constant in self._refused:
                continue
            refusal = self._slower(x.stage() for x in readers.stages_reading(constant.result))
            if not refusal and _overflows(array := constant.array(), self.half):
                refusal = Refusal(f"a weight lies beyond {dtypes.NAME[self.half]}'s range")
            if refusal:
                self.remark(stage.origin, refusal)
                self._refused.add(constant)
                continue
            b = Builder(InsertPoint.before(constant))
            halves = b.constant(array, self.half, weight_name(constant))
            _read_instead(constant.result, halves.value, rewriter)
            self.remark(stage.origin)


@dataclass
class HalveResults(_Halving):
    """A kernel's f32 result -> halves, which the other kernels widen. It loses precision.

    The kernel's own stages go on reading one another in f32.
    """

    @cached_property
    def _quantised(self) -> set[Hashable]:
        """The tensors whose elements end as integers, with no sum or other fold on the way."""
        return self._reaching(_makes_integers, lambda stage: not stage.reduced)

    @cached_property
    def _compared(self) -> set[Hashable]:
        """The tensors that are compared with others, perhaps by way of their extremes."""
        return self._reaching(_compares, lambda stage: stage.combiner != "arith.addf")

    def _reaching(
        self, is_end: Callable[[Term], bool], passes_on: Callable[[Stage], bool]
    ) -> set[Hashable]:
        """The float tensors that reach one of some terms, through stages that pass them on."""
        found: set[Hashable] = set()
        kernels = [kernel_of(op) for op in outline(self.function) if isinstance(op, KernelOp)]
        for stage in reversed([stage for kernel in kernels for stage in kernel.stages]):
            goes_on = stage.result.key in found and passes_on(stage)
            reads = stage.reads if goes_on else T.reads(*filter(is_end, T.walk(stage.body)))
            found.update(read.source.key for read in reads if dtypes.is_float(read.dtype))
        return found

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        passed_on = {x for x in op.outputs if x.type.dtype == F32 and readers.stages_reading(x)}
        if not passed_on:
            return
        kernel, stored = kernel_of(op), {result: source(result) for result in op.results}
        read_here = {read.source.key for read in T.reads(*(x.body for x in kernel.stages))}
        stages: list[Stage] = []
        for stage in kernel.stages:
            stages.append(stage)
            if (key := stage.result.key) not in passed_on:
                continue
            self.remark(stage.origin, refusal := self._refusal(stage, kernel.stages))
            if refusal:
                continue
            is_needed = stage.reduced or key in read_here
            value = (
                T.read(stage.result, access.own_index(stage)) if is_needed else stages.pop().body
            )
            stored[key] = Source(object(), self.half, stage.result.shape)
            stages.append(Stage(stored[key], stage.axes, self._narrowed(value), stage.origin))
        if stages == kernel.stages:
            return
        new = rewriter.insert(KernelOp.of(stages, list(stored.values()), kernel.tile))
        for old, result in zip(op.results, new.results):
            if old.type != result.type:
                _read_instead(old, result, rewriter)
        rewriter.replace(op, [], new.results)

    def _refusal(self, stage: Stage, kernel: list[Stage]) -> Refusal | None:
        if readers.is_pinned(stage.result.key):
            return Refusal("it is an output, or the input of an op that reads whole tensors")
        reading = [op.stage() for op in readers.stages_reading(stage.result.key)]
        if access.is_copy(stage) or any(map(access.is_copy, reading)):
            return Refusal("it shares its memory with another tensor, and would need a copy")
        is_sum = stage.combiner == "arith.addf"
        if is_sum and access.pattern_of(stage) is access.Pattern.REDUCTION:
            return Refusal("it is a plain sum, which may overflow a half")
        if isinstance(stage.body, T.Cast) and _outgrows(stage.body.args[0].dtype, self.half):
            return Refusal("it holds wide integers, which may overflow a half")
        if stage.result.key in self._quantised:
            return Refusal("it is rounded to integers later, which a half's error would change")
        if stage.result.key in self._compared:
            return Refusal("it is compared with another tensor, which a half would no longer equal")
        numbers = (t for t in T.walk(stage.body) if isinstance(t, T.Constant) and t.dtype == F32)
        if any(_overflows(number.value, self.half) for number in numbers):
            return Refusal(f"it is computed with a number beyond {dtypes.NAME[self.half]}'s range")
        return self._slower([*kernel, *reading])

    def _narrowed(self, value: Term) -> Term:
        """A choice among halves stays one, so that a concatenation can still be done in place."""
        if isinstance(value, T.Cast) and value.args[0].dtype == self.half:
            return value.args[0]
        if isinstance(value, T.Select) and isinstance(value.args[0], T.Holds):
            return T.select(value.args[0], *map(self._narrowed, value.args[1:]))
        return value.to(self.half)


@dataclass
class RoundRows(_Halving):
    """f32 rows times bf16 weights -> bf16 rows, which the target multiplies. It loses precision."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter) -> None:
        kernel = kernel_of(op)
        if (stages := [*map(self._rounded, kernel.stages)]) != kernel.stages:
            rewriter.replace(op, KernelOp.of(stages, [*map(source, op.results)], kernel.tile))

    def _rounded(self, stage: Stage) -> Stage:
        product = stage.contraction
        if not (product and is_weight(product.b) and _is_compute_bound(product)):
            return stage
        a, b = product.a.to(self.half).to(product.a.dtype), product.b
        is_new = not blocking.bf16_factors(product.a, b, self.target)
        if not (is_new and blocking.bf16_factors(a, b, self.target)):
            return stage
        self.remark(stage.origin)
        return replace(stage, body=T.reduce("add", stage.reduced, a * b))


@dataclass(frozen=True)
class StoreHalves(FunctionPass):
    """Under `precision="fp16"` or `"bf16"`, stores weights and tensors between kernels as halves.

        %y = fusion.kernel tile [] { ... } : f32[8]
        ... %v = fusion.read %y[i] : f32

    becomes

        %y = fusion.kernel tile [] { ... scalar.cast %result f32 to f16 ... } : f16[8]
        ... %half = fusion.read %y[i] : f16
            %v = scalar.cast %half f16 to f32 : f32

    Kernels compute and accumulate in f32, and the model's inputs and outputs keep their types.
    It loses precision. Where the target cannot multiply bf16, large products keep their f32.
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
        half = dtypes.BY_NAME[_HALVES[self.precision]]
        walk_and_apply(function, HalveWeights(self, function, half))
        walk_and_apply(function, HalveResults(self, function, half))
        walk_and_apply(function, RoundRows(self, function, half))
        remove_dead_ops(function)


def _weights(stage: Stage) -> list[ConstantOp]:
    """The f32 constants of a stage that are large, or that it multiplies by as a product."""
    product = stage.contraction
    factors = T.reads(product.b) if product else []
    owners = dict.fromkeys(
        read.source.key.owner
        for read in stage.reads
        if read.dtype == F32
        if read in factors or access.elements(read.source) >= _LARGE_CONSTANT
    )
    return [owner for owner in owners if isinstance(owner, ConstantOp)]


def _makes_integers(term: Term) -> bool:
    if isinstance(term, T.Cast):
        return dtypes.is_float(term.args[0].dtype) and dtypes.is_integer(term.dtype)
    return T.applies(term, "math.roundeven", "math.floor", "math.ceil", "math.trunc")


def _compares(term: Term) -> bool:
    """Whether it compares two tensors, and not one with a number or with itself."""
    if not isinstance(term, T.Compare) or term.args[0] is term.args[1]:
        return False
    return not any(map(is_weight, term.args))


def _overflows(array: Array, half: DType) -> bool:
    largest = float(dtypes.finfo(half).max)
    return bool((np.isfinite(array) & (np.abs(array) > largest)).any())


def _outgrows(dtype: DType, half: DType) -> bool:
    return dtypes.is_integer(dtype) and _overflows(np.array(dtypes.limits(dtype), float), half)


def _read_instead(tensor: SSAValue, halves: SSAValue, rewriter: PatternRewriter) -> None:
    """read(tensor) -> cast(read(halves), f32)"""
    half = tensor_type(halves).dtype
    for read in readers.reads_of(tensor):
        narrow = ReadOp.create(
            operands=[halves, *read.lookups.values()],
            result_types=[scalar.value_type(half)],
            properties=dict(read.properties),
        )
        wide = scalar.CastOp.make(narrow.results, read.result_types, source=half, to=F32)
        rewriter.replace(read, [narrow, wide])

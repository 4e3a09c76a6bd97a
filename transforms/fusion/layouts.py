"""Choosing the order in memory of each tensor's axes.

Every read is an indexed expression, so a new layout is a permutation of a stage's axes and of
the indices that read it. No transposes are inserted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import AxesAttr, IndicesAttr, TensorType
from fusewright.dialects.fusion import ReadOp, Stage, StageOp
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.values import ConstantOp, is_constant, weight_name
from fusewright.dialects.products import is_weight
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.contraction import windows
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.fusion import access, readers
from fusewright.transforms.passes import FunctionPass, Pattern, Refusal, walk_and_apply

Item = TypeVar("Item")


class PermuteStage(Pattern):
    """stage [i, j] and its reads t[a, b] -> stage [j, i] and t[b, a]. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: StageOp, rewriter: PatternRewriter) -> None:
        stage, kernel = op.stage(), readers.kernel_around(op)
        order = _best_order(stage)
        if _is_idle(order, stage.result.shape):
            return
        results = [outer for own, outer in zip(kernel.yielded, kernel.results) if own is op.result]
        if any(readers.is_pinned(result) or _is_viewed(result) for result in results):
            reason = "the result leaves the kernels, so it keeps the model's own layout"
            self.remark(stage.origin, Refusal(reason))
            return
        if stage.contraction:
            self.remark(stage.origin)
        op.properties["axes"] = axes = AxesAttr(_permuted(stage.axes, order))
        kind = TensorType.of(stage.result.dtype, axes.indices())
        for tensor in (op.result, *results):
            for read in readers.reads_of(tensor):
                _permute_read(read, order, rewriter)
            rewriter.replace_value_with_new_type(tensor, kind)


class TransposeConstants(Pattern):
    """w[i, j], where the stage is densest along i -> transposed w[j, i]. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: StageOp, rewriter: PatternRewriter) -> None:
        reads = [inner for inner in op.body.ops if isinstance(inner, ReadOp) and not inner.lookups]
        reads = [read for read in reads if is_constant(read.tensor) and len(read.at) > 1]
        # A product's constants are packed later, and a reduction of rows runs along its sum.
        skipped = (access.Pattern.CONTRACTION, access.Pattern.REDUCTION)
        if not reads or access.pattern_of(stage := op.stage()) in skipped:
            return
        for read in reads:
            constant, inner = read.tensor.owner, _densest_axis(stage, read)
            assert isinstance(constant, ConstantOp)
            order = sorted(range(len(read.at)), key=lambda n: inner in sym.symbols(read.at[n]))
            if _is_idle(order, constant.result.type.shape):
                continue
            b, array = Builder(InsertPoint.before(constant)), constant.array().transpose(order)
            read.operands[0] = b.constant(array.copy(), name=weight_name(constant)).value
            _permute_read(read, order, rewriter)


class ChooseLayouts(FunctionPass):
    """Gives convolutions a channels-last result, and carries it through their neighbours.

        %y = fusion.stage [n < 1, channel < 16, x < 10] reduce arith.addf over ...
        ... fusion.read %y[0, channel, x]

    becomes

        %y = fusion.stage [n < 1, x < 10, channel < 16] reduce arith.addf over ...
        ... fusion.read %y[0, x, channel]

    A matrix product stores its columns innermost. Any other stage follows its largest input,
    and its constants follow it. Exact.
    """

    name = "choose-layouts"
    takes = "fusion"
    report_name = "ConvFormatRefreshFusionPass"

    def run(self, function: FuncOp) -> None:
        walk_and_apply(function, PermuteStage(self, function))
        walk_and_apply(function, TransposeConstants(self, function))
        remove_dead_ops(function)


def _permuted(items: Sequence[Item], order: Sequence[int]) -> tuple[Item, ...]:
    return tuple(items[place] for place in order)


def _is_idle(order: Sequence[int], shape: sym.Shape) -> bool:
    """Whether a permutation leaves every element where it is."""
    moving = [place for place in order if shape[place] != 1]
    return moving == sorted(moving)


def _permute_read(read: ReadOp, order: Sequence[int], rewriter: PatternRewriter) -> None:
    read.properties["index"] = IndicesAttr(_permuted(read.at, order))
    rewriter.notify_op_modified(read)


def _is_viewed(result: SSAValue) -> bool:
    """Whether its only reader copies it out in order. As it is, that copy is a view."""
    kernels = {readers.kernel_around(op) for op in readers.stages_reading(result)}
    if len(kernels) != 1 or (stage := (kernel := kernels.pop()).lone_stage()) is None:
        return False
    return readers.is_pinned(kernel.results[0]) and access.is_copy(stage)


def _best_order(stage: Stage) -> list[int]:
    places = range(len(stage.axes))
    if product := stage.contraction:
        is_swapped = windows(product.b, product.columns, product.depth) and is_weight(product.a)
        channels = product.rows if is_swapped else product.columns
        return sorted(places, key=lambda place: stage.axes[place] in channels)
    names = {axis.name for axis in live(stage.axes)}
    reads = [read for read in stage.reads if names <= sym.symbols(*read.indices)]
    if not reads:
        return list(places)
    lead = max(reads, key=lambda r: (not is_constant(r.source.key), access.elements(r.source)))
    address = T.address(lead, stage.extents)

    def stride(place: int) -> float:
        """How far the address moves over the axis, for each step along it."""
        name, extent = stage.axes[place]
        if name not in names:
            return float("inf")
        far = max(sym.estimate(extent) - 1, 1)
        others = dict.fromkeys(stage.extents, 0)
        ends = (sym.substitute(address, others | {name: i}) for i in (0, far))
        start, end = (sym.estimate(ranges.simplify(index, {})) for index in ends)
        return abs(end - start) / far or float("inf")

    return sorted(places, key=stride, reverse=True)


def _densest_axis(stage: Stage, constant: ReadOp) -> str | None:
    """The axis that the stage's vectors will run along, where it reads a constant."""
    names = [axis.name for axis in live(stage.axes)]
    if not names or names[-1] in sym.symbols(*constant.at, *constant.conditions):
        return names[-1] if names else None
    # A window that sums over channels, for a single filter, has those in its vectors.
    inputs = (read for read in stage.reads if not is_constant(read.source.key))
    addresses = [T.address(read, stage.extents) for read in inputs]
    dense = (k for k, _ in stage.reduced if any(sym.coefficient(a, k) == 1 for a in addresses))
    return next(dense, None)

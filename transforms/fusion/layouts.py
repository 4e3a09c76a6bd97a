"""Choosing the order in memory of each tensor's axes.

Every read is an indexed expression, so a new layout is a permutation of a stage's axes and of
the indices that read it. No transposes are inserted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import source
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.builder import Builder
from fusewright.dialects.graph.values import ConstantOp, is_constant
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Flow, blocks
from fusewright.transforms.graph.cleanup import remove_dead_ops
from fusewright.transforms.passes import FunctionPass, Refusal


@dataclass(frozen=True)
class ChooseLayouts(FunctionPass):
    """Gives convolutions a channels-last result, and carries it through their neighbours.

    A matrix product stores its columns innermost. Any other stage follows its largest input,
    and its constants follow it.
    """

    name = "choose-layouts"
    takes = "fusion"
    report_name = "ConvFormatRefreshFusionPass"

    def run(self, function: FuncOp) -> None:
        for block in blocks(function):
            flow = Flow.read(block)
            moved: dict[Hashable, tuple[Source, Sequence[int]]] = {}
            fixed = flow.pinned | _viewed(flow)
            for kernel in flow.kernels:
                kernel.stages = [self._lay_out(function, s, fixed, moved) for s in kernel.stages]
            flow.write()
        remove_dead_ops(function)

    def _lay_out(
        self,
        function: FuncOp,
        stage: Stage,
        fixed: set[Hashable],
        moved: dict[Hashable, tuple[Source, Sequence[int]]],
    ) -> Stage:
        def follow(read: T.Read) -> Term | None:
            return (
                _permuted_read(read, *moved[read.source.key]) if read.source.key in moved else None
            )

        stage = replace(stage, body=T.replace_reads(stage.body, follow))
        product = access.contraction_of(stage)
        order = _best_order(stage)
        live = [place for place in order if stage.axes[place].extent != 1]
        if live != sorted(live) and stage.result.key in fixed:
            reason = "the result leaves the kernels, so it keeps the model's own layout"
            self.remark(function, stage.origin, Refusal(reason))
        elif live != sorted(live):
            axes = tuple(stage.axes[place] for place in order)
            result = stage.result._replace(shape=tuple(axis.extent for axis in axes))
            moved[result.key] = (result, order)
            stage = replace(stage, result=result, axes=axes)
            if product:
                self.remark(function, stage.origin)
        return stage if product else _with_dense_constants(stage)


def _viewed(flow: Flow) -> set[Hashable]:
    """The tensors whose only reader copies them out in order. As they are, that copy is a view."""
    readers = Counter(key for kernel in flow.kernels for key in kernel.sources())
    return {
        stage.body.source.key
        for stage, *others in (kernel.stages for kernel in flow.kernels)
        if not others and stage.result.key in flow.pinned and isinstance(stage.body, T.Read)
        if access.keeps_order(stage.body, stage) and readers[stage.body.source.key] == 1
    }


def _permuted_read(read: T.Read, tensor: Source, order: Sequence[int]) -> Term:
    return T.read(tensor, (read.indices[place] for place in order), read.guard)


def _best_order(stage: Stage) -> list[int]:
    places = range(len(stage.axes))
    if product := access.contraction_of(stage):
        return sorted(places, key=lambda place: stage.axes[place] in product.columns)
    live = {axis.name for axis in stage.axes if axis.extent != 1}
    reads = [read for read in T.reads(stage.body) if live <= read.symbols]
    if not reads:
        return list(places)
    lead = max(reads, key=lambda r: (not is_constant(r.source.key), access.elements(r.source)))
    address = T.address(lead, stage.extents)

    def stride(place: int) -> float:
        """How far the address moves over the axis, for each step along it."""
        name, extent = stage.axes[place]
        if name not in live:
            return float("inf")
        far = max(sym.estimate(extent) - 1, 1)
        others = dict.fromkeys(stage.extents, 0)
        ends = (sym.substitute(address, others | {name: i}) for i in (0, far))
        start, end = (sym.estimate(ranges.simplify(index, {})) for index in ends)
        return abs(end - start) / far or float("inf")

    return sorted(places, key=stride, reverse=True)


def _with_dense_constants(stage: Stage) -> Stage:
    """Transpose the constants that the stage's densest axis would otherwise step across."""
    live = [axis.name for axis in stage.axes if axis.extent != 1]
    addresses = [
        T.address(r, stage.extents) for r in T.reads(stage.body) if not is_constant(r.source.key)
    ]
    # A window that sums over channels, for a single filter, has those in its vectors.
    dense = [
        k.name for k in stage.reduced if any(sym.coefficient(a, k.name) == 1 for a in addresses)
    ]

    def transposed(read: T.Read) -> Term | None:
        owner = getattr(read.source.key, "owner", None)
        if not live or not isinstance(owner, ConstantOp) or read.inputs:
            return None
        inner = live[-1] if live[-1] in read.symbols or not dense else dense[0]
        order = sorted(
            range(len(read.indices)), key=lambda n: inner in sym.symbols(read.indices[n])
        )
        moving = [place for place in order if read.source.shape[place] != 1]
        if moving == sorted(moving):
            return None
        name = owner.weight.data if owner.weight else "constant"
        builder = Builder(InsertPoint.before(owner))
        new = builder.constant(owner.array().transpose(order).copy(), name=name)
        return _permuted_read(read, source(new.value), order)

    folds_rows = access.pattern_of(stage) is access.Pattern.REDUCTION
    return stage if folds_rows else replace(stage, body=T.replace_reads(stage.body, transposed))

"""The last step of fusion: the patterns that put the kernels it has chosen into the IR."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.dialects.fusion import KernelOp
from fusewright.transforms.dead_code import is_dead
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.fusion.grouping import needs_nothing
from fusewright.transforms.passes import apply_in_order


@dataclass
class HoistConstant(RewritePattern):
    """Moves a constant above the first op that computes, since its readers may move up."""

    first: Operation

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if needs_nothing(op):
            op.detach()
            rewriter.insert(op, InsertPoint.before(self.first))


@dataclass
class WriteGroups(RewritePattern):
    """An old kernel -> the new kernels that run in its place. The old one is left dead.

    A stage is stored if it is `wanted`. Ops that stay go on to use the `pinned` ones.
    """

    groups: Mapping[Operation, Sequence[Kernel]]
    wanted: Collection[Hashable]
    pinned: Collection[Hashable]
    # The new value of each stage that has been stored so far.
    tensors: dict[Hashable, SSAValue] = field(default_factory=dict)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter, /) -> None:
        for group in self.groups.get(op, ()):
            stored = [stage.result for stage in group.stages if stage.result.key in self.wanted]
            new = rewriter.insert(KernelOp.of(group.stages, stored, group.tile, self.tensors))
            for tensor, value in zip(stored, new.results):
                self.tensors[tensor.key] = value
                if tensor.key in self.pinned and isinstance(tensor.key, SSAValue):
                    rewriter.replace_all_uses_with(tensor.key, value)


class EraseDeadKernel(RewritePattern):
    """A kernel whose results nothing uses -> nothing."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: KernelOp, rewriter: PatternRewriter, /) -> None:
        if is_dead(op):
            op.discard_stages()
            rewriter.erase(op)


def regroup(
    block: Block, groups: Mapping[Operation, Sequence[Kernel]], pinned: set[Hashable]
) -> None:
    """Replace a block's kernels by `groups`, which has the new ones under the op at their place."""
    ops = list(dropwhile(needs_nothing, block.ops))
    kernels = [op for op in ops if isinstance(op, KernelOp)]
    wanted = pinned.union(*(group.sources() for found in groups.values() for group in found))
    apply_in_order(ops, HoistConstant(ops[0]))
    apply_in_order(kernels, WriteGroups(groups, wanted, pinned))
    apply_in_order(reversed(kernels), EraseDeadKernel())

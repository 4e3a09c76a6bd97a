"""Passes that choose how each matrix product is computed, and note that on its stage."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from fusewright.core import symbolic as sym
from fusewright.core.errors import OptionError
from fusewright.dialects import program
from fusewright.dialects.attributes import IndexAttr
from fusewright.dialects.fusion import KernelOp, Stage, StageOp
from fusewright.lowering import axes, blocking, patches, products
from fusewright.lowering.toom_cook import LONGEST_SPAN
from fusewright.terms.contraction import Contraction
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Kernel, kernel_of
from fusewright.transforms.passes import FunctionPass, Refusal

_SIDES = (0, *range(2, LONGEST_SPAN))


def _products(
    root: Operation,
) -> Iterator[tuple[StageOp, Stage, Kernel, dict[Stage, Contraction]]]:
    """Each matrix product: its op, its stage, its kernel, and that kernel's tiled products."""
    for op in [op for op in root.walk() if isinstance(op, KernelOp)]:
        if any(stage_op.reduce for stage_op in op.stage_ops):
            kernel = axes.split_divided_axes(kernel_of(op))
            found = products.products_of(kernel)
            for stage_op, stage in zip(op.stage_ops, kernel.stages):
                if access.contraction_of(stage):
                    yield stage_op, stage, kernel, found


@dataclass(frozen=True)
class ChooseWinograd(FunctionPass):
    """Has convolutions use Winograd's algorithm, where the cost model says that it pays.

    It changes rounding, and an infinity or NaN in the input spreads over its patch's results.
    """

    name = "choose-winograd"
    takes = "fusion"

    def run(self, function: FuncOp) -> None:
        target = program.target_of(function)
        for op, stage, kernel, found in _products(function):
            if stage in found and found[stage].sliding:
                side = patches.refusal(kernel, found) or patches.best_side(found[stage], target)
                if isinstance(side, int):
                    op.properties["winograd"] = IndexAttr(side)
                self.remark(function, stage.origin, None if isinstance(side, int) else side)


@dataclass(frozen=True)
class ChooseBlocks(FunctionPass):
    """Chooses the channel block, the columns of a register tile, from the type and the target.

    Without it, every block is one vector wide.
    """

    name = "choose-blocks"
    takes = "fusion"
    report_name = "ARefreshCubeC0FusionPass"

    def run(self, function: FuncOp) -> None:
        target = program.target_of(function)
        for op, stage, _, found in _products(function):
            if (product := found.get(stage)) is None:
                reason = "it runs as a plain reduction, since packing its operands would not pay"
                self.remark(function, stage.origin, Refusal(reason))
                continue
            sweeps = patches.sweeps(product, stage.winograd or 0)
            rows = sym.product(axis.extent for axis in patches.rows(product, sweeps))
            columns = sym.product(axis.extent for axis in product.columns)
            op.properties["block"] = IndexAttr(
                blocking.block(rows, columns, product.a.dtype, target)
            )
            self.remark(function, stage.origin)


@dataclass(frozen=True)
class SetSchedule(FunctionPass):
    """Overrides how the matrix products of one kernel, or of all, are computed."""

    name = "set-schedule"
    takes = "fusion"
    # The places of the kernel's source nodes; none for every kernel.
    nodes: tuple[int, ...] = ()
    # The columns of a register tile.
    block: int | None = None
    # The results of one Winograd patch along each window: 2 to 5 (to 7 in 1-D), or 0 for none.
    winograd: int | None = None

    def run(self, function: FuncOp) -> None:
        if self.winograd not in (None, *_SIDES) or (self.block is not None and self.block < 1):
            sides = f"0 or 2 to {_SIDES[-1]}"
            raise OptionError(f"{self.name} takes a positive block, and a winograd of {sides}")
        for kernel_op in [op for op in function.walk() if isinstance(op, KernelOp)]:
            if self.nodes and {node.place for node in kernel_op.origin} != set(self.nodes):
                continue
            for op, stage, kernel, found in _products(kernel_op):
                if self.block and stage in found:
                    op.properties["block"] = IndexAttr(self.block)
                if self.winograd == 0:
                    op.properties.pop("winograd", None)
                elif (
                    self.winograd
                    and stage in found
                    and patches.sweeps(found[stage], self.winograd)
                    and not patches.refusal(kernel, found)
                ):
                    op.properties["winograd"] = IndexAttr(self.winograd)

"""Choosing the columns of each matrix product's register tile."""

from __future__ import annotations

from fusewright.terms import patches
from fusewright.terms.axes import size
from fusewright.transforms import blocking
from fusewright.transforms.fusion.schedule import Product, SchedulePattern
from fusewright.transforms.passes import Choice, PatternPass, Refusal


class _CheapestBlock(SchedulePattern):
    def schedule(self, product: Product) -> None:
        stage, found = product.stage, product.in_registers()
        if isinstance(found, Refusal):
            return self.remark(stage.origin, found)
        rows = found.rows
        if stage.winograd and (whole := stage.contraction):
            rows = tuple(patches.rows(whole, patches.sweeps(whole, stage.winograd)))
        columns = size(found.columns)
        block = blocking.best_block(size(rows), found, self.target)
        why = f"blocks of {block} take the fewest cycles for {columns} columns, padding included"
        if blocking.lies_in_panels(found.b, found.columns, self.target):
            block = blocking.packed_columns(self.target)
            why = f"its second operand lies in panels of {block}"
        if block == stage.block:
            return self.remark(stage.origin, Refusal(f"it already has blocks of {block}"))
        product.op.set(block=block)
        self.remark(stage.origin, Choice(why))


class ChooseBlocks(PatternPass):
    """Chooses the channel block, the columns of a register tile, from the type and the target.

        fusion.stage [i0 < 128, i1 < 384] reduce arith.addf over [k0 < 64]
        -> fusion.stage [i0 < 128, i1 < 384] reduce arith.addf over [k0 < 64] block 64

    Without it, every block is one vector wide.
    """

    name = "choose-blocks"
    takes = "fusion"
    report_name = "ARefreshCubeC0FusionPass"
    patterns = (_CheapestBlock,)

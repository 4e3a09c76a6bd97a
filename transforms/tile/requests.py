"""The pass that carries out what a schedule asks of the tile level."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.utils.exceptions import VerifyException

from fusewright.core.errors import OptionError
from fusewright.dialects import tile
from fusewright.dialects.base import origin_of
from fusewright.dialects.tile.products import products_in
from fusewright.transforms.passes import Pattern, PatternPass
from fusewright.transforms.tile.registers import set_height


class _Follow(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.KernelOp, rewriter: PatternRewriter) -> None:
        if not (op.rows or op.split or op.ahead or op.sizes):
            return
        try:
            self._follow(op)
            op.verify()
        except VerifyException as error:
            node = next(reversed(origin_of(op)), "a kernel")
            cause = str(error).partition("\n")[0]
            raise OptionError(f"the schedule does not fit {node}: {cause}") from error
        op.set(rows=None, split=None, ahead=None, sizes=None)
        rewriter.notify_op_modified(op)
        self.remark(origin_of(op))

    @staticmethod
    def _follow(op: tile.KernelOp) -> None:
        products = [x for phase in op.phases for x in products_in(phase) if x.rows]
        if not products and (op.rows or op.split or op.ahead):
            raise VerifyException("none of its products has a register tile")
        for product in products:
            if op.rows:
                set_height(product, op.rows.number)
            if op.split:
                product.set(split=op.split)
            if op.ahead:
                product.set(ahead=op.ahead, shares=1)
            product.verify_()
        if op.sizes:
            phase = op.phases[-1]
            if len(op.sizes.data) != len(phase.axes.data):
                raise VerifyException(f"expected a size for each of {phase.axes.spell()}")
            phase.set(sizes=op.sizes)
            phase.verify_()


class FollowSchedule(PatternPass):
    """Gives a kernel's products and its last phase what `set-schedule` asked for.

        tile.kernel rows 4 sizes [8] { tile.phase [m0 < 64] { tile.product ... rows 6 {...
        -> tile.kernel { tile.phase [m0 < 64] sizes [8] { tile.product ... rows 4 {...

    A request that does not fit its kernel ends the compile with an error.
    """

    name = "follow-schedule"
    takes = "tile"
    patterns = (_Follow,)

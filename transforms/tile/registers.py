"""Passes that fit a product to the registers, and its depth to the cache."""

from __future__ import annotations

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.dialects import scalar, tile
from fusewright.terms.axes import count
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal


def _tails(leftovers: list[int], height: int) -> list[int]:
    """The heights of the lower register tiles that take the rows which are left over.

    Each height costs code, so of several that may occur only a few are kept. One or two rows would
    waste the most in a tall tile.
    """
    if len(leftovers) <= 1:
        return leftovers
    return sorted({rows for rows in (1, 2, height - 1) if 0 < rows < height})


def set_height(op: tile.ProductOp, height: int) -> None:
    op.set(rows=height, tails=_tails(op.leftovers(height), height) or None)


class _TallestTile(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        if op.rows:
            return
        origin, target = op.phase.origin, self.target
        if op.width % target.lanes:
            return self.remark(origin, Refusal(f"{op.width} columns do not fill whole vectors"))
        if why := op.register_obstacle():
            return self.remark(origin, Refusal(why))
        height = blocking.register_rows(op.row.extent, op.width, op.dtype, target)
        if op.is_packed:
            height = blocking.packed_rows(op.row.extent, target)
        if op.paired:
            height = blocking.paired_rows(op.row.extent, op.width, target)
        set_height(op, height)
        rewriter.notify_op_modified(op)
        sums = height * op.width * op.dtype.itemsize // target.vector_bytes
        used = f"{sums} of the {target.registers} registers"
        self.remark(origin, Choice(f"the sums of {height} rows and {op.width} columns take {used}"))


class ChooseRegisterTiles(PatternPass):
    """Gives each product the tallest register tile that fits, and lower ones for the last rows.

        tile.product [n0 < 256] over [k0 < 128] columns 64
        -> tile.product [n0 < 256] over [k0 < 128] columns 64 rows 6 tails [4]

    It changes how the sums round. A product that it refuses runs as a plain reduction.
    """

    name = "choose-register-tiles"
    takes = "tile"
    patterns = (_TallestTile,)


class _SplitDepth(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        first, *others = op.over.data
        if not op.rows or op.split or (op.members and not others) or op.is_packed:
            return
        per_step = count(others) * op.width * scalar.dtype_of(op.accumulate.b.type).itemsize
        panel, room = sym.estimate(first.extent) * per_step, blocking.resident_bytes(self.target)
        if panel <= room:
            return self.remark(op.phase.origin, Refusal(f"a panel of {panel} bytes stays in L2"))
        part = blocking.even_block(first.extent, blocking.panel_bytes(self.target) // per_step)
        op.set(split=part)
        rewriter.notify_op_modified(op)
        why = f"L2 keeps {room} of a panel's {panel} bytes, so it is summed {part} steps at a time"
        self.remark(op.phase.origin, Choice(why))


class SplitDepth(PatternPass):
    """Sums a part of the depth at a time, where one panel would overflow L2. Exact.

        tile.product [] over [k0 < 8192] columns 64 rows 6
        -> tile.product [] over [k0 < 8192] columns 64 rows 6 split 1024

    All rows of a tile then use one part of the panel while it is in the cache.
    """

    name = "split-depth"
    takes = "tile"
    patterns = (_SplitDepth,)

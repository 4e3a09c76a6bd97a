"""How many of a product's columns one tile covers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.dialects import tile
from fusewright.terms.axes import count, size
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Axis
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing
from fusewright.transforms.tile.roles import Roles, candidates

# Columns. The sums of a strip this wide stay in L1 until its epilogue has run.
_WIDEST = 512
# Columns. A narrower tile would spend its time on fetching `a`.
_NARROWEST = 64
# Multiply-adds. Less than this in a tile does not pay for handing it to another thread.
_SMALLEST_TILE = 1 << 14


@dataclass(frozen=True)
class Work:
    """What the products of a phase do, taken together."""

    batch: Sequence[Axis]
    rows: Index
    columns: Index
    # The rows and columns of the smallest tile that is whole register tiles for each product.
    height: int
    width: int
    # What they read of `b` for one column, before any narrowing.
    bytes_per_column: int

    def fitting_columns(self, target: Target) -> int:
        """How many columns have a part of `b` that stays in L2 while all rows go by."""
        most = min(blocking.panel_bytes(target) // max(self.bytes_per_column, 1), _WIDEST)
        return blocking.even_block(self.columns, most, self.width)

    def shared_columns(self) -> int | None:
        """How many columns a thread should take, if the rows are too few to keep all busy."""
        strips = -(-self.rows // self.height) if isinstance(self.rows, int) else 1
        if (others := max(strips * count(self.batch), 1)) >= blocking.ENOUGH_TILES:
            return None
        share = sym.estimate(self.columns) * others // blocking.ENOUGH_TILES
        worthwhile = _SMALLEST_TILE * F32.itemsize // max(self.bytes_per_column * self.height, 1)
        return blocking.even_block(self.columns, max(share, worthwhile, _NARROWEST), self.width)

    def tile_columns(self, target: Target) -> tuple[int, str]:
        """The columns of a tile, and why it has no more."""
        fitting, shared = self.fitting_columns(target), self.shared_columns()
        if shared is not None and shared < fitting:
            return shared, "the rows are few, so threads share the columns"
        if self.bytes_per_column * self.width > blocking.panel_bytes(target):
            return fitting, "even one register tile's panel is over a quarter of L2"
        if self.bytes_per_column * _WIDEST > blocking.panel_bytes(target):
            return fitting, "their part of the second operand stays in L2"
        return fitting, "their sums stay in L1"


class _SinkColumns(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        found = {s: p for s, p in candidates(op).items() if isinstance(p, Contraction)}
        if not found:
            return
        if not (roles := Roles.of(op, [*found.values()])).columns:
            return
        columns, why = self._work(roles, found).tile_columns(self.target)
        if not isinstance(total := size(roles.columns), int):
            return self.remark(op.origin, Refusal("only the run says how many columns there are"))
        if columns < total:
            return self.remark(op.origin, Refusal(f"a tile takes {columns} of {total}: {why}"))
        editing.sink(op, roles.columns, rewriter)
        self.remark(op.origin, Choice(f"all {total} columns fit in one tile"))

    def _work(self, roles: Roles, found: dict[tile.StageOp, Contraction]) -> Work:
        rows, widths, heights = size(roles.rows), [], []
        for stage, product in found.items():
            widths.append(blocking.register_columns(stage.block, self.target))
            heights.append(blocking.register_rows(rows, widths[-1], product.b.dtype, self.target))
        per_column = sum(count(p.depth) * p.b.dtype.itemsize for p in found.values())
        height, width = math.lcm(*heights), math.lcm(*widths)
        return Work(roles.batch, rows, size(roles.columns), height, width, per_column)


class KeepColumnsWhole(PatternPass):
    """Moves a product's column axes into the stages, where one tile would cover them all. Exact.

        tile.phase [i0 < 900, i1 < 64] inner i1 { tile.stage [] {...} }
        -> tile.phase [i0 < 900] { tile.stage [i1 < 64] {...} }

    A tile is then all there is to its rows, so it can pack them by itself, in L1.
    """

    name = "keep-columns-whole"
    takes = "tile"
    patterns = (_SinkColumns,)

"""The pass that lays out a product's second operand as register tiles read it."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import tile
from fusewright.dialects.products import is_weight, reads_any
from fusewright.terms import term as T
from fusewright.terms.axes import offset, size, step_along
from fusewright.terms.term import Axis, Term
from fusewright.transforms import blocking
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing, softmax
from fusewright.transforms.tile.axes import row_axes


class _Digit(NamedTuple):
    """An axis of the packed tensor that stands for a part of the column's number."""

    axis: Axis
    value: Index


def _digits(op: tile.ProductOp, taken: set[str]) -> tuple[_Digit, _Digit, _Digit]:
    """A column's tile, its panel in that, and its place in that.

    Tiles matter only where they are known, and sweep the product's own axes.
    """
    (_, extent), n, width = op.column, op.column.at, op.width
    tiles, panel, member = (sym.fresh_name(prefix, taken) for prefix in "bpc")
    place = _Digit(Axis(member, width), n % width)
    if op.phase.sizes and op.phase.inner and op.batch:
        length = op.phase.tile[op.column.name]
        first = _Digit(Axis(tiles, sym.ceil_div(extent, length)), n // length)
        return first, _Digit(Axis(panel, length // width), n % length // width), place
    return (
        _Digit(Axis(tiles, 1), 0),
        _Digit(Axis(panel, sym.ceil_div(extent, width)), n // width),
        place,
    )


def _has_dense_rows(op: tile.ProductOp, b: Term) -> bool:
    """Whether register tiles can load whole vectors of a second operand where it is."""
    if not isinstance(b, T.Read) or op.group != 1 or op.steps_along_depth(b) is None:
        return False
    return step_along(b, op.column.name, op.extents) == 1 and op.column.extent % op.width == 0


class _PackPanels(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        if op.rows or op.is_packed:
            return
        (a, b, _), phase, depth = op.factors(), op.phase, op.over.data
        if refusal := self._obstacle(op, b):
            return self.remark(phase.origin, refusal)
        members: tuple[Axis, ...] = ()
        if op.group > 1:
            groups = Axis(depth[-1].name, depth[-1].extent // op.group)
            members = (Axis(sym.fresh_name("g", phase.names), op.group),)
            a, b = (T.substitute(x, {groups.name: offset([groups, *members])}) for x in (a, b))
            depth = (*depth[:-1], groups)
        b = self._packed(op, b, depth, members, rewriter)
        rewriter.replace(op, op.rebuilt((*depth, *members), a=a, b=b))
        self.remark(
            phase.origin, Choice(f"each register tile reads one dense panel of {op.width} columns")
        )

    def _obstacle(self, op: tile.ProductOp, b: Term) -> Refusal | None:
        if op.row.name in b.symbols or reads_any(b, op.phase.written):
            return Refusal("the second operand differs from row to row, or is made in the tile")
        if op.over.data[-1].extent % op.group != 0:
            return Refusal(f"its last depth axis is no multiple of {op.group}")
        if self._is_in_place(op, b):
            return Refusal("the second operand lies in such panels already")
        if self._is_one_strip(op) and not is_weight(b) and _has_dense_rows(op, b):
            why = "only one strip of rows reads the second operand, and can do so in place"
            return Refusal(why)
        return None

    def _is_one_strip(self, op: tile.ProductOp) -> bool:
        """Whether one register tile holds all rows, so that a panel would be read only once."""
        if not isinstance(rows := size(row_axes(op.phase)), int):
            return False
        return rows <= blocking.register_rows(rows, op.width, op.dtype, self.target)

    def _is_in_place(self, op: tile.ProductOp, b: Term) -> bool:
        """Whether `b` is stored in panels of the right width.

        A state's panels come in chunks along the depth, which suit only an online softmax.
        """
        is_panel = blocking.lies_in_panels(b, [op.column], self.target) and isinstance(b, T.Read)
        if not is_panel or op.group > 1 or op.width != blocking.packed_columns(self.target):
            return False
        if op.steps_along_depth(b) is not None:
            return op.steps_along_depth(b) in ([op.width], [0])
        found = softmax.find(op.phase)
        return isinstance(found, softmax.Softmax) and found.chunk_of(op) is not None

    @staticmethod
    def _packed(
        op: tile.ProductOp,
        b: Term,
        depth: tuple[Axis, ...],
        members: tuple[Axis, ...],
        rewriter: PatternRewriter,
    ) -> Term:
        """A read of `b` from panels, each dense and padded with zeros."""
        tiles, panel, place = digits = _digits(op, op.phase.names)
        shared, own = (
            [a for a in x if a.name in b.symbols] for x in (op.phase.outer_axes, op.batch)
        )
        first = [tiles.axis] if tiles.axis.extent != 1 else []
        axes = (*shared, *first, *own, panel.axis, *depth, place.axis, *members)
        column = offset([*first, panel.axis, place.axis])
        value = T.padded(b, {op.column.name: column}, [op.column.extent - 1 - column], dict(axes))
        index = dict(digits)
        tensor = editing.precomputed(value, axes, op.phase, "panels", rewriter)
        return T.read(tensor, (index.get(axis, axis.at) for axis in axes))


class PackPanels(PatternPass):
    """Copies a product's second operand into panels, each as wide as a register tile. Exact.

        %b = tile.read %w[k0, n0]
        -> tile.phase [p0 < 4, k0 < 128, c0 < 64] { ... tile.write %0, %panels[p0, k0, c0] }
           ... %b = tile.read %panels[div(n0, 64), k0, mod(n0, 64)]

    The new phase runs before the product's. For weights, `fold-constant-phases` then runs it at
    compile time. With narrow operands, the members of a group become the last depth axis.
    """

    name = "pack-panels"
    takes = "tile"
    patterns = (_PackPanels,)

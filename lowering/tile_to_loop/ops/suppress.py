"""Loops for `graph.suppress`: each box is compared with those that its group has kept."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.core.dtypes import F32, I64
from fusewright.dialects.graph.indexed import element_of
from fusewright.dialects.graph.sequential import SuppressOp
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.ops.writing import counter_cell, kernel_for, local, named
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term

_SIDES = range(4)


class ConvertSuppress(ConversionPattern[SuppressOp]):
    def convert(self, op: SuppressOp, lowering: Lowering) -> None:
        (boxes,) = op.result.type.shape
        with kernel_for(op, lowering) as writer:
            # One row for each side, so that a vector holds a side of several boxes.
            kept, total = local(writer, F32, (len(_SIDES), boxes)), counter_cell(writer)
            body, box = writer.counter("serial", "i0", boxes)
            goes_on = element_of(op.groups, [box]).equals(
                element_of(op.groups, [box - 1], [box - 1])
            )
            count = named(body, "r0", T.select(goes_on, total, 0))
            has_room = T.position(count) < element_of(op.limit, ())
            rival = Axis("k0", named(body, "r1", T.select(has_room, T.position(count), 0)))

            own = [element_of(op.boxes, (box, side)) for side in _SIDES]
            other = [T.read(kept, (side, rival.at)) for side in _SIDES]
            is_close = _overlap(own, other) > element_of(op.threshold, ())
            keeps = has_room & ~T.reduce("max", [rival], is_close)
            body.store(element_of(op.result, [box]), keeps)
            body.store(total, T.position(count) + keeps.to(I64))
            for side in _SIDES:
                body.store(T.read(kept, (side, count)), own[side])


def _area(box: Sequence[Term]) -> Term:
    return T.maximum(box[2] - box[0], 0) * T.maximum(box[3] - box[1], 0)


def _overlap(a: Sequence[Term], b: Sequence[Term]) -> Term:
    """Intersection over union. It is NaN, and so above no threshold, for two empty boxes."""
    shared = _area([*map(T.maximum, a[:2], b[:2]), *map(T.minimum, a[2:], b[2:])])
    return shared / (_area(a) + _area(b) - shared)

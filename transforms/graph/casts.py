"""Removing casts that change no value."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.core.dtypes import DType
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, match, rule


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` is a value of `wide`."""
    low, high = dtypes.limits(narrow)
    if not dtypes.is_float(wide):
        return dtypes.limits(wide)[0] <= low and high <= dtypes.limits(wide)[1]
    room = dtypes.finfo(wide)
    if not dtypes.is_float(narrow):
        return bool(max(-low, high) <= 2 ** (room.nmant + 1))
    needed = dtypes.finfo(narrow)
    return bool(needed.nmant <= room.nmant and needed.nexp <= room.nexp)


@rule(match(CastOp, "x").named("cast"))
def idle_cast(x: Tensor, cast: CastOp) -> Tensor | Refusal:
    """cast(x) -> x, if x has that type. Exact."""
    if cast.to.data != x.dtype:
        return Refusal(f"it converts {dtypes.NAME[x.dtype]} to {cast.to.spell()}")
    return x


class RemoveIdleCasts(RulePass):
    """Removes a cast to the type that a value already has.

        %a = graph.exp %x : f32[2]
        %y = graph.cast %a to f32 : f32[2]

    becomes

        %y = graph.exp %x : f32[2]
    """

    name = "remove-idle-casts"
    report_name = "CastRemoveFusionPass"
    rules = (idle_cast,)


@rule(match(CastOp, match(CastOp, "x").named("inner")).named("outer"))
def cast_of_cast(x: Tensor, inner: CastOp, outer: CastOp) -> Tensor | Refusal:
    """cast(cast(x)) -> cast(x), or x, if the type in the middle changes no result. Exact."""
    first, middle, last = x.dtype, inner.to.data, outer.to.data
    # Between integers, a cast keeps the low bits.
    if all(map(dtypes.is_integer, (first, middle, last))) and last.itemsize <= middle.itemsize:
        return x.to(last)
    if not _holds(middle, first):
        return Refusal(f"{dtypes.NAME[middle]} does not hold every {dtypes.NAME[first]} value")
    through_float = dtypes.is_float(middle) and not dtypes.is_float(first)
    if through_float and dtypes.is_integer(last) and not _holds(last, first):
        return Refusal(f"a float outside {dtypes.NAME[last]} does not wrap as an integer does")
    return x.to(last)


class CollapseCasts(RulePass):
    """Collapses a chain of casts where no value can change.

        %a = graph.cast %bytes to i32 : i32[2]
        %y = graph.cast %a to f32 : f32[2]

    becomes

        %y = graph.cast %bytes to f32 : f32[2]
    """

    name = "collapse-casts"
    report_name = "RemoveCastFusionPass"
    rules = (cast_of_cast,)

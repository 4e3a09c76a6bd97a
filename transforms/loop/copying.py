"""Copying loop bodies with their index variables replaced. The loop schedules share it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Extents, Guard
from fusewright.core.symbolic import Index
from fusewright.dialects import loop
from fusewright.dialects.attributes import GuardAttr, with_indices
from fusewright.dialects.scalar import GuardedOp
from fusewright.terms.axes import live
from fusewright.terms.term import Axis


def moved_properties(
    op: Operation, at: Mapping[str, Index], extents: Extents, extra: Guard = ()
) -> dict[str, Attribute]:
    """An op's properties with `at` put into their indices, and `extra` added to its guard."""
    properties = with_indices(op, lambda i: ranges.simplify(sym.substitute(i, at), extents))
    if isinstance(op, GuardedOp):
        own = properties.pop("guard", None)
        conditions = own.data if isinstance(own, GuardAttr) else ()
        if guard := ranges.simplify_guard([*conditions, *extra], extents):
            properties["guard"] = GuardAttr(guard)
    for name, value in properties.items():
        if isinstance(value, GuardAttr) and not isinstance(op, GuardedOp):
            properties[name] = GuardAttr(ranges.simplify_guard(value.data, extents))
    return properties


def is_multiple(index: Index, factor: int) -> bool:
    """Whether `index` is known to be a multiple of `factor`."""
    rest = sym.split_multiples(index, factor)[1]
    return all(
        len(monomial) == 1
        and isinstance(call := monomial[0], sym.Call)
        and call.function in ("min", "max")
        and all(is_multiple(arg, factor) for arg in call.args)
        for monomial in sym.terms(rest)
    )


def left_over(extent: Index, factor: int, extents: Extents) -> Index:
    """The iterations after the last whole `factor`. A loop of a negative extent has none."""
    if is_multiple(extent, factor):
        return 0
    return (extent if ranges.is_nonnegative(extent, extents) else sym.maximum(extent, 0)) % factor


def put_loop(
    before: Operation, axes: Iterable[Axis], body: Block, rewriter: PatternRewriter
) -> None:
    """Insert a parallel loop; just its body if it runs once, and nothing if it never does."""
    axes = tuple(live(axes))
    if any(axis.extent == 0 for axis in axes):
        body.erase(safe_erase=False)
    elif axes:
        op = loop.ForOp.make(regions=[Region(body)], kind="parallel", axes=axes)
        rewriter.insert(op, InsertPoint.before(before))
    else:
        rewriter.inline_block(body, InsertPoint.before(before))

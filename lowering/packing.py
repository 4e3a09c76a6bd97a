"""Laying out the operands of a matrix product as its register tiles read them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fusewright.core import symbolic as sym
from fusewright.core.errors import RunError
from fusewright.core.target import Target
from fusewright.dialects.graph import folding
from fusewright.dialects.graph.values import ConstantOp, is_constant
from fusewright.lowering import axes as axis_tools
from fusewright.lowering import tiles
from fusewright.lowering.plan import Packed, Phase, Scratch
from fusewright.terms import term as T
from fusewright.terms.contraction import Window, windows
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis, Source, Term


def is_known(value: Term, axes: Sequence[Axis]) -> bool:
    """Whether a term over some axes can be worked out at compile time."""
    fixed = not sym.symbols(*(axis.extent for axis in axes)) and value.symbols <= dict(axes).keys()
    return fixed and all(is_constant(read.data.key) for read in T.reads(value))


class Packer:
    """Packs constants now. For anything else it adds a phase that packs in the run."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.phases: list[Phase] = []
        self._made: dict[tuple[tuple[Axis, ...], Term], Source] = {}

    def tensor(self, axes: Sequence[Axis], value: Term) -> Source:
        """A tensor that is `value` over `axes`."""
        key = (tuple(axes), value)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def _make(self, axes: tuple[Axis, ...], value: Term) -> Source:
        shape = tuple(axis.extent for axis in axes)
        if is_known(value, axes):
            try:
                array = evaluate(value, axes, folding.array_of)
                return Source(Packed(array, packed_name(value)), value.dtype, shape)
            except RunError:
                pass  # The run reports it, if it gets this far.
        tensor = Source(Scratch(), value.dtype, shape)
        self.phases.append(tiles.plan_store(tensor, axes, value, self.target))
        return tensor

    def panels(
        self,
        b: Term,
        batch: Sequence[Axis],
        depth: Sequence[Axis],
        column: Axis,
        width: int,
        group: Axis | None = None,
    ) -> Term:
        """A read of `b` from panels of `width` columns, each dense and padded with zeros."""
        panel, member = Axis("p0", sym.ceil_div(column.extent, width)), Axis("c0", width)
        batch, last = [axis for axis in batch if axis.name in b.symbols], [group] if group else []
        axes = (*batch, panel, *depth, member, *last)
        at = panel.at * width + member.at
        value = padded(b, {column.name: at}, [column.extent - 1 - at], axes)
        index = (*(a.at for a in batch), column.at // width, *(k.at for k in depth))
        return T.read(self.tensor(axes, value), (*index, column.at % width, *(g.at for g in last)))

    def rows(
        self, a: Term, outer: Sequence[Axis], depth: Sequence[Axis], innermost: Axis | None = None
    ) -> Term:
        """A read of `a` from a plain tensor. Overlapping windows share their elements."""
        last = [innermost] if innermost else []
        axes = [axis for axis in (*outer, *depth) if axis.name in a.symbols and axis not in last]
        index = {axis.name: axis.at for axis in axes + last}
        slid = False
        for window in windows(a, outer, [axis for axis in depth if axis not in last]):
            if found := unslid(a, window):
                a, swept, index[window.position.name] = found
                axes = [swept if x == window.position else x for x in axes if x != window.tap]
                slid = True
        a = T.substitute(a, {}, dict(axes + last))
        axes = (axis_tools.by_step(axes, a) if slid else axes) + last
        return T.read(self.tensor(axes, a), (index[axis.name] for axis in axes))


def packed_name(value: Term) -> str:
    owners = (getattr(read.data.key, "owner", None) for read in T.reads(value))
    names = [op.weight.data for op in owners if isinstance(op, ConstantOp) and op.weight]
    return f"{(names or ['constant'])[0]}.packed"


def padded(
    value: Term, at: dict[str, sym.Index], guard: Sequence[sym.Index], axes: Sequence[Axis]
) -> Term:
    """`value` at other indices, and zero where the guard fails."""
    inside = T.guarded(T.substitute(value, at), tuple(guard))
    zeroed = inside if inside.op == "read" else T.select(T.holds(guard), inside, 0)
    return T.substitute(zeroed, {}, dict(axes))


def unslid(a: Term, window: Window) -> tuple[Term, Axis, sym.Index] | None:
    """`a` over the one axis that a window sweeps, that axis, and where the window is on it."""
    common = math.gcd(window.stride, window.dilation)
    stride, dilation = window.stride // common, window.dilation // common
    position, tap = window.position, window.tap
    # With x * stride + y * dilation = 1, every choice of `free` below reaches the same point.
    x = pow(stride, -1, dilation) if dilation > 1 else 0
    y = (1 - x * stride) // dilation
    free = sym.symbol("free")
    swept = T.substitute(
        a,
        {
            position.name: position.at * x + free * dilation,
            tap.name: position.at * y - free * stride,
        },
    )
    if "free" in swept.symbols:
        return None
    span = (position.extent - 1) * stride + (tap.extent - 1) * dilation + 1
    extent = span * sym.minimum(position.extent, 1) if sym.symbols(span) else span
    return (
        swept,
        Axis(position.name, sym.maximum(extent, 0)),
        position.at * stride + tap.at * dilation,
    )

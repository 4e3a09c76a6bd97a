"""Unroll and jam: several iterations of a loop side by side, inside one copy of its nest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Extents
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, scalar
from fusewright.dialects.scalar import LANE, lanes_in
from fusewright.dialects.scopes import symbols_used
from fusewright.terms.term import Axis
from fusewright.transforms.loop.copying import left_over, moved_properties, put_loop
from fusewright.transforms.passes import Refusal

_NOT_REPEATED = (loop.AllocOp, loop.LetOp, loop.RegisterTileOp, loop.BreakOp, loop.KernelOp)
# The value of the unrolled variable in each of the iterations that run side by side.
Places: TypeAlias = Sequence[dict[str, Index]]
# An op's operands in each of them.
Operands: TypeAlias = Sequence[Sequence[SSAValue]]
# May append something better than a copy for each place to the block, and give the values.
Together: TypeAlias = Callable[
    [Operation, Operands, Places, Extents, Block], Sequence[SSAValue] | None
]


def jam_refusal(op: loop.AnyLoop) -> Refusal | None:
    """Why the iterations of the loop's last axis cannot share the loops inside it."""
    name = op.axes.names[-1]
    for inner in op.body.walk():
        if isinstance(inner, _NOT_REPEATED):
            return Refusal(f"{name} holds a {inner.name}")
        if inner.regions and name in symbols_used(inner):
            return Refusal(f"a {inner.name} inside {name} depends on it")
    return None


def can_jam(op: loop.AnyLoop, factor: int) -> bool:
    """Whether it is a long, parallel loop whose iterations all run the same inner loops."""
    most = op.axes.data and ranges.bound(op.axes.data[-1].extent, loop.extents_at(op), upper=True)
    is_long = sym.estimate(most or 0) >= factor
    return loop.kind_of(op) == "parallel" and is_long and not jam_refusal(op)


class _Jammer:
    def __init__(self, places: Places, together: Together | None) -> None:
        self.places, self.together = places, together
        self.values: list[dict[SSAValue, SSAValue]] = [{} for _ in places]

    def copy(self, old: Block, extents: dict[str, Index]) -> Block:
        block = Block()
        for op in old.ops:
            operands = [[known.get(value, value) for value in op.operands] for known in self.values]
            if isinstance(op, scalar.YieldOp):
                block.add_op(scalar.YieldOp.make([value for group in operands for value in group]))
            elif op.regions:
                self._share(op, block, extents)
            elif (
                self.together
                and (results := self.together(op, operands, self.places, extents, block))
                is not None
            ):
                for known, result in zip(self.values, results):
                    known[op.results[0]] = result
            else:
                self._repeat(op, operands, block, extents)
        return block

    def _share(self, op: Operation, block: Block, extents: dict[str, Index]) -> None:
        """One loop serves all places. A reduction gets a result for each."""
        own = dict(op.axes.data) if isinstance(op, loop.AnyLoop) else {}
        new = type(op).create(
            result_types=list(op.result_types) * len(self.places),
            properties=dict(op.properties),
            regions=[Region(self.copy(op.regions[0].block, extents | own))],
        )
        block.add_op(new)
        for number, known in enumerate(self.values):
            known.update(zip(op.results, new.results[number * len(op.results) :]))

    def _repeat(
        self, op: Operation, operands: list[list[SSAValue]], block: Block, extents: dict[str, Index]
    ) -> None:
        """A copy for each place, but one for the places where it would be the same."""
        lanes = lanes_in(op)
        made: dict[object, Operation] = {}
        for at, group, known in zip(self.places, operands, self.values):
            properties = moved_properties(op, at, extents | {LANE: lanes})
            if (key := (*group, *properties.values())) not in made:
                types = op.result_types
                made[key] = type(op).create(
                    operands=group, result_types=types, properties=properties
                )
                block.add_op(made[key])
            known.update(zip(op.results, made[key].results))


def jammed_parts(
    op: loop.AnyLoop, factor: int, together: Together | None = None
) -> list[tuple[tuple[Axis, ...], Block]]:
    """The axes and the body of the unrolled iterations, then those of the ones left over."""
    *outer, (name, extent) = op.axes.data
    extents, at = loop.extents_at(op) | dict(outer), sym.symbol(name)
    whole = Axis(name, ranges.simplify(extent // factor, extents))
    rest = Axis(name, left_over(extent, factor, extents))
    jammers = [
        (whole, _Jammer([{name: at * factor + n} for n in range(factor)], together)),
        (rest, _Jammer([{name: whole.extent * factor + at}], None)),
    ]
    return [
        ((*outer, axis), jammer.copy(op.body.block, extents | dict([axis])))
        for axis, jammer in jammers
        if axis.extent != 0
    ]


def jam_loop(
    op: loop.AnyLoop, factor: int, rewriter: PatternRewriter, together: Together | None = None
) -> None:
    for axes, body in jammed_parts(op, factor, together):
        put_loop(op, axes, body, rewriter)
    rewriter.erase(op)

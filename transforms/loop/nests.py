"""A perfect nest: loops that lie one inside the other, as a list that can be written anew.

Tiling, interchange and parallelising each make one list from another. What makes a list legal is
said once, here. It rests on the loops' kinds: the iterations of all but `serial` are independent.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from xdsl.ir import Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, scalar
from fusewright.dialects.base import Op
from fusewright.dialects.scopes import defined_in, used_in
from fusewright.terms.term import Axis
from fusewright.transforms.passes import Refusal

# What only the thread that leads a run can do.
_LEADER_ONLY = (loop.CheckOp, loop.ConstantOp, loop.KernelOp, loop.CallOp)


class Loop(NamedTuple):
    """One axis of a `loop.for` or a `loop.reduce`."""

    name: str
    extent: Index
    kind: str


class PerfectNest:
    """The ops from the one with the outermost of `names` down to `innermost`.

    Where other ops stand between them, `replace` first distributes the outer loop over those.
    """

    def __init__(self, innermost: loop.AnyLoop, names: Collection[str]) -> None:
        self.ops = [innermost]
        for around in loop.loops_around(innermost):
            if set(names) <= {name for op in self.ops for name in op.axes.names}:
                break
            self.ops.insert(0, around)
        self.loops = [Loop(*axis, loop.kind_of(op)) for op in self.ops for axis in op.axes.data]
        self.body = innermost.body.block

    def refusal(self, new: Sequence[Loop], old: Sequence[Loop] = ()) -> Refusal | None:
        """Why the loops cannot become `new`. `old` has the same loops in the present order."""
        innermost = self.ops[-1]
        breaks = (op for op in self.body.walk() if isinstance(op, loop.BreakOp))
        if any(next(loop.loops_around(op)) is innermost for op in breaks):
            return Refusal(f"{_named(innermost)} may end early, at a loop.break")
        refusals = (
            *(_nesting_refusal(outer, inner) for outer, inner in pairwise(self.ops)),
            _order_refusal(old or self.loops, new),
            _threads_refusal(new, self.body),
        )
        return next(filter(None, refusals), None)

    def replace(self, new: Sequence[Loop], rewriter: PatternRewriter) -> None:
        """Put other loops around the body. The ops beside the nest's keep loops of their own."""
        for outer, inner in reversed(list(pairwise(self.ops))):
            if isinstance(outer, loop.ForOp):
                _split_off_neighbours(outer, inner, rewriter)
        old, body = self.ops[0], self.ops[-1].body.detach_block(self.body)
        for kind, axes in reversed(_grouped(new)):
            op: Operation
            if isinstance(old, loop.ReduceOp):
                types, combiner = old.result_types, old.combiner
                op = loop.ReduceOp.make([], types, [Region(body)], combiner=combiner, axes=axes)
                body = Block([op, scalar.YieldOp.make(op.results)])
            else:
                body = Block([op := loop.ForOp.make(regions=[Region(body)], kind=kind, axes=axes)])
        op.detach()
        body.erase(safe_erase=False)
        rewriter.replace(old, op)


def _named(op: loop.AnyLoop) -> str:
    return ", ".join(op.axes.names) or f"{loop.kind_of(op)} []"


def _neighbours(op: Operation) -> tuple[list[Operation], list[Operation]]:
    """The ops of its block before it, and those after it."""
    assert op.parent is not None
    ops = list(op.parent.ops)
    return ops[: ops.index(op)], ops[ops.index(op) + 1 :]


def _nesting_refusal(outer: loop.AnyLoop, inner: loop.AnyLoop) -> Refusal | None:
    """Why `inner` cannot be made all that `outer` holds."""
    pair = f"{_named(outer)} and {_named(inner)}"
    if (parent := inner.parent_op()) is not outer and parent is not None:
        return Refusal(f"a {parent.name} lies between {pair}")
    before, after = _neighbours(inner)
    if isinstance(outer, loop.ReduceOp) and isinstance(inner, loop.ReduceOp):
        passed_on = not before and len(after) == 1 and outer.yielded == tuple(inner.results)
        is_one = passed_on and outer.combiner == inner.combiner
        return None if is_one else Refusal(f"{pair} belong to different reductions")
    if isinstance(outer, loop.ReduceOp) or isinstance(inner, loop.ReduceOp):
        return Refusal(f"one of {pair} is a reduction, whose total has no place in memory")
    if (before or after) and outer.kind.data == "serial":
        return Refusal(f"{_named(outer)} is serial, and holds more than {_named(inner)}")
    later = [op for top in (inner, *after) for op in top.walk()]
    values = {value for op in later for value in op.operands}
    symbols = used_in(later)
    for op in before:
        lets = op.symbols_after() if isinstance(op, Op) else ()
        if values.intersection(op.results) or symbols.intersection(lets):
            what = "buffer" if isinstance(op, loop.AllocOp) else f"result of a {op.name}"
            return Refusal(f"each iteration of {_named(outer)} has its own {what}, between {pair}")
    return None


def _order_refusal(old: Sequence[Loop], new: Sequence[Loop]) -> Refusal | None:
    place = {each.name: number for number, each in enumerate(new)}
    for outer, inner in combinations(old, 2):
        if place[inner.name] < place[outer.name]:
            if outer.kind == "serial":
                return Refusal(f"{inner.name} cannot leave {outer.name}, which is serial")
            if outer.name in sym.symbols(inner.extent):
                return Refusal(f"the extent of {inner.name} depends on {outer.name}")
    return None


def _threads_refusal(loops: Sequence[Loop], body: Block) -> Refusal | None:
    places = [number for number, each in enumerate(loops) if each.kind == "threads"]
    if not places:
        return None
    shared = loops[places[0] : places[-1] + 1]
    for each in shared:
        if each.kind != "threads":
            return Refusal(f"{each.name} would lie between two loops that the threads share out")
        if own := sym.symbols(each.extent).intersection(other.name for other in shared):
            return Refusal(f"the extent of {each.name} depends on {min(own)}")
    inside = list(body.walk())
    varying = defined_in(inside) | {each.name for each in loops[places[0] :]}
    for op in inside:
        if isinstance(op, _LEADER_ONLY):
            return Refusal(f"a {op.name} cannot stand in a threads loop")
        if isinstance(op, loop.AllocOp) and (own := sym.symbols(op.size.data) & varying):
            return Refusal(f"the size of a thread's buffer would depend on {min(own)}")
        if any(scalar.lanes_of(v.type) > 1 and not body.is_ancestor(v.owner) for v in op.operands):
            return Refusal("the threads would need a vector from outside their loop")
    return None


def _split_off_neighbours(outer: loop.ForOp, inner: Operation, rewriter: PatternRewriter) -> None:
    """for { a; inner; b } -> for { a }; for { inner }; for { b }"""
    for ops, where in zip(_neighbours(inner), (InsertPoint.before, InsertPoint.after)):
        if ops:
            body = Region(Block(map(outer.block.detach_op, ops)))
            copy = loop.ForOp.create(properties=dict(outer.properties), regions=[body])
            rewriter.insert(copy, where(outer))


def _grouped(loops: Sequence[Loop]) -> list[tuple[str, list[Axis]]]:
    """The kind and the axes of each op. Those of the threads share one, as a reduction's may."""
    groups: list[tuple[str, list[Axis]]] = []
    for name, extent, kind in loops:
        last_kind, last = groups[-1] if groups else ("", [])
        is_free = sym.symbols(extent).isdisjoint(axis.name for axis in last)
        if not (kind == last_kind and kind in ("threads", "reduce") and is_free):
            groups.append((kind, []))
        groups[-1][1].append(Axis(name, extent))
    return groups

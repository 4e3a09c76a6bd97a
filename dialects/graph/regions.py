"""Building `graph.if` and `graph.loop` from Python functions, and inferring their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import Op, require
from fusewright.dialects.graph.assuming import assume
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.control import IfOp, LoopOp, YieldOp
from fusewright.terms.term import Axis

# What the names of the sizes that change from one iteration to the next start with.
_VARYING = "varying"


class Step(NamedTuple):
    """What one iteration gives. It is the last if `until` holds.

    `rows` are stacked over the iterations, and the vectors in `parts` are laid end to end.
    """

    state: Sequence[Tensor]
    rows: Sequence[Tensor] = ()
    until: Guard = ranges.NEVER
    parts: Sequence[Tensor] = ()


_Body: TypeAlias = Callable[[Index, list[Tensor]], Step]
_Results: TypeAlias = tuple[list[Tensor], list[Tensor]]


@contextmanager
def _inside(b: Builder, block: Block) -> Iterator[None]:
    """The builder needs a module around it, so the block has a stand-in owner meanwhile."""
    owner, point = IfOp.make(regions=[Region(block), Region()], guard=()), b.point
    Rewriter.insert_op(owner, point)
    b.point = InsertPoint.at_end(block)
    try:
        yield
    except BaseException:
        Rewriter.erase_op(owner, safe_erase=False)
        raise
    else:
        owner.regions[0].detach_block(block)
        Rewriter.erase_op(owner)
    finally:
        b.point = point


def _defined_in(block: Block) -> set[str]:
    return {name for op in block.ops if isinstance(op, Op) for name in op.symbols_after()}


def is_steady(x: Tensor, number: Index) -> bool:
    """In a loop's body, whether a tensor has the same shape in every iteration `number`."""
    block = x.builder.point.block
    state = (size for arg in block.args for size in x.builder.tensor(arg).shape)
    varying = {name for name in sym.symbols(*state) if name.startswith(_VARYING)}
    return sym.symbols(*x.shape).isdisjoint({*sym.symbols(number), *varying, *_defined_in(block)})


def _new_size(b: Builder, names: list[str], hint: str = "size") -> Index:
    names.append(b.new_symbol(hint))
    return sym.symbol(names[-1])


class RanksError(UnsupportedError):
    """Values that take each other's place differ in rank."""


def _require_alike(a: Tensor, b: Tensor, what: str) -> None:
    require(a.dtype == b.dtype, f"expected {what} of one element type, found {a} and {b}")
    if a.rank != b.rank:
        raise RanksError(f"{what} differ in rank, {a} and {b}; reshape them to one rank")


def branch(
    b: Builder,
    guard: Guard,
    then: Callable[[], Sequence[Tensor]],
    otherwise: Callable[[], Sequence[Tensor]],
) -> list[Tensor]:
    """What `then` gives if the guard holds, and else `otherwise`. A known guard calls just one."""
    guard = ranges.simplify_guard(guard, {})
    if guard in ((), ranges.NEVER):
        return list(otherwise() if guard else then())
    blocks, sides = (Block(), Block()), list[Sequence[Tensor]]()
    try:
        for block, build in zip(blocks, (then, otherwise)):
            with _inside(b, block):
                sides.append(build())
                block.add_op(YieldOp.make([x.value for x in sides[-1]]))
        counts = [*map(len, sides)]
        require(counts[0] == counts[1], f"expected branches with equally many results: {counts}")
        for first, second in zip(*sides):
            _require_alike(first, second, "the branches' results")
    except BaseException:
        for block in blocks:
            block.drop_all_references()
        raise
    finds: list[str] = []
    types = []
    for first, second in zip(*sides):
        shape = (m if m == n else _new_size(b, finds) for m, n in zip(first.shape, second.shape))
        types.append(TensorType.of(first.dtype, tuple(shape)))
    op = IfOp.make([], types, [*map(Region, blocks)], guard=guard, finds=finds or None)
    return [*map(b.tensor, b.insert(op).results)]


def repeat(b: Builder, limit: Index, initial: Sequence[Tensor], body: _Body) -> _Results:
    """The last state, and the stacked rows and then the joined parts, of up to `limit` iterations.

    `body` gets the iteration's number and the state. It is called anew whenever it shows that a
    size of the state changes, which then becomes a symbol. An iteration that changes a rank of the
    state is built by itself, before the loop.
    """
    return _repeat(b, limit, initial, body, usually_runs=True)


def _repeat(
    b: Builder, limit: Index, initial: Sequence[Tensor], body: _Body, usually_runs: bool
) -> _Results:
    try:
        return _with_fixed_ranks(b, limit, initial, body)
    except RanksError:
        runs = assume(b, [limit - 1], usually_runs)
    if not runs:
        return _with_fixed_ranks(b, 0, initial, lambda n, old: body(n, old)._replace(state=old))
    first = body(0, list(initial))
    goes_on = sym.minimum(-sym.minimum(0, *first.until), 1)
    left = ranges.simplify(sym.maximum(limit - 1, 0) * goes_on, {})
    state, rest = _repeat(b, left, first.state, lambda n, old: body(n + 1, old), False)
    # The stacks of a loop that never runs have no sizes of their own.
    rows = [
        b.concat([row.unsqueeze(0), stack.reshape((stack.shape[0], *row.shape))], 0)
        for row, stack in zip(first.rows, rest)
    ]
    parts = zip(first.parts, rest[len(rows) :], strict=True)
    return state, [*rows, *(b.concat(pair, 0) for pair in parts)]


def _with_fixed_ranks(b: Builder, limit: Index, initial: Sequence[Tensor], body: _Body) -> _Results:
    if limit == 1:
        step = body(0, list(initial))
        return list(step.state), [*(row.unsqueeze(0) for row in step.rows), *step.parts]
    axis = Axis(b.new_symbol("step"), limit)
    shapes: list[Shape] = [x.shape for x in initial]
    varying: list[str] = []

    def covering(old: Index, new: Index) -> Index:
        """A size of the state that stands for both, which is a symbol if they differ."""
        is_covered = old == new or sym.as_name(old) in varying
        return old if is_covered else _new_size(b, varying, _VARYING)

    while True:
        block = Block(arg_types=[TensorType.of(x.dtype, s) for x, s in zip(initial, shapes)])
        with _inside(b, block):
            step = body(axis.at, [*map(b.tensor, block.args)])
            for first, following in zip(initial, step.state, strict=True):
                _require_alike(first, following, "the values of a loop's state")
        found = [tuple(map(covering, shape, x.shape)) for shape, x in zip(shapes, step.state)]
        if found == shapes:
            return _close_loop(b, axis, initial, block, step, varying)
        shapes = found
        block.drop_all_references()


def _close_loop(
    b: Builder, axis: Axis, initial: Sequence[Tensor], block: Block, step: Step, varying: list[str]
) -> _Results:
    until = ranges.simplify_guard(step.until, dict([axis]))
    count = None if until == ranges.NEVER else b.new_symbol("count")
    values = [x.value for x in (*step.state, *step.rows, *step.parts)]
    block.add_op(YieldOp.make(values, until=until if count else None))
    own, finds = {axis.name, *varying, *_defined_in(block)}, list[str]()

    def outside(x: Tensor, *leading: Index) -> TensorType:
        shape = (_new_size(b, finds) if sym.symbols(size) & own else size for size in x.shape)
        return TensorType.of(x.dtype, (*leading, *shape))

    types = [outside(b.tensor(arg)) for arg in block.args]
    types += [outside(row, sym.symbol(count) if count else axis.extent) for row in step.rows]
    types += [TensorType.of(part.dtype, (_new_size(b, finds),)) for part in step.parts]
    op = LoopOp.make(
        [x.value for x in initial],
        types,
        [Region(block)],
        over=[axis],
        count=count,
        varying=varying or None,
        joins=len(step.parts) or None,
        finds=finds or None,
    )
    results = [*map(b.tensor, b.insert(op).results)]
    return results[: len(initial)], results[len(initial) :]

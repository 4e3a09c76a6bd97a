"""`graph.if` and `graph.loop` as loops. Kernels write what a region yields straight to its home."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from xdsl.ir import Block, Operation, OpResult, SSAValue

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, DType
from fusewright.core.symbolic import Index
from fusewright.dialects import loop
from fusewright.dialects.attributes import source
from fusewright.dialects.base import Op, label_of, origin_of
from fusewright.dialects.fusion import JoinOp
from fusewright.dialects.graph.control import IfOp, LoopOp, yield_of
from fusewright.dialects.graph.values import ConstantOp
from fusewright.dialects.scalar import dtype_of
from fusewright.lowering.tile_to_loop.buffers import Temporary, storage_of
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term

# Writes the ops that find a yielded value's buffer, given the number of its elements.
Home: TypeAlias = Callable[[Index], SSAValue]


def _size(value: SSAValue) -> Index:
    return sym.product(source(value).shape)


def _first_writer(key: Hashable, places: Mapping[Operation, int]) -> Operation | None:
    """The op among `places` that starts to fill a tensor, if it can fill any buffer it is given."""
    op = key.owner if isinstance(key, OpResult) else None
    if op not in places or isinstance(op, ConstantOp):
        return None
    if isinstance(op, JoinOp):
        return min((x.owner for x in op.parts if isinstance(x, OpResult)), key=places.__getitem__)
    return op if isinstance(op, Op) and not any(op.symbols_after()) else None


def _lower_region(lowering: Lowering, block: Block, homes: Sequence[tuple[SSAValue, Home]]) -> None:
    """Lower a region so that each value that it yields ends up in its home.

    Its kernel writes it there, unless it comes from outside or has another home: that takes a copy.
    """
    places = {op: place for place, op in enumerate(list(block.ops)[:-1])}
    direct: dict[Operation, dict[SSAValue, Home]] = defaultdict(dict)
    copied = []
    for value, home in homes:
        writer = _first_writer(key := storage_of(value), places)
        if writer is not None and isinstance(key, SSAValue) and key not in direct[writer]:
            direct[writer][key] = home
        else:
            copied.append((value, home))
    for op in places:
        for tensor, home in direct[op].items():
            lowering.buffers.known[tensor] = home(_size(tensor))
        lowering.convert(op)
    owner = block.parent_op()
    assert owner is not None
    for value, home in copied:
        to = _tensor_in(lowering, home(_size(value)), value)
        lowering.copy(source(value), to, origin_of(owner))


def _tensor_in(lowering: Lowering, buffer: SSAValue, like: SSAValue) -> Source:
    lowering.buffers.known[key := Temporary()] = buffer
    return source(like)._replace(key=key)


def _allocate(lowering: Lowering, dtype: DType, size: Index) -> SSAValue:
    return lowering.writer.add(loop.AllocOp.of(dtype, size)).result


def _grown(lowering: Lowering, buffer: SSAValue, size: Index) -> SSAValue:
    lowering.writer.add(loop.GrowOp.make([buffer], size=size))
    return buffer


def _view(lowering: Lowering, buffer: SSAValue, start: Index) -> SSAValue:
    """The part of a buffer from the element `start` on."""
    offset = start * dtype_of(buffer.type).itemsize
    return lowering.writer.add(loop.ViewOp.make([buffer], [buffer.type], offset=offset)).result


def _choose(lowering: Lowering, zero: Index, chosen: SSAValue, other: SSAValue) -> SSAValue:
    """`chosen` if `zero`, which is never negative, is 0."""
    guard = ranges.simplify_guard([-zero], {})
    if guard in ((), ranges.NEVER):
        return other if guard else chosen
    return lowering.writer.add(
        loop.ChooseOp.make([chosen, other], [other.type], guard=guard)
    ).result


class _FoundSizes:
    """The symbols that an op defines for after it. Their values leave its regions in memory."""

    def __init__(self, lowering: Lowering, op: Op) -> None:
        self.lowering = lowering
        names = list(op.symbols_after())
        memory = Source(Temporary(), I64, (len(names),))
        self.cells: Mapping[str, Term] = {n: T.read(memory, [at]) for at, n in enumerate(names)}
        if names:
            lowering.buffers.known[memory.key] = _allocate(lowering, I64, len(names))
        for name in names:
            self.set(name, 0)

    def decide(self, result: SSAValue) -> bool:
        """Whether these symbols decide a result's size."""
        return not sym.symbols(_size(result), *source(result).shape).isdisjoint(self.cells)

    def pairs(self, result: SSAValue, value: SSAValue) -> list[tuple[str, Index]]:
        """The symbols among a result's last sizes, each with the size that `value` has there."""
        sizes = zip(map(sym.as_name, reversed(source(result).shape)), source(value).shape[::-1])
        return [(name, size) for name, size in sizes if name and name in self.cells]

    def set(self, name: str, size: Index) -> None:
        self.lowering.writer.fresh().store(self.cells[name], T.position(size))

    def record(self, result: SSAValue, value: SSAValue) -> None:
        for name, size in self.pairs(result, value):
            self.set(name, size)

    def define(self, symbol: str, name: str) -> None:
        self.lowering.writer.fresh().let(symbol, self.cells[name])

    def define_all(self) -> None:
        for name in self.cells:
            self.define(name, name)

    def buffer_for(self, result: SSAValue) -> SSAValue:
        """A result's buffer. It starts empty if these symbols decide its size."""
        if self.decide(result):
            self.lowering.buffers.known[result] = _allocate(self.lowering, source(result).dtype, 0)
        return self.lowering.buffers(source(result))


class ConvertIf(ConversionPattern[IfOp]):
    def convert(self, op: IfOp, lowering: Lowering) -> None:
        found = _FoundSizes(lowering, op)
        buffers = dict[SSAValue, SSAValue]((x, found.buffer_for(x)) for x in op.outputs)

        def home(result: SSAValue, size: Index) -> SSAValue:
            return (
                _grown(lowering, buffers[result], size) if found.decide(result) else buffers[result]
            )

        fails = (-1 - sym.minimum(0, *op.guard.data),)
        for region, guard in zip(op.regions, (op.guard.data, fails)):
            if (writer := lowering.writer.when(guard)) is not None:
                pairs = list(zip(op.outputs, yield_of(region.block).values))
                with lowering.inside(writer):
                    _lower_region(lowering, region.block, [(v, partial(home, r)) for r, v in pairs])
                    for result, value in pairs:
                        found.record(result, value)
        found.define_all()


@dataclass
class _Stack:
    """A buffer with one row for each iteration."""

    lowering: Lowering
    buffer: SSAValue
    grows: bool

    def row(self, number: Index, size: Index) -> SSAValue:
        return _view(self.lowering, self.buffer, number * size)

    def home(self, number: Index, size: Index) -> SSAValue:
        if self.grows:
            _grown(self.lowering, self.buffer, (number + 1) * size)
        return self.row(number, size)


@dataclass
class _Chain:
    """Vectors end to end. The symbol `start` is the length of those of the earlier iterations."""

    lowering: Lowering
    buffer: SSAValue
    start: str

    def home(self, number: Index, size: Index) -> SSAValue:
        start = sym.symbol(self.start)
        _grown(self.lowering, self.buffer, start + size)
        return _view(self.lowering, self.buffer, start)


@dataclass
class _Pair:
    """Two buffers that iterations write in turn, so that none overwrites what it reads."""

    lowering: Lowering
    buffers: list[SSAValue]
    grows: bool

    def row(self, number: Index, size: Index) -> SSAValue:
        return _choose(self.lowering, sym.mod(number, 2), *self.buffers)

    def home(self, number: Index, size: Index) -> SSAValue:
        for parity, buffer in enumerate(self.buffers if self.grows else ()):
            if writer := self.lowering.writer.when([-sym.mod(number + parity, 2)]):
                writer.add(loop.GrowOp.make([buffer], size=size))
        return self.row(number, size)


class _Loop:
    """The lowering of one loop. Each iteration reads the state where the one before wrote it."""

    def __init__(self, op: LoopOp, lowering: Lowering) -> None:
        self.op, self.lowering = op, lowering
        self.found = found = _FoundSizes(lowering, op)
        self.initial = [lowering.buffers(source(value)) for value in op.initial]
        pairs = list(zip(op.outputs, yield_of(op.body.block).values))
        self.state, self.rows = pairs[: len(op.initial)], pairs[len(op.initial) : op.first_joined]
        # Each joined vector and its chain, by the symbol of the chain's final length.
        self.chains: dict[str, tuple[SSAValue, _Chain]] = {}
        for whole, part in pairs[op.first_joined :]:
            (name,) = sym.symbols(_size(whole))
            chain = _Chain(lowering, found.buffer_for(whole), f"{name}_before_")
            self.chains[name] = part, chain
        # Where each yielded value goes. A state that is also a row of a stack lives there.
        self.homes: list[tuple[SSAValue, _Stack | _Pair]] = [
            (row, _Stack(lowering, found.buffer_for(stack), found.decide(stack)))
            for stack, row in self.rows
        ]
        steady = {storage_of(row): stack for row, stack in self.homes if not stack.grows}
        self.keepers: list[_Stack | _Pair] = []
        for first, (last, value) in zip(op.initial, self.state):
            found.record(last, first)
            if (keeper := steady.get(storage_of(value))) is None or found.decide(last):
                size = 0 if found.decide(last) else _size(last)
                buffers = [_allocate(lowering, source(last).dtype, size) for _ in range(2)]
                self.homes.append((value, keeper := _Pair(lowering, buffers, found.decide(last))))
            self.keepers.append(keeper)

    def state_after(self, count: Index, like: Sequence[SSAValue]) -> list[SSAValue]:
        previous = sym.maximum(count - 1, 0)
        return [
            _choose(self.lowering, count, first, keeper.row(previous, _size(value)))
            for first, keeper, value in zip(self.initial, self.keepers, like)
        ]

    def write_iteration(self) -> None:
        op, lowering, found = self.op, self.lowering, self.found
        block, number = op.body.block, op.axis.at
        for (last, _), arg in zip(self.state, block.args):
            for name, size in found.pairs(last, arg):
                if op.varying and (symbol := sym.as_name(size)) in op.varying.data:
                    found.define(str(symbol), name)
        lowering.buffers.known.update(zip(block.args, self.state_after(number, block.args)))
        for name, (_, chain) in self.chains.items():
            found.define(chain.start, name)
        homes: list[tuple[SSAValue, _Stack | _Pair | _Chain]] = [*self.homes, *self.chains.values()]
        _lower_region(lowering, block, [(v, partial(k.home, number)) for v, k in homes])
        for name, (part, chain) in self.chains.items():
            found.set(name, sym.symbol(chain.start) + _size(part))
        for stack, row in self.rows:
            for name, size in found.pairs(stack, row):
                self._require_steady(name, size)
        for result, value in (*self.state, *self.rows):
            found.record(result, value)
        if op.count and (until := yield_of(block).until) is not None:
            found.set(op.count.data, number + 1)
            lowering.writer.leave(until.data)

    def _require_steady(self, name: str, size: Index) -> None:
        if writer := self.lowering.writer.when([self.op.axis.at - 1]):
            before = sym.symbol(symbol := f"{name}_before_")
            writer.let(symbol, self.found.cells[name])
            message = f"{label_of(self.op)}: a scan output must have one shape in every iteration"
            writer.add(loop.CheckOp.make(guard=(before - size, size - before), message=message))

    def hand_on_state(self) -> None:
        """A result that already has a buffer, as a model's output does, needs a copy."""
        lowering, results = self.lowering, [last for last, _ in self.state]
        for result, buffer in zip(results, self.state_after(self.op.iterations, results)):
            if lowering.buffers.known.setdefault(result, buffer) is not buffer:
                last = _tensor_in(lowering, buffer, result)
                lowering.copy(last, source(result), origin_of(self.op))


class ConvertLoop(ConversionPattern[LoopOp]):
    def convert(self, op: LoopOp, lowering: Lowering) -> None:
        lowered = _Loop(op, lowering)
        with lowering.inside(lowering.writer.loop("serial", op.axis)):
            lowered.write_iteration()
        lowered.found.define_all()
        lowered.hand_on_state()

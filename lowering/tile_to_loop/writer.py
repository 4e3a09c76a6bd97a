"""Writing ops of the loop dialect from terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import loop, scalar
from fusewright.dialects.bodies import BodyWriter
from fusewright.terms import packing
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.term import Axis, Source, Term

AnyOp = TypeVar("AnyOp", bound=Operation)

# Elements that one thread copies at a time.
_COPY_BLOCK = 8192


class LoopWriter(BodyWriter):
    """Appends to one block. The methods that open a body give a writer for it.

    A term is written once for each writer, so read a place anew with another writer after
    storing to it.
    """

    def __init__(
        self,
        block: Block,
        buffer_of: Callable[[Source], SSAValue],
        extents: dict[str, Index] | None = None,
    ) -> None:
        super().__init__(block)
        self.buffer_of = buffer_of
        self.extents = extents or {}

    def add(self, op: AnyOp) -> AnyOp:
        self.block.add_op(op)
        return op

    def fresh(self) -> LoopWriter:
        """A writer for the same block that reuses no earlier value."""
        return self.inside(self.block)

    def inside(self, block: Block, axes: Iterable[Axis] = ()) -> LoopWriter:
        return LoopWriter(block, self.buffer_of, self.extents | dict(axes))

    def simplify(self, index: Index) -> Index:
        return ranges.simplify(index, self.extents)

    def loop(self, kind: str, *axes: Axis) -> LoopWriter:
        op = self.add(loop.ForOp.make(regions=[Region(Block())], kind=kind, axes=axes))
        return self.inside(op.block, axes)

    def counter(self, kind: str, name: str, extent: Index) -> tuple[LoopWriter, Index]:
        """A loop and its variable, or neither if it would run once."""
        if (extent := self.simplify(extent)) == 1:
            return self.fresh(), 0
        return self.loop(kind, Axis(name, extent)), Axis(name, extent).at

    def threads(self, axes: Sequence[Axis]) -> tuple[LoopWriter, Shape]:
        """A loop that threads share out, and its variables. An axis of one step needs none."""
        return self.loop("threads", *live(axes)), T.point(axes)

    def when(self, guard: Iterable[Index]) -> LoopWriter | None:
        """A writer for code that runs if the guard holds; None if it never does."""
        guard = ranges.simplify_guard(guard, self.extents)
        if guard in ((), ranges.NEVER):
            return None if guard else self.fresh()
        return self.inside(self.add(loop.IfOp.make(regions=[Region(Block())], guard=guard)).block)

    def leave(self, guard: Iterable[Index] = ()) -> None:
        """Leave the innermost loop, which is serial, if the guard holds."""
        self.add(loop.BreakOp.make(guard=tuple(guard)))

    def store(self, place: Term, value: Term) -> None:
        """Store a value where the read `place` would find it, unless its guard never holds."""
        if isinstance(place, T.Read):
            fixed = [self.value(value), self.buffer_of(place.source)]
            address = T.address(place, self.extents)
            self.add(self.guarded(loop.StoreOp, fixed, [address], place.guard))

    def copy(self, tensor: Source, to: Source) -> None:
        """A loop that threads share out, which copies all of a tensor."""
        if (size := sym.product(tensor.shape)) == 0:
            return
        old, new = (x._replace(shape=(size,)) for x in (tensor, to))
        writer, (part,) = self.threads([Axis("t0", sym.ceil_div(size, _COPY_BLOCK))])
        start = part * _COPY_BLOCK
        body, i = writer.counter("parallel", "i0", sym.minimum(_COPY_BLOCK, size - start))
        body.store(T.read(new, [start + i]), T.read(old, [start + i]))

    def check(self, guard: Iterable[Index], message: str) -> None:
        """End the run unless the guard holds. It stands outside the kernels."""
        if guard := ranges.simplify_guard(guard, self.extents):
            self.add(loop.CheckOp.make(guard=guard, message=message))

    def let(self, name: str, value: Term) -> None:
        self.add(self.guarded(loop.LetOp, [], [T.lookup(value)], (), be=name))

    def op_for(self, term: Term) -> Operation:
        result = [scalar.value_type(term.dtype)]
        if isinstance(term, T.Read):
            address = T.address(term, self.extents)
            buffer = self.buffer_of(term.source)
            return self.guarded(loop.LoadOp, [buffer], [address], term.guard, result)
        if isinstance(term, T.Reduce):
            combiner, axes = term.combiner, term.axes
            body = self.inside(Block(), axes)
            body.add(scalar.YieldOp.make([body.value(term.body)]))
            regions = [Region(body.block)]
            return loop.ReduceOp.make([], result, regions, combiner=combiner, axes=axes)
        if isinstance(term, packing.Unpack | packing.Rescale):
            plain = packing.expansion(term)
            for arg in plain.inputs:
                self.value(arg)
            return self.op_for(plain)
        return super().op_for(term)


@contextmanager
def writer_before(op: Operation) -> Iterator[LoopWriter]:
    """A writer for loops that go before an op. Its terms have buffers as their tensors' keys."""
    yield LoopWriter(block := Block(), lambda tensor: tensor.key, loop.extents_at(op))
    Rewriter.inline_block(block, InsertPoint.before(op))

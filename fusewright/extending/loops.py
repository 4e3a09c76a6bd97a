"""What a plug-in writes a kernel with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64
from fusewright.core.errors import OptionError
from fusewright.core.origin import Origin
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.dialects import loop, tile
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.fusion import nodes_of
from fusewright.dialects.graph.movement import checked_index
from fusewright.extending.authoring import new_axis, numbering, read_at
from fusewright.extending.scopes import Scopes
from fusewright.lowering.tile_to_loop.ops.writing import local
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Source, Term

# The number of the first axis inside loops that the compiler has named.
_NESTED = 100


@dataclass(frozen=True)
class Scratch:
    """A buffer of a kernel's own. `scratch[i, j]` is an element, to read or to store to."""

    _tensor: Source

    def __getitem__(self, index: Index | Term | Sequence[Index | Term]) -> Term:
        return read_at(self._tensor, index if isinstance(index, Sequence) else [index])


class Loops:
    """Writes the loops of one op. It must store every element of the op's results.

    A term is an expression, which is worked out anew by each call that gets it.
    """

    def __init__(
        self,
        kernel: LoopWriter,
        target: Target,
        node: str,
        place: Callable[[Term], Term],
        read_only: Collection[SSAValue],
    ) -> None:
        self.target = target
        self._open, self._node, self._place = [kernel], node, place
        self._is_in_thread = False
        self._scopes = Scopes(node, read_only)

    def parallel(self, extent: Index | Term, *more: Index | Term) -> AbstractContextManager[Any]:
        """Loops whose steps are independent. Threads share out those that are outermost."""
        return self._loop("parallel" if self._is_in_thread else "threads", [extent, *more])

    @contextmanager
    def serial(self, extent: Index | Term) -> Iterator[Index]:
        """A loop whose steps run in order, and see what the earlier ones stored."""
        with self._one_thread(), self._loop("serial", [extent]) as step:
            yield step

    @contextmanager
    def when(self, condition: Term) -> Iterator[None]:
        """Code that runs only if a boolean term holds."""
        if not isinstance(condition, Term) or condition.dtype != BOOL:
            raise TypeError(f"expected a boolean term as the condition, found {condition!r}")
        holds = self.extent(condition) - 1
        body = self._open[-1].when([holds]) or self._open[-1].loop("serial", new_axis("i", 0))
        with self._within(body), self._scopes.body():
            yield

    def scratch(self, dtype: DTypeLike, shape: Sequence[Index]) -> Scratch:
        """A buffer for the rest of this body. Each step of a parallel loop has its own."""
        tensor = local(self._open[-1], np.dtype(dtype), tuple(shape))
        self._scopes.add_buffer(tensor)
        return Scratch(tensor)

    def variable(self, value: Term | float, dtype: DTypeLike = np.float32) -> Term:
        """A place that starts as `value`, and carries what is stored to it from step to step."""
        place = self.scratch(value.dtype if isinstance(value, Term) else dtype, ())[()]
        self.store(place, value)
        return place

    def store(
        self, place: Term | Sequence[Term], value: Term | float | Sequence[Term | float]
    ) -> None:
        """`place` is an element of a result or of a scratch buffer, or a variable.

        With a list of places and one of values, all values are worked out before any is stored.
        """
        places = place if isinstance(place, Sequence) else [place]
        values, writes = value if isinstance(value, Sequence) else [value], []
        for one, given in zip(places, values, strict=True):
            if not isinstance(one, T.Read | T.Constant):
                raise TypeError(
                    f"expected an `element_of` the op's result to store to, found {one}"
                )
            term = given if isinstance(given, Term) else T.constant(given, one.dtype)
            self._scopes.check_store(one, term)
            writes.append((self._ready(one), self._ready(term.to(one.dtype))))
        with self._one_thread():
            writer = self._open[-1].fresh()
            for one, term in writes:
                for needed in (term, *one.looked_up):
                    writer.value(needed)
            for write in writes:
                writer.store(*write)

    def extent(self, value: Term) -> Index:
        """An integer term as it is now, for a loop's extent. A negative one counts as 0."""
        return self._named(T.maximum(value.to(I64), 0))

    def index(self, value: Term, size: Index) -> Index:
        """An integer term as it is now, as an index into an axis. It is checked as Gather's are."""
        return self._named(T.position(checked_index(value, size)))

    def product(
        self,
        rows: int,
        columns: int,
        depth: Index,
        elements: Callable[[Index, Index, Index], tuple[Term, Term, Term]],
        *,
        adds: bool = False,
    ) -> None:
        """One register tile. `elements(row, column, k)` gives c, a and b, for c = sum(a * b).

        Columns are neighbours in `b` and `c`, and fill whole vectors. With `adds`, the sum is
        added to `c`.
        """
        over, corner = new_axis("k", depth), {loop.ROW: rows, loop.COLUMN: columns}
        found = [
            *map(self._ready, elements(sym.symbol(loop.ROW), sym.symbol(loop.COLUMN), over.at))
        ]
        reads = [x for x in found if isinstance(x, T.Read) and not (x.guard or x.looked_up)]
        if len(reads) != 3:
            raise OptionError(f"{self._node}: a product takes three elements without guards")
        with self._one_thread():
            writer = self._open[-1]
            at, lhs, rhs = (T.address(x, writer.extents | corner | dict([over])) for x in reads)
            c, a, b = (writer.buffer_of(read.source) for read in reads)
            op = writer.add(loop.ContractOp.make([a, b, c], rows=rows, columns=columns))
            op.set(over=[over], lhs=lhs, rhs=rhs, at=at, onto=() if adds else None)
        try:
            op.verify_()
        except VerifyException as error:
            raise OptionError(f"{self._node}: its product is no register tile: {error}") from error

    def _ready(self, root: Term) -> Term:
        def named(term: Term) -> Term:
            if not isinstance(term, T.Checked):
                return term
            ok, value, stand_in = term.args
            return T.checked(ok, value, stand_in, f"{self._node}: {term.message}", term.guard)

        self._scopes.check_use(root)
        return self._place(T.rewrite(root, result=named))

    def _named(self, value: Term) -> Index:
        self._open[-1].fresh().let(name := new_axis("r", 0).name, self._ready(value))
        self._scopes.add_index(name)
        return sym.symbol(name)

    @contextmanager
    def _loop(self, kind: str, extents: Sequence[Index | Term]) -> Iterator[Any]:
        sizes = [self.extent(x) if isinstance(x, Term) else x for x in extents]
        axes = [new_axis("t" if kind == "threads" else "i", size) for size in sizes]
        writer = self._open[-1]
        for group in [axes] if kind == "threads" else ([axis] for axis in axes):
            writer = writer.loop(kind, *group)
        with self._within(writer, True), self._scopes.body(axes, is_parallel=kind != "serial"):
            yield axes[0].at if len(axes) == 1 else tuple(axis.at for axis in axes)

    def _one_thread(self) -> AbstractContextManager[None]:
        writer = self._open[-1]
        return self._within(writer if self._is_in_thread else writer.loop("threads"), True)

    @contextmanager
    def _within(self, writer: LoopWriter, is_in_thread: bool = False) -> Iterator[None]:
        outer, self._is_in_thread = self._is_in_thread, self._is_in_thread or is_in_thread
        self._open.append(writer)
        yield
        self._open.pop()
        self._is_in_thread = outer


@contextmanager
def writing(
    op: Operation, writer: LoopWriter, target: Target, place: Callable[[Term], Term] = lambda x: x
) -> Iterator[Loops]:
    """Give the `Loops` that write an op of any level. `place` says where a term's elements lie."""
    is_on_tensors = any(isinstance(kind, TensorType) for kind in op.result_types)
    node = str(origin[-1]) if (origin := nearest_origin(op)) else op.name
    loops = Loops(writer, target, node, place, [*op.operands] if is_on_tensors else [])
    is_shared = (
        isinstance(x, tile.PhaseOp) or (isinstance(x, loop.ForOp) and x.kind.data == "threads")
        for x in _ancestors(op)
    )
    loops._is_in_thread = any(is_shared)
    taken = (name for x in _ancestors(op) if isinstance(x, loop.ForOp) for name in x.axes.names)
    numbers = (int(name[1:]) + 1 for name in taken if name[1:].isdecimal())
    with numbering(0 if is_on_tensors else max([_NESTED, *numbers])):
        yield loops


def nearest_origin(op: Operation) -> Origin:
    """The source nodes of an op, or else of the nearest op around it that has any."""
    return next(filter(None, map(nodes_of, (op, *_ancestors(op)))), ())


def _ancestors(op: Operation) -> Iterator[Operation]:
    while (parent := op.parent_op()) is not None:
        yield (op := parent)

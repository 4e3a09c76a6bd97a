"""What the lowering of an op writes to, and the table of lowerings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import singledispatch

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region

from fusewright.core import extensions
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.origin import Origin
from fusewright.dialects import loop, program
from fusewright.dialects.base import set_origin
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.lowering import tiles
from fusewright.lowering.buffers import Buffers
from fusewright.lowering.nests import write_phase
from fusewright.lowering.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source


class Lowering:
    """What the lowering of one op writes to."""

    def __init__(self, function: FuncOp, block: Block) -> None:
        self.target = program.target_of(function)
        self.buffers = Buffers(function, block)
        self.writer = LoopWriter(block, self.buffers)

    def write(self, op: Operation) -> None:
        """Write an op's loops, in a plug-in's way if there is one."""
        extensions.current().lowerings.get(op.name, lower)(op, self)

    @contextmanager
    def kernel(self, origin: Origin) -> Iterator[LoopWriter]:
        """A writer for the body of a new `loop.kernel`."""
        op = self.writer.add(loop.KernelOp.make(regions=[Region(Block())]))
        set_origin(op, origin)
        yield self.writer.inside(op.block)

    @contextmanager
    def inside(self, writer: LoopWriter) -> Iterator[None]:
        """Lower ops into the body of a branch or of a serial loop meanwhile."""
        outer = self.writer
        self.writer, self.buffers.block = writer, writer.block
        yield
        self.writer, self.buffers.block = outer, outer.block

    def copy(self, tensor: Source, to: Source, origin: Origin) -> None:
        """A kernel that copies all of a tensor."""
        axis = Axis("i0", sym.product(tensor.shape))
        old, new = (x._replace(shape=(axis.extent,)) for x in (tensor, to))
        with self.kernel(origin) as writer:
            self.buffers(to)
            write_phase(tiles.plan_store(new, [axis], T.read(old, [axis.at]), self.target), writer)


@singledispatch
def lower(op: Operation, lowering: Lowering) -> None:
    """Write an op's loops. Ops that are no indexed expression register their own way here."""
    cure = (
        "run convert-graph-to-fusion first"
        if isinstance(op, IndexedOp)
        else "a plug-in must give it a lowering, or run a pass that replaces it"
    )
    raise UnsupportedError(f"{op.name} cannot be lowered to loops; {cure}")

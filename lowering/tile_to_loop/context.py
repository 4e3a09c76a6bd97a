"""The rewriter of the conversion to loops, and the base class of its patterns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, Generic, TypeVar, get_args

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from fusewright.core import extensions
from fusewright.core.errors import UnsupportedError
from fusewright.core.origin import Origin
from fusewright.dialects import fusion, loop
from fusewright.dialects.attributes import source
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.lowering.tile_to_loop.buffers import Buffers
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms.term import Source

OpT = TypeVar("OpT", bound=Operation)


class Lowering(PatternRewriter):
    """Like MLIR's `ConversionPatternRewriter`, it maps old values to new ones: tensors to buffers.

    Patterns append loops to a new block. The old ops stay until all are converted.
    """

    def __init__(self, function: FuncOp, block: Block, patterns: Sequence[RewritePattern]) -> None:
        super().__init__(function)
        self.patterns = patterns
        self.buffers = Buffers(block)
        self.writer = LoopWriter(block, self.buffers)

    def convert(self, op: Operation) -> None:
        """Write an op's loops: in a plug-in's way, or by the first pattern that takes it."""
        if lower := extensions.current().lowerings.get(op.name):
            with self.kernel(origin_of(op)) as writer:
                for result in op.results:
                    self.buffers(source(result))
                lower(op, writer)
            return
        for pattern in self.patterns:
            self.has_done_action = False
            pattern.match_and_rewrite(op, self)
            if self.has_done_action:
                return
        cure = "a plug-in must give it a lowering, or run a pass that replaces it"
        if isinstance(op, IndexedOp | fusion.KernelOp):
            way = "graph-to-fusion" if isinstance(op, IndexedOp) else "fusion-to-tile"
            cure = f"run convert-{way} first"
        raise UnsupportedError(f"{op.name} cannot be lowered to loops; {cure}")

    @contextmanager
    def kernel(self, origin: Origin) -> Iterator[LoopWriter]:
        """A writer for the body of a new `loop.kernel`."""
        op = self.writer.add(loop.KernelOp.make(regions=[Region(Block())]))
        set_origin(op, origin)
        yield self.writer.inside(op.block)

    @contextmanager
    def inside(self, writer: LoopWriter) -> Iterator[None]:
        """Convert ops into the body of a branch or of a serial loop meanwhile."""
        outer = self.writer
        self.writer, self.buffers.block = writer, writer.block
        yield
        self.writer, self.buffers.block = outer, outer.block

    def copy(self, tensor: Source, to: Source, origin: Origin) -> None:
        """A kernel that copies all of a tensor."""
        with self.kernel(origin) as writer:
            self.buffers(to)
            writer.copy(tensor, to)


class ConversionPattern(RewritePattern, ABC, Generic[OpT]):
    """Converts the ops of one class, which it names as its type argument."""

    _taken: ClassVar[type[Operation]]

    def __init_subclass__(cls) -> None:
        (cls._taken,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(op, self._taken) and isinstance(rewriter, Lowering):
            self.convert(op, rewriter)  # type: ignore[arg-type]
            rewriter.notify_op_modified(op)

    @abstractmethod
    def convert(self, op: OpT, lowering: Lowering) -> None: ...

"""The loop level: its ops, and loops that are written with `Loops`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Operation

from fusewright.dialects import program
from fusewright.dialects.loop import AllocOp, ContractOp, ForOp, KernelOp, LoadOp, ReduceOp, StoreOp
from fusewright.extending.loops import Loops, writing
from fusewright.lowering.tile_to_loop.writer import writer_before

__all__ = ["AllocOp", "ContractOp", "ForOp", "KernelOp", "LoadOp", "ReduceOp", "StoreOp", "before"]


@contextmanager
def before(op: Operation) -> Iterator[Loops]:
    """Write loops in front of an op. There, `element_of` takes a buffer and one offset."""
    with writer_before(op) as writer, writing(op, writer, program.target_of(op)) as loops:
        yield loops

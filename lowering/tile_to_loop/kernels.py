"""`tile.kernel` as loops: one that threads share for each phase, and each step's loops in it."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue

from fusewright.core import extensions
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index
from fusewright.dialects import loop, tile
from fusewright.dialects.base import origin_of
from fusewright.dialects.tile.tensors import accesses, is_local, placed
from fusewright.lowering.tile_to_loop.context import ConversionPattern, Lowering
from fusewright.lowering.tile_to_loop.products import write_product
from fusewright.lowering.tile_to_loop.stages import write_stage
from fusewright.lowering.tile_to_loop.tiles import Tile
from fusewright.lowering.tile_to_loop.writer import LoopWriter
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source


class ConvertKernel(ConversionPattern[tile.KernelOp]):
    def convert(self, op: tile.KernelOp, lowering: Lowering) -> None:
        with lowering.kernel(origin_of(op)) as writer:
            # Even a result that no loop writes, since it is empty, needs a buffer.
            for tensor in op.body.ops:
                if isinstance(tensor, tile.TensorOp) and tensor.result in op.yielded:
                    lowering.buffers(placed(tensor.result))
            for phase in op.phases:
                _write_phase(phase, writer)


def _write_phase(phase: tile.PhaseOp, writer: LoopWriter) -> None:
    sizes, taken = phase.tile, phase.names
    counts = [sym.ceil_div(extent, sizes[name]) for name, extent in phase.axes.data]
    if 0 in counts:
        return
    counters = []
    for count in counts:
        counters.append(Axis(sym.fresh_name("t", taken), count))
        taken.update([counters[-1].name] if count != 1 else [])
    body, numbers = writer.threads(counters)
    here = Tile.at(phase, numbers, body.extents, taken)

    buffers: dict[SSAValue, SSAValue] = {}
    for local in _used_locals(phase):
        dtype, size = placed(local).dtype, sym.product(here.shape_of(placed(local)))
        buffers[local] = body.add(loop.AllocOp.of(dtype, size)).result

    def buffer_of(tensor: Source) -> SSAValue:
        return buffers.get(tensor.key) or writer.buffer_of(tensor)

    body.buffer_of = buffer_of
    _write_steps(phase.body.ops, here, body)


def _used_locals(phase: tile.PhaseOp) -> Iterable[SSAValue]:
    """The locals that its steps access, in the order of their first use."""
    used = (op.accessed for op in accesses(phase)) if phase.locals else ()
    return dict.fromkeys(filter(is_local, used))


def _write_steps(ops: Iterable[Operation], here: Tile, writer: LoopWriter) -> None:
    for op in ops:
        match op:
            case tile.ProductOp() if op.rows:
                write_product(op, here, writer)
            case tile.StepOp() if op.name in extensions.current().lowerings:
                _write_added(op, here, writer.fresh())
            case tile.StepOp():
                write_stage(op, here, writer.fresh())
            case tile.SweepOp():
                _write_steps(op.body.ops, here, _blocks(op, here, writer.fresh()))
            case tile.StripsOp():
                rows, whole = op.rows.number, here.outer[-1]
                name, count = here.fresh("s"), sym.ceil_div(whole.length, rows)
                body, strip = writer.counter("parallel", name, count)
                left = body.simplify(sym.minimum(rows, whole.length - strip * rows))
                part = here.narrowed(whole.start + strip * rows, left if rows > 1 else 1)
                _write_steps(op.body.ops, part, body)


def _write_added(op: tile.StepOp, here: Tile, writer: LoopWriter) -> None:
    """A plug-in writes the loops of one point of the phase."""
    at = {}
    for name, start, length in (*here.outer, *here.inner):
        writer, offset = writer.counter("parallel", name, length)
        at[name] = start + offset

    def place(term: T.Term) -> T.Term:
        return T.substitute(here.addressed(term, op.extents), at)

    extensions.current().lowerings[op.name](op, writer, place)


def _blocks(op: tile.SweepOp, here: Tile, writer: LoopWriter) -> LoopWriter:
    """A loop over the blocks of a sweep that some point of the tile has a use for."""
    first: Index = 0
    end, size, (number, length) = op.extent.data, op.by.number, op.symbols_inside()
    if op.span:
        spans = (*here.outer, *here.inner)
        points = [Axis(span.name, span.length) for span in spans]
        at = {span.name: span.start + point.at for span, point in zip(spans, points)}
        for place, kind in enumerate(("min", "max")):
            bound = T.substitute(here.addressed(T.read(placed(op.span), [place]), {}), at)
            bound = T.maximum(T.reduce(kind, points, bound).to(I64), 0)
            writer.let(f"{length}_{kind}_", T.minimum(bound, T.position(op.extent.data)))
        first, end = sym.symbol(f"{length}_min_") // size, sym.symbol(f"{length}_max_")
    turns = Axis(f"{number}_turn_", sym.maximum(sym.ceil_div(end, size) - first, 0))
    body = writer.loop("serial", turns)
    body.let(number, T.position(first + turns.at))
    body.let(length, T.position(sym.maximum(end - sym.symbol(number) * size, 0)))
    return body

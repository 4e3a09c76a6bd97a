"""The fusion level as explain sees it: what may become a kernel, and the tensors that it reads."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from fusewright.core import origin as origins
from fusewright.core.origin import Origin
from fusewright.dialects import fusion, loop, program
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.control import IfOp, LoopOp, yield_of
from fusewright.dialects.graph.values import ConstantOp
from fusewright.explaining.traffic import Traffic
from fusewright.measure.work import traffic_of


class Input(NamedTuple):
    """A stored tensor that a unit reads, with the nodes of the stages at its two ends."""

    maker: Operation
    made_by: Origin
    # Those of the views, branches and loops on the way.
    views: Origin
    read_by: list[Origin]
    type: str
    bytes: int
    # Whether it enters or leaves a branch or a loop.
    is_nested: bool


@dataclass(eq=False)
class Unit:
    """An op of the fusion level that becomes a kernel, with the bytes that it moves."""

    origin: Origin
    bytes: int
    inputs: list[Input] = field(default_factory=list)
    # None for a copy that lowering makes.
    op: Operation | None = None
    text: str = ""
    operations: int | None = None

    @property
    def is_fusible(self) -> bool:
        return isinstance(self.op, fusion.KernelOp)


def is_view(op: Operation) -> bool:
    return op.dialect_name() == "fusion" and bool(op.results) and not op.regions


def tensor_ops(module: ModuleOp) -> Iterator[Operation]:
    """The ops of the fusion level, without those inside kernels."""
    waiting = [*reversed(program.main_function(module).body.block.ops)]
    while waiting:
        yield (op := waiting.pop())
        if not isinstance(op, fusion.KernelOp):
            waiting += reversed([i for r in op.regions for block in r.blocks for i in block.ops])


def handed_on(value: SSAValue) -> tuple[Origin, Sequence[SSAValue]] | None:
    """Look through a view, a branch or a loop, which gives a value without computing it.

    It gives that op's nodes and the values that the result may stand for, or None for any other op.
    """
    if isinstance(value, BlockArgument):
        op = value.block.parent_op()
        return ((), op.initial[value.index :][:1]) if isinstance(op, LoopOp) else None
    assert isinstance(value, OpResult)
    if isinstance(op := value.op, IfOp | LoopOp):
        yielded = [yield_of(region.block).values[value.index] for region in op.regions]
        return origin_of(op), [*yielded, *op.operands[value.index :][:1]]
    return (origin_of(op), op.operands) if is_view(op) else None


def _stored(value: SSAValue) -> Iterator[tuple[OpResult, Origin]]:
    """The results that hold a tensor's memory, each with the nodes that hand it on."""
    waiting: list[tuple[SSAValue, Origin]] = [(value, ())]
    seen = {value}
    while waiting:
        value, views = waiting.pop()
        if found := handed_on(value):
            views = origins.merge([views, found[0]])
            waiting += [(other, views) for other in reversed(found[1]) if other not in seen]
            seen.update(found[1])
        elif isinstance(value, OpResult) and not isinstance(value.op, ConstantOp):
            yield value, views


def _made_by(result: OpResult) -> Origin:
    op = result.op
    inner = op.yielded[result.index].owner if isinstance(op, fusion.KernelOp) else op
    return origin_of(inner) if isinstance(inner, Operation) else ()


def _inputs(reader: Operation, reads: dict[SSAValue, int], traffic: Traffic) -> list[Input]:
    stages: dict[SSAValue, dict[Origin, None]] = defaultdict(dict)
    for stage in reader.stage_ops if isinstance(reader, fusion.KernelOp) else ():
        for read in (op for op in stage.body.ops if isinstance(op, fusion.ReadOp)):
            stages[read.tensor][origin_of(stage)] = None
    found: dict[OpResult, Input] = {}
    for value, amount in reads.items():
        for result, views in _stored(value):
            kind = result.type.spell() if isinstance(result.type, TensorType) else str(result.type)
            is_nested = result.op.parent is not reader.parent
            new = Input(result.op, _made_by(result), (), [], kind, 0, is_nested)
            known = found.get(result, new)
            found[result] = known._replace(
                views=origins.merge([known.views, views]),
                read_by=[*known.read_by, *(stages[value] or [origin_of(reader)])],
                bytes=min(known.bytes + amount, traffic.size_of(result)),
            )
    return [*found.values()]


def units_of(module: ModuleOp, traffic: Traffic, with_text: bool) -> list[Unit]:
    units = []
    for op in tensor_ops(module):
        if op.results and not handed_on(op.results[0]) and not isinstance(op, ConstantOp):
            reads = traffic.reads_of(op)
            moved = sum(reads.values()) + sum(map(traffic.size_of, op.results))
            text = program.to_text(op) if with_text else ""
            inputs = _inputs(op, reads, traffic)
            # How often a kernel in a branch or a loop runs is up to the data.
            work = traffic.operations_of(op) if isinstance(op.parent_op(), FuncOp) else None
            units.append(Unit(fusion.nodes_of(op), moved, inputs, op, text, work))
    # Only those outputs that lowering has to copy find a kernel with their origin left over.
    for value in program.returned(program.main_function(module)):
        size = traffic.size_of(value)
        if not isinstance(value, OpResult):
            units.append(Unit((), 2 * size))
        elif not isinstance(value.op, IfOp | LoopOp):
            inputs = _inputs(value.op, {value: size}, traffic)
            units.append(Unit(origin_of(value.op), 2 * size, inputs))
    return units


def paired(units: Sequence[Unit], module: ModuleOp, traffic: Traffic) -> list[Unit]:
    """Find the unit that each kernel of the loop level came from, or make one for a copy."""
    queues: dict[Origin, deque[Unit]] = defaultdict(deque)
    for unit in units:
        queues[unit.origin].append(unit)
    kernels = ((origin_of(x), op) for x, op in loop.kernels_in(program.main_function(module)))
    return [
        queues[nodes].popleft()
        if queues[nodes]
        else Unit(nodes, traffic_of(op, traffic.sizes, traffic.open_size))
        for nodes, op in kernels
    ]

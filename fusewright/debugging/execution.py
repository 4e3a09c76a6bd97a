"""Running a function at any level, without the passes that are still to come.

IR on tensors runs an op, a stage or a step at a time, from its definition, so nothing is fused
or tiled. Loop IR goes to the interpreter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from fusewright.backends.interpreter import Interpreter
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, Array
from fusewright.core.errors import RunError, UnsupportedError
from fusewright.core.report import Report
from fusewright.core.signature import Port, Signature
from fusewright.debugging.memo import Memo
from fusewright.dialects import fusion, loop, program, tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.control import IfOp, LoopOp, yield_of
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.state import OverwriteOp
from fusewright.dialects.graph.values import BindOp, CheckOp, ConstantOp, RemarkOp
from fusewright.dialects.tile import evaluation
from fusewright.lowering.tile_to_loop.buffers import storage_of
from fusewright.lowering.tile_to_loop.context import Lowering
from fusewright.lowering.tile_to_loop.convert import PATTERNS
from fusewright.runtime.model import Model
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis, Term, reads

# What each op or kernel gave when it first ran, in the order of their ends.
Trace: TypeAlias = dict[Operation, list[Array]]


def model_of(
    function: FuncOp,
    trace: Trace | None = None,
    names: Sequence[str] = (),
    memo: Memo | None = None,
) -> Model:
    """Make a model that runs a function as it is, or raise UnsupportedError if nothing can.

    Each run fills `trace` anew. `names` replace those of the outputs. The function may not change
    while the model is in use.
    """
    if _is_loops(function) and "inputs" not in function.attributes:
        raise UnsupportedError("no `inputs` attribute gives the function's buffers their shapes")
    engine = _Engine(function, {} if trace is None else trace, memo)
    ports = engine.signature.outputs
    renamed = (
        *(port._replace(name=name) for port, name in zip(ports, names)),
        *ports[len(names) :],
    )
    signature = replace(engine.signature, outputs=renamed)
    return Model(signature, engine, Report(), seeds=same_seed)


def same_seed() -> int:
    """Give a fixed seed, so that the random ops of runs that are compared draw alike."""
    return 1


def _is_loops(function: FuncOp) -> bool:
    ports = (*function.args, *program.returned(function))
    return any(isinstance(value.type, MemRefType) for value in ports)


class _Engine:
    def __init__(self, function: FuncOp, trace: Trace, memo: Memo | None) -> None:
        self.function, self.trace, self.memo = function, trace, memo
        self.meaning_of = cache(_meaning_of)
        self.signature = program.signature_of(function)

    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        function, signature = self.function, self.signature
        self.trace.clear()
        if _is_loops(function):
            return Interpreter(function, self.trace.setdefault).run(arrays, sizes)
        run = _TensorRun(dict(zip(signature.given, sizes)), self.trace, self.meaning_of, self.memo)
        results = run.block(function.body.block, arrays)
        empty, found = iter(arrays[len(function.args) :]), []
        for port, result in zip(signature.outputs, results):
            if signature.is_sized_by_run(port):
                found.append(result)
            else:
                next(empty)[...] = result
        return found


class _Formula(NamedTuple):
    """A tensor: its element on some axes, and the tensors that this reads."""

    axes: tuple[Axis, ...]
    body: Term
    operands: tuple[SSAValue, ...]

    def after(self, arrays: Sequence[Array], sizes: Mapping[str, int]) -> Array:
        given = dict(zip(self.operands, arrays))
        return evaluate(self.body, self.axes, lambda source: given[source.key], sizes)


def _meaning_of(op: IndexedOp | fusion.StageOp | tile.KernelOp) -> _Formula | evaluation.Meaning:
    if isinstance(op, tile.KernelOp):
        return evaluation.Meaning(op)
    axes, body = op.definition() if isinstance(op, IndexedOp) else (op.axes.data, op.stage().body)
    return _Formula(tuple(axes), body, tuple(dict.fromkeys(x.source.key for x in reads(body))))


@dataclass
class _TensorRun:
    sizes: dict[str, int]
    trace: Trace
    meaning_of: Callable[[Operation], _Formula | evaluation.Meaning]
    memo: Memo | None
    values: dict[SSAValue, Array] = field(default_factory=dict)

    def block(self, block: Block, arguments: Sequence[Array] = ()) -> list[Array]:
        """Run a block, and give the operands of its terminator."""
        self.values.update(zip(block.args, arguments))
        *ops, last = block.ops
        for op in ops:
            results = self.op(op)
            self.values.update(zip(op.results, results))
            if results and not isinstance(op, ConstantOp | fusion.StageOp):
                self.trace.setdefault(op, results)
        return [self.values[value] for value in last.operands]

    def op(self, op: Operation) -> list[Array]:
        operands = [self.values[value] for value in op.operands]
        match op:
            case ConstantOp():
                return [op.array()]
            case IndexedOp() | fusion.StageOp() | tile.KernelOp():
                return self.computed(op)
            case fusion.KernelOp():
                return self.block(op.body.block)
            case fusion.CallOp():
                return replace(self, trace={}, values={}).block(op.function.body.block, operands)
            case fusion.ViewOp():
                return [operands[0].reshape(self.shape(op.result))]
            case fusion.JoinOp():
                return [self.join(op)]
            case BindOp():
                self.sizes.update(zip(op.to.data, map(int, operands[0].flat)))
                return []
            case CheckOp():
                if not self.holds(op.guard.data):
                    raise RunError(op.message.data)
                return []
            case RemarkOp():
                return []
            case IfOp():
                results = self.block((op.then if self.holds(op.guard.data) else op.otherwise).block)
                self.find(op.symbols_after(), op.results, results)
                return results
            case LoopOp():
                # The values of all its iterations would take too much memory.
                return replace(self, memo=None).loop(op, operands)
        return self.through_loops(op, operands)

    def number(self, index: sym.Index) -> int:
        return int(sym.evaluate(index, self.sizes))

    def holds(self, guard: Iterable[sym.Index]) -> bool:
        return all(self.number(condition) >= 0 for condition in guard)

    def shape(self, value: SSAValue) -> tuple[int, ...]:
        return tuple(max(self.number(size), 0) for size in tensor_type(value).shape)

    def zeros(self, value: SSAValue) -> Array:
        return np.zeros(self.shape(value), tensor_type(value).dtype)

    def computed(self, op: Operation) -> list[Array]:
        if isinstance(meaning := self.meaning_of(op), evaluation.Meaning):
            return meaning.run(self.values.__getitem__, self.sizes, self.perform)
        array = self.perform(meaning, [self.values[x] for x in meaning.operands], self.sizes)
        return [array.view(tensor_type(op.results[0]).dtype)]

    def perform(
        self, step: _Formula | evaluation.Store, arrays: Sequence[Array], sizes: Mapping[str, int]
    ) -> Array:
        compute = partial(step.after, arrays, sizes)
        return self.memo.result((step, *sizes.items()), arrays, compute) if self.memo else compute()

    def join(self, op: fusion.JoinOp) -> Array:
        whole, strides = self.zeros(op.result), map(self.number, op.strides.data)
        for part, offset in zip(op.parts, op.offsets.data):
            steps = (i * next(strides) for i in np.indices(self.shape(part), sparse=True))
            whole.reshape(-1)[self.number(offset) + sum(steps)] = self.values[part]
        return whole

    def find(self, names: Iterable[str], values: Sequence[SSAValue], arrays: list[Array]) -> None:
        """Give each of these symbols the size of the axis that it stands for."""
        wanted = set(names)
        for value, array in zip(values, arrays):
            sizes = zip(map(sym.as_name, tensor_type(value).shape), array.shape)
            self.sizes.update((name, size) for name, size in sizes if name and name in wanted)

    def loop(self, op: LoopOp, state: list[Array]) -> list[Array]:
        body, carried, rows = op.body.block, len(state), []
        for number in range(self.number(op.axis.extent)):
            self.sizes[op.axis.name] = number
            self.find(op.symbols_inside()[1:], body.args, state)
            yielded = self.block(body, state)
            state = yielded[:carried]
            rows.append(yielded[carried:])
            if (until := yield_of(body).until) is not None and self.holds(until.data):
                break
        self.sizes.update(dict.fromkeys(op.symbols_after(), 0))
        if op.count:
            self.sizes[op.count.data] = len(rows)
        self.find(op.symbols_after(), op.results, state)
        if not rows:
            return [*state, *map(self.zeros, op.results[carried:])]
        columns = enumerate(zip(*rows), carried)
        results = [
            *state,
            *((np.stack if n < op.first_joined else np.hstack)(x) for n, x in columns),
        ]
        self.find(op.symbols_after(), op.results, results)
        return results

    def through_loops(self, op: Operation, operands: list[Array]) -> list[Array]:
        """Lower one op by itself, and interpret that. A sort, say, has no other definition."""
        tensors = (*op.operands, *op.results)
        block = Block(arg_types=[loop.buffer_type(tensor_type(x).dtype) for x in tensors])
        function = FuncOp("main", (block.arg_types, ()), Region(block))
        program.set_target(program.new_module(function), program.target_of(op))
        lowering = Lowering(function, block, PATTERNS)
        lowering.buffers.known.update(zip(map(storage_of, tensors), block.args))
        lowering.convert(op)
        block.add_op(ReturnOp())
        names = sorted(self.sizes)
        sizes = Port("sizes", I64, tuple(map(sym.symbol, names)))
        program.set_signature(function, Signature((sizes,), ()))
        results = [self.zeros(value) for value in op.results]
        if isinstance(op, OverwriteOp):
            results = [operands[0].copy()]
        Interpreter(function).run(operands + results, [self.sizes[name] for name in names])
        return results

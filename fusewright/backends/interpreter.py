"""Running the loop dialect with NumPy, many iterations at a time.

A loop whose iterations are independent adds an axis, in front, to the arrays of everything in
it. The last axis of every array is the lanes. Where iterations differ in how long they run or
in which branch they take, a mask says which are active.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.backends.accesses import Access
from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import RunError, UnsupportedError
from fusewright.dialects import bodies, buffers, loop, program, scalar
from fusewright.dialects.lanes import lane_combiner
from fusewright.dialects.scalar import LANE, GuardedOp, dtype_of, lanes_in, lanes_of
from fusewright.runtime import stopping
from fusewright.terms import primitives
from fusewright.terms.term import Axis

# Elements. A loop runs in pieces so that no array in it grows much past this.
_MOST_ELEMENTS = 1 << 21
# The lanes of the widest target, which is what any op without a body is taken to have.
_MOST_LANES = 16
# Elements. No machine has the addresses for more.
_MOST_MEMORY = 1 << 48

# Gets each kernel that has run, and the elements that it stored in each of its results' buffers.
Watcher: TypeAlias = Callable[[Operation, list[Array]], object]


class _Buffer(NamedTuple):
    """`start` differs between iterations for a buffer that each has to itself."""

    memory: Array
    start: Any = 0
    # Which elements the kernel at hand has stored, if someone watches it.
    stored: Array | None = None


@dataclass
class _Exit:
    """Which of the iterations at hand have left a serial loop."""

    taken: Any = np.False_


@dataclass(frozen=True)
class _Scope:
    symbols: dict[str, Any]
    # The iterations at hand along each enclosing loop, innermost first, then 1 for the lanes.
    shape: tuple[int, ...] = (1,)
    active: Any = np.True_
    values: dict[SSAValue, Any] = field(default_factory=dict)
    exit: _Exit = field(default_factory=_Exit)
    watcher: Watcher | None = None
    # The symbols that count along those axes.
    counters: tuple[str, ...] = ()

    def only(self, condition: Any) -> _Scope:
        active = self.active if condition.all() else self.active & condition
        return replace(self, symbols=dict(self.symbols), active=active)

    def across(self, name: str, numbers: Array) -> _Scope:
        """The scope of some iterations of a loop, all at once."""
        symbols = self.symbols | {name: numbers.reshape(-1, *(1,) * len(self.shape))}
        shape, counters = (len(numbers), *self.shape), (name, *self.counters)
        return replace(self, symbols=symbols, shape=shape, counters=counters)

    def index(self, index: sym.Index) -> Any:
        return sym.evaluate(index, self.symbols)

    def holds(self, guard: Sequence[sym.Index]) -> Any:
        return primitives.all_hold([*map(self.index, guard)])

    def room(self, size: sym.Index) -> int:
        """The size of a buffer, which must not have wrapped around."""
        rough = sym.evaluate(size, {name: value * 1.0 for name, value in self.symbols.items()})
        if np.max(rough) > _MOST_MEMORY:
            raise MemoryError
        return self.largest(size)

    def largest(self, index: sym.Index) -> int:
        if isinstance(index, int):
            return max(index, 0) if self.active.any() else 0
        return int(np.max(np.where(self.active, self.index(index), 0), initial=0))


class Interpreter:
    """An engine for `Model` that needs no C compiler."""

    def __init__(self, code: ModuleOp | FuncOp, watcher: Watcher | None = None) -> None:
        self.function = program.main_function(code) if isinstance(code, ModuleOp) else code
        self.watcher = watcher
        self.signature = program.signature_of(self.function)

    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        scope = _Scope(dict(zip(self.signature.given, sizes)), watcher=self.watcher)
        for arg, array in zip(self.function.args, arrays):
            scope.values[arg] = _Buffer(np.ravel(primitives.signless(array)))
        try:
            with np.errstate(all="ignore"):
                _run_block(self.function.body.block, scope)
        except (IndexError, OverflowError) as error:
            # No verifier checks the indices of IR text against the sizes of its buffers.
            raise RunError(f"the IR reads or writes outside a buffer: {error}") from error
        ports = filter(self.signature.is_sized_by_run, self.signature.outputs)
        results = []
        for port, value in zip(ports, program.returned(self.function)):
            shape = [scope.largest(size) for size in port.shape]
            memory = scope.values[value].memory[: math.prod(shape)]
            results.append(memory.view(port.dtype).reshape(shape).copy())
        return results


def _run_block(block: Block, scope: _Scope) -> None:
    if not scope.active.any():
        return
    stopping.check()
    for op in block.ops:
        taken = scope.exit.taken
        try:
            result = _run_op(op, scope)
        except MemoryError:
            raise RunError(buffers.out_of_memory(op)) from None
        if scope.exit.taken is not taken:
            scope = scope.only(~scope.exit.taken)
            if not scope.active.any():
                return
        if op.results:
            scope.values.update(zip(op.results, result if op.regions else [result]))


def _run_op(op: Operation, scope: _Scope) -> Any:
    args = [scope.values[operand] for operand in op.operands]
    if op.name in primitives.UNIFORM:
        return np.asarray(primitives.UNIFORM[op.name](*args))
    match op:
        case scalar.SelectOp():
            return np.where(*args)
        case scalar.CompareOp():
            return np.asarray(primitives.PREDICATES[op.predicate.data](*args))
        case scalar.CastOp():
            return primitives.cast(args[0], op.source.data, op.to.data)
        case scalar.BitcastOp():
            return args[0].view(dtype_of(op.result.type))
        case arith.ConstantOp():
            return bodies.constant_value(op)
        case GuardedOp():
            return _run_guarded(op, args, scope)
        case vector.BroadcastOp() | scalar.NativeOp():
            return args[0]
        case vector.ShuffleOp():
            lanes = np.zeros(lanes_of(op.v1.type), bool)
            both = np.concatenate(np.broadcast_arrays(*args, lanes)[:2], -1)
            return both[..., list(op.mask.get_values())]
        case vector.ReductionOp():
            shape = np.broadcast_shapes(args[0].shape, (lanes_of(op.vector.type),))
            return primitives.fold(lane_combiner(op), np.broadcast_to(args[0], shape), (-1,))
        case loop.ForOp():
            for inner in _iterations(op, op.axes.data, scope):
                _run_block(op.block, inner)
        case loop.BreakOp():
            scope.exit.taken = scope.exit.taken | (scope.active & scope.holds(op.guard.data))
        case loop.ReduceOp():
            return _reduce(op, scope)
        case loop.RegisterTileOp():
            _contract(op, scope, args)
        case loop.IfOp():
            _run_block(op.block, scope.only(scope.holds(op.guard.data)))
        case loop.KernelOp():
            _run_kernel(op, scope)
            for inner_op in op.body.walk():
                for value in inner_op.results:
                    scope.values.pop(value, None)
        case loop.CallOp():
            _call(op, args, scope)
        case loop.AllocOp():
            size, copies = max(scope.room(op.size.data), 1), math.prod(scope.shape)
            starts = np.arange(copies).reshape(scope.shape) * size
            return _Buffer(np.zeros(copies * size, dtype_of(op.result.type)), starts)
        case loop.GrowOp():
            held, size = args[0].memory, scope.room(op.size.data)
            if size > len(held):
                scope.values[op.buffer] = _Buffer(
                    np.pad(held, (0, max(size - len(held), size // 2)))
                )
        case loop.ChooseOp():
            return args[0] if scope.holds(op.guard.data).all() else args[1]
        case loop.ViewOp():
            memory = args[0].memory.view(np.uint8)[scope.largest(op.offset.data) :]
            dtype = dtype_of(op.result.type)
            return _Buffer(memory[: len(memory) // dtype.itemsize * dtype.itemsize].view(dtype))
        case loop.ConstantOp():
            return _Buffer(np.ravel(op.array()))
        case loop.CheckOp():
            if np.any(scope.active & ~scope.holds(op.guard.data)):
                raise RunError(op.message.data)
        case scalar.YieldOp() | loop.PrefetchOp() | ReturnOp():
            pass
        case _:
            raise UnsupportedError(f"{op.name} cannot be interpreted; lower it to loops first")
    return None


def _call(op: loop.CallOp, args: list[Any], scope: _Scope) -> None:
    function, outer = op.function, scope.watcher
    values = dict[SSAValue, Any](zip(function.args, args))
    watcher: Watcher | None = outer and (lambda _, stored: outer(op, stored))
    _run_block(function.body.block, replace(scope, values=values, watcher=watcher))


def _run_kernel(op: loop.KernelOp, scope: _Scope) -> None:
    results = {x: scope.values[x] for x in _results_of(op)} if scope.watcher else {}
    marks = {x: b._replace(stored=np.zeros(len(b.memory), bool)) for x, b in results.items()}
    scope.values.update(marks)
    _run_block(op.block, scope.only(np.True_))
    scope.values.update(results)
    if scope.watcher:
        scope.watcher(op, [b.memory[b.stored] for b in marks.values() if b.stored.any()])


def _results_of(kernel: loop.KernelOp) -> Iterator[SSAValue]:
    """The buffers from outside that it uses, but for scratch space, which it alone reads."""
    for value in dict.fromkeys(x for op in kernel.walk() for x in op.operands):
        if isinstance(value.type, MemRefType) and not kernel.is_ancestor(value.owner):
            users = [use.operation for use in value.uses]
            is_read = any(not isinstance(user, loop.StoreOp) for user in users)
            if isinstance(value.owner, Block) or not (
                is_read and all(map(kernel.is_ancestor, users))
            ):
                yield value


def _run_guarded(op: GuardedOp, args: list[Any], scope: _Scope) -> Any:
    lanes = lanes_in(op)
    symbols = scope.symbols | dict(zip(op.lookups, args[op.FIXED :])) | {LANE: np.arange(lanes)}
    here = _Scope(symbols, counters=(*scope.counters, LANE))
    holds = here.holds(op.conditions)
    match op:
        case scalar.PositionOp():
            return np.asarray(here.index(op.at[0]), np.int64)
        case scalar.HoldsOp():
            return np.asarray(holds)
        case scalar.CheckedOp():
            if np.any(scope.active & holds & ~args[0]):
                raise RunError(op.message.data)
            return np.where(*args[:3])
        case loop.LoadOp():
            wanted = scope.active if holds.all() else scope.active & holds
            values = _load(args[0], op.at[0], here, wanted)
            return values.copy() if wanted.all() else _or_zero(values, wanted)
        case loop.StoreOp():
            _store(args[1], op.at[0], here, args[0], scope.active & holds)
        case loop.LetOp():
            scope.symbols[op.be.data] = here.index(op.at[0])
    return None


def _load(buffer: _Buffer, index: sym.Index, scope: _Scope, wanted: Any) -> Array:
    """It may be a view, and has any value where it is not wanted."""
    return Access(index, buffer.start, scope.symbols, scope.counters).read(buffer.memory, wanted)


def _or_zero(values: Array, wanted: Any) -> Array:
    return np.where(wanted, values, np.zeros((), values.dtype))


def _store(buffer: _Buffer, index: sym.Index, scope: _Scope, value: Array, wanted: Any) -> None:
    access = Access(index, buffer.start, scope.symbols, scope.counters)
    access.write(buffer.memory, value, wanted)
    if buffer.stored is not None:
        access.write(buffer.stored, np.asarray(True), wanted)


class _Peaks(dict[str, int]):
    """The largest value of each symbol that is asked for; 0 for one that is not bound yet."""

    def __init__(self, symbols: dict[str, Any]) -> None:
        self.symbols = symbols

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, int(np.max(self.symbols.get(name, 0), initial=0)))


def _weight(op: Operation, symbols: _Peaks) -> int:
    """About how many elements the largest array has in one run of an op."""
    if not op.regions and not isinstance(op, loop.RegisterTileOp | loop.AllocOp):
        return _MOST_LANES

    def typical(index: sym.Index) -> int:
        return max(int(sym.evaluate(index, symbols)), 1)

    if isinstance(op, loop.AllocOp):
        return typical(op.size.data)
    if isinstance(op, loop.RegisterTileOp):
        return (op.rows.number + op.columns.number) * math.prod(map(typical, op.over.indices()))
    axes = op.axes.data if isinstance(op, loop.ForOp | loop.ReduceOp) else ()
    return math.prod(typical(extent) for _, extent in axes) * _body_weight(op, symbols)


def _body_weight(op: Operation, symbols: _Peaks) -> int:
    return max((_weight(inner, symbols) for inner in op.regions[0].ops), default=1)


def _iterations(
    op: loop.ForOp | loop.ReduceOp, axes: Sequence[Axis], scope: _Scope
) -> Iterator[_Scope]:
    """Scopes that together cover a nest's iterations. Each adds one array axis for each loop."""
    if not axes:
        yield scope.only(np.True_)
        return
    (name, extent), *inner = axes
    count, limit = scope.largest(extent), scope.index(extent)
    if isinstance(op, loop.ForOp) and op.kind.data == "serial":
        steps = _in_turn(name, count, scope)
    else:
        each = _body_weight(op, _Peaks(scope.symbols))
        each *= math.prod(scope.largest(n) for _, n in inner)
        piece = max(_MOST_ELEMENTS // max(each * math.prod(scope.shape), 1), 1)
        starts = range(0, count, piece)
        steps = (scope.across(name, np.arange(i, min(i + piece, count))) for i in starts)
    for step in steps:
        within = np.asarray(step.symbols[name] < limit)
        yield from _iterations(op, inner, step.only(within))


def _in_turn(name: str, count: int, scope: _Scope) -> Iterator[_Scope]:
    exit = _Exit()
    for number in range(count):
        if not (active := scope.active & ~exit.taken).any():
            return
        yield replace(scope, symbols=scope.symbols | {name: number}, active=active, exit=exit)


def _reduce(op: loop.ReduceOp, scope: _Scope) -> list[Array]:
    combiner, folded = op.combiner.data, tuple(range(len(op.axes.data)))
    neutrals = [primitives.neutral(combiner, dtype_of(kind)) for kind in op.result_types]
    totals = list(neutrals)
    for inner in _iterations(op, op.axes.data, scope):
        if not inner.active.any():
            continue
        _run_block(op.body.block, inner)
        for number, value in enumerate(op.yielded):
            values = np.where(inner.active, inner.values[value], neutrals[number])
            values = np.broadcast_to(values, np.broadcast_shapes(values.shape, inner.shape))
            part = primitives.fold(combiner, values, folded)[(0,) * len(folded)]
            totals[number] = np.asarray(primitives.UNIFORM[combiner](totals[number], part))
    return totals


def _contract(op: loop.RegisterTileOp, scope: _Scope, operands: list[_Buffer]) -> None:
    """In the place of the lanes, the arrays here have the rows, the summed axes and the columns."""
    depth = [scope.largest(extent) for extent in op.over.indices()]
    names = (loop.ROW, *op.over.names, loop.COLUMN)
    lengths = (op.rows.number, *depth, op.columns.number)

    def widened(value: Any) -> Any:
        return value[(..., *[None] * (1 + len(depth)))] if getattr(value, "ndim", 0) else value

    symbols = {name: widened(value) for name, value in scope.symbols.items()}
    for after, (name, length) in enumerate(zip(reversed(names), reversed(lengths))):
        symbols[name] = np.arange(length).reshape(length, *[1] * after)
    here, active = _Scope(symbols, counters=(*scope.counters, *names)), widened(scope.active)
    held = {x: y._replace(start=widened(y.start)) for x, y in zip(op.operands, operands)}
    a, b, c = (held[x] for x in op.operands[:3])
    inside = here.holds([extent - 1 - sym.symbol(name) for name, extent in op.over.data])

    def matrices(buffer: _Buffer, index: sym.Index, rows: int, columns: int) -> Array:
        values = np.zeros((), buffer.memory.dtype)
        if all(depth) and inside.all():
            values = _load(buffer, index, here, active)
        elif all(depth):
            values = _or_zero(_load(buffer, index, here, active & inside), inside)
        outer = values.shape[: -len(names)]
        values = np.broadcast_to(values, (*outer, rows, *depth, columns))
        return values.reshape(*outer, rows, math.prod(depth), columns)

    left = matrices(a, op.lhs.data, op.rows.number, 1)[..., 0]
    right = matrices(b, op.rhs.data, 1, op.columns.number)[..., 0, :, :]
    dtype = c.memory.dtype
    if isinstance(op, loop.PackedContractOp):

        def per_column(buffer: SSAValue, index: sym.Index) -> Array:
            values = matrices(held[buffer], index, 1, op.columns.number)[..., 0, :, :]
            return values.view(dtypes.U8 if values.itemsize == 1 else values.dtype).astype(dtype)

        fields = op.format.values(right, np.arange(right.shape[-2])[:, None])
        zeros = per_column(*op.zeros) if op.zeros else op.shared_zero
        right = (fields - zeros) * per_column(*op.scales)
        if op.factors:
            left = left * matrices(held[op.factors[0]], op.factors[1], op.rows.number, 1)[..., 0]
    if op.group > 1 and dtypes.is_integer(dtype):
        # Exact, and much faster than NumPy's integer product.
        left = left.view(dtypes.U8 if left.itemsize == 1 else left.dtype).astype(np.float64)
        total = (left @ right.astype(np.float64)).astype(np.int64).astype(dtype)
    else:
        total = left.astype(dtype, copy=False) @ right.astype(dtype, copy=False)
    if isinstance(op, loop.ContractOp) and op.paired:
        rows, columns = left, right.swapaxes(-1, -2)
        own = ((x[..., :: depth[-1]] * x[..., 1 :: depth[-1]]).sum(-1) for x in (rows, columns))
        surplus = next(own)[..., None] + next(own)[..., None, :]
        total = total + _or_zero(surplus, np.isfinite(surplus))
    total = total[(..., *[None] * len(depth), slice(None))]
    if op.onto and (onto := here.holds(op.onto.data)).any():
        total = total + _or_zero(_load(c, op.at.data, here, active & onto), onto)
    _store(c, op.at.data, here, total, active)

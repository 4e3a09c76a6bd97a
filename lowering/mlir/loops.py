"""The ops of the loop dialect, one by one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr, i1, i64
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I8, U8
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index
from fusewright.dialects import bodies, loop, scalar
from fusewright.dialects.base import origin_of
from fusewright.dialects.scalar import LANE, GuardedOp, dtype_of, lanes_in, value_type
from fusewright.lowering.mlir import arithmetic, indices, memory
from fusewright.lowering.mlir.builder import INDEX, Builder, Values, segments
from fusewright.lowering.mlir.memory import Buffer, Place
from fusewright.terms import primitives
from fusewright.terms.term import Axis


class LoopExporter:
    """Writes one function's ops. The names of its globals start with `prefix`."""

    def __init__(self, build: Builder, prefix: str) -> None:
        self.build, self.prefix = build, prefix
        self.globals: list[Operation] = []
        self.symbols: dict[str, SSAValue] = {}
        self.values: dict[SSAValue, SSAValue] = {}
        self.buffers: dict[SSAValue, Buffer] = {}
        # A buffer that grows may move, so a memref of one memref says where it is.
        self.cells: dict[SSAValue, SSAValue] = {}

    def index(self, index: Index) -> SSAValue:
        return indices.value_of(self.build, index, self.symbols)

    def holds(self, guard: Guard) -> SSAValue:
        return indices.holds(self.build, guard, self.symbols)

    def buffer(self, value: SSAValue) -> Buffer:
        if value not in self.cells:
            return self.buffers[value]
        kind = memory.flat_type(dtype_of(value.type))
        return memory.whole(self.build, *self.build.op("memref.load", [self.cells[value]], [kind]))

    def block(self, block: Block) -> None:
        self.ops(list(block.ops))

    def ops(self, ops: Sequence[Operation], last: Callable[[], None] = lambda: None) -> Values:
        """Write ops, then `last`, and free their buffers. If they may break, gives whether."""
        left: Values = ()
        for place, op in enumerate(ops):
            if _breaks(op):
                left, ops = self._leave(op, ops[place + 1 :]), ops[:place]
                break
            self._op(op)
        last()
        for alloc in (op for op in ops if isinstance(op, loop.AllocOp)):
            self.build.op("memref.dealloc", [self.buffer(alloc.result).memory])
            if alloc.grows:
                self.build.op("memref.dealloc", [self.cells[alloc.result]])
        return left

    def _leave(self, op: Operation, rest: Sequence[Operation]) -> Values:
        """An op that may leave its loop, and the ops after it, which run only if it does not."""
        assert isinstance(op, loop.BreakOp | loop.IfOp)
        build, left = self.build, self.holds(op.guard.data)
        no, yes = build.constant(False, i1), build.constant(True, i1)
        if isinstance(op, loop.IfOp):
            (left,) = build.when(left, partial(self.ops, list(op.block.ops)), [no])
        if not rest:
            return [left]
        return build.when(build.negated(left), lambda: self.ops(rest) or [no], [yes])

    def _op(self, op: Operation) -> None:
        build = self.build
        match op:
            case loop.KernelOp():
                self._kernel(op)
            case loop.ForOp():
                self._for(op)
            case loop.IfOp():
                build.when(self.holds(op.guard.data), partial(self.block, op.block))
            case loop.ReduceOp():
                self.values.update(zip(op.results, self._reduce(op)))
            case loop.ContractOp():
                self._contract(op)
            case loop.CheckOp():
                build.require(self.holds(op.guard.data), op.message.data)
            case loop.AllocOp():
                self._allocate(op)
            case loop.GrowOp():
                self._grow(op)
            case loop.ViewOp():
                offset, dtype = self.index(op.offset.data), dtype_of(op.result.type)
                self.buffers[op.result] = memory.view(build, self.buffer(op.buffer), offset, dtype)
            case loop.ChooseOp():
                choose = partial(build.select, self.holds(op.guard.data))
                self.buffers[op.result] = Buffer(*map(choose, *map(self.buffer, op.operands)))
            case loop.ConstantOp():
                name = f"{self.prefix}_constant_{len(self.globals)}"
                definition, self.buffers[op.result] = memory.constant(build, op.array(), name)
                self.globals.append(definition)
            case GuardedOp():
                self._guarded(op)
            case loop.PrefetchOp() | scalar.YieldOp():
                pass
            case _:
                self.values.update(zip(op.results, [self._computed(op)]))

    def _kernel(self, op: loop.KernelOp) -> None:
        """Its outermost loops name its source nodes."""
        before = self.build.block.last_op
        self.block(op.block)
        labels = ArrayAttr(StringAttr(node.label) for node in origin_of(op))
        for new in takewhile(lambda new: new is not before, reversed(self.build.block.ops)):
            if new.regions:
                new.attributes["fusewright.nodes"] = labels

    def _computed(self, op: Operation) -> SSAValue:
        build, found = self.build, bodies.is_computed(op)
        if isinstance(op, arith.ConstantOp):
            return build.constant(bodies.constant_value(op), op.result.type)
        if not (
            found or isinstance(op, vector.BroadcastOp | vector.ShuffleOp | vector.ReductionOp)
        ):
            raise UnsupportedError(f"{op.name} cannot be exported to MLIR; lower it to loops first")
        args, kind = [self.values[operand] for operand in op.operands], op.results[0].type
        if found:
            return arithmetic.compute(build, op, args)
        if isinstance(op, vector.ReductionOp):
            combiner = arithmetic.upstream_name(bodies.lane_combiner(op), dtype_of(kind))
            return build.add(bodies.lane_reduction(combiner, args[0]))[0]
        return build.pure(op.name, args, kind, **op.properties)

    def _symbols_for(self, lanes: int, used: Sequence[Index]) -> dict[str, SSAValue]:
        """Those in scope, and the lanes' numbers if the expressions need them."""
        if LANE not in sym.symbols(*used):
            return dict(self.symbols)
        return self.symbols | {LANE: indices.lane_numbers(self.build, lanes)}

    def _guarded(self, op: GuardedOp) -> None:
        build = self.build
        lanes = lanes_in(op)
        symbols = self._symbols_for(lanes, (*op.at, *op.conditions))
        for name, value in op.lookups.items():
            symbols[name] = build.convert("arith.index_cast", self.values[value], INDEX)
        match op:
            case loop.LoadOp():
                place = Place(self.buffer(op.buffer), op.at[0], op.conditions, symbols, lanes)
                self.values[op.result] = memory.load(build, place, dtype_of(op.result.type))
            case loop.StoreOp():
                place = Place(self.buffer(op.buffer), op.at[0], op.conditions, symbols, lanes)
                memory.store(build, place, self.values[op.value])
            case loop.LetOp():
                self.symbols[op.be.data] = indices.value_of(build, op.at[0], symbols)
            case scalar.PositionOp():
                at = build.widened(indices.value_of(build, op.at[0], symbols), lanes)
                self.values[op.result] = build.convert("arith.index_cast", at, i64)
            case scalar.HoldsOp():
                self.values[op.result] = build.widened(
                    indices.holds(build, op.conditions, symbols), lanes
                )
            case scalar.CheckedOp():
                ok, value, stand_in = (self.values[x] for x in op.operands[:3])
                idle = build.negated(indices.holds(build, op.conditions, symbols))
                fine = build.apply("arith.ori", ok, idle)
                if lanes > 1:
                    (fine,) = build.add(bodies.lane_reduction("arith.andi", fine))
                build.require(fine, op.message.data)
                self.values[op.result] = build.select(ok, value, stand_in)
            case _:
                raise UnsupportedError(f"{op.name} cannot be exported to MLIR")

    def _allocate(self, op: loop.AllocOp) -> None:
        build, kind = self.build, memory.flat_type(dtype_of(op.result.type))
        held = memory.allocate(build, kind, [self.index(op.size.data)])
        self.buffers[op.result] = memory.whole(build, held)
        if op.grows:
            self.cells[op.result] = memory.allocate(build, MemRefType(kind, []), [])
            build.op("memref.store", [held, self.cells[op.result]])

    def _grow(self, op: loop.GrowOp) -> None:
        build, size, held = self.build, self.index(op.size.data), self.buffer(op.buffer).memory

        def enlarge() -> None:
            # Doubling keeps the copying linear.
            twice = build.apply("arith.muli", size, build.constant(2))
            larger = build.op("memref.realloc", [held, twice], [held.type])
            build.op("memref.store", [*larger, self.cells[op.buffer]])

        build.when(build.compare("sgt", size, memory.size_along(build, held)), enlarge)

    def _nest(self, axes: Sequence[Axis], body: Callable[..., Values], state: Values) -> Values:
        """`body` takes the state, and gives the next."""
        if not axes:
            return body(*state)

        def iteration(number: SSAValue, *state: SSAValue) -> Values:
            self._count(axes[:1], [number])
            return self._nest(axes[1:], body, state)

        return self.build.repeat(self.index(axes[0].extent), iteration, state)

    def _count(self, axes: Sequence[Axis], numbers: Values) -> None:
        for axis, number in zip(axes, numbers):
            self.symbols[axis.name] = number

    def _for(self, op: loop.ForOp) -> None:
        build, axes, ops = self.build, op.axes.data, list(op.block.ops)

        def iteration(*numbers: SSAValue) -> Values:
            self._count(axes, numbers)
            return self.ops(ops)

        if any(map(_breaks, ops)):
            self._while(self.index(axes[0].extent), iteration)
        elif op.kind.data == "threads" and axes:
            zeros, ones = ([build.constant(number)] * len(axes) for number in (0, 1))
            operands = [*zeros, *map(self.index, op.axes.indices()), *ones]
            region = build.region([INDEX] * len(axes), iteration, "scf.reduce")
            build.op("scf.parallel", operands, [], [region], **segments(*[len(axes)] * 3, 0))
        else:
            self._nest(axes, iteration, ())

    def _while(self, count: SSAValue, iteration: Callable[[SSAValue], Values]) -> None:
        """Leaving the loop sets its counter to `count`."""
        build = self.build

        def step(number: SSAValue) -> Values:
            following = build.apply("arith.addi", number, build.constant(1))
            return [build.select(iteration(number)[0], count, following)]

        test = build.region([INDEX], lambda n: [build.compare("slt", n, count), n], "scf.condition")
        build.op("scf.while", [build.constant(0)], [INDEX], [test, build.region([INDEX], step)])

    def _reduce(self, op: loop.ReduceOp) -> Values:
        build, combiner = self.build, op.combiner.data

        def step(*totals: SSAValue) -> Values:
            self.block(op.body.block)
            return [
                build.apply(
                    arithmetic.upstream_name(combiner, dtype_of(x.type)), total, self.values[x]
                )
                for total, x in zip(totals, op.yielded)
            ]

        start = [
            build.constant(primitives.neutral(combiner, dtype_of(t)), t) for t in op.result_types
        ]
        return self._nest(op.axes.data, step, start)

    def _contract(self, op: loop.ContractOp) -> None:
        """Each row's sums are one vector, which the loops carry."""
        build, columns, dtype = self.build, op.columns.number, dtype_of(op.c.type)
        multiply, add = (
            ("arith.muli", "arith.addi") if dtype.kind == "i" else ("arith.mulf", "arith.addf")
        )
        rows = range(op.rows.number)

        def place(buffer: SSAValue, at: Index, row: int, guard: Guard = ()) -> Place:
            lanes = columns if loop.COLUMN in sym.symbols(at) else 1
            column = sym.symbol(LANE) if lanes > 1 else 0
            at = sym.substitute(at, {loop.ROW: row, loop.COLUMN: column})
            return Place(self.buffer(buffer), at, guard, self._symbols_for(lanes, [at]), lanes)

        def factor(buffer: SSAValue, at: Index, row: int, is_unsigned: bool) -> SSAValue:
            held = dtype_of(buffer.type)
            value = memory.load(build, place(buffer, at, row), held)
            return arithmetic.cast(build, value, U8 if is_unsigned else held, dtype)

        def step(*sums: SSAValue) -> Values:
            right = factor(op.b, op.rhs.data, 0, False)
            lefts = (factor(op.a, op.lhs.data, row, dtype_of(op.a.type) == I8) for row in rows)
            products = (build.apply(multiply, left, right) for left in lefts)
            return [build.apply(add, total, product) for total, product in zip(sums, products)]

        zero = build.constant(0, value_type(dtype, columns))
        for row, total in enumerate(self._nest(op.over.data, step, [zero] * len(rows))):
            if op.onto:
                before = memory.load(build, place(op.c, op.at.data, row, op.onto.data), dtype)
                total = build.apply(add, before, total)
            memory.store(build, place(op.c, op.at.data, row), total)


def _breaks(op: Operation) -> bool:
    """Whether it may leave the loop around it."""
    inside = op.block.ops if isinstance(op, loop.IfOp) else ()
    return isinstance(op, loop.BreakOp) or any(map(_breaks, inside))

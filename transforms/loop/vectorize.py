"""Running innermost loops and reductions a vector at a time."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, Array
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index
from fusewright.dialects import bodies, loop, program, quick, scalar
from fusewright.dialects.attributes import Bare
from fusewright.dialects.lanes import lane_reduction, works_on_bytes
from fusewright.dialects.scalar import LANE, GuardedOp, dtype_of, lanes_of, value_type
from fusewright.dialects.scopes import symbols_used
from fusewright.terms import primitives
from fusewright.terms.term import Axis
from fusewright.transforms.loop.copying import left_over, moved_properties, put_loop
from fusewright.transforms.loop.selection import LoopPass, NestPattern
from fusewright.transforms.passes import Refusal, apply_in_order

# Besides arithmetic and indices, the ops that have a form for vectors.
_WIDENED = (loop.LoadOp, loop.StoreOp, loop.ReduceOp, arith.ConstantOp, scalar.YieldOp)
# The ops that gcc does one lane at a time on vectors of i64.
_BY_LANE = ("scalar.compare", "arith.divsi", "arith.remsi", "arith.divui", "arith.remui")
_LANES = (0, 1, 2, 4, 8, 16, 32, 64)
# Steps of a reduction. Folding the lanes of its last vector into one value takes about as long.
_FOLD_COST = 2


@dataclass
class VectorizeNamedLoop(NestPattern):
    """for i { body(i) } -> for i { body(i * lanes + lane) }, for a loop or a reduction."""

    lanes: int

    def refusal(self, op: loop.AnyLoop) -> Refusal | None:
        return self.last_axis_refusal(op) or body_refusal(op)

    def rewrite(self, op: loop.AnyLoop, rewriter: PatternRewriter) -> None:
        if self.lanes == 1:
            return
        if isinstance(op, loop.ReduceOp):
            _vectorize_reduction(op, self.lanes, rewriter)
        else:
            _vectorize_loop(op, self.lanes, rewriter)


@dataclass
class VectorizeInnermostLoop(RewritePattern):
    """for i { body(i) } -> for i { body(i * lanes + lane) }. Exact."""

    lanes: int
    # Of 32 bits, in one of the target's registers.
    words: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ForOp, rewriter: PatternRewriter) -> None:
        if op.kind.data != "parallel" or not op.axes.data or body_refusal(op):
            return
        name, extent = op.axes.data[-1]
        is_long = sym.estimate(extent) >= 4 * self.lanes and self.lanes == self.words
        if is_long and all(works_on_bytes(inner, name) for inner in op.block.ops):
            _vectorize_bytes(op, self.lanes, rewriter)
        elif self._pays(op) and not _is_index_arithmetic(op):
            _vectorize_loop(op, self.lanes, rewriter)

    def _pays(self, op: loop.ForOp) -> bool:
        """Whether no reduction in it would load its vectors more cheaply."""
        inner = (other for other in op.block.ops if isinstance(other, loop.ReduceOp))
        long = (other for other in inner if _fills_vectors(other, self.lanes))
        return all(_cost(op, self.lanes) <= _cost(other, self.lanes) for other in long)


@dataclass
class VectorizeLongReduction(RewritePattern):
    """sum(k) -> the sum of the lanes of sum(k * lanes + lane). It changes the order of summing."""

    lanes: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.ReduceOp, rewriter: PatternRewriter) -> None:
        if _fills_vectors(op, self.lanes) and not body_refusal(op):
            _vectorize_reduction(op, self.lanes, rewriter)


@dataclass(frozen=True)
class Vectorize(LoopPass):
    """Runs an innermost loop, or a reduction, a vector of `lanes` iterations at a time.

        loop.for parallel [i < 19] {
          %a = loop.load %x[i] : f32
          loop.store %a, %y[i]
        }

    becomes, with 8 lanes,

        loop.for parallel [i < 2] {
          %a = loop.load %x[i * 8 + lane] : vector<8xf32>
          loop.store %a, %y[i * 8 + lane]
        }
        %b = loop.load %x[lane + 11] : vector<8xf32>
        loop.store %b, %y[lane + 11]

    The last vector has a mask instead if the loop may be shorter than a vector, or works in place.
    Without `loops`, it takes each innermost parallel loop or, where that reads better, the
    reductions in it. A loop of bytes and booleans alone gets four times the lanes. Reductions
    change their order of summing.
    """

    name = "vectorize"
    # The lanes of a vector; 0 takes the target's.
    lanes: int = 0

    def pattern(self, function: FuncOp) -> NestPattern:
        return VectorizeNamedLoop(self.loops, self._lanes(function))

    def run(self, function: FuncOp) -> None:
        if self.lanes not in _LANES:
            known = ", ".join(map(str, _LANES))
            raise self.error(f"expected lanes to be one of {known}, found {self.lanes}")
        if self.loops or self.nests:
            super().run(function)
        elif (loops := self.free_loops(function)) and (lanes := self._lanes(function)) > 1:
            innermost = VectorizeInnermostLoop(lanes, program.target_of(function).lanes)
            apply_in_order(loops, innermost, VectorizeLongReduction(lanes))

    def _lanes(self, function: FuncOp) -> int:
        return self.lanes or program.target_of(function).lanes


def body_refusal(op: loop.AnyLoop) -> Refusal | None:
    """It may hold only scalar arithmetic, accesses and reductions of fixed extents."""
    name = op.axes.names[-1]
    if len(op.results) > 1:
        return Refusal(f"the reduction over {name} is unrolled; vectorize it first")
    for inner in op.body.walk():
        if isinstance(inner, loop.ForOp):
            inside = ", ".join(inner.axes.names)
            return Refusal(f"{name} has the loop {inside} inside it; interchange them first")
        if any(lanes_of(value.type) > 1 for value in (*inner.operands, *inner.results)):
            return Refusal(f"{name} holds vectors already")
        guarded = isinstance(inner, GuardedOp) and not isinstance(inner, loop.LetOp)
        if not (guarded or isinstance(inner, _WIDENED) or bodies.is_computed(inner)):
            return Refusal(f"{name} holds a {inner.name}")
        if isinstance(inner, loop.ReduceOp) and name in symbols_used(inner):
            return Refusal(f"the extent of a reduction inside {name} depends on it")
    return None


def _is_index_arithmetic(op: loop.ForOp) -> bool:
    """Whether it works on nothing but i64s, and divides or compares them.

    gcc does that lane by lane, so vectors would gain no speed, and take it ten times as long.
    """
    name, varying = op.axes.names[-1], set[SSAValue]()
    if not any(I64 in map(dtype_of, inner.result_types) for inner in op.block.ops):
        return False
    goes_by_lane = False
    for inner in op.block.ops:
        if name in symbols_used(inner) or not varying.isdisjoint(inner.operands):
            varying.update(inner.results)
            goes_by_lane |= inner.name in _BY_LANE
        elif inner.regions:
            return False
    return goes_by_lane and {dtype_of(value.type) for value in varying} <= {I64, BOOL}


def _fills_vectors(op: loop.ReduceOp, lanes: int) -> bool:
    return bool(op.axes.data) and sym.estimate(op.axes.data[-1].extent) >= lanes // 2


def _cost(op: loop.AnyLoop, lanes: int) -> float:
    """Instructions for each element's loads, if the op's last axis goes into the lanes."""
    name, extent = op.axes.data[-1]
    loads = [inner for inner in op.walk() if isinstance(inner, loop.LoadOp)]
    inside = [load for load in loads if isinstance(load.parent_op(), loop.ReduceOp)]
    dense = (sym.coefficient(load.at[0], name) in (0, 1) for load in inside)
    count = max(ranges.longest(extent, loop.extents_at(op)), 1)
    vectors = -(-count // lanes) + (_FOLD_COST if isinstance(op, loop.ReduceOp) else 0)
    return sum(1 if is_dense else lanes for is_dense in dense) * vectors / count


class _Widener:
    """Copies a body for a vector of iterations. Values that are alike in all lanes stay scalar."""

    def __init__(
        self, at: dict[str, Index], extents: dict[str, Index], guard: Guard, lanes: int
    ) -> None:
        self.at, self.guard, self.lanes = at, guard, lanes
        self.extents = extents | {LANE: lanes}
        self.values: dict[SSAValue, SSAValue] = {}
        self.broadcasts: dict[tuple[SSAValue, Block], SSAValue] = {}

    def copy(self, old: Block) -> Block:
        block = Block()
        for op in old.ops:
            new = self._copy_op(op, block)
            block.add_op(new)
            self.values.update(zip(op.results, new.results))
        return block

    def wide(self, value: SSAValue, block: Block) -> SSAValue:
        if lanes_of(value.type) > 1:
            return value
        if (value, block) not in self.broadcasts:
            kind = value_type(dtype_of(value.type), self.lanes)
            block.add_op(op := vector.BroadcastOp(value, kind))
            self.broadcasts[value, block] = op.vector
        return self.broadcasts[value, block]

    def _copy_op(self, op: Operation, block: Block) -> Operation:
        operands = [self.values.get(operand, operand) for operand in quick.operands_of(op)]
        if isinstance(op, loop.ReduceOp):
            self.extents.update(op.axes.data)
        regions = [Region(self.copy(region.block)) for region in op.regions]
        properties = moved_properties(op, self.at, self.extents)
        varies = (
            bool(regions)
            or isinstance(op, scalar.YieldOp | loop.StoreOp)
            or any(lanes_of(operand.type) > 1 for operand in operands)
            or any(
                LANE in sym.symbols(*p.indices())
                for p in properties.values()
                if isinstance(p, Bare)
            )
        )
        types = list(op.result_types)
        if varies:
            types = [value_type(dtype_of(kind), self.lanes) for kind in types]
            fixed = op.FIXED if isinstance(op, GuardedOp) else len(operands)
            for place, operand in enumerate(operands[:fixed]):
                if not isinstance(operand.type, MemRefType):
                    operands[place] = self.wide(operand, block)
            if isinstance(op, loop.LoadOp | loop.StoreOp | scalar.CheckedOp):
                properties = moved_properties(op, self.at, self.extents, self.guard)
        return quick.create(type(op), operands, types, properties, regions)


def _parts(
    op: loop.AnyLoop, lanes: int, first: Index = 0, extent: Index | None = None
) -> list[tuple[Axis, _Widener]]:
    """The whole vectors of the op's last axis, then the partial one, which may run 0 times.

    They cover `extent` iterations from `first` on, or else all.
    """
    name, extent = op.axes.names[-1], op.axes.data[-1].extent if extent is None else extent
    extents, lane = loop.extents_at(op) | dict(op.axes.data[:-1]), sym.symbol(LANE)
    whole = Axis(name, ranges.simplify(extent // lanes, extents))
    main = _Widener({name: first + whole.at * lanes + lane}, extents | dict([whole]), (), lanes)
    if (rest := left_over(extent, lanes, extents)) == 0:
        return [(whole, main)]
    start = whole.extent * lanes
    tail = _Widener({name: first + start + lane}, extents, (extent - 1 - start - lane,), lanes)
    if ranges.is_nonnegative(first + extent - lanes, extents) and _can_repeat(op):
        tail = _Widener({name: first + extent - lanes + lane}, extents, (), lanes)
    last = Axis(name, ranges.simplify(sym.minimum(rest, 1), extents))
    return [(whole, main), (last, tail)] if whole.extent != 0 else [(last, tail)]


def _can_repeat(op: loop.AnyLoop) -> bool:
    """Whether a last vector may overlap the one before it, and so do without a mask."""
    loaded, stored = (
        {x.buffer for x in op.walk() if isinstance(x, kind)} for kind in (loop.LoadOp, loop.StoreOp)
    )
    return isinstance(op, loop.ForOp) and loaded.isdisjoint(stored)


def _vectorize_loop(op: loop.ForOp, lanes: int, rewriter: PatternRewriter) -> None:
    for axis, widener in _parts(op, lanes):
        put_loop(op, (*op.axes.data[:-1], axis), widener.copy(op.block), rewriter)
    rewriter.erase(op)


def _vectorize_bytes(op: loop.ForOp, lanes: int, rewriter: PatternRewriter) -> None:
    """Registers full of bytes, and plain vectors for what they leave."""
    extent, extents = op.axes.data[-1].extent, loop.extents_at(op) | dict(op.axes.data[:-1])
    rest = left_over(extent, 4 * lanes, extents)
    done = extent // (4 * lanes) * (4 * lanes)
    for axis, widener in (*_parts(op, 4 * lanes, 0, done), *_parts(op, lanes, done, rest)):
        put_loop(op, (*op.axes.data[:-1], axis), widener.copy(op.block), rewriter)
    rewriter.erase(op)


def _vectorize_reduction(op: loop.ReduceOp, lanes: int, rewriter: PatternRewriter) -> None:
    combiner, dtype = op.combiner.data, dtype_of(op.results[0].type)
    kind = value_type(dtype, lanes)
    new: list[Operation] = []
    for axis, widener in _parts(op, lanes):
        body = widener.copy(op.body.block)
        if widener.guard:
            _mask_yield(body, widener, primitives.neutral(combiner, dtype))
        axes = (*op.axes.data[:-1], axis)
        new.append(loop.ReduceOp.make([], [kind], [Region(body)], combiner=combiner, axes=axes))
    if len(new) == 2:
        new.append(bodies.uniform_op(combiner, [part.results[0] for part in new]))
    new.append(lane_reduction(combiner, new[-1].results[0]))
    rewriter.replace(op, new)


def _mask_yield(body: Block, widener: _Widener, neutral: Array) -> None:
    """Lanes past the end yield the value that changes nothing."""
    last = body.last_op
    assert last is not None
    (value,) = last.operands
    body.erase_op(last)
    mask = scalar.HoldsOp.make([], [value_type(BOOL, widener.lanes)], guard=widener.guard)
    body.add_ops([mask, filler := bodies.constant_op(neutral)])
    other = widener.wide(filler.results[0], body)
    chosen = scalar.SelectOp.make([mask.result, value, other], [value.type])
    body.add_ops([chosen, scalar.YieldOp.make([chosen.result])])

"""The ops of linalg: a body at each point of an iteration space, which maps lead to operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.indexed import axes_of
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.compositions.reductions import softmax
from fusewright.frontends.linalg import folds, named, scalars, syntax
from fusewright.frontends.linalg.attributes import Map, attribute, element_type
from fusewright.frontends.linalg.scope import CONVERTERS, Scope, Value, converts, needed, yielded
from fusewright.frontends.linalg.space import Element, Scalar, Space, element, shape_of
from fusewright.terms.term import Axis, point

# How the ops that join a value to a running total fold. A `bool` has only `max` and `min`.
_COMBINERS = {
    **{f"arith.{kind}{end}": kind for kind in ("add", "mul") for end in ("f", "i")},
    **{
        f"arith.{kind}{end}": kind
        for kind in ("max", "min")
        for end in ("imumf", "numf", "si", "ui")
    },
    "arith.andi": "and",
}
_ON_BOOLEANS = {"arith.ori": "max", "arith.andi": "min"}


class Nest:
    """The iteration space of an op, and its operands: first `ins`, then `outs`."""

    def __init__(self, scope: Scope, op: Operation, maps: Sequence[Map]) -> None:
        require(len(maps) == len(op.operands), f"expected {len(op.operands)} indexing maps")
        self.scope, self.maps = scope, maps
        self.operands = [scope[value] for value in op.operands]
        self.first_out = len(maps) - len(op.results)
        require(0 <= self.first_out < len(maps), "expected `outs` that are tensors")
        self.loops = axes_of(self._extents(), "d")
        # The order of an operand that has all axes saves transposing it.
        picked = ([n for n in each.picked if n is not None] for each in (maps[-1], *maps))
        order = dict.fromkeys([*max(picked, key=len), *range(len(self.loops))])
        self.space = Space(scope.b, [self.loops[n] for n in order])

    def _extents(self) -> Shape:
        found: list[list[Index]] = [[] for _ in range(self.maps[0].arity)]
        for each, x in zip(self.maps, self.operands):
            shape = x.shape if isinstance(x, Tensor) else ()
            fits = (each.arity, len(each.results)) == (len(found), len(shape))
            require(fits, f"expected a map from {len(found)} loops to {len(shape)} axes")
            for loop, size in zip(each.picked, shape):
                if loop is not None:
                    found[loop].append(size)
        require(all(found), "expected an axis of an operand for each loop")
        extents = [min(sizes, key=lambda n: (type(n) is not int, len(str(n)))) for sizes in found]
        for loop, (extent, sizes) in enumerate(zip(extents, found)):
            for size in dict.fromkeys(sizes):
                self.scope.b.check_equal(
                    extent, size, f"its operands differ in the size of d{loop}"
                )
        return tuple(extents)

    def element(self, place: int, space: Space | None = None, at: Shape | None = None) -> Scalar:
        """The element of one operand, by default at each point of the whole space."""
        x, each, space = self.operands[place], self.maps[place], space or self.space
        if not isinstance(x, Tensor):
            return x
        index = each.at(point(self.loops) if at is None else at)
        if any(isinstance(atom, sym.Call) for atom in sym.atoms(*each.results)):
            return space.read(x, index)
        # An empty space reads nothing.
        empty = [-axis.extent for axis in self.loops]
        for i, loop, size in zip(each.at(point(self.loops)), each.picked, x.shape):
            for side in ranges.within(i, size) if loop is None else ():
                least = ranges.bound(side, self.space.extents, upper=False)
                require(least is not None, "expected an affine indexing map")
                inside = sym.maximum(least or 0, *empty)
                self.scope.b.check([inside], f"an indexing map reaches outside {x}")
        found = element(x, index)
        return found if found.at else space.scalar(found.tensor)

    def kept(self, result: int) -> list[Axis]:
        """The axes of a result."""
        each, x = self.maps[self.first_out + result], self.operands[self.first_out + result]
        assert isinstance(x, Tensor)
        parts = [*zip(each.picked, each.results, x.shape)]
        loops = [loop for loop in each.picked if loop is not None]
        is_whole = all(loop is not None or (i, size) == (0, 1) for loop, i, size in parts)
        if not is_whole or len({*loops}) < len(loops):
            raise UnsupportedError(
                "the map of a result must name distinct loops, or 0 for a size 1"
            )
        return [
            Axis(f"u{n}", 1) if loop is None else self.loops[loop]
            for n, loop in enumerate(each.picked)
        ]

    def reduced(self, result: int) -> list[Axis]:
        return [a for a in self.loops if a not in self.kept(result) and a.extent != 1]

    def stored(self, result: int, value: Any) -> Tensor:
        return self.space.whole(value, self.kept(result))

    def folded(self, result: int, combiner: str, factors: Sequence[Any]) -> Tensor:
        """A result that starts as its operand, and is joined with a value at each point."""
        space, start = self.space, self.element(self.first_out + result)
        dtype, kept = self.dtype(result), self.kept(result)
        kind = (_ON_BOOLEANS if dtype == BOOL else _COMBINERS)[combiner]
        first = start.number if isinstance(start, Element) else start
        is_plain = not combiner.endswith(("ui", "numf"))
        if is_plain:
            total = folds.fold(space, kind, factors, kept)
        elif combiner.endswith("ui"):
            total = _mapped(space, factors[0], scalars.unsigned)
            total = _mapped(space, folds.fold(space, kind, [total], kept), scalars.signed)
        else:
            total = self._of_numbers(kind, factors[0], kept, first == first and first is not None)
        if is_plain and first == folds.neutral(kind, dtype):
            return self.stored(result, total)
        # On the result's own axes, where a bias stays a constant for each channel.
        outer = self.scope.inner(space=Space(space.b, kept))
        joined: Any = outer.apply(combiner, [total, start], dtype)
        return outer.space.whole(joined, kept)

    def _of_numbers(self, kind: str, x: Scalar, kept: Sequence[Axis], has_start: bool) -> Scalar:
        """The extreme of the values that are not NaN. With none, and no start, it is NaN."""
        space = self.space
        numbers = _mapped(space, x, lambda t: t.where(t.equals(t), folds.neutral(kind, t.dtype)))
        total = folds.fold(space, kind, [numbers], kept)
        if has_start:
            return total
        has_any = folds.fold(space, "max", [_mapped(space, x, lambda t: t.equals(t))], kept)
        return space.scalar(space.tensor(total).where(space.tensor(has_any), float("nan")))

    def dtype(self, result: int) -> DType:
        x = self.operands[self.first_out + result]
        assert isinstance(x, Tensor)
        return x.dtype


def _mapped(space: Space, x: Scalar, function: Callable[[Tensor], Tensor]) -> Scalar:
    """`function` of a scalar. It is applied to the tensor, before a window repeats its elements."""
    if isinstance(x, Element) and not x.guard:
        return x._replace(tensor=function(x.tensor))
    return space.scalar(function(space.tensor(x)))


def _as_fold(nest: Nest, block: Block, result: int) -> tuple[str, Sequence[SSAValue]] | None:
    """The op that joins a value to a result, and that value or its two factors."""
    totals, op = block.args[nest.first_out :], yielded(block)[result].owner
    known = _ON_BOOLEANS if nest.dtype(result) == BOOL else _COMBINERS
    if not isinstance(op, Operation) or op.name not in known or totals[result] not in op.operands:
        return None
    left, right = op.operands
    value = right if left is totals[result] else left
    if not needed(block, [value])[1].isdisjoint(totals):
        return None
    inner = value.owner
    if op.name.startswith("arith.add") and isinstance(inner, Operation):
        return op.name, inner.operands if inner.name.startswith("arith.mul") else [value]
    return op.name, [value]


def _in_order(nest: Nest, block: Block) -> list[Tensor]:
    """All results, by one step after another. Any body can run so, such as that of an argmax."""
    b, results = nest.scope.b, range(len(yielded(block)))
    reduced = nest.reduced(0)
    if any(nest.reduced(result) != reduced for result in results):
        raise UnsupportedError("its results depend on each other, and have different axes")
    space = Space(b, [axis for axis in nest.space.axes if axis not in reduced])
    for place in range(nest.first_out):
        nest.element(place)  # This checks its map, before the loop.

    def step(number: Index, state: list[Tensor]) -> Step:
        steps = dict(zip(reduced, sym.unflatten(number, shape_of(reduced))))
        at = tuple(steps.get(axis, i) for axis, i in zip(nest.loops, point(nest.loops)))
        body = nest.scope.inner(space=space, point=at)
        ins = [nest.element(place, space, at) for place in range(nest.first_out)]
        body.enter(block, [*ins, *(space.scalar(x, nest.kept(n)) for n, x in enumerate(state))])
        made: list[Any] = body.results_of(block)
        return Step([space.whole(value, nest.kept(n)) for n, value in enumerate(made)])

    starts = [nest.stored(n, nest.element(nest.first_out + n)) for n in results]
    return repeat(b, sym.product(shape_of(reduced)), starts, step)[0]


def _with_body(scope: Scope, op: Operation, maps: Sequence[Map], block: Block) -> list[Any]:
    nest, values = Nest(scope, op, maps), yielded(block)
    require(len(values) == len(op.results), f"expected a body that yields {len(op.results)} values")
    require(len(block.args) == len(maps), f"expected a body with {len(maps)} arguments")
    used = [n for n, result in enumerate(op.results) if result.first_use is not None]
    found = {n: _as_fold(nest, block, n) for n in used if nest.reduced(n)}
    wanted = [x for n in used for x in (found.get(n) or ("", [values[n]]))[1]]
    live = needed(block, wanted, checks=True)[1]
    totals = [x for n, x in enumerate(block.args[nest.first_out :]) if nest.reduced(n)]
    if None in found.values() or not live.isdisjoint(totals):
        return _in_order(nest, block)
    body = scope.inner(space=nest.space, point=point(nest.loops))
    body.enter(block, [nest.element(n) if x in live else None for n, x in enumerate(block.args)])
    body.compute(block, wanted)
    results: list[Tensor | None] = [None] * len(values)
    for n in used:
        if fold := found.get(n):
            results[n] = nest.folded(n, fold[0], [*map(body.scalar, fold[1])])
        else:
            results[n] = nest.stored(n, body.scalar(values[n]))
    return results


@converts("linalg.generic")
def _generic(scope: Scope, op: Operation) -> list[Any]:
    return _with_body(scope, op, attribute(op, "indexing_maps").data, op.regions[0].block)


@converts("linalg.index")
def _index(scope: Scope, op: Operation) -> Value:
    loop, at = int(attribute(op, "dim").value.data), scope.point or ()
    require(0 <= loop < len(at), f"there is no loop {loop} around linalg.index")
    return at[loop]


def _body(op: Operation, args: Sequence[SSAValue], order: int) -> Block:
    """An op's own, or one for its short form, whose op takes `args` forward or backward."""
    if op.regions:
        return op.regions[0].block
    name = attribute(op, "payload").data
    if name not in CONVERTERS or not (inner := syntax.op_class(name)):
        raise UnsupportedError(f"the op {name[:100]!r} is not supported")
    block = Block(arg_types=[get_element_type_or_self(x.type) for x in args])
    kind = get_element_type_or_self(op.results[0].type)
    made = inner.create(operands=block.args[::order], result_types=[kind], attributes=op.attributes)
    block.add_ops([made, YieldOp(*made.results)])
    return block


def _all_axes(scope: Scope, value: SSAValue, without: Sequence[int] = ()) -> Map:
    rank = scope.tensor(value).rank
    require({*without} <= {*range(rank)}, f"expected axes below {rank}, found {list(without)}")
    return Map.picking(rank, [axis for axis in range(rank) if axis not in without])


@converts("linalg.map")
def _map(scope: Scope, op: Operation) -> list[Any]:
    block = _body(op, op.operands[:-1], 1)
    if len(block.args) < len(op.operands):
        block.insert_arg(get_element_type_or_self(op.results[0].type), len(block.args))
    return _with_body(scope, op, [_all_axes(scope, op.operands[-1])] * len(op.operands), block)


@converts("linalg.reduce")
def _reduce(scope: Scope, op: Operation) -> list[Any]:
    axes, count = attribute(op, "dimensions").get_values(), len(op.results)
    whole, kept = (_all_axes(scope, op.operands[0], without) for without in ((), axes))
    return _with_body(scope, op, [whole] * count + [kept] * count, _body(op, op.operands, -1))


def _converted(body: Scope, op: Operation, x: Value, source: SSAValue, is_unsigned: bool) -> Any:
    """An operand of a named op, in the type of its result."""
    old, new = element_type(source.type), element_type(op.results[0].type)
    is_unsigned = is_unsigned or "unsigned" in str(attribute(op, "cast"))
    sign = "ui" if is_unsigned else "si"
    name = (
        ("extf" if dtypes.is_float(new) else f"fpto{sign}")
        if dtypes.is_float(old)
        else f"ext{sign}"
    )
    return x if old == new else body.apply(f"arith.{name}", [x], new)


@converts("linalg.fill", "linalg.copy", "linalg.transpose", "linalg.broadcast")
def _moved(scope: Scope, op: Operation) -> Value:
    out = _all_axes(scope, op.operands[1])
    if op.name == "linalg.transpose":
        order = attribute(op, "permutation").get_values()
        require(sorted(order) == [*range(out.arity)], f"expected a permutation of {out.arity} axes")
        read = Map.picking(out.arity, [order.index(axis) for axis in range(out.arity)])
    elif op.name == "linalg.broadcast":
        read = _all_axes(scope, op.operands[1], attribute(op, "dimensions").get_values())
    else:
        read = out if op.name == "linalg.copy" else Map(out.arity, ())
    nest = Nest(scope, op, [read, out])
    body = scope.inner(space=nest.space)
    return nest.stored(0, _converted(body, op, nest.element(0), op.operands[0], False))


@converts(*named.ELEMENTWISE)
def _elementwise(scope: Scope, op: Operation) -> Value:
    nest = Nest(scope, op, [_all_axes(scope, op.operands[-1])] * len(op.operands))
    name = named.ELEMENTWISE[op.name][not dtypes.is_float(dtype := nest.dtype(0))]
    if (op.name, dtype) == ("linalg.add", BOOL):
        name = "arith.ori"
    args = [nest.element(place) for place in range(nest.first_out)]
    return nest.stored(0, scope.inner(space=nest.space).apply(name, args, dtype))


@converts("linalg.softmax")
def _softmax(scope: Scope, op: Operation) -> Value:
    x = scope.tensor(op.operands[0])
    return softmax(x.widened(), [attribute(op, "dimension").value.data]).to(x.dtype)


def _steps(op: Operation, name: str, count: int) -> list[int]:
    steps = found.array().tolist() if (found := attribute(op, name)) else 1
    return [steps] * count if isinstance(steps, int) else [*steps]


@converts(*named.FOLDING, "linalg.contract")
def _folding(scope: Scope, op: Operation) -> Value:
    row = named.FOLDING.get(op.name, named.FOLDING["linalg.matmul"])
    if given := attribute(op, "indexing_maps"):
        maps = [*given.data]
    else:
        maps = row.maps(*(_steps(op, x, len(row.spatial)) for x in ("strides", "dilations")))
    # A quantised op has a zero point for each factor.
    require(len(op.operands) in (3, 5), f"expected 2 or 4 `ins`, found {len(op.operands) - 1}")
    maps[2:2] = [Map(maps[0].arity, ())] * (len(op.operands) - 3)
    nest = Nest(scope, op, maps)
    body, dtype = scope.inner(space=nest.space), nest.dtype(0)
    values = [
        _converted(body, op, nest.element(place), op.operands[place], row.is_unsigned)
        for place in range(nest.first_out if row.fold == "product" else 1)
    ]
    for place, zero in enumerate(values[2:]):
        values[place] = body.apply("arith.subi", [values[place], zero], dtype)
    is_float = dtypes.is_float(dtype)
    if row.fold in ("product", "sum") and dtype == BOOL:
        both = body.apply("arith.andi", [values[0], values[:2][-1]], dtype)
        return nest.folded(0, "arith.ori", [both])
    if row.fold in ("product", "sum"):
        return nest.folded(0, "arith.addf" if is_float else "arith.addi", values[:2])
    end = "imumf" if is_float else "ui" if row.is_unsigned else "si"
    return nest.folded(0, f"arith.{row.fold}{end}", values)

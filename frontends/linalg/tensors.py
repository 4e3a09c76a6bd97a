"""The ops of the `tensor` dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import limits, ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.indexed import axes_of
from fusewright.frontends.linalg.attributes import attribute, element_type, sizes_of
from fusewright.frontends.linalg.scope import Scope, Value, converts, needed, yielded
from fusewright.frontends.linalg.space import Element, Space, element
from fusewright.terms.term import point


def _mixed(scope: Scope, op: Operation, name: str, given: Iterator[SSAValue]) -> Shape:
    """A list of numbers, with the next operand in the place of each that is dynamic."""
    is_size = name in ("static_sizes", "static_output_shape")
    numbers = attribute(op, name).get_values()
    return tuple(scope.index(next(given), is_size) if n == DYNAMIC_INDEX else n for n in numbers)


def _result_shape(scope: Scope, op: Operation, dynamic: Sequence[SSAValue]) -> Shape:
    sizes, given = sizes_of(op.results[0].type), iter(dynamic)
    require(sizes.count(None) == len(dynamic), f"expected {sizes.count(None)} dynamic sizes")
    return tuple(scope.index(next(given), True) if size is None else size for size in sizes)


@converts("tensor.empty")
def _empty(scope: Scope, op: Operation) -> Value:
    return scope.b.full(_result_shape(scope, op, op.operands), 0, element_type(op.results[0].type))


@converts("tensor.splat")
def _splat(scope: Scope, op: Operation) -> Value:
    return scope.tensor(op.operands[0]).broadcast(_result_shape(scope, op, op.operands[1:]))


@converts("tensor.from_elements")
def _from_elements(scope: Scope, op: Operation) -> Value:
    limits.LIST.require(len(op.operands), "it")
    shape, values = _result_shape(scope, op, ()), [scope.scalar(x) for x in op.operands]
    if len(known := [x for x in values if isinstance(x, int | sym.Expr)]) == len(values):
        return scope.b.sizes(known, element_type(op.results[0].type)).reshape(shape)
    return scope.b.concat([scope.space.tensor(x).reshape([1]) for x in values], 0).reshape(shape)


@converts("tensor.cast")
def _cast(scope: Scope, op: Operation) -> Value:
    return scope.tensor(op.operands[0])


@converts("tensor.dim")
def _dim(scope: Scope, op: Operation) -> Value:
    x, axis = scope.tensor(op.operands[0]), scope.scalar(op.operands[1])
    require(isinstance(axis, int) and 0 <= axis < x.rank, f"expected a constant axis of {x}")
    assert isinstance(axis, int)
    return x.shape[axis]


@converts("tensor.extract")
def _extract(scope: Scope, op: Operation) -> Value:
    x, at = scope.tensor(op.operands[0]), [scope.scalar(i) for i in op.operands[1:]]
    require(len(at) == x.rank, f"expected {x.rank} indices, found {len(at)}")
    found = scope.space.read(x, at, scope.active)
    if scope.point is None:
        scope.b.check(found.guard, f"an index is outside {x}")
        return scope.space.scalar(scope.space.tensor(found))
    return found


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    """`x` under another shape. A fill with one value stays a fill."""
    fill = element(x, point(axes_of(x.shape)))
    if fill.at or not x.rank:
        return x.reshape(shape)
    x.check_reshape(shape)
    return fill.tensor.broadcast(shape)


@converts("tensor.collapse_shape")
def _collapse(scope: Scope, op: Operation) -> Value:
    x = scope.tensor(op.operands[0])
    groups = [[axis.value.data for axis in group] for group in attribute(op, "reassociation")]
    return _reshaped(x, tuple(sym.product(x.shape[axis] for axis in group) for group in groups))


@converts("tensor.expand_shape")
def _expand(scope: Scope, op: Operation) -> Value:
    x = scope.tensor(op.operands[0])
    if attribute(op, "static_output_shape") is not None:
        return _reshaped(x, _mixed(scope, op, "static_output_shape", iter(op.operands[1:])))
    # Before MLIR 19, the one dynamic size of a group took what the others left.
    sizes = sizes_of(op.results[0].type)
    shape: list[Index] = [size or 0 for size in sizes]
    for whole, group in zip(x.shape, attribute(op, "reassociation")):
        axes = [axis.value.data for axis in group]
        fixed = sym.product(shape[axis] for axis in axes if sizes[axis] is not None)
        for axis in axes:
            shape[axis] = sym.div(whole, fixed) if sizes[axis] is None else shape[axis]
    return _reshaped(x, tuple(shape))


@converts("tensor.reshape")
def _reshape(scope: Scope, op: Operation) -> Value:
    x, sizes = map(scope.tensor, op.operands)
    return _reshaped(x, scope.b.extents(sizes))


@converts("tensor.concat")
def _concat(scope: Scope, op: Operation) -> Value:
    return scope.b.concat([*map(scope.tensor, op.operands)], attribute(op, "dim").value.data)


def _box(scope: Scope, op: Operation, x: Tensor, given: Iterator[SSAValue]) -> list[Shape]:
    """The starts, sizes and steps of a slice, which is checked to lie inside `x`."""
    box = [_mixed(scope, op, f"static_{name}", given) for name in ("offsets", "sizes", "strides")]
    for start, size, step, limit in zip(*box, x.shape, strict=True):
        ends = (start, start + (size - 1) * step)
        inside = (sym.maximum(side, -size) for i in ends for side in ranges.within(i, limit))
        scope.b.check([size, *inside], f"a slice reaches outside {x}")
    return box


@converts("tensor.extract_slice")
def _extract_slice(scope: Scope, op: Operation) -> Value:
    x = scope.tensor(op.operands[0])
    part = x.slice(*_box(scope, op, x, iter(op.operands[1:])))
    # The result may leave out axes of size 1.
    shape, wanted = [*part.shape], sizes_of(op.results[0].type)
    static = [*attribute(op, "static_sizes").get_values()]
    for axis, size in enumerate([*wanted, 0]):
        while len(shape) > len(wanted) and static[axis] == 1 and size != 1:
            del shape[axis], static[axis]
    return part.reshape(shape)


def _inserted(part: Tensor, whole: Tensor, starts: Shape, steps: Shape) -> Tensor:
    b, axes = whole.builder, axes_of(whole.shape, "d")
    space, around = Space(b, axes), element(whole, point(axes))
    if not around.at and all(step == 1 for step in steps):
        after = tuple(n - start - size for n, start, size in zip(whole.shape, starts, part.shape))
        return part.pad(starts, after, around.tensor).conform(whole.shape)
    at: list[Index] = []
    guard: list[Index] = []
    for i, start, step, size in zip(point(axes), starts, steps, part.shape):
        is_backward = isinstance(step, int) and step < 0
        distance, step = (start - i, -step) if is_backward else (i - start, step)
        b.check([step - 1], "expected strides that are constants, or positive")
        at.append(distance // step)
        guard += [*ranges.within(at[-1], size), -(distance % step)]
    inside = space.condition(*guard)
    return space.whole(space.select(inside, Element(part, tuple(at), inside.guard), around), axes)


@converts("tensor.insert_slice")
def _insert_slice(scope: Scope, op: Operation) -> Value:
    part, whole = map(scope.tensor, op.operands[:2])
    starts, sizes, steps = _box(scope, op, whole, iter(op.operands[2:]))
    part = part.conform(sizes) if part.rank == len(sizes) else part.reshape(sizes)
    return _inserted(part, whole, starts, steps)


@converts("tensor.insert")
def _insert(scope: Scope, op: Operation) -> Value:
    value, whole = map(scope.tensor, op.operands[:2])
    at, ones = tuple(map(scope.index, op.operands[2:])), (1,) * whole.rank
    inside = (side for pair in zip(at, whole.shape, strict=True) for side in ranges.within(*pair))
    scope.b.check(inside, f"an index is outside {whole}")
    return _inserted(value.reshape(ones), whole, at, ones)


def _generated(scope: Scope, block: Block, shape: Shape) -> Tensor:
    axes = axes_of(shape, "d")
    body = scope.inner(space=Space(scope.b, axes), point=())
    body.enter(block, point(axes))
    body.compute(block, yielded(block))
    return body.space.whole(body.scalar(yielded(block)[0]), axes)


@converts("tensor.generate")
def _generate(scope: Scope, op: Operation) -> Value:
    return _generated(scope, op.regions[0].block, _result_shape(scope, op, op.operands))


@converts("tensor.pad")
def _pad(scope: Scope, op: Operation) -> Value:
    x, given, block = scope.tensor(op.operands[0]), iter(op.operands[1:]), op.regions[0].block
    before, after = (_mixed(scope, op, f"static_{side}", given) for side in ("low", "high"))
    if needed(block, yielded(block))[1].isdisjoint(block.args):
        body = scope.inner()
        body.compute(block, yielded(block))
        return x.pad(before, after, body.tensor(yielded(block)[0]))
    scope.b.check(before + after, "expected pads of zero or more")
    shape = tuple(map(sym.total, zip(before, x.shape, after, strict=True)))
    return _inserted(x, _generated(scope, block, shape), before, (1,) * x.rank)

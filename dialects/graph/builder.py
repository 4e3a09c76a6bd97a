"""Building graphs as one writes NumPy: `Tensor` has operators, and `Builder` inserts the ops.

The builder does what a verifier cannot. It makes sizes that must be equal the same
expression, adds a `graph.check` for what only the run can tell, and folds arithmetic on shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import dtypes, limits, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64, Array, DType
from fusewright.core.errors import BranchError
from fusewright.core.origin import Origin
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import Op, require, set_origin
from fusewright.dialects.graph import elementwise, folding, lists, movement, reductions, values
from fusewright.dialects.graph.indexed import IndexedOp, axes_of
from fusewright.dialects.graph.lists import LARGEST_SIZE

Operand: TypeAlias = "Tensor | float"
# Numbers, or a constant that the op keeps as an operand.
Axes: TypeAlias = "Iterable[int] | Tensor"
AnyOp = TypeVar("AnyOp", bound=Operation)

# An op on constants is folded as it is built if that takes at most this many evaluations.
_EAGER_WORK = 1024
_KNOWN = (values.ConstantOp, values.SizesOp)
# An op's result as an array, or else as expressions and the conditions under which they stand.
_Folded: TypeAlias = tuple[Array | None, Shape | None, Mapping[Index, str]]


def _overflows(op: IndexedOp, array: Array) -> bool:
    """Whether an op's result overflows f16. A frontend may yet have it computed in f32."""
    if array.dtype != dtypes.F16 or not np.isinf(array).any():
        return False
    operands = map(values.constant_array, op.operands)
    return not any(x is not None and np.isinf(x).any() for x in operands)


def _fold(op: IndexedOp) -> _Folded:
    work = folding.work(op)
    if (
        work is not None
        and work <= _EAGER_WORK
        and (array := folding.fold_to_array(op)) is not None
    ):
        return None if _overflows(op, array) else array, None, {}
    sizes = folding.fold_to_sizes(op)
    return None, sizes, {} if sizes is None else folding.conditions(op)


class Builder:
    """Inserts ops at `point`, which must lie in a module. They all get `origin`."""

    def __init__(self, point: InsertPoint, origin: Origin = ()) -> None:
        self.point = point
        self.origin = origin
        self.inserted: list[Operation] = []
        self._symbols: set[str] | None = None
        # The inferred type and the folded result of each `folding.form_of` that has been seen.
        self._types: dict[Hashable, TensorType] = {}
        self._folded: dict[Hashable, _Folded] = {}

    def insert(self, op: AnyOp) -> AnyOp:
        set_origin(op, self.origin)
        Rewriter.insert_op(op, self.point)
        self.inserted.append(op)
        return op

    def tensor(self, value: SSAValue) -> Tensor:
        return Tensor(self, value)

    def emit(self, op_class: type[IndexedOp], *operands: Tensor, **properties: Any) -> Tensor:
        """Add an op or, if it is small and its operands are known, its result."""
        op = op_class.make([operand.value for operand in operands], **properties)
        form = folding.form_of(op)
        if (kind := self._types.get(form)) is None:
            kind = self._types[form] = op.infer()
        op.give_result(kind)
        self.insert(op)
        if not all(isinstance(x.value.owner, _KNOWN) for x in operands):
            return self.tensor(op.result)
        if (folded := self._folded.get(form)) is None:
            folded = _fold(op)
            if all(folding.written_elements(x.value) is not None for x in operands):
                self._folded[form] = folded
        array, sizes, conditions = folded
        if array is None and sizes is None:
            return self.tensor(op.result)
        Rewriter.erase_op(self.inserted.pop())
        self._check_each(conditions)
        return self.sizes(sizes or (), *kind.data) if array is None else self.constant(array)

    def constant(self, value: Any, dtype: DType | None = None, name: str = "folded") -> Tensor:
        array = np.asarray(value, dtype)
        kind = TensorType.of(array.dtype, array.shape)
        op = values.ConstantOp.holding(array, kind, self._anchor(), name)
        return self.tensor(self.insert(op).result)

    def _anchor(self) -> Operation:
        anchor = self.point.block.parent_op()
        assert anchor is not None
        return anchor

    def sizes(
        self, elements: Sequence[Index], dtype: DType = I64, shape: Shape | None = None
    ) -> Tensor:
        """A tensor of index expressions: a vector, unless `shape` is given."""
        shape = (len(elements),) if shape is None else shape
        if not sym.symbols(*elements):
            flat = np.array([sym.estimate(element) for element in elements], object)
            wrapped = (flat % (1 << 64)).astype(np.uint64).view(np.int64)
            return self.constant(wrapped.astype(dtype).reshape([*map(sym.estimate, shape)]))
        op = values.SizesOp.of(elements=tuple(elements), shape=shape, dtype=dtype)
        return self.tensor(self.insert(op).result)

    def scalar(self, index: Index, dtype: DType = I64) -> Tensor:
        return self.sizes([index], I64, ()).to(dtype)

    def iota(self, size: Index) -> Tensor:
        return self.emit(values.IotaOp, size=size)

    def positions(self, shape: Shape, axis: int) -> Tensor:
        """Each element's index along an axis, with size 1 along the others."""
        return self.iota(shape[axis]).along(axis, len(shape))

    def full(self, shape: Shape, value: float, dtype: DType) -> Tensor:
        return self.constant(value, dtype).broadcast(shape)

    def check(self, guard: Iterable[Index], message: str) -> None:
        """Require a condition on sizes: now if it is known, and otherwise in the run."""
        guard = ranges.simplify_guard(guard, {})
        require(guard != ranges.NEVER, message)
        if guard:
            prefix = f"{self.origin[-1]}: " if self.origin else ""
            self.insert(values.CheckOp.make(guard=guard, message=prefix + message))

    def _check_each(self, conditions: Mapping[Index, str]) -> None:
        for condition, message in conditions.items():
            self.check([condition], message)

    def check_equal(self, a: Index, b: Index, message: str) -> None:
        if a != b:
            self.check([a - b, b - a], message)

    def check_all(self, condition: Tensor, message: str) -> None:
        """Require a condition on data."""
        holds = condition.reduce("min", range(condition.rank))
        self.check([self.indices(holds, signed=False)[0] - 1], message)

    def new_symbol(self, hint: str = "size") -> str:
        """A name that no other symbol of the module has."""
        if self._symbols is None:
            module = self._anchor().get_toplevel_object()
            assert isinstance(module, Operation)
            self._symbols = set()
            for op in module.walk():
                if isinstance(op, Op):
                    self._symbols.update(op.symbols_inside(), op.symbols_after())
        number = len(self._symbols)
        while f"{hint}_{number}_" in self._symbols:
            number += 1
        self._symbols.add(name := f"{hint}_{number}_")
        return name

    def indices(self, x: Tensor, signed: bool = True) -> Shape:
        """The elements of an integer tensor as expressions, with new symbols if need be.

        With `signed` false, the caller has made sure that none is negative.
        """
        if isinstance(x.size, int):
            limits.LIST.require(x.size, "a list of sizes, axes or bounds")
        if (array := x.array) is not None:
            return tuple(int(element) for element in array.flat)
        if (known := x.known) is not None:
            self._check_each(folding.unwrapped(x.value))
            return known
        count = x.size
        require(isinstance(count, int), f"expected a list of a fixed length, found {x}")
        partly = folding.partly_known_elements(x.value)
        x = x.to(I64)
        parts = (x.maximum(0), -x.maximum(-LARGEST_SIZE).minimum(0)) if signed else (x,)
        rows: list[list[Index]] = []
        for part in parts:
            names = tuple(self.new_symbol() for _ in range(sym.estimate(count)))
            self.insert(values.BindOp.make([part.minimum(LARGEST_SIZE).value], to=names))
            rows.append([*map(sym.symbol, names)])
        bound = [plus - minus for plus, minus in zip(*rows)] if signed else rows[0]
        return tuple(new if old is None else old for old, new in zip(partly, bound))

    def extents(self, x: Tensor) -> Shape:
        """The elements of an integer tensor as sizes. A negative one is an error."""
        if x.known is not None:
            sizes = self.indices(x)
            self.check(sizes, f"expected sizes of zero or more, found {list(sizes)}")
            return sizes
        self.check_all(x >= 0, "expected sizes of zero or more, found a negative one")
        return self.indices(x, signed=False)

    def common_shape(self, *shapes: Shape) -> Shape:
        """The shape that NumPy's rules broadcast these to."""
        rank = max(map(len, shapes))
        result = []
        for column in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes)):
            if len(sizes := set(column) - {1}) < 2:
                result.append(sizes.pop() if sizes else 1)
                continue
            found = " and ".join(str(list(shape)) for shape in shapes)
            # A size such as min(n, 512) is 1 only when n is, so it never decides the result.
            deciding = [a for a in sizes if not any(a != b and _follows(a, b) for b in sizes)]
            result.append(common := sym.broadcast(*(deciding or sizes)))
            for size in sorted(sizes - {common}, key=str):
                gap = sym.minimum(_distance(size, 1), _distance(size, common))
                self.check([-gap], f"the shapes {found} do not broadcast")
        return tuple(result)

    def aligned(self, *operands: Operand, skip: int = 0) -> list[Tensor]:
        """Operands whose sizes are equal or the number 1, but for their last `skip` axes."""
        dtype = [x.dtype for x in operands if isinstance(x, Tensor)][-1]
        tensors = [x if isinstance(x, Tensor) else self.constant(x, dtype) for x in operands]
        shapes = [x.shape[: x.rank - skip] for x in tensors]
        common = self.common_shape(*shapes)
        result = []
        for x, shape in zip(tensors, shapes):
            wanted = zip(shape, common[len(common) - len(shape) :])
            sizes = tuple(1 if old == 1 else new for old, new in wanted)
            result.append(x.broadcast(sizes + x.shape[len(shape) :]))
        return result

    def apply(self, name: str, *operands: Operand) -> Tensor:
        """An elementwise op, by its name in the dialect."""
        return self.emit(elementwise.BY_NAME[name], *self.aligned(*operands))

    def select(self, condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
        return self.emit(elementwise.SelectOp, *self.aligned(condition, chosen, other))

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        require(len({part.rank for part in parts}) == 1, f"expected equal ranks, found {parts}")
        axis = parts[0].axis(axis)
        shape = [_plainest(sizes) for sizes in zip(*(part.shape for part in parts))]
        fitted = [x.conform((*shape[:axis], x.shape[axis], *shape[axis + 1 :])) for x in parts]
        return self.emit(movement.ConcatOp, *fitted, axis=axis)


def replaced(indices: Shape, axis: int, *new: Index) -> Shape:
    """`indices`, with `new` in the place of one axis."""
    axis %= len(indices)
    return (*indices[:axis], *new, *indices[axis + 1 :])


def _distance(a: Index, b: Index) -> Index:
    return sym.maximum(a - b, b - a)


def _follows(a: Index, b: Index) -> bool:
    """Whether `a` is at most `b`, and is 0 only when `b` is."""
    return ranges.is_nonnegative(b - a) and ranges.is_nonnegative(a - sym.minimum(b, 1))


def _plainest(sizes: Iterable[Index]) -> Index:
    return min(sizes, key=lambda size: (not isinstance(size, int), len(str(size))))


@dataclass(frozen=True, eq=False)
class Tensor:
    """An SSA value, with the builder that its methods add ops to."""

    builder: Builder
    value: SSAValue

    def __repr__(self) -> str:
        return tensor_type(self.value).spell()

    def __bool__(self) -> bool:
        if self.dtype == dtypes.BOOL:
            raise BranchError("`where`, or `is None` for an optional input")
        return True

    @property
    def dtype(self) -> DType:
        return tensor_type(self.value).dtype

    @property
    def shape(self) -> Shape:
        return tensor_type(self.value).shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Index:
        return sym.product(self.shape)

    @property
    def array(self) -> Array | None:
        """Its value, if it is a constant."""
        return values.constant_array(self.value)

    @property
    def known(self) -> Shape | None:
        """Its elements as index expressions, if it is small and needs no run."""
        return folding.known_elements(self.value)

    def axis(self, axis: int) -> int:
        """An axis that may count from the end, counted from the start."""
        require(-self.rank <= axis < self.rank, f"expected an axis of {self}, found {axis}")
        return axis % self.rank

    def apply(self, name: str, *others: Operand) -> Tensor:
        return self.builder.apply(name, self, *others)

    def __add__(self, other: Operand) -> Tensor:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.apply("div", other)

    def __radd__(self, other: float) -> Tensor:
        return self.apply("add", other)

    def __rsub__(self, other: float) -> Tensor:
        return self.builder.apply("sub", other, self)

    def __rmul__(self, other: float) -> Tensor:
        return self.apply("mul", other)

    def __rtruediv__(self, other: float) -> Tensor:
        return self.builder.apply("div", other, self)

    def __neg__(self) -> Tensor:
        return self.apply("neg")

    def __and__(self, other: Operand) -> Tensor:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Tensor:
        return self.apply("or", other)

    def __invert__(self) -> Tensor:
        return self.apply("not")

    def __lt__(self, other: Operand) -> Tensor:
        return self.apply("less", other)

    def __le__(self, other: Operand) -> Tensor:
        return self.apply("less_equal", other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.builder.apply("less", other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return self.builder.apply("less_equal", other, self)

    def equals(self, other: Operand) -> Tensor:
        return self.apply("equal", other)

    def maximum(self, other: Operand) -> Tensor:
        return self.apply("max", other)

    def minimum(self, other: Operand) -> Tensor:
        return self.apply("min", other)

    def clip(self, low: Operand, high: Operand) -> Tensor:
        return self.maximum(low).minimum(high)

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        """This tensor where `condition` holds, and `other` elsewhere."""
        return self.builder.select(condition, self, other)

    def __matmul__(self, other: Tensor) -> Tensor:
        """NumPy's matmul, which takes vectors too."""
        require(self.rank and other.rank, f"expected matrices or vectors, found {self} and {other}")
        if other.rank == 1:
            return (self @ other.unsqueeze(1)).squeeze(-1)
        if self.rank == 1:
            return (self.unsqueeze(0) @ other).squeeze(-2)
        a, b = self.builder.aligned(self, other, skip=2)
        message = f"the shapes {list(self.shape)} and {list(other.shape)} do not multiply"
        inner = _plainest((a.shape[-1], b.shape[-2]))
        a = a.conform((*a.shape[:-1], inner), message)
        b = b.conform((*b.shape[:-2], inner, b.shape[-1]), message)
        return self.builder.emit(reductions.MatMulOp, a, b)

    def to(self, dtype: DType) -> Tensor:
        if dtype == self.dtype:
            return self
        return self.builder.emit(elementwise.CastOp, self, to=dtype)

    def bitcast(self, dtype: DType) -> Tensor:
        return self.builder.emit(elementwise.BitcastOp, self, to=dtype)

    def widened(self) -> Tensor:
        """In the type that it is computed in. Composite ops on halves start with this."""
        return self.to(dtypes.arithmetic(self.dtype))

    def conform(self, shape: Shape, message: str = "") -> Tensor:
        """This tensor, under other expressions for the same sizes."""
        if shape == self.shape:
            return self
        message = message or f"expected the shape {list(shape)}, found {list(self.shape)}"
        require(len(shape) == self.rank, message)
        for old, new in zip(self.shape, shape):
            self.builder.check_equal(old, new, message)
        return self.slice((0,) * self.rank, shape)

    def reshape(self, shape: Iterable[Index]) -> Tensor:
        if (shape := tuple(shape)) == self.shape:
            return self
        self.check_reshape(shape)
        return self.builder.emit(movement.ReshapeOp, self, shape=shape)

    def check_reshape(self, shape: Shape) -> None:
        message = f"cannot reshape {list(self.shape)} to {list(shape)}"
        self.builder.check(shape, message)
        self.builder.check_equal(self.size, sym.product(shape), message)

    def along(self, axis: int, rank: int) -> Tensor:
        """A vector, laid along one axis of `rank` for broadcasting."""
        return self.reshape(replaced((1,) * rank, axis, self.size))

    def unsqueeze(self, *axes: int) -> Tensor:
        """`axes` are places in the result."""
        return self.reshape(lists.unsqueezed(self.shape, axes))

    def squeeze(self, *axes: int) -> Tensor:
        x = self.with_ones(axes)
        return x.reshape(lists.squeezed(x.shape, axes))

    def with_ones(self, axes: Iterable[int]) -> Tensor:
        """This tensor, whose sizes along some axes must be 1."""
        ones = set(map(self.axis, axes))
        return self.conform(tuple(1 if n in ones else size for n, size in enumerate(self.shape)))

    def transpose(self, perm: Iterable[int]) -> Tensor:
        if (perm := tuple(perm)) == tuple(range(self.rank)):
            return self
        return self.builder.emit(movement.TransposeOp, self, perm=perm)

    def move_axis(self, old: int, new: int) -> Tensor:
        perm = [axis for axis in range(self.rank) if axis != self.axis(old)]
        perm.insert(self.axis(new), self.axis(old))
        return self.transpose(perm)

    def broadcast(self, shape: Shape) -> Tensor:
        """`shape` comes from `Builder.common_shape`, or is otherwise known to fit."""
        if shape == self.shape:
            return self
        return self.builder.emit(movement.BroadcastOp, self, shape=shape)

    def slice(self, starts: Shape, sizes: Shape, steps: Shape | None = None) -> Tensor:
        """The caller makes sure that the slice lies inside."""
        steps = steps or (1,) * self.rank
        if (starts, sizes, steps) == ((0,) * self.rank, self.shape, (1,) * self.rank):
            return self
        return self.builder.emit(movement.SliceOp, self, starts=starts, sizes=sizes, steps=steps)

    def narrow(self, axis: int, start: Index, size: Index, step: Index = 1) -> Tensor:
        """A slice along one axis."""
        axis, zeros, ones = self.axis(axis), (0,) * self.rank, (1,) * self.rank
        sizes = replaced(self.shape, axis, size)
        return self.slice(replaced(zeros, axis, start), sizes, replaced(ones, axis, step))

    def flipped(self, axis: int) -> Tensor:
        return self.narrow(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def reindex(
        self,
        shape: Shape,
        index: Callable[..., Iterable[Index]],
        guard: Callable[..., Iterable[Index]] = lambda *at: (),
    ) -> Tensor:
        """The tensor whose element `at` is this one's at `index(*at)`, or zero if `guard` fails.

        The caller makes sure that the index lies inside wherever the guard holds.
        """
        axes = axes_of(shape, "o")
        at, extents = [axis.at for axis in axes], dict(axes)
        source = tuple(ranges.simplify(i, extents) for i in index(*at))
        where = ranges.simplify_guard(guard(*at), extents)
        same = tuple(ranges.simplify(i, extents) for i in at)
        if (shape, source, where) == (self.shape, same, ()):
            return self
        return self.builder.emit(movement.ReindexOp, self, axes=axes, at=source, where=where)

    def remap(self, axis: int, size: Index, index: Callable[[Index], Index]) -> Tensor:
        """`reindex` along one axis."""
        shape = replaced(self.shape, axis, size)
        return self.reindex(shape, lambda *at: replaced(at, axis, index(at[axis])))

    def pad(self, before: Shape, after: Shape, value: Operand = 0) -> Tensor:
        filler = self.filler(before, after, value)
        return self.builder.emit(
            movement.PadOp, self, filler, before=tuple(before), after=tuple(after)
        )

    def filler(self, before: Shape, after: Shape, value: Operand) -> Tensor:
        """The scalar operand of a pad, once the amounts are checked."""
        filler = value if isinstance(value, Tensor) else self.builder.constant(value, self.dtype)
        sizes = map(sym.total, zip(before, self.shape, after))
        self.builder.check(sizes, f"the pads cut more than all of {list(self.shape)}")
        return filler.reshape(())

    def gather(self, indices: Tensor, axis: int) -> Tensor:
        axis, known = self.axis(axis), indices.known
        # One known index is a slice, which needs no lookup in the run.
        if known is not None and len(known) == 1 and isinstance(known[0], int):
            size = self.shape[axis]
            start = known[0] + (size if known[0] < 0 else 0)
            inside = ranges.simplify_guard(ranges.within(start, size), {})
            if inside != ranges.NEVER:
                self.builder.check(inside, f"the index {known[0]} is outside a size of {size}")
                shape = (*self.shape[:axis], *indices.shape, *self.shape[axis + 1 :])
                return self.narrow(axis, start, 1).reshape(shape)
        return self.builder.emit(movement.GatherOp, self, indices, axis=axis)

    def gather_elements(self, indices: Tensor, axis: int) -> Tensor:
        axis = self.axis(axis)
        room = [a - b for n, (a, b) in enumerate(zip(self.shape, indices.shape)) if n != axis]
        self.builder.check(room, f"expected indices that fit in {self}, found {indices}")
        return self.builder.emit(movement.GatherElementsOp, self, indices, axis=axis)

    def reduce(self, kind: str, axes: Axes) -> Tensor:
        """Fold with "add", "mul", "max" or "min". The axes stay, with size 1."""
        if isinstance(axes, Tensor):
            return self.builder.emit(reductions.ReduceOp, self, axes, kind=kind)
        if not (axes := tuple(sorted(set(map(self.axis, axes))))):
            return self
        return self.builder.emit(reductions.ReduceOp, self, kind=kind, axes=axes)

    def mean(self, axes: Axes) -> Tensor:
        axes = axes if isinstance(axes, Tensor) else tuple(axes)
        numbers = lists.numbers_of(axes.value) if isinstance(axes, Tensor) else axes
        count = sym.product(self.shape[axis] for axis in set(map(self.axis, numbers or ())))
        wide = self.widened()
        return (wide.reduce("add", axes) / self.builder.scalar(count, wide.dtype)).to(self.dtype)

"""The values of a block, and the ops that mean the same in a function as in a body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import StringAttr, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, DType
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.regions import branch
from fusewright.frontends.linalg import scalars, syntax
from fusewright.frontends.linalg.attributes import Dense, attribute, element_type, sizes_of
from fusewright.frontends.linalg.space import ALWAYS, Condition, Element, Scalar, Space

Value: TypeAlias = Tensor | Scalar
Converter: TypeAlias = Callable[["Scope", Operation], Value | list[Any] | None]

CONVERTERS: dict[str, Converter] = {}
TERMINATORS = ("func.return", "linalg.yield", "tensor.yield", "scf.yield")
# Casts, and the subtraction of a zero point. They are done to a tensor before it is read.
_BEFORE_READING = {*scalars.CASTS, "arith.subi"}


def converts(*names: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(names, converter))
        return converter

    return register


@dataclass(frozen=True)
class Scope:
    """In a body, `point` is what `linalg.index` gives, and `active` says where the block runs."""

    space: Space
    resources: Mapping[str, memoryview]
    symbols: Mapping[str, Operation]
    values: ChainMap[SSAValue, Value] = field(default_factory=ChainMap)
    point: Shape | None = None
    active: Scalar = ALWAYS

    @property
    def b(self) -> Builder:
        return self.space.b

    def inner(self, **changes: Any) -> Scope:
        return replace(self, values=self.values.new_child(), **changes)

    def __getitem__(self, value: SSAValue) -> Value:
        require(value in self.values, "it uses a value before its definition")
        return self.values[value]

    def tensor(self, value: SSAValue) -> Tensor:
        """A value as a tensor. A scalar gives one that broadcasts to the space."""
        found = self[value]
        return found if isinstance(found, Tensor) else self.space.tensor(found)

    def scalar(self, value: SSAValue) -> Scalar:
        if isinstance(found := self[value], Tensor):
            raise ModelError(f"expected a scalar, found {value.type}")
        return found

    def index(self, value: SSAValue, is_size: bool = False) -> Index:
        """An integer as an expression. One that comes from data gets a new symbol."""
        found = self.scalar(value)
        if isinstance(found, int | sym.Expr):
            self.b.check([found] if is_size else [], "expected a size of zero or more")
            return found
        if self.point is not None:
            raise UnsupportedError("a body can give only plain indices to an affine map")
        x = self.space.tensor(found)
        (index,) = self.b.extents(x) if is_size else self.b.indices(x)
        self.values[value] = index
        return index

    def bind(self, name: SSAValue, value: Value) -> None:
        """Record a value, and check it against the type that the text gives it."""
        dtype, sizes = element_type(name.type), sizes_of(name.type)
        fits = isinstance(value, Tensor) == isinstance(name.type, TensorType)
        require(fits and dtype_of(value) == dtype, f"its operands do not give {name.type}")
        if isinstance(value, Tensor):
            message = f"expected {name.type}, found {value}"
            require(value.rank == len(sizes), message)
            shape = tuple(found if n is None else n for n, found in zip(sizes, value.shape))
            value = value.conform(shape, message)
        self.values[name] = value

    def run(self, op: Operation) -> None:
        require(op.name in CONVERTERS, f"{op.name} cannot stand here")
        if self.point is not None and any(isinstance(x.type, TensorType) for x in op.results):
            raise UnsupportedError(f"its body makes a tensor, with {op.name}")
        made = CONVERTERS[op.name](self, op)
        results = made if isinstance(made, list) else [] if made is None else [made]
        require(len(results) == len(op.results), f"expected {len(results)} results of {op.name}")
        for name, value in zip(op.results, results):
            if value is not None:
                self.bind(name, value)

    def enter(self, block: Block, args: Sequence[Value | None]) -> None:
        """Bind a block's arguments. One that is None must not be used."""
        require(len(args) == len(block.args), f"expected a body with {len(args)} arguments")
        for name, value in zip(block.args, args):
            if value is not None:
                self.bind(name, value)

    def compute(self, block: Block, wanted: Iterable[SSAValue], checks: bool = True) -> None:
        """Run the ops of a block that some values need, and perhaps its assertions."""
        for op in needed(block, wanted, checks)[0]:
            if not op.results or any(result not in self.values for result in op.results):
                self.run(op)

    def results_of(self, block: Block) -> list[Value]:
        self.compute(block, yielded(block))
        return [self[value] for value in yielded(block)]

    def apply(self, name: str, args: Sequence[Value], dtype: DType, predicate: str = "") -> Value:
        """A scalar op, on scalars or on tensors. `dtype` is that of its result."""
        space = self.space

        def on_tensors(*operands: Tensor) -> Tensor:
            if name in scalars.CASTS:
                return scalars.CASTS[name](*operands, dtype)  # type: ignore[call-arg, arg-type]
            if name in scalars.PREDICATES:
                return scalars.compare(name, predicate, *operands)
            return scalars.FUNCTIONS[name](*operands)

        plain = [x for x in args if not isinstance(x, Tensor)]
        if len(plain) < len(args):
            return on_tensors(*(x if isinstance(x, Tensor) else space.tensor(x) for x in args))
        if name == "arith.select":
            return space.select(*plain)
        if name.startswith("arith.index_cast") and dtype == dtype_of(plain[0]):
            return plain[0]
        if (found := scalars.symbolic(space, name, predicate, plain)) is not None:
            return found
        first, *others = plain
        is_early = name in _BEFORE_READING and not space.used(*others)
        if is_early and isinstance(first, Element) and first.at and not first.guard:
            return first._replace(tensor=on_tensors(first.tensor, *map(space.tensor, others)))
        if name in scalars.DIVISIONS:
            one = space.scalar(self.b.constant(1, dtype))
            plain = [first, space.select(self.active, others[0], one)]
        return space.scalar(on_tensors(*map(space.tensor, plain)))


def dtype_of(value: Value) -> DType:
    if isinstance(value, Tensor | Element):
        return value.dtype if isinstance(value, Tensor) else value.tensor.dtype
    return BOOL if isinstance(value, Condition) else I64


def yielded(block: Block) -> Sequence[SSAValue]:
    last = block.last_op
    return last.operands if last is not None and last.name in TERMINATORS else ()


def needed(
    block: Block, wanted: Iterable[SSAValue], checks: bool = False
) -> tuple[list[Operation], set[SSAValue]]:
    """The ops of a block that some values follow from, in order, and all the values they use."""
    live, ops = set(wanted), []
    for op in reversed(list(block.ops)):
        asserts = checks and any(inner.name == "cf.assert" for inner in op.walk())
        if asserts or not live.isdisjoint(op.results):
            ops.append(op)
            live.update(value for inner in op.walk() for value in inner.operands)
    return ops[::-1], live


def predicate_of(name: str, found: Any) -> str:
    if name not in scalars.PREDICATES:
        return ""
    known = scalars.PREDICATES[name].split()
    predicate = found.data if isinstance(found, StringAttr) else known[found.value.data]
    require(predicate in known, f"expected one of {', '.join(known)}, found {predicate}")
    return predicate


@converts(*scalars.CASTS, *scalars.PREDICATES, *(x for x in scalars.FUNCTIONS if "linalg" not in x))
def _arithmetic(scope: Scope, op: Operation) -> Value:
    args, dtype = [scope[value] for value in op.operands], element_type(op.results[0].type)
    return scope.apply(op.name, args, dtype, predicate_of(op.name, attribute(op, "predicate")))


def _constant_of(scope: Scope, value: Any, kind: Attribute) -> Value:
    if not isinstance(value, Dense):
        if not hasattr(value, "value"):
            raise UnsupportedError("its value is not in the file. Export it with its weights")
        with np.errstate(over="ignore"):
            number = np.asarray(value.value.data).astype(element_type(kind))
        return int(number) if number.dtype == I64 else scope.space.scalar(scope.b.constant(number))
    name, blob = "constant", None
    if isinstance(value.content, str):
        name, blob = value.content, scope.resources.get(value.content)
        if blob is None:
            raise ModelError(f"the file lacks the resource {name!r}. Print it with nothing elided")
    array, shape = value.array(blob), tuple(size or 0 for size in sizes_of(value.type))
    return scope.b.constant(array, name=name).broadcast(shape)


@converts("arith.constant")
def _constant(scope: Scope, op: Operation) -> Value:
    return _constant_of(scope, attribute(op, "value"), op.results[0].type)


@converts(*syntax.LOADS)
def _load(scope: Scope, op: Operation) -> Value:
    """Nothing can store to a global, so it keeps its first value."""
    name = attribute(op, "global").root_reference.data
    require(name in scope.symbols, f"there is no global @{name}")
    value = attribute(scope.symbols[name], "value") or attribute(
        scope.symbols[name], "initial_value"
    )
    return _constant_of(scope, value, op.results[0].type)


@converts("affine.apply", "affine.min", "affine.max")
def _affine(scope: Scope, op: Operation) -> Value:
    results = attribute(op, "map").at([scope.index(value) for value in op.operands])
    return (sym.maximum if op.name == "affine.max" else sym.minimum)(*results)


@converts("cf.assert")
def _assert(scope: Scope, op: Operation) -> None:
    space, message = scope.space, attribute(op, "msg").data
    holds = space.select(scope.active, scope.scalar(op.operands[0]), ALWAYS)
    if isinstance(holds, Condition) and not space.used(holds):
        scope.b.check(holds.guard, message)
    else:
        scope.b.check_all(space.tensor(holds), message)


@converts("scf.if")
def _if(scope: Scope, op: Operation) -> list[Any]:
    space, condition = scope.space, scope.scalar(op.operands[0])
    blocks = [region.blocks[0] if region.blocks else Block() for region in op.regions]
    if isinstance(condition, Condition) and not sym.symbols(*condition.guard):
        return scope.inner().results_of(blocks[bool(condition.guard)])
    if scope.point is None:

        def side(block: Block) -> list[Tensor]:
            results = scope.inner().results_of(block)
            return [x if isinstance(x, Tensor) else space.tensor(x) for x in results]

        truth = scope.b.indices(space.tensor(condition), signed=False)[0]
        made = branch(scope.b, (truth - 1,), lambda: side(blocks[0]), lambda: side(blocks[1]))
        kinds = (isinstance(result.type, TensorType) for result in op.results)
        return [x if is_tensor else space.scalar(x) for x, is_tensor in zip(made, kinds)]
    sides: list[Any] = []
    for block, taken in zip(
        blocks, (condition, scope.apply("arith.xori", [condition, ALWAYS], BOOL))
    ):
        active = (
            taken
            if scope.active == ALWAYS
            else scope.apply("arith.andi", [scope.active, taken], BOOL)
        )
        sides.append(scope.inner(active=active).results_of(block))
    return [space.select(condition, *pair) for pair in zip(*sides, strict=True)]

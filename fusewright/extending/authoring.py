"""What plug-ins define ops with. It names the index variables, so that no two can clash."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef

from fusewright.core import symbolic as sym
from fusewright.core.errors import OptionError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph import indexed
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import ElementwiseOp
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.sequential import SequentialOp
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term
from fusewright.transforms.rules import op_named

if TYPE_CHECKING:
    from fusewright.lowering.tile_to_loop.writer import LoopWriter

_NUMBERS: ContextVar[Iterator[int]] = ContextVar("numbers of axes")


@contextmanager
def numbering() -> Iterator[None]:
    """Axes count from 0 in each definition, so equal ops give equal terms."""
    token = _NUMBERS.set(count())
    try:
        yield
    finally:
        _NUMBERS.reset(token)


def _axis(prefix: str, extent: Index) -> Axis:
    return Axis(f"{prefix}{next(_NUMBERS.get())}", sym.maximum(extent, 0))


def element_of(value: SSAValue, index: Iterable[Index], guard: Iterable[Index] = ()) -> Term:
    """An element of an operand, or zero where an expression in `guard` is negative."""
    index, kind = tuple(index), tensor_type(value)
    if len(index) != len(kind.shape):
        raise IndexError(f"{kind.spell()} has {len(kind.shape)} axes, and the index {len(index)}")
    return indexed.element_of(value, index, guard)


def checked(element: Callable[[IndexedOp, Shape], Term]) -> Callable[[IndexedOp, Shape], Term]:
    """A plug-in's `element`. A term of another type than the result's would be stored as bits."""

    def call(op: IndexedOp, at: Shape) -> Term:
        with numbering():
            term = element(op, at)
        if not isinstance(term, Term):
            raise OptionError(f"the element of {op.name} must be a Term, not {term!r}")
        if op.results and term.dtype != (wanted := op.result.type.dtype):
            raise OptionError(
                f"{op.name} infers {wanted}, and its element is {term.dtype}; convert it with `to`"
            )
        return term

    return call


def _check_fields(kind: type[Operation], operands: int, properties: Collection[str]) -> None:
    if issubclass(kind, ElementwiseOp) and operands != kind.ARITY:
        raise TypeError(f"{kind.name} takes {kind.ARITY} operands, not {operands}")
    known = kind.get_irdl_definition().properties if issubclass(kind, IRDLOperation) else {}
    needed = {name for name, field in known.items() if not isinstance(field, OptionalDef)}
    if not needed <= set(properties) <= set(known):
        raise TypeError(f"{kind.name} has the properties {[*known]}, not {[*properties]}")


def apply(op: type[Operation] | str, *operands: Any, **properties: Any) -> Any:
    """An op, by its class or its name in the graph dialect, on tensors.

    An elementwise op also takes numbers, and terms in the place of tensors.
    """
    kind = op_named(op) if isinstance(op, str) else op
    like = next((x for x in operands if isinstance(x, Tensor | Term)), None)
    _check_fields(kind, len(operands), properties)
    if isinstance(like, Term) and issubclass(kind, ElementwiseOp):
        terms = (x if isinstance(x, Term) else T.constant(x, like.dtype) for x in operands)
        return kind.FUNCTION(*terms)
    if isinstance(like, Tensor) and issubclass(kind, SequentialOp):
        return kind.emit(*operands, **properties)
    if isinstance(like, Tensor) and issubclass(kind, IndexedOp):
        tensors = like.builder.aligned(*operands) if issubclass(kind, ElementwiseOp) else operands
        return like.builder.emit(kind, *tensors, **properties)
    raise TypeError(f"cannot apply {kind.name} to {operands}")


def reduce(kind: str, extents: Index | Sequence[Index], body: Callable[..., Term]) -> Term:
    """The "add", "mul", "max" or "min" of `body(k, ...)`, for each index below its extent."""
    if kind not in ("add", "mul", "max", "min"):
        raise ValueError(f"expected add, mul, max or min, found {kind!r}")
    sizes = extents if isinstance(extents, Sequence) else [extents]
    axes = [_axis("k", size) for size in sizes]
    value = body(*(axis.at for axis in axes))
    return T.reduce(kind, axes, value.widened()).to(value.dtype)


class Loops:
    """Writes the loops of one op. It must store every element of the op's result."""

    def __init__(self, kernel: LoopWriter) -> None:
        self._kernel = kernel
        self._open: list[LoopWriter] = []

    def parallel(self, extent: Index) -> AbstractContextManager[Index]:
        """A loop whose steps are independent. Threads share out one that is outermost."""
        if self._open:
            return self._loop(self._open[-1], "parallel", _axis("i", extent))
        return self._loop(self._kernel, "threads", _axis("t", extent))

    def serial(self, extent: Index) -> AbstractContextManager[Index]:
        """A loop whose steps run in order, and see what the earlier ones stored."""
        return self._loop(self._writer(), "serial", _axis("i", extent))

    def store(self, place: Term, value: Term | float) -> None:
        """`place` is an `element_of` the op's result."""
        if not isinstance(place, T.Read | T.Constant):
            raise TypeError(f"expected an `element_of` the op's result to store to, found {place}")
        term = value if isinstance(value, Term) else T.constant(value, place.dtype)
        self._writer().store(place, term.to(place.dtype))

    def _writer(self) -> LoopWriter:
        return self._open[-1].fresh() if self._open else self._kernel.loop("threads")

    @contextmanager
    def _loop(self, outer: LoopWriter, kind: str, axis: Axis) -> Iterator[Index]:
        self._open.append(outer.loop(kind, axis))
        yield axis.at
        self._open.pop()

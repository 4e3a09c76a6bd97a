"""What plug-ins define ops with. It names the index variables, so that no two can clash."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from itertools import count
from typing import Any

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef

from fusewright.core import symbolic as sym
from fusewright.core.errors import OptionError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import TensorType, source
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import ElementwiseOp
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.dialects.graph.movement import checked_index
from fusewright.dialects.graph.sequential import MultipleResultsOp, SequentialOp
from fusewright.dialects.scalar import dtype_of, is_c_name
from fusewright.terms import term as T
from fusewright.terms.native import Native
from fusewright.terms.term import Axis, Source, Term
from fusewright.transforms.rules import op_named

_NUMBERS: ContextVar[Iterator[int]] = ContextVar("numbers of axes")


@contextmanager
def numbering(first: int = 0) -> Iterator[None]:
    """Number new axes from `first` meanwhile. Each definition starts anew, so equal ops agree."""
    token = _NUMBERS.set(count(first))
    try:
        yield
    finally:
        _NUMBERS.reset(token)


def new_axis(prefix: str, extent: Index) -> Axis:
    return Axis(f"{prefix}{next(_NUMBERS.get())}", sym.maximum(extent, 0))


def read_at(tensor: Source, index: Iterable[Index | Term], guard: Iterable[Index] = ()) -> Term:
    if len(index := tuple(index)) != len(tensor.shape):
        kind = TensorType.of(tensor.dtype, tensor.shape)
        raise IndexError(f"{kind.spell()} has {len(kind.shape)} axes, and the index {len(index)}")
    at, guard = list[Index](), tuple(guard)
    for i, size in zip(index, tensor.shape):
        if isinstance(i, Term):
            i = T.lookup(T.guarded(T.position(checked_index(i, size)), guard, [i]))
            guard += (size - 1,)
        elif isinstance(i, int) and i < 0 and not guard:
            raise IndexError(f"the index {i} does not count from the end; add the axis's size")
        at.append(i)
    return T.read(tensor, at, guard)


def element_of(
    value: SSAValue | Tensor, index: Iterable[Index | Term], guard: Iterable[Index] = ()
) -> Term:
    """An element of an operand, or zero where an expression in `guard` is negative.

    An index that is a term comes from data, and is checked as Gather's are.
    """
    value = value.value if isinstance(value, Tensor) else value
    if isinstance(value.type, MemRefType):
        return read_at(Source(value, dtype_of(value.type), (LARGEST_SIZE,)), index, guard)
    return read_at(source(value), index, guard)


def native(
    source: str,
    meaning: Callable[..., Term],
    *,
    scalar: str | None = None,
    vector: str | None = None,
) -> Callable[..., Term]:
    """A function of terms that is `meaning`, and in C the function of `source` with such a name."""
    if not all(name is None or is_c_name(name) for name in (scalar, vector)) or not (
        scalar or vector
    ):
        raise OptionError("native needs the name of a C function, as `scalar`, `vector` or both")

    @wraps(meaning)
    def call(*args: Term) -> Term:
        value = meaning(*args)
        return T.make(Native, value.dtype, (value, *args), source, scalar, vector)

    return call


def checked(element: Callable[[IndexedOp, Shape], Term]) -> Callable[[IndexedOp, Shape], Term]:
    """Wrap a plug-in's `element` in a check of its type, since another would be stored as bits."""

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
    if isinstance(like, Tensor) and issubclass(kind, SequentialOp | MultipleResultsOp):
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
    if any(isinstance(size, Term) for size in sizes):
        raise OptionError(
            "an extent from data needs a SequentialOp, and `loops.extent` of the term"
        )
    axes = [new_axis("k", size) for size in sizes]
    value = body(*(axis.at for axis in axes))
    return T.reduce(kind, axes, value.widened()).to(value.dtype)

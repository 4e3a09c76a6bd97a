"""Ops that are defined by the value of one element of their result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import Attribute, SSAValue

from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import source, tensor_type
from fusewright.dialects.base import label_of, require
from fusewright.dialects.graph.inferred import InferredOp
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def axes_of(shape: Shape, prefix: str = "i") -> tuple[Axis, ...]:
    """An iteration space. Parallel axes are `i0, i1, ...` and reduced ones `k0, k1, ...`."""
    return tuple(Axis(f"{prefix}{number}", size) for number, size in enumerate(shape))


def element_of(value: SSAValue, index: Iterable[Index], guard: Iterable[Index] = ()) -> Term:
    return T.read(source(value), index, guard)


def broadcast_element(value: SSAValue, at: Shape) -> Term:
    """The element of `value` that NumPy's broadcasting puts at `at`."""
    shape = tensor_type(value).shape
    aligned = at[len(at) - len(shape) :]
    return element_of(value, (0 if size == 1 else i for i, size in zip(aligned, shape)))


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    """Sizes must be equal or the number 1. `graph.broadcast` does what only a run decides."""
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes))
    sizes = [set(column) - {1} or {1} for column in columns]
    found = " and ".join(str(list(shape)) for shape in shapes)
    require(all(len(s) == 1 for s in sizes), f"expected shapes that broadcast, found {found}")
    return tuple(size.pop() for size in sizes)


def require_axis(axis: int, shape: Shape) -> None:
    require(0 <= axis < len(shape), f"expected an axis below {len(shape)}, found {axis}")


def require_one_dtype(values: Iterable[SSAValue]) -> None:
    types = [tensor_type(value) for value in values]
    found = " and ".join(kind.spell() for kind in types)
    require(len({t.dtype for t in types}) == 1, f"expected one element type, found {found}")


class IndexedOp(InferredOp, ABC):
    """Fusion, constant folding, the interpreter and C all follow from `element`."""

    @abstractmethod
    def element(self, at: Shape) -> Term:
        """The result's element at an index."""

    def canonical(self) -> tuple[Sequence[SSAValue], Mapping[str, Attribute]]:
        """Its operands and properties, in the form that has all it can as properties."""
        return self.operands, self.properties

    def definition(self) -> tuple[tuple[Axis, ...], Term]:
        """The result's axes, and its element on them."""
        axes = axes_of(self.result.type.shape)
        body = self.element(T.point(axes))
        if any(isinstance(term, T.Checked) for term in T.walk(body)):
            body = T.rewrite(body, result=self._name_node)
        return axes, T.substitute(body, {}, dict(axes))

    def _name_node(self, term: Term) -> Term:
        if not isinstance(term, T.Checked):
            return term
        ok, value, stand_in = term.args
        return T.checked(ok, value, stand_in, f"{label_of(self)}: {term.message}", term.guard)

"""What a converter sees of a call of an ATen op, and the table of converters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F32, F64, I64, U8, DType
from fusewright.core.symbolic import Expr, Index, Shape
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends.torch.program import Graph, Kind

if TYPE_CHECKING:
    from fusewright.frontends.torch.importer import Scope

# An integer that only the run knows is an expression, and such a float or bool has no axes.
Scalar: TypeAlias = Tensor | Index | float
# It takes the `TorchCall`, and then the arguments of the op's schema.
Converter: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Converter)


class Complex(NamedTuple):
    """A tensor of complex numbers, for which the graph dialect has no type."""

    real: Tensor
    imag: Tensor


@dataclass
class TorchCall:
    """One call of an op. `result` has the types that PyTorch traced for its results."""

    scope: Scope
    op_type: str
    result: Any

    @property
    def b(self) -> Builder:
        return self.scope.b

    @property
    def name(self) -> str:
        """The op's name without its namespace and overload."""
        return self.op_type.split(".")[1]

    @property
    def _first(self) -> Any:
        return self.result[0] if isinstance(self.result, list) else self.result

    @property
    def dtype(self) -> DType:
        """The element type of the first result or, if that is complex, of its parts."""
        dtype: DType = self._first.dtype
        return np.finfo(dtype).dtype if dtype.kind == "c" else dtype

    @property
    def sizes(self) -> list[Index | None]:
        """The sizes of the first result, with None for each that no earlier value has had."""
        assert isinstance(self._first, Kind)
        return [n if isinstance(n, int) else self.scope.sizes.get(n) for n in self._first.shape]

    @property
    def shape(self) -> Shape:
        """The shape of the first result, for an op that makes no new size."""
        return tuple(n if isinstance(n, int) else self.scope.sizes[n] for n in self._first.shape)

    def tensor(self, value: Scalar, dtype: DType | None = None) -> Tensor:
        """A tensor or a number in a type, by default the result's."""
        return as_tensor(self.b, value, dtype or self.dtype)

    def operand(self, value: Scalar) -> Tensor:
        """A tensor or a number in the type that the result is computed in."""
        return self.tensor(value, U8 if self.dtype == BOOL else dtypes.arithmetic(self.dtype))

    def promoted(self, *values: Scalar) -> list[Tensor]:
        """The values as tensors of the type that `torch.result_type` gives for them."""
        levels = [*map(_level, values)]
        best = max(levels)
        found = [_own_type(x) for x, level in zip(values, levels) if level == best]
        dtype = F32 if best == (2, 0) else reduce(_wider, found)
        return [self.tensor(x, U8 if dtype == BOOL else dtype) for x in values]

    def body(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        """Import the graph of a branch or a loop where the builder stands."""
        return self.scope.inner().graph(graph, dict(zip(graph.inputs, arguments, strict=True)))


def as_tensor(b: Builder, value: Scalar, dtype: DType) -> Tensor:
    if isinstance(value, Tensor):
        return value.to(dtype)
    if isinstance(value, Expr):
        return b.scalar(value, dtype)
    with np.errstate(all="ignore"):
        return b.constant(np.asarray(value).astype(dtype))


def _own_type(value: Scalar) -> DType:
    if isinstance(value, Tensor):
        return value.dtype
    return BOOL if isinstance(value, bool) else F64 if isinstance(value, float) else I64


def _level(value: Scalar) -> tuple[int, int]:
    """Floats beat integers and those bools. Then a tensor with axes beats one without."""
    dtype = _own_type(value)
    category = 2 if dtypes.is_float(dtype) else int(dtype != BOOL)
    return category, 1 + bool(value.rank) if isinstance(value, Tensor) else 0


def _wider(a: DType, b: DType) -> DType:
    return a if a == b else np.promote_types(dtypes.arithmetic(a), dtypes.arithmetic(b))


def with_axis(x: Tensor) -> Tensor:
    """PyTorch lets a tensor without axes pass for a vector."""
    return x if x.rank else x.reshape((1,))


def per_axis(values: Sequence[Any], rank: int) -> list[Any]:
    """A list of one stands for all axes."""
    return [*values] * (rank if len(values) == 1 else 1)


# By op type. Those of `COMPLEX` are for calls that take or give complex numbers.
CONVERTERS: dict[str, Converter] = {}
COMPLEX: dict[str, Converter] = {}


def converts(
    names: str, namespace: str = "aten", table: dict[str, Converter] = CONVERTERS
) -> Callable[[_Function], _Function]:
    """Register a function for some overloads. The default one goes by the op's name alone.

    The importer casts what it gives to the type that PyTorch expects.
    """

    def register(converter: _Function) -> _Function:
        table.update({f"{namespace}.{name}": converter for name in names.split()})
        return converter

    return register

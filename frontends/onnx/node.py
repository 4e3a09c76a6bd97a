"""What a converter sees of an ONNX node, and the table of converters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import onnx
from onnx import helper

from fusewright.core import extensions
from fusewright.core import symbolic as sym
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.symbolic import Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.lists import numbers_of
from fusewright.frontends.onnx import loading
from fusewright.frontends.onnx.values import Value

if TYPE_CHECKING:
    from fusewright.frontends.onnx.scope import Scope

_REQUIRED: Any = object()


class MisfitError(ModelError):
    """A node is well formed, but cannot work on the shapes or the constants that it gets."""


@dataclass
class OnnxNode:
    """A node, its imported inputs, and the version of its domain's opset."""

    proto: onnx.NodeProto
    inputs: list[Tensor | None]
    opset: int
    scope: Scope

    @property
    def b(self) -> Builder:
        return self.scope.b

    def value(self, place: int) -> Value:
        """An input that must be there, and may be a sequence or an optional."""
        names = self.proto.input
        require(place < len(names) and names[place], f"input {place} is missing")
        return self.scope.values[names[place]]

    def graph(self, name: str, arguments: int, results: int) -> onnx.GraphProto:
        """The graph in an attribute, which must have this many inputs and outputs."""
        graph: onnx.GraphProto = self.attr(name)
        names = [value.name for value in graph.input]
        defaults = {tensor.name for tensor in graph.initializer}
        if len(names) < arguments or not defaults.issuperset(names[arguments:]):
            raise ModelError(f"expected {arguments} inputs in its {name}, found {len(names)}")
        if len(graph.output) != results:
            raise ModelError(f"expected {results} outputs in its {name}, found {len(graph.output)}")
        return graph

    def subgraph(self, name: str, arguments: Sequence[Value], results: int) -> list[Value]:
        """Import the graph in an attribute where the builder stands."""
        graph = self.graph(name, len(arguments), results)
        given = {declared.name: x for declared, x in zip(graph.input, arguments)}
        return self.scope.graph(graph, given, name)

    def expand(self) -> list[Value | None]:
        """Its results by the function that the onnx package defines it by."""
        return self.scope.expand(self.proto, self.inputs)

    def __getitem__(self, place: int) -> Tensor:
        """An input that must be there."""
        tensor = self.optional(place)
        require(tensor is not None, f"input {place} is missing")
        assert tensor is not None
        return tensor

    def optional(self, place: int) -> Tensor | None:
        return self.inputs[place] if place < len(self.inputs) else None

    @property
    def all(self) -> list[Tensor]:
        """Every input of an op that takes one or more."""
        return [self[place] for place in range(max(len(self.inputs), 1))]

    def wants(self, place: int) -> bool:
        """Whether an optional output is asked for."""
        return place < len(self.proto.output) and bool(self.proto.output[place])

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """An attribute, with strings as `str` and tensors as arrays."""
        for attribute in self.proto.attribute:
            if attribute.name == name:
                return self._plain(helper.get_attribute_value(attribute))
        require(default is not _REQUIRED, f"the attribute {name!r} is missing")
        return default

    def _plain(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._plain(element) for element in value]
        if isinstance(value, onnx.TensorProto):
            return loading.tensor_array(value, self.scope.storage)
        if isinstance(value, onnx.SparseTensorProto):
            return loading.sparse_array(value, self.scope.storage)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def indices(self, name: str, place: int, default: Any = _REQUIRED) -> Shape:
        """Integers that old opsets give as an attribute, and later ones as an input."""
        if (tensor := self.optional(place)) is not None:
            return self.b.indices(tensor)
        value = self.attr(name, default)
        return tuple(value) if isinstance(value, list) else value

    def lists(self, *places: int) -> list[Tensor]:
        """The inputs at these places, if a `ListOp` can take them all as they are, or else none.

        The last ones may be absent.
        """
        given = [self.optional(place) for place in places]
        while given and given[-1] is None:
            given.pop()
        found = [x for x in given if x is not None and numbers_of(x.value) is not None]
        return found if len(found) == len(given) else []

    def numbers(self, name: str, place: int, default: Any = _REQUIRED) -> tuple[int, ...]:
        """As `indices`, for integers that must be known at compile time."""
        found = self.indices(name, place, default)
        if sym.symbols(*found):
            raise UnsupportedError(f"{name} must be a constant")
        return tuple(map(sym.estimate, found))


Converter: TypeAlias = Callable[[OnnxNode], Value | Sequence[Value | None]]

AnyConverter = TypeVar("AnyConverter", bound=Converter)

# By domain and op type. The standard domain is "".
CONVERTERS: dict[tuple[str, str], Converter] = {}


def converter_of(domain: str, op_type: str) -> Converter | None:
    """A plug-in's converter comes before ours."""
    key = (domain, op_type)
    return extensions.current().converters.get(key) or CONVERTERS.get(key)


def converts(*op_types: str, domain: str = "") -> Callable[[AnyConverter], AnyConverter]:
    """Register a function that composes ONNX ops from the graph dialect."""

    def register(converter: AnyConverter) -> AnyConverter:
        CONVERTERS.update({(domain, op_type): converter for op_type in op_types})
        return converter

    return register

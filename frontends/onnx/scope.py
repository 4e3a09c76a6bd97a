"""Walking a graph, a subgraph or a function's body, and converting each node."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import onnx
from xdsl.utils.exceptions import VerifyException

from fusewright.core import extensions, limits
from fusewright.core import symbolic as sym
from fusewright.core.errors import ModelError, UnsupportedError, unsupported_ops
from fusewright.core.origin import Node
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends import sizes
from fusewright.frontends.assembly import MALFORMED
from fusewright.frontends.onnx import bounds, encodings, loading, ops, schemas  # noqa: F401
from fusewright.frontends.onnx.node import CONVERTERS, MisfitError, OnnxNode, converter_of
from fusewright.frontends.onnx.ordering import in_order, names_read
from fusewright.frontends.onnx.schemas import FunctionKey
from fusewright.frontends.onnx.storage import Storage
from fusewright.frontends.onnx.values import (
    Encoded,
    TensorList,
    Value,
    spelled_type,
    type_of,
    typed_like,
)

Values = Sequence[Value | None]


def functions_of(model: onnx.ModelProto) -> dict[FunctionKey, onnx.FunctionProto]:
    """The model's functions that are inlined.

    Our converter takes the place of one for a standard op, and a plug-in's the place of any.
    """
    listed = {(schemas.domain_of(f.domain), f.name, f.overload): f for f in model.functions}
    converted = {*extensions.current().converters, *(key for key in CONVERTERS if not key[0])}
    return {key: function for key, function in listed.items() if key[:2] not in converted}


def _is_supported(domain: str, op_type: str, opset: int) -> bool:
    if (domain, op_type) in extensions.current().converters:
        return True
    if schemas.is_outdated(domain, op_type, opset):
        return False
    schema = schemas.schema_of(domain, op_type, opset)
    if (domain, op_type) in CONVERTERS:
        return bool(domain) or schema is None or schema.since_version <= schemas.NEWEST_OPSET
    return schemas.has_function(schema)


@dataclass(frozen=True)
class Scope:
    """The values that nodes may read by name, and the opsets that give the nodes their meaning."""

    b: Builder
    storage: Storage
    opsets: Mapping[str, int]
    functions: Mapping[FunctionKey, onnx.FunctionProto]
    values: ChainMap[str, Value] = field(default_factory=ChainMap)
    # The symbols that stand for long sizes.
    short: ChainMap[Index, Index] = field(default_factory=ChainMap)
    vocabulary: encodings.Vocabulary = field(default_factory=encodings.Vocabulary)
    # The model's own functions that are being inlined, and what their nodes' names start with.
    calls: tuple[FunctionKey, ...] = ()
    prefix: str = ""
    # The number of the iteration, for each Loop, Scan or SequenceMap around.
    iterations: tuple[Index, ...] = ()
    # Inside the definition of a standard op, every op comes from the node that the user wrote.
    is_definition: bool = False
    # The places of each graph's nodes, by the place of its owner and its role there.
    places: dict[tuple[int, str], range] = field(default_factory=dict)
    # How often each of those graphs has been imported.
    imports: Counter[tuple[int, str]] = field(default_factory=Counter)

    @staticmethod
    def of(model: onnx.ModelProto, b: Builder, storage: Storage) -> Scope:
        opsets = schemas.UNLESS_IMPORTED | schemas.opsets_of(model)
        return Scope(b, storage, opsets, functions_of(model))

    def require_supported(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """One error for all the ops that we lack, in subgraphs and functions too."""
        if missing := list(self._unsupported(nodes, set())):
            user = "its definition" if self.is_definition else "the model"
            message = unsupported_ops(missing, user)
            if (opset := self.opsets.get("", schemas.OLDEST_OPSET)) < schemas.OLDEST_OPSET:
                message += (
                    f". It has opset {opset}; convert it to {schemas.OLDEST_OPSET} or later with "
                    "onnx.version_converter, or export it again."
                )
            elif any("." in name for name in missing):
                message += ". A plug-in can add an op: see --load."
            raise UnsupportedError(message)

    def _unsupported(
        self, nodes: Iterable[onnx.NodeProto], seen: set[FunctionKey]
    ) -> Iterator[str]:
        for node in nodes:
            domain, op_type, _ = key = schemas.callee(node)
            for graph in schemas.subgraphs(node):
                yield from self._unsupported(graph.node, seen)
            opset = self.opsets.get(domain, 1)
            if key in self.functions:
                if key not in seen:
                    seen.add(key)
                    function = self.functions[key]
                    yield from self._inside(function)._unsupported(function.node, seen)
            elif not _is_supported(domain, op_type, opset):
                yield f"{domain}.{op_type}".lstrip(".")

    def graph(self, graph: onnx.GraphProto, given: Mapping[str, Value], role: str) -> list[Value]:
        """Import a graph where the builder stands. `role` tells it from its owner's others."""
        inner = replace(
            self, values=self.values.new_child(dict(given)), short=self.short.new_child()
        )
        # A constant that nothing reads may be of any type.
        read = {value.name for value in graph.output}.union(*map(names_read, graph.node))
        for tensor in graph.initializer:
            if tensor.name in read and tensor.name not in given:
                inner.values[tensor.name] = self._constant(tensor, tensor.name)
        for sparse in (x for x in graph.sparse_initializer if x.values.name in read):
            array = loading.sparse_array(sparse, self.storage)
            inner.values[sparse.values.name] = self.b.constant(array, name=sparse.values.name)
        origin = self.b.origin
        try:
            for source, node in in_order(self._sources(graph, role), inner.values):
                if schemas.callee(node)[:2] != ("", "Constant") or read.intersection(node.output):
                    inner._import(source, node)
        finally:
            self.b.origin = origin
        if lost := [value.name for value in graph.output if value.name not in inner.values]:
            raise ModelError(f"no node gives the output {lost[0]!r}")
        return [inner.values[value.name] for value in graph.output]

    def _sources(self, graph: onnx.GraphProto, role: str) -> list[tuple[Node, onnx.NodeProto]]:
        if self.is_definition:
            return [(self.b.origin[-1], node) for node in graph.node]
        key = (self.b.origin[-1].place if self.b.origin else -1, role)
        self.imports[key] += 1
        limits.IMPORTS.require(self.imports[key], f"its {role}")
        first = next(reversed(self.places.values()), range(0)).stop
        places = self.places.setdefault(key, range(first, first + len(graph.node)))
        return [
            (Node(place, node.op_type, node.name and self.prefix + node.name), node)
            for place, node in zip(places, graph.node)
        ]

    def _import(self, source: Node, node: onnx.NodeProto) -> None:
        self.b.origin = (source,)
        where = f"the {node.op_type} in its definition" if self.is_definition else source
        try:
            results = self._convert(node, [self.values[x] if x else None for x in node.input])
        except VerifyException as error:
            raise ModelError(f"{where}: {error}") from error
        except ModelError as error:
            raise type(error)(f"{where}: {error}") from error
        except MALFORMED as error:
            if extensions.caused(error):
                raise
            raise ModelError(
                f"{where}: its attributes do not fit its inputs ({error!r})"
            ) from error
        named = {name: x for name, x in zip(node.output, results) if name and x is not None}
        if lacking := [name for name in node.output if name and name not in named]:
            raise UnsupportedError(f"{where}: its output {lacking[0]!r} is not supported")
        for name, x in named.items():
            if isinstance(x, Tensor) and sym.symbols(*x.shape):
                x = typed_like(x, sizes.with_short_sizes(x, self.short))
            self.values[name] = x

    def _convert(self, node: onnx.NodeProto, inputs: Values) -> Values:
        domain, op_type, _ = key = schemas.callee(node)
        converter = converter_of(domain, op_type)
        if key in self.functions:
            require(key not in self.calls, "the function calls itself")
            prefix = f"{self.b.origin[-1].label}/"
            caller = replace(self, calls=(*self.calls, key), prefix=prefix)
            return caller._call(self.functions[key], node, inputs)
        opset = self.opsets.get(domain, 1)
        if not self.is_definition:
            schemas.validate(node, opset, [*map(spelled_type, inputs)])
        if op_type == "Constant" and (tensor := encodings.encoded_constant(node)) is not None:
            return [self._constant(tensor, node.output[0])]
        if converter is None:
            return self.expand(node, inputs)
        encodings.require_readable(node, inputs)
        inputs = bounds.with_fixed_lengths(op_type, inputs)
        inputs, table = encodings.numbered(node, inputs, self.vocabulary)
        tensors = [x if isinstance(x, Tensor) else None for x in inputs]
        try:
            made = converter(OnnxNode(node, tensors, opset, self))
        except VerifyException as error:
            raise MisfitError(str(error)) from error
        results = [made] if isinstance(made, Value) else list(made)
        for sequence in (x for x in results if isinstance(x, TensorList)):
            limits.LIST.require(len(sequence.items), "its sequence")
        schema = schemas.schema_of(domain, op_type, opset)
        is_encoded = any(isinstance(x, Encoded) for x in inputs)
        return (
            encodings.pass_on(schema, inputs, results, table) if schema and is_encoded else results
        )

    def _constant(self, tensor: onnx.TensorProto, name: str) -> Tensor:
        return encodings.constant(self.b, tensor, name, self.storage, self.vocabulary)

    def expand(self, node: onnx.NodeProto, inputs: Values) -> list[Value | None]:
        """Import a standard op as the function that the onnx package defines it by."""
        domain = schemas.domain_of(node.domain)
        schema = schemas.schema_of(domain, node.op_type, self.opsets[domain])
        if schema is None or not schemas.has_function(schema):
            raise UnsupportedError(f"it is not supported at opset {self.opsets[domain]}")
        function = schemas.function_of(schema, node, self.opsets[domain], map(type_of, inputs))
        if not function.node:
            raise UnsupportedError("it is not supported with these attributes and inputs")
        inside = replace(self, is_definition=True)
        inside.require_supported(function.node)
        return inside._call(function, node, inputs)

    def _inside(self, function: onnx.FunctionProto) -> Scope:
        """A function has its own opsets, and sees none of its caller's values."""
        opsets = {**self.opsets, **schemas.opsets_of(function)}
        return replace(self, opsets=opsets, values=ChainMap())

    def _call(
        self, function: onnx.FunctionProto, node: onnx.NodeProto, inputs: Values
    ) -> list[Value | None]:
        most, count = len(function.input), len(inputs)
        require(count <= most, f"expected at most {most} inputs, found {count}")
        given = {name: x for name, x in zip(function.input, inputs) if x is not None}
        body = schemas.instantiate(function, node)
        results = iter(self._inside(function).graph(body, given, "function"))
        return [next(results, None) if name else None for name in node.output]

"""What the onnx package knows of an op: which nodes are valid, and the function that defines it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import onnx
from onnx import AttributeProto, defs
from onnx.checker import ValidationError
from onnx.defs import OpSchema
from onnx.shape_inference import InferenceError

from fusewright.core.errors import ModelError
from fusewright.dialects.base import require

# An older opset serves only for the ops that did not change on the way to this one, and Reshape.
OLDEST_OPSET = 7
# The converters follow the specification up to this one. An op that changes later is refused.
NEWEST_OPSET = 29
# The opset of a domain that a model uses and does not import. That of any other is 1.
UNLESS_IMPORTED = {"": NEWEST_OPSET, "ai.onnx.ml": defs.onnx_ml_opset_version()}
# ONNX Runtime had these before the standard did, and its tools write them at any opset.
_EARLY = {"LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"}

# A domain, a name and an overload.
FunctionKey = tuple[str, str, str]


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def callee(node: onnx.NodeProto) -> FunctionKey:
    return domain_of(node.domain), node.op_type, node.overload


def opsets_of(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in owner.opset_import}


@cache
def schema_of(domain: str, op_type: str, opset: int) -> OpSchema | None:
    """The op's schema, or None if the standard lacks the op at this opset."""
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def is_outdated(domain: str, op_type: str, opset: int) -> bool:
    later = None if domain or opset >= OLDEST_OPSET else schema_of("", op_type, OLDEST_OPSET)
    return later is not None and later.since_version > opset and op_type != "Reshape"


def validate(node: onnx.NodeProto, opset: int, types: Sequence[str | None]) -> None:
    """Check a node against its schema. Each input has a type like "tensor(float)", or None."""
    attributes = tuple([(attribute.name, attribute.type) for attribute in node.attribute])
    _validate(
        domain_of(node.domain), node.op_type, opset, tuple(types), len(node.output), attributes
    )


@lru_cache(1 << 12)
def _validate(
    domain: str,
    op_type: str,
    opset: int,
    types: Sequence[str | None],
    outputs: int,
    attributes: Sequence[tuple[str, int]],
) -> None:
    if (schema := schema_of(domain, op_type, opset)) is None:
        is_early = defs.has(op_type, domain) and op_type not in _EARLY
        require(not is_early, f"opset {opset} does not have this op yet. Export the model again.")
        return
    for what, count, least, most in (
        ("inputs", len(types), schema.min_input, schema.max_input),
        ("outputs", outputs, schema.min_output, schema.max_output),
    ):
        require(count >= least, f"expected at least {least} {what} at opset {opset}, found {count}")
        require(count <= most, f"expected at most {most} {what} at opset {opset}, found {count}")
    _validate_attributes(dict(attributes), schema, opset)
    chosen: dict[str, str] = {}
    for formal, found in zip(formals(schema.inputs), types):
        if found is None:
            require(formal.option != formal.option.Single, f"the input {formal.name} is missing")
            continue
        if formal.types.isdisjoint({found, f"optional({found})"}):
            expected = ", ".join(sorted(formal.types))
            require(False, f"expected the input {formal.name} to be {expected}; found {found}")
        if formal.is_homogeneous:
            first = chosen.setdefault(formal.type_str, found)
            require(first == found, f"expected inputs of one type, found {first} and {found}")


def formals(declared: Sequence[OpSchema.FormalParameter]) -> Iterator[OpSchema.FormalParameter]:
    """One for each input or output: the last stands for all that follow it."""
    yield from declared
    while declared:
        yield declared[-1]


def _validate_attributes(given: Mapping[str, Any], schema: OpSchema, opset: int) -> None:
    declared: Mapping[str, Any] = schema.attributes
    for name, formal in declared.items():
        require(name in given or not formal.required, f"the attribute {name!r} is missing")
    for name, kind in given.items():
        if name in declared:
            expected, found = map(
                AttributeProto.AttributeType.Name, (declared[name].type.value, kind)
            )
            require(expected == found, f"expected {name!r} to be {expected}, found {found}")
        else:
            is_private = name.startswith("_") or schema.name in _EARLY
            require(is_private, f"it has no attribute {name!r} at opset {opset}")


def has_function(schema: OpSchema | None) -> bool:
    return schema is not None and bool(_function_versions(schema))


# The onnx package's type stubs lack the part of OpSchema that gives functions.
def _function_versions(schema: Any) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]


def function_of(
    schema: Any, node: onnx.NodeProto, opset: int, types: Iterable[onnx.TypeProto]
) -> onnx.FunctionProto:
    """The op's definition for this node, with the schema's defaults. It may have no nodes."""
    versions = _function_versions(schema)
    version = max((v for v in versions if v <= opset), default=min(versions))
    if version in schema.function_opset_versions:
        data = schema.get_function_with_opset_version(version)
    else:
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), [kind.SerializeToString() for kind in types]
            )
        except (InferenceError, ValidationError, RuntimeError) as error:
            raise ModelError(str(error)) from error
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    defaults = (formal.default_value for formal in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [a.g for a in node.attribute if a.type == AttributeProto.GRAPH]


def instantiate(function: onnx.FunctionProto, call: onnx.NodeProto) -> onnx.GraphProto:
    """A function's body with a call's attributes, and without the inputs that it leaves out."""
    wanted = [inner for inner, outer in zip(function.output, call.output) if outer]
    outputs = [onnx.ValueInfoProto(name=name) for name in wanted]
    graph = onnx.GraphProto(node=function.node, output=outputs)
    absent = set(function.input) - {inner for inner, x in zip(function.input, call.input) if x}
    _bind(graph, {a.name: a for a in (*function.attribute_proto, *call.attribute)}, absent)
    return graph


def _bind(graph: onnx.GraphProto, given: Mapping[str, AttributeProto], absent: set[str]) -> None:
    for node in graph.node:
        node.input[:] = ["" if name in absent else name for name in node.input]
        for inner in subgraphs(node):
            _bind(inner, given, absent)
        for attribute in [a for a in node.attribute if a.ref_attr_name]:
            if (value := given.get(attribute.ref_attr_name)) is None:
                node.attribute.remove(attribute)
            else:
                name = attribute.name
                attribute.CopyFrom(value)
                attribute.name = name

"""What an ONNX graph declares about its inputs."""

from __future__ import annotations

import re
from collections.abc import Mapping

import onnx

from fusewright.core.dtypes import I64, DType
from fusewright.core.errors import UnsupportedError
from fusewright.frontends.inputs import Input, Size
from fusewright.frontends.onnx.loading import element_type

# What exporters write for a size that has no name. These do not make two sizes equal.
_ANONYMOUS = re.compile(r"|\?|\*|-\d+|None|none|unk|unknown|dynamic")


def constant_names(graph: onnx.GraphProto) -> set[str]:
    """The names of the graph's initializers, dense and sparse."""
    sparse = (tensor.values for tensor in graph.sparse_initializer)
    return {tensor.name for tensor in (*graph.initializer, *sparse)}


def required_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that have no initializer, and so must be fed."""
    constants = constant_names(graph)
    return [value for value in graph.input if value.name not in constants]


def input_of(value: onnx.ValueInfoProto) -> Input:
    """An input that declares no shape is read as a scalar."""
    if not value.type.HasField("tensor_type"):
        kind = str(value.type.WhichOneof("value")).removesuffix("_type")
        raise UnsupportedError(
            f"the input {value.name!r} has the type {kind}; only tensors are supported"
        )
    dtype = port_type(value.type.tensor_type.elem_type)
    return Input(value.name, dtype, declared_shape(value) or ())


def overridden(
    graph: onnx.GraphProto, by_name: Mapping[str, int], by_denotation: Mapping[str, int]
) -> dict[str, list[Size]]:
    """The `shapes` option that fixes open sizes by name, or by denotation in lower case."""
    shapes = {}
    for value in required_inputs(graph):
        declared, dims = declared_shape(value) or [], value.type.tensor_type.shape.dim
        sizes = [
            size
            if isinstance(size, int)
            else by_name.get(dim.dim_param, by_denotation.get(dim.denotation.lower(), size))
            for dim, size in zip(dims, declared)
        ]
        if sizes != declared:
            shapes[value.name] = sizes
    return shapes


def port_type(code: int) -> DType:
    return I64 if code == onnx.TensorProto.STRING else element_type(code)


def declared_shape(value: onnx.ValueInfoProto) -> list[Size] | None:
    def size(dim: onnx.TensorShapeProto.Dimension) -> Size:
        if dim.HasField("dim_value"):
            return dim.dim_value if dim.dim_value >= 0 else None
        return None if _ANONYMOUS.fullmatch(dim.dim_param) else dim.dim_param

    tensor = value.type.tensor_type
    return [*map(size, tensor.shape.dim)] if tensor.HasField("shape") else None

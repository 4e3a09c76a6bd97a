"""Reading what an ONNX model says about itself."""

from __future__ import annotations

import onnx

from fusewright.core.metadata import ModelMetadata
from fusewright.frontends.onnx.loading import text_of

# What ONNX Runtime reports for a model that has no version.
_NO_VERSION = (1 << 63) - 1


def _size(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else _name(dim)


def _name(dim: onnx.TensorShapeProto.Dimension) -> str | None:
    return text_of(dim.dim_param) or None


def metadata_of(model: onnx.ModelProto) -> ModelMetadata:
    graph = model.graph
    texts = (model.producer_name, graph.name, graph.doc_string, model.domain, model.doc_string)
    producer, name, graph_description, domain, description = map(text_of, texts)
    return ModelMetadata(
        producer,
        name,
        graph_description,
        domain,
        description,
        model.model_version if model.HasField("model_version") else _NO_VERSION,
        {text_of(entry.key): text_of(entry.value) for entry in model.metadata_props},
        {
            text_of(value.name): tuple(map(_size, value.type.tensor_type.shape.dim))
            for value in (*graph.output, *graph.input)
            if value.type.tensor_type.HasField("shape")
        },
    )

"""Element types that the dialect lacks, and holds in another: strings, and narrow integers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx import TensorProto
from onnx.defs import OpSchema

from fusewright.core.dtypes import I64, Array
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends.onnx import loading, schemas
from fusewright.frontends.onnx.storage import Storage
from fusewright.frontends.onnx.values import Encoded, Value, encoded

# Ops that only move elements, and so give the right result in any encoding.
_MOVERS = {
    *("Identity", "Shape", "Size", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Expand", "Tile", "Concat", "Split", "Slice", "Pad", "Where", "Compress", "Trilu"),
    *("Gather", "GatherElements", "GatherND", "ReverseSequence", "DepthToSpace", "SpaceToDepth"),
    *("If", "Loop", "Scan", "Optional", "OptionalHasElement", "OptionalGetElement"),
    *("SequenceConstruct", "SequenceInsert", "SequenceMap", "SplitToSequence"),
}
_STRING_READERS = {"Equal", "CategoryMapper", "LabelEncoder"}
_NARROW_READERS = {"DequantizeLinear", "GatherBlockQuantized"}


class Vocabulary:
    """The model's string constants. The empty string is 0, so that it pads as numbers do."""

    def __init__(self) -> None:
        self.ids = {"": 0}

    def encode(self, words: Iterable[str]) -> Array:
        return np.array([self.ids.setdefault(word, len(self.ids)) for word in words], I64)

    def constant(self, b: Builder, words: Array, name: str) -> Encoded:
        ids = self.encode(words.flat).reshape(words.shape)
        return encoded(b.constant(ids, name=name), TensorProto.STRING)


def constant(
    b: Builder, tensor: TensorProto, name: str, storage: Storage, vocabulary: Vocabulary
) -> Tensor:
    if (wide := loading.WIDENED.get(tensor.data_type)) is not None:
        array = loading.stored_array(tensor, storage).astype(wide)
        return encoded(b.constant(array, name=name), tensor.data_type)
    array = loading.tensor_array(tensor, storage)
    if tensor.data_type == TensorProto.STRING:
        return vocabulary.constant(b, array, name)
    return b.constant(array, name=name)


def encoded_constant(node: onnx.NodeProto) -> TensorProto | None:
    """The value of a Constant node, if it needs an encoding."""
    for value in node.attribute:
        if value.t.data_type in (TensorProto.STRING, *loading.WIDENED):
            tensor: TensorProto = value.t
            return tensor
        if value.name in ("value_string", "value_strings"):
            is_list = value.name.endswith("s")
            words, shape = (value.strings, [len(value.strings)]) if is_list else ([value.s], [])
            return TensorProto(data_type=TensorProto.STRING, dims=shape, string_data=words)
    return None


def require_readable(node: onnx.NodeProto, inputs: Sequence[Value | None]) -> None:
    for x in inputs:
        if isinstance(x, Encoded):
            readers = _STRING_READERS if x.code == TensorProto.STRING else _NARROW_READERS
            if node.op_type not in readers | _MOVERS:
                name = TensorProto.DataType.Name(x.code)
                raise UnsupportedError(f"it is not supported on the element type {name}")


def pass_on(
    schema: OpSchema, inputs: Sequence[Value | None], results: Sequence[Value | None]
) -> list[Value | None]:
    """A result is encoded as the inputs are that the schema gives the same type."""
    if schema.name not in _MOVERS:
        return list(results)
    codes = {
        formal.type_str: x.code
        for formal, x in zip(schemas.formals(schema.inputs), inputs)
        if isinstance(x, Encoded) and formal.is_homogeneous
    }
    return [
        encoded(x, codes[formal.type_str])
        if isinstance(x, Tensor) and formal.type_str in codes
        else x
        for formal, x in zip(schemas.formals(schema.outputs), results)
    ]

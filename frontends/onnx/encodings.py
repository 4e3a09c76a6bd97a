"""Element types that the dialect lacks, and holds in another: strings, and narrow numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto
from onnx.defs import OpSchema

from fusewright.core.dtypes import I64, Array
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends.onnx import loading, narrow, schemas, tables, text
from fusewright.frontends.onnx.storage import Storage
from fusewright.frontends.onnx.values import Encoded, Text, Value, encoded, is_string

# Ops that only move elements, and so give the right result in any encoding.
_MOVERS = {
    *("Shape", "Size", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Expand", "Tile", "Concat", "Split", "Slice", "Pad", "Where", "Compress", "Trilu"),
    *("Gather", "GatherElements", "GatherND", "ReverseSequence", "DepthToSpace", "SpaceToDepth"),
    *("ArrayFeatureExtractor", "ScatterElements", "ScatterND"),
}
# Ops that take whole values, in whatever form.
_HOLDERS = {"If", "Loop", "Identity", "Optional", "OptionalHasElement", "OptionalGetElement"}
_LISTERS = {"Scan", "SequenceConstruct", "SequenceInsert", "SequenceMap", "SplitToSequence"}
# The ops that need the letters of strings, and those that only tell strings apart.
_SPELLERS = {"StringConcat", "StringSplit", "StringNormalizer", "RegexFullMatch", "Tokenizer"}
_SPELLERS |= {"Cast", "CastLike", "MurmurHash3"}
_STRING_READERS = {"Equal", "CategoryMapper", "LabelEncoder", "OneHotEncoder", "TfIdfVectorizer"}
_NARROW_READERS = {"Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "GatherBlockQuantized"}


class NeedsLettersError(Exception):
    """The model reads the letters of a string that came as an id. Its inputs must spell them."""


class Vocabulary:
    """The model's string constants. The empty string is 0, so that it pads as numbers do."""

    def __init__(self) -> None:
        self.ids = {"": 0}
        # Whether an input gives ids, which may stand for strings that are not here.
        self.is_open = False

    def encode(self, words: Iterable[str]) -> Array:
        return np.array([self.ids.setdefault(word, len(self.ids)) for word in words], I64)

    def constant(self, b: Builder, words: Array, name: str) -> Encoded:
        ids = self.encode(words.flat).reshape(words.shape)
        return encoded(b.constant(ids, name=name), TensorProto.STRING)

    def spelled(self, x: Value) -> Text:
        """Strings with their letters."""
        if isinstance(x, Text):
            return x
        assert isinstance(x, Tensor)
        if (ids := x.array) is not None:
            words = np.array([*self.ids], object)[ids.reshape(-1)]
            letters = text.constant(x.builder, words.tolist())
            return Text(letters.reshape((*x.shape, letters.shape[1])))
        if self.is_open:
            raise NeedsLettersError
        return Text(text.constant(x.builder, [*self.ids]).gather(x, 0))

    def item_of(self, x: Value, keys: Array, items: Array, default: Any) -> Tensor:
        """`tables.item_of`, where the keys may be strings too."""
        if isinstance(x, Text):
            places = text.places_among(x.letters, keys.tolist())
            return tables.entries(np.append(items, np.array(default, items.dtype)), places)
        assert isinstance(x, Tensor)
        keys = self.encode(keys) if is_string(x) else keys
        return tables.item_of(x, keys, items, default, is_dense=is_string(x))


def constant(
    b: Builder, tensor: TensorProto, name: str, storage: Storage, vocabulary: Vocabulary
) -> Tensor:
    if (code := tensor.data_type) in narrow.CODES:
        array = narrow.held(loading.stored_array(tensor, storage), code)
        return encoded(b.constant(array, name=name), code)
    array = loading.tensor_array(tensor, storage)
    if tensor.data_type == TensorProto.STRING:
        return vocabulary.constant(b, array, name)
    return b.constant(array, name=name)


def encoded_constant(node: onnx.NodeProto) -> TensorProto | None:
    """The value of a Constant node, if it needs an encoding."""
    for value in node.attribute:
        if value.t.data_type in (TensorProto.STRING, *narrow.CODES):
            tensor: TensorProto = value.t
            return tensor
        if value.name in ("value_string", "value_strings"):
            is_list = value.name.endswith("s")
            words, shape = (value.strings, [len(value.strings)]) if is_list else ([value.s], [])
            return TensorProto(data_type=TensorProto.STRING, dims=shape, string_data=words)
    return None


def require_readable(node: onnx.NodeProto, inputs: Sequence[Value | None]) -> None:
    combines = any(a.name == "reduction" and a.s != b"none" for a in node.attribute)
    for x in inputs:
        if isinstance(x, Encoded | Text):
            readers = _STRING_READERS | _SPELLERS if is_string(x) else _NARROW_READERS
            if combines or node.op_type not in readers | _MOVERS | _HOLDERS | _LISTERS:
                name = TensorProto.DataType.Name(x.code) if isinstance(x, Encoded) else "STRING"
                raise UnsupportedError(f"it is not supported on the element type {name}")
        if isinstance(x, Text) and node.op_type in _LISTERS:
            raise UnsupportedError("it is not supported on strings whose letters the model reads")


def numbered(
    node: onnx.NodeProto, inputs: Sequence[Value | None], vocabulary: Vocabulary
) -> tuple[Sequence[Value | None], Tensor | None]:
    """For an op that moves spelled strings, its inputs as rows of a table, and that table."""
    if node.op_type not in _MOVERS or not any(isinstance(x, Text) for x in inputs):
        return inputs, None
    spelled = {
        n: vocabulary.spelled(x).letters
        for n, x in enumerate(inputs)
        if x is not None and is_string(x)
    }
    parts, given = text.of_one_width([*map(text.as_rows, spelled.values())]), list(inputs)
    # The first row is the empty string, which pads.
    b, table = parts[0].builder, parts[0].builder.concat(parts, 0).pad((1, 0), (0, 0))
    start = b.constant(1, I64)
    for (place, letters), rows in zip(spelled.items(), parts):
        numbers = b.iota(rows.shape[0]) + start
        given[place] = encoded(numbers.reshape(letters.shape[:-1]), TensorProto.STRING)
        start = start + b.scalar(rows.shape[0])
    return given, table


def pass_on(
    schema: OpSchema,
    inputs: Sequence[Value | None],
    results: Sequence[Value | None],
    table: Tensor | None,
) -> list[Value | None]:
    """A result is encoded as the inputs are that the schema gives the same type.

    `table` is that of `numbered`.
    """
    if schema.name not in _MOVERS:
        return list(results)
    codes = {
        formal.type_str: x.code
        for formal, x in zip(schemas.formals(schema.inputs), inputs)
        if isinstance(x, Encoded) and formal.is_homogeneous
    }

    def typed(x: Tensor, code: int) -> Value:
        return encoded(x, code) if table is None else Text(table.gather(x, 0))

    return [
        typed(x, codes[formal.type_str])
        if isinstance(x, Tensor) and formal.type_str in codes
        else x
        for formal, x in zip(schemas.formals(schema.outputs), results)
    ]

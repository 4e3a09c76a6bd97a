"""CategoryMapper and LabelEncoder, which look each element up in a constant table."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, I64, Array, DType
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx import values
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.scores import ML

_STRING = np.dtype(object)
# By the word in attributes' names: the element type, and the value for a key that is not listed.
_KINDS: dict[str, tuple[DType, Any]] = {
    "string": (_STRING, "_Unused"),
    "int64": (I64, -1),
    "float": (F32, -0.0),
}


def _default(node: OnnxNode, dtype: DType) -> Array:
    kind = "string" if dtype == _STRING else "float" if dtypes.is_float(dtype) else "int64"
    value = node.attr("default_tensor", node.attr(f"default_{kind}", _KINDS[kind][1]))
    return np.array(value, dtype).reshape(1)


def _lookup(node: OnnxNode, keys: Array, items: Array, last_wins: bool) -> Tensor:
    """The item of each of the input's elements. `last_wins` among keys that are listed twice."""
    x, vocabulary = node.value(0), node.scope.vocabulary
    require(len(keys) == len(items), f"it has {len(keys)} keys and {len(items)} values")
    found = _STRING if values.is_string(x) else node[0].dtype
    require(found == keys.dtype, f"expected an input of its keys' type {keys.dtype}, found {found}")
    items, gives_strings = np.append(items, _default(node, items.dtype)), items.dtype == _STRING
    items, step = vocabulary.encode(items) if gives_strings else items, -1 if last_wins else 1
    result = vocabulary.item_of(x, keys[::step], items[:-1][::step], items[-1])
    return values.encoded(result, TensorProto.STRING) if gives_strings else result


def _both_ways(node: OnnxNode, words: list[str], numbers: Array) -> Tensor:
    pair = (np.array(words, _STRING), numbers)
    keys, items = pair if values.is_string(node.value(0)) else pair[::-1]
    return _lookup(node, keys, items, last_wins=True)


@converts("CategoryMapper", domain=ML)
def category_mapper(node: OnnxNode) -> Tensor:
    return _both_ways(node, node.attr("cats_strings"), np.array(node.attr("cats_int64s"), I64))


def _listed(node: OnnxNode, role: str) -> Array:
    """The one attribute that gives the "keys" or the "values"."""
    names = [a.name for a in node.proto.attribute if a.name.startswith(f"{role}_")]
    require(len(names) == 1, f"expected one attribute that gives its {role}, found {names}")
    kind = _KINDS.get(names[0].removeprefix(f"{role}_").removesuffix("s"))
    return np.array(node.attr(names[0]), kind[0] if kind else None).reshape(-1)


@converts("LabelEncoder", domain=ML)
def label_encoder(node: OnnxNode) -> Tensor:
    if node.opset == 1:
        words = node.attr("classes_strings")
        return _both_ways(node, words, np.arange(len(words), dtype=I64))
    return _lookup(node, _listed(node, "keys"), _listed(node, "values"), node.opset >= 4)

"""The ops of `ai.onnx.ml` that take or give maps."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from fusewright.core.dtypes import I64
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.onnx import scores
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.casts import cast_to
from fusewright.frontends.onnx.scores import ML
from fusewright.frontends.onnx.values import Map, Value, flatten, is_string, unflatten


@converts("ZipMap", domain=ML)
def zip_map(node: OnnxNode) -> Value:
    keys, rows = scores.labels_of(node), scores.rows_of(node[0])
    message = f"expected {keys.size} scores in a row, one for each label; found {node[0]}"
    return Map(keys, rows.conform((rows.shape[0], keys.size), message))


def _map(node: OnnxNode) -> Map:
    value = node.value(0)
    assert isinstance(value, Map), "the schema admits only maps"
    return value


def _spread(items: Tensor, places: Tensor, count: int) -> Tensor:
    """Each item at its place along the first axis, and zeros. Those at `count` are left out."""
    zeros = items.builder.full((count + 1, *items.shape[1:]), 0, items.dtype)
    return scatter(zeros, [places], items, "none").narrow(0, 0, count)


def _as_row(like: Value, items: Tensor) -> Value:
    return next(unflatten([like], [items.unsqueeze(0)]))


@converts("DictVectorizer", domain=ML)
def dict_vectorizer(node: OnnxNode) -> Value:
    given, vocabulary = _map(node), node.scope.vocabulary
    kind, dtype = ("string", object) if is_string(given.keys) else ("int64", I64)
    keys, order = np.unique(np.array(node.attr(f"{kind}_vocabulary"), dtype), return_inverse=True)
    places = vocabulary.item_of(given.keys, keys, np.arange(len(keys)), len(keys))
    found = _spread(flatten([given.items])[0], places, len(keys))
    return _as_row(given.items, found.gather(node.b.constant(order, I64), 0))


@converts("CastMap", domain=ML)
def cast_map(node: OnnxNode) -> Value:
    given, kind = _map(node), choice(node, "cast_to", "TO_FLOAT", "TO_FLOAT TO_STRING TO_INT64")
    code = TensorProto.DataType.Value(kind.removeprefix("TO_"))
    items = cast_to(node, given.items, code)
    if choice(node, "map_form", "DENSE", "DENSE SPARSE") == "DENSE":
        return _as_row(items, flatten([items])[0])
    count = node.attr("max_map", 1)
    require(count > 0, f"expected a max_map above 0, found {count}")
    node.b.check_all(given.keys >= 0, "expected keys of zero or more")
    return _as_row(items, _spread(flatten([items])[0], given.keys.minimum(count), count))

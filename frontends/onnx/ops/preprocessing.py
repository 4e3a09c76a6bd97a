"""The ops of `ai.onnx.ml` that scale, fill in, encode and join columns of features."""

from __future__ import annotations

import math

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I32, I64, Array
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx import scores, values
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.scores import ML


def _per_feature(x: Tensor, numbers: Array, name: str) -> Tensor:
    """One number for all features, or one for each. They run along the second axis, if any."""
    require(len(numbers), f"expected one {name} or more")
    require(x.rank, f"expected features, found {x}")
    if len(numbers) > 1:
        message = f"expected {len(numbers)} features, one for each {name}; found {x}"
        x.builder.check_equal(x.shape[min(x.rank - 1, 1)], len(numbers), message)
    return x.builder.constant(numbers, x.dtype).along(min(x.rank - 1, 1), x.rank)


@converts("Scaler", domain=ML)
def scaler(node: OnnxNode) -> Tensor:
    x = node[0] if dtypes.is_float(node[0].dtype) else node[0].to(F32)
    offset, scale = (_per_feature(x, scores.floats(node, n), n) for n in ("offset", "scale"))
    return ((x - offset) * scale).to(F32)


@converts("Imputer", domain=ML)
def imputer(node: OnnxNode) -> Tensor:
    x, kind = node[0], "float" if dtypes.is_float(node[0].dtype) else "int64"
    new = _per_feature(x, np.array(node.attr(f"imputed_value_{kind}s")), "imputed value")
    old = node.attr(f"replaced_value_{kind}", 0)
    return new.where(~x.equals(x) if math.isnan(old) else x.equals(old), x)


@converts("Normalizer", domain=ML)
def normalizer(node: OnnxNode) -> Tensor:
    x, norm = scores.rows_of(node[0]).to(F32), choice(node, "norm", "MAX", "MAX L1 L2")
    if norm == "MAX":
        size = x.where(x.equals(x), -np.inf).reduce("max", [1])
    elif norm == "L1":
        size = x.apply("abs").reduce("add", [1])
    else:
        size = (x * x).reduce("add", [1]).apply("sqrt")
    return x.where(size.equals(0), x / size).reshape(node[0].shape)


@converts("OneHotEncoder", domain=ML)
def one_hot_encoder(node: OnnxNode) -> Tensor:
    is_string = values.is_string(x := node.value(0))
    listed = node.attr("cats_strings" if is_string else "cats_int64s")
    keys, count = np.array(listed, object if is_string else I64)[::-1], len(listed)
    given = x if is_string else node[0].to(I64)
    places = node.scope.vocabulary.item_of(given, keys, np.arange(count, dtype=I32)[::-1], -1)
    hits = places.unsqueeze(-1).equals(node.b.iota(count).to(I32))
    if not node.attr("zeros", 1):
        node.b.check_all(places >= 0, "a category is unknown, and `zeros` is 0")
    return hits.to(F32)


@converts("FeatureVectorizer", domain=ML)
def feature_vectorizer(node: OnnxNode) -> Tensor:
    widths, parts = node.attr("inputdimensions"), []
    require(len(widths) == len(node.all), f"expected {len(node.all)} inputdimensions")
    for x, width in zip(node.all, widths):
        rows, size = (x.shape[0], sym.product(x.shape[1:])) if x.rank > 1 else (1, x.size)
        parts.append(x.to(F32).reshape((rows, size)).pad((0, 0), (0, width - size)))
    return node.b.concat(parts, 1)

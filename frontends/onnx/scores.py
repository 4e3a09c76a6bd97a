"""What the models of `ai.onnx.ml` share: rows of features in, and scores and labels out.

The standard says little about two classes with one score, so that follows ONNX Runtime.
"""

from __future__ import annotations

import math

import numpy as np

from fusewright.core.dtypes import F32, I64, Array
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.reductions import arg_extreme
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.values import typed_like

ML = "ai.onnx.ml"
TRANSFORMS = "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT"
# SOFTMAX_ZERO takes a score for zero up to this size.
_NEARLY_ZERO = 1e-7
# The constant of Winitzki's formula for the inverse of erf, which ONNX Runtime's PROBIT uses.
_WINITZKI = 0.147


def rows_of(x: Tensor) -> Tensor:
    """A vector of features is one row."""
    require(x.rank in (1, 2), f"expected one or two axes, found {x}")
    return x.unsqueeze(0) if x.rank == 1 else x


def floats(node: OnnxNode, name: str) -> Array:
    """A list that may be left out, or be given as a tensor."""
    tensor = node.attr(f"{name}_as_tensor", None)
    return np.array(node.attr(name, []), F32) if tensor is None else np.ravel(tensor)


def matrix(node: OnnxNode, name: str, rows: int) -> Array:
    found = floats(node, name)
    require(rows > 0 and len(found) % rows == 0, f"its {len(found)} {name} are not {rows} rows")
    return found.reshape(rows, -1)


def transform_of(node: OnnxNode) -> str:
    return choice(node, "post_transform", "NONE", TRANSFORMS)


def _probit(p: Tensor) -> Tensor:
    x = 2 * p - 1
    log = ((1 - x) * (1 + x)).apply("log")
    half = 2 / (math.pi * _WINITZKI) + 0.5 * log
    size = (2 * ((half * half - log / _WINITZKI).apply("sqrt") - half)).apply("sqrt")
    return (-size).where(x < 0, size)


def transformed(scores: Tensor, transform: str) -> Tensor:
    """[rows, scores] after a `post_transform`. Only PROBIT changes a lone score."""
    if transform == "PROBIT":
        return _probit(scores)
    if transform == "NONE" or scores.shape[1] == 1:
        return scores
    if transform == "LOGISTIC":
        return scores.apply("sigmoid")
    powers = (scores - scores.reduce("max", [1])).apply("exp")
    if transform == "SOFTMAX_ZERO":
        powers = powers.where(scores.apply("abs") > _NEARLY_ZERO, powers * scores)
    return powers / powers.reduce("add", [1])


def both_classes(score: Tensor, transform: str, is_probability: bool) -> Tensor:
    """[rows, 2] from the second class's score alone."""
    if transform == "PROBIT":
        return _probit(score.builder.concat([1 - score, score], 1))
    if transform == "LOGISTIC":
        return score.builder.concat([-score, score], 1).apply("sigmoid")
    return score.builder.concat([1 - score if is_probability else -score, score], 1)


def labels_of(node: OnnxNode, prefix: str = "classlabels") -> Tensor:
    """The constant of the one attribute that lists strings or integers."""
    if words := node.attr(f"{prefix}_strings", None):
        return node.scope.vocabulary.constant(node.b, np.array(words, object), prefix)
    numbers = node.attr(f"{prefix}_int64s", None) or node.attr(f"{prefix}_ints", None)
    require(numbers, f"expected {prefix}, of strings or of integers")
    return node.b.constant(numbers, I64, prefix)


def label_at(labels: Tensor, places: Tensor) -> Tensor:
    """The label that each row of a column of places names."""
    return typed_like(labels, labels.gather(places.squeeze(1).to(I64), 0))


def best_label(labels: Tensor, scores: Tensor) -> Tensor:
    """The label of each row's largest score. Of equal ones, the first wins."""
    return label_at(labels, arg_extreme(scores, "max", 1))

"""Feature extraction from classical pipelines: thresholds, columns and n-gram counts."""

from __future__ import annotations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I64
from fusewright.core.errors import UnsupportedError
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts

_ML = "ai.onnx.ml"


@converts("Binarizer", domain=_ML)
def binarizer(node: OnnxNode) -> Tensor:
    threshold: float = node.attr("threshold", 0.0)
    return (as_float(node[0]) > threshold).to(node[0].dtype)


@converts("ArrayFeatureExtractor", domain=_ML)
def array_feature_extractor(node: OnnxNode) -> Tensor:
    x = node[0].unsqueeze(0) if node[0].rank == 1 else node[0]
    return x.gather(node[1].reshape((node[1].size,)), -1)


def _occurrences(rows: Tensor, grams: Tensor, step: int) -> Tensor:
    """[rows, grams]: how often each n-gram occurs in each row, with its items `step` apart."""
    length = grams.shape[1]
    starts = sym.maximum(rows.shape[1] - (length - 1) * step, 0)
    windows = rows.reindex((rows.shape[0], starts, 1, length), lambda n, i, _, k: (n, i + k * step))
    return windows.equals(grams).reduce("min", [3]).to(F32).reduce("add", [1]).squeeze(1, 3)


@converts("TfIdfVectorizer")
def tf_idf_vectorizer(node: OnnxNode) -> Tensor:
    x, b, pool = node[0], node.b, node.attr("pool_int64s", None)
    if pool is None or node.attr("pool_strings", None):
        raise UnsupportedError("n-grams of strings are not supported; give it integers")
    require(x.rank in (1, 2), f"expected one or two axes, found {x}")
    rows, counts = (x.unsqueeze(0) if x.rank == 1 else x).to(I64), []
    least, most, skips = map(node.attr, ("min_gram_length", "max_gram_length", "max_skip_count"))
    require(0 < least <= most, f"expected a min_gram_length from 1 to {most}, found {least}")
    require(skips >= 0, f"expected a max_skip_count of zero or more, found {skips}")
    for length, items in enumerate(np.split(pool, node.attr("ngram_counts"))[1:], 1):
        grams = b.constant(items.reshape(-1, length), I64)
        total = b.full((rows.shape[0], grams.shape[0]), 0, F32)
        steps = range(1, 2 + (skips if length > 1 else 0))
        found = (_occurrences(rows, grams, step) for step in steps if least <= length <= most)
        counts.append(sum(found, total))
    mode, places = choice(node, "mode", None, "TF IDF TFIDF"), node.attr("ngram_indexes")
    if len(set(places)) < len(places):
        raise UnsupportedError("n-grams that share a place in ngram_indexes are not supported")
    values = b.concat(counts, 1).conform((rows.shape[0], len(places)))
    if mode != "TF":
        values = values.minimum(1) if mode == "IDF" else values
        values = values * b.constant(node.attr("weights", 1), F32)
    require(min(places) >= 0, f"expected ngram_indexes of zero or more, found {min(places)}")
    zeros = b.full((max(places) + 1, rows.shape[0]), 0, F32)
    result = scatter(zeros, [b.constant(places, I64)], values.transpose((1, 0)), "none")
    return result.squeeze(1) if x.rank == 1 else result.transpose((1, 0))

"""Feature extraction from classical pipelines: thresholds, columns and n-gram counts."""

from __future__ import annotations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I64, Array
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import as_float
from fusewright.frontends.compositions.scatter import scatter
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.scores import ML
from fusewright.frontends.onnx.tables import entries, item_of
from fusewright.frontends.onnx.values import is_string


@converts("Binarizer", domain=ML)
def binarizer(node: OnnxNode) -> Tensor:
    threshold: float = node.attr("threshold", 0.0)
    return (as_float(node[0]) > threshold).to(node[0].dtype)


@converts("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(node: OnnxNode) -> Tensor:
    x = node[0].unsqueeze(0) if node[0].rank == 1 else node[0]
    return x.gather(node[1].reshape((node[1].size,)), -1)


def _gram_numbers(rows: Tensor, grams: Array, step: int, words: int) -> Tensor:
    """[rows, starts]: the n-gram at each place, with its items `step` apart, or -1 for none.

    Items are numbers below `words`, or -1. Each further one is looked up with the number of
    the prefix before it.
    """
    starts = sym.maximum(rows.shape[1] - (grams.shape[1] - 1) * step, 0)
    found, prefixes = rows.builder.full((rows.shape[0], starts), 0, I64), np.zeros(len(grams), I64)
    for place, column in enumerate(grams.T):
        item = rows.narrow(1, place * step, starts)
        keys, prefixes = np.unique(prefixes * words + column, return_inverse=True)
        numbers = np.arange(len(keys)) if place + 1 < grams.shape[1] else np.argsort(prefixes)
        found = item_of((found * words + item).where(item >= 0, -1), keys, numbers, -1)
    return found


@converts("TfIdfVectorizer")
def tf_idf_vectorizer(node: OnnxNode) -> Tensor:
    b, x = node.b, node.value(0) if is_string(node.value(0)) else node[0].to(I64)
    pool = node.attr("pool_strings" if is_string(x) else "pool_int64s")
    words, pool = np.unique(np.array(pool, object if is_string(x) else I64), return_inverse=True)
    items = node.scope.vocabulary.item_of(x, words, np.arange(len(words)), -1)
    require(items.rank in (1, 2), f"expected one or two axes, found {items.rank}")
    rows = items.unsqueeze(0) if items.rank == 1 else items
    least, most, skips = map(node.attr, ("min_gram_length", "max_gram_length", "max_skip_count"))
    require(0 < least <= most, f"expected a min_gram_length from 1 to {most}, found {least}")
    require(skips >= 0, f"expected a max_skip_count of zero or more, found {skips}")
    places = np.array(node.attr("ngram_indexes"), I64)
    require(places.min() >= 0, f"expected ngram_indexes of zero or more, found {places.min()}")
    # The last column counts what is no n-gram.
    width, first = int(places.max()) + 1, 0
    columns = [b.full((rows.shape[0], 0), 0, I64)]
    for length, listed in enumerate(np.split(pool, node.attr("ngram_counts"))[1:], 1):
        grams = listed.reshape(-1, length)
        require(len(np.unique(grams, axis=0)) == len(grams), "its pool has an n-gram twice")
        own, first = places[first : first + len(grams)], first + len(grams)
        require(len(own) == len(grams), "expected one of ngram_indexes for each n-gram")
        if least <= length <= most and len(grams):
            for step in range(1, 2 + (skips if length > 1 else 0)):
                numbers = _gram_numbers(rows, grams, step, len(words))
                columns.append(entries(np.append(own, width), numbers))
    hits, zeros = b.concat(columns, 1), b.full((rows.shape[0], width + 1), 0, F32)
    each = b.iota(rows.shape[0]).unsqueeze(1)
    counts = scatter(zeros, [each, hits], b.full(hits.shape, 1, F32), "add").narrow(1, 0, width)
    if (mode := choice(node, "mode", None, "TF IDF TFIDF")) != "TF":
        weights = np.ones(width, F32)
        weights[places] = node.attr("weights", None) or 1
        counts = (counts.minimum(1) if mode == "IDF" else counts) * b.constant(weights)
    return counts.squeeze(0) if items.rank == 1 else counts

"""The linear models and support vector machines of `ai.onnx.ml`."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64, I32, Array
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.onnx import scores
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.scores import ML

# As in LIBSVM: the least probability of one class against another, the most rounds in which those
# are reconciled, and the error, summed over the classes, at which the rounds end.
_LEAST_PROBABILITY, _MOST_ROUNDS, _TOLERANCE = 1e-7, 100, 0.005


def _rows(node: OnnxNode) -> Tensor:
    return scores.rows_of(node[0]).to(F32)


def _times(x: Tensor, rows: Array) -> Tensor:
    """Each row of `x` times each of `rows`."""
    return x @ x.builder.constant(rows.T.copy(), x.dtype, "coefficients")


def _linear(node: OnnxNode, count: int) -> Tensor:
    total = _times(_rows(node), scores.matrix(node, "coefficients", count))
    intercepts = scores.floats(node, "intercepts")
    require(len(intercepts) in (0, count), f"expected {count} intercepts, found {len(intercepts)}")
    return total + node.b.constant(intercepts) if len(intercepts) else total


@converts("LinearRegressor", domain=ML)
def linear_regressor(node: OnnxNode) -> Tensor:
    return scores.transformed(_linear(node, node.attr("targets", 1)), scores.transform_of(node))


@converts("LinearClassifier", domain=ML)
def linear_classifier(node: OnnxNode) -> list[Tensor]:
    labels = scores.labels_of(node)
    count = len(scores.floats(node, "intercepts")) or sym.estimate(labels.size)
    total = _linear(node, count)
    if (count, labels.size) == (1, 2):
        both = scores.both_classes(total, scores.transform_of(node), is_probability=True)
        return [scores.label_at(labels, total > 0), both]
    require(labels.size == count, f"expected {count} labels, found {labels.size}")
    label = scores.best_label(labels, total)
    return [label, scores.transformed(total, scores.transform_of(node))]


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """Between each row of `x` and each of `y`. A product would lose the digits of small ones."""
    gaps = x.conform((x.shape[0], y.shape[1])).unsqueeze(2) - y.transpose((1, 0))
    return (gaps * gaps).reduce("add", [1]).squeeze(1)


def _kernel(node: OnnxNode, count: int) -> Tensor:
    """[rows, support vectors]."""
    x, vectors = _rows(node), scores.matrix(node, "support_vectors", count)
    kind = choice(node, "kernel_type", "LINEAR", "LINEAR POLY RBF SIGMOID")
    parameters = node.attr("kernel_params", None) or [0.0] * 3
    require(len(parameters) == 3, f"expected three kernel_params, found {parameters}")
    gamma, offset, degree = map(float, parameters)
    if kind == "RBF":
        columns = node.b.constant(vectors.T.copy(), name="support_vectors")
        return (squared_distances(x, columns.transpose((1, 0))) * -gamma).apply("exp")
    if kind == "LINEAR":
        return _times(x, vectors)
    inner = _times(x, vectors) * gamma + offset
    if kind == "SIGMOID":
        return inner.apply("tanh")
    powers = {2.0: lambda: inner * inner, 3.0: lambda: inner * inner * inner}
    return powers[degree]() if degree in powers else inner.apply("pow", degree)


@converts("SVMRegressor", domain=ML)
def svm_regressor(node: OnnxNode) -> Tensor:
    count, rho = node.attr("n_supports", 0), node.attr("rho")
    x = _kernel(node, count) if count else _rows(node)
    total = _times(x, scores.matrix(node, "coefficients", 1)) + float(rho[0])
    return (
        node.b.select(total > 0, node.b.constant(1, F32), -1)
        if node.attr("one_class", 0)
        else total
    )


def _one_against_one(node: OnnxNode, sizes: list[int], pairs: Array) -> Tensor:
    """[rows, pairs]: above 0 where the first class of a pair wins."""
    require(min(sizes) >= 0, f"expected vectors_per_class of zero or more, found {sizes}")
    kernel, owners = _kernel(node, sum(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    given, rho = scores.matrix(node, "coefficients", len(sizes) - 1), scores.floats(node, "rho")
    require(given.shape[1] == len(owners), f"expected coefficients for {len(owners)} vectors")
    require(len(rho) == len(pairs), f"expected {len(pairs)} of rho, found {len(rho)}")
    first, second = pairs.T
    weights = given[second - 1] * (owners == first[:, None])
    weights += given[first] * (owners == second[:, None])
    return (_times(kernel.to(F64), weights) + node.b.constant(rho, F64)).to(F32)


def _coupled(wins: Tensor) -> Tensor:
    """The classes' probabilities, from `wins[row, i, j]`, that of class i against class j.

    It is the second method of Wu, Lin and Weng, "Probability estimates for multi-class
    classification by pairwise coupling". Each row stops at its own round, as in LIBSVM.
    """
    b, (rows, count, _), losses = wins.builder, wins.shape, wins.transpose((0, 2, 1))
    classes, size = b.iota(count), sym.estimate(count)
    q = (
        (losses * losses)
        .reduce("add", [2])
        .where(classes.unsqueeze(1).equals(classes), -losses * wins)
    )

    def residuals(p: Tensor) -> Tensor:
        qp = (q * p.unsqueeze(1)).reduce("add", [2]).squeeze(2)
        return (qp * p).reduce("add", [1]) - qp

    def improved(number: Index, state: list[Tensor]) -> Step:
        own = q.slice((0, number, number), (rows, 1, 1)).squeeze(2)
        change = residuals(state[0]).narrow(1, number, 1) / own
        return Step([(state[0] + change.where(classes.equals(b.scalar(number)), 0)) / (1 + change)])

    def round_(_: Index, state: list[Tensor]) -> Step:
        is_open = residuals(state[0]).apply("abs").reduce("max", [1]) >= _TOLERANCE / size
        (better,), _rows = repeat(b, count, state, improved)
        (goes_on,) = b.indices(is_open.reduce("max", [0]), signed=False)
        return Step([better.where(is_open, state[0])], (), (-goes_on,))

    return repeat(b, _MOST_ROUNDS, [b.full((rows, count), 1 / size, F32)], round_)[0][0]


def _probabilities(node: OnnxNode, margins: Tensor, pairs: Array, count: int) -> Tensor:
    b, (slopes, offsets) = node.b, (scores.floats(node, f"prob_{x}") for x in "ab")
    require(
        len(slopes) == len(offsets) == len(pairs), f"expected {len(pairs)} of prob_a and prob_b"
    )
    first = (-(margins * b.constant(slopes) + b.constant(offsets))).apply("sigmoid")
    first = first.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    places = np.zeros((count, count), I32)
    places[tuple(pairs.T)] = np.arange(len(pairs))
    each = first.gather(b.constant(places + places.T), 1)
    i, j = b.iota(count).unsqueeze(1), b.iota(count)
    return _coupled(each.where(i < j, (1 - each).where(j < i, 0)))


@converts("SVMClassifier", domain=ML)
def svm_classifier(node: OnnxNode) -> list[Tensor]:
    b, labels, sizes = node.b, scores.labels_of(node), node.attr("vectors_per_class", [])
    count = sym.estimate(labels.size)
    if not sum(sizes):
        total = _times(_rows(node), scores.matrix(node, "coefficients", count))
        total = total + float(node.attr("rho")[0])
        label = scores.best_label(labels, total)
        return [label, scores.transformed(total, scores.transform_of(node))]
    require(len(sizes) == count > 1, f"expected {count} vectors_per_class, and two classes or more")
    pairs = np.array([*combinations(range(count), 2)])
    margins = _one_against_one(node, sizes, pairs)
    winners = b.select(margins > 0, *(b.constant(side, I32) for side in pairs.T)).unsqueeze(1)
    votes = winners.equals(b.iota(count).to(I32).unsqueeze(1)).to(I32).reduce("add", [2])
    label = scores.best_label(labels, votes.squeeze(2))
    if node.attr("prob_a", None):
        margins = _probabilities(node, margins, pairs, count)
    elif count == 2:
        transform = scores.transform_of(node)
        return [label, scores.both_classes(margins, transform, transform != "NONE")]
    return [label, scores.transformed(margins, scores.transform_of(node))]

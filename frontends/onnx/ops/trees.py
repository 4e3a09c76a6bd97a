"""The tree ensembles of `ai.onnx.ml`: reading their nodes, and joining their leaves' weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, F64, I64, Array
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx import scores
from fusewright.frontends.onnx.attributes import choice
from fusewright.frontends.onnx.forests import Forest, Mode, Nodes, forest_of
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.scores import ML
from fusewright.frontends.onnx.walks import Leaves, joined_leaves

_AGGREGATES = "AVERAGE SUM MIN MAX"
# For MIN and MAX: the reduction, its ufunc, and the weight of a leaf that has none.
_EXTREMES = {"MIN": ("min", np.minimum, np.inf), "MAX": ("max", np.maximum, -np.inf)}


class _Ensemble(NamedTuple):
    """Each of the `weights` belongs to one of the `leaves`, and counts for one of the `targets`."""

    nodes: Nodes
    roots: Array
    leaves: Array
    targets: Array
    weights: Array


def _integers(node: OnnxNode, name: str, count: int | None = None, optional: bool = False) -> Array:
    found = np.array(node.attr(name, []) if optional else node.attr(name), I64).reshape(-1)
    if optional and not len(found):
        return np.zeros(count or 0, I64)
    require(count in (None, len(found)), f"expected {count} {name}, found {len(found)}")
    return found


def _by_ids(node: OnnxNode, prefix: str) -> _Ensemble:
    """The older ops, in which a node is named by its tree's id and its own."""
    words, values = node.attr("nodes_modes"), scores.floats(node, "nodes_values")
    count, numbers = len(words), {mode.name: mode.value for mode in Mode}
    del numbers["BRANCH_MEMBER"]
    if unknown := set(words) - numbers.keys():
        require(False, f"expected nodes_modes of {', '.join(numbers)}, found {min(unknown)!r}")
    require(len(values) == count, f"expected {count} nodes_values, found {len(values)}")
    trees = _integers(node, "nodes_treeids", count)
    places = {key: n for n, key in enumerate(zip(trees.tolist(), node.attr("nodes_nodeids")))}
    require(len(places) == count > 0, "expected one or more nodes, each with an id of its own")

    def found(trees: Array, name: str) -> Array:
        keys = zip(trees.tolist(), _integers(node, name, len(trees)).tolist())
        return np.array([places.get(key, -1) for key in keys], I64)

    nodes = Nodes(
        np.array([numbers[word] for word in words]),
        _integers(node, "nodes_featureids", count),
        values,
        np.stack([found(trees, f"nodes_{side}nodeids") for side in ("true", "false")], 1),
        _integers(node, "nodes_missing_value_tracks_true", count, optional=True),
    )
    weights = scores.floats(node, f"{prefix}_weights")
    leaves = found(_integers(node, f"{prefix}_treeids", len(weights)), f"{prefix}_nodeids")
    require((leaves >= 0).all(), "a weight belongs to a node that does not exist")
    roots = np.sort(np.unique(trees, return_index=True)[1])
    return _Ensemble(nodes, roots, leaves, _integers(node, f"{prefix}_ids", len(weights)), weights)


def _by_places(node: OnnxNode) -> _Ensemble:
    """TreeEnsemble, which lists its leaves apart. Here they follow the other nodes."""
    splits, weights = (np.ravel(node.attr(name)) for name in ("nodes_splits", "leaf_weights"))
    count, extra = len(splits), len(weights)
    modes, roots = _integers(node, "nodes_modes", count), _integers(node, "tree_roots")
    require(((modes >= 0) & (modes < Mode.LEAF)).all(), "expected nodes_modes from 0 to 6")
    require(((roots >= 0) & (roots < count)).all(), "a tree has a root that does not exist")
    sides = []
    for side in ("true", "false"):
        ids = _integers(node, f"nodes_{side}nodeids", count)
        is_leaf = _integers(node, f"nodes_{side}leafs", count) != 0
        exists = (ids >= 0) & (ids < np.where(is_leaf, extra, count))
        sides.append(np.where(exists, ids + count * is_leaf, -1))
    listed = np.ravel(node.attr("membership_values", [])).astype(F64)
    sets = np.split(listed, np.flatnonzero(np.isnan(listed)) + 1)
    testing = np.flatnonzero(modes == Mode.BRANCH_MEMBER).tolist()
    require(len(testing) <= len(sets), f"expected {len(testing)} sets in membership_values")
    nodes = Nodes(
        np.pad(modes, (0, extra), constant_values=Mode.LEAF),
        np.pad(_integers(node, "nodes_featureids", count), (0, extra)),
        np.pad(splits, (0, extra)),
        np.pad(np.stack(sides, 1), ((0, extra), (0, 0))),
        np.pad(_integers(node, "nodes_missing_value_tracks_true", count, True), (0, extra)),
        {number: members.tolist() for number, members in zip(testing, sets)},
    )
    targets = _integers(node, "leaf_targetids", extra)
    return _Ensemble(nodes, roots, count + np.arange(extra), targets, weights)


def _sole_targets(forest: Forest, ensemble: _Ensemble) -> Array | None:
    """The target of each tree, if none has several, as in boosting."""
    low, high = (np.full(len(forest.children), n) for n in (np.iinfo(I64).max, -1))
    np.minimum.at(low, ensemble.leaves, ensemble.targets)
    np.maximum.at(high, ensemble.leaves, ensemble.targets)
    for _ in range(forest.depth(ensemble.roots)):
        if (low < high).any():
            break
        low, high = low[forest.children].min(1), high[forest.children].max(1)
    return None if (low < high).any() else np.maximum(high[ensemble.roots], 0)


def _grouped(roots: Array, groups: Array, count: int, filler: int) -> Array:
    """[groups, trees]: the roots of each group."""
    sizes = np.bincount(groups, minlength=count)
    table = np.full((count, max(sizes.max(), 1)), filler)
    table[np.arange(table.shape[1]) < sizes[:, None]] = roots[np.argsort(groups, kind="stable")]
    return table


def _totals(x: Tensor, ensemble: _Ensemble, count: int, aggregate: str = "SUM") -> Tensor:
    """[rows, targets]: the weights of the leaves that each row reaches, joined over the trees."""
    b, x, targets = x.builder, scores.rows_of(x), ensemble.targets
    require(count > 0, f"expected one or more targets, found {count}")
    require(((targets >= 0) & (targets < count)).all(), f"expected targets below {count}")
    x = x.widened() if dtypes.is_float(x.dtype) else x.to(F32)
    forest = forest_of(ensemble.nodes, x.dtype).with_leaf()
    kind, join, nothing = _EXTREMES.get(aggregate, ("add", np.add, 0))
    roots, groups = ensemble.roots, _sole_targets(forest, ensemble)
    if groups is not None:
        roots, targets = _grouped(roots, groups, count, len(forest.children) - 1), targets * 0
    table = np.full((count if groups is None else 1, len(forest.children)), nothing, x.dtype)
    join.at(table, (targets, ensemble.leaves), ensemble.weights.astype(x.dtype))
    total = joined_leaves(x, forest, np.atleast_2d(roots), Leaves(table, kind, nothing))
    if aggregate in _EXTREMES:
        return b.select(total.equals(nothing), 0, total)
    return total / len(ensemble.roots) if aggregate == "AVERAGE" else total


@converts("TreeEnsemble", domain=ML)
def tree_ensemble(node: OnnxNode) -> Tensor:
    def word(name: str, default: int, words: str) -> str:
        number, listed = node.attr(name, default), words.split()
        require(0 <= number < len(listed), f"expected {name} below {len(listed)}, found {number}")
        return str(listed[number])

    aggregate = word("aggregate_function", 1, _AGGREGATES)
    total = _totals(node[0], _by_places(node), node.attr("n_targets"), aggregate)
    return scores.transformed(total, word("post_transform", 0, scores.TRANSFORMS)).to(node[0].dtype)


@converts("TreeEnsembleRegressor", domain=ML)
def tree_regressor(node: OnnxNode) -> Tensor:
    count, base = node.attr("n_targets"), scores.floats(node, "base_values")
    aggregate = choice(node, "aggregate_function", "SUM", _AGGREGATES)
    total = _totals(node[0], _by_ids(node, "target"), count, aggregate)
    if len(base):
        require(len(base) == count, f"expected {count} base_values, found {len(base)}")
        total = total + node.b.constant(base, total.dtype)
    return scores.transformed(total, scores.transform_of(node)).to(F32)


@converts("TreeEnsembleClassifier", domain=ML)
def tree_classifier(node: OnnxNode) -> list[Tensor]:
    ensemble, labels = _by_ids(node, "class"), scores.labels_of(node)
    base, transform = scores.floats(node, "base_values"), scores.transform_of(node)
    count = sym.estimate(labels.size)
    if count == 2 and not ensemble.targets.any() and len(base) < 2:
        score = _totals(node[0], ensemble, 1)
        score = score + float(base[0]) if len(base) else score
        is_probability = bool((ensemble.weights >= 0).all())
        label = scores.label_at(labels, score > (0.5 if is_probability else 0))
        return [label, scores.both_classes(score, transform, is_probability).to(F32)]
    total = _totals(node[0], ensemble, count)
    if len(base):
        require(len(base) in (1, count), f"expected {count} base_values, found {len(base)}")
        total = total + node.b.constant(base, total.dtype)
    label = scores.best_label(labels, total)
    return [label, scores.transformed(total, transform).to(F32)]

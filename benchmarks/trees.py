"""Ensembles of decision trees with seeded splits, in the form that XGBoost's exports have."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchmarks.case import Case
from fusewright.measure.net import Net


def _boosted(rows: int, trees: int = 200, depth: int = 6, features: int = 28) -> Case:
    """Full trees. Their batch stays symbolic, as exporters leave it."""
    net, size = Net(), 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    lists: dict[str, Any] = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LT"),
        "nodes_featureids": net.rng.integers(features, size=len(node)),
        "nodes_values": 0.7 * net.random(len(node)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        "nodes_missing_value_tracks_true": net.rng.integers(2, size=len(node)),
        "target_treeids": tree[is_leaf],
        "target_nodeids": node[is_leaf],
        "target_ids": 0 * node[is_leaf],
        "target_weights": 0.1 * net.random(is_leaf.sum()),
    }
    x = net.input((rows, features), ["rows", features])
    attributes = {name: array.tolist() for name, array in lists.items()}
    return Case.of(
        net, net.TreeEnsembleRegressor(x, domain="ai.onnx.ml", n_targets=1, **attributes)
    )


def trees_many_rows() -> Case:
    """200 trees of depth 6, on 10,000 rows."""
    return _boosted(10_000)


def trees_one_row() -> Case:
    """The same trees, on one row."""
    return _boosted(1)


MODELS = (trees_many_rows, trees_one_row)

"""The tree ensembles of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

import fusewright
from fusewright.backends.onnx_export import export
from fusewright.frontends.onnx import walks
from support.graphs import INTERPRETED, ML, Net, assert_agree, run_onnxruntime
from support.lowering import ir_of
from support.values import check

MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
# Few values, so that rows often equal a threshold.
VALUES = np.array([-np.inf, -2, -1, -0.0, 0.1, 1, 2, np.inf], np.float32)


def forest(prefix, trees=5, leaves=9, targets=lambda tree: [0], modes=MODES, chain=False, low=-1):
    """The attributes of random trees, whose nodes' ids are in no order."""
    rng, nodes, weights = np.random.default_rng(leaves), [], []
    for tree in range(trees):
        ids = iter([0, *(1 + rng.permutation(2 * leaves)).tolist()])
        waiting = [(next(ids), leaves if tree else 1 + leaves // 2)]
        for own, count in waiting:
            if count == 1:
                nodes.append((tree, own, "LEAF", 0, 0.0, 0, 0, 0))
                weights += [(tree, own, n, rng.uniform(low, 1)) for n in targets(tree)]
                continue
            first, sides = 1 if chain else int(rng.integers(1, count)), (next(ids), next(ids))
            test = str(rng.choice(modes)), int(rng.integers(4)), float(rng.choice(VALUES))
            if chain:
                test = "BRANCH_LEQ", 0, float(leaves - count - 2)
            nodes.append((tree, own, *test, *sides, int(rng.integers(2))))
            waiting += zip(sides, (first, count - first))
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names += " missing_value_tracks_true"
    lists = {f"nodes_{name}": column for name, column in zip(names.split(), zip(*nodes))}
    columns = zip(("treeids", "nodeids", "ids", "weights"), zip(*weights))
    return lists | {f"{prefix}_{name}": column for name, column in columns} | ML


def rows(count, dtype=np.float32):
    return np.random.default_rng(count).choice([*VALUES, np.nan], (count, 4)).astype(dtype)


def model_of(op_type, dtype=np.float32, **attributes):
    net = Net()
    x = net.input(np.zeros((1, 4), dtype), ["n", 4], "x")
    made = getattr(net, op_type)(x, outputs=1 + op_type.endswith("Classifier"), **attributes)
    return net.model(*([made] if isinstance(made, str) else made))


def test_every_mode_on_ties_infinities_and_nan_for_few_rows_and_for_many():
    model = model_of("TreeEnsembleRegressor", n_targets=1, **forest("target", 12, 90))
    check(model, *({"x": rows(count)} for count in (1, 3, 200)))


def test_both_ways_export_as_plain_ops():
    model = model_of(
        "TreeEnsembleRegressor", n_targets=1, **forest("target", 4, 70, modes=MODES[:2])
    )
    plain = export(ir_of(model, "graph"))
    for feeds in ({"x": rows(1)}, {"x": rows(9)}):
        assert_agree(run_onnxruntime(plain, feeds), run_onnxruntime(model, feeds))


def test_a_chain_is_swept_or_else_walked_in_a_loop(monkeypatch):
    model = model_of("TreeEnsembleRegressor", n_targets=1, **forest("target", 3, 60, chain=True))
    runs = [{"x": np.full((1, 4), value, np.float32)} for value in (-5, 7, 20.5, 99)]
    for is_walked in (False, True):
        if is_walked:
            monkeypatch.setattr(walks, "_PIECES_PER_LONE_STEP", 0)
            monkeypatch.setattr(walks, "_PIECES_PER_STEP", 0)
        ops = {op.name for op in ir_of(model, "graph", shapes={"x": (1, 4)}).walk()}
        assert ("graph.loop" in ops) == is_walked
        check(model, *runs, shapes={"x": (1, 4)}, **INTERPRETED)


def test_a_tree_too_large_to_sweep_is_walked(monkeypatch):
    monkeypatch.delattr(walks, "_sweep")
    model = model_of(
        "TreeEnsembleRegressor", n_targets=1, **forest("target", 2, 3000, modes=MODES[:4])
    )
    check(model, {"x": rows(50)}, **INTERPRETED)


@pytest.mark.parametrize("aggregate", ["AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets", [lambda tree: [tree % 3], lambda tree: [0, 1, 2]])
@pytest.mark.slow
def test_aggregates(aggregate, targets):
    settings = {"n_targets": 3, "aggregate_function": aggregate, "base_values": [1.0, 2.0, 3.0]}
    model = model_of("TreeEnsembleRegressor", **settings, **forest("target", targets=targets))
    check(model, {"x": rows(20)}, **INTERPRETED)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
@pytest.mark.parametrize(
    ("count", "targets", "low", "base"),
    [(3, [0, 1, 2], -1, [0.5, 0.0, -0.5]), (2, [0], -1, [0.25]), (2, [0], 0, []), (2, [1], -1, [])],
)
@pytest.mark.slow
def test_classifiers(transform, count, targets, low, base):
    settings = {
        "classlabels_strings": ["no", "yes", "perhaps"][:count],
        "post_transform": transform,
    }
    settings |= {"base_values": base} if base else {}
    trees = forest("class", 2, targets=lambda _: targets, low=low)
    check(model_of("TreeEnsembleClassifier", **settings, **trees), {"x": rows(30)}, **INTERPRETED)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_inputs_of_other_types(dtype):
    x = np.random.default_rng(0).choice([-2, 0.1, float(np.float32(0.1)), 1, 3], (40, 4))
    model = model_of("TreeEnsembleClassifier", dtype, classlabels_int64s=[4, 2], **forest("class"))
    check(model, {"x": x.astype(dtype)}, **INTERPRETED)


def test_the_sets_of_the_newer_op():
    def tensor(values, dtype=np.float32):
        return numpy_helper.from_array(np.array(values, dtype))

    model = model_of(
        "TreeEnsemble",
        **{"n_targets": 2, "tree_roots": [0, 3], "nodes_featureids": [0, 1, 2, 3]},
        **{"nodes_modes": tensor([6, 6, 0, 3], np.uint8), "nodes_splits": tensor([0, 0, 0.1, 1])},
        **{"nodes_truenodeids": [1, 0, 1, 3], "nodes_trueleafs": [0, 1, 1, 1]},
        **{"nodes_falsenodeids": [2, 4, 2, 4], "nodes_falseleafs": [0, 1, 1, 1]},
        **{"leaf_targetids": [0, 1, 0, 1, 1], "leaf_weights": tensor([1, 2, 4, 8, 16])},
        membership_values=tensor([-2, 1, 2, np.nan, 0, 0.1, np.nan]),
        nodes_missing_value_tracks_true=[0, 1, 0, 1],
        **ML,
    )
    model.opset_import[-1].version = 5
    check(model, {"x": rows(300)}, **INTERPRETED)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes_truenodeids": [7, 0, 0]}, "child that does not exist"),
        ({"nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"]}, "cycle"),
        ({"nodes_modes": ["BRANCH_NEAR", "LEAF", "LEAF"]}, "BRANCH_NEAR"),
        ({"nodes_featureids": [4, 0, 0]}, "5 features or more"),
        ({"nodes_values": [0.0]}, "3 nodes_values"),
        ({"target_ids": [0, 1]}, "targets below 1"),
    ],
)
def test_a_malformed_tree_is_named(change, cause):
    attributes = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_values": [0.0] * 3}
    attributes |= {"nodes_modes": ["BRANCH_LT", "LEAF", "LEAF"], "nodes_featureids": [0] * 3}
    attributes |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 2, 0]}
    attributes |= {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0]}
    attributes |= {"target_weights": [1.0, 2.0], "n_targets": 1} | ML
    with pytest.raises(fusewright.Error, match=f"TreeEnsembleRegressor.*{cause}"):
        fusewright.compile(model_of("TreeEnsembleRegressor", **attributes | change))

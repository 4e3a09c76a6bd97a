"""The examples that write kernels, or group them."""

import numpy as np
import pytest

import fusewright
from fusewright import ir
from fusewright import plugin as fw
from fusewright.core import target as targets
from support.graphs import Net, assert_agree, run_onnxruntime
from support.manual.blocks import ROOT
from support.shipping import only

EXAMPLES = ROOT / "examples" / "plugins"


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_flash_attention(backend):
    net = Net()
    names = [net.input((2, 1, 8), [2, n, 8]) for n in ("queries", "keys", "keys")]
    source = net.model(net.FlashAttention(*names, domain="com.example"))
    model = fusewright.compile(source, plugins=[EXAMPLES / "flash.py"], backend=backend)
    for queries, keys in [(1, 1), (50, 301)]:
        q, k, v = (net.random(2, n, 8) * 3 for n in (queries, keys, keys))
        scores = q.astype(float) @ k.transpose(0, 2, 1) / 8**0.5
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        expected = powers / powers.sum(-1, keepdims=True) @ v
        np.testing.assert_allclose(
            only(model.run(dict(zip(names, (q, k, v))))), expected, atol=1e-4
        )


def test_a_sparse_product_with_empty_rows():
    net = Net()
    weights = np.where(net.rng.random((30, 50)) < 0.1, net.random(30, 50), 0)
    weights[[0, 7, 29]] = 0
    y = net.MatMul(weights, net.input((50, 45), [50, "n"]))
    assert net.check(y, plugins=[EXAMPLES / "csr.py"]).report.passes["use-csr"].applied == 1


@pytest.mark.parametrize(
    ("starts", "column"), [([0, 1], 4), ([0, 3], 0), ([2, 3], 0), ([-1, 1], 0)]
)
def test_a_sparse_matrix_that_points_outside_fails_the_run(starts, column):
    text = """func.func @main(%s: !graph.tensor<i32[2]>, %c: !graph.tensor<i32[1]>,
        %v: !graph.tensor<f32[1]>, %x: !graph.tensor<f32[4, 3]>) -> !graph.tensor<f32[1, 3]> {
      %y = csr.product %s, %c, %v, %x : f32[1, 3]
      func.return %y : !graph.tensor<f32[1, 3]>
    }"""
    plugins = [EXAMPLES / "csr.py"]
    model = fusewright.compile(text.encode(), plugins=plugins)
    with pytest.raises(fusewright.Error, match="an index is outside"):
        model.run({"s": starts, "c": [column], "v": [1], "x": np.ones((4, 3), np.float32)})


@pytest.mark.skipif(
    targets.missing_features(targets.TARGETS["x86-64-v3"]) != [], reason="it is AVX2"
)
def test_every_product_takes_the_tile_of_intrinsics():
    net = Net()
    image = net.Conv(net.input((1, 5, 9, 9)), net.weight(21, 5, 3, 3), strides=[2, 2])
    source = net.model(image, net.MatMul(net.input((37, 400), ["n", 400]), net.weight(400, 600)))
    model = fusewright.compile(source, plugins=[EXAMPLES / "intrinsics.py"], target="x86-64-v3")
    assert_agree(model.run(net.feeds), run_onnxruntime(source, net.feeds))
    record = model.report.passes["my-tiles"]
    assert record.matched == record.applied >= 2


def test_the_tile_of_intrinsics_leaves_other_models_and_targets_alone():
    net, options = Net(), {"plugins": [EXAMPLES / "intrinsics.py"], "backends": ["c"]}
    net.check(net.Relu(net.input((9,))), **options)
    net = Net()
    model = net.check(net.MatMul(net.input((9, 20)), (20, 33)), target="generic", **options)
    assert not model.report.passes["my-tiles"].applied


def test_a_merge_is_illegal_if_a_path_returns_through_another_group():
    plugin, answers = fw.Plugin(), []

    @plugin.add_policy
    class Asks(fw.FusionPolicy):
        name = "asks"

        def group(self, graph):
            stage = {x.origin[0].op_type: x for x in graph.stages}
            graph.merge(stage["Exp"], stage["Mul"])
            answers.append(graph.obstacle(stage["Sin"], stage["Add"]))

    net = Net()
    early, a = net.Exp(x := net.input((9,))), net.Sin(x)
    b, detour = net.Add(a, early), net.Tanh(net.Cos(a))
    net.check(b, net.Mul(early, detour), plugins=[plugin], backends=["interpreter"])
    assert answers and all(answers)


def test_grouping_by_post_dominators():
    net = Net()
    x = net.Relu(net.Conv(net.input((1, 8, 9, 9)), net.weight(8, 8, 3, 3), pads=[1] * 4))
    y = net.Softmax(net.Add(net.Conv(x, net.weight(8, 8, 1, 1)), x))
    theirs = net.check(y, plugins=[EXAMPLES / "post_dominators.py"]).report
    assert [[node.op_type for node in group.nodes] for group in theirs.groups][:2] == [
        ["Conv", "Relu"],
        ["Conv", "Add"],
    ]
    assert theirs.kernel_count > net.check(y, backends=["interpreter"]).report.kernel_count


def test_what_an_algorithm_is_told_about_a_merge():
    plugin, answers = fw.Plugin(), []

    @plugin.add_policy
    class Asks(fw.FusionPolicy):
        name = "asks"

        def group(self, graph):
            first, second, third = graph.stages
            answers.extend([graph.obstacle(first, third), graph.obstacle(first, second)])
            answers.append(graph.drawback(first, second))
            graph.merge(first, third)

    module = ir.build(lambda x: (y := x @ x) + x @ y, x=("float32", [8, 8]))
    with pytest.raises(fusewright.Error, match="cannot fuse: other work has to run between"):
        ir.apply(module, "convert-graph-to-fusion,fuse", plugins=plugin)
    assert answers[0] and answers[1] is None and "second operand" in answers[2].reason

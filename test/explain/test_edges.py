"""Each line about an edge or a kernel is true of the model."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

from fusewright.cli.main import main
from fusewright.core.progress import Progress
from fusewright.explaining.analysis import analyse
from fusewright.options import Options
from support.fuzz import explained
from support.graphs import Net, branch_of


def edges(found):
    names = [node["name"] for node in found["nodes"]]
    return {(names[e["from_node"]], names[e["to_node"]]): e for e in found["unfused"]}


def residual():
    """The sum's kernel has an early convolution and late nodes, as ResNet's first block has."""
    net = Net()
    x = net.Relu(net.Conv(net.input((1, 8, 8, 8)), (8, 8, 1, 1)), name="start")
    short = net.Conv(x, (8, 8, 1, 1), strides=[2, 2], name="short")
    wide = net.Conv(x, (8, 8, 3, 3), strides=[2, 2], pads=[1] * 4, name="wide")
    long = net.Conv(wide, (8, 8, 3, 3), pads=[1] * 4, name="long")
    norm = net.BatchNormalization(long, (8,), (8,), (8,), [1.0] * 8, name="norm")
    return net, net.model(net.Relu(net.Add(norm, short, name="sum")))


def test_an_edge_joins_a_node_to_its_reader_and_has_the_one_reason_that_fits(as_json, save):
    found = edges(as_json(save(residual()[1])))
    assert {*found} == {("start", "short"), ("start", "wide"), ("wide", "long"), ("short", "sum")}
    assert found["start", "short"]["reason"] == (
        "does not pay: the reading kernel takes it strided or shifted, so one tile would have to "
        "hold 64 pixels of a convolution"
    )
    assert "kernel's window of 3x3" in found["start", "wide"]["reason"]
    assert {edge["verdict"] for edge in found.values()} == {"unprofitable"}


def test_the_fuzzers_invariants_catch_a_reversed_edge_and_a_lost_one():
    net, model = residual()
    analysis = analyse(model, Options(backend="interpreter"), Progress())
    explained.check_edges(analysis, model, net.feeds)
    first, *rest = analysis.explanation.unfused
    for wrong in ([replace(first, from_node=first.from_node - 1), *rest], rest):
        analysis.explanation.unfused = wrong
        with pytest.raises(AssertionError):
            explained.check_edges(analysis, model, net.feeds)


def test_an_open_size_is_taken_large_enough_for_its_slices(as_json, save):
    net = Net()
    x = net.Exp(net.input((2, 300, 1), dims=(2, "n", 1)), name="exp")
    rest = net.Neg(net.Slice(x, *map(np.array, ([100], [1 << 62], [1]))), name="neg")
    found = as_json(save(net.model(net.CumSum(rest, np.array(1), name="scan"))))
    edge = edges(found)["neg", "scan"]
    assert (found["assumed_size"], edge["bytes"]) == (128, 2 * 28 * 4)
    assert "100" in edge["type"] and edge["verdict"] == "impossible"


def test_a_recomputed_node_is_marked_and_its_edges_are_fused(as_json, explain, save):
    net = Net()
    x = net.Cast(net.input(np.ones((1, 4, 8, 8), np.int8)), to=1, name="cast")
    first = net.Conv(x, (4, 4, 3, 3), pads=[1] * 4, name="first")
    second = net.Conv(first, (4, 4, 3, 3), pads=[1] * 4, name="second")
    found = as_json(model := save(net.model(net.Add(second, x))))
    assert [node["name"] for node in found["nodes"] if node["recomputed"]] == ["cast"]
    assert [*edges(found)] == [("first", "second")]
    assert "cast (Cast), recomputed in 1" in explain(model)


def test_a_node_that_takes_several_kernels_is_not_called_recomputed(as_json, save):
    net = Net()
    found = as_json(save(net.model(net.Softmax(net.input((4, 8))))), "--disable", "fuse")
    (node,) = found["nodes"]
    assert len(node["kernels"]) > 1 and node["recomputed"] is False


def test_an_edge_goes_on_through_nodes_that_are_folded_away(as_json, save):
    net = Net()
    x = net.Conv(net.input((1, 4, 8, 8)), (4, 4, 3, 3), name="first")
    x = net.Cast(net.Identity(x, name="same"), to=1, name="idle")
    found = as_json(save(model := net.model(net.Conv(x, (4, 4, 3, 3), name="second"))))
    edge = edges(found)["first", "second"]
    assert (edge["via"], edge["tensor"]) == ([1, 2], model.graph.node[0].output[0])


def test_each_tensor_that_leaves_a_kernel_has_an_edge(as_json, save):
    net = Net()
    x = net.input((16, 32))
    q, k, v = (net.MatMul(x, (32, 32), name=name) for name in "qkv")
    q, k, v = (net.Transpose(net.Reshape(y, [16, 2, 16]), perm=[1, 0, 2]) for y in (q, k, v))
    scores = net.MatMul(q, net.Transpose(k, perm=[0, 2, 1]))
    found = as_json(save(net.model(net.MatMul(net.Softmax(scores), v))))
    assert len(found["kernels"]) == 2
    assert sorted(e["bytes"] for e in edges(found).values()) == [16 * 32 * 4] * 3


@pytest.mark.parametrize("has_bias", [False, True])
def test_products_that_are_merged_keep_an_edge_each(as_json, save, has_bias):
    net = Net()
    x, widths = net.input((16, 32)), {"q": 64, "k": 32, "v": 32}
    q, k, v = (net.Gemm(x, (32, n), *[(n,)] * has_bias, name=name) for name, n in widths.items())
    scores = net.MatMul(net.Reshape(q, [32, 32], name="heads"), net.Transpose(k, name="keys"))
    found = edges(as_json(save(net.model(net.MatMul(net.Softmax(scores), v, name="mix")))))
    assert {ends: (edge["type"], edge["bytes"]) for ends, edge in found.items()} == {
        ("q", "heads"): ("f32[16, 64]", 4096),
        ("k", "keys"): ("f32[16, 32]", 2048),
        ("v", "mix"): ("f32[16, 32]", 2048),
    }


def test_means_that_share_only_their_divisor_are_each_in_one_kernel(as_json, save):
    net = Net()
    x = net.input((1, 4, 8, 8), dims=(1, 4, "h", "w"))
    for number in range(2):
        x = net.Conv(x, (4, 4, 3, 3), pads=[1] * 4)
        x = net.Mul(x, net.GlobalAveragePool(x, name=f"mean{number}"))
    means = [node for node in as_json(save(net.model(x)))["nodes"] if "mean" in node["name"]]
    assert [(len(node["kernels"]), node["recomputed"]) for node in means] == [(1, False)] * 2


def test_a_reason_has_a_formula_where_the_guess_at_a_size_leaves_nothing(as_json, save):
    net = Net()
    x = net.Conv(net.input((1, 4, 300), dims=(1, 4, "n")), (4, 4, 100), name="long")
    found = edges(as_json(save(net.model(net.MaxPool(x, kernel_shape=[2], strides=[2], name="p")))))
    reason = found["long", "p"]["reason"]
    assert "window of 2 reaches" in reason and re.search(r"hold .*n - 99.* pixels", reason)


def test_edges_enter_and_leave_branches(as_json, save):
    net = Net()
    x = net.Exp(net.input((4,)), name="outer")

    chosen = net.If(
        net.input(np.array(True)), then_branch=branch_of("Sin", x), else_branch=branch_of("Cos", x)
    )
    found = edges(as_json(save(model := net.model(net.Neg(chosen, name="after")))))
    assert {*found} == {("outer", "sin"), ("outer", "cos"), ("sin", "after"), ("cos", "after")}
    assert found["sin", "after"]["via"] == [1]
    assert all("a branch or a loop" in edge["reason"] for edge in found.values())

    analysis = analyse(model, Options(backend="interpreter"), Progress())
    explained.check_edges(analysis, model, net.feeds)
    listed = analysis.explanation.unfused
    for lost in listed:
        analysis.explanation.unfused = [edge for edge in listed if edge is not lost]
        with pytest.raises(AssertionError, match="is lost"):
            explained.check_edges(analysis, model, net.feeds)


def test_a_kernel_names_the_function_that_its_call_in_the_c_has(as_json, save, tmp_path):
    net = Net()
    x = net.input((1, 1, 32))
    for _ in range(8):
        x = net.MaxPool(x, kernel_shape=[3], pads=[1, 1])
    kernels = as_json(model := save(net.model(x)))["kernels"]
    assert main(["compile", str(model), "--emit", "c", "-o", str(tmp_path / "c")]) == 0
    text = "".join(path.read_text() for path in (tmp_path / "c").glob("*.c"))
    calls = re.findall(r"/\* Kernel (\d+):[^\n]*\n *\{\n *if \((\w+)\(", text)
    assert [(str(k["id"]), *k["functions"]) for k in kernels] == calls
    assert len({name for _, name in calls}) < len(calls) == 8


def test_json_of_the_first_version_is_still_read(as_json, explain, save):
    found = as_json(save(residual()[1]))
    newer = {
        "nodes": ["recomputed"],
        "kernels": ["functions", "operations", "bound", "roofline"],
        "unfused": ["verdict", "tensor", "type", "via"],
    }
    for key, fields in newer.items():
        found[key] = [{k: v for k, v in x.items() if k not in fields} for x in found[key]]
    del found["profile"], found["what_if"]
    assert "start -> wide (kernels 0 -> " in explain(save(json.dumps(found)))


def checked(net, *outputs):
    model = net.model(*outputs)
    analysis = analyse(model, Options(backend="interpreter"), Progress())
    explained.check_edges(analysis, model, net.feeds)
    return model, analysis


def test_an_edge_from_merged_products_has_the_reason_that_fuse_gave():
    net = Net()
    x = net.input((1, 9, 33), ["n", "t", 33])
    q = net.Reshape(net.Add(net.MatMul(x, (33, 96)), (96,)), [0, 0, 3, 32])
    k = net.Reshape(net.MatMul(x, (33, 32)), [0, 0, 1, 32])
    scores = net.MatMul(net.Transpose(q, perm=[0, 2, 1, 3]), net.Transpose(k, perm=[0, 2, 3, 1]))
    _, analysis = checked(net, scores)
    assert {edge.verdict for edge in analysis.explanation.unfused} == {"unprofitable"}


def test_an_edge_out_of_a_branch_that_the_import_decides_goes_by_way_of_the_branch():
    net = Net()
    x, filters = net.input((1, 8, 10, 11)), net.constant(net.random(8, 8, 3, 3))
    convs = [
        helper.make_node("Conv", [x, filters], [f"part{n}"], pads=[n, n, 2 - n, 2 - n])
        for n in (0, 1)
    ]
    nodes = [*convs, helper.make_node("Concat", ["part0", "part1"], ["both"], axis=1)]
    branch = helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info("both")])
    chosen = net.If(np.array(True), then_branch=branch, else_branch=branch)
    _, analysis = checked(net, net.MatMul(chosen, net.input((11, 3))))
    found = analysis.explanation
    assert [[found.nodes[n].op_type for n in x.via] for x in found.unfused] == [
        ["Concat", "If"]
    ] * 2


def test_an_edge_out_of_a_loop_that_the_import_unrolls_goes_by_way_of_the_loop():
    net = Net()
    x, info = net.input((6, 12)), helper.make_empty_tensor_value_info
    nodes = [helper.make_node("Tanh", ["old"], ["new"])]
    ports = [*map(info, ["i", "go", "old"])], [*map(info, ["go", "new"])]
    y = net.Loop(np.array(1), "", x, body=helper.make_graph(nodes, "body", *ports))
    mixed = net.MatMul(net.input((6, 6)), net.MatMul(y, (12, 48)))
    _, analysis = checked(net, net.Add(net.MatMul(mixed, (48, 12)), y))
    found = analysis.explanation
    assert ["Loop"] in [[found.nodes[n].op_type for n in x.via] for x in found.unfused]


def test_a_forced_edge_takes_along_all_that_was_inlined_into_its_producer():
    net = Net()
    x = net.Exp(net.Tanh(net.Sigmoid(net.input((1, 4, 65)))))
    model, analysis = checked(net, net.AveragePool(x, kernel_shape=[3]))
    (crossing,) = analysis.crossings
    forced = analyse(model, replace(analysis.options, merges=(crossing.places,)), Progress())
    assert len(forced.explanation.kernels) == 1

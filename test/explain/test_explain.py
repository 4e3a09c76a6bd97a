import json
import re

import numpy as np
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.compiler import compile_with
from fusewright.options import Options
from support.ascend import as_saved
from support.graphs import Net, assert_agree, branch_of, run_onnxruntime


def varied():
    """A node of each fate."""
    net = Net()
    x = net.input((1, 4, 8, 8))
    w = net.Neg(net.constant((4, 4, 3, 3)), name="weights")
    conv = net.Conv(x, w, pads=[1] * 4, name="conv")
    norm = net.BatchNormalization(conv, (4,), (4,), (4,), [1.0] * 4, name="norm")
    relu = net.Relu(norm, name="")
    net.Exp(relu, name="unused")
    second = net.Conv(net.Identity(relu, name="same"), (4, 4, 3, 3), name="second")
    shaped = net.Reshape(second, net.Shape(second, name="shape"), name="twin")
    scan = net.CumSum(net.Tanh(net.input((2, 3, 4)), name="twin"), np.array(1), name="scan")
    return net.model(shaped, scan)


def chain():
    net = Net()
    x = net.input((16, 32))
    for op_type in ("Exp", "Sin", "Cos", "Tanh"):
        x = getattr(net, op_type)(x, name=op_type.lower())
    return net, net.model(x)


def listing(*groups):
    """Each name is its node's type, in lower case and perhaps with digits."""
    return "\n".join(
        f"Group {number}:\n"
        + "".join(f"  Order: 0, OP Type: {n.rstrip('012').title()}, Name: {n}\n" for n in g.split())
        for number, g in enumerate(groups, 1)
    )


def kernels(found):
    return [" ".join(found["nodes"][n]["name"] for n in k["nodes"]) for k in found["kernels"]]


def test_every_node_and_edge_is_accounted_for_without_a_c_compiler(as_json, save, monkeypatch):
    monkeypatch.setenv("CC", "/no/such/compiler")
    found = as_json(save(varied()))
    assert {node["name"]: node["fate"] for node in found["nodes"]} == {
        **dict.fromkeys(("conv", "norm", "Relu_3", "second", "twin#9", "scan"), "kernel"),
        **{"weights": "folded", "shape": "folded", "unused": "dead"},
        **{"same": "view", "twin#8": "view"},
    }
    assert kernels(found) == ["conv norm Relu_3", "second", "twin#9", "scan"]
    names = [node["name"] for node in found["nodes"]]
    edges = {(names[e["from_node"]], names[e["to_node"]]): e for e in found["unfused"]}
    assert list(edges) == [("Relu_3", "second"), ("twin#9", "scan")]
    assert edges["Relu_3", "second"]["bytes"] == 4 * 8 * 8 * 4
    assert "window of 3x3" in edges["Relu_3", "second"]["reason"]
    assert "CumSum works on whole tensors" in edges["twin#9", "scan"]["reason"]


def test_the_nodes_of_subgraphs_are_accounted_for(as_json, save):
    net = Net()
    net.input((4,))
    chosen = net.If(
        net.input(np.array(True)),
        then_branch=branch_of("Exp", "x0"),
        else_branch=branch_of("Identity", "x0"),
    )
    nodes = {node["op_type"]: node for node in as_json(save(net.model(chosen)))["nodes"]}
    assert nodes.keys() == {"If", "Exp", "Identity"}
    assert nodes["Exp"]["fate"] == "kernel"


def test_traffic_counts_each_tensor_that_is_stored(as_json, save):
    path, tensor = save(chain()[1]), 16 * 32 * 4
    fused, apart = as_json(path), as_json(path, "--disable", "fuse")
    assert (fused["bytes_before"], fused["bytes_after"]) == (8 * tensor, 2 * tensor)
    assert apart["bytes_after"] == 8 * tensor
    assert [edge["reason"] for edge in apart["unfused"]] == ["fuse is disabled"] * 3
    net = Net()
    rows = net.Gather(net.constant((1000, 8)), net.input(np.array([1, 2, 3])))
    assert as_json(save(net.model(rows)))["bytes_after"] == 3 * 8 + 2 * 3 * 8 * 4


def test_text_stories_and_reports_agree(explain, save):
    model = save(varied())
    saved = save(explain(model, "--format", "json"))
    text = explain(saved)
    assert text == explain(model)
    assert "11 nodes in, 4 kernels out" in text
    assert "Dead: no output depends on it\n  unused (Exp)" in text
    story = explain(saved, "--node", "norm")
    assert story.startswith("norm (BatchNormalization): in kernel 0\nReads: conv\nRead by: Relu_3")
    assert "conv_bn_fuse matched conv, norm\n  applied" in story
    assert "the nearest are second" in explain(saved, "--node", "secnod", fails=True)
    result = explain(saved, "--format", "fusion-result")
    (record,) = json.loads(result)
    assert record["graph_fusion"]["conv_bn_fuse"] == {"effect_times": "1", "match_times": "1"}
    assert "conv_eltwiseadd_bn_fuse" not in record["graph_fusion"]
    compared = explain(save(result), "--against", model, "--disable", "conv_bn_fuse")
    assert any(
        line.split()[:1] == ["conv_bn_fuse"] and "only in A" in line
        for line in compared.split("\n")
    )


def test_the_text_counts_in_english_and_lists_only_the_passes_that_matched(explain, save):
    net = Net()
    text = explain(save(net.model(net.Exp(net.Flatten(net.input((2, 3, 4)))))), "--disable", "fuse")
    assert "Nodes: 1 in a kernel, 1 view\n" in text
    assert "conv_bn_fuse" not in text
    assert re.search(r"conv_bn_fuse +1 +1\n", explain(save(varied())))


def test_each_node_has_a_name_of_its_own_however_awkward(explain, save):
    net = Net()
    x = net.input((4,))
    for name in ("add", "add", "add#1", "a#b", " two\nlines ", "-x", "(.*)", " "):
        x = net.Sin(x, name=name)
    saved = save(explain(save(net.model(x)), "--format", "json"))

    def told(name):
        return re.findall(r"^(\S.*) \(Sin\): in kernel", explain(saved, f"--node={name}"), re.M)

    assert told("add") == ["add#0", "add#1#1", "add#1"]
    assert told(" two\nlines ") == [r"two\nlines"]
    for name in ("add#0", "add#1", "add#1#1", "a#b", r"two\nlines", "-x", "(.*)", "Sin_7"):
        assert told(name) == [name]
    assert "the nearest are add#0" in explain(saved, "--node", "a", fails=True)


def shared():
    """Both products compute the transpose again."""
    net = Net()
    x = net.Transpose(net.input((8, 8)))
    first = net.MatMul(x, net.input((8, 8)))
    return net.model(net.Softmax(net.MatMul(x, first)))


def branches():
    """One concatenation is written in place, and the other becomes a grouped convolution."""
    net = Net()
    x = net.input((1, 16, 8, 8))
    arms = [net.Relu(net.Conv(x, (16, 16, k, k), pads=[k // 2] * 4)) for k in (1, 3)]
    halves = net.Split(net.Relu(net.Concat(*arms, axis=1)), outputs=2, axis=1)
    joined = net.Concat(*(net.Conv(half, (8, 16, 3, 3)) for half in halves), axis=1)
    other = net.Conv(net.Concat(*arms[::-1], x, axis=1), (8, 48, 1, 1))
    return net.model(net.Flatten(net.GlobalAveragePool(joined)), other, x)


def recurrent():
    net = Net()
    x = net.Tanh(net.input((5, 2, 4), dims=("steps", 2, 4)))
    states = net.LSTM(x, (1, 12, 4), (1, 12, 3), hidden_size=3)
    return net.model(*net.TopK(net.Neg(states), np.array([2]), outputs=2), net.NonZero(x))


@pytest.mark.parametrize("build", [varied, shared, branches, recurrent])
def test_our_own_listing_has_each_node_once_and_gives_the_same_kernels(
    build, explain, as_json, save
):
    model = save(build())
    ours, text = as_json(model), explain(model, "--format", "groups")
    names = [line.partition("Name: ")[2] for line in text.splitlines() if "Order" in line]
    assert sorted(names) == sorted(node["name"] for node in ours["nodes"])
    assert kernels(as_json(model, "--groups", save(text))) == kernels(ours)


def test_a_listing_decides_the_kernels(as_json, save, tmp_path):
    net, model = chain()
    path = save(model)
    for groups in (["exp sin", "cos tanh"], ["exp", "sin cos", "tanh"]):
        found = as_json(path, "--groups", plan := save(listing(*groups)))
        assert kernels(found) == groups
        assert "listing keeps them apart" in found["unfused"][0]["reason"]
    np.save(x := tmp_path / "x.npy", net.feeds["x0"])
    out = tmp_path / "out.npz"
    assert main(["run", str(path), f"--groups={plan}", f"--input=x0={x}", f"--output={out}"]) == 0
    assert_agree(dict(np.load(out)), run_onnxruntime(model, net.feeds))


def test_groups_that_do_not_pay_still_compute_the_right_values():
    net = Net()
    x, y = net.input((2, 4, 8, 8)), net.input((3, 6, 6))
    outputs = (
        net.Conv(net.Conv(x, (4, 4, 3, 3)), (5, 4, 3, 3)),
        net.MaxPool(net.Conv(x, (8, 4, 3, 3)), kernel_shape=[3, 3]),
        net.MatMul(y, net.MatMul(y, (6, 6))),
    )
    model = net.model(*outputs)
    assert fusewright.compile(model, backend="interpreter").report.kernel_count > 3
    compiled = compile_with(model, Options(groups=((0, 1), (2, 3), (4, 5))))
    assert compiled.report.kernel_count == 3
    assert_agree(compiled.run(net.feeds), run_onnxruntime(model, net.feeds))


def test_nodes_that_a_listing_lacks_stand_alone(as_json, save, caplog):
    assert kernels(as_json(save(chain()[1]), "--groups", save(listing("sin cos")))) == [
        "exp",
        "sin cos",
        "tanh",
    ]
    assert "lacks 2 node(s), such as 'exp'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (listing("exp cos", "sin", "tanh"), "group 1 cannot be one kernel: no edge inside"),
        (listing("exp sin", "sin cos"), "group 2: 'sin' is in group 1 too"),
        (listing("exp sinh"), "no node 'sinh'; the nearest are sin"),
        (listing("exp").replace("Exp", "Log"), "'exp' is a Exp in the model, not a Log"),
        ("null", "not a group listing"),
    ],
    ids=lambda value: value[:24],
)
def test_wrong_listings_are_refused(text, message, explain, save):
    assert message in explain(save(chain()[1]), "--groups", save(text), fails=True)


def test_illegal_groups_are_refused_with_the_reason(explain, save):
    net = Net()
    first = net.Conv(net.input((1, 4, 8, 8)), (4, 4, 3, 3), name="conv1")
    model = save(net.model(net.Conv(first, (4, 4, 3, 3), name="conv2")))
    error = explain(model, "--groups", save(listing("conv1 conv2")), fails=True)
    assert "Conv node 'conv1' does not fuse with Conv node 'conv2', since" in error


def test_a_rewrite_across_groups_is_reported(as_json, save, caplog):
    as_json(save(varied()), "--groups", save(listing("conv")))
    assert "keeps apart, such as 'conv' and 'norm'" in caplog.text


def switch(**sections):
    return json.dumps({"Switch": sections, "Priority": {"UBFusion": {}}}, indent=2)


@pytest.mark.parametrize(
    ("text", "folds", "fuses"),
    [
        (switch(GraphFusion={"conv_bn_fuse": "off"}), False, True),
        (switch(GraphFusion={"ALL": "off"}), False, True),
        (switch(GraphFusion={"conv_bn_fuse": "on", "ALL": "off"}), True, True),
        (switch(UBFusion={"ALL": "off"}), True, False),
        ("conv_bn_fuse:on\nfuse: off  # for now", True, False),
    ],
    ids=range(5),
)
def test_switch_files_turn_passes_off(text, folds, fuses, as_json, save):
    found = as_json(save(varied()), "--switch", save(text))
    matched = {entry["name"] for entry in found["passes"] if entry["matched"]}
    assert ("conv_bn_fuse" in matched, "fuse" in matched) == (folds, fuses)


@pytest.mark.parametrize(
    "text",
    ["One:off\nfuse:off\nTwo:on", switch(UBFusion={"One": "off", "fuse": "off", "Two": "on"})],
    ids=["legacy", "json"],
)
def test_unknown_switches_get_one_warning_however_saved(text, as_json, save, caplog):
    model = save(chain()[1])
    for way, data in as_saved(text).items():
        caplog.clear()
        assert len(as_json(model, "--switch", save(data))["kernels"]) == 4, way
        (warning,) = caplog.messages
        assert warning.endswith("lacks: 'One', 'Two'"), way

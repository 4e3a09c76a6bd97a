"""--fuse and --split, and what --profile adds."""

import numpy as np
import pytest

from fusewright.compiler import compile_with
from fusewright.explaining import measuring
from fusewright.explaining.explanation import KernelEntry
from fusewright.measure.peaks import Peaks
from fusewright.measure.profile import Kernel
from fusewright.measure.work import Work
from fusewright.options import Options
from support.graphs import Net, assert_agree, run_onnxruntime


def layers():
    net = Net()
    x = net.Conv(net.input((2, 4, 8, 8), dims=("n", 4, 8, 8)), (4, 4, 3, 3), name="conv")
    x = net.BatchNormalization(x, (4,), (4,), (4,), [1.0] * 4, name="norm")
    x = net.Conv(net.Relu(x, name="a,b"), (4, 4, 3, 3), name="second")
    x = net.Tanh(net.Identity(x, name="same"), name="tanh")
    return net, net.model(net.CumSum(x, np.array(1), name="scan"))


def kernels(found):
    """Without the scan, which has a kernel of its own and a share in the one before."""
    names = ([found["nodes"][n]["name"] for n in k["nodes"]] for k in found["kernels"][:-1])
    return [" ".join(name for name in own if name != "scan") for own in names]


def test_an_edge_is_fused_or_split_on_request(as_json, save):
    model = save(layers()[1])
    fused = as_json(model, "--fuse", "a,b,second")
    assert kernels(fused) == ["conv norm a,b second tanh"]
    before, after = (fused["what_if"][side] for side in ("before", "after"))
    assert [len(side["changed"]) for side in (before, after)] == [2, 1]
    assert before["bytes"] - after["bytes"] == 2 * 64 * 4 * 6 * 6 * 4
    split = as_json(model, "--split", "second,tanh")
    assert kernels(split) == ["conv norm a,b", "second", "tanh"]
    assert split["unfused"][1]["reason"] == "they are split on request"
    both = as_json(model, "--split", "second,tanh", "--fuse", "conv,second")
    assert kernels(both) == ["conv norm a,b second", "tanh"]


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_forced_edges_compute_the_same(backend):
    net, model = layers()
    compiled = compile_with(model, Options(backend=backend, merges=((2, 3),), splits=((3, 5),)))
    assert [group.nodes[0].name for group in compiled.report.groups] == ["conv", "tanh", "scan"]
    assert_agree(compiled.run(net.feeds), run_onnxruntime(model, net.feeds))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--fuse=tanh,scan", "cannot fuse: CumSum works on whole tensors"),
        ("--fuse=second,conv", "with its producer first"),
        ("--fuse=second,tanh", "share a kernel already"),
        ("--fuse=conv", "takes the names of two nodes"),
        ("--fuse=conv,secnod", "the nearest are second"),
        ("--split=same,tanh", "same is in no kernel"),
        ("--split=conv,second", "in different kernels already"),
        ("--split=conv,norm", "a rewrite made them one op"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(flag, message, explain, save):
    assert message in explain(save(layers()[1]), flag, fails=True)


def test_a_profile_has_the_time_before_and_after(as_json, explain, save, monkeypatch):
    monkeypatch.setattr(measuring, "SECONDS", 0.01)
    monkeypatch.setattr(measuring.peaks, "measure", lambda *_: Peaks(1e11, 1e10))
    model = save(layers()[1])
    saved = save(explain(model, "--profile", "--split=second,tanh", "--format=json"))
    found = as_json(saved)
    assert found["profile"]["seconds"] == sum(kernel["seconds"] for kernel in found["kernels"])
    assert all(found["what_if"][side]["seconds"] > 0 for side in ("before", "after"))
    # Bytes are counted for the inputs that were timed, which have one image.
    assert (found["assumed_size"], found["kernels"][2]["bytes"]) == (None, 2 * 4 * 4 * 4 * 4)
    text = explain(saved)
    assert "What if: --split second,tanh\n  Before: 3 kernels" in text
    assert "% of the memory bandwidth" in text
    assert "need a model" in explain(saved, "--fuse=conv,second", fails=True)


@pytest.mark.parametrize(
    ("size", "bound", "share"), [(10, "arithmetic", 0.25), (300, "memory", 0.75)]
)
def test_the_roofline_is_the_peak_that_binds(size, bound, share):
    kernel = KernelEntry(0, [], size)
    measuring.note(kernel, Kernel((), 4.0, Work(1000, size)), Peaks(1000, 100))
    assert (kernel.bound, kernel.roofline) == (bound, share)


def test_an_edge_beside_a_recomputed_node_keeps_its_own_reason(as_json, save):
    net = Net()
    x = net.Conv(net.input((1, 16, 12, 12)), (32, 16, 3, 3), pads=[1] * 4, name="first")
    x = net.Relu(x, name="relu")
    x = net.Add(net.Conv(x, (32, 32, 1, 1), name="second"), x, name="add")
    x = net.Flatten(net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), axis=2)
    model = save(net.model(net.MatMul(x, net.weight(36, 40))))
    found = as_json(model, "--fuse", "relu,add", "--target", "x86-64-v3")
    reasons = {found["nodes"][x["from_node"]]["name"]: x["reason"] for x in found["unfused"]}
    assert "Winograd" in reasons["relu"] and "window of 2x2" in reasons["second"]

"""A compile holds the weights once, and what it makes owes nothing to the model's file."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import fusewright
from fusewright.core import weights
from fusewright.frontends.onnx import loading
from fusewright.frontends.onnx.storage import Storage
from fusewright.measure.net import Net

MIB = 1 << 20
GROWTH = """
import re, sys, fusewright, fusewright.pipeline, fusewright.frontends.reading
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
fusewright.compile(sys.argv[1]).save(sys.argv[2])
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize("external", [False, True])
def test_the_weights_are_held_once(tmp_path, external):
    """Half are one table that stays as it is, and half are matrices that get packed."""
    net, size = Net(), 320 * MIB
    x = net.Gather(np.full((20480, 2048), 0.1, np.float32), net.input(np.zeros(4, np.int64)))
    for _ in range(10):
        x = net.MatMul(x, np.full((2048, 2048), 0.1, np.float32))
    onnx.save(net.model(x), path := tmp_path / "m.onnx", save_as_external_data=external)
    command = [sys.executable, "-c", GROWTH, path, tmp_path / "m.fwm"]
    growth = int(subprocess.run(command, check=True, capture_output=True).stdout)
    for file in tmp_path.glob("*.*"):
        file.unlink()
    assert size <= growth < size + 120 * MIB


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_a_model_outlives_its_file(tmp_path, backend):
    net = Net()
    x, w = net.random(4096), net.random(4096)
    onnx.save(net.model(net.Add(net.input(x), w)), path := tmp_path / "m.onnx")
    model = fusewright.compile(path, backend=backend)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    np.testing.assert_array_equal(*model.run(net.feeds).values(), x + w)


def _tensors():
    values = np.arange(-4096, 4096).reshape(2, -1)
    yield numpy_helper.from_array(values.astype(np.float16), "raw")
    yield helper.make_tensor("floats", TensorProto.FLOAT, values.shape, values.ravel())
    yield helper.make_tensor("listed", TensorProto.INT64, values.shape, values.ravel())
    yield helper.make_tensor("nibbles", TensorProto.UINT4, [8192], bytes(range(256)) * 16, True)


@pytest.mark.parametrize("tensor", [*_tensors()], ids=lambda tensor: tensor.name)
def test_tensors_stay_in_the_file_wherever_they_are(tmp_path, tensor):
    constant = helper.make_node("Constant", [], ["c"], value=tensor)
    branch = helper.make_graph([constant], "branch", [], [], [tensor])
    choice = helper.make_node("If", ["x"], ["y"], then_branch=branch)
    model = helper.make_model(helper.make_graph([choice], "main", [], [], [tensor]))
    onnx.save(model, path := tmp_path / "m.onnx")
    with path.open("rb") as file:
        storage = Storage(path, file)
        graph = loading.parse(skeleton := storage.skeleton(), "m").graph
        inner = graph.node[0].attribute[0].g
        for found in (graph.initializer[0], inner.initializer[0], inner.node[0].attribute[0].t):
            array = loading.stored_array(found, storage)
            np.testing.assert_array_equal(array, numpy_helper.to_array(tensor), strict=True)
    assert (len(skeleton) < 500) == (tensor.name != "listed")


def test_a_large_tensor_that_is_damaged_is_refused(tmp_path):
    net = Net()
    model = net.model(net.Add(net.input((4096,)), (4096,)))
    data = model.SerializeToString()
    with pytest.raises(fusewright.Error, match="truncated"):
        fusewright.compile(data[: len(data) // 2])
    model.graph.initializer[0].dims[0] += 1
    with pytest.raises(fusewright.Error, match="cannot read the tensor 'c0'"):
        fusewright.compile(model.SerializeToString())


def test_gathering_spares_an_array_that_is_still_in_use(monkeypatch):
    monkeypatch.setattr(weights, "_PIECE", 100)
    arrays = [weights.aligned_empty((250,), np.dtype(np.int32)) for _ in range(2)]
    arrays[0][:], arrays[1][:] = range(250), range(250, 500)
    kept = arrays[0][100:]
    block = weights.gather(arrays).view(np.int32)
    assert block.tolist() == [*range(250), *[0] * 6, *range(250, 500), *[0] * 6]
    assert kept.tolist() == [*range(100, 250)]

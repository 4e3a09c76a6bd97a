"""`fusewright.onnx_backend`, and the runner that sorts its outcomes."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import helper

import fusewright
from fusewright import onnx_backend
from support import conformance
from support.conformance import Outcome
from support.graphs import Net

X = np.array([-1, 2], np.float32)


def one_node(op_type, *operands):
    net = Net()
    return net.model(getattr(net, op_type)(net.input(X), *operands))


def test_inputs_come_as_a_list_a_dict_or_an_array():
    prepared = onnx_backend.prepare(one_node("Relu"), backend="interpreter")
    for inputs in ([X], {"x0": X}, X):
        outputs = prepared.run(inputs)
        assert outputs[0].tolist() == outputs["t0_0"].tolist() == [0, 2]
    with pytest.raises(fusewright.Error, match="expected the 1 inputs"):
        prepared.run([X, X])


def test_one_node_runs_at_the_opset_given():
    node, x = helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 2), np.float32)
    assert onnx_backend.run_node(node, [x], backend="interpreter")[0].max() == 0.5
    assert (
        onnx_backend.run_node(node, [x], backend="interpreter", opset_version=11)[0].max() == 0.25
    )


def test_only_the_cpu_is_a_device():
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA")
    with pytest.raises(fusewright.Error, match="CUDA"):
        onnx_backend.prepare(one_node("Relu"), "CUDA")


@pytest.mark.parametrize(
    ("op_type", "given", "right", "outcome"),
    [
        ("Neg", X, -X, Outcome.PASS),
        ("Neg", X, X, Outcome.WRONG),
        ("Neg", X, -X.astype(np.float64), Outcome.WRONG),
        ("Neg", X[:1], -X, Outcome.CRASH),
        ("Invented", X, X, Outcome.REFUSED),
    ],
)
def test_the_runner_tells_outcomes_apart(op_type, given, right, outcome):
    data = [([given], [right])]
    case = SimpleNamespace(name="case", model=one_node(op_type), data_sets=data, rtol=0, atol=0)
    assert conformance.run(case, "interpreter")[0] == outcome

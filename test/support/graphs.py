"""Small ONNX models, built in a few lines and checked against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

import fusewright
from fusewright.measure import net
from fusewright.runtime import seeds

TOLERANCE = 1e-4
# For a check that needs no C compiler.
INTERPRETED = {"backends": ["interpreter"]}
MICROSOFT, ML = {"domain": "com.microsoft"}, {"domain": "ai.onnx.ml"}


class Net(net.Net):
    def check(self, *outputs, backends=("c", "interpreter"), tolerance=TOLERANCE, **options):
        """Compare each backend with ONNX Runtime. It gives the last compiled model."""
        model = self.model(*outputs)
        expected = run_onnxruntime(model, self.feeds)
        for backend in backends:
            compiled = fusewright.compile(model, backend=backend, **options)
            assert_agree(compiled.run(self.feeds), expected, tolerance)
        return compiled


def draws_of_both_backends(model, feeds):
    """What a model with random ops gives, which must be the same on both from one seed."""
    runs = []
    for backend in ("c", "interpreter"):
        seeds.set_seed(0)
        runs.append(fusewright.compile(model, backend=backend).run(feeds))
    assert_agree(*runs)
    return runs[0]


def onnxruntime_session(model):
    """One with no optimisations. `model` is a ModelProto or a path."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, settings, providers=["CPUExecutionProvider"])


def run_onnxruntime(model, feeds):
    """The outputs by name."""
    session = onnxruntime_session(model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.asarray, session.run(names, feeds))))


def assert_agree(found, expected, tolerance=TOLERANCE):
    """Floats are within `tolerance` of each output's largest magnitude, and the rest is exact."""
    assert list(found) == list(expected)
    for name, wanted in expected.items():
        got = found[name]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


def branch_of(op_type, operand):
    """A subgraph of one node, whose name is its type in lower case."""
    node = onnx.helper.make_node(op_type, [operand], [op_type], op_type.lower())
    result = onnx.helper.make_value_info(op_type, onnx.TypeProto())
    return onnx.helper.make_graph([node], op_type, [], [result])


def two_convolutions(net):
    hidden = net.Relu(net.Conv(net.input((1, 8, 12, 12)), net.weight(16, 8, 3, 3), (16,)))
    return net.Conv(hidden, net.weight(8, 16, 3, 3))

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import fusewright
from support.graphs import Net
from support.shipping import scaler

META = ["producer_name", "graph_name", "graph_description", "domain", "description", "version"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    net = Net()
    x = net.input((3, 4), ["batch", 4], name="x")
    ids = net.input(np.array([1, 2]), [None], name="ids")
    model = net.model(net.Concat(x, x, axis=0), net.Cast(ids, to=TensorProto.DOUBLE), net.Relu(x))
    kinds = [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT]
    for output, kind, shape in zip(model.graph.output, kinds, [["twice", 4], [None], ["batch", 4]]):
        output.CopyFrom(helper.make_tensor_value_info(output.name, kind, shape))
    model.producer_name, model.domain, model.doc_string = "maker", "org.example", "Döc"
    model.graph.doc_string = "About the graph"
    helper.set_model_props(model, {"labels": "cat\ndog"})
    onnx.save(model, path := tmp_path_factory.mktemp("session") / "model.onnx")
    return path


@pytest.fixture(scope="module")
def session(path):
    return fusewright.InferenceSession(path)


def script(ort, source):
    """All that a script written for onnxruntime sees."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = 2, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(source, options, providers=[("CPUExecutionProvider", {})])
    feeds = {"x": np.arange(-4, 4, dtype=np.float32).reshape(2, 4), "ids": [5, 6, 7]}
    names = [output.name for output in session.get_outputs()]
    runs = [session.run(None, feeds), session.run([], feeds, ort.RunOptions())]
    runs.append(session.run(output_names=[names[2], names[0]], input_feed=feeds))
    meta = session.get_modelmeta()
    return {
        "ports": [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()],
        "runs": [(type(run), [(y.dtype, y.tolist()) for y in run]) for run in runs],
        "meta": [getattr(meta, name) for name in (*META, "custom_metadata_map")],
        "providers": (session.get_providers(), session.get_provider_options(), ort.get_device()),
        "threads": session.get_session_options().intra_op_num_threads,
    }


def test_a_script_sees_what_onnx_runtime_shows_it(path, tmp_path):
    expected = script(onnxruntime, str(path))
    fusewright.compile(path).save(saved := tmp_path / "model.fwm")
    for source in (str(path), path.read_bytes(), saved, saved.read_bytes()):
        assert script(fusewright, source) == expected


def test_initializers_can_be_overridden():
    model, feeds = scaler(optional=True)
    seen = []
    for ort in (onnxruntime, fusewright):
        session = ort.InferenceSession(model.SerializeToString())
        ports = session.get_inputs(), session.get_overridable_initializers()
        (y,) = session.run(None, feeds | {"c0": np.full(64, 5, np.float32)})
        seen.append(([[(x.name, x.type, x.shape) for x in part] for part in ports], y.tolist()))
    assert seen[0] == seen[1]


def test_the_thread_count_reaches_the_compile(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 5000
    with pytest.raises(fusewright.Error, match=r"threads must be .* not 5000"):
        fusewright.InferenceSession(path, options)


def test_a_provider_that_is_not_there_gets_a_warning(session):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session.set_providers(["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == fusewright.get_available_providers()


def test_mistakes_are_named(session):
    feeds = {"x": np.ones((1, 4), np.float32), "ids": np.array([1])}
    for arguments, cause in [
        ((["logits"], feeds), "no output 'logits'"),
        (("t0_0", feeds), "must be a list"),
        ((None, {"x": feeds["x"]}), "'ids' is missing"),
        ((None, feeds | {"x": np.ones((1, 4))}), "must be float32"),
        ((None, feeds, fusewright.RunOptions(terminate=True)), "terminate"),
    ]:
        with pytest.raises(fusewright.Error, match=cause):
            session.run(*arguments)

"""The parts of ONNX Runtime's interface that libraries use, each beside the real thing."""

import pickle
import queue
import subprocess
import sys
import threading
import tracemalloc
from textwrap import dedent

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as theirs

import fusewright
from fusewright.session import exceptions
from support.onnx_text import floats, parse

TEXT = """g (float[batch, n] x, int64[1] i) => (float[batch, n] y, float[batch, 1] z) {
    y = Neg(x)
    z = Gather<axis = 1>(x, i)
}"""
MODEL, FEEDS = parse(TEXT).SerializeToString(), {"x": floats(2, 3), "i": np.array([1])}


@pytest.fixture(scope="module")
def session():
    return fusewright.InferenceSession(MODEL)


def python(script, folder):
    (folder / "m.onnx").write_bytes(MODEL)
    command = [sys.executable, "-c", dedent(script)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def bindings(ort, session):
    """All that a script sees of its values and bindings."""
    x, y, seen = floats(2, 3), np.zeros((2, 3), np.float32), []
    value, binding = ort.OrtValue.ortvalue_from_numpy(x), session.io_binding()
    questions = "shape data_type element_type device_name is_tensor has_value tensor_size_in_bytes"
    seen += [getattr(value, name)() for name in questions.split()]
    seen.append(value.data_ptr() == x.ctypes.data)
    binding.bind_ortvalue_input("x", value)
    binding.bind_cpu_input("i", FEEDS["i"])
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for factor in (1, 2):
        value.update_inplace(floats(2, 3) * factor)
        session.run_with_iobinding(binding)
        seen += [y.tolist(), [a.tolist() for a in binding.copy_outputs_to_cpu()]]
    seen.append(binding.get_outputs()[1].data_ptr() == y.ctypes.data)

    binding, made = ort.IOBinding(session), ort.OrtValue.ortvalue_from_shape_and_type([1, 3], 1)
    binding.bind_input("x", "cpu", 0, onnx.TensorProto.FLOAT, [1, 3], x[1:].ctypes.data)
    binding.bind_cpu_input("i", FEEDS["i"])
    binding.bind_ortvalue_output("y", made)
    session.run_with_iobinding(binding, ort.RunOptions())
    seen.append(made.numpy().tolist())
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEEDS.items()}
    seen.append([z.numpy().tolist() for z in session.run_with_ort_values(["z"], values)])
    return [*seen, session.run(["y"], values)[0].tolist(), np.from_dlpack(made).tolist()]


def test_values_and_bindings_behave_as_onnx_runtimes_do(session):
    expected = bindings(onnxruntime, onnxruntime.InferenceSession(MODEL))
    assert bindings(fusewright, session) == expected


def test_a_bound_run_copies_nothing(session):
    x, y = np.ones((1, 1 << 20), np.float32), np.zeros((1, 1 << 20), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("i", FEEDS["i"])
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    tracemalloc.start()
    session.run_with_iobinding(binding)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (y == -1).all() and peak < x.nbytes / 10


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda b: b.bind_cpu_input("w", FEEDS["x"]), "no input 'w'"),
        (lambda b: b.bind_output("w"), "no output 'w'"),
        (lambda b: b.bind_output("y", "cuda"), "'cuda' is not available"),
        (lambda b: b.bind_input("x", "cpu", 0, np.float32, [2, 3], 0), "is null"),
        (lambda b: b.bind_output("y", buffer_ptr=64), "needs an element_type and a shape"),
        (lambda b: None, "no output is bound"),
        (lambda b: b.bind_ortvalue_output("y", fusewright.OrtValue(floats(3, 2))), r"\[3, 2\]"),
    ],
)
def test_a_wrong_binding_is_named(session, mistake, cause):
    binding = session.io_binding()
    for name, array in FEEDS.items():
        binding.bind_cpu_input(name, array)
    with pytest.raises(exceptions.InvalidArgument, match=cause):
        mistake(binding)
        session.run_with_iobinding(binding)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda ort: ort.InferenceSession("absent.onnx"),
        lambda ort: ort.InferenceSession(b"\x08\x08 and no model"),
        lambda ort: ort.InferenceSession(parse(TEXT.replace("Neg", "Negg")).SerializeToString()),
        lambda ort: ort.InferenceSession(MODEL).run(None, {"x": FEEDS["x"]}),
        lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"x": floats(3)}),
        lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"i": np.array([9])}),
        lambda ort: ort.InferenceSession(MODEL).run(["w"], FEEDS),
    ],
)
def test_an_error_is_of_the_class_that_onnx_runtime_raises(mistake, monkeypatch):
    monkeypatch.setitem(fusewright.session.inference.DEFAULT_OPTIONS, "backend", "interpreter")
    with pytest.raises(Exception) as expected:
        mistake(onnxruntime)
    with pytest.raises(exceptions.CLASSES.get(expected.typename, expected.type)) as found:
        mistake(fusewright)
    assert isinstance(pickle.loads(pickle.dumps(found.value)), fusewright.Error)


def test_every_exception_class_has_a_counterpart():
    classes = (x for x in vars(theirs).values() if isinstance(x, type) and issubclass(x, Exception))
    assert {x.__name__ for x in classes} <= exceptions.CLASSES.keys()


def test_run_async_gives_outputs_or_an_error_on_another_thread(session):
    calls = queue.Queue()

    def callback(outputs, data, error):
        calls.put((data, [y.shape for y in outputs], error, threading.current_thread()))

    session.run_async(["z"], FEEDS, callback, "good")
    session.run_async(None, FEEDS | {"i": np.array([9])}, callback, "bad")
    bad, good = sorted(calls.get(timeout=60) for _ in range(2))
    assert good[1:3] == ([(2, 1)], "") and good[3] is not threading.current_thread()
    assert bad[1] == [] and "Gather" in bad[2]


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_terminate_ends_a_run_that_is_under_way(backend):
    text = """g (float[2] x, int64 n) => (float[2] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool c, float[2] t) {
            t = Sin(s) }>
    }"""
    session = fusewright.InferenceSession(parse(text).SerializeToString(), backend=backend)
    options, feeds, errors = fusewright.RunOptions(), {"x": floats(2), "n": 1 << 40}, queue.Queue()
    timer = threading.Timer(0.2, setattr, (options, "terminate", True))
    session.run_async(None, feeds, lambda outputs, data, error: errors.put(error), None, options)
    timer.start()
    with pytest.raises(exceptions.Fail, match="terminate"):
        session.run(None, feeds, options)
    assert "terminate" in errors.get(timeout=60)
    assert session.run(None, feeds | {"n": 0})[0].tolist() == floats(2).tolist()


def test_free_dimensions_can_be_fixed():
    model, seen = parse(TEXT), []
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_FEATURE"
    for ort in (onnxruntime, fusewright):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("batch", 2)
        options.add_free_dimension_override_by_name("absent", 7)
        options.add_free_dimension_override_by_denotation("data_feature", 3)
        session = ort.InferenceSession(model.SerializeToString(), options, backend="interpreter")
        seen.append([x.shape for x in session.get_inputs() + session.get_outputs()])
        with pytest.raises(Exception, match=r"input:? '?x"):
            session.run(None, FEEDS | {"x": floats(5, 3)})
    assert seen[0] == seen[1] == [[2, 3], [1], [2, 3], [2, 1]]


def test_a_session_takes_the_options_of_compile():
    options = {"shapes": {"x": (2, 3)}, "backend": "interpreter", "disabled_optimizers": []}
    assert fusewright.InferenceSession(MODEL, **options).get_outputs()[0].shape == [2, 3]
    with pytest.raises(fusewright.Error, match="unknown precision 'f8'"):
        fusewright.InferenceSession(MODEL, precision="f8")


def test_one_line_replaces_the_package_and_keeps_its_tools(tmp_path):
    script = """
        import importlib.util, fusewright, numpy, onnx
        fusewright.replace_onnxruntime()
        fusewright.replace_onnxruntime(backend="interpreter")
        import onnxruntime as ort
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
        from onnxruntime.quantization import quantize_dynamic
        ort.disable_telemetry_events()
        assert ort.InferenceSession is InferenceSession is fusewright.InferenceSession
        assert importlib.util.find_spec("onnxruntime") and ort.__version__ > "1.2"
        session = ort.InferenceSession("m.onnx")
        session.disable_fallback()
        print(session._model_path, type(session._model._engine).__name__)
        try:
            ort.InferenceSession("absent.onnx")
        except NoSuchFile:
            print("onnxruntime_pybind11" in open("/proc/self/maps").read())
        from fusewright.measure import peers
        feeds = {"x": numpy.ones((1, 1), "f4"), "i": numpy.array([0])}
        print(peers.reference(peers.Job(onnx.load("m.onnx"), feeds))[0])
    """
    printed = python(script, tmp_path)
    assert printed.split() == ["m.onnx", "Interpreter", "False", "onnx.reference"]


def test_a_thread_that_outlives_the_main_one_can_compile(tmp_path):
    script = """
        import os, threading
        os.environ |= {"FUSEWRIGHT_CACHE": "cache", "FUSEWRIGHT_CACHE_SIZE": "100"}
        def late():
            threading.main_thread().join()
            import fusewright
            print(fusewright.compile("m.onnx").run({"x": [[2.0]], "i": [0]})["y"])
        threading.Thread(target=late).start()
    """
    assert python(script, tmp_path) == "[[-2.]]\n"

"""A stream gives what feeding each run's state to the next by hand gives."""

import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.dialects import program
from fusewright.options import Usage
from support.decoders import OWN_MASK, VOCABULARY, ByHand, decoder, decoder_for_c, step_feeds
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of

# They end inside a panel, on the end of a chunk, and past it.
PIECES = (5, 1, 250, 1, 1, 300, 1)


def ids(count, batch=1, seed=0):
    return np.random.default_rng([count, seed]).integers(0, VOCABULARY, (batch, count))


def follow(stream, source, pieces=PIECES, batch=1, tolerance=1e-4, seed=0):
    oracle = ByHand(source, batch)
    for count in pieces:
        found = stream.run(step_feeds(new := ids(count, batch, seed), oracle.length))
        assert_agree(found, oracle.run(new), tolerance)
    return oracle


@pytest.fixture(scope="module")
def fused():
    source = decoder(layers=2)
    return source, fusewright.compile(source, state="auto", shapes=OWN_MASK)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
@pytest.mark.parametrize("style", ["fused", "spelled"])
def test_a_cache_grows_in_place_and_attention_reads_it_there(style, backend):
    source = decoder(style)
    model = fusewright.compile(source, state="auto", shapes=OWN_MASK, backend=backend)
    passes = model.report.passes
    counts = [
        passes[x].applied for x in ("keep-state-in-place", "online-softmax", "merge-products")
    ]
    assert counts == [2, 1, 1]
    assert sum("already" in (x.reason or "") for x in passes["pack-panels"].matches) == 2
    follow(stream := model.stream(), source)
    stream.reset()
    follow(stream, source, (3, 1, 1), batch=2)


@pytest.mark.parametrize("disabled", ["keep-state-in-place", "online-softmax", "fuse"])
def test_a_stream_needs_none_of_the_passes(disabled):
    source, options = decoder(), {"backend": "interpreter", "disable": [disabled]}
    follow(fusewright.compile(source, state="auto", shapes=OWN_MASK, **options).stream(), source)


def test_one_fixed_row_takes_register_tiles_to_a_cache():
    net = Net()
    past = net.input((1, 2, 40, 24), [1, 2, "past", 24], name="past")
    present = net.Concat(past, net.input((1, 2, 1, 24), name="new"), axis=2)
    mixed = net.MatMul(net.input((1, 2, 1, 41), [1, 2, 1, "all"], name="shares"), present)
    source = net.model(mixed, present)
    mixed, present = (output.name for output in source.graph.output)
    program.verify(ir_of(source, "fusion", usage=Usage({"past": present})))
    model = fusewright.compile(source, state={"past": present}, backend="interpreter")
    assert model.report.passes["choose-register-tiles"].applied == 1
    (stream := model.stream()).reset({"past": net.feeds["past"]})
    found = stream.run({name: net.feeds[name] for name in ("new", "shares")})
    assert_agree(found, {mixed: run_onnxruntime(source, net.feeds)[mixed]})


def test_a_window_that_has_left_whole_chunks_behind():
    source = decoder(local_window_size=20)
    follow(fusewright.compile(source, state="auto", shapes=OWN_MASK).stream(), source)


@pytest.mark.parametrize(("precision", "stored"), [("int8", "f16"), ("bf16", "bf16")])
def test_a_lossy_precision_halves_the_cache(precision, stored):
    source = decoder()
    model = fusewright.compile(source, state="auto", shapes=OWN_MASK, precision=precision)
    assert model.report.passes["keep-state-in-place"].matches[0].choice.endswith(f"of {stored}")
    follow(model.stream(), source, tolerance=0.05)


def test_run_and_reset_take_a_state_in_its_usual_layout(fused):
    source, model = fused
    oracle = ByHand(source)
    oracle.run(ids(270))
    feeds = step_feeds(ids(3), 270)
    assert_agree(model.run(feeds | oracle.past), run_onnxruntime(source, feeds | oracle.past))
    (stream := model.stream()).reset(oracle.past)
    assert_agree(stream.run(feeds), oracle.run(ids(3)))


def test_a_failed_run_leaves_the_stream_as_it_was(fused):
    source, model = fused
    oracle = follow(stream := model.stream(), source, (250,))
    for wrong in (
        step_feeds(ids(9) + 50, 250),
        step_feeds(ids(2), 400),
        step_feeds(ids(1, 2), 250),
    ):
        with pytest.raises(fusewright.Error):
            stream.run(wrong)
    assert_agree(stream.run(step_feeds(ids(2), 250)), oracle.run(ids(2)))


def test_streams_run_at_once(fused):
    source, model = fused
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: follow(model.stream(), source, seed=seed), range(3)))


def test_saved_and_pickled_models_have_streams(fused, tmp_path):
    source, model = fused
    model.save(path := tmp_path / "model.fwm")
    again = fusewright.load(path), fusewright.compile(path, backend="interpreter")
    for other in (*again, pickle.loads(pickle.dumps(model))):
        follow(other.stream(), source, (4, 1))


@pytest.mark.parametrize("level", ["graph", "tile", "loop"])
def test_ir_text_has_streams(level, tmp_path):
    text = tmp_path / "model.mlir"
    onnx.save(source := decoder(), path := tmp_path / "model.onnx")
    flags = ["--state", "auto", "--shape", "attention_mask=batch,total", "--emit", level]
    assert main(["compile", str(path), *flags, "-o", str(text)]) == 0
    follow(fusewright.compile(text, backend="interpreter").stream(), source, (4, 1))


def recurrent():
    """A hidden state, a log that grows, and a window of the last three rows."""
    net = Net()
    x = net.input((2, 1, 4), ["batch", "n", 4], "x")
    h = net.input((2, 4), ["rows", 4], "h")
    log, recent = (net.input((2, 1, 4), ["batch", name, 4], name) for name in ("log", "recent"))
    following = net.Tanh(net.Add(net.MatMul(h, (4, 4)), net.ReduceMax(x, axes=[1], keepdims=0)))
    longer, joined = net.Concat(log, x, axis=1), net.Concat(recent, x, axis=1)
    window = net.Slice(joined, *(np.array([n]) for n in (-3, 99, 1)))
    sums = [net.ReduceSum(y, np.array([1]), keepdims=0) for y in (longer, window)]
    state = {"h": following, "log": longer, "recent": window}
    return net.model(net.Sum(following, *sums), *state.values()), state


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_states_start_as_zeros_or_empty(backend):
    source, names = recurrent()
    stream = fusewright.compile(source, state=names, backend=backend).stream()
    assert [port.name for port in stream.inputs] == ["x"]
    for batch in (2, 3):
        empty = np.zeros((batch, 0, 4), np.float32)
        state = {"h": np.zeros((batch, 4), np.float32), "log": empty, "recent": empty}
        for count in (2, 1, 3):
            feeds = {"x": Net(seed=count).random(batch, count, 4)}
            expected = run_onnxruntime(source, feeds | state)
            state = {name: expected.pop(output) for name, output in names.items()}
            assert_agree(stream.run(feeds), expected)
        stream.reset()


def test_mistakes_are_named():
    source, names = recurrent()
    for state, message in [
        ("auto", "the model has none"),
        ({"g": names["h"]}, "names the input 'g'"),
        ({"h": "y"}, "names the output 'y'"),
        ({"h": names["log"]}, "cannot refill"),
        ({"log": names["log"], "recent": names["log"]}, "of its own"),
        (["h"], "state must be"),
    ]:
        with pytest.raises(fusewright.Error, match=message):
            fusewright.compile(source, state=state)
    with pytest.raises(fusewright.Error, match="has no state"):
        fusewright.compile(source, backend="interpreter").stream()
    stream = fusewright.compile(source, state=names, backend="interpreter").stream()
    for action, message in [
        (lambda: stream.run({}), "'x' is missing"),
        (lambda: stream.run({"x": 0, "h": 0}), "keeps 'h' itself"),
        (lambda: stream.run({"x": np.zeros(3, np.float32)}), "must have the shape"),
        (lambda: stream.reset({"x": 0}), "no state 'x'"),
        (lambda: stream.reset({"log": np.zeros(3, np.float32)}), "must have the shape"),
    ]:
        with pytest.raises(fusewright.Error, match=message):
            action()


def test_each_pass_keeps_the_results_of_a_model_with_state(tmp_path, capsys):
    source, names = recurrent()
    onnx.save(source, path := tmp_path / "model.onnx")
    flags = [f"--state={name}={output}" for name, output in names.items()]
    assert main(["run", str(path), *flags, "--verify-each", "--check"]) == 0
    assert "could not" not in capsys.readouterr().err


DRIVER = """
#include "net.h"
#include <stdio.h>
int main(void) {
    static char weights[NET_WEIGHTS_BYTES + 1], arena[NET_ARENA_BYTES(1)];
    FILE *file = fopen("net.weights", "rb");
    if (fread(weights, 1, NET_WEIGHTS_BYTES, file) != NET_WEIGHTS_BYTES) return 1;
    net_context *context = net_init(arena, weights, 1);
    net_stream *stream = net_stream_new();
    float x[24], y[12];
    for (int n = 0; n < 24; n++) x[n] = (float)n / 24;
    for (int step = 0; step < 5; step++) {
        net_sizes sizes = {.n_batch = step == 2 ? 3 : 2, .n_n = 2};
        if (step == 4) net_stream_reset(stream);
        if (net_run(context, stream, &sizes, x, y)) fputs("refused", stderr);
        else fwrite(y, sizeof *y, 8, stdout);
    }
    net_stream_free(stream);
    net_finish(context);
    return 0;
}
"""


def test_a_c_folder_has_streams(tmp_path):
    source, names = recurrent()
    onnx.save(source, path := tmp_path / "net.onnx")
    flags = [f"--state={name}={output}" for name, output in names.items()]
    assert main(["compile", str(path), *flags, "--emit", "c", "-o", str(tmp_path)]) == 0
    for command in (["make", "CFLAGS=-Wall -Wextra -Werror"], ["./main"]):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "main.c").write_text(DRIVER)
    subprocess.run(["make", "-W", "main.c"], cwd=tmp_path, check=True, capture_output=True)
    done = subprocess.run(["./main"], cwd=tmp_path, check=True, capture_output=True)
    stream = fusewright.compile(source, state=names).stream()
    feeds = {"x": np.arange(16, dtype=np.float32).reshape(2, 2, 4) / 24}
    expected = [next(iter(stream.run(feeds).values())) for _ in range(3)]
    assert done.stderr == b"refused"
    found = np.frombuffer(done.stdout, np.float32).reshape(4, 2, 4)
    np.testing.assert_allclose(found, [*expected, expected[0]], rtol=1e-5)


def test_a_decoders_c_has_no_warnings(tmp_path):
    onnx.save(decoder_for_c(), path := tmp_path / "net.onnx")
    assert main(["compile", str(path), "--state=auto", "--emit", "c", "-o", str(tmp_path)]) == 0
    subprocess.run(["make", "CFLAGS=-Wall -Wextra -Werror -O0"], cwd=tmp_path, check=True)


def test_a_growing_state_that_has_the_size_name_of_an_input_starts_empty():
    net = Net()
    x, past = (net.input((3, 2), ["seq", 2], name=name) for name in ("x", "past"))
    present = net.Concat(past, x, axis=0)
    source = net.model(net.ReduceSum(present, np.array([0]), keepdims=0), present)
    model = fusewright.compile(source, state={"past": source.graph.output[1].name})
    assert [port.shape for port in model.inputs] == [("seq", 2), ("seq_so_far", 2)]
    stream = model.stream()
    for rows, total in ((3, 3), (1, 4), (5, 9)):
        (found,) = stream.run({"x": np.ones((rows, 2), np.float32)}).values()
        assert found.tolist() == [total] * 2


def test_a_scale_of_keys_is_not_moved_to_halves_that_it_would_overflow():
    net = Net()
    q = net.input(np.full((1, 16), 1000, np.float16), ["n", 16], name="q")
    new = net.input(np.full((1, 16), 2**-10, np.float16), ["n", 16], name="new")
    past = net.input(np.zeros((0, 16), np.float16), ["p", 16], name="past")
    present = net.Concat(past, new, axis=0)
    source = net.model(net.MatMul(q, net.Mul(net.Transpose(present), np.float16(128))), present)
    stream = fusewright.compile(source, state={"past": source.graph.output[1].name}).stream()
    (found,) = stream.run({name: net.feeds[name] for name in ("q", "new")}).values()
    assert found.tolist() == [[2000]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *(([f"--emit={form}"], "leave out --state") for form in ("onnx", "mlir", "linalg")),
        (["--state=a=b"], "give it alone"),
    ],
)
def test_flags_that_do_not_go_with_a_state(flags, message, tmp_path, capsys):
    onnx.save(decoder(), path := tmp_path / "net.onnx")
    assert main(["compile", str(path), "--state=auto", *flags, "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err


def test_a_state_that_a_great_many_paths_lead_from_compiles():
    """There are 2 ** 40 of them."""
    net = Net()
    past = net.input((3, 4), ["past", 4])
    y = present = net.Concat(past, net.input((1, 4)), axis=0)
    for _ in range(40):
        y = net.Mul(y, net.Sigmoid(y))
    model = fusewright.compile(net.model(present, y), state={past: present}, backend="interpreter")
    assert model.report.passes["keep-state-in-place"].applied == 1

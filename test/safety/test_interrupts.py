"""Signals, and a C compiler that fails, leave no process, file or cache entry behind."""

import os
import select
import signal
import sys
import tempfile
from functools import partial

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.backends.c import library, printer, toolchain
from fusewright.cli.main import main
from fusewright.core import cache
from support import exposed
from support.children import exit_code
from support.graphs import Net
from support.kernel_kinds import long_tiles
from support.onnx_text import parse
from support.shipping import classifier, only, scaler


@pytest.fixture
def compile_with(tmp_path, monkeypatch, capfd):
    """Saves a model over an older file, with a script as CC. It gives the status and stderr.

    Each process of the script holds a pipe open, so the pipe's end shows that all have gone.
    """
    for name in ("temporary", "out"):
        (tmp_path / name).mkdir()
    (out := tmp_path / "out" / "model.fwm").write_text("old")
    onnx.save(scaler()[0], model := tmp_path / "model.onnx")
    os.mkfifo(pipe := tmp_path / "pipe")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(library, "_runtimes", {})
    monkeypatch.setenv("FUSEWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FUSEWRIGHT_CACHE_SIZE", "10")
    monkeypatch.setenv("CC", f"sh {tmp_path / 'cc'}")

    def command():
        # A test runner may have been started with these ignored.
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        sys.exit(main(["compile", str(model), "-o", str(out)]))

    def compile_with(script):
        (tmp_path / "cc").write_text(f"cd {tmp_path}; exec 3>pipe; touch $TMPDIR/litter\n{script}")
        with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            status = exit_code(command)
            assert select.select([reader], [], [], 60)[0] and reader.read() == b""
        assert not os.listdir(tmp_path / "temporary")
        assert not [entry for entry in cache.entries() if entry.path.suffix in (".o", ".fwm")]
        assert (os.listdir(out.parent), out.read_text()) == ([out.name], "old")
        return status, capfd.readouterr().err

    return compile_with


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_ends_the_compiler_and_its_children(compile_with, name):
    script = f"sleep 400 & mkdir first 2>&- && kill -{name} $PPID; wait"
    assert compile_with(script) == (128 + signal.Signals[f"SIG{name}"], "")


def test_a_failing_unit_ends_the_others_and_its_own_children(compile_with):
    script = "sleep 400 2>&- & mkdir first 2>&- || wait; echo 'cc1: error: broken' >&2; exit 1"
    status, message = compile_with(script)
    assert status == 1
    assert "failed: cc1: error: broken" in message and message.count("\n") == 1


def test_objects_that_do_not_link_are_not_cached(compile_with):
    script = 'case "$*" in *-shared*) exit 4;; esac; for last; do :; done; echo half > "$last"'
    status, message = compile_with(script)
    assert status == 1 and "exit status 4" in message


def test_a_compiler_that_writes_nothing(compile_with):
    status, message = compile_with("true")
    assert status == 1 and "model.so" in message and message.count("\n") == 1


def test_a_compiler_that_exports_nothing(monkeypatch, tmp_path):
    monkeypatch.delenv("FUSEWRIGHT_CACHE_SIZE", raising=False)
    monkeypatch.setenv("FUSEWRIGHT_CACHE", str(tmp_path))
    monkeypatch.setattr(toolchain, "FLAGS", [*toolchain.FLAGS, "-O0", "-fvisibility=hidden"])
    with pytest.raises(fusewright.Error, match=r"cannot load the compiled model: .*fw_main"):
        fusewright.compile(scaler()[0], target="generic")
    assert not [*tmp_path.rglob("*.fwm")]


def endless_loop():
    model = parse("""g (int64 trips, float[2] x) => (float[] y) {
        y = Loop(trips, "", x) <body = body (int64 i, bool c, float[2] p) => (bool d, float[] q) {
            d = Identity(c)  q = Neg(p)
        }>
    }""")
    feeds = [{"trips": np.array(trips), "x": np.float32([1, 2])} for trips in (1 << 62, 3)]
    return model, *feeds, [-1, -2]


def long_kernel():
    net = Net()
    a, b = net.input((2, 1), ["n", 1], name="a"), net.input((3,), ["m"], name="b")
    model = net.model(net.ReduceSum(net.Cos(net.Mul(a, b)), np.array([1]), keepdims=0))
    large = {"a": np.zeros((1 << 22, 1), "f"), "b": np.zeros(1 << 14, "f")}
    return model, large, {"a": np.zeros((2, 1), "f"), "b": np.zeros(3, "f")}, [3, 3]


@pytest.mark.parametrize(
    ("case", "threads"), [(endless_loop, 1), (long_kernel, 1), (long_kernel, 2), (long_tiles, 2)]
)
def test_signal_handlers_run_during_a_run_and_may_end_it(case, threads):
    source, endless, short, expected = case()
    model = fusewright.compile(source, threads=threads)

    def interrupt_twice():
        for error in (KeyboardInterrupt, TimeoutError):
            # The first signal's handler returns, and the run goes on until the second.
            signal.signal(signal.SIGVTALRM, partial(handle, [None, error]))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            with pytest.raises(error):
                model.run(endless)
            assert only(model.run(short)).tolist() == expected

    def handle(errors, *_):
        if error := errors.pop(0):
            raise error
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    assert exit_code(interrupt_twice) == 0


ONE_LONG_TILE = {
    "sort": lambda net, x: net.TopK(x, net.Shape(x), outputs=2)[1],
    "scan": lambda net, x: net.CumSum(x, 0),
    "fft": lambda net, x: net.DFT(net.Reshape(x, [1, -1, 1])),
    "compact": lambda net, x: net.NonZero(x),
}


@pytest.mark.parametrize("name", ONE_LONG_TILE)
def test_a_tile_that_may_be_long_asks_whether_to_end(name):
    net = Net()
    assert asks(net.model(ONE_LONG_TILE[name](net, net.input((1,), [1 << 23]))))


def test_short_tiles_do_not_ask():
    assert not asks(classifier(batch=2)[0])


def asks(model):
    return "fw_spend" in printer.print_module(exposed.lowered(model)).text()


def test_a_loop_in_several_strips_takes_each_step_once():
    net = Net()
    x = net.input(np.arange(3_000_001), ["n"])
    found = fusewright.compile(net.model(net.CumSum(x, 0), net.ReduceSum(x))).run(net.feeds)
    sums, total = found.values()
    np.testing.assert_array_equal(sums, np.arange(3_000_001).cumsum())
    assert total == sums[-1]

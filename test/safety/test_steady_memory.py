"""Streams leave nothing behind, and what a large run took goes back."""

import gc
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import fusewright
from fusewright.runtime import upkeep
from support.children import exit_code
from support.decoders import OWN_MASK, decoder, step_feeds
from support.graphs import Net
from support.shipping import only

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
MIB = 1 << 20
LARGE, SMALL = ({"x": np.zeros(count, np.float32)} for count in (12 * MIB, 3))


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def assert_steady(action, count):
    """Without the collector, so that cycles count too."""
    gc.disable()
    try:
        for _ in range(600):
            action()
        before = resident(), sys.getallocatedblocks()
        for _ in range(count):
            action()
        assert resident() < before[0] + 2 * MIB
        assert sys.getallocatedblocks() < before[1] + 4000  # Python keeps some for reuse.
    finally:
        gc.enable()


@pytest.fixture(scope="module")
def counter():
    """It counts its steps in one state, and logs each in another, which grows in place."""
    net = Net()
    x, total = (net.input(np.ones(1, np.float32), name=name) for name in ("x", "total"))
    log = net.Concat(net.input((0,), ["steps"], "log"), following := net.Add(total, x), axis=0)
    source = net.model(net.Gather(log, [-1]), following, log)
    model = fusewright.compile(source, state={"total": following, "log": log})
    assert model.report.passes["keep-state-in-place"].applied == 1
    return model


@pytest.mark.parametrize("count", [5000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_long_stream(counter, count):
    stream, feeds = counter.stream(), {"x": np.ones(1, np.float32)}
    assert_steady(lambda: stream.run(feeds), count)
    assert only(stream.run(feeds)) == 600 + count + 1


def test_streams_that_are_dropped(counter):
    assert_steady(lambda: counter.stream().run({"x": np.ones(1, np.float32)}), 5000)


@pytest.mark.slow
def test_a_decoders_streams_that_are_dropped():
    model = fusewright.compile(decoder(), state="auto", shapes=OWN_MASK)
    assert_steady(lambda: model.stream().run(step_feeds([[1, 2]], 0)), 10_000)


@pytest.fixture(scope="module")
def sums():
    """Both its arena and its output are as large as its input."""
    net = Net()
    return fusewright.compile(net.model(net.Neg(net.CumSum(net.Cos(net.input((3,), "n", "x")), 0))))


@pytest.mark.parametrize("meanwhile", ["nothing", "small runs", "the output is held"])
def test_the_memory_of_a_large_run_is_reused_and_then_goes_back(sums, meanwhile):
    def in_child():
        upkeep.PATIENCE, before = 0.6, resident()
        outputs = sums.run(LARGE)
        if meanwhile != "the output is held":
            del outputs
        assert resident() > before + 90 * MIB
        # The count only bounds a failure. A held output is half of what was taken.
        most = before + (64 if meanwhile == "the output is held" else 16) * MIB
        for _ in range(6000):
            if resident() < most and threading.active_count() == 1:
                break
            for _ in range(100 * (meanwhile == "small runs")):
                sums.run(SMALL)
            time.sleep(0.01)
        assert threading.active_count() == 1
        if meanwhile == "the output is held":
            assert only(outputs)[:3].tolist() == [-1, -2, -3]
            del outputs
        assert resident() < before + 16 * MIB
        assert only(sums.run(LARGE))[12 * MIB - 1] == -12 * MIB

    assert exit_code(in_child) == 0

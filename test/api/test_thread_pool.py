"""The pool's threads start once, sleep between runs, end with the model and survive a fork."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fusewright
from support.children import exit_code
from support.graphs import Net, assert_agree, run_onnxruntime

TASKS = Path("/proc/self/task")
needs_proc = pytest.mark.skipif(not TASKS.exists(), reason="this system has no /proc")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A saved model with work enough to share out, its inputs, and its outputs."""
    net = Net()
    source = net.model(net.Softmax(net.MatMul(net.input((512, 256)), net.weight(256, 256))))
    path = tmp_path_factory.mktemp("pool") / "model.fwm"
    fusewright.compile(source).save(path)
    return path, net.feeds, run_onnxruntime(source, net.feeds)


def threads_started_by(action):
    before = set(TASKS.iterdir())
    action()
    return set(TASKS.iterdir()) - before


def eventually(condition):
    """The wait only bounds a failure; it is no measure of speed."""
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


@needs_proc
def test_workers_start_once_sleep_between_runs_and_end_with_the_model(case):
    path, feeds, expected = case
    models = [fusewright.load(path, threads=3)]
    workers = threads_started_by(lambda: assert_agree(models[0].run(feeds), expected))
    assert len(workers) == 2
    assert not threads_started_by(lambda: models[0].run(feeds))
    assert eventually(lambda: all("S (sleeping)" in (w / "status").read_text() for w in workers))
    models.clear()
    gc.collect()
    assert eventually(lambda: not any(worker.exists() for worker in workers))


@needs_proc
def test_one_thread_starts_no_worker(case):
    model = fusewright.load(case[0], threads=1)
    assert not threads_started_by(lambda: assert_agree(model.run(case[1]), case[2]))


@needs_proc
def test_a_forked_child_gets_workers_of_its_own(case):
    path, feeds, expected = case
    model = fusewright.load(path, threads=2)
    model.run(feeds)

    def in_child():
        assert len(threads_started_by(lambda: assert_agree(model.run(feeds), expected))) == 1

    assert exit_code(in_child) == 0
    assert_agree(model.run(feeds), expected)


def test_overlapping_runs_give_the_same_bits_as_lone_ones(case):
    path, feeds, _ = case
    model = fusewright.load(path, threads=2)
    batches = [{name: x + np.float32(n) for name, x in feeds.items()} for n in range(4)]
    alone = [model.run(batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        for found, expected in zip(pool.map(model.run, batches * 10), alone * 10):
            assert_agree(found, expected, tolerance=0)

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fusewright
from support.children import exit_code
from support.shipping import assert_same_bits, classifier, run_python

MODEL, FEEDS = classifier()
needs_proc = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs /proc")


@pytest.fixture(scope="module")
def model():
    return fusewright.compile(MODEL, threads=2)


def test_eight_threads_get_the_bits_of_a_lone_run(model):
    rng = np.random.default_rng(0)
    feeds = [{"image": rng.standard_normal((n, 3, 10, 10), np.float32)} for n in range(1, 9)]
    alone = [[y.tobytes() for y in model.run(feed).values()] for feed in feeds]

    def differences(feed, expected):
        runs = (model.run(feed) for _ in range(1000))
        return sum([y.tobytes() for y in outputs.values()] != expected for outputs in runs)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(differences, feeds, alone)) == [0] * 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_other_processes_run_a_pickle(model, method):
    expected = model.run(FEEDS)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same_bits(pool.apply_async(model.run, [FEEDS]).get(120), expected)


def test_a_forked_child_runs_the_model_whose_threads_it_lost(model):
    expected = model.run(FEEDS)
    assert exit_code(lambda: assert_same_bits(model.run(FEEDS), expected)) == 0


@needs_proc
def test_runs_and_loads_leave_nothing_behind(model, tmp_path):
    model.save(tmp_path / "model.fwm")
    code = """if True:
        import os, sys, numpy, fusewright
        feeds = {"image": numpy.ones((16, 3, 10, 10), "f")}
        model = fusewright.load(sys.argv[1], threads=2)
        def held():
            resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            libraries = open("/proc/self/maps").read().count("fusewright-")
            assert libraries, "a model's library has another name"
            lists = (os.listdir(f"/proc/self/{name}") for name in ("fd", "task"))
            return numpy.array([resident, libraries, *map(len, lists)])
        def growth(step, count):
            for _ in range(20): step()
            before = held()
            for _ in range(count): step()
            print(*(held() - before))
        growth(lambda: model.run(feeds), 10_000)
        growth(lambda: fusewright.load(sys.argv[1], threads=2).run(feeds), 200)"""
    runs, loads = run_python(code, tmp_path / "model.fwm").splitlines()
    for line in (runs, loads):
        resident, libraries, files, threads = map(int, line.split())
        assert resident < 1 << 20
        assert (libraries, files) == (0, 0)
        assert threads <= 1  # One that was joined may still be listed.

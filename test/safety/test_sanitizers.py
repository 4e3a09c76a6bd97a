"""Generated C and the thread pool under AddressSanitizer, UBSan and ThreadSanitizer."""

import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from fusewright.backends.c import arithmetic, toolchain
from fusewright.cli.main import main
from fusewright.core import symbolic as sym
from fusewright.dialects import loop
from fusewright.dialects.attributes import IndexAttr, IndicesAttr
from fusewright.options import Usage
from support import decoders, exposed, kernel_kinds, sanitized
from support.fuzz.case import Case, _compare
from support.graphs import Net, assert_agree, run_onnxruntime
from support.sanitized import Job, Scenario
from support.shipping import ROOT, classifier, only, run

pytestmark = pytest.mark.slow
# SANITIZED_GRAPHS=500 tries more of the differential tester's graphs.
GRAPHS = int(os.environ.get("SANITIZED_GRAPHS", "16"))
CHECKS = {"asan": "address,undefined,float-cast-overflow", "tsan": "thread"}

DECODING = """
#include "net.h"
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    static _Alignas(64) char weights[NET_WEIGHTS_BYTES + 1], arena[NET_ARENA_BYTES(3)];
    FILE *file = fopen("net.weights", "rb");
    if (fread(weights, 1, NET_WEIGHTS_BYTES, file) != NET_WEIGHTS_BYTES || fclose(file)) return 1;
    net_context *context = net_init(arena, weights, 3);
    net_stream *stream = net_stream_new();
    int64_t counts[] = {5, 1, 260, 1}, ones[300], total = 0;
    for (int n = 0; n < 300; n++) ones[n] = 1;
    for (int step = 0; step < 4; step++) {
        net_sizes sizes = {.n_batch = 1, .n_sequence = counts[step]};
        sizes.n_total = total += counts[step];
        float *logits = malloc(sizeof *logits * counts[step] * VOCABULARY);
        if (net_run(context, stream, &sizes, ones, ones, logits)) return 2;
        printf("%f ", logits[(counts[step] - 1) * VOCABULARY]);
        free(logits);
    }
    net_stream_free(stream);
    net_finish(context);
    return 0;
}
"""


class Sanitizer:
    """Builds made while it lives are instrumented."""

    def __init__(self, name, monkeypatch, folder):
        self.folder = folder
        self.runtime = shutil.which("gcc") and run("gcc", f"-print-file-name=lib{name}.so").strip()
        if not self.runtime or not os.path.isabs(self.runtime):
            pytest.skip(f"needs gcc with lib{name}")
        # Unoptimised, it keeps every access, and builds several times sooner.
        self.flags = ["-O0", f"-fsanitize={CHECKS[name]}", "-fno-sanitize-recover=all"]
        # Python frees little when it exits.
        self.settings = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
        if self._start("-c", "").returncode:
            pytest.skip(f"lib{name} does not start on this system")
        monkeypatch.setenv("CC", "gcc")
        monkeypatch.setattr(toolchain, "FLAGS", toolchain.FLAGS + self.flags)
        # Sanitizers do not look into x86's masked accesses. This also lets any target's loops run.
        monkeypatch.setattr(toolchain, "_target_flags", lambda cc, target: [])

    def _start(self, *arguments):
        environment = os.environ | self.settings | {"LD_PRELOAD": self.runtime}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, ROOT / "test")))
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def complaint(self, *jobs):
        (path := self.folder / "jobs.pickle").write_bytes(pickle.dumps(jobs))
        done = self._start("-m", "support.sanitized", path)
        return f"status {done.returncode}\n{done.stderr}" if done.returncode else ""

    def results(self, jobs):
        """For each job and caller, the outputs of each run."""
        if complaint := self.complaint(*jobs):
            pytest.fail(complaint, pytrace=False)
        return pickle.loads((self.folder / "jobs.pickle").read_bytes())

    def outcome(self, function, source, *arguments, **options):
        built = exposed.build(exposed.lowered(source, **options), expose=False)
        assert bool(built.signature.placed) == ("usage" in options)
        return self.results([Scenario(function, built, arguments)])[0]

    def check(self, cases):
        """Each case is a job and its source model."""
        for (job, source), callers in zip(cases, self.results([job for job, _ in cases])):
            for feeds, *found in zip(job.all_feeds, *callers, strict=True):
                expected = run_onnxruntime(source, feeds)
                for outputs in found:
                    assert_agree(outputs, expected)


@pytest.fixture
def sanitizer(request, monkeypatch, tmp_path):
    return Sanitizer(getattr(request, "param", "asan"), monkeypatch, tmp_path)


both = pytest.mark.parametrize("sanitizer", CHECKS, indirect=True)


def test_every_kind_of_kernel_keeps_inside_each_buffer(sanitizer):
    """With the widest vectors, which test_guard_pages.py cannot run on every CPU."""
    cases = []
    for kind in kernel_kinds.KINDS:
        source, shapes, all_feeds = kernel_kinds.case(kind, [21])
        module = exposed.lowered(source, ["plan-memory"], shapes=shapes, target="x86-64-v4")
        cases.append((Job(kind, exposed.build(module), all_feeds), source))
    sanitizer.check(cases)


def test_random_graphs(sanitizer):
    cases, jobs = [Case.of_seed(seed) for seed in range(GRAPHS)], []
    for seed, case in enumerate(cases):
        module = replace(case, disable=(*case.disable, "plan-memory")).lowered()
        all_feeds = [case.feeds(number) for number in range(len(case.outputs[0].arrays))]
        jobs.append(Job(f"seed {seed}", exposed.build(module), all_feeds))
    for case, (runs,) in zip(cases, sanitizer.results(jobs)):
        for number, found in enumerate(runs):
            for value in case.outputs:
                _compare(found[value.name], value, number, value.name)


@both
def test_callers_share_a_pool_while_the_arena_grows(sanitizer):
    cases = []
    for kind, sizes in [
        ("products", [3, 150, 1, 260]),
        ("reductions", [1, 3000, 17, 9000]),
        ("data_sized", [2, 3000]),
        ("control_flow", [1, 30004, 7, 50003]),
    ]:
        source, _, all_feeds = kernel_kinds.case(kind, sizes)
        built = exposed.build(exposed.lowered(source), expose=False)
        cases.append((Job(kind, built, all_feeds, threads=3, callers=3), source))
    sanitizer.check(cases)


@both
@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_c_folder_with_its_fixed_arena(sanitizer, tmp_path):
    onnx.save(classifier(batch=2)[0], path := tmp_path / "net.onnx")
    flags = ["--emit", "c", "--target", "generic", "-o", str(tmp_path / "net")]
    assert main(["compile", str(path), *flags]) == 0
    run("make", f"CFLAGS={' '.join(sanitizer.flags)}", cwd=tmp_path / "net")
    assert "0.1 0.1" in run("./main", "-t", "3", cwd=tmp_path / "net")


@both
@pytest.mark.parametrize(("style", "precision"), [("fused", "f32"), ("spelled", "bf16")])
def test_streams_whose_caches_grow_in_place(sanitizer, style, precision):
    source = decoders.decoder(style)
    options = {"shapes": decoders.OWN_MASK, "usage": Usage("auto"), "precision": precision}
    oracle, steps, expected = decoders.ByHand(source), [], []
    for count in (5, 1, 250, 1, 30):
        ids = np.arange(count)[None] % decoders.VOCABULARY
        steps.append(decoders.step_feeds(ids, oracle.length))
        expected.append(oracle.run(ids))
    for found in sanitizer.outcome(sanitized.streams, source, steps, 3, **options):
        for outputs, wanted in zip(found, expected, strict=True):
            assert_agree(outputs, wanted, 1e-4 if precision == "f32" else 0.05)


@both
def test_buffers_that_the_caller_binds(sanitizer):
    source, _, all_feeds = kernel_kinds.case("products", [3, 150, 1])
    for found in sanitizer.outcome(sanitized.bound_buffers, source, all_feeds, 2):
        for outputs, feeds in zip(found, all_feeds, strict=True):
            assert_agree(outputs, run_onnxruntime(source, feeds))


@both
def test_memory_goes_back_between_overlapping_runs(sanitizer):
    net = Net()
    source = net.model(net.Gather(net.CumSum(net.input(np.arange(3), ["n"], "x"), 0), [-1]))
    sizes = [3 << 20, *[5] * 200] * 3
    all_feeds = [{"x": np.ones(size, np.int64)} for size in sizes]
    for found in sanitizer.outcome(sanitized.giving_back, source, all_feeds, 2):
        assert [only(outputs).item() for outputs in found] == sizes


@both
def test_an_interrupt_inside_long_tiles(sanitizer):
    source, endless, short, expected = kernel_kinds.long_tiles()
    found = sanitizer.outcome(sanitized.interrupted, source, endless, short)
    assert only(found).tolist() == expected


@both
@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_c_folders_stream(sanitizer, tmp_path):
    source = decoders.decoder_for_c()
    onnx.save(source, path := tmp_path / "net.onnx")
    flags = ["--state=auto", "--emit", "c", "--target", "generic", "-o", str(tmp_path)]
    assert main(["compile", str(path), *flags]) == 0
    (tmp_path / "main.c").write_text(DECODING.replace("VOCABULARY", str(decoders.VOCABULARY)))
    run("make", f"CFLAGS={' '.join(sanitizer.flags)}", cwd=tmp_path)
    oracle = decoders.ByHand(source)
    expected = [oracle.run(np.ones((1, n), np.int64))["logits"][0, -1, 0] for n in (5, 1, 260, 1)]
    found = [*map(float, run("./main", cwd=tmp_path).split())]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def kind_of(alloc):
    if any(around.kind.data == "threads" for around in loop.loops_around(alloc)):
        return "private"
    return "found" if sym.symbols(alloc.size.data) else "shared"


@pytest.mark.parametrize("kind", ["shared", "private", "found"])
def test_a_buffer_that_is_one_element_short_is_seen(sanitizer, kind):
    net = Net()
    x = net.input((3, 21))
    if kind == "private":
        result = net.Softmax(net.Tanh(x))
    else:
        made = net.Cast(net.NonZero(x), to=1) if kind == "found" else x
        result = net.CumSum(net.CumSum(made, 0), 1)
    module = exposed.lowered(net.model(result), ["plan-memory"], target="generic")
    for op in module.walk():
        if isinstance(op, loop.AllocOp) and kind_of(op) == kind:
            op.properties["size"] = IndexAttr(op.size.data - 1)
    assert "AddressSanitizer" in sanitizer.complaint(Job(kind, exposed.build(module), [net.feeds]))


def test_an_undefined_shift_is_seen(sanitizer, monkeypatch):
    net = Net()
    model = net.model(net.BitShift(*(net.input(np.uint32([40])) for _ in "ab"), direction="LEFT"))
    monkeypatch.setitem(arithmetic._SCALAR, "arith.shli", "{0} << {1}")
    job = Job("shift", exposed.build(exposed.lowered(model)), [net.feeds])
    assert "shift exponent 40" in sanitizer.complaint(job)


@pytest.mark.parametrize("sanitizer", ["tsan"], indirect=True)
def test_tiles_that_write_to_one_place_are_seen(sanitizer):
    net = Net()
    module = exposed.lowered(net.model(net.Tanh(net.input((1 << 18,)))), target="generic")
    for op in module.walk():
        if isinstance(op, loop.StoreOp):
            op.properties["index"] = IndicesAttr((0,))
    # The first run in which a worker gets a tile ends the process.
    job = Job("race", exposed.build(module, expose=False), [net.feeds] * 200, threads=3)
    assert "data race" in sanitizer.complaint(job)

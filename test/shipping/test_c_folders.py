import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.core import target as targets
from support.graphs import Net, assert_agree, run_onnxruntime
from support.shipping import classifier, mixture, run, scaler

STRICT = "CFLAGS=-Wall -Wextra -Werror"
CROSS = "aarch64-linux-gnu-gcc"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


pytestmark = needs("make")


def emit(model, folder, *flags):
    onnx.save(model, path := folder.with_suffix(".onnx"))
    assert main(["compile", str(path), "--emit", "c", "-o", str(folder), *flags]) == 0
    return folder


def check(folder, model, feeds, *flags, emulator=()):
    """Run the folder's example on files, and compare what it writes with ONNX Runtime."""
    expected = run_onnxruntime(model, feeds)
    inputs = [folder / f"in{number}.bin" for number in range(len(feeds))]
    outputs = [folder / f"out{number}.bin" for number in range(len(expected))]
    for array, path in zip(feeds.values(), inputs):
        array.tofile(path)
    run(*emulator, "./main", *flags, *inputs, *outputs, cwd=folder)
    found = {
        name: np.fromfile(path, wanted.dtype).reshape(wanted.shape)
        for (name, wanted), path in zip(expected.items(), outputs)
    }
    assert_agree(found, expected)


@pytest.mark.parametrize("threads", [0, 1])
def test_static_shapes_need_no_heap(tmp_path, threads):
    model, feeds = classifier(batch=2)
    folder = emit(model, tmp_path / "net")
    run("make", STRICT, f"THREADS={threads}", cwd=folder)
    check(folder, model, feeds, "-t", "3")
    symbols = run("nm", "-u", folder / "main")
    assert not re.search(r"alloc|memalign|mmap|\bfree", symbols)
    assert ("pthread_create" in symbols) == bool(threads)
    assert re.search(r"/\* Kernel \d+: stem \(Conv\).*\*/\n\w.*fw_", (folder / "net.c").read_text())


def test_sizes_that_vary_and_sizes_that_the_run_finds(tmp_path):
    net = Net()
    x = net.input((5, 3), ["batch size", 3], name="x")
    picked = net.Gather(x, net.input(np.array([4]), name="at"), name='pick "*/\n??/ é')
    model = net.model(net.NonZero(net.Relu(x)), picked, net.Concat(x, x, axis=0))
    folder = emit(model, tmp_path / "net")
    run("make", STRICT, cwd=folder)
    check(folder, model, net.feeds, "--batch size", "5")
    np.array([9]).tofile(folder / "in1.bin")
    for arguments, cause in [
        (["--batch size", "5", "in0.bin", "in1.bin"], "??/ é"),
        (["in0.bin", "in1.bin"], "in0.bin: expected 12 bytes"),
        (["in0.bin"], "usage"),
    ]:
        done = subprocess.run(["./main", *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 1
        assert cause in done.stderr


def test_two_models_link_into_one_program_and_stay_in_their_arenas(tmp_path):
    for name, scale in (("twice", 2.0), ("thrice", 3.0)):
        run("make", f"{name}.o", cwd=emit(scaler(scale)[0], tmp_path / name))
    (tmp_path / "both.c").write_text(
        r"""
        #include <stdio.h>
        #include <string.h>
        #include "twice/twice.h"
        #include "thrice/thrice.h"
        #define APPLY(name, NAME, in, out) {                                      \
            static _Alignas(64) char weights[NAME##_WEIGHTS_BYTES];               \
            static _Alignas(64) char arena[1 + NAME##_ARENA_BYTES(2) + 1];        \
            memset(arena, 7, sizeof arena);                                       \
            fread(weights, 1, sizeof weights, fopen(#name "/" #name ".weights", "rb")); \
            name##_context *context = name##_init(arena + 1, weights, 2);         \
            if (name##_run(context, in, out)) return 1;                           \
            name##_finish(context);                                               \
            if (arena[0] != 7 || arena[sizeof arena - 1] != 7) return 2;          \
        }
        int main(void) {
            float x[TWICE_IN_X_COUNT] = {7}, y[64], z[64];
            APPLY(twice, TWICE, x, y)
            APPLY(thrice, THRICE, y, z)
            printf("%g", z[0]);
        }"""
    )
    run("cc", "both.c", "twice/twice.o", "thrice/thrice.o", "-lm", "-pthread", cwd=tmp_path)
    assert run(tmp_path / "a.out", cwd=tmp_path) == "42"


def test_any_names_give_c_names(tmp_path):
    net = Net()
    inputs = [net.input((2,), name=name) for name in ("a.b", "A/b", "ü", "int")]
    model = net.model(net.Sum(*inputs))
    folder = emit(model, tmp_path / "main")
    run("make", STRICT, cwd=folder)
    check(folder, model, net.feeds)
    assert (emit(model, tmp_path / "x", "--name", "3 body") / "model_3_body.h").exists()


def test_generic_is_standard_c(tmp_path):
    model, feeds = mixture()
    folder = emit(model, tmp_path / "net", "--target", "generic")
    run("make", "THREADS=0", f"{STRICT} -std=c11 -pedantic-errors", cwd=folder)
    check(folder, model, feeds, "--batch", "2")


@pytest.mark.slow
@pytest.mark.skipif(targets.host_machine() != "x86_64", reason="needs x86-64 compilers")
@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("cc", [pytest.param(cc, marks=needs(cc)) for cc in ("gcc", "clang")])
def test_no_compiler_warns(tmp_path, cc, target):
    model, feeds = mixture()
    folder = emit(model, tmp_path / "net", "--target", target)
    run("make", STRICT, f"CC={cc}", cwd=folder)
    if not targets.missing_features(targets.resolve(target)):
        check(folder, model, feeds, "--batch", "2", "-t", "2")


@pytest.mark.slow
@needs(CROSS, "qemu-aarch64", "aarch64-linux-gnu-objdump")
def test_aarch64_uses_neon_and_runs_under_qemu(tmp_path):
    model, feeds = mixture()
    folder = emit(model, tmp_path / "net", "--target", "aarch64")
    run("make", STRICT, f"CC={CROSS}", "LDFLAGS=-static", cwd=folder)
    assert re.search(r"fmla\s+v\d+\.4s", run("aarch64-linux-gnu-objdump", "-d", folder / "net.o"))
    check(folder, model, feeds, "--batch", "2", "-t", "2", emulator=["qemu-aarch64"])


@pytest.mark.slow
@needs(CROSS, "qemu-aarch64", "aarch64-linux-gnu-objdump")
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_dots", [False, True])
def test_aarch64_multiplies_packed_weights_with_sdot_where_it_may(tmp_path, bits, has_dots):
    net = Net()
    rows = np.where(np.arange(64) % 32, net.rng.integers(-127, 128, (7, 64)), 127)
    words, x = net.rng.integers(0, 256, (21, 2, 4 * bits), np.uint8), net.input(rows.astype("f"))
    sizes = {"K": 64, "N": 21, "block_size": 32, "bits": bits, "domain": "com.microsoft"}
    scales = net.random(21, 2)
    model = net.model(
        *(net.MatMulNBits(x, words, scales, accuracy_level=n, **sizes) for n in (0, 4))
    )
    folder = emit(model, tmp_path / "net", "--target", "aarch64")
    flags = STRICT + " -march=armv8.2-a+dotprod" * has_dots
    run("make", flags, f"CC={CROSS}", "LDFLAGS=-static", cwd=folder)
    assert ("sdot" in run("aarch64-linux-gnu-objdump", "-d", folder / "net.o")) == has_dots
    check(folder, model, net.feeds, emulator=["qemu-aarch64"])


@pytest.mark.slow
@needs(CROSS)
def test_a_saved_model_is_cross_built(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    model, feeds = classifier()
    fusewright.compile(model, target="aarch64").save(path := tmp_path / "arm.fwm")
    library = path.read_bytes().partition(b"\x7fELF")[2]
    assert library[14] == 183  # ELF's number for AArch64.
    assert_agree(fusewright.load(path).run(feeds), run_onnxruntime(model, feeds))


@pytest.mark.slow
def test_the_zig_extra_serves_a_machine_without_a_compiler(tmp_path, monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.delenv("CC", raising=False)
    for variable in ("PATH", "ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    model, feeds = mixture()
    assert_agree(fusewright.compile(model).run(feeds), run_onnxruntime(model, feeds))


def test_writing_again_replaces_only_our_own_files(tmp_path, capsys):
    net, folder = Net(), tmp_path / "tiny"
    x = net.input((2, 3))
    emit(net.model(net.Relu(x)), folder)
    before = (emit(net.model(net.Tanh(x)), folder) / "tiny.c").read_text()
    assert "(Tanh)" in before
    (folder / "main.c").write_text("mine")
    onnx.save(net.model(net.Exp(x)), path := folder.with_suffix(".onnx"))
    assert main(["compile", str(path), "--emit", "c", "-o", str(folder)]) == 1
    assert "main.c was edited" in capsys.readouterr().err
    assert [(folder / name).read_text() for name in ("main.c", "tiny.c")] == ["mine", before]

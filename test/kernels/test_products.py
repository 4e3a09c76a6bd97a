"""Matrix products and convolutions, at sizes on and just off the edges of their tiles."""

import dataclasses

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.backends.c import printer, toolchain
from fusewright.backends.interpreter import Interpreter
from fusewright.cli.main import main
from fusewright.core import target as targets
from fusewright.core.target import TARGETS
from fusewright.dialects import loop, program
from support.graphs import INTERPRETED, Net, assert_agree, run_onnxruntime
from support.lowering import lowered, saved_as_portable
from support.shipping import run


def tiles_of(module):
    return [op for op in module.walk() if isinstance(op, loop.ContractOp)]


def matmuls(net):
    sizes = [(1, 5, 3), (7, 17, 33), (13, 64, 130), (49, 3, 24), (2, 9000, 20), (5, 1, 9)]
    results = [net.MatMul(net.input((m, k)), (k, n)) for m, k, n in sizes]
    results.append(net.MatMul(net.input((2, 1, 9, 6)), net.input((3, 6, 19))))
    results.append(net.MatMul(net.input((4, 6)), net.input((6, 32))))
    results.append(net.MatMul((11, 6), net.input((6,))))
    results.append(net.Gemm(net.input((6, 9)), net.input((21, 6)), (21,), transA=1, transB=1))
    return results


def convolutions(net):
    x = net.input((2, 6, 11, 13))
    return [
        net.Conv(x, (9, 6, 3, 3), (9,), pads=[1, 0, 2, 1]),
        net.Conv(x, (20, 6, 5, 3), strides=[2, 3], dilations=[1, 2], pads=[2, 2, 2, 2]),
        net.Conv(x, (10, 3, 1, 1), group=2, strides=[2, 2]),
        net.Conv(net.Conv(x, (19, 6, 1, 1)), (19, 1, 3, 3), group=19, pads=[1, 1, 1, 1]),
        net.Conv(x, (12, 1, 3, 3), group=6, pads=[1, 1, 1, 1]),
        net.Conv(x, net.input((1, 6, 2, 2))),
        net.Conv(net.input((1, 4, 30)), (17, 4, 5), pads=[4, 0], dilations=[3], strides=[2]),
    ]


@pytest.mark.parametrize("build", [matmuls, convolutions])
@pytest.mark.parametrize("target", ["native", "generic"])
def test_products_agree(build, target):
    net = Net()
    net.check(*build(net), target=target, backends=["c"], threads=3)


@pytest.mark.parametrize("build", [matmuls, convolutions])
@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64"])
def test_products_agree_for_other_processors(build, target):
    net = Net()
    net.check(*build(net), target=target, backends=["interpreter"])


@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64"])
def test_other_processors_vectors_agree_in_portable_c(target, tmp_path):
    net = Net()
    x = net.MatMul(net.input((7, 19)), (19, 70))
    model = net.model(net.Softmax(net.Erf(x)), *integer_products(net))
    portable = dataclasses.replace(TARGETS[target], name="generic", features=())
    program.save(lowered(model, portable), tmp_path / "model.mlir")
    found = fusewright.compile(tmp_path / "model.mlir").run(net.feeds)
    assert_agree(found, fusewright.compile(model, backend="interpreter").run(net.feeds))


@pytest.mark.parametrize(("target", "shape"), [("x86-64-v3", (6, 16)), ("x86-64-v4", (6, 64))])
def test_register_tiles_fill_the_targets_registers(target, shape):
    net = Net()
    model = net.model(net.MatMul(net.input((96, 64)), (64, 256)))
    (tile,) = tiles_of(lowered(model, TARGETS[target]))
    assert (tile.rows.number, tile.columns.number) == shape


def test_one_compile_serves_every_number_of_rows():
    net = Net()
    x = net.input((1, 1, 24), ["batch", "rows", 24])
    scores = net.MatMul(net.Relu(net.MatMul(x, (24, 40))), (40, 24))
    model = net.model(net.MatMul(scores, net.Transpose(x, perm=[0, 2, 1])))
    compiled = fusewright.compile(model)
    for batch, rows in [(1, n) for n in range(1, 14)] + [(3, 50)]:
        feeds = {x: net.random(batch, rows, 24)}
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds))


def test_a_convolution_builds_no_im2col_matrix():
    net = Net()
    x = net.input((1, 8, 64, 64))
    module = lowered(net.model(net.Conv(x, (32, 8, 7, 7), pads=[3] * 4)), TARGETS["x86-64-v3"])
    arena = next(op for op in module.walk() if isinstance(op, loop.AllocOp))
    assert arena.size.number < 1.3 * net.feeds[x].nbytes


@pytest.mark.parametrize("dims", [None, ["batch", "rows"]])
def test_bands_of_rows_agree(dims):
    """One open size alone counts as too few rows for bands."""
    net = Net()
    x, residual = (net.input((1, 701, n), dims and [*dims, n]) for n in (200, 300))
    y = net.Relu(net.Add(net.MatMul(x, (200, 300)), residual))
    net.check(y, backends=["c"])
    assert net.check(y, target="x86-64-v3", **INTERPRETED).report.passes["band-rows"].applied == 1
    module = lowered(net.model(y), TARGETS["x86-64-v3"])
    assert dims or sum(isinstance(op, loop.PrefetchOp) for op in module.walk()) == 3


@pytest.mark.parametrize(("keys", "dims"), [(1030, None), (37, ["keys"]), (0, ["keys"])])
def test_attention_agrees_on_many_keys_few_and_none(keys, dims):
    net = Net()
    q, k = net.input((2, 19, 8)), net.input((2, 8, keys), dims and [2, 8, *dims])
    v = net.input((2, keys, 8), dims and [2, *dims, 8])
    y = net.MatMul(net.Softmax(net.Mul(net.MatMul(q, k), np.float32(9))), v)
    found = net.check(y).run(net.feeds)[y]
    assert keys or not found.any()


def integer_products(net):
    def bytes_of(dtype, *shape):
        info = np.iinfo(dtype)
        array = net.rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        array[0] = info.max
        return array

    a, b = bytes_of(np.uint8, 9, 37), bytes_of(np.int8, 37, 21)
    signed, image, taps = a.view(np.int8), bytes_of(np.uint8, 1, 5, 6, 7), b[:9, :20]
    zero, small, just_over = np.uint8(7), b.clip(-64, 64), b.clip(-65, 65)
    small[:, :2], just_over[:, :2] = (64, -64), (65, -65)
    wide, padded = (
        a.astype(np.int32),
        np.pad(image.astype(np.int32) - 7, [(0, 0)] * 2 + [(1, 1)] * 2),
    )
    taps = taps.reshape(4, 5, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return {
        net.MatMulInteger(net.input(a), b): wide @ b,
        net.MatMulInteger(net.input(a), small, zero): (wide - 7) @ small,
        net.MatMulInteger(net.input(a), just_over): wide @ just_over,
        net.MatMulInteger(net.input(a), b, net.input(zero)): (wide - 7) @ b,
        net.MatMulInteger(net.input(signed), b, np.int8(-3)): (signed.astype(np.int32) + 3) @ b,
        net.MatMulInteger(net.input(a), net.input(b), zero, np.int8(-9)): (
            (wide - 7) @ (b.astype(np.int32) + 9)
        ),
        net.ConvInteger(net.input(image), taps, zero, pads=[1] * 4): np.einsum(
            "nchwij,ocij->nohw", windows, taps.astype(np.int32)
        ),
    }


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_integer_products_are_exact(backend):
    net = Net()
    expected = integer_products(net)
    assert_agree(fusewright.compile(net.model(*expected), backend=backend).run(net.feeds), expected)


@pytest.mark.parametrize("features", [(), ("avx_vnni",)])
def test_integer_products_take_bytes_only_where_the_target_sums_them_exactly(features, tmp_path):
    net = Net()
    expected = integer_products(net)
    target = dataclasses.replace(TARGETS["x86-64-v3"], features=("avx2", *features))
    module = lowered(net.model(*expected), target)
    assert {tile.group for tile in tiles_of(module)} == {2, 4}
    packed = [tile.b.owner.array() for tile in tiles_of(module) if tile.group == 4]
    assert max(array.max() for array in packed) == (127 if features else 64)
    outputs = [np.empty_like(array) for array in expected.values()]
    Interpreter(module).run([*net.feeds.values(), *outputs], ())
    assert_agree(dict(zip(expected, outputs)), expected)
    # The same tiles in C, for a processor without the instruction.
    path = saved_as_portable(module, target, tmp_path)
    assert_agree(fusewright.compile(path).run(net.feeds), expected)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_bf16_uses_dot_products_where_the_target_has_them(backend, tmp_path):
    net = Net()
    x = net.Relu(net.Conv(net.input((1, 3, 9, 9)), (7, 3, 3, 3)))
    model = net.model(net.Conv(x, (20, 7, 2, 2), pads=[1, 0, 0, 1]))
    target = dataclasses.replace(TARGETS["x86-64-v4"], features=("avx512_bf16",))
    module = lowered(model, target, precision="bf16")
    assert tiles_of(module)[-1].group == 2
    path = saved_as_portable(module, target, tmp_path)
    found = fusewright.compile(path, backend=backend).run(net.feeds)
    widened = fusewright.compile(model, precision="bf16", backend="interpreter").run(net.feeds)
    assert_agree(found, widened)


@pytest.mark.skipif(targets.host_machine() != "x86_64", reason="it builds x86-64 code")
def test_a_cpu_with_bf16_dot_products_gets_their_instruction(monkeypatch):
    features = frozenset((*TARGETS["x86-64-v4"].features, "avx512_bf16"))
    monkeypatch.setattr(targets, "cpu_features", lambda: features)
    net, target = Net(), targets.resolve("native")
    x = net.Relu(net.Conv(net.input((1, 3, 9, 9)), (8, 3, 3, 3)))
    module = lowered(net.model(net.Conv(x, (32, 8, 2, 2))), target, precision="bf16")
    command = [*toolchain.compiler(), *toolchain.FLAGS, *target.flags, f"-I{toolchain.SUPPORT}"]
    source = printer.print_module(module).text()
    assert "vdpbf16ps" in run(*command, "-S", "-o", "-", "-x", "c", "-", input=source)


@pytest.mark.parametrize("others", [[], ["--disable", "form-products"]])
def test_a_padded_window_of_unsplit_groups_is_valid_ir(tmp_path, others):
    net = Net()
    y = net.Conv(net.input((2, 24, 1, 3)), (16, 6, 5, 5), (16,), group=4, pads=[4, 2, 4, 2])
    onnx.save(net.model(y), path := tmp_path / "groups.onnx")
    flags = ["--disable", "split-axes", *others, "--verify-each", "--check"]
    assert main(["run", str(path), *flags]) == 0


def test_a_row_times_a_state_is_valid_ir_without_products(tmp_path):
    """Its stage keeps a `block`, though it is no product once its axes are merged."""
    net = Net()
    past = net.input((1, 1, 4, 33), [1, 1, "past", 33])
    present = net.Concat(past, net.input((1, 1, 1, 33)), axis=2)
    y = net.MatMul(net.input((1, 1, 1, 5), [1, 1, 1, "all"]), present)
    onnx.save(net.model(present, y), path := tmp_path / "state.onnx")
    flags = ["--state", f"{past}={present}", "--disable", "form-products", "--emit", "tile"]
    text = tmp_path / "tile.mlir"
    assert main(["compile", str(path), *flags, "-o", str(text)]) == 0
    assert " block " in text.read_text()
    fusewright.ir.read(text)

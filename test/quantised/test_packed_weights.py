"""Weights of a few bits give ONNX Runtime's results, and stay as small as in their file."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import fusewright
from support.graphs import MICROSOFT, Net, assert_agree, run_onnxruntime
from support.quantised import integers, scales


def n_bits(net, x, depth, columns, bits=4, block=32, zeros="", groups="", **attributes):
    blocks = -(-depth // block)
    words = net.constant(integers(net, (columns, blocks, block * bits // 8)))
    if zeros == "packed":
        zeros = net.constant(integers(net, (columns, -(-blocks * bits // 8))))
    elif zeros == "floats":
        zeros = net.constant(net.rng.uniform(0, 15, (columns, blocks)).astype(np.float32))
    given = {"K": depth, "N": columns, "bits": bits, "block_size": block, **attributes}
    steps = scales(net, (columns, blocks))
    return net.MatMulNBits(x, words, steps, zeros, groups, **given, **MICROSOFT)


def nibbles(net, shape, kind=TensorProto.INT4):
    numbers = net.rng.integers(0, 16, shape) - 8 * (kind == TensorProto.INT4)
    tensor = helper.make_tensor("nibbles", kind, shape, numbers.reshape(-1).tolist())
    return net.Constant(value=tensor)


def unpacked(model):
    """How many products unpack their weights in registers."""
    return model.report.passes["unpack-in-registers"].applied


def saved_bytes(model, folder):
    model.save(folder / "model.fwm")
    return (folder / "model.fwm").stat().st_size


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_float_products_with_partial_blocks_and_panels(bits):
    net = Net()
    x = net.input((7, 72), ["rows", 72])
    outputs = [n_bits(net, x, 72, 37, bits, 16), n_bits(net, x, 72, 64, bits, 64, "packed")]
    assert unpacked(net.check(*outputs)) == 2


@pytest.mark.parametrize(
    ("bits", "block", "zeros"), [(4, 32, ""), (4, 128, "packed"), (8, 32, "packed"), (2, 16, "")]
)
@pytest.mark.parametrize("target", ["native", "x86-64-v3", "generic"])
def test_integer_products_are_exact_for_rows_that_bytes_hold(bits, block, zeros, target):
    """Each block has a 127, so rounding changes nothing. The extremes would saturate 16 bits."""
    rows = np.random.default_rng(0).integers(-127, 128, (9, 256)).astype(np.float32)
    rows[0], rows[1], rows[2, :128] = 127, -127, 0
    rows[3:, ::16] = rows[2, 128::16] = 127
    nets = [Net(), Net()]
    plain, rounding = (
        net.model(n_bits(net, net.input(rows, ["m", 256]), 256, 50, bits, block, zeros, **level))
        for net, level in zip(nets, ({}, {"accuracy_level": 4}))
    )
    if target == "x86-64-v3" and "avx2" not in fusewright.core.target.cpu_features():
        pytest.skip("this CPU has no AVX2")
    for backend in ("c", "interpreter"):
        model = fusewright.compile(rounding, backend=backend, target=target)
        assert target == "generic" or model.report.passes["round-activations"].applied == 1
        for count in (9, 1, 2, 0):
            feeds = {name: x[:count] for name, x in nets[0].feeds.items()}
            assert_agree(model.run(feeds), run_onnxruntime(plain, feeds), 1e-5)


def test_activations_are_rounded_only_with_leave():
    def error(level):
        net = Net()
        model = net.model(n_bits(net, net.input((5, 256)), 256, 640, accuracy_level=level))
        (found,) = fusewright.compile(model).run(net.feeds).values()
        model.graph.node[-1].attribute.remove(helper.make_attribute("accuracy_level", level))
        (wanted,) = run_onnxruntime(model, net.feeds).values()
        return np.abs(found - wanted).max() / np.abs(wanted).max()

    assert error(1) < 1e-5 < error(4) < 2e-2


def test_a_nan_survives_rounding_and_stays_in_its_row():
    net, rows = Net(), np.ones((3, 64), np.float32)
    rows[1, 40] = np.nan
    model = net.model(n_bits(net, net.input(rows), 64, 32, accuracy_level=4))
    (found,) = fusewright.compile(model).run(net.feeds).values()
    assert np.isnan(found).all(1).tolist() == np.isnan(found).any(1).tolist() == [0, 1, 0]


def test_groups_in_any_order_and_zeros_that_are_floats():
    """With packed zeros too, ONNX Runtime differs from the op's definition."""
    net = Net()
    x, even = net.input((3, 96)), net.rng.permutation(96) // 32
    groups = (net.constant(x.astype(np.int32)) for x in (even, net.rng.integers(0, 3, 96)))
    outputs = [n_bits(net, x, 96, 20, groups=g) for g in groups]
    assert unpacked(net.check(*outputs, n_bits(net, x, 96, 24, zeros="floats"))) == 3


def test_weights_that_are_inputs():
    net = Net()
    words, given = net.input(integers(net, (6, 2, 16))), {"K": 64, "N": 6, "block_size": 32}
    net.check(net.MatMulNBits(net.input((3, 64)), words, scales(net, (6, 2)), **given, **MICROSOFT))


@pytest.mark.parametrize(("kind", "depth"), [(0, 128), (1, 128), (1, 40)])
def test_bitsandbytes_formats(kind, depth):
    net = Net()
    words, peaks = net.constant(integers(net, (depth * 12,))), scales(net, (depth * 24 // 64,))
    given = {"K": depth, "N": 24, "block_size": 64, "quant_type": kind, **MICROSOFT}
    model = net.check(net.MatMulBnb4(net.input((5, depth)), words, peaks, **given))
    assert depth % 64 or unpacked(model) == 1


def test_blocked_dequantize_linear():
    net = Net(opset=21)
    x, blocks = net.input((5, 80)), {"block_size": 32}
    down = net.DequantizeLinear(nibbles(net, (80, 24)), scales(net, (3, 24)), axis=0, **blocks)
    unsigned = [nibbles(net, shape, TensorProto.UINT4) for shape in ((24, 80), (24, 3))]
    across = net.DequantizeLinear(unsigned[0], scales(net, (24, 3)), unsigned[1], **blocks)
    bytes_ = [net.constant(integers(net, shape, np.int8)) for shape in ((80, 24), (3, 24))]
    wide = net.DequantizeLinear(bytes_[0], scales(net, (3, 24)), bytes_[1], axis=0, **blocks)
    outputs = net.MatMul(x, down), net.Gemm(x, across, transB=1), net.MatMul(x, wide)
    assert unpacked(net.check(*outputs, down)) == 3


def test_gathers_from_blocks():
    net = Net(opset=21)
    ids, given = net.input(np.array([[3, -1, 0]])), {"block_size": 16, **MICROSOFT}
    words, zeros = (net.constant(integers(net, shape)) for shape in ((9, 24), (9, 2)))
    net.check(
        net.GatherBlockQuantized(words, ids, scales(net, (9, 3)), **given),
        net.GatherBlockQuantized(words, ids, scales(net, (9, 3)), zeros, **given),
        net.GatherBlockQuantized(words, ids, scales(net, (9, 2)), bits=8, **given),
        net.GatherBlockQuantized(nibbles(net, (9, 40)), ids, scales(net, (9, 3)), **given),
        net.GatherBlockQuantized(
            nibbles(net, (4, 32, 5)), ids, scales(net, (4, 2, 5)), gather_axis=2, **given
        ),
    )


def tied(net):
    words, steps = net.constant(integers(net, (4096, 8, 16))), scales(net, (4096, 8))
    table = net.Reshape(words, np.array([4096, 128]))
    ids = net.input(np.array([5, 4095, 17]))
    x = net.GatherBlockQuantized(table, ids, steps, block_size=32, **MICROSOFT)
    return net.MatMulNBits(x, words, steps, K=256, N=4096, block_size=32, **MICROSOFT)


def test_a_table_that_the_embedding_and_the_head_share_is_stored_once(tmp_path):
    net = Net()
    output = tied(net)
    model = net.check(output, backends=["c"])
    assert saved_bytes(model, tmp_path) < 1.15 * net.model(output).ByteSize()


@pytest.mark.parametrize("level", ["graph", "fusion", "tile", "loop", "onnx"])
def test_what_is_emitted_is_the_same_model(level, tmp_path):
    from fusewright.cli.main import main

    net = Net()
    model = net.model(n_bits(net, net.input((3, 64)), 64, 40, zeros="packed"))
    onnx.save(model, source := tmp_path / "model.onnx")
    assert main(["compile", str(source), "--emit", level, "-o", str(tmp_path / "out")]) == 0
    found = fusewright.compile(tmp_path / "out", backend="interpreter").run(net.feeds)
    assert_agree(found, run_onnxruntime(model, net.feeds))


@pytest.mark.parametrize(
    ("precision", "error", "share"), [("int8", 0.02, 0.33), ("int4", 0.2, 0.2)]
)
def test_a_float_model_is_quantised_on_request(precision, error, share, tmp_path):
    net = Net()
    table = net.constant(net.random(2048, 200))
    x = net.Gather(table, net.input(np.array([1, 7, 2047])))
    x = net.MatMul(net.MatMul(x, net.weight(200, 200)), net.Transpose(table))
    small = net.MatMul(net.input((2, 40)), net.weight(40, 40))
    model = net.check(x, small, tolerance=error, precision=precision, backends=["interpreter", "c"])
    outcome = model.report.passes["quantize-weights"]
    assert (outcome.matched, outcome.applied) == (3, 2)
    assert saved_bytes(model, tmp_path) < share * 4 * 2248 * 224

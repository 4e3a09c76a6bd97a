"""Models that ONNX Runtime's quantiser made, in each of its three styles."""

import numpy as np
import pytest
from onnxruntime.quantization import QuantType

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime
from support.quantised import integers, quantise, scales, weights, zeros

# One step of an 8-bit output whose range is as narrow as it can be: from 0 to its largest value.
ONE_STEP = 1.001 / 255


def convolutional():
    net = Net()
    x = net.input((2, 16, 10, 10), ["batch", 16, 10, 10])

    def conv(x, *shape, **attributes):
        w = net.random(*shape) / np.prod(shape[1:]) ** 0.5
        return net.Conv(x, w.astype(np.float32), shape[:1], **attributes)

    x = net.Relu(conv(x, 48, 16, 3, 3, pads=[1] * 4))
    y = net.LeakyRelu(conv(x, 48, 1, 5, 5, pads=[2] * 4, group=48))
    x = net.MaxPool(net.Add(x, net.Mul(y, net.Sigmoid(y))), kernel_shape=[2, 2], strides=[2, 2])
    x = net.GlobalAveragePool(net.Concat(x, conv(x, 32, 48, 1, 1), axis=1))
    x = net.Gemm(net.Flatten(x), (40, 80), (40,), transB=1)
    return net, net.MatMul(x, (40, 30))


@pytest.mark.parametrize(
    ("style", "settings", "expected"),
    [
        pytest.param("dynamic", {}, {"ConvInteger", "MatMulInteger"}, marks=pytest.mark.slow),
        ("QDQ", {"per_channel": True}, {"QuantizeLinear", "DequantizeLinear", "Conv"}),
        (
            "QOperator",
            {"per_channel": True, "activation_type": QuantType.QUInt8},
            {"QLinearConv", "QLinearAdd", "QLinearConcat", "QGemm", "QLinearMatMul"},
        ),
    ],
)
def test_each_style_agrees(tmp_path, style, settings, expected):
    net, output = convolutional()
    model = quantise(net.model(output), tmp_path, style, net.feeds, **settings)
    assert expected <= {node.op_type for node in model.graph.node}
    compiled = fusewright.compile(model)
    assert_agree(compiled.run(net.feeds), run_onnxruntime(model, net.feeds), 2 * ONE_STEP)
    if style == "QDQ":
        products = compiled.report.passes["use-integer-products"]
        assert (products.matched, products.applied) == (5, 5)


def test_scales_move_behind_the_sum_only_where_they_are_constant_in_it():
    net = Net(opset=21)

    def real(values, each=(), dtype=np.uint8, **attributes):
        parameters = scales(net, each), zeros(net, each, dtype)
        return net.DequantizeLinear(values, *parameters, **attributes)

    x, w = net.input(integers(net, (40, 40))), weights(net, (40, 40))
    image, filters = net.input(integers(net, (2, 12, 5, 5))), weights(net, (12, 12, 3, 3))
    rows, columns = (real(w, (40,), np.int8, axis=axis) for axis in (0, 1))
    blocks = real(w, (5, 40), np.int8, axis=0, block_size=8)
    by_output, by_input = (real(filters, (12,), np.int8, axis=axis) for axis in (0, 1))
    moved = [
        net.MatMul(real(x, (40,), axis=0), columns),
        net.MatMul(real(x), real(weights(net, (40, 2)), (), np.int8)),
        net.Gemm(real(x), rows, (40,), transB=1),
        net.MatMul(net.Reshape(real(x), [2, 20, 40]), net.Transpose(real(x))),
        net.Conv(real(image, (2,), axis=0), by_output, (12,), pads=[1] * 4),
    ]
    kept = [
        net.MatMul(real(x), rows),
        net.MatMul(real(x, (40,), axis=1), columns),
        net.Conv(real(image), by_input),
        net.Conv(real(image, (12,)), by_output),
    ]
    compiled = net.check(
        *moved, *kept, net.MatMul(real(x), blocks), backends=["interpreter"], tolerance=1e-5
    )
    products = compiled.report.passes["use-integer-products"]
    assert (products.matched, products.applied) == (len(moved) + len(kept), len(moved))

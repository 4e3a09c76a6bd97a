"""Transposed convolutions, rewritten by stride phase."""

import numpy as np

import fusewright
from support.graphs import Net, assert_agree, run_onnxruntime
from support.lowering import ir_of


def random_transposed(net):
    def draw(low, high, count):
        return net.rng.integers(low, high + 1, count).tolist()

    rank, groups = draw(1, 2, 2)
    strides = draw(1, 3, rank)
    return net.ConvTranspose(
        net.input((2, 2 * groups, *draw(5, 6, rank))),
        (2 * groups, 3, *draw(1, 5, rank)),
        (3 * groups,),
        group=groups,
        strides=strides,
        dilations=draw(1, 2, rank),
        pads=draw(0, 2, 2 * rank),
        output_padding=[draw(0, stride - 1, 1)[0] for stride in strides],
    )


def test_random_geometries():
    net = Net()
    outputs = [random_transposed(net) for _ in range(16)]
    net.check(*outputs, backends=["interpreter"])
    graph = ir_of(net.model(*outputs), "graph")
    assert "graph.conv_transpose" not in {op.name for op in graph.walk()}


def test_symbolic_sizes_and_a_fed_filter():
    net = Net()
    x = net.input((1, 4, 3, 5), ["n", 4, "h", "w"])
    even = net.ConvTranspose(x, (4, 8, 4, 4), (8,), strides=[2, 2], pads=[1] * 4)
    odd = net.ConvTranspose(
        x, net.input((4, 2, 3, 3)), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]
    )
    net.check(net.Relu(even), odd)


def test_an_infinity_reaches_only_its_own_window():
    net = Net()
    values = np.ones((1, 1, 4, 4), np.float32)
    values[0, 0, 1, 1] = np.inf
    y = net.ConvTranspose(net.input(values), np.ones((1, 2, 3, 3), np.float32), strides=[2, 2])
    found = fusewright.compile(net.model(y), backend="interpreter").run(net.feeds)
    assert np.isinf(found[y]).sum() == 2 * 9
    assert_agree(found, run_onnxruntime(net.model(y), net.feeds))

"""Models that together reach every kind of kernel, at sizes that fill no vector or tile.

Each function takes a `Net` and the size of the axis "n", and gives the outputs.
"""

import numpy as np
from onnx import TensorProto, helper

from support.graphs import Net
from support.onnx_text import parse


def _whole(net, shape, dtype, low=0, high=9):
    return net.rng.integers(low, high, shape).astype(dtype)


def elementwise(net, n):
    outputs = []
    for dtype in (np.int8, np.uint16, np.float16, np.int32, np.int64, np.float64, np.bool_):
        x = net.input(_whole(net, n, dtype), ["n"])
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        outputs.append(net.Cast(net.Mul(net.Cast(x, to=TensorProto.FLOAT), 3.0), to=to))
    x, row = net.input((3, n), [3, "n"]), net.input((n,), ["n"])
    column = net.input((3, 1))
    whole = net.input(_whole(net, n, np.int32, 1, 40), ["n"])
    outputs += [net.Where(net.Less(x, row), net.Exp(x), column), net.Mod(np.int32(-77), whole)]
    return outputs


def reductions(net, n):
    x, wide = net.input((n, 13), ["n", 13]), net.input((3, n), [3, "n"])
    small = net.input(_whole(net, (3, n), np.int8), [3, "n"])
    return [
        net.ReduceSum(x, np.array([0])),
        net.LayerNormalization(x, net.random(13), net.random(13)),
        net.Softmax(wide),
        net.ArgMax(wide, axis=1),
        net.ReduceMax(small, axes=[1]),
        net.CumSum(wide, np.array(1)),
    ]


def movement(net, n):
    x, small = net.input((n, 11), ["n", 11]), net.input(_whole(net, (n, 5), np.uint8), ["n", 5])
    # The last row of a table, and its first.
    rows = net.input(np.resize([6, 0, -1, 3], n), ["n"])
    last, before_first = np.array([-1]), np.array([-99])
    return [
        net.Transpose(x),
        net.Pad(row := net.input((n,), ["n"]), np.array([2, 3]), mode="edge"),
        net.Slice(row, last, np.array([-999]), np.array([0]), last),
        net.Slice(row, np.array([0]), np.array([999]), np.array([0]), np.array([2])),
        net.Pad(x, np.array([1, 2, 0, 3])),
        net.Pad(small, np.array([0, 2, 1, 1]), mode="edge"),
        net.Slice(x, last, before_first, np.array([1]), last),
        net.Slice(x, np.array([0]), np.array([99]), np.array([1]), np.array([2])),
        net.Concat(x, net.Neg(x), axis=1),
        net.Gather(net.random(7, 19), rows),
        net.Gather(net.input((3, 7)), rows, axis=1),
    ]


def data_sized(net, n):
    x = net.input((n, 11), ["n", 11])
    return [
        net.NonZero(net.Relu(x)),
        *net.TopK(x, np.array([3]), outputs=2),
        net.ScatterND(x, net.input(np.array([[-1]])), net.random(1, 11)),
    ]


def products(net, n):
    x, keys = net.input((n, 19), ["n", 19]), net.input((2, n, 5), [2, "n", 5])
    scores = net.Softmax(net.MatMul(keys, net.Transpose(keys, perm=[0, 2, 1])))
    return [
        net.Relu(net.Gemm(x, net.weight(19, 21), net.random(21))),
        net.MatMul(x, net.input((19, 9))),
        net.MatMul(x, net.input((19,))),
        net.MatMul(scores, keys),
    ]


def integer_products(net, n):
    levels = net.input(_whole(net, (n, 19), np.uint8, 0, 256), ["n", 19])
    # With larger weights, ONNX Runtime's own sums saturate on AVX2.
    return [
        net.MatMulInteger(levels, _whole(net, (19, 21), np.int8, -64, 64)),
        net.MatMulInteger(levels, net.input(_whole(net, (19, 5), np.uint8, 0, 256)), np.uint8(3)),
    ]


def four_bits(net, x, **attributes):
    words, zeros = (_whole(net, shape, np.uint8, 0, 256) for shape in ((21, 2, 16), (21,)))
    sizes = {"K": 64, "N": 21, "block_size": 32, "domain": "com.microsoft"}
    return net.MatMulNBits(x, words, net.random(21, 2), zeros, **sizes, **attributes)


def packed_products(net, n):
    """Bytes hold the rows, so rounding them changes nothing."""
    x = net.input(np.full((n, 64), 127, np.float32), ["n", 64])
    return [four_bits(net, x), four_bits(net, x, accuracy_level=4)]


def long_attention(net, n):
    q, k = net.input((n, 5), ["n", 5]), net.input((9 * n, 5), ["keys", 5])
    mask = net.input(
        np.where(np.tri(n, 9 * n, 8 * n), 0, -np.inf).astype(np.float32), ["n", "keys"]
    )
    return [net.MatMul(net.Softmax(net.Add(net.MatMul(q, net.Transpose(k)), mask)), k)]


def windows(net, n):
    x = net.input((1, 5, 5, n), [1, 5, 5, "n"])
    dense = net.Conv(x, net.weight(11, 5, 3, 3), pads=[1] * 4, strides=[2, 2])
    return [
        net.Conv(dense, net.weight(11, 1, 3, 3), group=11, pads=[1] * 4),
        net.Conv(x, net.weight(5, 1, 3, 3), group=5, pads=[1] * 4),
        net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        net.Resize(x, "", np.float32([1, 1, 1, 2]), mode="linear"),
    ]


def sampling(net, n):
    x, grid = net.input((2, 33, 3, 4)), net.input((2, n, 9, 2), [2, "n", 9, 2])
    planes = net.input((1, 2, 11, n), [1, 2, 11, "n"])
    return [
        net.GridSample(x, grid),
        net.GridSample(planes, net.input((1, 3, 19, 2)), mode="bicubic", padding_mode="border"),
        net.MaxPool(planes, kernel_shape=[9, 9], pads=[4] * 4),
        net.Transpose(net.input((3, n), [3, "n"])),
        net.Transpose(net.input((n, 3), ["n", 3])),
    ]


def long_lists(net, n):
    bits = net.input(net.rng.random(35 * n) < 0.1, ["items"])
    return [
        *net.TopK(net.input((2, 35 * n), [2, "items"]), np.array([9]), outputs=2),
        net.NonZero(net.Not(bits)),
        net.DFT(net.input((n, 64, 2), ["n", 64, 2])),
    ]


def winograd(net, n):
    x = net.input((1, 35, 13, n), [1, 35, 13, "n"])
    return [net.Conv(x, net.weight(37, 35, 3, 3), pads=[1] * 4)]


_CONTROL = """g (int64 trips, bool c, float[n] x) => (float[] all, float[] rows, float[] y) {
    all, rows = Loop(trips, "", x) <body = body
        (int64 i, bool go, float[?] p) => (bool on, float[?] q, float[n] row) {
            on = Identity(go)  f = Cast<to = 1>(i)  row = Add(x, f)  q = Concat<axis = 0>(p, row)
        }>
    y = If(c) <
        then_branch = a () => (float[] p) { p = Tanh(all) },
        else_branch = b () => (float[] p) { p = Neg(x) }>
}"""


def trees(net, n):
    """One tree, which is a chain."""
    count = 7
    inner, ids = np.arange(2 * count + 1) < count, np.arange(2 * count + 1)
    lists = {"nodes_treeids": 0 * ids, "nodes_nodeids": ids, "nodes_featureids": ids % 3}
    lists |= {"nodes_modes": np.where(inner, "BRANCH_LEQ", "LEAF"), "nodes_values": ids / 9 - 1}
    lists |= {
        "nodes_truenodeids": (ids + count + 1) * inner,
        "nodes_falsenodeids": (ids + 1) * inner,
    }
    lists |= {"target_treeids": 0 * ids[count:], "target_nodeids": ids[count:]}
    lists |= {"target_ids": 0 * ids[count:], "target_weights": ids[count:] / 2}
    attributes = {name: array.tolist() for name, array in lists.items()}
    x = net.input((n, 3), ["n", 3])
    return [net.TreeEnsembleRegressor(x, domain="ai.onnx.ml", n_targets=1, **attributes)]


_BUILDERS = (elementwise, reductions, movement, data_sized, products, integer_products, windows)
BUILDERS = {
    builder.__name__: builder
    for builder in (
        *_BUILDERS,
        packed_products,
        long_attention,
        winograd,
        sampling,
        long_lists,
        trees,
    )
}
KINDS = (*BUILDERS, "control_flow")


def build(kind, n):
    """A model in which "n" is symbolic, and inputs of that size."""
    net = Net()
    if kind == "control_flow":
        feeds = {"trips": np.array(1 + n % 5), "c": np.array(n % 2 == 1), "x": net.random(n)}
        return parse(_CONTROL), feeds
    return net.model(*BUILDERS[kind](net, n)), net.feeds


def case(kind, sizes):
    """A model, the `shapes` to compile it with, and inputs for each size. One size is fixed."""
    model, feeds = build(kind, sizes[0])
    shapes = {name: x.shape for name, x in feeds.items()} if len(sizes) == 1 else {}
    return model, shapes, [build(kind, n)[1] for n in sizes]


def long_tiles():
    """Two rows, and so two tiles, each of which would take minutes.

    It gives the model, those inputs, short ones, and the output for the short ones.
    """
    net = Net()
    a, b = net.input(np.zeros((2, 1, 1)), [2, "n", 1], "a"), net.input(np.zeros(3), ["m"], "b")
    model = net.model(net.ReduceProd(net.Cos(net.Mul(a, b)), axes=[1, 2], keepdims=0))
    return model, {"a": np.ones((2, 1 << 17, 1)), "b": np.ones(1 << 17)}, net.feeds, [1, 1]

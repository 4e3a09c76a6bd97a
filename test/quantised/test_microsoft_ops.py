"""The ops of ONNX Runtime's own domain, against ONNX Runtime.

They are made of other ops, which have their own tests in C.
"""

import itertools

import numpy as np
import pytest

import fusewright
from support.graphs import INTERPRETED, MICROSOFT, Net, assert_agree, run_onnxruntime
from support.quantised import check_within_a_step, integers, scales, weights, zeros


def test_fused_matmul_transposes():
    net, outputs = Net(), []
    a, b = net.input((3, 3, 3, 3)), net.input((3, 3, 3, 3))
    for flags in itertools.product((0, 1), repeat=4):
        attributes = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags))
        outputs.append(net.FusedMatMul(a, b, alpha=0.3, **attributes, **MICROSOFT))
    outputs.append(net.FusedMatMul(net.input((3,)), (5, 3), transA=1, transB=1, **MICROSOFT))
    net.check(*outputs, **INTERPRETED)


def test_fused_activations():
    net, outputs = Net(), []
    x, residual, rows = net.input((1, 3, 6, 6)), net.input((1, 4, 6, 6)), net.input((4, 5))
    cases = {"Relu": [], "Tanh": [], "Clip": [-1, 2], "LeakyRelu": [0.3], "HardSigmoid": [0.4, 0.1]}
    for name, values in cases.items():
        values = [*map(float, values)]
        given = {"activation": name, "activation_params": values or None, **MICROSOFT}
        outputs.append(net.FusedConv(x, (4, 3, 3, 3), (4,), residual, pads=[1] * 4, **given))
        if name != "Clip":
            given = dict(zip(("activation_alpha", "activation_beta"), values), activation=name)
            product = {"alpha": 0.7, "beta": 2.0, "transB": 1}
            outputs.append(net.FusedGemm(rows, (6, 5), (6,), **product, **given, **MICROSOFT))
    net.check(*outputs, **INTERPRETED)


def test_gelus():
    net = Net()
    x = net.input(net.random(2, 3, 16) * 2)
    net.check(
        net.Gelu(x, **MICROSOFT),
        net.BiasGelu(x, (16,), **MICROSOFT),
        net.FastGelu(x, **MICROSOFT),
        net.FastGelu(x, (16,), **MICROSOFT),
        net.QuickGelu(x, **MICROSOFT),
        net.QuickGelu(x, alpha=1.0, **MICROSOFT),
        tolerance=1e-5,
        **INTERPRETED,
    )


def test_layer_normalisations_at_an_old_opset():
    net, row = Net(opset=12), (8,)
    x, skip = net.input((2, 3, 8)), net.input((2, 3, 8))
    summed = [
        net.SkipLayerNormalization(x, skip, row, row, row, outputs=4, epsilon=0.1, **MICROSOFT),
        net.SkipSimplifiedLayerNormalization(x, skip, row, row, outputs=4, **MICROSOFT),
    ]
    for node in net.nodes:
        node.output[1] = node.output[2] = ""
    net.check(
        *(results[place] for results in summed for place in (0, 3)),
        net.SkipLayerNormalization(x, (3, 8), row, **MICROSOFT),
        net.LayerNormalization(x, row, row),
        net.SimplifiedLayerNormalization(x, row, epsilon=0.1),
        net.SimplifiedLayerNormalization(x, (3, 8), axis=1),
        **INTERPRETED,
    )


def test_embeddings():
    net = Net()
    words, kinds, places = (net.input(net.rng.integers(0, n, (2, 5), np.int32)) for n in (9, 2, 7))
    mask = net.input(np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]))
    tables, norm = [(9, 8), (7, 8)], [(8,), (8,)]
    embed = net.EmbedLayerNormalization
    small = [weights(net, shape, np.uint8) for shape in (*tables, (2, 8), *norm)]
    parameters = [scales(net) for _ in small] + [zeros(net) for _ in small]
    net.check(
        *net.QEmbedLayerNormalization(
            words, kinds, *small, mask, *parameters, outputs=2, **MICROSOFT
        ),
        *embed(words, kinds, *tables, (2, 8), *norm, mask, outputs=3, **MICROSOFT),
        *embed(words, "", *tables, "", *norm, "", places, outputs=2, **MICROSOFT),
        **INTERPRETED,
    )


def masks(net, queries, keys):
    marks = net.rng.integers(0, 2, (2, queries, keys), np.int32)
    marks[..., 0] = 1
    given = ([keys - 2, keys], [keys - 1, keys, 0, 1], marks[:, 0], marks)
    return ["", *(net.input(np.int32(mask)) for mask in given)]


@pytest.mark.parametrize("causal", [0, 1])
def test_attention(causal):
    net, outputs = Net(), []
    x, w = net.input((2, 5, 8), ["batch", "length", 8]), net.constant(net.random(8, 36) / 2)
    given = {"num_heads": 3, "unidirectional": causal, **MICROSOFT}
    for mask in masks(net, 5, 5)[:: 1 + causal * 2]:
        outputs.append(net.Attention(x, w, (36,), mask, **given))
    uneven = {"qkv_hidden_sizes": [9, 9, 18], "scale": 0.2}
    outputs.append(net.Attention(x, w, (36,), "", "", (1, 3, 5, 5), **uneven, **given))
    past, mask = net.input((2, 2, 3, 2, 4)), masks(net, 5, 7)[3]
    outputs += net.Attention(x, w, (36,), mask, past, outputs=2, **given)
    q, q_weights = net.input(integers(net, (2, 5, 8))), weights(net, (8, 36))
    for each in ((), (36,)):
        factors = scales(net), scales(net, each, 0.01)
        points = zeros(net), zeros(net, each, np.int8)
        operands = q, q_weights, (36,), *factors, mask, *points, past
        outputs += net.QAttention(*operands, outputs=2, **given)
    net.check(*outputs, **INTERPRETED)


def test_multi_head_attention():
    net, outputs = Net(), []
    q, k, v = net.input((2, 5, 12)), net.input((2, 7, 12)), net.input((2, 7, 6))
    given = {"num_heads": 3, **MICROSOFT}
    for mask in masks(net, 5, 7):
        if mask != "x4":
            outputs.append(net.MultiHeadAttention(q, k, v, (30,), mask, (2, 1, 5, 7), **given))
    outputs.append(net.MultiHeadAttention(q, (2, 3, 7, 4), (2, 3, 7, 4), (36,), **given))
    past = (2, 3, 2, 4)
    operands = q, (2, 5, 12), (2, 5, 12), "", "", "", past, past
    outputs += net.MultiHeadAttention(*operands, outputs=3, unidirectional=1, **given)
    net.check(*outputs, **INTERPRETED)


def angles(net, size):
    turns = net.random(12, size)
    return net.constant(np.cos(turns)), net.constant(np.sin(turns))


def test_rotary_positions():
    net = Net()
    x, places = net.input((2, 3, 32)), net.input(net.rng.integers(0, 12, (2, 3)))
    part = {"num_heads": 2, "rotary_embedding_dim": 8}
    net.check(
        net.RotaryEmbedding(x, places, *angles(net, 4), **MICROSOFT),
        net.RotaryEmbedding(x, [5], *angles(net, 4), interleaved=1, **part, **MICROSOFT),
        net.RotaryEmbedding(net.input((2, 4, 3, 8)), places, *angles(net, 4), **MICROSOFT),
        **INTERPRETED,
    )


@pytest.mark.parametrize(
    ("packed", "attributes"),
    [
        (False, {"softcap": 2.0, "scale": 0.4, "local_window_size": 2}),
        (True, {"do_rotary": 1}),
    ],
)
def test_group_query_attention_from_prompt_to_steps(packed, attributes):
    net, size = Net(), 16
    widths = [8 * size] if packed else [4 * size, 2 * size, 2 * size]
    new = [net.input((1, 1, width), ["batch", "new", width]) for width in widths]
    past = [net.input((1, 2, 1, size), ["batch", 2, "past", size]) for _ in "kv"]
    last, total = net.input(np.int32([0]), ["batch"]), net.input(np.int32(0))
    operands = *new, *[""] * (3 - len(new)), *past, last, total, *angles(net, 8) * packed
    heads = {"num_heads": 4, "kv_num_heads": 2, **MICROSOFT}
    model = net.model(*net.GroupQueryAttention(*operands, outputs=3, **heads, **attributes))
    compiled = fusewright.compile(model, backend="interpreter")
    # A prompt, a step with rows of two lengths, a step in a cache with room, and a further prompt.
    for count, held, lengths in [(4, 0, [4, 4]), (1, 5, [6, 3]), (1, 9, [4]), (3, 4, [7])]:
        feeds = {x: net.random(len(lengths), count, width) for x, width in zip(new, widths)}
        feeds |= {x: net.random(len(lengths), 2, held, size) for x in past}
        feeds |= {last: np.int32(lengths) - 1, total: np.array(max(lengths), np.int32)}
        assert_agree(compiled.run(feeds), run_onnxruntime(model, feeds))
    for wrong in (-1, 7):
        with pytest.raises(fusewright.Error, match="groupqueryattention0"):
            compiled.run(feeds | {last: np.int32([wrong])})


def shared_heads(net, queries, added, held, lengths, *rest, **attributes):
    """GroupQueryAttention with two heads of 16 that share their keys."""
    batch, total = len(lengths), np.int32(max(*lengths, queries))
    new = [net.input((batch, *shape)) for shape in ((queries, 32), (added, 16), (added, 16))]
    past = [net.input((batch, 1, held, 16)) if held else "" for _ in "kv"]
    heads = {"num_heads": 2, "kv_num_heads": 1, **MICROSOFT}
    operands = *new, *past, np.int32(lengths) - 1, total, *rest
    return net.GroupQueryAttention(*operands, outputs=3, **heads, **attributes)


def test_group_query_attention_with_position_ids_padding_and_no_new_keys():
    net = Net()
    tables, rotary = angles(net, 8), {"do_rotary": 1}
    net.check(
        *shared_heads(net, 3, 3, 0, [3, 3], *tables, [[2, 5, 1], [3, 3, 0]], **rotary),
        *shared_heads(net, 1, 1, 2, [3, 2], *tables, [[5], [3]], **rotary),
        *shared_heads(net, 4, 4, 0, [4, 2]),
        *shared_heads(net, 2, 0, 4, [4], *tables, **rotary),
        **INTERPRETED,
    )


@pytest.mark.parametrize(
    ("sizes", "attributes", "message"),
    [
        ((2, 1, 3, [4]), {}, "a key for each query"),
        ((1, 1, 1, [4]), {}, "more than the past and new keys"),
        ((2, 2, 0, [2]), {"local_window_size": 0}, "local_window_size"),
    ],
)
def test_group_query_attention_without_the_keys_that_it_needs(sizes, attributes, message):
    net = Net()
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(net.model(*shared_heads(net, *sizes, **attributes)))


def test_the_last_query_of_a_causal_attention_sees_every_key():
    net, heads = Net(), {"num_heads": 2, "unidirectional": 1, **MICROSOFT}
    k, v = net.input((2, 4, 4)), net.input((2, 4, 4))
    queries = [net.input((2, count, 4)) for count in (1, 2, 6)]
    net.check(*(net.MultiHeadAttention(q, k, v, **heads) for q in queries), **INTERPRETED)


def test_skip_layer_normalisations_give_their_statistics():
    net = Net()
    operands = net.input((2, 3, 4)), net.input((3, 4)), (4,)
    ops = net.SkipLayerNormalization, net.SkipSimplifiedLayerNormalization
    net.check(*(y for op in ops for y in op(*operands, outputs=4, **MICROSOFT)), **INTERPRETED)


def test_products_that_give_floats():
    net, outputs = Net(), []
    x, q = net.input((2, 5, 24)), net.input(integers(net, (5, 24)))
    for each, dtype in itertools.product(((), (9,)), (np.int8, np.uint8)):
        w, scale, zero = weights(net, (24, 9), dtype), scales(net, each), zeros(net, each, dtype)
        own, point = scales(net), zeros(net)
        bias = net.constant(net.rng.integers(-9000, 9000, 9), np.int32)
        outputs += [
            net.DynamicQuantizeMatMul(x, w, scale, zero, (9,), **MICROSOFT),
            net.DynamicQuantizeMatMul(x, w, scale, **MICROSOFT),
            net.MatMulIntegerToFloat(q, w, own, scale, point, zero, (9,), **MICROSOFT),
            # ONNX Runtime's optimiser may give the scales the other way round.
            net.MatMulIntegerToFloat(q, w, scale, own, point, zero, **MICROSOFT),
            net.QGemm(q, own, point, w, scale, zero, bias, alpha=0.5, **MICROSOFT),
        ]
    net.check(*outputs, **INTERPRETED)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_of_a_few_bits(bits):
    net = Net()
    x, w = net.input((2, 3, 40)), net.constant(integers(net, (6, 3, 2 * bits)))
    points = ["", net.constant(integers(net, (6, -(-3 * bits // 8))))]
    given = {"K": 40, "N": 6, "bits": bits, "block_size": 16, **MICROSOFT}
    outputs = [net.MatMulNBits(x, w, scales(net, (6, 3)), z, "", (6,), **given) for z in points]
    net.check(*outputs, **INTERPRETED)


@pytest.mark.parametrize("dtype", [np.uint8, pytest.param(np.int8, marks=pytest.mark.slow)])
def test_qlinear_ops(dtype):
    net = Net()

    def operand(*shape):
        return net.input(integers(net, shape, dtype)), *result(0.02)

    def result(scale):
        return scales(net, around=scale), zeros(net, (), dtype)

    x, y, row = operand(4, 16, 7, 7), operand(4, 16, 7, 7), operand(7)
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2], **MICROSOFT}
    w = weights(net, (5, 7, 1, 1)), scales(net), net.constant(0, np.int8)
    matrix = weights(net, (9, 12)), scales(net, (9,)), net.constant([0] * 9, np.int8)
    unit = net.constant(1 / 256), net.constant(np.iinfo(dtype).min, dtype)
    check_within_a_step(
        net,
        net.QLinearAdd(*x, *row, *result(0.04), **MICROSOFT),
        net.QLinearMul(*x, *y, *result(0.04), **MICROSOFT),
        net.QLinearSigmoid(*x, *unit, **MICROSOFT),
        net.QLinearLeakyRelu(*x, *result(0.02), alpha=0.2, **MICROSOFT),
        net.QLinearAveragePool(*x, *result(0.01), **window),
        net.QLinearAveragePool(*x, *result(0.01), count_include_pad=1, channels_last=1, **window),
        net.QLinearGlobalAveragePool(*x, *result(0.01), **MICROSOFT),
        net.QLinearGlobalAveragePool(*x, *result(0.01), channels_last=1, **MICROSOFT),
        net.QLinearConcat(*result(0.02), *x, *y, axis=-3, **MICROSOFT),
        net.QLinearSoftmax(*x, *unit, axis=2, opset=13, **MICROSOFT),
        net.QLinearSoftmax(*x, *unit, axis=2, opset=11, **MICROSOFT),
        net.QLinearWhere(net.input(net.random(7, 7) > 0), *x, *y, *result(0.02), **MICROSOFT),
        net.QLinearConv(*x, *w, *result(0.1), channels_last=1, **MICROSOFT),
        net.QGemm(*operand(12, 8), *matrix, "", *result(0.1), transA=1, transB=1, **MICROSOFT),
        **INTERPRETED,
    )


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "message"),
    [
        ("Attention", [(8, 24), (24,)], {"num_heads": 2, "do_rotary": 1}, "do_rotary"),
        ("Attention", [(8, 25), (25,)], {"num_heads": 2}, "cannot split"),
        ("Attention", [(8, 24), (24,)], {"num_heads": 3}, "cannot reshape"),
        ("MultiHeadAttention", [], {"num_heads": 2}, "input 1 is missing"),
        ("FusedConv", [(3, 5, 1)], {"activation": "Wobble"}, "Wobble"),
        ("QuickGelu", [], {"beta": 0.0}, "the attribute beta"),
        ("Gelu", [(8,)], {}, "its input 'c0'"),
        ("GroupQueryAttention", [], {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
    ],
)
def test_what_is_lacking_or_wrong_is_named(op_type, operands, attributes, message):
    net = Net()
    y = getattr(net, op_type)(net.input((2, 5, 8)), *operands, **attributes, **MICROSOFT)
    with pytest.raises(fusewright.Error, match=f"{op_type}.*{message}"):
        fusewright.compile(net.model(y), backend="interpreter")

"""The rarer masks, inputs and outputs of ONNX Runtime's attention ops."""

import numpy as np
import pytest
from onnx import TensorProto

import fusewright
from support.graphs import INTERPRETED, Net, assert_agree
from support.values import check

HEADS = {"domain": "com.microsoft", "num_heads": 2}


def ints(values):
    return np.array(values, np.int32)


def checked(net, outputs):
    """ONNX Runtime infers no type for the scores."""
    model = net.model(*outputs)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    check(model, net.feeds, **INTERPRETED)


@pytest.mark.parametrize("mask", [[2, 3, 0, 3, 6, 0, 2, 5], [[1], [1]], [[1, 1, 0], [1, 1, 1]]])
def test_masks_and_scores(mask):
    net = Net()
    x, mask = net.input((2, 3, 8)), net.input(ints(mask))
    outputs = [net.Attention(x, (8, 24), (24,), mask, **HEADS)]
    if net.feeds[mask].size != 2:
        outputs += net.MultiHeadAttention(x, x, x, "", mask, (1, 2, 3, 3), outputs=4, **HEADS)
    checked(net, outputs)


def test_scores_under_a_causal_mask():
    net = Net()
    x, past = net.input((2, 3, 8)), net.input((2, 2, 2, 4))
    operands = x, x, x, "", "", "", past, past
    checked(net, net.MultiHeadAttention(*operands, outputs=4, unidirectional=1, **HEADS))


def test_each_beam_reads_the_past_of_others():
    net = Net()
    operands = [*(net.input((4, 1, 8)) for _ in "qkv"), "", "", ""]
    operands += [net.input((4, 2, 6, 4)), net.input((4, 2, 6, 4)), net.input(ints([3]))]
    beams = net.input(ints(net.rng.integers(2, size=(2, 2, 6))))
    checked(net, net.MultiHeadAttention(*operands, beams, outputs=3, **HEADS)[:1])


@pytest.mark.parametrize("when", [1, 2])
def test_the_scores_of_grouped_attention(when):
    net = Net()
    operands = [net.input((1, 3, size)) for size in (32, 16, 16)]
    operands += ["", "", ints([2]), ints(3), "", "", "", (1, 1, 3, 3)]
    settings = HEADS | {"num_heads": 4, "kv_num_heads": 2, "softcap": 2.0, "local_window_size": 2}
    checked(net, net.GroupQueryAttention(*operands, outputs=4, qk_output=when, **settings))


def test_forms_that_onnx_runtime_takes_only_on_a_gpu_equal_the_plain_ones():
    net = Net()
    packed, mask = net.random(2, 3, 2, 3, 4), ints(net.rng.integers(2, size=(2, 1, 5, 5)))
    q, k, v = (net.input(packed[:, :, :, n].reshape(2, 3, 8)) for n in range(3))
    weights = q, net.random(8, 24), net.random(24)
    pairs = [
        (
            net.MultiHeadAttention(net.input(packed), **HEADS),
            net.MultiHeadAttention(q, k, v, **HEADS),
        ),
        (
            net.MultiHeadAttention(q, packed[:, :, :, 1:], **HEADS),
            net.MultiHeadAttention(q, k, v, **HEADS),
        ),
        (
            net.Attention(*weights, mask, **HEADS),
            net.Attention(*weights, mask[:, 0, :3, :3], **HEADS),
        ),
    ]
    found = fusewright.compile(net.model(*sum(pairs, ())), backend="interpreter").run(net.feeds)
    for rare, plain in pairs:
        assert_agree({"y": found[rare]}, {"y": found[plain]})

"""Each spelling of attention takes its keys by blocks, and agrees with ONNX Runtime."""

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from support.graphs import MICROSOFT, Net, assert_agree, run_onnxruntime

QUERIES, KEYS = 70, 600
LOWEST = np.finfo(np.float32).min


def operands(net, shared=2):
    q = net.input((1, 2, QUERIES, 8), ["b", 2, "s", 8])
    return q, *(net.input((1, shared, KEYS, 8), ["b", shared, "t", 8]) for _ in "kv")


def band():
    """Rows see a band of keys with holes in it, and some see nothing."""
    rows, keys = np.indices((QUERIES, KEYS))
    seen = (abs(keys - 8 * rows) < 40) & (keys % 7 != 0)
    seen[[3, 60]] = False
    return seen


def attention(net, masked, softmax=None):
    q, k, v = operands(net)
    scores = masked(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2])))
    return net.MatMul((softmax or net.Softmax)(scores), v)


def added(low):
    def build(net):
        mask = net.input(np.where(band(), 0, low).astype(np.float32), ["s", "t"])
        return attention(net, lambda x: net.Add(x, mask))

    return build


def by_hand(net):
    def softmax(x):
        powers = net.Exp(net.Sub(x, net.ReduceMax(x, np.array([-1]))))
        return net.Div(powers, net.ReduceSum(powers, np.array([-1])))

    return attention(net, lambda x: net.Where(net.input(band(), ["s", "t"]), x, LOWEST), softmax)


def standard(net):
    return net.Attention(*operands(net, 1), net.input(band(), ["s", "t"]), softcap=5.0)


SPELLINGS = {
    "unmasked": lambda net: attention(net, lambda x: net.Mul(x, 30.0)),
    "infinite": added(-np.inf),
    "lowest": added(LOWEST),
    "mild": added(-3.0),
    "by hand": by_hand,
    "Attention": standard,
    "causal": lambda net: net.Attention(*operands(net), is_causal=1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_keys_go_by_in_blocks(spelling):
    net = Net(opset=23)
    (outcome,) = net.check(SPELLINGS[spelling](net)).report.passes["online-softmax"].matches
    assert ("skipped" in outcome.choice) == (spelling != "unmasked")


def test_a_reduction_among_the_scores_is_not_taken_for_a_mask():
    """Its axis has the name of the keys', and is longer."""
    net = Net()
    least = net.ReduceMin(net.input((2, 900, 400)), axes=[1], keepdims=0)
    scores = net.MatMul(net.input((2, 16)), net.input((16, 400)))
    chosen = net.Where(
        net.input(np.tile(np.arange(400) < 300, (2, 1))), least, net.Mul(scores, 0.1)
    )
    y = net.MatMul(net.Softmax(chosen), net.input((400, 16)))
    assert net.check(y, backends=["interpreter"]).report.passes["online-softmax"].applied == 1


def test_no_keys_give_zeros():
    net = Net()
    model = fusewright.compile(net.model(attention(net, lambda x: x)))
    feeds = {name: x[:, :, :0] if x.shape[2] == KEYS else x for name, x in net.feeds.items()}
    (found,) = model.run(feeds).values()
    assert found.shape == (1, 2, QUERIES, 8) and not found.any()


def test_each_pass_keeps_the_results(tmp_path):
    net = Net(opset=23)
    onnx.save(net.model(SPELLINGS["causal"](net)), path := tmp_path / "model.onnx")
    np.save(keys := tmp_path / "keys.npy", net.feeds["x1"])
    assert (
        main(["run", str(path), f"--input=x1={keys}", f"--input=x2={keys}", "--verify-each"]) == 0
    )


def grouped(net, count, held, lengths, extras=None, **attributes):
    """GroupQueryAttention with four heads of 16 on two. `extras` has inputs by their places."""
    batch, total = len(lengths), max(*lengths, count)
    new = [net.input((batch, count, width)) for width in (64, 32, 32)]
    past = [net.input((batch, 2, held, 16)) if held else "" for _ in "kv"]
    given = [*new, *past, net.input(np.int32(lengths) - 1), np.int32(total)]
    given += [(extras or {}).get(place, "") for place in range(7, max(extras or [6]) + 1)]
    heads = {"num_heads": 4, "kv_num_heads": 2, **attributes}
    return net.GroupQueryAttention(*given, outputs=3, **heads, **MICROSOFT)


def test_queries_and_keys_may_name_their_batch_differently():
    net = Net()
    q = net.input((2, 3, 32), ["batch", "s", 32])
    k, v = (net.input((2, 3, 16), ["other", "s", 16]) for _ in "kv")
    lengths = net.input(np.int32([2, 2]), ["batch"]), np.int32(3)
    how = {"num_heads": 2, "kv_num_heads": 1, "outputs": 3, **MICROSOFT}
    net.check(*net.GroupQueryAttention(q, k, v, "", "", *lengths, **how), backends=["interpreter"])


def test_biases_sinks_windows_on_padding_and_no_causal_mask():
    net = Net()
    net.check(
        *grouped(net, 3, 4, [7], {10: net.input((1, 4, 3, 7))}),
        *grouped(net, 1, 9, [6, 4], {10: net.input((2, 1, 1, 6)), 11: (4,)}),
        *grouped(net, 300, 0, [300], {11: (4,)}),
        *grouped(net, 4, 0, [4], smooth_softmax=1),
        *grouped(net, 6, 0, [6, 3, 1], local_window_size=2),
        *grouped(net, 4, 0, [4, 4], causal=0),
        backends=["interpreter"],
    )


def test_chunks_that_are_padded_to_one_length():
    net = Net()
    counts = [3, 1]
    model = net.model(*grouped(net, 3, 12, [7, 9], {16: net.input(np.int32(counts))}))
    found = fusewright.compile(model, backend="interpreter").run(net.feeds)
    for got, wanted in zip(found.values(), run_onnxruntime(model, net.feeds).values()):
        for row, count in enumerate(counts if got.ndim == 3 else [7, 9]):
            np.testing.assert_allclose(
                got[row, ..., :count, :], wanted[row, ..., :count, :], atol=1e-5
            )


def test_queries_and_keys_are_normalised_by_head():
    """ONNX Runtime refuses the two weights on a CPU, so it gets what they should give."""
    nets, weights = (Net(), Net()), [Net(seed=n).random(16) for n in (1, 2)]
    ours = nets[0].model(
        *grouped(nets[0], 3, 2, [5], dict(zip((14, 15), weights)), k_norm_epsilon=2.0)
    )
    theirs = nets[1].model(*grouped(nets[1], 3, 2, [5]))
    for name, weight, epsilon in zip(("x0", "x1"), weights, (1e-6, 2)):
        x = nets[1].feeds[name].reshape(1, 3, -1, 16)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight
        nets[1].feeds[name] = x.reshape(1, 3, -1)
    found = fusewright.compile(ours, backend="interpreter").run(nets[0].feeds)
    assert_agree(found, run_onnxruntime(theirs, nets[1].feeds))


def test_multi_head_attention_in_a_buffer_with_room():
    """It gives what the op gives for the part of the buffer that is in use."""
    nets = Net(), Net()
    models = []
    for net, room in zip(nets, (9, 4)):
        new, caches = [net.input((2, 2, 16)) for _ in "qkv"], [net.random(2, 2, 9, 8) for _ in "kv"]
        past = [net.input(x[:, :, :room].copy()) for x in caches]
        past += [net.input(np.int32([4]))] * (room == 9)
        heads = {"num_heads": 2, "unidirectional": 1, **MICROSOFT}
        models.append(
            net.model(*net.MultiHeadAttention(*new, "", "", "", *past, outputs=3, **heads))
        )
    found = fusewright.compile(models[0], backend="interpreter").run(nets[0].feeds)
    assert [x.shape[2] for x in found.values()] == [16, 9, 9]
    used = {name: x[:, :, :6] if x.ndim == 4 else x for name, x in found.items()}
    assert_agree(used, run_onnxruntime(models[1], nets[1].feeds))


def test_an_appended_cache_is_exported_as_onnx(tmp_path):
    net, out = Net(), tmp_path / "out.onnx"
    onnx.save(model := net.model(*grouped(net, 1, 9, [6, 4])), path := tmp_path / "model.onnx")
    assert main(["compile", str(path), "--emit", "onnx", "-o", str(out)]) == 0
    assert_agree(run_onnxruntime(out, net.feeds), run_onnxruntime(model, net.feeds))

"""Small decoders as exporters write them, and a loop that feeds their caches by hand."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from support.graphs import MICROSOFT, Net, onnxruntime_session

VOCABULARY, HEADS, SHARED, SIZE = 50, 4, 2, 16
WIDTH = HEADS * SIZE


def _split(net, x, heads):
    return net.Transpose(net.Reshape(x, np.array([0, 0, heads, SIZE])), perm=[0, 2, 1, 3])


def _fused(net, projected, past, mask, **attributes):
    """As genai's builder writes it."""
    ones = net.ReduceSum(mask, np.array([1]), keepdims=0)
    last = net.Cast(net.Sub(ones, np.array(1)), to=TensorProto.INT32)
    total = net.Cast(net.Gather(net.Shape(mask), np.array(1)), to=TensorProto.INT32)
    turns = np.outer(np.arange(700), 0.5 ** np.arange(SIZE // 2)).astype(np.float32)
    heads = {"num_heads": HEADS, "kv_num_heads": SHARED, "do_rotary": 1, **attributes}
    operands = *projected, *past, last, total, np.cos(turns), np.sin(turns)
    return net.GroupQueryAttention(*operands, outputs=3, **heads, **MICROSOFT)


def _spelled_out(net, projected, past, mask, is_causal=True):
    """As PyTorch exports scaled_dot_product_attention."""
    q, *new = (_split(net, x, n) for x, n in zip(projected, (HEADS, SHARED, SHARED)))
    present = [net.Concat(old, x, axis=-2) for old, x in zip(past, new)]

    def repeated(x):
        x = net.Expand(net.Unsqueeze(x, np.array([2])), np.array([1, 1, HEADS // SHARED, 1, 1]))
        return net.Reshape(x, np.array([0, HEADS, -1, SIZE]))

    k, v = map(repeated, present)
    scores = net.MatMul(net.Mul(q, 0.5), net.Mul(net.Transpose(k, perm=[0, 1, 3, 2]), 0.5))
    before, total = (net.Gather(net.Shape(x), np.array(2)) for x in (past[0], k))
    keys, rows = (net.Range(start, total, np.array(1)) for start in (np.array(0), before))
    seen = net.Cast(net.Unsqueeze(mask, np.array([1, 2])), to=TensorProto.BOOL)
    if is_causal:
        seen = net.And(seen, net.LessOrEqual(keys, net.Unsqueeze(rows, np.array([1]))))
    shares = net.Softmax(net.Add(scores, net.Where(seen, 0.0, -np.inf)))
    mixed = net.MatMul(net.Where(net.IsNaN(shares), 0.0, shares), v)
    return net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), np.array([0, 0, WIDTH])), *present


def decoder(style="fused", layers=1, is_merged=False, **attributes):
    """The mask has the size name of the ids, and the head size is open, as in real exports."""
    net, names = Net(), {}
    ids = net.input(np.zeros((1, 1), np.int64), ["batch", "sequence"], "input_ids")
    mask = net.input(np.ones((1, 1), np.int64), ["batch", "sequence"], "attention_mask")
    x = net.Gather(net.random(VOCABULARY, WIDTH), ids)
    for layer in range(layers):
        dims, kinds = ["batch", SHARED, "past_sequence", "head"], ("key", "value")
        past = [
            net.input((1, SHARED, 0, SIZE), dims, f"past_key_values.{layer}.{y}") for y in kinds
        ]
        widths = (WIDTH, SHARED * SIZE, SHARED * SIZE)
        projected = [net.MatMul(x, net.weight(WIDTH, n, fan_in=WIDTH)) for n in widths]
        attend = _fused if style == "fused" else _spelled_out
        mixed, *present = attend(net, projected, past, mask, **attributes)
        names |= {y: f"present.{layer}.{kind}" for y, kind in zip(present, kinds)}
        x = net.Add(x, net.MatMul(mixed, 3 * net.weight(WIDTH, WIDTH)))
    logits = net.Add(net.MatMul(x, net.weight(WIDTH, VOCABULARY)), net.random(VOCABULARY) / 9)
    if is_merged:

        def branch(op):
            result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
            return helper.make_graph([helper.make_node(op, [logits], [op])], op, [], [result])

        flag = net.input(np.array([True]), name="use_cache_branch")
        logits = net.If(flag, then_branch=branch("Identity"), else_branch=branch("Neg"))
    names = {logits: "logits"} | names
    for node in net.nodes:
        for values in (node.input, node.output):
            values[:] = [names.get(name, name) for name in values]
    return net.model(*names.values())


OWN_MASK = {"attention_mask": ("batch", "total")}


def step_feeds(ids, before):
    ids = np.asarray(ids)
    return {
        "input_ids": ids,
        "attention_mask": np.ones((len(ids), before + ids.shape[1]), np.int64),
    }


class ByHand:
    """ONNX Runtime, with each run's caches fed to the next."""

    def __init__(self, model, batch=1):
        self.session, self.length = onnxruntime_session(model), 0
        self.names = [port.name for port in self.session.get_inputs()]
        empty = np.zeros((batch, SHARED, 0, SIZE), np.float32)
        self.past = {name: empty for name in self.names if name.startswith("past")}

    def run(self, ids):
        feeds = step_feeds(ids, self.length) | self.past | {"use_cache_branch": np.array([True])}
        logits, *present = self.session.run(None, {name: feeds[name] for name in self.names})
        self.past, self.length = dict(zip(self.past, present)), self.length + len(ids[0])
        return {"logits": logits}

    def greedy(self, prompt, count):
        tokens = [*prompt]
        for _ in range(count):
            tokens.append(int(self.run([tokens[self.length :]])["logits"][0, -1].argmax()))
        return tokens[len(prompt) :]


TEMPLATE = (
    "{% for m in messages %}{{ bos_token }} {{ m.content }} {% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }} {% endif %}"
)


def write_folder(folder, model, file="model.onnx", template=TEMPLATE, **config):
    """Token n is the word wn."""
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / file)
    words = {
        "type": "WordLevel",
        "unk_token": "w0",
        "vocab": {f"w{n}": n for n in range(VOCABULARY)},
    }
    tokenizer = {"version": "1.0", "added_tokens": [], "model": words}
    files = {
        "config.json": {"max_position_embeddings": 700, **config},
        "tokenizer.json": tokenizer | {"pre_tokenizer": {"type": "WhitespaceSplit"}},
        "tokenizer_config.json": {"bos_token": {"content": "w1"}, "chat_template": template},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def decoder_for_c():
    """One that needs no `shapes`: its mask has a size of its own, and its heads a fixed size."""
    source = decoder()
    source.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "total"
    for port in source.graph.input[2:]:
        port.type.tensor_type.shape.dim[3].dim_value = SIZE
    return source

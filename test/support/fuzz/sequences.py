"""Steps on sequences: the blocks of transformers and recurrent models, as exporters spell them."""

import numpy as np

from support.fuzz.graph import need
from support.fuzz.steps import activation, integers, step, weights


def _tokens(g):
    """Batch, length and a fixed width."""

    def fits(x):
        is_sequence = x.rank == 3 and len(set(x.shape[2])) == 1 and x.is_filled
        return is_sequence and x.dtype == np.float32 and x.is_finite and x.scale < 30

    if not any(map(fits, g.values)) or g.chance(0.3):
        g.most_elements = max(g.most_elements, 10000)
        g.values.append(g.leaf([g.size(3), g.size(65), g.size(65, False)], np.float32, 0))
    return g.pick(fits)


def _linear(g, x, width):
    y = g.add("MatMul", x, weights(g, (x.shape[-1][0], width), x.shape[-1][0]))
    return g.add("Add", weights(g, (width,), 1), y) if g.chance(0.5) else y


def _norm(g, x):
    """LayerNorm or RMSNorm, op by op."""
    last = integers([-1])
    if g.chance(0.6):
        x = g.add("Sub", x, g.add("ReduceMean", x, last, rounds=True))
    squares = g.add("Pow", x, np.float32(2)) if g.chance(0.5) else g.add("Mul", x, x)
    variance = g.add("Add", g.add("ReduceMean", squares, last, rounds=True), np.float32(0.5))
    y = g.add("Div", x, g.add("Sqrt", variance))
    return g.add("Mul", y, weights(g, x.shape[-1][:1], 1))


@step(2, length=2)
def spelled_norm(g):
    return _norm(g, _tokens(g))


@step(2, length=4)
def feed_forward(g):
    x, wide = _tokens(g), g.one_of(7, 16, 33, 64, 130)
    y = activation(g, _linear(g, x, wide))
    y = g.add("Mul", y, _linear(g, x, wide)) if g.chance(0.3) else y
    y = g.add("Add", _linear(g, y, x.shape[-1][0]), x)
    return _norm(g, y) if g.chance(0.4) else y


def _masked(g, scores):
    form = g.one_of("none", "added", "causal")
    if form == "added":
        mask = g.leaf([scores.shape[0], g.fixed(1), g.fixed(1), scores.shape[3]])
        need(mask.is_finite)
        return g.add("Add", scores, mask)
    if form == "causal":
        ones = g.add("Expand", np.array(True), g.add("Shape", scores, start=2))
        return g.add("Where", g.add("Trilu", ones, upper=0), scores, np.float32(-np.inf))
    return scores


@step(3, length=6)
def attention(g):
    x, heads, width = _tokens(g), g.one_of(1, 2, 3, 4), g.one_of(4, 8, 9, 16, 32)
    if g.chance(0.4):
        parts = g.add("Split", _linear(g, x, 3 * heads * width), axis=2, num_outputs=3, outputs=3)
    else:
        shared = g.one_of(heads, heads, 1)
        parts = [_linear(g, x, count * width) for count in (heads, shared, shared)]
    split = (g.add("Reshape", part, integers([0, 0, -1, width])) for part in parts)
    q, k, v = (g.add("Transpose", part, perm=[0, 2, 1, 3]) for part in split)
    if has_past := g.chance(0.3):
        past = [*k.shape[:2], g.size(17), k.shape[3]]
        k, v = (g.add("Concat", g.leaf(past, constant_chance=0), y, axis=2) for y in (k, v))
        need(k.is_finite and v.is_finite)
    scores = g.add("MatMul", q, g.add("Transpose", k, perm=[0, 1, 3, 2]))
    scores = _masked(g, g.add("Div", scores, np.float32(width)))
    mixed = g.add("MatMul", g.add("Softmax", scores, axis=-1), v)
    y = g.add("Reshape", g.add("Transpose", mixed, perm=[0, 2, 1, 3]), integers([0, 0, -1]))
    y = g.add("Add", _linear(g, y, x.shape[-1][0]), x) if g.chance(0.5) else y
    return [k, v, y] if has_past else y


@step(1, length=3)
def recurrent(g):
    x, hidden, ways = _tokens(g), g.one_of(1, 5, 8, 17), g.one_of(1, 2)
    op, gates = g.one_of(("LSTM", 4), ("GRU", 3))
    x = g.add("Transpose", x, perm=[1, 0, 2])
    w, r = (weights(g, (ways, gates * hidden, n), 4 * n) for n in (x.shape[2][0], hidden))
    bias = weights(g, (ways, 2 * gates * hidden), 1)
    direction = "bidirectional" if ways == 2 else g.one_of("forward", "reverse")
    return g.add(op, x, w, r, bias, hidden_size=hidden, direction=direction, outputs=2)

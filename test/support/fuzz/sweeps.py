"""Steps that aim at what goes along a long axis: online softmax, streams, split sums and FFTs."""

from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from support.fuzz.graph import HALVES
from support.fuzz.paths import each_run, near, path, quarters, spoiled
from support.fuzz.steps import integers


def _softmax(x):
    powers = np.exp(x.astype(float) - x.max(-1, keepdims=True))
    return np.float32(powers / powers.sum(-1, keepdims=True))


def _seen(g, shape):
    """The keys that each query sees."""
    queries, keys = shape
    ahead = np.arange(keys) - np.arange(keys - queries, keys)[:, None]
    band = (ahead <= 0) & (ahead > -g.random.randint(1, keys))
    seen = g.one_of(ahead <= 0, band, g.numbers.random(shape) < g.one_of(0.01, 0.5))
    # Halves would lose a row's scores beside a finite mask, and not every mask is a half.
    return seen | ~seen.any(-1, keepdims=True) if g.precision in HALVES else seen


def _masked(g, scores):
    shapes = each_run(g, scores.shape[-2:])
    low = np.float32(g.one_of(-np.inf, -np.inf, -1e30, np.finfo(np.float32).min, -1e4))
    if (form := g.one_of("none", "added", "chosen")) == "none":
        return scores
    seen = [_seen(g, shape) for shape in shapes]
    if form == "chosen":
        return g.add_as(np.where, "Where", g.input(seen), scores, low)
    return g.add_as(np.add, "Add", scores, g.input([np.where(x, np.float32(0), low) for x in seen]))


def _grown(g, lead, lengths, start, width):
    """A state to which each run adds some entries."""
    ends = [*accumulate(lengths, initial=start)]
    whole = quarters(g, (*lead, ends[-1], width))
    past = g.input([whole[..., :end, :].copy() for end in ends[:-1]])
    new = g.input([whole[..., a:b, :].copy() for a, b in pairwise(ends)])
    present = g.add_as(lambda *x: np.concatenate(x, -2), "Concat", past, new, axis=len(lead))
    return replace(present, refills=past)


@path(f32=6, fp16=3, bf16=3, int8=2, int4=2)
def attention(g):
    """Its scores are exact, so they may be large unless they can be stored as halves."""
    heads, batch = g.one_of(1, 2, 3), g.one_of(1, 1, 2)
    lead, queries = (batch, g.one_of(heads, heads, 1)), near(g, 1, 1, 6, 16, 35, may_vary=True)
    widths = [near(g, 4, 16, 32, 64)[0] for _ in range(2)]
    keys = near(g, 32, 64, 130, 256, 270, 512, may_vary=True)
    if g.runs > 1 and g.chance(0.7):
        start = g.one_of(0, max(keys[0] - queries[0] - g.one_of(0, 1), 0))
        k, v = (_grown(g, lead, queries, start, width) for width in widths)
    else:
        k, v = (g.input([quarters(g, (*lead, n, width)) for n in keys]) for width in widths)
    factor = np.float32(g.one_of(1 / 8, 1 / 8, 1, 64) if g.precision not in HALVES else 1 / 16)
    q = g.input([spoiled(g, quarters(g, (batch, heads, n, widths[0])), [np.nan]) for n in queries])
    turned = g.add_as(lambda x: x.swapaxes(2, 3), "Transpose", k, perm=[0, 1, 3, 2])
    scores = g.add_as(np.multiply, "Mul", g.add_as(np.matmul, "MatMul", q, turned), factor)
    shares = g.rounded(g.add_as(_softmax, "Softmax", _masked(g, scores), axis=-1))
    y = g.rounded(g.add_as(np.matmul, "MatMul", shares, v))
    return [y, *(x for x in (k, v) if x.refills)]


@path(f32=1, bf16=0.5)
def delay(g):
    """A state of a fixed size, which each run writes anew."""
    (kept, *_), (width, *_), lengths = near(g, 2, 16), near(g, 8, 16), near(g, 4, 16, may_vary=True)
    ends, whole = [*accumulate(lengths, initial=kept)], quarters(g, (width, kept + sum(lengths)))
    past = g.input([whole[:, end - kept : end].copy() for end in ends[:-1]])
    new = g.input([whole[:, a:b].copy() for a, b in pairwise(ends)])
    both = g.add("Concat", past, new, axis=1)
    last = g.add("Slice", both, *map(integers, ([-kept], [2**62], [1])))
    return [replace(last, refills=past), g.add("ReduceSum", both, integers([1]))]


_FOLDS = {"ReduceSum": np.sum, "ReduceMax": np.max, "ReduceMin": np.min}


@path(f32=4)
def long_fold(g):
    """Sums of quarters are exact in any order."""
    dtype = g.one_of(*[np.float32] * 4, np.float64, np.int32, np.int64)
    sizes, axes = g.one_of(
        ([(300, 32768, 131072, 163840)], (0,)),
        ([(3, 40, 400), (16, 330)], (0, 1)),
        ([(1, 3), (4096, 40000)], (1,)),
        ([(16, 70, 256), (16, 64, 256)], (0,)),
        ([(2,), (70, 256), (32, 64)], (1,)),
    )
    shapes = each_run(g, [near(g, *centres, may_vary=True) for centres in sizes])
    arrays = [(quarters(g, shape) * 4).astype(dtype) for shape in shapes]
    for array in arrays:
        # One element decides a maximum.
        for peak in (100, -100):
            array.flat[g.one_of(0, -1, g.numbers.integers(array.size))] = peak
    x = g.input([spoiled(g, x) if x.dtype.kind == "f" else x for x in arrays])
    x = g.add_as(np.abs, "Abs", x) if g.chance(0.3) else x

    def fold(op):
        how = partial(_FOLDS[op], axis=axes, keepdims=True)
        return g.add_as(lambda x, _: how(x).astype(dtype), op, x, integers(axes))

    results = [*map(fold, g.random.sample([*_FOLDS], g.one_of(1, 1, 2)))]
    return [g.add_as(np.subtract, "Sub", x, results[0])] if g.chance(0.25) else results


@path(f32=2)
def fourier(g):
    dtype, is_inverse = g.one_of(np.float32, np.float32, np.float64), g.chance(0.3)
    parts, axis = g.one_of(1, 2), g.one_of(1, 1, 2)
    is_half = parts == 1 and not is_inverse and g.chance(0.5)
    shape = [near(g, 1, 3, may_vary=True), near(g, 1, 16, may_vary=True), g.fixed(parts)]
    shape.insert(axis, near(g, 2, 32, 64, 100, 256, 400, 1024, may_vary=g.chance(0.3)))
    shapes, spread = each_run(g, shape), g.one_of(0, 30)
    units = [dtype(2.0 ** g.numbers.integers(-spread, spread + 1, (s[0], 1, 1, 1))) for s in shapes]
    x = g.input([spoiled(g, quarters(g, s) * unit, [np.nan]) for s, unit in zip(shapes, units)])
    length = near(g, 64, 100)[0] if g.chance(0.25) else None

    def transform(x, *_):
        signal = x.astype(float) @ np.array([1, 1j][:parts])
        y = (np.fft.ifft if is_inverse else np.fft.fft)(np.nan_to_num(signal), length, axis)
        y = y.take(range(y.shape[axis] // 2 + 1), axis) if is_half else y
        return np.stack([y.real, y.imag], -1).astype(dtype)

    how = {"axis": axis, "inverse": int(is_inverse), "onesided": int(is_half)}
    y = g.add_as(transform, "DFT", x, length and integers(length), **how)
    is_lost = [np.isnan(a).any((axis, 3), keepdims=True) for a in x.arrays]
    return g.rounded(y, units=[np.where(*pair) for pair in zip(is_lost, g.fixed(np.inf), units)])

"""Steps that aim at register tiles: pairs, Winograd, and each narrow type.

Under a lossy precision, the operands are values that it holds exactly. The product then has the
tolerance of f32. Powers of two scale them badly, and each element is judged in its own units.
"""

from functools import partial

import numpy as np

from support.fuzz.graph import need
from support.fuzz.paths import each_run, near, path, quarters, spoiled

_BLOCK = 32


def _powers(g, shape, spread):
    """Of two: all over a range, or 1 but for a few."""
    exponents = g.numbers.integers(-spread, spread + 1, shape)
    return np.float32(2.0 ** (exponents * (g.numbers.random(shape) < g.one_of(0, 0.05, 1, 1))))


def _spread(g):
    return g.one_of(0, 0, 8, 30) * (g.precision != "fp16")


def _weights(g, shape):
    """Those of f32 may need all their bits."""
    if g.precision == "f32" and g.chance(0.75):
        return np.float32(
            g.numbers.normal(size=shape) * (g.numbers.random(shape) > g.one_of(0, 0.1))
        )
    return quarters(g, shape) * np.float32(g.one_of(1, 1, 4))


def _fed(g, arrays):
    """An input, or a prologue that gives these arrays."""
    form = g.one_of("plain", "plain", "plain", "negated", "turned", "stored")
    if form == "negated" and arrays[0].dtype.kind != "u":
        return g.add_as(np.negative, "Neg", g.input([-x for x in arrays]))
    if form == "turned":
        order = g.random.sample(range(rank := arrays[0].ndim), rank)
        turned = g.input([x.transpose(np.argsort(order)).copy() for x in arrays])
        return g.add_as(lambda x: x.transpose(order), "Transpose", turned, perm=order)
    if form == "stored":
        # A reduction has a kernel of its own, whose result may be halves.
        stacked = g.input([np.stack([x, x]) for x in arrays])
        return g.add_as(lambda x, _: x[0], "ReduceMax", stacked, np.array([0]), keepdims=0)
    return g.input(arrays)


def _product(a, b):
    """Without BLAS, which may skip the zeros that would meet an infinity."""
    return np.einsum("...k,kn->...n", a, b, dtype=np.float64).astype(a.dtype)


def _rows(g):
    rows = near(g, 1, 4, 6, 12, 24, 30, 49, 100, may_vary=True)
    return [near(g, 2, may_vary=True), rows] if g.chance(0.25) else [rows]


@path(f32=8, fp16=3, bf16=5)
def dense(g):
    (depth, *_), (columns, *_) = near(g, 2, 6, 12, 32, 66, 128, 390), near(g, 4, 16, 64, 128, 200)
    shapes, spread = each_run(g, _rows(g)), _spread(g)
    rows = [_powers(g, (*shape, 1), spread) for shape in shapes]
    steps, across = _powers(g, depth, spread), _powers(g, columns, spread)
    arrays = [
        quarters(g, (*shape, depth)) * (g.numbers.random((*shape, 1)) > 0.05) for shape in shapes
    ]
    x = _fed(g, [spoiled(g, x * row * steps) for x, row in zip(arrays, rows)])
    results = []
    for _ in range(g.one_of(1, 1, 1, 2)):
        w = _weights(g, (depth, columns)) * across / steps[:, None]
        y = g.add_as(_product, "MatMul", x, w if g.chance(0.9) else g.input([w] * g.runs))
        units = [row * across for row in rows] if spread else None
        results.append(g.rounded(y, depth**0.5, units, may_halve=False))
    return results


def _window(g):
    """The sides of an image, and the attributes of a window that Winograd's algorithm may take."""
    count = g.one_of(1, 2, 2, 2)
    kernel = [g.one_of(3, 3, 3, 3, 1, 2, 4, 5, 7)] * count
    kernel[0] = kernel[0] if g.chance(0.8) else g.one_of(1, 2, 3, 5)
    stride, dilation = g.one_of((1, 1), (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (3, 1))
    pads = [g.one_of(k // 2, k // 2, 0, k - 1) for k in kernel * 2]
    sides = [near(g, *((4, 8, 14) if count == 2 else (9, 64, 200)), may_vary=True) for _ in kernel]
    need(all(min(side) > (k - 1) * dilation for side, k in zip(sides, kernel)))
    return (
        sides,
        kernel,
        {"pads": pads, "strides": [stride] * count, "dilations": [dilation] * count},
    )


def _convolved(x, w, pads, strides, dilations):
    """In 64 bits, tap by tap."""
    count, wide = x.ndim - 2, np.float64 if x.dtype.kind == "f" else np.int64
    padded = np.pad(x.astype(wide), [(0, 0), (0, 0), *zip(pads[:count], pads[count:])])
    total = 0
    for tap in np.ndindex(*w.shape[2:]):
        axes = zip(tap, w.shape[2:], padded.shape[2:], strides, dilations)
        places = [slice(t * d, n - (k - 1 - t) * d, s) for t, k, n, s, d in axes]
        total = total + np.einsum(
            "bc...,nc->bn...", padded[..., *places], w[..., *tap].astype(wide)
        )
    return total.astype(x.dtype)


@path(f32=5, fp16=2, bf16=5)
def convolution(g):
    """Winograd's algorithm may spread a NaN, though never to another image."""
    (sides, kernel, window), spread = _window(g), _spread(g)
    (depth, *_), (columns, *_) = near(g, 3, 8, 16, 32), near(g, 4, 16, 32, 64)
    shapes, ones = each_run(g, [near(g, 1, 2), g.fixed(depth), *sides]), [1] * len(sides)
    images = [_powers(g, (shape[0], 1, *ones), spread) for shape in shapes]
    steps, across = (_powers(g, (n, *ones), spread) for n in (depth, columns))
    x = _fed(g, [spoiled(g, quarters(g, s) * image * steps) for s, image in zip(shapes, images)])
    w = _weights(g, (columns, depth, *kernel)) * across[:, None] / steps
    y = g.add_as(partial(_convolved, **window), "Conv", x, w, **window)
    if max(kernel) > 1:
        images = [image * _spreading(a, range(1, x.rank)) for image, a in zip(images, x.arrays)]
    units = [image * across for image in images] if spread or not x.is_finite else None
    return g.rounded(y, w[0].size ** 0.5, units, may_halve=False)


def _spreading(array, axes):
    """Units that are infinite along some axes from each value that is not finite."""
    return np.where(np.isfinite(array).all(tuple(axes), keepdims=True), 1, np.inf)


def _bytes(g, shape, dtype, most=255):
    """Often only the ends of their range, at which a narrow sum would saturate."""
    low, high = max(np.iinfo(dtype).min, -most), min(np.iinfo(dtype).max, most)
    choices = g.one_of(range(low, high + 1), range(low, high + 1), (low, high), (low,), (high,))
    return g.numbers.choice(choices, shape).astype(dtype)


@path(f32=7)
def integer_product(g):
    kinds = g.one_of(np.uint8, np.int8), g.one_of(np.int8, np.int8, np.int8, np.uint8)
    (depth, *_), (columns, *_) = near(g, 4, 8, 16, 32, 64), near(g, 4, 16, 32, 64)
    if g.chance(0.6):
        sides, kernel, window = _window(g)
        shape, taps = [near(g, 1), g.fixed(depth), *sides], (columns, depth, *kernel)
        op, product = "ConvInteger", partial(_convolved, **window)
    else:
        depth, window = depth * g.one_of(1, 1, 5), {}
        op, product = "MatMulInteger", np.matmul
        shape, taps = [*_rows(g), g.fixed(depth)], (depth, columns)
    x = _fed(g, [_bytes(g, each, kinds[0]) for each in each_run(g, shape)])
    w = _bytes(g, taps, kinds[1], g.one_of(64, 65, 255, 255))
    zeros = [_bytes(g, (), x) if g.chance(share) else x(0) for x, share in zip(kinds, (0.6, 0.2))]
    w, zeros[0] = (a if g.chance(0.8) else g.input([np.asarray(a)] * g.runs) for a in (w, zeros[0]))

    def exactly(x, w, x_zero, w_zero):
        return product(x.astype(np.int32) - x_zero, w.astype(np.int32) - w_zero)

    y = g.add_as(exactly, op, x, w, *zeros, **window)
    return y if g.chance(0.6) else g.add_as(np.float32, "Cast", y, to=1)


def _rounding_rows(g, depth, size):
    """Rows that lose nothing as bytes, since each block has a step of a power of two."""
    arrays = []
    for shape in each_run(g, _rows(g)):
        steps = g.numbers.integers(-127, 128, (*shape, depth))
        steps = steps if g.chance(0.8) else np.full_like(steps, g.one_of(127, -127))
        # Any block that the compiler may take is at least a word of weights.
        steps[..., ::4] = g.one_of(127, -127)
        blocks = 2.0 ** g.numbers.integers(-8, -5, (*shape, -(-depth // size)))
        blocks *= g.numbers.random(blocks.shape) > 0.05
        arrays.append(np.float32(steps * blocks.repeat(size, -1)[..., :depth]))
    return arrays


def _packed_product(g, w, size, add):
    """Rounding activations makes NaN of the whole row of one that is not finite."""
    arrays, spread = _rounding_rows(g, len(w), size), _spread(g)
    rows = [_powers(g, (*x.shape[:-1], 1), spread) for x in arrays]
    x = _fed(g, [spoiled(g, x * row) for x, row in zip(arrays, rows)])
    units = [row * _spreading(a, [-1]) for row, a in zip(rows, x.arrays)]
    scale = np.abs(w).max() * len(w) ** 0.5
    y = add(lambda x, *_: _product(x, w), x)
    return g.rounded(y, scale, units if spread or not x.is_finite else None, may_halve=False)


@path(int8=6, int4=6)
def quantised_weights(g):
    """Each block spans the fields exactly."""
    (depth, *_), (columns, *_) = near(g, 35, 64, 96, 160), near(g, 35, 64, 130)
    half = 8 if g.precision == "int4" else 128
    fields = g.numbers.integers(-half, half, (depth, columns))
    fields[::_BLOCK], fields[1::_BLOCK] = -half, half - 1
    # A block of one weight would have a scale that no half holds.
    fields[depth - 1] *= depth % _BLOCK != 1
    scales = g.numbers.choice([1, -1, 0.5, 0.75, 0], (-(-depth // _BLOCK), columns)) / half
    w = np.float32(fields * scales.repeat(_BLOCK, 0)[:depth])
    return _packed_product(g, w, _BLOCK, lambda function, x: g.add_as(function, "MatMul", x, w))


def _packed(fields, bits):
    """Bytes along the last axis, with the first field lowest."""
    each = 8 // bits
    fields = np.pad(fields, [(0, 0)] * (fields.ndim - 1) + [(0, -fields.shape[-1] % each)])
    return np.uint8(
        (fields.reshape(*fields.shape[:-1], -1, each) << bits * np.arange(each)).sum(-1)
    )


@path(f32=4, int8=1, int4=1)
def few_bits(g):
    (depth, *_), (columns, *_) = near(g, 16, 32, 64, 128, 260), near(g, 1, 16, 32, 64)
    bits, size = g.one_of(2, 4, 4, 8, 8), g.one_of(16, 32, 32, 64, 128)
    shape, most = (columns, -(-depth // size)), 2**bits - 1
    fields = g.numbers.integers(g.one_of(0, 0, most), most + 1, (*shape, size))
    scales = _weights(g, shape) / np.float32(2**bits)
    has_zeros = g.chance(0.6)
    zeros = g.numbers.integers(most + 1, size=shape) if has_zeros else np.full(shape, most // 2 + 1)
    w = ((fields - zeros[..., None]) * scales[..., None]).reshape(columns, -1)[:, :depth].T
    operands = _packed(fields, bits), scales, *[_packed(zeros, bits)] * has_zeros
    how = {"K": depth, "N": columns, "bits": bits, "block_size": size, "domain": "com.microsoft"}
    how["accuracy_level"] = g.one_of(0, 4, 4)
    return _packed_product(g, w, size, lambda f, x: g.add_as(f, "MatMulNBits", x, *operands, **how))

"""Steps on images: convolutions, pools, and the blocks that vision models make of them."""

import math

import numpy as np

from support.fuzz.graph import need
from support.fuzz.paths import near, path
from support.fuzz.steps import activation, integers, multiplies_alike, step, weights


def image(g, is_finite=True):
    def fits(x):
        is_image = 3 <= x.rank <= 5 and len(set(x.shape[1])) == 1
        return is_image and x.dtype == np.float32 and x.is_filled and (x.is_finite or not is_finite)

    if not any(map(fits, g.values)) or g.chance(0.15):
        channels = g.size(65, may_vary=False)
        count = g.one_of(1, 2, 2, 2, 2, 3)
        sides = [
            g.size((g.most_elements / max(channels[0], 1)) ** (1 / count)) for _ in range(count)
        ]
        g.values.append(g.leaf([g.size(2), channels, *sides], np.float32, 0))
    return g.pick(fits)


def _wide_image(g):
    """Often a new one, with the channels and the sides at which products are tiled."""
    if g.chance(0.6):
        g.most_elements = max(g.most_elements, 40000)
        sides = [tuple(n + 7 for n in g.size(17)) for _ in range(2)]
        sides = [tuple(n + 7 for n in g.size(515))] if g.chance(0.25) else sides
        shape = [g.size(2), g.fixed(g.one_of(8, 16, 18, 24, 32, 64)), *sides]
        g.values.append(g.leaf(shape, np.float32, 0))
    return image(g)


def any_window(g, x):
    """The attributes of a window that fits its padded image in every run."""
    count = x.rank - 2

    def each(*choices):
        same = [g.one_of(*choices)] * count
        return same if g.chance(0.7) else [g.one_of(*choices) for _ in range(count)]

    kernel, dilations = each(1, 1, 2, 3, 3, 3, 5), each(1, 1, 1, 1, 2)
    pads = [g.one_of(0, k // 2, k // 2, k - 1) for k in kernel * 2]
    pads = pads[:count] * 2 if g.chance(0.6) else pads
    for n, (k, d) in enumerate(zip(kernel, dilations)):
        need(x.least(n + 2) + pads[n] + pads[n + count] > (k - 1) * d)
    return {"kernel_shape": kernel, "strides": each(1, 1, 2, 3), "pads": pads}, dilations


@step(12)
def convolution(g):
    x, op = image(g, is_finite=False), g.one_of("Conv", "Conv", "Conv", "ConvTranspose")
    if g.chance(0.15):
        pads = [g.one_of(0, 1, 2, -1) if axis > 1 else 0 for axis in [*range(x.rank)] * 2]
        x = g.add("Pad", x, integers(pads), np.float32(g.one_of(0, 0, 0, 1)))
        need(x.is_filled)
    (window, dilations), channels = any_window(g, x), x.shape[1][0]
    if g.chance(0.06):
        window = {"kernel_shape": [*map(min, x.shape[2:])], "strides": window["strides"]}
    elif op == "ConvTranspose":
        window["output_padding"] = [g.random.randrange(n) for n in window["strides"]]
    groups = g.one_of(1, 1, 1, channels, math.gcd(channels, g.one_of(2, 3, 4)))
    each = g.one_of(1, 1, 2) if groups == channels > 1 else max(g.size(65 // groups, False)[0], 1)
    lead = (groups * each, channels // groups) if op == "Conv" else (channels, each)
    taps = g.leaf([*map(g.fixed, (*lead, *window["kernel_shape"]))], constant_chance=0.85)
    bias = g.leaf([g.fixed(groups * each)], constant_chance=0.85) if g.chance(0.6) else None
    # Winograd's transforms round, and spread a NaN.
    rounds = max(window["kernel_shape"]) > 1 and taps.is_constant
    need(taps.is_finite and multiplies_alike(x, taps) and (x.is_finite or not rounds))
    y = g.add(op, x, taps, bias, group=groups, dilations=dilations, rounds=rounds, **window)
    if y.is_finite and g.chance(0.25):
        shape = [g.one_of(y.shape[1], y.shape[1], g.fixed(1)), *[g.fixed(1)] * (y.rank - 2)]
        need((operand := g.leaf(shape, constant_chance=0.9)).is_finite)
        y = g.add(g.one_of("Add", "Add", "Mul"), y, operand)
    return _batch_norm(g, y) if g.chance(0.25) else y


def _layer(g, x, count, side=1, groups=1, stride=1):
    """A convolution with `count` channels, padded as in real models."""
    rank, depth = x.rank - 2, x.shape[1][0] // groups
    taps = weights(g, (count, depth, *[side] * rank), depth * side**rank)
    bias = g.leaf([g.fixed(count)], constant_chance=1) if g.chance(0.6) else None
    padding = {"auto_pad": "SAME_UPPER"} if g.chance(0.1) else {"pads": [side // 2] * 2 * rank}
    y = g.add("Conv", x, taps, bias, group=groups, strides=[stride] * rank, **padding)
    return _batch_norm(g, y) if g.chance(0.15) else y


@step(3, length=2)
def branches(g):
    """Convolutions side by side, on one image or on its parts."""
    x = _wide_image(g)
    is_split = x.shape[1][0] % 2 == 0 and g.chance(0.4)
    parts = g.add("Split", x, axis=1, num_outputs=2, outputs=2) if is_split else [x, x]
    count, side = g.one_of(3, 8, 16, 16, 20, 32), g.one_of(1, 3, 3)
    results = [_layer(g, part, count, g.one_of(side, side, 1)) for part in parts]
    results = [g.add("Relu", y) if g.chance(0.4) else y for y in results]
    return [*results, g.add("Concat", *results, *[x] * g.chance(0.3), axis=1)]


@step(2, length=4)
def residual_block(g):
    x, side = _wide_image(g), g.one_of(3, 3, 3, 3, 5, 7)
    y = activation(g, _layer(g, x, g.one_of(16, 17, 32, 48), g.one_of(1, side)))
    return activation(g, g.add("Add", _layer(g, y, x.shape[1][0], side), x))


@step(2, length=5)
def inverted_block(g):
    """Pointwise, depthwise and pointwise, perhaps with squeeze and excitation."""
    x, wide, stride = _wide_image(g), g.one_of(12, 16, 32, 40, 96), g.one_of(1, 1, 2)
    y = activation(g, _layer(g, x, wide))
    y = activation(g, _layer(g, y, wide, g.one_of(3, 3, 5), wide, stride))
    if g.chance(0.2):
        gate = _layer(g, g.add("GlobalAveragePool", y, rounds=True), wide)
        y = g.add("Mul", y, g.add("HardSigmoid", gate))
    z = _layer(g, y, x.shape[1][0])
    return [y, g.add("Add", z, x) if stride == 1 else z]


def _same_size_window(g, x):
    """A convolution or a pool that keeps the image's size, and may be padded on one side only."""
    count, channels = x.rank - 2, x.shape[1][0]
    op = g.one_of("depthwise", "depthwise", "Conv", "MaxPool", "AveragePool")
    side = g.one_of(2, 3, 3, 3, 5, 7)
    kernel = [g.one_of(side, side, side, 1) for _ in range(count)]
    dilation = 1 if op.endswith("Pool") else g.one_of(1, 1, 1, 2, 3)
    reaches = [(k - 1) * dilation for k in kernel]
    before = [g.one_of(n // 2, n // 2, n // 2, n, 0) for n in reaches]
    window = {"kernel_shape": kernel, "pads": before + [n - b for n, b in zip(reaches, before)]}
    if op.endswith("Pool"):
        return g.add(op, x, rounds=op == "AveragePool", **window)
    depth = channels if op == "Conv" else 1
    taps = weights(g, (channels, depth, *kernel), depth * math.prod(kernel))
    return g.add("Conv", x, taps, group=channels // depth, dilations=[dilation] * count, **window)


def _reframed(g, x):
    """Cropped and padded back to its size, most often with what is left in its old place."""
    axes = g.random.sample(range(1, x.rank), g.random.randint(1, 2))
    before, after = ([g.one_of(0, 1, 1, 2) for _ in axes] for _ in range(2))
    ends = [-n or 2**62 for n in after]
    need((inside := g.add("Slice", x, *map(integers, (before, ends, axes)))).is_filled)
    pads = integers(before + after if g.chance(0.75) else after + before)
    return g.add("Pad", inside, pads, np.float32(g.one_of(0, 0, 0, 1)), integers(axes))


@path(f32=5, fp16=1, bf16=1)
def joined_windows(g):
    """Windows of different sizes on one image, whose results meet in one epilogue."""
    sides = [near(g, 8, 14, may_vary=True) for _ in range(2)]
    sides = [near(g, 20, 70, may_vary=True)] if g.chance(0.25) else sides
    x = g.leaf([g.size(2), near(g, 8, 16, 32), *sides], np.float32, 0)
    need(x.is_filled and x.is_finite)
    x = _layer(g, x, x.shape[1][0]) if g.chance(0.4) else x
    parts = [_same_size_window(g, x) for _ in range(g.one_of(1, 2, 2, 3))]
    y, *others = [_reframed(g, part) if g.chance(0.25) else part for part in parts]
    for other in others + [g.one_of(x, *parts)] * g.chance(0.3):
        y = g.add(g.one_of("Add", "Add", "Sub", "Max"), y, other)
    return _layer(g, y, x.shape[1][0]) if g.chance(0.3) else y


@step(2)
def resize(g):
    """Its scales are powers of two, so that no coordinate hangs on rounding."""
    x = image(g)
    scales = np.float32([1, 1, *(g.one_of(0.5, 1, 2, 2, 4) for _ in x.shape[2:])])
    mode = g.one_of("nearest", "nearest", "linear", "linear", "cubic")
    places = g.one_of("half_pixel", "asymmetric", *["align_corners"] * (mode != "nearest"))
    nearest = g.one_of("round_prefer_floor", "floor", "ceil")
    how = {"mode": mode, "coordinate_transformation_mode": places, "nearest_mode": nearest}
    need(all(x.least(axis) > 1 for axis in range(x.rank) if scales[axis] < 1))
    return g.add("Resize", x, None, scales, rounds=mode != "nearest", **how)


@step(1)
def pixel_shuffle(g):
    x = image(g, is_finite=False)
    if g.chance(0.5):
        return g.add("SpaceToDepth", x, blocksize=2)
    return g.add("DepthToSpace", x, blocksize=2, mode=g.one_of("DCR", "CRD"))


def _batch_norm(g, x):
    parameters = [g.leaf(x.shape[1:2], constant_chance=0.95) for _ in range(3)]
    variance = g.numbers.uniform(1, 4, x.shape[1][0]).astype(np.float32)
    need(all(y.is_finite for y in (x, *parameters)))
    return g.add("BatchNormalization", x, *parameters, variance, rounds=True)


@step(5)
def pool(g):
    x = image(g)
    op = g.one_of("MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool", "norm")
    if op == "norm" and g.chance(0.4):
        affine = [weights(g, x.shape[1][:1], 1) for _ in range(2)]
        need(x.scale < 20)
        return g.add("InstanceNormalization", x, *affine, epsilon=0.5)
    if op == "norm":
        return _batch_norm(g, x)
    if op == "GlobalAveragePool":
        return g.add(op, x, rounds=True)
    window, _ = any_window(g, x)
    counting = {"count_include_pad": g.one_of(0, 1)} if op == "AveragePool" else {}
    return g.add(
        op, x, **window, **counting, ceil_mode=int(g.chance(0.2)), rounds=op == "AveragePool"
    )

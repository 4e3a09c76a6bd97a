"""The steps that grow a random graph, weighted toward what breaks fusion.

A step adds a few nodes and gives their results. Results must not hang on rounding, so only exact
values are compared, rounded or ranked. ONNX Runtime's maxima drop NaN at will, and get none.
"""

import math

import numpy as np
from onnx import helper

from support.fuzz.graph import Graph, UnfitError, need

STEPS = {}
TYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.int8, np.uint8, np.bool_]


def step(weight):
    def register(function):
        STEPS[function] = weight
        return function

    return register


def grow(dice):
    """The outputs of a new graph."""
    g = Graph(dice)
    for _ in range(g.random.randint(2, 14)):
        (chosen,) = g.random.choices(list(STEPS), list(STEPS.values()))
        while True:
            try:
                made = chosen(g) if g.values else new_input(g)
                break
            except UnfitError:
                (chosen,) = g.random.choices(list(STEPS), list(STEPS.values()))
        g.values += made if isinstance(made, list) else [made]
    used = {x for value in g.values for x in ancestors(value.operands)}
    outputs = [x for x in g.values if x.node and (x not in used or g.chance(0.15))]
    return outputs or [g.add("Identity", g.values[0])]


def ancestors(values, cut=()):
    """These values and what they are made from, but for what only those in `cut` need."""
    found, stack = {}, list(values)
    while stack:
        if (value := stack.pop()) not in found:
            found[value] = None
            stack += () if value in cut else value.operands
    return sorted(found, key=lambda value: int(value.name[1:]))


def is_real(x):
    return x.dtype in (np.float32, np.float64)


def is_number(x):
    return is_real(x) or x.dtype in (np.int32, np.int64)


def is_ranked(x):
    return x.is_exact and x.is_finite


def has_axes(x):
    return x.rank > 0


def any_axis(g, x):
    return g.random.randrange(-x.rank, x.rank)


def some_axes(g, x):
    return g.random.sample(range(x.rank), g.random.randint(1, x.rank))


def integers(values):
    return np.array(values, np.int64)


def partner(g, x):
    """A value that broadcasts with `x`: an earlier one if there is one, or else a new one."""

    def fits(y):
        pairs = zip(reversed(x.shape), reversed(y.shape))
        sizes_fit = all(a == b or 1 in (a, b) for pair in pairs for a, b in zip(*pair))
        return y.dtype == x.dtype and sizes_fit

    if g.chance(0.55) and (found := [y for y in g.values if fits(y)]):
        return g.random.choice(found)
    shape = x.shape[g.random.randint(0, x.rank) if g.chance(0.4) else 0 :]
    # A size that is 1 in only some runs is a broadcast that the run decides.
    choices = [(s, s, s, s, g.fixed(1), g.fixed(1), (*s[:-1], 1)) for s in shape]
    return g.leaf([g.random.choice(sizes) for sizes in choices], x.dtype)


@step(2)
def new_input(g):
    dtype = g.random.choice(TYPES) if g.chance(0.2) else np.float32
    return g.leaf(g.shape(g.one_of(0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5)), dtype, 0)


@step(7)
def unary(g):
    x = g.pick(is_number)
    op = g.one_of("Relu", "Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Erf", "HardSigmoid", "Clip")
    need(x.is_finite or op in ("Neg", "Abs"))
    bounds = [np.array(n, x.dtype) for n in (-1, 2)] if op == "Clip" else []
    return g.add(op, x, *bounds, rounds=op not in ("Relu", "Neg", "Abs", "Clip"))


@step(2)
def steep(g):
    """Functions that would magnify rounding, on arguments where they do not."""
    x = g.pick(is_real)
    positive = g.add("Add", g.add("Abs", x), np.array(1, x.dtype))
    if (op := g.one_of("Sqrt", "Log", "Exp", "Div", "Pow")) == "Div":
        return g.add(op, partner(g, x), positive, rounds=True)
    exponent = [np.array(g.one_of(2, 0.5, -1, 3), x.dtype)] if op == "Pow" else []
    return g.add(op, g.add("Neg", positive) if op == "Exp" else positive, *exponent, rounds=True)


@step(12)
def binary(g):
    x = g.pick(is_number)
    operands, op = [x, partner(g, x)], g.one_of("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min")
    need(op not in ("Max", "Min") or all(y.is_finite for y in operands))
    # The sign of a product with infinity hangs on the rounding of the other factor.
    need(op != "Mul" or all(y.is_finite for y in operands) or all(y.is_exact for y in operands))
    return g.add(op, *g.random.sample(operands, 2))


@step(1)
def integer_division(g):
    x = g.pick(lambda x: x.dtype.kind in "iu")
    return g.add(g.one_of("Div", "Mod"), x, np.array(g.one_of(2, 3, 7, -3)).astype(x.dtype))


@step(3)
def choice(g):
    x = g.pick(lambda x: x.is_exact)
    if x.dtype == bool:
        mask = g.add(g.one_of("And", "Or", "Xor"), g.add("Not", x), partner(g, x))
    else:
        need((y := partner(g, x)).is_exact)
        mask = g.add(g.one_of("Less", "Equal", "GreaterOrEqual"), x, y)
    return mask if g.chance(0.25) else g.add("Where", mask, partner(g, x), partner(g, x))


@step(4)
def cast(g):
    x = g.pick()
    to = np.dtype(g.random.choice(TYPES) if x.dtype == np.float32 else np.float32)
    need(to == np.float64 or x.is_exact or (to == np.float32 and is_real(x)))
    if to.kind in "iu":
        limits = np.iinfo(to)
        need(all(((limits.min <= a) & (a <= limits.max)).all() for a in x.arrays))
    return g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


@step(6)
def transpose(g):
    x = g.pick(lambda x: x.rank > 1)
    return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


@step(7)
def reshape(g):
    """The fixed sizes' prime factors and the symbolic sizes, dealt out to new axes."""
    x = g.pick()
    factors = []
    for axis, size in enumerate(x.shape):
        if len(set(size)) > 1:
            factors.append(g.add("Shape", x, start=axis, end=axis + 1))
            continue
        number = size[0]
        for prime in (2, 2, 2, 2, 3, 3, 5):
            if number > prime and number % prime == 0:
                factors.append(prime)
                number //= prime
        factors.append(number)
    if g.chance(0.3):
        g.random.shuffle(factors)
    cuts = sorted(g.random.choices(range(len(factors) + 1), k=g.random.randint(0, 4)))
    sizes = []
    for start, end in zip([0, *cuts], [*cuts, len(factors)]):
        part = factors[start:end]
        sizes.append(integers([math.prod(n for n in part if isinstance(n, int))]))
        for symbolic in (n for n in part if not isinstance(n, int)):
            sizes[-1] = g.add("Mul", sizes[-1], symbolic)
    if x.is_filled and g.chance(0.4):
        sizes[g.random.randrange(len(sizes))] = integers([-1])
    return g.add("Reshape", x, g.add("Concat", *sizes, axis=0), allowzero=int(not x.is_filled))


@step(4)
def slices(g):
    x = g.pick(has_axes)
    axes = some_axes(g, x)[:2]
    steps = [g.one_of(1, 1, 1, 2, 3, -1, -2) for _ in axes]
    bounds = [(g.one_of(0, 0, 1, 2, -3), g.one_of(2**62, 2**62, -1, 4, 9)) for _ in axes]
    bounds = [(a, b) if n > 0 else (-1 - a, -1 - b) for (a, b), n in zip(bounds, steps)]
    result = g.add("Slice", x, *map(integers, (*zip(*bounds), axes, steps)))
    need(result.is_filled or g.has_empties)
    return result


@step(2)
def split(g):
    x = g.pick(has_axes)
    axis, count = any_axis(g, x), g.one_of(2, 2, 3)
    need(x.least(axis) >= count * (count - 1))
    return g.add("Split", x, axis=axis, num_outputs=count, outputs=count)


@step(5)
def concat(g):
    x = g.pick(has_axes)
    axis = any_axis(g, x) % x.rank

    def others(y):
        return y.dtype, y.rank, y.shape[:axis], y.shape[axis + 1 :]

    def part():
        if g.chance(0.6):
            return g.pick(lambda y: others(y) == others(x))
        return g.leaf([*x.shape[:axis], g.size(17), *x.shape[axis + 1 :]], x.dtype)

    parts = [x, *(part() for _ in range(g.one_of(1, 1, 2, 4)))]
    return g.add("Concat", *g.random.sample(parts, len(parts)), axis=axis)


@step(2)
def pad(g):
    x = g.pick(lambda x: has_axes(x) and x.is_filled)
    axes, mode = some_axes(g, x)[:2], g.one_of("constant", "constant", "edge", "reflect")
    pads = [min(g.one_of(0, 1, 2, 3), x.least(axis) - 1) for axis in axes * 2]
    filler = np.array(g.one_of(0, 1), x.dtype)
    return g.add("Pad", x, integers(pads), filler, integers(axes), mode=mode)


@step(2)
def repeat(g):
    x = g.pick()
    if x.rank and g.chance(0.4):
        return g.add("Tile", x, integers([g.one_of(1, 1, 2, 3) for _ in x.shape]))
    x = g.add("Unsqueeze", x, integers([g.random.randint(0, x.rank)]))
    shape = [g.size(17) if set(size) == {1} else g.fixed(1) for size in x.shape]
    return g.add("Expand", x, g.add("Shape", g.leaf(shape)))


def _indices(g, x, axis, shape):
    need(x.least(axis) > 0)
    like = g.leaf(shape, np.int64)
    limits = [x.least(axis)] * g.runs if like.is_constant else x.shape[axis]
    arrays = [np.asarray(g.numbers.integers(-n, n, a.shape)) for a, n in zip(like.arrays, limits)]
    return g.constant(arrays[0]) if like.is_constant else g.input(arrays)


@step(3)
def gather(g):
    x = g.pick(has_axes)
    axis = any_axis(g, x) % x.rank
    if g.chance(0.7):
        shape = [g.size(9) for _ in range(g.one_of(0, 1, 1, 2))]
        return g.add("Gather", x, _indices(g, x, axis, shape), axis=axis)
    indices = _indices(g, x, axis, [*x.shape[:axis], g.size(9), *x.shape[axis + 1 :]])
    if g.chance(0.6) or not is_number(x):
        return g.add("GatherElements", x, indices, axis=axis)
    updates = g.leaf(indices.shape, x.dtype)
    return g.add("ScatterElements", x, indices, updates, axis=axis, reduction="add")


@step(8)
def reduce(g):
    x = g.pick(lambda x: has_axes(x) and is_number(x))
    op = g.one_of("ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")
    need(op == "ReduceSum" or (x.is_filled and x.is_finite))
    axes, keep = integers(some_axes(g, x)[: g.one_of(1, 1, 2, 5)]), g.one_of(0, 1, 1)
    result = g.add(op, x, axes, keepdims=keep, rounds=op == "ReduceMean")
    return [result, g.add("Sub", x, result)] if keep and g.chance(0.4) else result


@step(4)
def normalise(g):
    x = g.pick(lambda x: has_axes(x) and x.dtype == np.float32 and x.is_finite)
    axis, op = any_axis(g, x), g.one_of("Softmax", "Softmax", "LogSoftmax", "LayerNormalization")
    if op != "LayerNormalization":
        return g.add(op, x, axis=axis, rounds=True)
    need(x.is_filled and x.scale < 20)
    weights = [g.leaf(x.shape[axis:], constant_chance=0.9) for _ in range(2)]
    return g.add(op, x, *weights, axis=axis, epsilon=0.5, rounds=True)


@step(2)
def ranking(g):
    x = g.pick(lambda x: has_axes(x) and is_number(x) and is_ranked(x) and x.is_filled)
    axis, op = any_axis(g, x), g.one_of("ArgMax", "TopK", "CumSum", "Compress")
    if op == "TopK":
        return g.add(op, x, integers([g.random.randint(1, x.least(axis))]), axis=axis, outputs=2)
    if op == "Compress":
        return g.add(op, x, g.leaf([x.shape[axis]], bool), axis=axis)
    if op == "CumSum":
        return g.add(op, x, integers(axis), reverse=g.one_of(0, 1), exclusive=g.one_of(0, 1))
    return g.add(op, x, axis=axis, keepdims=g.one_of(0, 1), select_last_index=g.one_of(0, 1))


@step(10)
def matmul(g):
    x = g.pick(lambda x: has_axes(x) and is_number(x) and x.is_finite)
    batch = [g.one_of(s, s, g.fixed(1)) for s in x.shape[:-2]] if g.chance(0.4) else []
    form = g.one_of("right", "right", "right", "left", "earlier", "gram", "vector", "gemm")
    if form == "earlier":
        operands = x, g.pick(lambda y: y.shape[-2:-1] == x.shape[-1:] and y.dtype == x.dtype)
    elif form == "gram":
        need(x.rank > 1)
        perm = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        operands = g.random.sample([x, g.add("Transpose", x, perm=perm)], 2)
    elif form == "left":
        operands = g.leaf([*batch, g.size(130), x.shape[-2:][0]], x.dtype), x
    elif form == "vector":
        operands = x, g.leaf(x.shape[-1:], x.dtype)
    elif form == "gemm":
        return _gemm(g, x)
    else:
        operands = x, g.leaf([*batch, x.shape[-1], g.size()], x.dtype, 0.7)
    need(all(y.is_finite for y in operands))
    # ONNX Runtime leaves a product with a vector unwritten when there is nothing to sum.
    need(all(y.is_filled for y in operands) or all(y.rank > 1 for y in operands))
    return g.add("MatMul", *operands)


def _gemm(g, x):
    need(x.rank == 2 and x.is_filled)
    flip_a, flip_b, columns = g.one_of(0, 1), g.one_of(0, 1), g.size()
    weights = g.leaf([x.shape[1 - flip_a], columns][:: -1 if flip_b else 1], x.dtype, 0.7)
    bias = g.leaf(g.one_of([], [columns], [x.shape[flip_a], columns]), x.dtype)
    need(weights.is_finite)
    return g.add("Gemm", x, weights, bias, transA=flip_a, transB=flip_b, alpha=0.5, beta=2.0)


def _image(g):
    def fits(x):
        is_image = 3 <= x.rank <= 5 and len(set(x.shape[1])) == 1
        return is_image and x.dtype == np.float32 and x.is_filled and x.is_finite

    if not any(map(fits, g.values)) or g.chance(0.15):
        channels = g.size(65, may_vary=False)
        side = (g.most_elements / max(channels[0], 1)) ** 0.5
        g.values.append(g.leaf([g.size(2), channels, g.size(side), g.size(side)], np.float32, 0))
    return g.pick(fits)


def _window(g, x):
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
    x = _image(g)
    (window, dilations), channels = _window(g, x), x.shape[1][0]
    groups = g.one_of(1, 1, 1, channels, math.gcd(channels, g.one_of(2, 3, 4)))
    each = g.one_of(1, 1, 2) if groups == channels > 1 else max(g.size(65 // groups, False)[0], 1)
    op = g.one_of("Conv", "Conv", "Conv", "Conv", "ConvTranspose")
    lead = (groups * each, channels // groups) if op == "Conv" else (channels, each)
    weights = g.leaf([*map(g.fixed, (*lead, *window["kernel_shape"]))], constant_chance=0.85)
    bias = g.leaf([g.fixed(groups * each)], constant_chance=0.85) if g.chance(0.6) else None
    need(weights.is_finite)
    # Winograd's transforms round.
    rounds = window["kernel_shape"] == [3, 3]
    result = g.add(op, x, weights, bias, group=groups, dilations=dilations, rounds=rounds, **window)
    return _batch_norm(g, result) if g.chance(0.25) else result


@step(4)
def branches(g):
    """Convolutions side by side, wide enough for Winograd, on one image or on its parts."""
    if g.chance(0.5):
        g.most_elements = max(g.most_elements, 40000)
        sides = [tuple(n + 7 for n in g.size(9)) for _ in range(2)]
        shape = [g.size(2), g.fixed(g.one_of(16, 18, 32, 64)), *sides]
        g.values.append(g.leaf(shape, np.float32, 0))
    x = _image(g)
    need(x.rank == 4)
    is_split = x.shape[1][0] % 2 == 0 and g.chance(0.3)
    parts = g.add("Split", x, axis=1, num_outputs=2, outputs=2) if is_split else [x, x]
    results, count = [], g.one_of(3, 8, 16, 16, 20, 32)
    for part in parts:
        side = g.one_of(1, 3, 3)
        weights = g.numbers.integers(-8, 9, (count, part.shape[1][0], side, side)) / 32
        y = g.add("Conv", part, np.float32(weights), pads=[side // 2] * 4, rounds=True)
        results.append(g.add("Relu", y) if g.chance(0.5) else y)
    return [*results, g.add("Concat", *results, *[x] * g.chance(0.3), axis=1)]


@step(4)
def integer_product(g):
    """ONNX Runtime's sums of u8 times i8 can saturate, unless the i8 are within 7 bits."""
    is_convolution = g.chance(0.5)
    x = _image(g) if is_convolution else g.pick(lambda x: x.dtype == np.float32 and x.rank > 1)
    need(is_ranked(x) and x.is_filled)
    zero = np.uint8(g.one_of(0, 128, 77))
    x = g.add("QuantizeLinear", x, np.float32(1 / 32), zero)
    kind, low, high = g.one_of((np.int8, -64, 64), (np.uint8, 0, 256))
    count, offset = max(g.size(65, False)[0], 1), kind(g.one_of(0, 0, 5))
    if is_convolution:
        window, dilations = _window(g, x)
        groups = g.one_of(1, 1, x.shape[1][0])
        shape = (count if groups == 1 else groups, x.shape[1][0] // groups, *window["kernel_shape"])
        op, attributes = "ConvInteger", {**window, "dilations": dilations, "group": groups}
    else:
        shape, op, attributes = (x.shape[-1][0], count), "MatMulInteger", {}
    weights = g.numbers.integers(low, high, shape).astype(kind)
    weights = g.constant(weights) if g.chance(0.8) else g.input([weights] * g.runs)
    total = g.add(op, x, weights, zero, offset, **attributes)
    return g.add("DequantizeLinear", total, np.float32(2**-12))


def _batch_norm(g, x):
    parameters = [g.leaf(x.shape[1:2], constant_chance=0.95) for _ in range(3)]
    variance = g.numbers.uniform(1, 4, x.shape[1][0]).astype(np.float32)
    need(all(y.is_finite for y in (x, *parameters)))
    return g.add("BatchNormalization", x, *parameters, variance, rounds=True)


@step(6)
def pool(g):
    x = _image(g)
    op = g.one_of("MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "norm")
    if op == "norm":
        return _batch_norm(g, x)
    if op == "GlobalAveragePool":
        return g.add(op, x, rounds=True)
    if op == "Resize":
        scales = np.float32([1, 1, *(g.one_of(1, 2, 2, 4) for _ in x.shape[2:])])
        return g.add(op, x, None, scales, mode=g.one_of("nearest", "linear"), rounds=True)
    window, _ = _window(g, x)
    counting = {"count_include_pad": g.one_of(0, 1)} if op == "AveragePool" else {}
    return g.add(op, x, **window, **counting, rounds=op == "AveragePool")

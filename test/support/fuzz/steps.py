"""The steps that grow a random graph, weighted toward what breaks fusion.

A step adds a few nodes and gives their results. Results must not hang on rounding, so only exact
values are compared, rounded or ranked. ONNX Runtime's maxima drop NaN at will, and get none.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from onnx import helper

from support.fuzz.graph import UnfitError, need

STEPS = {}
TYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.int8, np.uint8, np.bool_]


def step(weight, length=1):
    """`length` is how many of a graph's steps this one counts for."""

    def register(function):
        STEPS[function], function.length = weight, length
        return function

    return register


def take_step(g, steps=STEPS):
    """Add the results of a step that fits to `g.values`, and give that step."""
    while True:
        (chosen,) = g.random.choices(list(steps), list(steps.values()))
        with suppress(UnfitError):
            made = chosen(g)
            g.values += made if isinstance(made, list) else [made]
            return chosen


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


def multiplies_alike(*factors):
    """The sign of a product with infinity hangs on the rounding of the other factor."""
    return all(x.is_finite for x in factors) or all(x.is_exact for x in factors)


def weights(g, shape, depth):
    """A constant whose sums of `depth` products stay about as large as the other factor."""
    divisor = 2 ** math.ceil(math.log2(4 * max(depth, 1) ** 0.5))
    need(math.prod(shape) <= 200_000)
    array = g.numbers.integers(-8, 9, shape) / (divisor + g.chance(0.5))
    return replace(g.constant(array, np.float32), is_exact=False)


def activation(g, x):
    """One of those that follow a product in real models, or none."""
    form = g.one_of("none", "Relu", "Relu", "Relu6", "HardSwish", "LeakyRelu", "Silu", "Gelu")
    if form == "Silu":
        return g.add("Mul", x, g.add("Sigmoid", x, rounds=True))
    if form == "Gelu":
        error = g.add("Erf", g.add("Div", x, np.float32(2**0.5), rounds=True))
        return g.add("Mul", g.add("Mul", x, g.add("Add", error, np.float32(1))), np.float32(0.5))
    if form == "Relu6":
        return g.add("Clip", x, np.float32(0), np.float32(6))
    return x if form == "none" else g.add(form, x, rounds=form != "Relu")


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
    need(not x.has_nan or op in ("Neg", "Abs"))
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
    need(op != "Mul" or multiplies_alike(*operands))
    return g.add(op, *g.random.sample(operands, 2))


@step(2)
def with_number(g):
    """Numbers that algebra may drop, or turn over."""
    x = g.pick(is_real)
    op, number = g.one_of("Add", "Sub", "Mul", "Div"), g.one_of(0, -0.0, 1, 1, -1, 3, 0.5)
    need(number or op != "Div")
    shape = [g.one_of(1, 1, s[0]) if len(set(s)) == 1 else 1 for s in x.shape[g.one_of(0, 9) :]]
    operands = x, np.full([*[g.one_of(1, 2)] * g.chance(0.1), *shape], number, x.dtype)
    turned = op != "Div" and g.chance(0.3)
    return g.add(op, *operands[:: -1 if turned else 1], rounds=op == "Div" and number == 3)


@step(2)
def stepwise(g):
    x = g.pick(lambda x: is_real(x) and x.is_exact)
    op = g.one_of("Floor", "Ceil", "Round", "Sign", "IsNaN", "IsInf")
    need(op != "Sign" or not x.has_nan)
    return g.add(op, x)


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
def casts(g):
    x = _cast(g, g.pick())
    return _cast(g, x) if g.chance(0.4) else x


def _cast(g, x):
    to = np.dtype(g.random.choice(TYPES) if x.dtype == np.float32 or g.chance(0.3) else np.float32)
    need(to == np.float64 or x.is_exact or (to == np.float32 and is_real(x)))
    if to.kind in "iu" and x.dtype.kind == "f":
        limits = np.iinfo(to)
        wide = [array.astype(float) for array in x.arrays]
        need(all(((limits.min <= a) & (a <= limits.max)).all() for a in wide))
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


@step(2)
def by_position(g):
    """Ops whose results hang on where an element is."""
    x = g.pick(lambda x: has_axes(x) and is_number(x))
    op = g.one_of("Trilu", "Range", "GatherND", "ScatterND", "NonZero", "Flatten")
    if op == "Trilu":
        return g.add(op, x, integers(g.one_of(0, 1, -2)), upper=g.one_of(0, 1))
    if op == "Range":
        size = g.add("Gather", g.add("Shape", x), integers(-1))
        places = g.add(op, g.add("Sub", size, integers(1)), integers(-1), integers(-1))
        return [places, g.add("Gather", x, places, axis=-1)]
    if op == "NonZero":
        need(x.is_exact)
        return g.add("GatherND", x, g.add("Transpose", g.add(op, x)))
    if op == "Flatten":
        return g.add(op, x, axis=any_axis(g, x))
    indices = _indices(g, x, 0, [g.size(9), g.fixed(1)])
    rows = g.add("GatherND", x, indices)
    return rows if op == "GatherND" else g.add(op, x, indices, rows, reduction="add")


@step(8)
def reduce(g):
    x = g.pick(lambda x: has_axes(x) and is_number(x))
    op = g.one_of("ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2")
    need(op == "ReduceSum" or (x.is_filled and x.is_finite and (op != "ReduceL2" or is_real(x))))
    axes, keep = integers(some_axes(g, x)[: g.one_of(1, 1, 2, 5)]), g.one_of(0, 1, 1)
    result = g.add(op, x, axes, keepdims=keep, rounds=op in ("ReduceMean", "ReduceL2"))
    return [result, g.add("Sub", x, result)] if keep and g.chance(0.4) else result


@step(4)
def normalise(g):
    x = g.pick(lambda x: has_axes(x) and x.dtype == np.float32 and x.is_finite)
    axis, op = any_axis(g, x), g.one_of("Softmax", "Softmax", "LogSoftmax", "LayerNormalization")
    if op != "LayerNormalization":
        return g.add(op, x, axis=axis, rounds=True)
    need(x.is_filled and x.scale < 20)
    affine = [g.leaf(x.shape[axis:], constant_chance=0.9) for _ in range(2)]
    need(affine[0].is_finite)
    return g.add(op, x, *affine, axis=axis, epsilon=0.5, rounds=True)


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
    x = g.pick(lambda x: has_axes(x) and is_number(x))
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
    need(multiplies_alike(*operands))
    # ONNX Runtime leaves a product with a vector unwritten when there is nothing to sum.
    need(all(y.is_filled for y in operands) or all(y.rank > 1 for y in operands))
    return g.add("MatMul", *operands)


@step(0.5, length=2)
def large_product(g):
    """One that is cut into bands of rows, or along its depth."""
    g.most_elements = max(g.most_elements, 40000)
    rows, depth, columns = g.one_of((192, 17, 515), (200, 130, 260), (9, 1100, 33), (20, 2500, 17))
    x = g.leaf([tuple(rows + n for n in g.size(9)), g.fixed(depth)], np.float32, 0)
    need(x.is_finite)
    return activation(g, g.add("MatMul", x, weights(g, (depth, columns), depth)))


def _gemm(g, x):
    need(x.rank == 2 and x.is_filled)
    flip_a, flip_b, columns = g.one_of(0, 1), g.one_of(0, 1), g.size()
    other = g.leaf([x.shape[1 - flip_a], columns][:: -1 if flip_b else 1], x.dtype, 0.7)
    bias = g.leaf(g.one_of([], [columns], [x.shape[flip_a], columns]), x.dtype)
    need(multiplies_alike(x, other))
    return g.add("Gemm", x, other, bias, transA=flip_a, transB=flip_b, alpha=0.5, beta=2.0)

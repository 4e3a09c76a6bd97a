"""Steps that aim at vectors of each type, and at gathers, with values from the whole range."""

import numpy as np
from onnx import helper

from support.fuzz.graph import need
from support.fuzz.paths import each_run, near, path
from support.fuzz.steps import integers

# The wide ones have the most code of their own.
_TYPES = [np.dtype(kind + size) for kind in "iu" for size in "12488"]
_TYPES += [np.dtype("f" + size) for size in "24888"]


def _any_values(g, shape, dtype):
    """Any bits, small numbers, and the ends of each type's range."""
    count = int(np.prod(shape))
    edges = [
        sign * 2**n + d
        for n in (0, 7, 8, 15, 16, 24, 31, 32, 53)
        for sign in (1, -1)
        for d in (-1, 0, 1)
    ]
    with np.errstate(all="ignore"):
        edges = np.array([*edges, 2**63 - 1, -(2**63)]).astype(dtype)
        small = g.numbers.integers(-9, 10, count)
        if dtype.kind == "f":
            edges, small = np.append(edges, dtype.type([np.nan, np.inf, -np.inf, -0.0])), small / 2
        bits = np.frombuffer(g.numbers.bytes(count * dtype.itemsize), dtype)
        choices = [bits, small.astype(dtype), g.numbers.choice(edges, count)]
        return np.choose(g.numbers.integers(3, size=count), choices).reshape(shape)


def _quotient(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


# Each op's function, and the kinds of type that it takes.
_UNARY = {
    "Abs": (np.abs, "iuf"),
    "Neg": (np.negative, "if"),
    "Sign": (np.sign, "iu"),
    "BitwiseNot": (np.invert, "iu"),
    "Floor": (np.floor, "f"),
    "Ceil": (np.ceil, "f"),
    "Round": (np.rint, "f"),
    "Sqrt": (np.sqrt, "f"),
}
_BINARY = {
    "Add": (np.add, "iuf"),
    "Sub": (np.subtract, "iuf"),
    "Mul": (np.multiply, "iuf"),
    "Div": (_quotient, "iuf"),
    "Mod": (np.mod, "iu"),
    "Max": (np.maximum, "iuf"),
    "Min": (np.minimum, "iuf"),
    "BitwiseAnd": (np.bitwise_and, "iu"),
    "BitwiseXor": (np.bitwise_xor, "iu"),
    "BitShift": (np.right_shift, "u"),
    "Less": (np.less, "iuf"),
    "GreaterOrEqual": (np.greater_equal, "iuf"),
    "Equal": (np.equal, "iuf"),
}


def _other(g, x, op):
    """A second operand with which the op is defined."""
    shape = x.shape[g.one_of(0, 0, -1) :] if g.chance(0.7) else []
    arrays = [_any_values(g, each, x.dtype) for each in each_run(g, shape)]
    if op == "BitShift":
        arrays = [np.asarray(a % (8 * x.dtype.itemsize)) for a in arrays]
    if op in ("Div", "Mod") and x.dtype.kind != "f":
        arrays = [np.where(a == 0, x.dtype.type(7), a) for a in arrays]
    # A float constant would be turned over, or dropped.
    may_be_constant = not shape and x.dtype.kind != "f"
    return g.constant(arrays[0]) if may_be_constant and g.chance(0.7) else g.input(arrays)


def _cast(g, x):
    to = g.one_of(*_TYPES)
    # ONNX leaves a float outside the integers' range undefined, and f64 may round twice to f16.
    need(to != np.float16 or x.dtype.itemsize < 8)
    if x.dtype.kind == "f" and to.kind != "f":
        need(x.dtype != np.float16)
        low, high = (x.dtype.type(n * 0.999) for n in (np.iinfo(to).min, np.iinfo(to).max))
        is_inside = g.add_as(np.less, "Less", g.add_as(np.abs, "Abs", x), high)
        x = g.add_as(np.where, "Where", is_inside, x if low else g.add_as(np.abs, "Abs", x), high)
    return g.add_as(lambda a: a.astype(to), "Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


def _next(g, x):
    if g.chance(0.3):
        return _cast(g, x)
    table = g.one_of(_UNARY, _BINARY, _BINARY, _BINARY)
    op = g.one_of(*(op for op, (_, kinds) in table.items() if x.dtype.kind in kinds))
    others = [_other(g, x, op)] if table is _BINARY else []
    how = {"direction": "RIGHT"} if op == "BitShift" else {}
    y = g.add_as(table[op][0], op, x, *others, **how)
    return g.add_as(np.where, "Where", y, x, _other(g, x, "Where")) if y.dtype == bool else y


def _may_go_on(x):
    """A product may be contracted with a sum, and halves are not rounded between ops."""
    return x.dtype != np.float16 and not (x.dtype.kind == "f" and x.node.op_type == "Mul")


@path(f32=6)
def arithmetic(g):
    shape = [near(g, 1, 3, may_vary=True), near(g, 8, 16, 32, 64, 130, may_vary=True)]
    dtype = g.one_of(*_TYPES)
    x = g.input([_any_values(g, each, dtype) for each in each_run(g, shape)])
    for _ in range(g.one_of(1, 2, 3, 4)):
        if not _may_go_on(x := _next(g, x)):
            return x
    if x.dtype.itemsize >= 4 and g.chance(0.3):
        folds = [("ReduceMax", np.max), ("ReduceMin", np.min), ("ReduceSum", np.sum)]
        (op, fold), axis = g.one_of(*folds[: 2 if x.dtype.kind == "f" else 3]), g.one_of(0, 1, 1)
        how = {"axis": axis, "keepdims": True}
        return g.add_as(lambda a, _: fold(a, **how).astype(a.dtype), op, x, integers([axis]))
    return x


@path(f32=3)
def lookup(g):
    dtype, kind = g.one_of(*_TYPES, *map(np.dtype, ["f4", "i4"] * 8)), g.one_of(np.int32, np.int64)
    shape, axis = [near(g, 1, 16, may_vary=True), near(g, 2, 16, 64, 300)], g.one_of(0, 1, 1, 1)
    arrays = [_any_values(g, each, dtype) for each in each_run(g, shape)]
    x = g.constant(arrays[0]) if len({*shape[0]}) == 1 and g.chance(0.4) else g.input(arrays)
    if g.chance(0.2):
        pads = integers([0, 1, 0, 2])
        x = g.add_as(lambda a, _: np.pad(a, [(0, 0), (1, 2)]), "Pad", x, pads)
    count, is_each = near(g, 8, 16, 33, 70, may_vary=True), g.chance(0.4)
    places = (
        [count if n == axis else size for n, size in enumerate(x.shape)] if is_each else [count]
    )
    limits = zip(x.shape[axis], each_run(g, places))
    indices = g.input([g.numbers.integers(-n, n, each, kind) for n, each in limits])
    op, take = ("GatherElements", np.take_along_axis) if is_each else ("Gather", np.take)
    y = g.add_as(lambda a, at: take(a, at, axis), op, x, indices, axis=axis)
    if g.chance(0.2):
        y = g.add_as(lambda a, _: np.pad(a, [(0, 0), (3, 1)]), "Pad", y, integers([0, 3, 0, 1]))
    return _next(g, y) if g.chance(0.5) else y


@path(f32=1)
def sampling(g):
    """Its places are multiples of 1/32, so that none hangs on rounding."""
    batch = near(g, 1)
    image = g.leaf([batch, near(g, 3, 16, 33), near(g, 4, 9), near(g, 8, may_vary=True)])
    need(image.is_finite and min(map(min, image.shape[2:])) > 1)
    shapes = each_run(g, [batch, near(g, 3, 16), near(g, 16, 33, may_vary=True), g.fixed(2)])
    places = g.input([np.float32(g.numbers.integers(-40, 41, shape) / 32) for shape in shapes])
    how = {"padding_mode": g.one_of("zeros", "border"), "align_corners": g.one_of(0, 1)}
    return g.add("GridSample", image, places, rounds=True, **how)

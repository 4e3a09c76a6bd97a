"""A random graph as it grows. ONNX Runtime runs each new node, which shows that it is valid.

One graph is run several times. A size is a tuple with a number for each run, and becomes a
symbolic dimension where those differ.
"""

import math
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort

from fusewright.core.dtypes import BF16
from support.graphs import TOLERANCE, onnxruntime_session

OPSET = 18
# Most are near the width of some vector or register tile.
SIZES = [1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 33, 48, 65, 130, 515]
# Larger values would lose the small ones to rounding.
LARGEST_VALUE = 2000
# Sums and products of multiples of this are exact, in any order.
GRID = 1 / 64
# The tolerances of the precisions that may store any tensor as halves.
HALVES = {"fp16": 0.01, "bf16": 0.05}
# Its square is still an f16.
_LARGEST_HALF = 250
# Between a product and its bias, these have a tensor that may be stored as halves.
_WITH_BIAS = ("Conv", "ConvTranspose", "Gemm")
_ORT_ERRORS = (ort.Fail, ort.InvalidArgument, ort.InvalidGraph, ort.NotImplemented)
_ORT_ERRORS += (ort.RuntimeException,)


class UnfitError(Exception):
    """The step at hand does not apply to the values that it drew."""


def need(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Value:
    """`scale` is the largest magnitude that went into it, and it may be off by `tolerance` of that.

    `units` are, for each run, what each element's scale is multiplied by. Where that is infinite,
    a NaN may have spread. In a stream, it `refills` that input.
    """

    name: str
    arrays: list
    node: onnx.NodeProto | None = None
    operands: tuple = ()
    is_constant: bool = False
    is_exact: bool = True
    scale: float = 1
    tolerance: float = TOLERANCE
    units: list | None = None
    refills: "Value | None" = None

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        return list(zip(*(array.shape for array in self.arrays)))

    @property
    def is_finite(self):
        return all(np.isfinite(array).all() for array in self.arrays)

    @property
    def has_nan(self):
        return any(np.isnan(array).any() for array in self.arrays)

    @property
    def is_filled(self):
        return all(array.size for array in self.arrays)

    def least(self, axis):
        return min(self.shape[axis])

    def describe(self):
        dims = ["n" + "_".join(map(str, s)) if len(set(s)) > 1 else s[0] for s in self.shape]
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, dims)


def number_of(value):
    return int(value.name[1:])


def ancestors(values, cut=()):
    """These values and what they are made from, but for what only those in `cut` need."""
    found, stack = {}, list(values)
    while stack:
        if (value := stack.pop()) not in found:
            found[value] = None
            stack += () if value in cut else value.operands
    return sorted(found, key=number_of)


def model_of(nodes, inputs, constants, output_names):
    results = [onnx.ValueInfoProto(name=name) for name in output_names]
    tensors = [numpy_helper.from_array(value.arrays[0], value.name) for value in constants]
    graph = helper.make_graph(nodes, "fuzz", [x.describe() for x in inputs], results, tensors)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def _broadcast_size(arrays):
    """A row and a column that are each small would make a result that fills the memory."""
    shapes = (array.shape[::-1] for array in arrays)
    return math.prod(map(max, zip_longest(*shapes, fillvalue=1)))


def _onnxruntime_runs(node, operands, count):
    need(all(_broadcast_size(run) < 1 << 26 for run in zip(*(x.arrays for x in operands))))
    try:
        session = onnxruntime_session(model_of([node], operands, [], node.output))
        return [session.run(None, {x.name: x.arrays[n] for x in operands}) for n in range(count)]
    except _ORT_ERRORS as error:
        raise UnfitError from error


class Graph:
    """`values` are those that later steps may use."""

    def __init__(self, dice, precision="f32", after=None):
        """A graph that comes `after` another can share a model with it."""
        self.random, self.numbers = dice, np.random.default_rng(dice.getrandbits(32))
        self.runs = after.runs if after else self.random.choice([1, 3])
        self.most_elements = self.random.choice([300, 3000, 3000, 40000])
        self.has_empties, self.has_specials = self.chance(0.2), self.chance(0.15)
        self.values, self.count, self.precision = [], after.count if after else 0, precision

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def fixed(self, number):
        return (number,) * self.runs

    def size(self, most=math.inf, may_vary=True):
        choices = [size for size in SIZES if size <= max(most, 1)]
        choices += [0] * (self.has_empties * (len(choices) // 6 + 1))
        if may_vary and self.chance(0.4):
            return tuple(self.random.choices(choices, k=self.runs))
        return self.fixed(self.random.choice(choices))

    def shape(self, rank):
        sizes, room = [], self.most_elements
        for left in range(rank, 0, -1):
            sizes.append(self.size(room / 2 ** (left - 1)))
            room /= max(*sizes[-1], 1)
        return self.random.sample(sizes, rank)

    def _name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def _array(self, shape, dtype, may_be_special):
        need(math.prod(shape) <= 4 * self.most_elements)
        # Among values of both signs, a stray zero would change no maximum or minimum.
        low, high = [(-8, 0), (1, 9), *[(-8, 9)] * 6][self.numbers.integers(8)]
        whole = np.asarray(self.numbers.integers(low, high, shape))
        if dtype.kind != "f":
            return np.asarray(whole > 0 if dtype.kind == "b" else whole).astype(dtype)
        array = np.array(whole / 4, dtype)
        if may_be_special and array.size:
            array.flat[self.numbers.integers(array.size)] = self.one_of(np.nan, np.inf, -np.inf)
        return array

    def input(self, arrays):
        return Value(self._name("x"), arrays)

    def constant(self, array, dtype=None):
        return Value(self._name("c"), [np.asarray(array, dtype)] * self.runs, is_constant=True)

    def leaf(self, shape, dtype=np.float32, constant_chance=0.5):
        """A new input or, if its shape is fixed, perhaps a constant."""
        shapes, dtype = [[size[run] for size in shape] for run in range(self.runs)], np.dtype(dtype)
        if all(len(set(size)) == 1 for size in shape) and self.chance(constant_chance):
            constant = self.constant(self._array(shapes[0], dtype, False))
            if dtype == np.float32 and self.chance(0.3):
                # No narrower type holds these.
                return replace(self.constant(constant.arrays[0] / 3, dtype), is_exact=False)
            return constant
        special = self.has_specials and self.chance(0.3)
        return self.input([self._array(each, dtype, special) for each in shapes])

    def pick(self, fits=lambda value: True):
        """An earlier value; most often a recent one."""
        found = [value for value in self.values if fits(value)]
        need(found)
        return found[-1] if self.chance(0.55) else self.random.choice(found)

    def add(self, op_type, *operands, outputs=1, rounds=False, captured=(), **attributes):
        """A node's results. Operands that are no `Value` become constants, and None is left out.

        `captured` are the values that its bodies read.
        """
        node, given = self._node(op_type, operands, outputs, attributes)
        used = tuple(dict.fromkeys(filter(None, (*given, *captured))))
        rounds = rounds or (self.precision in HALVES and op_type in _WITH_BIAS)
        results = [
            self._result(name, [*map(np.asarray, arrays)], node, used, rounds)
            for name, arrays in zip(node.output, zip(*_onnxruntime_runs(node, used, self.runs)))
        ]
        return results[0] if outputs == 1 else results

    def add_as(self, function, op_type, *operands, **attributes):
        """An exact result, which `function` gives from the operands' arrays, at any magnitude."""
        node, given = self._node(op_type, operands, 1, attributes)
        with np.errstate(all="ignore"):
            arrays = [np.asarray(function(*x)) for x in zip(*(y.arrays for y in given if y))]
        return Value(node.output[0], arrays, node, tuple(dict.fromkeys(filter(None, given))))

    def rounded(self, value, scale=1, units=None, may_halve=True):
        """That value, which may be off by the tolerance of its largest magnitude in `units`."""
        with np.errstate(all="ignore"):
            plain = [x / unit for x, unit in zip(value.arrays, units or self.fixed(1))]
        tolerance = HALVES.get(self.precision, TOLERANCE) if may_halve else TOLERANCE
        scale = max(scale, np.abs(_finite(plain)).max(initial=0))
        return replace(value, is_exact=False, scale=scale, tolerance=tolerance, units=units)

    def _node(self, op_type, operands, outputs, attributes):
        given = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        inputs, names = [x.name if x else "" for x in given], map(self._name, "t" * outputs)
        return helper.make_node(op_type, inputs, [*names], **attributes), given

    def _result(self, name, arrays, node, operands, rounds):
        need(len({array.ndim for array in arrays}) == 1 and arrays[0].ndim <= 6)
        need(max(array.size for array in arrays) <= 4 * self.most_elements)
        finite, is_float = _finite(arrays), arrays[0].dtype.kind == "f"
        largest, may_halve = np.abs(finite).max(initial=0), is_float and self.precision in HALVES
        need(largest <= (_LARGEST_HALF if may_halve else LARGEST_VALUE) or not is_float)
        is_exact = not rounds and all(x.is_exact for x in operands) and not (finite % GRID).any()
        is_exact = is_exact and not (may_halve and (finite.astype(BF16) != finite).any())
        # An exact result forgets what went into it.
        floats = [x for x in operands if x.dtype.kind == "f" and not is_exact]
        scale = max(1, largest, *(x.scale for x in floats))
        tolerance = HALVES.get(self.precision, TOLERANCE)
        return Value(name, arrays, node, operands, False, is_exact, scale, tolerance)


def _finite(arrays):
    return np.concatenate([array[np.isfinite(array)] for array in arrays]).astype(float)

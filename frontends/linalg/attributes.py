"""Types, dense constants and affine maps, in the forms that the rest of fusewright uses."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, TensorType
from xdsl.ir import Attribute, Operation
from xdsl.parser import AttrParser

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, I64, Array, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.frontends.sizes import require_bounded

_DIVISIONS: dict[str, Callable[[Index, Index], Index]] = {
    "floordiv": sym.div,
    "ceildiv": sym.ceil_div,
    "mod": sym.mod,
}


def element_type(kind: Attribute) -> DType:
    """The element type of a tensor or a scalar. A signless integer is held as a signed one."""
    element = kind.element_type if isinstance(kind, TensorType) else kind
    if isinstance(element, IndexType):
        return I64
    name = str(element).replace("ui", "u").replace("si", "i")
    if name != "i1" and name not in dtypes.BY_NAME.keys() - {"bool"}:
        raise UnsupportedError(f"the type {str(kind)[:100]} is not supported")
    return BOOL if name == "i1" else dtypes.BY_NAME[name]


def sizes_of(kind: Attribute) -> tuple[int | None, ...]:
    """The sizes of a type, with None for `?`. A scalar has none."""
    shape = kind.get_shape() if isinstance(kind, TensorType) else ()
    return tuple(None if size == DYNAMIC_INDEX else size for size in shape)


def attribute(op: Operation, name: str) -> Any:
    """A property or an attribute by name. Versions and forms of MLIR differ on which it is."""
    return op.properties.get(name, op.attributes.get(name))


class _Parsed(Attribute):
    """It takes the place of a builtin attribute, and is never printed."""

    def __post_init__(self) -> None:
        """xDSL's admits only the attributes that it can print."""


@dataclass(frozen=True, eq=False)
class Dense(_Parsed):
    """A constant tensor: its bytes, its literals, or the name of a resource.

    xDSL's own writes out every element of a splat, and takes the bits of a float for its value.
    """

    name = "dense"
    content: bytes | list[Any] | str
    type: Attribute

    def array(self, blob: memoryview | None = None) -> Array:
        """Its elements, or just the one of a splat. `blob` is the content of its resource."""
        dtype, sizes = element_type(self.type), sizes_of(self.type)
        shape = [size for size in sizes if size is not None]
        require(len(shape) == len(sizes), f"expected a constant of fixed sizes: {self.type}")
        require_bounded(shape, dtype.itemsize, "a constant")
        count = math.prod(shape)
        if isinstance(self.content, list):
            flat = _from_literals(self.content, dtype)
        else:
            data = self.content if isinstance(self.content, bytes) else blob
            flat = _from_bytes(data or b"", dtype, count)
        if flat.size == 1 and blob is None:
            return flat.reshape(())
        require(flat.size == count, f"expected {count} elements for {self.type}, found {flat.size}")
        return flat.reshape(shape)


def _from_literals(literals: Sequence[Any], dtype: DType) -> Array:
    """An integer among floats is the bits of one, as for an infinity."""
    bits = 8 * dtype.itemsize
    whole = [x for x in literals if isinstance(x, int)]
    fits = all(-(1 << bits - 1) <= x < 1 << bits for x in whole)
    require(fits and (dtypes.is_float(dtype) or len(whole) == len(literals)), f"expected {dtype}")
    raw = np.array([x % (1 << bits) for x in whole], f"u{dtype.itemsize}")
    if not dtypes.is_float(dtype):
        return raw != 0 if dtype == BOOL else raw.view(dtype)
    with np.errstate(over="ignore"):
        array = np.array(literals, np.float64).astype(dtype)
    array[np.array([isinstance(x, int) for x in literals], bool)] = raw.view(dtype)
    return array


def _from_bytes(data: bytes | memoryview, dtype: DType, count: int) -> Array:
    require(len(data) % dtype.itemsize == 0, f"expected {dtype}, found {len(data)} bytes")
    if dtype != BOOL:
        return np.require(np.frombuffer(data, dtype), requirements="A")
    raw = np.frombuffer(data, np.uint8)
    # Some versions of MLIR pack eight booleans into a byte.
    is_packed = raw.size != count and raw.size == -(-count // 8)
    return (np.unpackbits(raw, count=count, bitorder="little") if is_packed else raw).astype(BOOL)


@dataclass(frozen=True)
class Map(_Parsed):
    """An affine map, over the symbols `m0, m1, ...`. xDSL's own cannot multiply two symbols."""

    name = "affine_map"
    arity: int
    results: Shape

    @staticmethod
    def variable(number: int) -> Index:
        return sym.symbol(f"m{number}")

    @staticmethod
    def picking(arity: int, numbers: Sequence[int]) -> Map:
        return Map(arity, tuple(map(Map.variable, numbers)))

    @property
    def picked(self) -> list[int | None]:
        """For each result that is just a variable, the number of that."""
        return [int(name[1:]) if (name := sym.as_name(i)) else None for i in self.results]

    def at(self, point: Sequence[Index]) -> Shape:
        require(len(point) == self.arity, f"expected a map of {len(point)} variables")
        values = {f"m{number}": index for number, index in enumerate(point)}
        return tuple(sym.substitute(index, values) for index in self.results)

    @staticmethod
    def parse(parser: AttrParser) -> Map:
        """`<(d0, d1)[s0] -> (d0 * s0 + d1)>`."""
        listed, round_ = parser.parse_comma_separated_list, parser.Delimiter.PAREN

        def factor() -> Index:
            if parser.parse_optional_punctuation("-"):
                return -factor()
            if parser.parse_optional_punctuation("("):
                inner = total()
                parser.parse_punctuation(")")
                return inner
            name = parser.parse_optional_keyword_in(names)
            return Map.variable(names.index(name)) if name else parser.parse_integer(False)

        def product() -> Index:
            value = factor()
            while word := (
                parser.parse_optional_punctuation("*")
                or parser.parse_optional_keyword_in(_DIVISIONS)
            ):
                value = _DIVISIONS.get(word, operator.mul)(value, factor())
            return value

        def total() -> Index:
            value = product()
            while sign := next(filter(None, map(parser.parse_optional_characters, "+-")), None):
                value = value + product() if sign == "+" else value - product()
            return value

        with parser.in_angle_brackets():
            names = listed(round_, parser.parse_identifier)
            square = parser.Delimiter.SQUARE
            names += (
                parser.parse_optional_comma_separated_list(square, parser.parse_identifier) or ()
            )
            parser.parse_punctuation("->")
            return Map(len(names), tuple(listed(round_, total)))

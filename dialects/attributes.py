"""The types and attributes that our dialects share. Each wraps one Python value."""

from __future__ import annotations

import re
from abc import ABC, ABCMeta, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from io import StringIO
from typing import Any, Generic, Self, TypeVar

import numpy as np
from xdsl.ir import Attribute, Data, Operation, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.origin import Node, Origin
from fusewright.core.ranges import Guard
from fusewright.core.signature import FORM_CONTAINERS, FORM_ELEMENTS, Form, Port
from fusewright.core.state import Layout, State
from fusewright.core.symbolic import Index, Shape
from fusewright.core.target import Target
from fusewright.core.weights import Weights
from fusewright.dialects import index_syntax as syntax
from fusewright.terms.term import Axis, Source

V = TypeVar("V")
# Text that needs no escapes.
_PLAIN = re.compile(r"[ !#-\[\]-~]*")


class QuickMeta(ABCMeta):
    """Abstract classes whose `isinstance` is as quick as a plain class's.

    Passes ask for the classes of ops and attributes millions of times. The price is that
    `ABCMeta.register` has no effect on them.
    """

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class Bare(Data[V], ABC, Generic[V], metaclass=QuickMeta):
    """An attribute that custom syntax writes without its name and angle brackets."""

    def __post_init__(self) -> None:
        """xDSL's also checks that it is a `Data`, which takes longer than all the rest."""
        self.verify()

    @classmethod
    def new(cls, params: Any) -> Self:
        """xDSL's goes through the constructor of a frozen dataclass."""
        attribute = object.__new__(cls)
        object.__setattr__(attribute, "data", params)
        attribute.verify()
        return attribute

    @classmethod
    @abstractmethod
    def parse_bare(cls, parser: AttrParser) -> V: ...

    @abstractmethod
    def spell(self) -> str: ...

    def indices(self) -> Shape:
        """The index expressions that it holds."""
        return ()

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> V:
        with parser.in_angle_brackets():
            return cls.parse_bare(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{syntax.generic(self.spell())}>")


def quote(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return f'"{text}"'
    stream = StringIO()
    Printer(stream).print_string_literal(text)
    return stream.getvalue()


def parse_text(parser: AttrParser) -> str:
    """A string literal. xDSL lexes one that has non-ASCII escapes as bytes."""
    if (data := parser.parse_optional_bytes_literal()) is not None:
        return data.decode(errors="replace")
    return parser.parse_str_literal()


@irdl_attr_definition
class TensorType(Bare[tuple[DType, Shape]], TypeAttribute):
    """`f32[batch, 3, 224, 224]`: an element type, and a size expression for each axis."""

    name = "graph.tensor"

    @staticmethod
    def of(dtype: DType, shape: Shape) -> TensorType:
        return _tensor_of(dtype, *shape)

    @property
    def dtype(self) -> DType:
        return self.data[0]

    @property
    def shape(self) -> Shape:
        return self.data[1]

    @property
    def typical_bytes(self) -> int:
        return sym.estimate(sym.product(self.shape)) * self.dtype.itemsize

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[DType, Shape]:
        return syntax.parse_tensor(parser)

    def spell(self) -> str:
        return syntax.spell_tensor(*self.data)

    def indices(self) -> Shape:
        return self.shape

    def verify(self) -> None:
        if any(isinstance(size, int) and size < 0 for size in self.shape):
            raise VerifyException(f"sizes must not be negative, found {self.spell()}")


@lru_cache(1 << 12)
def _tensor_of(dtype: DType, *shape: Index) -> TensorType:
    return TensorType((dtype, tuple(s if isinstance(s, sym.Expr) else int(s) for s in shape)))


def tensor_type(value: SSAValue) -> TensorType:
    if not isinstance(kind := value.type, TensorType):
        raise VerifyException(f"expected a tensor, found {kind}")
    return kind


def source(value: SSAValue) -> Source:
    """A tensor, as terms read it."""
    return Source(value, *tensor_type(value).data)


@irdl_attr_definition
class IndexAttr(Bare[Index]):
    """One index expression."""

    name = "graph.index"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Index:
        return syntax.parse_index(parser)

    def spell(self) -> str:
        return str(self.data)

    def indices(self) -> Shape:
        return (self.data,)

    @property
    def number(self) -> int:
        return _numbers((self.data,))[0]


@irdl_attr_definition
class IndicesAttr(Bare[Shape]):
    """A list of index expressions."""

    name = "graph.indices"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Shape:
        return syntax.parse_indices(parser)

    def spell(self) -> str:
        return str(list(self.data))

    def indices(self) -> Shape:
        return self.data

    @property
    def numbers(self) -> tuple[int, ...]:
        return _numbers(self.data)


def _numbers(indices: Shape) -> tuple[int, ...]:
    if sym.symbols(*indices):
        raise VerifyException(f"expected plain numbers, found {list(indices)}")
    return tuple(index for index in indices if isinstance(index, int))


@irdl_attr_definition
class GuardAttr(Bare[Guard]):
    """`[1 <= i, i <= 56]`: conditions on indices that must all hold."""

    name = "graph.guard"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Guard:
        return syntax.parse_guard(parser)

    def spell(self) -> str:
        stream = StringIO()
        syntax.print_guard(Printer(stream), self.data)
        return stream.getvalue()

    def indices(self) -> Shape:
        return self.data


@irdl_attr_definition
class AxesAttr(Bare[tuple[Axis, ...]]):
    """`[i < 8, j < n]`: variables and their extents, outermost first."""

    name = "graph.axes"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Axis, ...]:
        return syntax.parse_axes(parser)

    def spell(self) -> str:
        return syntax.spell_axes(self.data)

    def indices(self) -> Shape:
        return tuple(axis.extent for axis in self.data)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.data)


@irdl_attr_definition
class WordAttr(Bare[str]):
    """A keyword or the name of a symbol."""

    name = "graph.word"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def spell(self) -> str:
        return self.data


@irdl_attr_definition
class WordsAttr(Bare[tuple[str, ...]]):
    """A list of names of symbols."""

    name = "graph.words"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[str, ...]:
        return syntax.parse_list(parser, parser.parse_identifier)

    def spell(self) -> str:
        return f"[{', '.join(self.data)}]"


@irdl_attr_definition
class TextAttr(Bare[str]):
    """Any text."""

    name = "graph.text"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> str:
        return parse_text(parser)

    def spell(self) -> str:
        return quote(self.data)


@irdl_attr_definition
class TextsAttr(Bare[tuple[str, ...]]):
    """A list of any texts."""

    name = "graph.texts"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[str, ...]:
        return syntax.parse_list(parser, lambda: parse_text(parser))

    def spell(self) -> str:
        return f"[{', '.join(map(quote, self.data))}]"


@irdl_attr_definition
class DTypeAttr(Bare[DType]):
    """An element type."""

    name = "graph.dtype"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> DType:
        return syntax.parse_dtype(parser)

    def spell(self) -> str:
        return dtypes.NAME[self.data]


def _parse_number(parser: AttrParser) -> str:
    sign = parser.parse_optional_punctuation("-") or ""
    text = parser.parse_optional_keyword_in(("inf", "nan")) or str(parser.parse_number())
    return sign + re.sub(r"^(\d+)e", r"\1.0e", text)


@irdl_attr_definition
class NumbersAttr(Bare[tuple[str, ...]]):
    """A flat list of numbers, held as text so that NaN equals NaN and -0.0 differs from 0.0."""

    name = "graph.numbers"

    @staticmethod
    def of(array: Array) -> NumbersAttr:
        if not dtypes.is_float(array.dtype):
            return NumbersAttr(tuple([str(int(value)) for value in array.ravel().tolist()]))
        texts = map(str, array.astype(dtypes.arithmetic(array.dtype)).flat)
        return NumbersAttr(tuple(t if "." in t else t.replace("e", ".0e") for t in texts))

    def array(self, dtype: DType) -> Array:
        convert = float if dtypes.is_float(dtype) else int
        return np.array([convert(text) for text in self.data], dtype)

    def fits(self, dtype: DType) -> bool:
        """Whether a type holds each number, after rounding if it is a float."""
        try:
            with np.errstate(over="ignore"):
                held: list[float] = self.array(dtype).tolist()
        except (ValueError, OverflowError):
            return False
        if not dtypes.is_float(dtype):
            return held == [int(text) for text in self.data]
        return all(abs(x) != np.inf or "inf" in text for x, text in zip(held, self.data))

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[str, ...]:
        return syntax.parse_list(parser, lambda: _parse_number(parser))

    def spell(self) -> str:
        return f"[{', '.join(self.data)}]"


@irdl_attr_definition
class FloatAttr(Bare[float]):
    """One real number."""

    name = "graph.float"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> float:
        return float(_parse_number(parser))

    def spell(self) -> str:
        return NumbersAttr.of(np.array(self.data, float)).data[0]


@irdl_attr_definition
class OriginAttr(Bare[Origin]):
    """`[3 Conv "conv1", 4 Relu ""]`: source nodes, each by its place, type and name."""

    name = "graph.origin"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Origin:
        def node() -> Node:
            place = parser.parse_integer()
            return Node(
                place, parser.parse_optional_identifier() or parse_text(parser), parse_text(parser)
            )

        return syntax.parse_list(parser, node)

    def spell(self) -> str:
        def node(place: int, kind: str, name: str) -> str:
            plain = kind.isascii() and kind.isidentifier()
            return f"{place} {kind if plain else quote(kind)} {quote(name)}"

        return f"[{', '.join(node(*fields) for fields in self.data)}]"


@irdl_attr_definition
class PortsAttr(Bare[tuple[Port, ...]]):
    """`["x" f32[batch, 3]]`: a function's inputs or outputs under the user's names."""

    name = "graph.ports"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Port, ...]:
        def port() -> Port:
            return Port(parse_text(parser), *syntax.parse_tensor(parser))

        return syntax.parse_list(parser, port)

    def spell(self) -> str:
        ports = (f"{quote(p.name)} {syntax.spell_tensor(p.dtype, p.shape)}" for p in self.data)
        return f"[{', '.join(ports)}]"


@irdl_attr_definition
class LayoutAttr(Bare[Layout]):
    """`f16 axis 2 chunk 256 columns 3 width 16`: how a state that grows lies in memory."""

    name = "graph.layout"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Layout:
        dtype, numbers = DTypeAttr.parse_bare(parser), []
        for name in Layout._fields[1:]:
            parser.parse_keyword(name)
            numbers.append(parser.parse_integer(allow_boolean=False, allow_negative=False))
        return Layout(dtype, *numbers)

    def spell(self) -> str:
        numbers = (f"{name} {n}" for name, n in zip(Layout._fields[1:], self.data[1:]))
        return f"{dtypes.NAME[self.data.dtype]} {' '.join(numbers)}"


@irdl_attr_definition
class StatesAttr(Bare[tuple[State, ...]]):
    """`["h" from "h_next"]`: inputs and the outputs that refill them, perhaps `in` a layout."""

    name = "graph.states"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[State, ...]:
        def state() -> State:
            name, _, output = parse_text(parser), parser.parse_keyword("from"), parse_text(parser)
            is_placed = parser.parse_optional_keyword("in")
            return State(name, output, LayoutAttr.parse_bare(parser) if is_placed else None)

        return syntax.parse_list(parser, state)

    def spell(self) -> str:
        states = (
            f"{quote(name)} from {quote(output)}" + (f" in {LayoutAttr(x).spell()}" if x else "")
            for name, output, x in self.data
        )
        return f"[{', '.join(states)}]"


@irdl_attr_definition
class FormsAttr(Bare[tuple[Form, ...]]):
    """`["x" optional sequence of int4 like [?, 3]]`: ports that stand for other values."""

    name = "graph.forms"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> tuple[Form, ...]:
        def one_of(words: tuple[str, ...]) -> str:
            return next(filter(parser.parse_optional_keyword, words), "")

        def size() -> int | None:
            return None if parser.parse_optional_punctuation("?") else parser.parse_integer()

        def form() -> Form:
            name, is_optional = parse_text(parser), bool(one_of(("optional",)))
            container, element = one_of(FORM_CONTAINERS), one_of(("of",)) and one_of(FORM_ELEMENTS)
            item = syntax.parse_list(parser, size) if one_of(("like",)) else None
            return Form(name, container, is_optional, element, item)

        return syntax.parse_list(parser, form)

    def spell(self) -> str:
        def words(form: Form) -> tuple[str, ...]:
            sizes = ", ".join("?" if size is None else str(size) for size in form.item or ())
            like = "" if form.item is None else f"like [{sizes}]"
            element = form.element and f"of {form.element}"
            return quote(form.name), "optional" * form.is_optional, form.container, element, like

        return f"[{', '.join(' '.join(filter(None, words(form))) for form in self.data)}]"


@irdl_attr_definition
class WeightsAttr(Bare[Weights]):
    """The handle of a module's weights. It prints as the name of their file."""

    name = "graph.weights"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Weights:
        return Weights(parse_text(parser))

    def spell(self) -> str:
        return quote(self.data.file)


@irdl_attr_definition
class TargetAttr(Bare[Target]):
    """`"x86-64-v3" vector 32 registers 16 l1 32768 l2 524288 adders [avx2, fma]`."""

    name = "graph.target"

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> Target:
        def field(keyword: str) -> int:
            parser.parse_keyword(keyword)
            return parser.parse_integer(allow_negative=False)

        name = parse_text(parser)
        vector, registers, l1, l2 = map(field, ("vector", "registers", "l1", "l2"))
        adders = parser.parse_optional_keyword("adders") is not None
        return Target(name, vector, registers, WordsAttr.parse_bare(parser), l1, l2, adders)

    def spell(self) -> str:
        t = self.data
        sizes = f"vector {t.vector_bytes} registers {t.registers} l1 {t.l1} l2 {t.l2}"
        return f"{quote(t.name)} {sizes}{' adders' * t.adders} [{', '.join(t.features)}]"


def with_indices(op: Operation, change: Callable[[Index], Index]) -> dict[str, Attribute]:
    """An op's properties, with a change made to each index, extent and condition."""
    properties = dict(op.properties)
    for name, value in op.properties.items():
        if isinstance(value, IndicesAttr | GuardAttr):
            new: object = tuple(map(change, value.data))
        elif isinstance(value, IndexAttr):
            new = change(value.data)
        elif isinstance(value, AxesAttr):
            new = tuple(Axis(axis, change(size)) for axis, size in value.data)
        else:
            continue
        if new != value.data:
            properties[name] = type(value).new(new)
    return properties


ATTRIBUTES = [
    *(TensorType, IndexAttr, IndicesAttr, GuardAttr, AxesAttr, WordAttr, WordsAttr, TextAttr),
    *(TextsAttr, DTypeAttr, NumbersAttr, OriginAttr, PortsAttr, FormsAttr, LayoutAttr),
    *(StatesAttr, WeightsAttr, TargetAttr, FloatAttr),
]

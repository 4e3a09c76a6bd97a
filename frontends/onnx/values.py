"""The values of an ONNX graph that are not plain tensors. None of them outlives the import."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import onnx
from onnx import TensorProto, helper

from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.sequential import ScanOp

# The shape of a sequence's items, with None for a size that is not one number for all.
Outline: TypeAlias = tuple[int | None, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Encoded(Tensor):
    """A tensor of an ONNX type that the dialect lacks: strings as ids, or nibbles as bytes."""

    code: int


@dataclass(frozen=True)
class Text:
    """Strings that are spelled out along a last axis: each code point plus 1, and then zeros."""

    letters: Tensor


@dataclass(frozen=True)
class TensorList:
    """A sequence whose length is known at compile time. `code` is its element type."""

    items: tuple[Tensor, ...]
    code: int


@dataclass(frozen=True)
class Rows:
    """A sequence of any length whose items have one shape: the rows of a tensor."""

    stack: Tensor


@dataclass(frozen=True)
class Ragged:
    """Any sequence. `data` has its items' elements end to end, each item's from one of `starts`.

    `shapes` has a row for each item, which is filled up with -1. `outlines` has one for each rank
    that an item may have, and is None if that is not known.
    """

    data: Tensor
    shapes: Tensor
    starts: Tensor
    outlines: frozenset[Outline] | None

    @staticmethod
    def of(data: Tensor, shapes: Tensor, outlines: frozenset[Outline] | None) -> Ragged:
        return Ragged(data, shapes, totals_before(shapes.apply("abs").reduce("mul", [1])), outlines)


@dataclass(frozen=True)
class Map:
    """A map. Keys that are numbers ascend."""

    keys: Tensor
    items: Tensor | Text

    @property
    def is_many(self) -> bool:
        """Whether it is a sequence of maps with the same keys, and has a row of items for each."""
        return isinstance(self.items, Tensor) and self.items.rank == 2


@dataclass(frozen=True)
class Absent:
    """An optional that has no value in any run."""

    kind: onnx.TypeProto


@dataclass(frozen=True)
class Maybe:
    """An optional that has its value only in the runs in which the scalar `present` is true."""

    present: Tensor
    value: Value


AnySequence: TypeAlias = TensorList | Rows | Ragged
Value: TypeAlias = Tensor | Text | AnySequence | Map | Absent | Maybe


def totals_before(sizes: Tensor) -> Tensor:
    """For each of some numbers the sum of those before it, and last the sum of all."""
    column = sizes.reshape((1, sizes.size, 1)).pad((0, 1, 0), (0, 0, 0))
    return ScanOp.emit(column, kind="add").reshape((column.size,))


def encoded(x: Tensor, code: int) -> Encoded:
    return Encoded(x.builder, x.value, code)


def code_of(x: Tensor | Text | AnySequence) -> int:
    """The ONNX element type of a tensor, or of the items of a sequence."""
    if isinstance(x, Text):
        return TensorProto.STRING
    if isinstance(x, TensorList):
        return x.code
    x = x if isinstance(x, Tensor) else flatten([x])[0]
    return x.code if isinstance(x, Encoded) else helper.np_dtype_to_tensor_dtype(x.dtype)


def is_string(value: Value | None) -> bool:
    is_ids = isinstance(value, Encoded) and value.code == TensorProto.STRING
    return is_ids or isinstance(value, Text)


def typed_like(model: Tensor, x: Tensor) -> Tensor:
    return encoded(x, model.code) if isinstance(model, Encoded) else x


def type_of(value: Value | None) -> onnx.TypeProto:
    match value:
        case Tensor():
            shape = [size if isinstance(size, int) else str(size) for size in value.shape]
            return helper.make_tensor_type_proto(code_of(value), shape)
        case Text():
            return helper.make_tensor_type_proto(TensorProto.STRING, None)
        case TensorList() | Rows() | Ragged():
            item = helper.make_tensor_type_proto(code_of(value), None)
            return helper.make_sequence_type_proto(item)
        case Map(keys, items):
            item = helper.make_tensor_type_proto(code_of(items), None)
            kind = helper.make_map_type_proto(code_of(keys), item)
            return helper.make_sequence_type_proto(kind) if value.is_many else kind
        case Maybe():
            return helper.make_optional_type_proto(type_of(value.value))
        case Absent():
            return helper.make_optional_type_proto(value.kind)
    return onnx.TypeProto()


def spell(kind: onnx.TypeProto) -> str | None:
    """A type as schemas write it, such as "seq(tensor(float))"."""
    if kind.HasField("sequence_type"):
        return f"seq({spell(kind.sequence_type.elem_type)})"
    if kind.HasField("optional_type"):
        return f"optional({spell(kind.optional_type.elem_type)})"
    if kind.HasField("map_type"):
        key = TensorProto.DataType.Name(kind.map_type.key_type).lower()
        return f"map({key},{spell(kind.map_type.value_type)})"
    code = kind.tensor_type.elem_type
    return f"tensor({TensorProto.DataType.Name(code).lower()})" if code else None


def spelled_type(value: Value | None) -> str | None:
    return _spelled_tensor(code_of(value)) if isinstance(value, Tensor) else spell(type_of(value))


@cache
def _spelled_tensor(code: int) -> str | None:
    return spell(helper.make_tensor_type_proto(code, None))


def _tensors(value: Value) -> tuple[Tensor, ...]:
    match value:
        case Text(x) | Rows(x):
            return (x,)
        case TensorList(items):
            return items
        case Ragged(data, shapes):
            return data, shapes
        case Map(keys, items):
            return *_tensors(items), keys
        case Maybe(present, inner):
            return present, *_tensors(inner)
        case Absent():
            return ()
    return (value,)


def flatten(values: Iterable[Value]) -> list[Tensor]:
    """The tensors that some values are made of. `unflatten` puts them together again."""
    return [x for value in values for x in _tensors(value)]


def _made_of(model: Value, tensors: list[Tensor]) -> Value:
    match model:
        case Text() | Rows():
            return type(model)(*tensors)
        case Map(_, items):
            return Map(tensors[1], Text(tensors[0]) if isinstance(items, Text) else tensors[0])
        case TensorList():
            return replace(model, items=tuple(tensors))
        case Ragged():
            return Ragged.of(tensors[0], tensors[1], model.outlines)
        case Maybe():
            return Maybe(tensors[0], _made_of(model.value, tensors[1:]))
        case Absent():
            return model
    return tensors[0]


def unflatten(models: Iterable[Value], tensors: Iterable[Tensor]) -> Iterator[Value]:
    """Values that are made as `models` are, of other tensors."""
    rest = iter(tensors)
    for model in models:
        yield _made_of(model, [typed_like(x, next(rest)) for x in _tensors(model)])

"""The values of an ONNX graph that are not plain tensors. None of them outlives the import."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import onnx
from onnx import TensorProto, helper

from fusewright.core.errors import UnsupportedError
from fusewright.dialects.graph.builder import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Encoded(Tensor):
    """A tensor of an ONNX type that the dialect lacks: strings as ids, or nibbles as bytes."""

    code: int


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
class Absent:
    """An optional without a value. One that has a value is that value."""

    kind: onnx.TypeProto


Value: TypeAlias = Tensor | TensorList | Rows | Absent


def encoded(x: Tensor, code: int) -> Encoded:
    return Encoded(x.builder, x.value, code)


def code_of(x: Tensor) -> int:
    """Its ONNX element type."""
    return x.code if isinstance(x, Encoded) else helper.np_dtype_to_tensor_dtype(x.dtype)


def is_string(value: Value | None) -> bool:
    return isinstance(value, Encoded) and value.code == TensorProto.STRING


def typed_like(model: Tensor, x: Tensor) -> Tensor:
    return encoded(x, model.code) if isinstance(model, Encoded) else x


def stack_of(sequence: TensorList | Rows) -> Tensor:
    if isinstance(sequence, Rows):
        return sequence.stack
    items = sequence.items
    if len({x.shape for x in items}) != 1:
        raise UnsupportedError(
            f"the position must be a constant, unless all items have one shape; found {list(items)}"
        )
    return typed_like(items[0], items[0].builder.concat([x.unsqueeze(0) for x in items], 0))


def type_of(value: Value | None) -> onnx.TypeProto:
    match value:
        case Tensor():
            shape = [size if isinstance(size, int) else str(size) for size in value.shape]
            return helper.make_tensor_type_proto(code_of(value), shape)
        case TensorList() | Rows():
            code = code_of(value.stack) if isinstance(value, Rows) else value.code
            return helper.make_sequence_type_proto(helper.make_tensor_type_proto(code, None))
        case Absent():
            return helper.make_optional_type_proto(value.kind)
    return onnx.TypeProto()


def spell(kind: onnx.TypeProto) -> str | None:
    """A type as schemas write it, such as "seq(tensor(float))"."""
    if kind.HasField("sequence_type"):
        return f"seq({spell(kind.sequence_type.elem_type)})"
    if kind.HasField("optional_type"):
        return f"optional({spell(kind.optional_type.elem_type)})"
    code = kind.tensor_type.elem_type
    return f"tensor({TensorProto.DataType.Name(code).lower()})" if code else None


def spelled_type(value: Value | None) -> str | None:
    return _spelled_tensor(code_of(value)) if isinstance(value, Tensor) else spell(type_of(value))


@cache
def _spelled_tensor(code: int) -> str | None:
    return spell(helper.make_tensor_type_proto(code, None))


def flatten(values: Iterable[Value]) -> list[Tensor]:
    """Their tensors."""
    whole = (v.stack if isinstance(v, Rows) else v for v in values)
    lists = (v.items if isinstance(v, TensorList) else [v] for v in whole)
    return [x for items in lists for x in items if isinstance(x, Tensor)]


def unflatten(models: Iterable[Value], tensors: Iterable[Tensor]) -> Iterator[Value]:
    """Values that are made as `models` are, of other tensors."""
    rest = iter(tensors)
    for model in models:
        if isinstance(model, TensorList):
            yield replace(model, items=tuple(typed_like(x, next(rest)) for x in model.items))
        elif isinstance(model, Rows):
            yield Rows(typed_like(model.stack, next(rest)))
        else:
            yield model if isinstance(model, Absent) else typed_like(model, next(rest))

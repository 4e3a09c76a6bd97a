"""Giving values one form where paths meet: after two branches, and from iteration to iteration.

A *model* is a value of which only the form counts. Its tensors may lie in a region that is gone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fusewright.core.errors import UnsupportedError
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends.onnx import ragged, values
from fusewright.frontends.onnx.values import (
    Absent,
    AnySequence,
    Maybe,
    Ragged,
    Rows,
    TensorList,
    Text,
    Value,
    flatten,
    unflatten,
)


def form_of(value: Value) -> object:
    """Values of equal forms can be the results of one `graph.if`."""
    match value:
        case Maybe():
            return Maybe, form_of(value.value)
        case Ragged():
            return Ragged, value.outlines
        case TensorList() | Rows():
            return type(value), [x.rank for x in flatten([value])]
    return Text if isinstance(value, Text) else values.spell(values.type_of(value))


def _inner(value: Value) -> Value | None:
    return None if isinstance(value, Absent) else value.value if isinstance(value, Maybe) else value


def _plain_type(value: Value) -> str | None:
    kind = values.type_of(value)
    return values.spell(kind.optional_type.elem_type if kind.HasField("optional_type") else kind)


def common_model(b: Builder, first: Value, second: Value, what: str) -> Value:
    """A model whose form both values can take. It is `first` itself if that will do."""
    kinds = _plain_type(first), _plain_type(second)
    require(kinds[0] == kinds[1], f"expected {what} of one type, found {kinds[0]} and {kinds[1]}")
    if form_of(first) == form_of(second):
        return first
    if isinstance(first, Absent | Maybe) or isinstance(second, Absent | Maybe):
        inner = [x for x in map(_inner, (first, second)) if x is not None]
        return Maybe(b.constant(True), common_model(b, inner[0], inner[-1], what))
    if isinstance(first, AnySequence) and isinstance(second, AnySequence):
        empty = ragged.as_ragged(b, TensorList((), values.code_of(first)))
        return replace(empty, outlines=ragged.merged(map(ragged.outlines_of, (first, second))))
    if isinstance(first, Text) or isinstance(second, Text):
        return first if isinstance(first, Text) else second
    raise UnsupportedError(f"{what} are {kinds[0]} in two forms")


def stand_in(b: Builder, model: Value) -> Value:
    """A value of that form with zeros for elements, and no more of them than it must have."""
    shapes = ((x, [n if isinstance(n, int) else 0 for n in x.shape]) for x in flatten([model]))
    return next(unflatten([model], [b.full(tuple(shape), 0, x.dtype) for x, shape in shapes]))


def in_form(b: Builder, value: Value, model: Value, spell: Callable[[Tensor], Text]) -> Value:
    """The same value, in a form that `common_model` gave for it."""
    if isinstance(model, Maybe):
        if (inner := _inner(value)) is None:
            return Maybe(b.constant(False), stand_in(b, model.value))
        present = value.present if isinstance(value, Maybe) else b.constant(True)
        return Maybe(present, in_form(b, inner, model.value, spell))
    if isinstance(model, Ragged) and isinstance(value, AnySequence):
        return replace(ragged.as_ragged(b, value), outlines=model.outlines)
    return spell(value) if isinstance(model, Text) and isinstance(value, Tensor) else value


def content(value: Value, message: str) -> Value:
    """What an optional holds. It is an error if that is nothing."""
    require(not isinstance(value, Absent), message)
    if isinstance(value, Maybe):
        value.present.builder.check_all(value.present, message)
        return value.value
    return value

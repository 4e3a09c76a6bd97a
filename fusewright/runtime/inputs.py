"""Checking a run's inputs against a model's signature."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusewright.core import dtypes, limits
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import InputError
from fusewright.core.signature import Port, Signature


class TensorInfo(NamedTuple):
    """An input or output as users see it. A size is a number, a name, or None if it has none.

    For a sequence or a map, the type and the shape are those of an item.
    """

    name: str
    dtype: DType
    shape: tuple[int | str | None, ...]


def describe(port: Port, signature: Signature) -> TensorInfo:
    def size(index: sym.Index) -> int | str | None:
        if isinstance(index, int):
            return index
        name = sym.as_name(index)
        return signature.labels.get(name, name) or None if name in signature.given else None

    form, dtype, shape = signature.form_of(port.name), port.dtype, tuple(map(size, port.shape))
    if form.element == "text" or port.name in signature.strings:
        dtype, shape = np.dtype(object), shape[: len(shape) - bool(form.element)]
    elif form.element:
        dtype = dtypes.narrow(form.element)
    return TensorInfo(port.name, dtype, (form.item or ()) if form.container else shape)


def describe_all(ports: tuple[Port, ...], signature: Signature) -> list[TensorInfo]:
    return [describe(port, signature) for port in signature.named(ports)]


def require_mapping(given: object) -> None:
    if type(given) is not dict and not isinstance(given, Mapping):
        raise InputError(f"run takes a dict of arrays by name, not {type(given).__name__}")


def shape_of(value: Any, port: Port) -> tuple[int, ...]:
    shape: tuple[int, ...] = (value if hasattr(value, "shape") else as_input(value, port)).shape
    return tuple(shape)


def require_names(given: Collection[Any], signature: Signature) -> None:
    names = [port.name for port in signature.inputs]
    allowed = {*names, *(port.name for port in signature.optional)}
    if unknown := [name for name in given if name not in allowed]:
        raise InputError(f"the model has no input {unknown[0]!r}; its inputs are {names}")
    if missing := [name for name in names if name not in given]:
        raise InputError(f"the input {missing[0]!r} is missing; the model's inputs are {names}")


def as_input(value: Any, port: Port) -> Array:
    """Make a dense, aligned array of the port's type. Only lists and plain numbers are cast."""
    array = value
    if not isinstance(value, np.ndarray):
        try:
            array = np.asarray(value)
            is_plain = isinstance(value, list | tuple | int | float)
            if is_plain and (not array.size or np.can_cast(array.dtype, port.dtype, "same_kind")):
                array = np.asarray(value, port.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"the input {port.name!r} is not an array: {error}") from error
    if array.dtype != port.dtype and array.dtype.newbyteorder("=") != port.dtype:
        raise InputError(
            f"the input {port.name!r} must be {port.dtype}, not {array.dtype}; "
            f"convert it with .astype('{port.dtype}')"
        )
    return np.require(array, port.dtype, ["C", "A", "E"])


class SizesError(InputError):
    """The inputs' shapes are not the declared ones."""


def wrong_shape(info: TensorInfo, found: tuple[int, ...]) -> SizesError:
    return SizesError(
        f"the input {info.name!r} must have the shape {list(info.shape)}, not {list(found)}; "
        "reshape it, or use a model that leaves those sizes open"
    )


def sizes_of(shapes: Sequence[tuple[int, ...]], signature: Signature) -> dict[str, int]:
    """Check the inputs' shapes, and give the value that they imply for each symbol."""
    values: dict[str, int] = {}
    givers: dict[str, str] = {}
    # The caches of a deep model have few distinct shapes.
    distinct: dict[object, tuple[Port, tuple[int, ...]]] = {}
    for port, shape in zip(signature.inputs, shapes):
        distinct.setdefault((port.shape, shape), (port, shape))
    for port, shape in distinct.values():
        fixed = ((size, found) for size, found in zip(port.shape, shape) if isinstance(size, int))
        if len(shape) != len(port.shape) or any(size != found for size, found in fixed):
            shape = shape[: len(shape) - (signature.form_of(port.name).element == "text")]
            raise wrong_shape(describe(port, signature), shape)
        if math.prod(filter(None, shape)) > limits.TENSOR_BYTES.most:
            raise InputError(f"the shape of the input {port.name!r} is too large: {list(shape)}")
        for name, found in zip(map(sym.as_name, port.shape), shape):
            if name and values.setdefault(name, found) != found:
                raise SizesError(
                    f"the size {signature.labels.get(name, name)!r} is {values[name]} in the input "
                    f"{givers[name]!r} and {found} in {port.name!r}"
                )
            givers.setdefault(name or "", port.name)
    return values

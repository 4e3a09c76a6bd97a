"""Sequences, maps, optionals, text and narrow numbers at a model's boundary, where all is arrays.

`core.signature.Form` says which ports hold each.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import I64, U8, Array
from fusewright.core.errors import InputError
from fusewright.core.letters import letters_of, words_of
from fusewright.core.signature import Form, Port, Signature
from fusewright.runtime import inputs as checks
from fusewright.runtime.strings import text_of


class Forms:
    """Takes the values of a run apart into the arrays of its ports, and puts them together."""

    def __init__(self, signature: Signature) -> None:
        self._signature, forms = signature, {form.name: form for form in signature.forms}
        self._as_named = replace(signature, inputs=tuple(signature.named(signature.inputs)))
        self._ports = {port.name: port for port in signature.inputs}
        self._taken = [form for form in signature.forms if form.name in self._ports]
        self._outputs = [(x.name, forms.get(x.name)) for x in signature.named(signature.outputs)]

    def taken_apart(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._taken:
            return inputs
        may_lack = {form.name: None for form in self._taken if form.is_optional}
        checks.require_names(arrays := {**may_lack, **inputs}, self._as_named)
        for form in self._taken:
            arrays |= self._parts(form, arrays[form.name])
        return arrays

    def _parts(self, form: Form, value: Any) -> dict[str, Any]:
        name, parts = form.name, dict[str, Any]()
        if form.is_optional:
            parts[form.present] = np.array(value is not None)
            if value is None:
                return parts | {
                    port: self._nothing(port) for port in form.ports if port not in parts
                }
        if form.container == "sequence":
            if not isinstance(value, list | tuple):
                raise InputError(f"the input {name!r} must be a list of arrays, not {_kind(value)}")
            items = [self._array(form, item) for item in value]
            shapes = np.full((len(items), max([1, *(x.ndim for x in items)])), -1, I64)
            for row, item in zip(shapes, items):
                row[: item.ndim] = item.shape
            data = np.concatenate([x.reshape(-1) for x in items]) if items else self._nothing(name)
            return parts | {name: data, form.shapes: shapes}
        if form.container == "map":
            if not isinstance(value, Mapping):
                raise InputError(f"the input {name!r} must be a dict, not {_kind(value)}")
            keys = sorted(value, key=lambda key: key if isinstance(key, int | np.integer) else 0)
            return parts | {name: self._array(form, [value[key] for key in keys]), form.keys: keys}
        return parts | {name: self._array(form, value)}

    def _nothing(self, name: str) -> Array:
        _, dtype, shape = self._ports[name]
        sizes = [size if isinstance(size, int) else 0 for size in shape]
        return (
            np.full(sizes, "", object)
            if name in self._signature.strings
            else np.zeros(sizes, dtype)
        )

    def _array(self, form: Form, value: Any) -> Array:
        port = self._ports[form.name]
        if form.name in self._signature.strings:
            return np.asarray(value, object)
        if form.element == "text":
            array = np.asarray(value, object)
            letters = letters_of([text_of(word, port.name) for word in array.flat])
            return letters.reshape((*array.shape, letters.shape[1]))
        if not form.element:
            return checks.as_input(value, port)
        array = checks.as_input(value, Port(port.name, dtypes.narrow(form.element), ()))
        return array.view(U8) if form.element.startswith("float") else array.astype(port.dtype)

    def put_together(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        return {
            name: _value(form, arrays) if form else arrays[name] for name, form in self._outputs
        }


def _kind(value: object) -> str:
    return type(value).__name__


def _value(form: Form, arrays: Mapping[str, Array]) -> Any:
    if form.is_optional and not arrays[form.present]:
        return None
    data = arrays[form.name]
    if form.element == "text":
        data = words_of(data)
    elif form.element:
        kind = dtypes.narrow(form.element)
        data = data.view(kind) if form.element.startswith("float") else data.astype(kind)
    if form.container == "sequence":
        items, start = [], 0
        for row in arrays[form.shapes].tolist():
            shape = [size for size in row if size >= 0]
            items.append(data[start : (start := start + math.prod(shape))].reshape(shape))
        return items
    if form.container:
        keys = arrays[form.keys].tolist()
        if form.container == "maps":
            return [*map(dict, map(zip, repeat(keys), data.tolist()))]
        return dict(zip(keys, data.tolist()))
    return data

"""A graph's inputs and outputs of any type, as ports that are plain tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import TensorProto, helper

from fusewright.core.errors import ModelError, OptionError, UnsupportedError
from fusewright.core.signature import Form
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends.inputs import Shapes, Size
from fusewright.frontends.onnx import joining, narrow, ragged, values
from fusewright.frontends.onnx.ports import declared_shape
from fusewright.frontends.onnx.values import (
    Absent,
    AnySequence,
    Map,
    Maybe,
    Ragged,
    TensorList,
    Text,
    Value,
)

_STRING = TensorProto.STRING


def _unwrapped(kind: onnx.TypeProto) -> onnx.TypeProto:
    return kind.optional_type.elem_type if kind.HasField("optional_type") else kind


def _element(code: int, is_spelled: bool) -> str:
    if code in narrow.CODES:
        return narrow.numpy_type(code).name
    return "text" if code == _STRING and is_spelled else ""


class Boundary:
    """It collects the `forms` of a signature, and its `strings`.

    With `spells`, strings come in with their letters, and not as ids.
    """

    def __init__(self, b: Builder, spells: bool) -> None:
        self.b, self.spells = b, spells
        self.forms: dict[str, Form] = {}
        self.strings: list[str] = []
        self._codes: dict[str, int] = {}

    def plain_inputs(
        self, declared: Sequence[onnx.ValueInfoProto], shapes: Shapes
    ) -> tuple[list[onnx.ValueInfoProto], dict[str, Sequence[Size]]]:
        """A tensor for each port, and `shapes` as it holds for those."""
        left = dict(shapes)
        return [port for value in declared for port in self._input(value, left)], left

    def _input(
        self, value: onnx.ValueInfoProto, shapes: dict[str, Any]
    ) -> list[onnx.ValueInfoProto]:
        name, kind = value.name, _unwrapped(value.type)
        container = str(kind.WhichOneof("value")).removesuffix("_type").removeprefix("tensor")
        item = {"sequence": kind.sequence_type.elem_type, "map": kind.map_type.value_type}.get(
            container, kind
        )
        if not item.HasField("tensor_type"):
            raise UnsupportedError(
                f"the input {name!r} has the type {values.spell(value.type) or container}, and "
                "only tensors, and sequences, maps and optionals of tensors, are supported"
            )
        code = item.tensor_type.elem_type
        element = _element(code, self.spells and container != "sequence")
        form = Form(name, container, value.type.HasField("optional_type"), element)
        if form == Form(name):
            self._port(name, code)
            return [value]
        shape = declared_shape(onnx.ValueInfoProto(type=item))
        if container == "sequence":
            if not isinstance(shape := shapes.pop(name, shape), tuple | list | None):
                raise OptionError(f"the shape of {name!r} must be a list of sizes, found {shape!r}")
            form = form._replace(item=None if shape is None else ragged.outline_of(shape))
        if container:
            shape = [None]
        elif shape and form.is_optional:
            # One that is left out has no elements, whatever sizes the other inputs have.
            shape = [*ragged.outline_of(shape)]
        if element == "text":
            shape, code = None if shape is None else [*shape, None], TensorProto.INT32
            if isinstance(shapes.get(name), tuple | list):
                shapes[name] = [*shapes[name], None]
        parts = {
            name: (code, shape),
            form.present: (TensorProto.BOOL, []),
            form.shapes: (TensorProto.INT64, [None, None]),
            form.keys: (kind.map_type.key_type, [None]),
        }
        self.forms[name] = form
        return [
            helper.make_tensor_value_info(port, self._port(port, parts[port][0]), parts[port][1])
            for port in form.ports
        ]

    def _port(self, name: str, code: int) -> int:
        """Notes a port's ONNX type, and gives the one that holds it."""
        self._codes[name] = code
        self.strings += [name] * (code == _STRING)
        return (
            helper.np_dtype_to_tensor_dtype(narrow.held_in(code)) if code in narrow.CODES else code
        )

    def given(self, ports: Mapping[str, Tensor]) -> dict[str, Value]:
        """The values of the inputs."""
        typed = {name: narrow.typed(x, self._codes[name]) for name, x in ports.items()}
        found: dict[str, Value] = dict(typed)
        for name, form in self.forms.items():
            item = Text(typed[name]) if form.element == "text" else typed[name]
            value: Value = item
            if form.container == "sequence":
                outlines = None if form.item is None else frozenset([form.item])
                value = Ragged.of(typed[name], typed[form.shapes], outlines)
            elif form.container:
                keys, count = typed[form.keys], typed[name].shape[0]
                value = Map(values.typed_like(keys, keys.conform((count,))), item)
            for port in form.ports:
                del found[port]
            found[name] = Maybe(typed[form.present], value) if form.is_optional else value
        return found

    def output(self, declared: onnx.ValueInfoProto, value: Value) -> list[tuple[str, Tensor]]:
        """The ports of an output."""
        b, name = self.b, declared.name
        wanted, found = (
            values.spell(_unwrapped(x)) for x in (declared.type, values.type_of(value))
        )
        if wanted and "None" not in wanted and wanted != found:
            raise ModelError(
                f"the output {name!r} is declared as {values.spell(declared.type)}, and its node "
                f"gives {found}. Export the model again."
            )
        if isinstance(value, Absent):
            value = Maybe(b.constant(False), self._any(value.kind))
        elif declared.type.HasField("optional_type") and not isinstance(value, Maybe):
            value = Maybe(b.constant(True), value)
        elif wanted and not declared.type.HasField("optional_type"):
            value = joining.content(value, f"the output {name!r} has no value")
        form, tensors = Form(name, is_optional=isinstance(value, Maybe)), []
        if isinstance(value, Maybe):
            tensors, value = [value.present], value.value
        if isinstance(value, AnySequence):
            form, value = form._replace(container="sequence"), ragged.as_ragged(b, value)
        elif isinstance(value, Map):
            form = form._replace(container="maps" if value.is_many else "map")
        own = values.flatten([value])
        is_spelled = isinstance(value.items if isinstance(value, Map) else value, Text)
        form = form._replace(
            element="text" if is_spelled else _element(values.code_of(own[0]), False)
        )
        if form != Form(name):
            self.forms.setdefault(name, form)
        ports = [*zip(form.ports, [*own, *tensors], strict=True)]
        self.strings += [port for port, x in ports if values.is_string(x)]
        return ports

    def _any(self, kind: onnx.TypeProto) -> Value:
        """Some value of a type, for an optional that never has one."""
        if kind.HasField("sequence_type"):
            return TensorList((), kind.sequence_type.elem_type.tensor_type.elem_type)
        code = kind.tensor_type.elem_type
        return narrow.typed(self.b.constant(0, narrow.held_in(code)), code)

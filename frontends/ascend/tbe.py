"""TBE JSON, which describes one fused kernel, as a model."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from fusewright.core import text as texts
from fusewright.core.errors import ModelError
from fusewright.core.origin import Node
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.device_formats import FORMATS, FromFormatOp, ToFormatOp
from fusewright.frontends import assembly
from fusewright.frontends.ascend.tbe_ops import CONVERTERS, Json, TbeOp, dtype_of, nchw_axes
from fusewright.frontends.assembly import Assembly
from fusewright.frontends.compositions.movement import transposed_back
from fusewright.frontends.inputs import Input, Shapes
from fusewright.frontends.outline import Outline, Wired

# Channels in a block, for a descriptor that gives no blocked shape.
_USUAL_C0 = 16
# No real tensor has a size of this or more.
_LARGEST_SIZE = 1 << 40


def _is_present(descriptor: Json | None) -> bool:
    return bool(descriptor and descriptor.get("shape") != "NULL" and descriptor.get("valid", True))


def _names(entry: Json, key: str) -> tuple[str, ...]:
    return tuple(str(found["name"]) for found in entry.get(key) or () if _is_present(found))


def _sizes(descriptor: Json) -> list[int | None]:
    """The original shape, with None for a size that the run gives."""
    shape = descriptor["ori_shape"]
    if not all(isinstance(size, int) and -1 <= size < _LARGEST_SIZE for size in shape):
        raise ModelError(f"expected sizes or -1 in the shape of {descriptor['name']!r}: {shape}")
    return [None if size < 0 else size for size in shape]


class TbeModel:
    def __init__(self, text: str, name: str) -> None:
        top, *others = texts.json_values(text, name)
        if others or not isinstance(top, dict):
            raise ModelError(f"{name} holds a list of kernels; give each a file of its own")
        try:
            self._read(top["op_list"])
        except assembly.MALFORMED as error:
            raise ModelError(
                f"{name} lacks a field of TBE JSON, or has a wrong one: {error!r}"
            ) from error

    def _read(self, entries: Sequence[Json]) -> None:
        self._entries = [entry for entry in entries if entry["type"] != "Data"]
        assembly.refuse_unsupported((entry["type"] for entry in self._entries), CONVERTERS)
        self._descriptors, self._inputs = [], []
        for entry in entries:
            given = [*filter(_is_present, entry["output_desc"])] if entry["type"] == "Data" else []
            for found in given:
                label = found["name"] if len(given) > 1 else entry.get("name", found["name"])
                self._descriptors.append(found)
                self._inputs.append(Input(str(label), dtype_of(found), _sizes(found)))
        nodes = tuple(
            Wired(
                Node(place, entry["type"], str(entry.get("name", ""))),
                _names(entry, "input_desc"),
                _names(entry, "output_desc"),
            )
            for place, entry in enumerate(self._entries)
        )
        consumed = {name for wired in nodes for name in wired.inputs}
        outputs = (name for wired in nodes for name in wired.outputs if name not in consumed)
        self.outline = Outline(nodes, tuple(str(d["name"]) for d in self._descriptors), (*outputs,))

    def module(self, shapes: Shapes) -> ModuleOp:
        order = assembly.in_order(self.outline)
        built = Assembly(self._inputs, shapes)
        values = dict(zip(self.outline.inputs, built.inputs))
        for wired in order:
            entry = self._entries[wired.node.place]
            with built.at(wired.node):
                operands = [
                    _through_format(values[found["name"]], found) if _is_present(found) else None
                    for found in entry["input_desc"]
                ]
                made = CONVERTERS[entry["type"]](TbeOp(entry, operands))
                results = [made] if isinstance(made, Tensor) else made
                for place, found in enumerate(entry["output_desc"]):
                    if _is_present(found):
                        require(place < len(results), f"expected {len(results)} outputs at most")
                        values[found["name"]] = _as_declared(results[place], found)
        return built.finish({name: values[name] for name in self.outline.outputs})


def _as_declared(x: Tensor, descriptor: Json) -> Tensor:
    """Files differ on axes of size 1, such as whether a scalar's shape is [] or [1]."""
    declared = _sizes(descriptor)
    message = f"the file declares the shape {descriptor['ori_shape']} for a result of {x}"
    if len(declared) == x.rank:
        x = x.conform(tuple(a if b is None else b for a, b in zip(x.shape, declared)), message)
    else:
        require([s for s in declared if s != 1] == [s for s in x.shape if s != 1], message)
        x = x.reshape(descriptor["ori_shape"])
    return x.to(dtype_of(descriptor))


def _through_format(x: Tensor, descriptor: Json) -> Tensor:
    """An operand, put in the blocked format that its op takes and read from there.

    Fusion composes the two conversions, so the blocked tensor is not stored.
    """
    kind, blocked = descriptor.get("format"), descriptor.get("shape") or []
    if kind not in FORMATS or x.rank > 4:
        return x
    c0 = blocked[-1] if len(blocked) == (5 if kind == "NC1HWC0" else 4) else _USUAL_C0
    axes = nchw_axes(descriptor) if x.rank == 4 else [0, 1, 2, 3]
    plain = x.transpose(axes) if x.rank == 4 else x.reshape([1, *x.shape, 1, 1, 1][:4])
    stored = x.builder.emit(ToFormatOp, plain, format=kind, c0=c0)
    plain = x.builder.emit(FromFormatOp, stored, format=kind, c0=c0, shape=plain.shape)
    return transposed_back(plain, axes).reshape(x.shape)

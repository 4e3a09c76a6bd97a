"""Cutting some nodes out of an ONNX model, with real values in the place of the others."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import onnx
from onnx import helper, numpy_helper

from fusewright.core.dtypes import Array
from fusewright.debugging import execution
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.frontends.onnx.ordering import names_read
from fusewright.frontends.onnx.ports import constant_names
from fusewright.measure import peers
from fusewright.measure.parting import nodes_in_order


class Reproducer(NamedTuple):
    """A model, and the inputs on which it is tried."""

    model: onnx.ModelProto
    inputs: Mapping[str, Array]


class Cutter:
    """Cuts a model down to some of its nodes, which it numbers in an order that can run."""

    def __init__(self, case: Reproducer) -> None:
        self._case = case
        self.nodes = [node for _, node in nodes_in_order(case.model.graph)]
        self._reads = [names_read(node) for node in self.nodes]
        # What the inputs' values decide. The rest, shapes included, stay constants in a cut.
        self._varying = set(case.inputs)
        for node, reads in zip(self.nodes, self._reads):
            if reads & self._varying and node.op_type not in ("Shape", "Size"):
                self._varying.update(node.output)
        self._types = _inferred_types(case.model)
        self._values: dict[str, Array] = dict(case.inputs)
        # How many nodes, from the first, have been run for their values.
        self._tried = 0

    def cut(self, kept: Collection[int], symbolic: bool) -> Reproducer | None:
        """Keep some nodes, or give None if they need a value that cannot be computed.

        With `symbolic`, the sizes that the model leaves open stay open.
        """
        places = sorted(kept)
        made = {name for place in places for name in self.nodes[place].output}
        read = {name for place in places for name in self._reads[place]}
        final = {value.name for value in self._case.model.graph.output}
        outputs = [x for n in places for x in self.nodes[n].output if x in final or x not in read]
        model = self._model(places, [name for name in outputs if name])
        graph, inputs = model.graph, {}
        for name in sorted(read - made - constant_names(graph)):
            if name not in self._values:
                self._find_values(places[-1])
            if (array := self._values.get(name)) is None:
                return None
            if name in self._varying:
                inputs[name] = array
                graph.input.append(self._declared(name, array, symbolic))
            else:
                graph.initializer.append(numpy_helper.from_array(array, name))
        return Reproducer(model, inputs)

    def _model(self, places: Collection[int], outputs: Collection[str]) -> onnx.ModelProto:
        """Make a model of some nodes and of the initializers that they read, with no inputs yet."""
        old = self._case.model
        read = {name for place in places for name in self._reads[place]} - set(self._case.inputs)
        graph = helper.make_graph(
            [self.nodes[place] for place in places],
            old.graph.name or "reduced",
            [],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [tensor for tensor in old.graph.initializer if tensor.name in read],
            sparse_initializer=[x for x in old.graph.sparse_initializer if x.values.name in read],
        )
        # Below version 4, each initializer would have to be an input too.
        version = max(old.ir_version, 4)
        return helper.make_model(
            graph, opset_imports=old.opset_import, ir_version=version, functions=old.functions
        )

    def _declared(self, name: str, array: Array, symbolic: bool) -> onnx.ValueInfoProto:
        """Declare an input. Open sizes that are equal get one name, since they mostly are one."""
        is_open = self._open_axes(name, array) if symbolic else [False] * array.ndim
        shape = [f"size_{size}" if flag else size for size, flag in zip(array.shape, is_open)]
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, code, shape)

    def _open_axes(self, name: str, array: Array) -> list[bool]:
        """Say which axes are open. If onnx cannot infer that, go by the inputs' open sizes."""
        dims = self._types[name].tensor_type.shape.dim if name in self._types else ()
        if len(dims) == array.ndim:
            return [dim.dim_value != size for dim, size in zip(dims, array.shape)]
        sizes = {
            size
            for given, value in self._case.inputs.items()
            for dim, size in zip(self._types[given].tensor_type.shape.dim, value.shape)
            if dim.dim_value != size
        }
        return [size in sizes for size in array.shape]

    def _find_values(self, count: int) -> None:
        """Run the first nodes. Those before a failure can run even if the whole model cannot."""
        if count <= self._tried:
            return
        self._tried = count
        names = [
            name for node in self.nodes[:count] for name in node.output if self._is_tensor(name)
        ]
        model = self._model(range(count), names)
        inputs = self._case.inputs
        model.graph.input.extend(self._declared(name, x, False) for name, x in inputs.items())
        try:
            self._values.update(peers.reference(peers.Job(model, inputs))[1])
        except peers.PeerError:
            with suppress(Exception):  # This may be the very failure that is being reduced.
                function = program.main_function(reading.read(model, {}))
                self._values.update(execution.model_of(function).run(inputs))

    def _is_tensor(self, name: str) -> bool:
        kind = self._types[name].WhichOneof("value") if name in self._types else None
        return bool(name) and kind in (None, "tensor_type")


def _inferred_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph = model.graph
    return {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}


def with_output_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """Copy a model, and give its outputs the types that onnx's checker asks for."""
    typed, types = copy.deepcopy(model), _inferred_types(model)
    for value in typed.graph.output:
        value.type.CopyFrom(types[value.name])
    return typed

"""A model's runs in a row, each of which takes the state that the last one left."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import InputError
from fusewright.core.signature import Signature
from fusewright.runtime import inputs as checks
from fusewright.runtime.state import Held


class Stream:
    """What `Model.stream` gives. A model's streams may run at once, and each has its own state."""

    inputs: list[checks.TensorInfo]
    outputs: list[checks.TensorInfo]

    def __init__(self, signature: Signature, step: Callable[[Mapping[str, Any]], Any]) -> None:
        """`step` is a run of the model that takes and gives a `Held` for each state in place."""
        self._signature, self._step, self._lock = signature, step, threading.Lock()
        visible = signature.without_state
        self._visible = replace(visible, inputs=tuple(visible.named(visible.inputs)))
        self._names = {port.name for port in self._visible.inputs}
        self._state: dict[str, Any] = {}
        self.inputs = checks.describe_all(self._visible.inputs, signature)
        self.outputs = checks.describe_all(self._visible.outputs, signature)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Take and give all but the state. A run that fails leaves the state as it was.

        The exception is entries that the run was told to write over, as by a shorter `seqlens_k`.
        """
        checks.require_mapping(inputs)
        if inputs.keys() != self._names:
            if kept := [state.input for state in self._signature.states if state.input in inputs]:
                raise InputError(
                    f"the stream keeps {kept[0]!r} itself; give it to reset, or not at all"
                )
            checks.require_names(inputs, self._visible)
        with self._lock:
            state = self._state
            if len(state) < len(self._signature.states):
                state = self._first_state(inputs) | state
            outputs: dict[str, Array] = self._step({**inputs, **state})
            self._state = {x.input: outputs[x.output] for x in self._signature.states}
        return {port.name: outputs[port.name] for port in self.outputs}

    def reset(self, state: Mapping[str, Any] | None = None) -> None:
        """Start again: from zeros, or from nothing along the axis on which a state grows.

        Args:
            state: Other values to start from, by the names of the states' inputs.
        """
        checks.require_mapping(state := {} if state is None else state)
        layouts = {x.input: x.layout for x in self._signature.states}
        if unknown := [name for name in state if name not in layouts]:
            raise InputError(f"the model has no state {unknown[0]!r}; it has {list(layouts)}")
        given: dict[str, Any] = {}
        for port in (port for port in self._signature.inputs if port.name in state):
            array, layout = checks.as_input(state[port.name], port), layouts[port.name]
            checks.sizes_of([array.shape], Signature((port,), (), labels=self._signature.labels))
            given[port.name] = Held.of(array, layout) if layout else array.copy()
        with self._lock:
            self._state = given

    def _first_state(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Make the states of a first run: zeros, with the sizes that these inputs imply."""
        signature, state = self._signature, {}
        plain = {*self._names, *self._state}.difference(form.name for form in signature.forms)
        known = [port for port in signature.inputs if port.name in plain]
        shapes = [checks.shape_of({**inputs, **self._state}[port.name], port) for port in known]
        sizes = checks.sizes_of(shapes, Signature(tuple(known), (), labels=signature.labels))
        for name, size in signature.first_sizes.items():
            sizes.setdefault(name, max(int(sym.evaluate(size, sizes)), 0))
        ports = {port.name: port for port in signature.inputs}
        for name, _, layout in signature.states:
            _, dtype, shape = ports[name]
            zeros = np.zeros([sym.evaluate(size, sizes) for size in shape], dtype)
            state[name] = Held.of(zeros, layout) if layout else zeros
        return state

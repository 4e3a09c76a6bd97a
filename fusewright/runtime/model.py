"""A compiled model."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from fusewright.core import files
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import InputError, OptionError, RunError
from fusewright.core.report import Report
from fusewright.core.signature import Signature
from fusewright.runtime import inputs as checks
from fusewright.runtime.image import Image
from fusewright.runtime.strings import Vocabulary


class Engine(Protocol):
    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        """`arrays` are the inputs, then the outputs to fill. It gives the outputs that it sizes."""


class Recipe(NamedTuple):
    """How to make a model again: `restore` takes the image, the threads and `with_optional`."""

    image: Callable[[], Image]
    threads: int | None
    restore: Callable[[Image, int | None, Any], Model]


class _Plan(NamedTuple):
    """What one set of input shapes implies. A run sizes the outputs whose shape is None."""

    sizes: tuple[int, ...]
    outputs: list[tuple[tuple[int, ...] | None, DType]]


def _plan(signature: Signature, shapes: tuple[tuple[int, ...], ...]) -> _Plan:
    values = checks.sizes_of(shapes, signature)
    # A size below zero means that a check in the run will fail.
    outputs = [
        (
            None
            if signature.is_sized_by_run(port)
            else tuple(max(int(sym.evaluate(size, values)), 0) for size in port.shape),
            port.dtype,
        )
        for port in signature.outputs
    ]
    return _Plan(tuple(values[name] for name in signature.given), outputs)


class Model:
    """What `fusewright.compile` gives. Several threads may run it at once."""

    def __init__(
        self,
        signature: Signature,
        engine: Engine,
        report: Report,
        with_optional: Callable[[frozenset[str]], Model] | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        """`with_optional` compiles the model again, with some optional inputs as real ones."""
        self.inputs = [checks.describe(port, signature) for port in signature.inputs]
        self.outputs = [checks.describe(port, signature) for port in signature.outputs]
        self.report = report
        self._signature, self._engine = signature, engine
        self._names = {port.name for port in signature.inputs}
        self._vocabulary = Vocabulary(signature) if signature.strings else None
        self._plan = lru_cache(maxsize=256)(partial(_plan, signature))
        self._with_optional = with_optional and lru_cache(maxsize=8)(with_optional)
        self._recipe = recipe

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """The outputs by name, in the model's order. The caller owns the arrays."""
        if not isinstance(inputs, dict | Mapping):
            raise InputError(f"run takes a dict of arrays by name, not {type(inputs).__name__}")
        if inputs.keys() != self._names:
            return self._variant(inputs).run(inputs)
        if self._vocabulary is None:
            return self._run(inputs)
        encoded, unknown = self._vocabulary.encode(inputs)
        return self._vocabulary.decode(self._run(encoded), unknown)

    def _run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        signature, arrays = self._signature, []
        for port in signature.inputs:
            array = inputs[port.name]
            ready = type(array) is np.ndarray and array.dtype == port.dtype and array.flags.carray
            arrays.append(array if ready else checks.as_input(array, port))
        plan = self._plan(tuple([array.shape for array in arrays]))
        try:
            made = [np.empty(shape, dtype) for shape, dtype in plan.outputs if shape is not None]
        except (MemoryError, ValueError):
            raise RunError(f"{self._no_room(plan)}{self._sizes_note(plan)}") from None
        try:
            found = self._engine.run(arrays + made, plan.sizes)
        except (RunError, MemoryError, ValueError) as error:
            raise RunError(f"{error}{self._sizes_note(plan)}") from None
        if found:
            made = [(found if shape is None else made).pop(0) for shape, _ in plan.outputs]
        return {port.name: array for port, array in zip(signature.outputs, made)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `fusewright.load`. An older file stays whole until this one is."""
        assert self._recipe, "the model is from neither compile nor load"
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"save takes a path, not {type(path).__name__}")
        with files.replacing(Path(path)) as file:
            self._recipe.image().write(file)

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._recipe, "the model is from neither compile nor load"
        image, threads, restore = self._recipe
        with_optional = self._with_optional and self._with_optional.__wrapped__
        return restore, (image(), threads, with_optional)

    def _variant(self, inputs: Mapping[str, Any]) -> Model:
        checks.require_names(inputs, self._signature)
        fed = frozenset(inputs) - self._names
        if self._with_optional is None:
            raise InputError(
                f"the optional input {min(fed)!r} was compiled in as a constant; to feed it, "
                "compile the ONNX model itself"
            )
        return self._with_optional(fed)

    def _no_room(self, plan: _Plan) -> str:
        _, name, shape = max(
            (math.prod(shape) * dtype.itemsize, port.name, list(shape))
            for port, (shape, dtype) in zip(self._signature.outputs, plan.outputs)
            if shape is not None
        )
        return f"out of memory for the output {name!r}, of shape {shape}; run smaller inputs"

    def _sizes_note(self, plan: _Plan) -> str:
        pairs = zip(self._signature.given, plan.sizes)
        return (
            f" (with {', '.join(f'{name} = {size}' for name, size in pairs)})" if plan.sizes else ""
        )

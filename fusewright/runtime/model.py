"""A compiled model."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from fusewright.core import cases, files
from fusewright.core import symbolic as sym
from fusewright.core.cases import Case, FedMiss, Miss
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import OptionError, RunError
from fusewright.core.report import Report
from fusewright.core.signature import SEED, Signature
from fusewright.core.symbolic import Shape
from fusewright.runtime import inputs as checks
from fusewright.runtime import outputs as memory
from fusewright.runtime.forms import Forms
from fusewright.runtime.image import Image
from fusewright.runtime.seeds import next_seed
from fusewright.runtime.state import Held
from fusewright.runtime.stream import Stream
from fusewright.runtime.strings import Vocabulary
from fusewright.runtime.variants import Variants, shape_miss

# The sets of input shapes whose plans a model keeps.
KEPT_PLANS = 256


class Engine(Protocol):
    """What computes a model: its native code, or an interpreter."""

    def run(self, arrays: list[Array], sizes: Sequence[int]) -> list[Array]:
        """Run once. `arrays` are the inputs, and then the outputs to fill.

        `sizes` are the values of `Signature.given`. It gives the outputs whose sizes only the run
        finds.
        """


# Compiles a model again, for another case.
VariantBuilder: TypeAlias = "Callable[[Case], Model]"


class Recipe(NamedTuple):
    """How to make a model again, for saving, pickling and other numbers of threads."""

    image: Callable[[], Image]
    threads: int | None
    restore: Callable[[Image, int | None, VariantBuilder | None], Model]


class _Plan(NamedTuple):
    """What one set of input shapes implies. A run sizes the outputs whose shape is None."""

    sizes: tuple[int, ...]
    outputs: list[tuple[tuple[int, ...] | None, DType]]
    # For each state in place: the numbers of its input and its output, and its memory's shape.
    placed: list[tuple[int, int, Any]]


def _plan(signature: Signature, shapes: tuple[tuple[int, ...], ...]) -> _Plan:
    values = checks.sizes_of(shapes, signature)

    known: dict[Shape, tuple[int, ...]] = {}

    def evaluated(shape: Shape) -> tuple[int, ...]:
        if (sizes := known.get(shape)) is None:
            # A size below zero means that a check in the run will fail.
            sizes = known[shape] = tuple([max(int(sym.evaluate(n, values)), 0) for n in shape])
        return sizes

    outputs = [
        (None if signature.found and signature.is_sized_by_run(x) else evaluated(x.shape), x.dtype)
        for x in signature.outputs
    ]
    stored = signature.stored[1]
    placed = [(*pair, evaluated(stored[pair[1]].shape)) for pair in signature.placed]
    return _Plan(tuple(values[name] for name in signature.given if name != SEED), outputs, placed)


class Model:
    """What `fusewright.compile` gives. Several threads may run it at once."""

    def __init__(
        self,
        signature: Signature,
        engine: Engine | None,
        report: Report,
        variants: Variants[Model] | None = None,
        recipe: Recipe | None = None,
        seeds: Callable[[], int] = next_seed,
    ) -> None:
        """`variants` serve the runs that the engine's code is not for. There may be no code yet."""
        self.inputs = checks.describe_all(signature.inputs, signature)
        self.outputs = checks.describe_all(signature.outputs, signature)
        self.report = report
        self._signature, self._engine = signature, engine
        self._names = {port.name for port in signature.inputs}
        self._output_names = [port.name for port in signature.outputs]
        self._vocabulary = Vocabulary(signature) if signature.strings else None
        self._forms = Forms(signature) if signature.forms else None
        self._plan = lru_cache(KEPT_PLANS)(partial(_plan, signature))
        self._variants = variants or Variants(None, {})
        self._known_recipe, self._seeds = recipe, seeds
        self._recyclers = [memory.Recycler() for _ in signature.outputs]
        self._layouts = {state.input: state.layout for state in signature.states if state.layout}

    def run(
        self, inputs: Mapping[str, Any], out: Mapping[str, Array] | None = None
    ) -> dict[str, Any]:
        """The outputs by name, in the model's order. The caller owns the arrays.

        A sequence is a list, a map is a dict, and an optional without a value is None.

        Args:
            inputs: An array for each input, by its name.
            out: Arrays to write some of the outputs into, by name. The result then has these.
        """
        if type(inputs) is not dict:
            checks.require_mapping(inputs)
        if out is None and not self._signature.states:
            return self._step(inputs)
        if out is not None:
            formed = {form.name for form in self._signature.forms}
            memory.require_targets(
                out, {x.name: x.dtype for x in self.outputs if x.name not in formed}
            )
        outputs = self._step(inputs, out)
        for name, dtype, _ in self._signature.outputs if self._signature.states else ():
            if isinstance(held := outputs.get(name), Held):
                outputs[name] = held.array(dtype)
        for name, array in out.items() if out else ():
            if outputs[name] is not array:
                memory.require_shape(name, array, outputs[name].shape)
                array[...], outputs[name] = outputs[name], array
        return outputs

    def stream(self) -> Stream:
        """A series of runs that keeps the model's `state` from each to the next."""
        if not self._signature.states:
            raise OptionError('the model has no state; compile it with state={"input": "output"}')
        return Stream(self._signature, self._step)

    def _step(
        self, inputs: Mapping[str, Any], out: Mapping[str, Array] | None = None
    ) -> dict[str, Any]:
        """Run once, in the variant that fits. A state that grows in place stays a `Held`."""
        if not self._variants.known:
            try:
                return self._attempt(inputs, out)
            except Miss:
                pass
        variant, outputs = self._variants.run(self, lambda x: x._attempt(x._laid_out(inputs), out))
        if self._engine is None:
            self.report = variant.report
        return outputs

    def _case_of(self, inputs: Mapping[str, Any]) -> tuple[Case, Model]:
        """Run these inputs, and give the case and the variant that took them."""
        variant = self._variants.run(self, lambda x: x._attempt(inputs, None))[0]
        found = (case for case, known in self._variants.known.items() if known is variant)
        return next(found, cases.FIRST_CASE), variant

    def _laid_out(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Copy out the states that another variant has kept in another layout than this one's."""
        others = {
            port.name: held.array(port.dtype)
            for _, port, _ in self._signature.state_ports
            if type(held := inputs.get(port.name)) is Held
            if held.layout != self._layouts.get(port.name)
        }
        return {**inputs, **others} if others else inputs

    def _attempt(
        self, inputs: Mapping[str, Any], out: Mapping[str, Array] | None
    ) -> dict[str, Any]:
        """Run this model's own code, or raise a `Miss` if another variant is needed."""
        arrays = self._forms.taken_apart(inputs) if self._forms else inputs
        if arrays.keys() != self._names:
            checks.require_names(arrays, self._signature)
            raise FedMiss(arrays.keys() - self._names)
        if self._engine is None:
            raise shape_miss(self._signature, inputs)
        try:
            if self._vocabulary is None:
                made = self._run(self._engine, arrays, out)
            else:
                encoded, unknown = self._vocabulary.encode(arrays)
                made = self._vocabulary.decode(self._run(self._engine, encoded, out), unknown)
        except checks.SizesError as error:
            raise shape_miss(self._signature, inputs, error) from None
        return self._forms.put_together(made) if self._forms else made

    def _run(
        self, engine: Engine, inputs: Mapping[str, Any], out: Mapping[str, Array] | None
    ) -> dict[str, Any]:
        signature = self._signature
        arrays: list[Any] = []
        for port in signature.inputs:
            array = inputs[port.name]
            ready = type(array) is np.ndarray and array.dtype == port.dtype and array.flags.carray
            arrays.append(array if ready or type(array) is Held else checks.as_input(array, port))
        plan = self._plan(tuple([array.shape for array in arrays]))
        given = self._given(plan, arrays, out) if out else {}
        try:
            made, held = self._memory(plan, arrays, given)
        except (MemoryError, ValueError, OSError):
            raise RunError(f"{self._no_room(plan)}{self._sizes_note(plan)}") from None
        sizes = (*plan.sizes, self._seeds()) if signature.draws else plan.sizes
        try:
            found = engine.run(arrays + made, sizes)
        except (RunError, MemoryError, ValueError) as error:
            raise cases.failure(str(error), self._sizes_note(plan)) from None
        if found:
            made = [(found if shape is None else made).pop(0) for shape, _ in plan.outputs]
        outputs: dict[str, Any] = dict(zip(self._output_names, made))
        for number in held:
            outputs[self._output_names[number]] = held[number]
        return outputs

    def _given(self, plan: _Plan, arrays: list[Any], out: Mapping[str, Array]) -> dict[int, Array]:
        """Pick those of the caller's arrays that the run can fill. `run` copies into the others."""
        given = {}
        for number, (port, (shape, dtype)) in enumerate(zip(self._signature.outputs, plan.outputs)):
            array = out.get(port.name)
            if array is not None and array.shape == shape and memory.can_fill(array, dtype, arrays):
                given[number] = array
        return given

    def _memory(
        self, plan: _Plan, arrays: list[Any], shared: dict[int, Array]
    ) -> tuple[list[Array], dict[int, Held]]:
        """Give the outputs to fill, and the states that grow in place.

        The memory of each such state also replaces its input in `arrays`.
        """
        held = {}
        placed = zip(plan.placed, self._layouts.values()) if plan.placed else ()
        for (before, after, shape), layout in placed:
            old = (
                arrays[before] if type(arrays[before]) is Held else Held.of(arrays[before], layout)
            )
            held[after] = Held(plan.outputs[after][0] or (), layout, old.pages)
            arrays[before] = shared[after] = old.pages.shaped(shape)
        made = [
            shared[number] if number in shared else self._recyclers[number].empty(shape, dtype)
            for number, (shape, dtype) in enumerate(plan.outputs)
            if shape is not None
        ]
        return made, held

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `fusewright.load`. An older file stays whole until this one is."""
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"save takes a path, not {type(path).__name__}")
        files.write(Path(path), self._image().write)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe.restore, (self._image(), self._recipe.threads, self._variants.build)

    @property
    def _recipe(self) -> Recipe:
        assert self._known_recipe, "the model is from neither compile nor load"
        return self._known_recipe

    def _with_threads(self, threads: int) -> Model:
        """Give a model that runs the same code and weights on so many threads."""
        if threads == self._recipe.threads:
            return self
        return self._recipe.restore(self._recipe.image(), threads, None)

    def _image(self) -> Image:
        """Give the model's image, with the variants that have been compiled so far."""
        variants = tuple((case, x._image()) for case, x in self._variants.known.items())
        image = self._recipe.image()
        return replace(image, variants=variants) if variants else image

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

"""From a module at the loop level to an `Image`: what a model is made of, and what it saves."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from fusewright.backends.c.library import Build
from fusewright.backends.c.printer import ModulePrinter
from fusewright.core import symbolic, weights
from fusewright.core.checksums import checksum
from fusewright.core.dtypes import Array, DType
from fusewright.core.metadata import ModelMetadata
from fusewright.core.report import Report
from fusewright.core.target import Target
from fusewright.dialects import loop, program
from fusewright.dialects.base import outline
from fusewright.runtime.image import Image

# A block of weights, and the type, shape and offset of each that has a name.
Gathered: TypeAlias = tuple[Array, dict[str, tuple[DType, tuple[int, ...], int]]]


def for_interpreter(
    module: ModuleOp, report: Report, metadata: ModelMetadata, gathered: Gathered | None = None
) -> Image:
    block, places = gathered or gather_weights(module)
    return Image(
        backend="interpreter",
        target=program.target_of(module),
        signature=program.signature_of(program.main_function(module)),
        report=report,
        metadata=metadata,
        messages=(),
        places=places,
        checksum=checksum(block),
        library=b"",
        ir=zlib.compress(program.to_text(module).encode(), 1),
        weights=block,
    )


class NativeImage:
    """Makes the image of a module whose functions are given to it as the passes finish them."""

    def __init__(self, target: Target) -> None:
        """The runtime is built for `target` meanwhile. A module that has another one prevails."""
        self._stack = ExitStack()
        self._start(target)

    def __enter__(self) -> NativeImage:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _start(self, target: Target) -> None:
        self._stack.close()
        self._target, self._printer = target, ModulePrinter(target.lanes)
        self._build = self._stack.enter_context(Build(target))

    def add(self, function: FuncOp) -> None:
        if (target := program.target_of(function)) != self._target:
            self._start(target)
        if program.is_kernel(function):
            self._printer.add(function)
            self._build.update(self._printer.source)
        elif function is program.main_function(program.module_of(function)):
            self._printer.add(function)
            self._build.flush(self._printer.source)

    def without_code(self, module: ModuleOp, report: Report, metadata: ModelMetadata) -> Image:
        """All of the image that need not wait for the C compiler. It lets go of the module."""
        messages = tuple(self._printer.source.messages)
        del self._printer  # Its arrays move into the image's block.
        image = for_interpreter(module, report, metadata)
        symbolic.forget_data()
        return replace(image, backend="c", messages=messages)

    def linked(self, image: Image, on_progress: Callable[[int, int], None]) -> Image:
        """`on_progress` gets how many C files are compiled, and of how many."""
        return replace(image, library=self._build.link(on_progress))


def gather_weights(module: ModuleOp) -> Gathered:
    """Move the constants into one block, in the order of their ops, as the C expects them.

    The module lets go of its weights meanwhile, and gets views of the block in their place.
    """
    program.free_unused_weights(module)
    ops = (op for function in program.model_functions(module) for op in outline(function))
    constants = [op for op in ops if isinstance(op, loop.ConstantOp)]
    named = program.weights_of(module)
    arrays = [op.array() for op in constants]
    places = {
        op.weight.data: (named[op.weight.data].dtype, named[op.weight.data].shape, start)
        for op, start in zip(constants, weights.layout(arrays))
        if op.weight is not None
    }
    for name in places:
        del named.arrays[name]
    block = weights.gather(arrays)
    for name, (dtype, shape, start) in places.items():
        named.arrays[name] = np.ndarray(shape, dtype, block, start)
    return block, places

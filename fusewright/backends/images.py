"""From a module at the loop level to an `Image`: what a model is made of, and what it saves."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from fusewright.backends.c import printer, toolchain
from fusewright.core import weights
from fusewright.core.dtypes import U8, Array, DType
from fusewright.core.metadata import ModelMetadata
from fusewright.core.report import Report
from fusewright.dialects import loop, program
from fusewright.runtime.image import Image, checksum


def for_interpreter(module: ModuleOp, report: Report, metadata: ModelMetadata) -> Image:
    block, places = _gather_weights(module)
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


def with_native_code(
    module: ModuleOp,
    report: Report,
    metadata: ModelMetadata,
    on_progress: Callable[[int, int], None],
) -> Image:
    """`on_progress` gets how many C files are compiled, and of how many."""
    image = for_interpreter(module, report, metadata)
    source = printer.print_module(module)
    library = toolchain.build(source, image.target, on_progress)
    return replace(image, backend="c", library=library, messages=tuple(source.messages))


def _gather_weights(
    module: ModuleOp,
) -> tuple[Array, dict[str, tuple[DType, tuple[int, ...], int]]]:
    """Move the constants into one block, in the order of their ops, as the C expects them.

    The module's weights become views of the block one by one, so they are never held twice.
    """
    program.free_unused_weights(module)
    constants = [
        op for op in program.main_function(module).walk() if isinstance(op, loop.ConstantOp)
    ]
    offsets = weights.layout(op.array() for op in constants)
    block, named, places = weights.aligned_empty((offsets[-1],), U8), program.weights_of(module), {}
    for op, start, end in zip(constants, offsets, offsets[1:]):
        data = np.ascontiguousarray(op.array()).view(U8)
        block[start : start + len(data)], block[start + len(data) : end] = data, 0
        if op.weight is not None:
            old = named[op.weight.data]
            places[op.weight.data] = old.dtype, old.shape, start
            named.arrays[op.weight.data] = np.ndarray(old.shape, old.dtype, block, start)
    return block, places

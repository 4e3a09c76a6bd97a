"""Telling whether a pass changed anything."""

from __future__ import annotations

import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from xdsl.ir import Operation

from fusewright.core.dtypes import U8, Array
from fusewright.core.errors import ModelError
from fusewright.dialects import program


@dataclass(frozen=True)
class Snapshot:
    """Two are equal if an op prints the same and its weights hold the same."""

    text: str
    stamps: dict[str, tuple[object, ...]]
    arrays: dict[str, Array] = field(compare=False)

    @staticmethod
    def of(op: Operation) -> Snapshot:
        arrays: dict[str, Array] = {}
        if names := program.weight_names(program.module_of(op)):
            with suppress(ModelError):  # Text needs no weights file until a pass reads a weight.
                held = program.weights_of(op).arrays
                arrays = {name: held[name] for name in names if name in held}
        kernels = filter(program.is_kernel, program.functions(program.module_of(op)))
        text = "".join(map(program.to_text, dict.fromkeys((*kernels, op))))
        return Snapshot(text, {n: _stamp(x) for n, x in arrays.items()}, arrays)


def _stamp(array: Array) -> tuple[object, ...]:
    """One that is read-only is known by its identity, which lasts as long as someone holds it."""
    if not array.flags.writeable:
        return (id(array),)
    return array.dtype, array.shape, zlib.crc32(np.ravel(array).view(U8).data)

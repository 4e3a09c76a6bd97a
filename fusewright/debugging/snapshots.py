"""Telling whether a pass changed anything."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from fusewright.core.dtypes import U8, Array
from fusewright.core.errors import ModelError
from fusewright.dialects import program


def structure_of(root: Operation) -> list[object]:
    """List all that makes up an op. Two lists are equal only if no op in it has been touched."""
    parts: list[object] = []
    stack = [root]
    while stack:
        op = stack.pop()
        parts += (op, op.parent, *op.operands, *op.successors, *op.results)
        parts += (dict(op.properties), dict(op.attributes), [x.type for x in op.results])
        for region in op.regions:
            for block in region.blocks:
                parts += (region, block, *block.args, block.arg_types)
                stack += block.ops
    return parts


@dataclass(frozen=True)
class Contents:
    """The state of a module's weights. Two are equal if the weights hold the same values."""

    stamps: dict[str, Hashable]
    arrays: dict[str, Array] = field(compare=False)

    @staticmethod
    def of(module: ModuleOp) -> Contents:
        arrays: dict[str, Array] = {}
        if names := program.weight_names(module):
            with suppress(ModelError):  # Text needs no weights file until a pass reads a weight.
                held = program.weights_of(module).arrays
                arrays = {name: held[name] for name in names if name in held}
        # One that is read-only is known by its identity, which lasts as long as `arrays` does.
        stamps = {n: fingerprint(x) if x.flags.writeable else id(x) for n, x in arrays.items()}
        return Contents(stamps, arrays)


def fingerprint(array: Array) -> Hashable:
    """A value that differs, but for a rare accident, between arrays that do."""
    return array.dtype, array.shape, zlib.crc32(np.ravel(array).view(U8).data)

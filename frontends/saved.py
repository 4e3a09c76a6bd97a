"""The loop-level IR that a saved model carries."""

from __future__ import annotations

import zlib
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from fusewright.core import target as targets
from fusewright.dialects import program
from fusewright.frontends import ir_text
from fusewright.runtime.image import Image


def module_of(image: Image, target: str | None = None) -> ModuleOp:
    """A saved model's IR. With `target`, its loops and vectors use that one's instructions."""
    module = ir_text.parse(zlib.decompress(image.ir), Path("the saved model's IR"), {})
    program.weights_of(module).arrays = image.named_weights()
    if target:
        other = replace(targets.resolve(target), vector_bytes=image.target.vector_bytes)
        program.set_target(module, other)
    return module

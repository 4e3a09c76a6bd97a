"""Telling PyTorch's models from others, without importing torch."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fusewright.core import files
from fusewright.core.errors import ModelError
from fusewright.frontends.torch.program import Program

_ZIP = b"PK\x03\x04"


def is_archive(source: object) -> bool:
    """Of all that we read, only what `torch.export.save` writes is a zip file."""
    start = files.start_of(source) if isinstance(source, Path) else source
    return isinstance(start, bytes) and start.startswith(_ZIP)


def captured(source: Any) -> Any:
    """An exported program as a `Program`. Anything else stays as it is."""
    if (torch := sys.modules.get("torch")) is None:
        return source
    if isinstance(source, torch.nn.Module):
        raise ModelError(
            f"a {type(source).__name__} is a PyTorch module, and has no graph yet. Compile "
            'torch.export.export(module, args), or use torch.compile(module, backend="fusewright").'
        )
    if not isinstance(source, torch.export.ExportedProgram):
        return source
    from fusewright.frontends.torch import exported

    return exported.program_of(source)


def loaded(source: Path | bytes) -> Any:
    """The exported program in an archive."""
    if not find_spec("torch"):
        name = source if isinstance(source, Path) else "the model"
        raise ModelError(
            f"{name} is no ONNX model but a zip archive. If it is a .pt2 file, reading it needs "
            "PyTorch: install fusewright's `torch` extra."
        )
    from fusewright.frontends.torch import exported

    return exported.load(source)


def program_in(source: Any) -> Program | None:
    """The program in a .pt2 file or an exported program, or None for any other model."""
    found = captured(loaded(source) if is_archive(source) else source)
    return found if isinstance(found, Program) else None

"""What a plug-in's converter sees of a call. It reads like an ONNX node, so one serves both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fusewright.core import extensions
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor

_DOMAIN = "torch"
_REQUIRED: Any = object()


@dataclass
class TorchNode:
    """`named` has every argument, by its name in the op's schema."""

    b: Builder
    args: list[Any]
    named: dict[str, Any]

    def __getitem__(self, place: int) -> Any:
        """An argument that must be there."""
        require(self.optional(place) is not None, f"argument {place} is missing")
        return self.args[place]

    def optional(self, place: int) -> Any:
        return self.args[place] if place < len(self.args) else None

    @property
    def all(self) -> list[Tensor]:
        """Every tensor, with those in lists."""
        items = (x for arg in self.args for x in (arg if isinstance(arg, list) else [arg]))
        return [x for x in items if isinstance(x, Tensor)]

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        require(name in self.named or default is not _REQUIRED, f"it has no argument {name!r}")
        return self.named.get(name, default)


def converter_of(op_type: str) -> Callable[[TorchNode], Any] | None:
    return extensions.current().converters.get((_DOMAIN, op_type))

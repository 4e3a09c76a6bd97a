"""Saying which machine the passes are to compile for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fusewright.core import target as targets
from fusewright.dialects import program


@dataclass(frozen=True)
class SetTarget(ModulePass):
    """Puts a target in the module's header, for the passes after it."""

    name: ClassVar[str] = "set-target"
    target: str = "native"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        program.set_target(op, targets.resolve(self.target))

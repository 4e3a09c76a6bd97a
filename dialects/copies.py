"""Copies of modules, which passes can change without touching the original."""

from __future__ import annotations

from copy import copy

from xdsl.dialects.builtin import ModuleOp

from fusewright.dialects import program
from fusewright.dialects.attributes import WeightsAttr


def share_weights(old: ModuleOp, new: ModuleOp) -> None:
    """Give `new` its own table of the same arrays. No pass writes to a weight, so that is safe."""
    for name, attribute in old.attributes.items():
        if isinstance(attribute, WeightsAttr):
            weights = copy(attribute.data)
            if "arrays" in vars(weights):
                weights.arrays = dict(weights.arrays)
            new.attributes[name] = WeightsAttr(weights)


def copy_of(module: ModuleOp) -> ModuleOp:
    share_weights(module, new := module.clone())
    return new


def empty_like(module: ModuleOp) -> ModuleOp:
    """A module with the same target and weights, and no ops."""
    share_weights(module, new := ModuleOp([], dict(module.attributes)))
    program.set_target(new, program.target_of(module))
    return new

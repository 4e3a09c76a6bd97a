"""Why a node that is in no kernel needs none."""

from __future__ import annotations

from fusewright.core.origin import Node
from fusewright.explaining.sources import Sources

CONSTANT = "it is a constant, computed at compile time"
OF_SHAPES = "it is arithmetic on shapes"
SAME = "its result is its operand"


class Fates:
    def __init__(self, sources: Sources, views: set[Node], controls: set[Node]) -> None:
        self.sources, self.views, self.controls = sources, views, controls
        self.dead = sources.dead()
        self.of_elements = sources.dependent(on_elements=True)
        self.of_shapes = sources.dependent(on_elements=False)

    def of(self, node: Node) -> tuple[str, str]:
        """Give a node's fate, which is one of `explanation.FATES`, and the reason for it."""
        if node in self.dead:
            return "dead", "no output depends on it"
        if node in self.views:
            return "view", "its result is the memory of its operands, with no copy"
        if node in self.controls:
            return "control", "it runs other nodes, which have the kernels"
        if node not in self.sources.outer:
            return "folded", "it leaves nothing to run"
        if node not in self.of_shapes:
            return "folded", CONSTANT
        if node not in self.of_elements:
            return "folded", OF_SHAPES
        if node not in self.sources.computing:
            return "view", SAME
        return "folded", "a rewrite removed it, or only its shape is used"

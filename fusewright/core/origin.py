"""The source nodes that an op came from."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from fusewright.core.text import one_line


class Node(NamedTuple):
    """A node of the user's model. `place` counts the nodes in the file's order."""

    place: int
    op_type: str
    name: str

    @property
    def label(self) -> str:
        """The name or, for a node without one, its type and place."""
        return self.name or f"{self.op_type}_{self.place}"

    @property
    def typed_label(self) -> str:
        """The label and the type, as a list of nodes shows them on one line."""
        return one_line(f"{self.label} ({self.op_type})")

    def __str__(self) -> str:
        return f"{self.op_type} node {self.label!r}"


Origin: TypeAlias = tuple[Node, ...]


def merge(origins: Iterable[Origin]) -> Origin:
    first, *others = *origins, ()
    if len(others) == 1 and len(first) < 2:
        return first
    return tuple(sorted(set(first).union(*others)))

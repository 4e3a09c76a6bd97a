"""A model's nodes and the tensors between them, as its file has them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from fusewright.core.origin import Node


class Wired(NamedTuple):
    """A node, and the names of the tensors that it reads and gives."""

    node: Node
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Outline:
    nodes: tuple[Wired, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # The nodes that have subgraphs or call a function, and the types and names in those subgraphs.
    containers: frozenset[Node] = frozenset()
    inner: tuple[tuple[str, str], ...] = ()

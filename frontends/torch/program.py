"""A graph of ATen ops as plain data, which needs neither torch nor xDSL to be hashed or read."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fusewright.core import cache
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import UnsupportedError, unsupported_ops
from fusewright.core.origin import Node
from fusewright.core.target import usable_cores
from fusewright.core.workers import Workers
from fusewright.frontends.outline import Outline, Wired

# A number, or PyTorch's expression for it. The text is only a key: equal texts are equal sizes.
Size: TypeAlias = int | str

_NODES_SHOWN = 3


class Kind(NamedTuple):
    """The type of a tensor. `order` has its axes as they lie in memory, the outermost first."""

    dtype: DType
    shape: tuple[Size, ...]
    order: tuple[int, ...]


class Number(NamedTuple):
    """The type of a Python number that only the run knows. `size` is set for an integer."""

    dtype: DType
    size: Size | None = None
    is_signed: bool = True


class Ref(NamedTuple):
    """An argument that is an input, a constant, or the result of a call."""

    name: str


class Call(NamedTuple):
    """One op, with all of its schema's arguments. With a `refusal`, it cannot be compiled."""

    node: Node
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # A `Kind`, a `Number`, a list of them, or None.
    result: Any
    refusal: str = ""
    # The schema's names for `args`.
    formals: tuple[str, ...] = ()

    def reads(self) -> Iterator[str]:
        return _names([*self.args, *self.kwargs.values()])

    def inner(self) -> Iterator[Call]:
        """The calls in its bodies, and in theirs."""
        for call in (call for x in self.args if isinstance(x, Graph) for call in x.calls):
            yield call
            yield from call.inner()


def _names(argument: Any) -> Iterator[str]:
    if isinstance(argument, Ref):
        yield argument.name
    elif isinstance(argument, list):
        for item in argument:
            yield from _names(item)


class Graph(NamedTuple):
    """The whole model, or the body of a branch or a loop."""

    inputs: dict[str, Kind | Number]
    calls: tuple[Call, ...]
    outputs: tuple[Any, ...]


class Input(NamedTuple):
    """How an input is fed: dense in its kind's order, or as flat memory with `steps`."""

    label: str
    steps: tuple[int, ...] | None = None


class Output(NamedTuple):
    """With an `order`, the port has the tensor's axes in that order."""

    label: str
    order: tuple[int, ...] | None = None


class Bound(NamedTuple):
    """`size` is `scale` times the size `root` plus `offset`, and lies from `low` to `high`."""

    size: str
    root: str
    scale: int
    offset: int
    low: int
    high: int | None


@dataclass(frozen=True)
class Program:
    """Each input of the graph is in `inputs`, in `constants`, or, if it is optional, in both."""

    graph: Graph
    inputs: Mapping[str, Input]
    outputs: tuple[Output, ...]
    constants: Mapping[str, Array] = field(default_factory=dict)
    bounds: tuple[Bound, ...] = ()

    @property
    def defaults(self) -> dict[str, Array]:
        """The value of each optional input, by its label."""
        return {x.label: self.constants[n] for n, x in self.inputs.items() if n in self.constants}

    @property
    def outline(self) -> Outline:
        calls = self.graph.calls
        return Outline(
            tuple(Wired(call.node, (*call.reads(),), (call.name,)) for call in calls),
            tuple(name for name in self.inputs if name not in self.constants),
            tuple(_names([*self.graph.outputs])),
            frozenset(call.node for call in calls if any(call.inner())),
            tuple((x.node.op_type, x.node.name) for call in calls for x in call.inner()),
        )

    @cached_property
    def digest(self) -> str:
        with Workers(usable_cores()) as pool:
            contents = [*zip(self.constants, pool.map(_digest, self.constants.values()))]
        return cache.key(self.graph, self.inputs, self.outputs, contents, self.bounds)


def _digest(array: Array) -> object:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return array.dtype, array.shape, hashlib.sha256(data.data).hexdigest()


class RefusedError(UnsupportedError):
    """Some calls cannot be compiled. `reasons` is empty for each one whose op is unknown."""

    def __init__(self, calls: list[Call], causes: list[Node], reasons: list[str]) -> None:
        """`calls` are of the outermost graph, and `causes` may lie in their bodies."""
        self.names = {call.name for call in calls}
        unknown = [node for node, reason in zip(causes, reasons) if not reason]
        parts = [f"{node}: {reason}" for node, reason in zip(causes, reasons) if reason]
        if (more := len(parts) - _NODES_SHOWN) > 0:
            others = sorted({node.op_type for node, reason in zip(causes, reasons) if reason})
            parts[_NODES_SHOWN:] = [f"and {more} more nodes of {', '.join(others)}"]
        if unknown:
            listed = unsupported_ops(node.op_type for node in unknown)
            parts.insert(0, f"{listed}, first at {unknown[0].name!r}")
        super().__init__("; ".join(parts))

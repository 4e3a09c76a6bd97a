"""A part of a graph, compiled for each set of parameters that it is called with.

Dynamo passes parameters as arguments, and reuses a graph for every module of the same class. So
each call looks its parameters up by their addresses, which `watching` makes change with any write.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import torch
from torch import fx

from fusewright import compiler
from fusewright.frontends.torch import capture
from fusewright.frontends.torch.memory import array_of
from fusewright.frontends.torch.program import Input, Kind, Number, Output, Program
from fusewright.options import Options
from fusewright.torch_backend.calling import Caller
from fusewright.torch_backend.watching import Camera, address_of, is_same

# Calls. A parameter that changes twice within so few is no longer compiled in.
_RESTLESS = 8
# Sets of parameters. With more, as for an ensemble, one compile that takes them serves all.
_MOST_VARIANTS = 64


@dataclass
class _Variant:
    """The compile for one set of parameters. Its snapshots keep their addresses from reuse."""

    caller: Caller
    owners: dict[int, weakref.ref[Any]]
    snapshots: dict[int, Any]
    # The parameters in which it differs from the variant that it replaced.
    changed: set[int]
    calls: int = 0

    def gives_way_to(self, args: Sequence[Any]) -> bool:
        """Whether each of its parameters is among these, or is gone."""
        return all(ref() is None or ref() is args[n] for n, ref in self.owners.items())

    @property
    def is_gone(self) -> bool:
        return any(ref() is None for ref in self.owners.values())


def _picker(places: list[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    return itemgetter(*places) if len(places) > 1 else lambda args: [args[n] for n in places]


def _is_fixed(kind: Kind | Number | None) -> bool:
    return isinstance(kind, Kind) and all(isinstance(size, int) for size in kind.shape)


def _steps(node: fx.Node, kind: Kind | Number) -> tuple[int, ...] | None:
    """The strides of an input with gaps or repeats, where Dynamo's guards have fixed them."""
    value = capture.value_of(node)
    if node.op != "placeholder" or not _is_fixed(kind) or capture.is_dense(value):
        return None
    return value.stride() if all(isinstance(step, int) for step in value.stride()) else None


class Part:
    """Runs some `calls` on the values of `inputs`, with those that are `parameters` compiled in."""

    def __init__(
        self,
        inputs: Sequence[fx.Node],
        calls: Sequence[fx.Node],
        outputs: Sequence[fx.Node],
        parameters: set[fx.Node],
        options: Options,
    ) -> None:
        self._captured, self._options = capture.Capture(), options
        # A part that only asserts gives True, since a model needs an output.
        self._graph = self._captured.graph(inputs, calls, outputs or [True])
        self._examples = [*map(capture.value_of, outputs)] or [True]
        self._inputs, kinds = inputs, self._graph.inputs
        read = {x for node in calls for x in capture.operands_of(node)}
        used = [n for n, x in enumerate(inputs) if x in read and kinds[x.name]]
        self._used = self._with_givers(used)
        fixed = (n for n in used if inputs[n] in parameters and _is_fixed(kinds[inputs[n].name]))
        self._lock = threading.Lock()
        self._freeze([*fixed])

    def _with_givers(self, used: list[int]) -> list[int]:
        """Replace each integer argument that is a tensor's size with that tensor."""
        kinds = dict(enumerate(self._graph.inputs.values()))
        shapes = {n: kind.shape for n, kind in kinds.items() if isinstance(kind, Kind)}
        # Of several tensors with a size, one that is in use anyway wins.
        givers = {size: n for n in (*shapes, *used) for size in shapes.get(n, ())}
        sizes = {n: x.size for n, x in kinds.items() if isinstance(x, Number) and x.size}
        return sorted({givers.get(sizes[n], n) if n in sizes else n for n in used})

    def _freeze(self, places: list[int]) -> None:
        self._frozen = places
        # One attribute, so that a call in another thread sees the two change together.
        self._lookup = _picker(places), dict[tuple[int, ...], _Variant]()

    def run(self, args: Sequence[Any]) -> list[Any]:
        pick, variants = self._lookup
        variant = variants.get(tuple(map(address_of, pick(args)))) or self._variant(args)
        variant.calls += 1
        return variant.caller.run(args)

    def _variant(self, args: Sequence[Any]) -> _Variant:
        with self._lock:
            variants, camera = self._lookup[1], Camera()
            taken = {n: camera.snapshot(args[n]) for n in self._frozen}
            snapshots = {n: x for n, x in taken.items() if x is not None}
            old = next((x for x in variants.values() if x.gives_way_to(args)), None)
            for key in [key for key, x in variants.items() if x is old or x.is_gone]:
                del variants[key]
            changed = {n for n in snapshots if old and not is_same(old.snapshots[n], args[n])}
            if old and old.calls < _RESTLESS:
                snapshots = {n: x for n, x in snapshots.items() if n not in changed & old.changed}
            if len(variants) >= _MOST_VARIANTS:
                snapshots = {}
            if len(snapshots) < len(self._frozen):
                self._freeze([*snapshots])
                old = None
            owners = {n: weakref.ref(args[n]) for n in snapshots}
            if old and not changed:
                variant = _Variant(old.caller, owners, snapshots, old.changed, old.calls)
            else:
                variant = _Variant(self._compiled(snapshots), owners, snapshots, changed)
            self._lookup[1][tuple(map(address_of, snapshots.values()))] = variant
            return variant

    def _compiled(self, snapshots: dict[int, Any]) -> Caller:
        graph, constants = self._graph, dict(self._captured.constants)
        constants |= {self._inputs[n].name: array_of(x) for n, x in snapshots.items()}
        fed = {n: self._inputs[n] for n in self._used if n not in snapshots}
        inputs = {x.name: Input(x.name, _steps(x, graph.inputs[x.name])) for x in fed.values()}
        outputs = tuple(
            Output(f"output_{n}", capture.order_of(x) if isinstance(x, torch.Tensor) else None)
            for n, x in enumerate(self._examples)
        )
        options = replace(self._options, threads=self._options.threads or torch.get_num_threads())
        model = compiler.compile_with(Program(graph, inputs, outputs, constants), options)
        feeds = {n: (graph.inputs[x.name], inputs[x.name].steps) for n, x in fed.items()}
        return Caller(model, feeds, self._examples, self._options.threads)

"""The edges between a block's stages, and the kinds of edge that users know by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.ranges import Guard
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.terms import term as T
from fusewright.terms.term import Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.access import Pattern
from fusewright.transforms.fusion.flow import Flow


class Edge(NamedTuple):
    producer: Stage
    reader: Stage


class Edges:
    """`products` has, for each matrix product and each stage of its epilogue, that product."""

    def __init__(self, flow: Flow) -> None:
        self.stages = {s.result.key: s for kernel in flow.kernels for s in kernel.stages}
        self.kernels = {stage: kernel for kernel in flow.kernels for stage in kernel.stages}
        self.pinned = flow.pinned
        self.all: list[Edge] = []
        self.products: dict[Stage, Stage] = {}
        self.epilogue_edges: set[Edge] = set()
        for stage in self.stages.values():
            if access.pattern_of(stage) is Pattern.CONTRACTION:
                self.products[stage] = stage
            for read in stage.reads:
                if producer := self.stages.get(read.source.key):
                    self._add(Edge(producer, stage), read)
        self.all = list(dict.fromkeys(self.all))

    def _add(self, edge: Edge, read: T.Read) -> None:
        self.all.append(edge)
        follows = not edge.reader.reduced and access.is_one_to_one(read, edge.reader)
        if follows and edge.producer in self.products:
            self.products.setdefault(edge.reader, self.products[edge.producer])
            self.epilogue_edges.add(edge)

    def is_open(self, edge: Edge) -> bool:
        """Whether an edge runs between two kernels, so that fusing it changes something."""
        return self.kernels[edge.producer] is not self.kernels[edge.reader]

    def of_epilogues(self, integer: bool) -> Iterator[Edge]:
        for edge in filter(self.epilogue_edges.__contains__, self.all):
            if dtypes.is_integer(self.products[edge.producer].result.dtype) == integer:
                yield edge

    def of_layout_and_cast(self) -> Iterator[Edge]:
        for edge in self.all:
            adjacent = any(_is_cast(a) and _reorders(b) for a, b in (edge, edge[::-1]))
            if adjacent or (_is_cast(edge.producer) and self._packs_input(edge)):
                yield edge

    def _packs_input(self, edge: Edge) -> bool:
        """Whether a convolution gives its own layout to a float that comes from outside."""
        read = T.reads(edge.producer.body)[-1]
        is_outside = read.source.key not in self.stages and not is_constant(read.source.key)
        product = edge.reader.contraction if is_outside else None
        return bool(product and product.is_windowed and dtypes.is_float(product.a.dtype))

    @cached_property
    def joins(self) -> dict[Stage, list[Stage]]:
        """Each concatenation that its producers can write in place, and those producers."""
        parts = {s: found for s in self.stages.values() if (found := concatenated(s))}
        counts: Counter[Hashable] = Counter(r.source.key for reads in parts.values() for r in reads)
        joins: dict[Stage, list[Stage]] = {}
        for stage, reads in parts.items():
            keys = [read.source.key for read in reads]
            if all(k in self.stages and k not in self.pinned and counts[k] == 1 for k in keys):
                makers = [self.stages[key] for key in keys]
                if any(m in self.products for m in makers) and not any(m in parts for m in makers):
                    joins[stage] = makers
        return joins

    def around_joins(self) -> Iterator[Edge]:
        return (edge for edge in self.all if not self.joins.keys().isdisjoint(edge))

    def of_splits(self) -> dict[Stage, list[Edge]]:
        """For each join of products of slices of one tensor: the edges from the slices."""
        cuts = {
            e.reader: e for e in self.all if e.reader in self.products and _is_slice(e.producer)
        }
        found = {}
        for join, makers in self.joins.items():
            edges = [cuts[p] for maker in makers if (p := self.products.get(maker)) in cuts]
            if (
                len(edges) == len(makers)
                and len({read.source for e in edges for read in T.reads(e.producer.body)}) == 1
            ):
                found[join] = edges
        return found


def _is_cast(stage: Stage) -> bool:
    term = stage.body
    while isinstance(term, T.Cast):
        term = term.args[0]
    return term is not stage.body and isinstance(term, T.Read)


def _is_slice(stage: Stage) -> bool:
    read = stage.body
    return isinstance(read, T.Read) and access.elements(stage.result) < access.elements(read.source)


def _reorders(stage: Stage) -> bool:
    read = stage.body
    if not isinstance(read, T.Read):
        return False
    return access.is_one_to_one(read, stage) and not access.keeps_order(read, stage)


def concatenated(stage: Stage) -> list[T.Read] | None:
    """The reads of a stage that does nothing but put whole tensors side by side along one axis."""
    sides: list[Term] = []
    conditions: list[Guard] = []
    term = stage.body
    while isinstance(term, T.Select) and isinstance(term.args[0], T.Holds):
        conditions.insert(0, term.args[0].guard)
        sides.insert(0, term.args[1])
        term = term.args[2]
    sides.insert(0, term)
    reads = [side for side in sides if isinstance(side, T.Read)]
    along = [axis for axis in stage.axes if conditions and axis.name in sym.symbols(*conditions[0])]
    if len(along) != 1 or len(reads) != len(sides):
        return None
    (axis,) = along
    others = Counter((a.at, a.extent) for a in stage.axes if a != axis and a.extent != 1)
    start: sym.Index = 0
    for read, condition in zip(reads, [(axis.at,), *conditions]):
        i, parts = axis.at - start, Counter(zip(read.indices, read.source.shape))
        size = dict(zip(read.indices, read.source.shape)).get(i)
        if size is None:
            return None
        parts -= Counter({(i, size): 1, (0, 1): len(read.indices)})
        if parts != others or condition != (i,) or not set(read.guard) <= {*ranges.within(i, size)}:
            return None
        start = start + size
    return reads if start == axis.extent else None

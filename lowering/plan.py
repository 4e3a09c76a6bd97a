"""How a kernel will run, as values: phases of tiles, and the steps that each tile takes.

Terms here use the global index variables. `nests.py` turns them into tile numbers and offsets.
A place to store at is written as the read that would fetch it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.ranges import Extents
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term

# The names of a matrix product's row axis and column axis, once each is a single one.
ROW, COLUMN = "m0", "n0"


@dataclass(frozen=True, eq=False)
class Scratch:
    """The key of a tensor that one phase of a kernel writes for a later one."""


@dataclass(frozen=True, eq=False)
class Local:
    """The key of a tensor that exists one tile at a time. Its shape leaves out the tile axes."""


@dataclass(frozen=True, eq=False)
class Packed:
    """The key of a constant that lowering has made."""

    array: Array
    name: str


class Store(NamedTuple):
    place: Term
    value: Term


@dataclass(frozen=True)
class Nest:
    """Stores at every point of the tile, and of `axes` inside it."""

    axes: tuple[Axis, ...]
    stores: tuple[Store, ...]

    def terms(self) -> Iterator[Term]:
        return (term for store in self.stores for term in store)

    def map(self, change: Callable[[Term], Term]) -> Nest:
        terms = T.map_together(change, [*self.terms()])
        return replace(self, stores=tuple(map(Store, terms[0::2], terms[1::2])))


class RegisterTile(NamedTuple):
    rows: int
    columns: int


class Stream(NamedTuple):
    """Elements that are needed soon. `start` is a read, by a register tile's row and corner."""

    start: Term
    length: int


@dataclass(frozen=True)
class Product:
    """`place` = the sum over `depth` of the reads `a` and `b`, by register tiles.

    `row` is a tile axis. `column` is either the inner tile axis or an axis of its own.
    """

    axes: tuple[Axis, ...]
    place: Term
    a: Term
    b: Term
    row: str
    column: Axis
    depth: tuple[Axis, ...]
    registers: RegisterTile
    # The part of the outermost depth axis that is summed at a time; None for all of it.
    depth_block: int | None = None
    # What is fetched into the cache while it runs.
    streams: tuple[Stream, ...] = ()

    def terms(self) -> Iterator[Term]:
        return iter((self.place, self.a, self.b))

    def map(self, change: Callable[[Term], Term]) -> Product:
        return replace(self, place=change(self.place), a=change(self.a), b=change(self.b))


@dataclass(frozen=True)
class Strips:
    """Steps that all run on some `rows` of the tile's last outer axis, and then on the next."""

    rows: int
    steps: tuple[Step, ...]

    def terms(self) -> Iterator[Term]:
        return (term for step in self.steps for term in step.terms())

    def map(self, change: Callable[[Term], Term]) -> Strips:
        return replace(self, steps=tuple(step.map(change) for step in self.steps))


Step: TypeAlias = Nest | Product | Strips


class Tiled(NamedTuple):
    """An axis, and how much of it one tile covers."""

    axis: Axis
    block: int


@dataclass
class Phase:
    """Tiles that threads share out. All of one phase end before the next begins.

    In memory and in loops, `outer` comes before a step's own axes and `inner` after them.
    Tiles are numbered in the order of `outer`, with `inner` at place `inner_place` among them.
    """

    outer: list[Tiled] = field(default_factory=list)
    inner: Tiled | None = None
    steps: list[Step] = field(default_factory=list)
    inner_place: int | None = None

    @property
    def tiled(self) -> list[Tiled]:
        order = list(self.outer)
        if self.inner:
            order.insert(len(order) if self.inner_place is None else self.inner_place, self.inner)
        return order


def flat(root: Term, extents: Extents) -> Term:
    """`root` with every tensor seen as one row, so that neighbouring axes can merge."""
    known = dict(extents)
    for term in T.walk(root):
        known.update(term.data[1] if term.op == "reduce" else ())

    def one_row(read: Term) -> Term:
        tensor: Source = read.data.placement.whole if read.data.placement else read.data
        row = tensor._replace(shape=(sym.product(tensor.shape),))
        return T.read(row, [T.address(read, known)], read.guard)

    return T.replace_reads(root, one_row)


def step_along(read: Term, name: str, extents: Extents) -> Index | None:
    """How far apart a read's neighbours along an axis lie, if that is steady."""
    return sym.coefficient(T.address(read, extents), name)


def even_block(extent: Index, most: int, multiple: int = 1) -> int:
    """A block size of at most about `most` that leaves no small remainder."""
    most = max(most // multiple, 1)
    if isinstance(extent, int):
        units = max(-(-extent // multiple), 1)
        most = -(-units // -(-units // most))
    return most * multiple

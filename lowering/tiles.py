"""Planning the stages that need no register tiles: pointwise ones, reductions and windows."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence

from fusewright.core import symbolic as sym
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.lowering import axes as axis_tools
from fusewright.lowering import locality
from fusewright.lowering.plan import Local, Nest, Phase, Store, Tiled, even_block, flat
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.flow import Kernel

# Evaluations of a body in one tile. A tile's f32 values then fit in any L1 cache.
_TILE_WORK = 8192
# Elements along each of two axes that a transposing tile covers: whole cache lines of both.
_TRANSPOSE_BLOCK = 32


class Places:
    """Where each stage of a kernel keeps its result: in its tensor, or in tile-local memory."""

    def __init__(self, tile: Collection[str], stored: Collection[Hashable]) -> None:
        self.tile, self.stored = tile, stored
        self.folded: dict[Hashable, Term] = {}
        self.locals: dict[Hashable, tuple[Stage, Term]] = {}

    def own_axes(self, stage: Stage) -> tuple[Axis, ...]:
        return tuple(a for a in stage.axes if a.name not in self.tile and a.extent != 1)

    def place(self, stage: Stage) -> Term:
        if stage.result.key in self.stored:
            return T.read(stage.result, access.own_index(stage))
        return self.keep_local(stage, local_place(stage.result, self.own_axes(stage)))

    def keep_local(self, stage: Stage, place: Term) -> Term:
        self.locals[stage.result.key] = (stage, place)
        return place

    def body(self, stage: Stage) -> Term:
        """A stage's body, reading the earlier stages from their places."""

        def redirect(read: Term) -> Term | None:
            if read.data.key not in self.locals:
                return self.folded.get(read.data.key)
            producer, place = self.locals[read.data.key]
            return T.inline(read, producer.axes, place, stage.extents)

        return T.replace_reads(stage.body, redirect)

    def nests(self, stage: Stage, kernel: Kernel) -> list[Nest]:
        """A stage's nest. A window has none if its epilogue can take its sums from registers."""
        body = self.body(stage)
        if stage.result.key not in self.stored and _has_epilogue(stage, kernel):
            self.folded[stage.result.key] = body
            return []
        return [simple_nest(self.own_axes(stage), self.place(stage), body, stage.extents)]


def _has_epilogue(stage: Stage, kernel: Kernel) -> bool:
    """Whether a stage is a window that only one pointwise stage reads, at its own place."""
    uses = [
        (other, read)
        for other in kernel.stages
        for read in T.reads(other.body)
        if read.data.key is stage.result.key
    ]
    if len(uses) != 1 or access.pattern_of(stage) is not access.Pattern.WINDOW:
        return False
    ((reader, read),) = uses
    in_place = read is T.read(stage.result, access.own_index(stage))
    return in_place and not reader.reduced and set(reader.axes) == set(stage.axes)


def local_place(like: Source | Term, axes: Sequence[Axis]) -> Term:
    tensor = Source(Local(), like.dtype, tuple(axis.extent for axis in axes))
    return T.read(tensor, (axis.at for axis in axes))


def simple_nest(
    axes: Sequence[Axis], place: Term, value: Term, extents: dict[str, sym.Index]
) -> Nest:
    """One store, with flat reads and as few loops as they allow."""
    store = Store(
        flat(place, extents), T.rewrite(flat(value, extents), result=axis_tools.merge_reduced)
    )
    merged, change = axis_tools.merge_runs(axes, store)
    return Nest(merged, (store,)).map(change)


def plan(kernel: Kernel, stored: Collection[Hashable], target: Target) -> Phase:
    places = Places(kernel.tile, stored)
    nests = [nest for stage in kernel.stages for nest in places.nests(stage, kernel)]
    lead = max(reversed(kernel.stages), key=lambda stage: access.count(stage.axes))
    live = [axis for axis in lead.axes if axis.extent != 1]
    shared = [axis for axis in live if axis.name in kernel.tile]
    terms = [term for nest in nests for term in nest.terms()]
    tile, change = axis_tools.merge_runs(shared, terms)
    nests = [nest.map(change) for nest in nests]
    has_inner = bool(shared) and shared[-1] == live[-1]
    tiled = _blocks(tile, nests, has_inner, target)
    inner = tiled.pop() if has_inner else None
    return locality.in_place(Phase(tiled, inner, list(nests)))


def plan_store(tensor: Source, axes: Sequence[Axis], value: Term, target: Target) -> Phase:
    """A phase that fills a whole tensor."""
    units = {axis.name: 0 for axis in axes if axis.extent == 1}
    stage = Stage(tensor, tuple(axes), T.substitute(value, units, dict(axes)))
    kernel = Kernel([stage], [axis.name for axis in axes if axis.extent != 1])
    return plan(axis_tools.split_divided_axes(kernel), {tensor.key}, target)


def _blocks(
    tile: Sequence[Axis], nests: Sequence[Nest], has_inner: bool, target: Target
) -> list[Tiled]:
    """Fill a tile from the innermost axis outward."""
    weight = sum(
        access.count(nest.axes)
        * max((access.count(t.data[1]) for t in T.walk(value) if t.op == "reduce"), default=1)
        for nest in nests
        for _, value in nest.stores
    )
    budget = max(_TILE_WORK // max(weight, 1), 1)
    reads = T.reads(*(value for nest in nests for _, value in nest.stores))
    dense = [[a for a in tile if sym.coefficient(read.index[0], a.name) == 1] for read in reads]
    across = [
        axes[0]
        for read, axes in zip(reads, dense)
        if has_inner and axes and tile[-1] not in axes and tile[-1].name in read.symbols
    ]
    tiled: list[Tiled] = []
    for axis in reversed(tile):
        most, multiple = budget, 1
        if has_inner and not tiled and (across or budget >= target.lanes or [axis] in dense):
            multiple = target.lanes
            most = _TRANSPOSE_BLOCK * 2 if across else max(budget, 4 * target.lanes)
        elif axis in across:
            most = max(budget, _TRANSPOSE_BLOCK)
        block = even_block(axis.extent, most, multiple)
        whole = isinstance(axis.extent, int) and block >= axis.extent
        budget = max(budget // block, 1) if whole else 1
        tiled.append(Tiled(axis, block))
    return tiled[::-1]

"""The first step of fusion: computing a stage inside its readers, so that it needs no memory.

Stages are visited last to first. By then it is known which of the stages that stay (the hosts)
read the one at hand, and at which indices. Bodies are put together once, at the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fusewright.core import dtypes
from fusewright.core import origin as origins
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I8, U8
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.terms import term as T
from fusewright.terms.axes import count, live
from fusewright.terms.term import Source, Term
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.access import Pattern
from fusewright.transforms.fusion.verdicts import amount, unprofitable
from fusewright.transforms.passes import Refusal

# Terms. The C compiler's time grows faster than a body does.
_LARGEST_BODY = 400
# Vector instructions. About what storing a value and loading it again costs.
_CHEAP_WORK = 6
# Readers. A single value is computed anew by each of up to so many, which spares a kernel.
_MOST_READERS = 6
# Divisions in the indices of one read. Each reshape of a transpose can multiply them.
_MOST_DIVISIONS = 24
# Conditions in one read's guard. Each Pad or Concat on the way adds some, and each cuts a loop.
_MOST_CONDITIONS = 16
# Parts of a concatenation inside another. Each gets a loop, and the C compiler is slow on hundreds.
_MOST_PARTS = 16


@dataclass(eq=False)
class _Host:
    """A stage that stays, and what has been put in the place of its reads."""

    stage: Stage
    pattern: Pattern
    size: int = 0
    gathers: bool = False
    expansions: dict[Term, Term] = field(default_factory=dict)
    members: list[Stage] = field(default_factory=list)

    @property
    def is_busy(self) -> bool:
        """Whether it reads elements so often that computing them anew would slow it down."""
        return self.pattern is Pattern.WINDOW or (
            self.gathers and self.pattern is Pattern.REDUCTION
        )

    def finish(self, anonymous: Collection[Stage]) -> Stage:
        body = T.rewrite(self.stage.body, standing_for=self.expansions)
        body = T.substitute(body, {}, dict(self.stage.axes))
        own, *inlined = self.members
        origin = origins.merge([own.origin, *(x.origin for x in inlined if x not in anonymous)])
        return replace(self.stage, body=body, origin=origin)


class _Use(NamedTuple):
    host: _Host
    read: T.Read


class _Recipe(NamedTuple):
    """What computing a pointwise stage again takes: bytes read, and work for each element."""

    bytes_read: int
    work: int


class Inliner:
    """The stages in `held` must stay as they are, and the edges in `forced` are inlined anyway.

    After `run`, `kept` has the reason for each stage that could have been inlined and was not,
    and `members` the given stages that went into each one that stays.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        pinned: Collection[Hashable],
        held: Mapping[Hashable, Refusal],
        forced: Collection[tuple[Stage, Stage]] = (),
    ) -> None:
        self.stages, self.pinned, self.held, self.forced = stages, pinned, held, forced
        self.members: dict[Hashable, list[Stage]] = {}
        self.patterns = {stage.result.key: access.pattern_of(stage) for stage in stages}
        self.uses: dict[Hashable, dict[_Use, None]] = defaultdict(dict)
        self.kept: dict[Hashable, Refusal] = {}
        self.cheap: dict[Hashable, _Recipe] = {}
        # Stages that can be the epilogue of a reduction, and the reindexing on the way there.
        self.epilogues: dict[Hashable, frozenset[str]] = {}
        # Arithmetic on sizes that several nodes have in common, such as the divisor of their means.
        # A kernel that repeats it does not compute all those nodes.
        self.shared_sizes = {stage for stage in _of_sizes(stages) if len(stage.origin) > 1}
        for stage in stages:
            self._survey(stage)

    def _survey(self, stage: Stage) -> None:
        key, reads = stage.result.key, stage.reads
        if stage.reduced:
            self.epilogues[key] = frozenset()
            return
        for read in reads:
            if read.source.key in self.epilogues and access.is_one_to_one(read, stage):
                moves = self.epilogues[read.source.key] | _moves(read, stage)
                if len(moves) < 2:
                    self.epilogues.setdefault(key, moves)
        parts = [self._recipe(tensor) for tensor in {read.source for read in reads}]
        recipe = _Recipe(
            sum(part.bytes_read for part in parts),
            sum(part.work for part in parts) + access.work(stage.body),
        )
        # It must read clearly less than it would store, as a widening cast does.
        saves = recipe.bytes_read * 3 < access.size_in_bytes(stage.result) * 2
        if saves and recipe.work <= _CHEAP_WORK and not any(read.inputs for read in reads):
            self.cheap[key] = recipe

    def _recipe(self, tensor: Source) -> _Recipe:
        return self.cheap.get(tensor.key) or _Recipe(access.size_in_bytes(tensor), 0)

    def run(self) -> dict[Hashable, Stage]:
        """The stages that stay, each under the key of the stage whose place it takes."""
        hosts: dict[Hashable, _Host] = {}
        for given in reversed(self.stages):
            stage, key = given, given.result.key
            uses = list(self.uses.pop(key, ()))
            for use in [*uses] if self.forced else ():
                if any((stage, reader) in self.forced for reader in use.host.members):
                    self._inline(stage, use)
                    uses.remove(use)
            if not uses and key not in self.pinned:
                continue
            if key in self.held:
                self.kept[key] = self.held[key]
            elif stage.reduced:
                stage = self._pull(stage, uses)
            elif why := self._drawback(stage, uses):
                self.kept[key] = unprofitable(why)
            else:
                for use in uses:
                    self._inline(stage, use)
                if key not in self.pinned:
                    continue
            hosts[key] = host = _Host(stage, access.pattern_of(stage), members=[given])
            self.members[stage.result.key] = host.members
            self._note_reads(host, stage.body)
        stages = {key: host.finish(self.shared_sizes) for key, host in reversed(hosts.items())}
        return _without_copies(stages, self.members)

    def _note_reads(self, host: _Host, body: Term) -> None:
        for term in T.walk(body):
            host.size += 1
            host.gathers |= bool(term.looked_up)
            if isinstance(term, T.Read) and term not in host.expansions:
                self.uses[term.source.key][_Use(host, term)] = None

    def _inline(self, stage: Stage, use: _Use) -> None:
        host, read = use
        host.expansions[read] = T.inline(read, stage.axes, stage.body, host.stage.extents)
        host.members.append(stage)
        self._note_reads(host, host.expansions[read])

    def _drawback(self, stage: Stage, uses: list[_Use]) -> str | None:
        """Why it does not pay to compute a stage without a reduction inside all its readers."""
        key = stage.result.key
        if (most := max(map(_divisions, uses), default=0)) > _MOST_DIVISIONS:
            return f"the index arithmetic, with {most} divisions, would cost more than a copy"
        if (most := max((len(use.read.guard) for use in uses), default=0)) > _MOST_CONDITIONS:
            return f"testing {most} bounds would cost more than a copy"
        if any(use.read.guard for use in uses) and (parts := _parts(stage)) > _MOST_PARTS:
            return f"it joins {parts} parts, and its reader would have to pick among more"
        if self.patterns[key] is Pattern.REINDEXING and not any(map(_keeps_growing, uses)):
            return None
        if key in self.pinned:
            return f"its {_size(stage)} are stored anyway, and the reader would compute them again"
        if any(use.host.size > _LARGEST_BODY for use in uses):
            return f"the kernel's body would grow past {_LARGEST_BODY} operations"
        if sym.product(stage.result.shape) == 1 and len(uses) <= _MOST_READERS:
            return None
        if key in self.cheap and not any(use.host.is_busy for use in uses):
            return None
        if len(uses) > 1:
            return (
                f"it is read in {len(uses)} places, and each would compute its {_size(stage)} again"
            )
        ((host, read),) = uses
        if (repeats := _repeats(stage, host, read)) > 1:
            return f"its reader would compute each element about {repeats} times"
        if key in self.epilogues and not _can_follow(host, read):
            return f"as an epilogue of the kernel before, it needs no pass over {_size(stage)}"
        if key in self.epilogues and _quantises(stage):
            return f"a kernel has to end here, and had best store these {_size(stage)} of integers"
        return None

    def _pull(self, stage: Stage, uses: list[_Use]) -> Stage:
        """A reduction in the axes of its one reader, which can then be its epilogue."""
        if len(uses) != 1 or stage.result.key in self.pinned:
            return stage
        ((host, read),) = uses
        if host.stage.reduced or not (_is_pointwise(read, host.stage) or _picks(read, host.stage)):
            return stage
        result = Source(object(), stage.result.dtype, host.stage.result.shape)
        host.expansions[read] = T.read(result, access.own_index(host.stage))
        body = T.inline(read, stage.axes, stage.body, host.stage.extents)
        return Stage(result, host.stage.axes, body, stage.origin)


def _of_sizes(stages: Sequence[Stage]) -> Iterable[Stage]:
    """The stages that give one value, which follows from sizes and constants alone."""
    found: dict[Hashable, Stage] = {}
    for stage in (stage for stage in stages if all(n == 1 for n in stage.result.shape)):
        keys = (read.source.key for read in stage.reads)
        if all(key in found or is_constant(key) for key in keys):
            found[stage.result.key] = stage
    return found.values()


def _size(stage: Stage) -> str:
    return amount(sym.product(stage.result.shape) * stage.result.dtype.itemsize)


def _quantises(stage: Stage) -> bool:
    body = stage.body
    return isinstance(body, T.Cast) and dtypes.is_float(body.source) and body.target in (I8, U8)


def _parts(stage: Stage) -> int:
    return len({read.guard for read in stage.reads})


def _keeps_growing(use: _Use) -> bool:
    """Plain reindexing adds no operations to a body, but a chain of Pads or Concats does."""
    return bool(use.read.guard) and use.host.size > _LARGEST_BODY


def _divisions(use: _Use) -> int:
    """The calls in a read's indices that change from element to element."""
    atoms, axes = sym.atoms(*use.read.indices, *use.read.guard), use.host.stage.extents
    return sum(isinstance(atom, sym.Call) and not atom.symbols.isdisjoint(axes) for atom in atoms)


def _can_follow(host: _Host, read: T.Read) -> bool:
    """Whether an epilogue loses nothing by moving into a reader. A plain copy may become a view."""
    is_copy = host.pattern is Pattern.REINDEXING and host.size == 1 + len(host.expansions)
    if access.is_one_to_one(read, host.stage):
        return _is_plain(read) or not is_copy
    return not host.stage.reduced and _picks(read, host.stage)


def _is_plain(read: T.Read) -> bool:
    return not any(isinstance(atom, sym.Call) for atom in sym.atoms(*read.indices))


def _is_pointwise(read: T.Read, stage: Stage) -> bool:
    return _is_plain(read) and access.is_one_to_one(read, stage)


def _picks(read: T.Read, stage: Stage) -> bool:
    """Whether a stage takes one place along some axes of a tensor, and all along the others."""
    whole = [(axis.at, axis.extent) for axis in live(stage.axes)]
    places = zip(read.indices, read.source.shape)
    moving = [(i, size) for i, size in places if not sym.symbols(i).isdisjoint(stage.extents)]
    return not (read.guard or read.inputs) and moving == whole


def _moves(read: T.Read, stage: Stage) -> frozenset[str]:
    """How a read moves elements. After both kinds of move, an epilogue would scatter its stores."""
    if not access.keeps_order(read, stage):
        return frozenset({"transpose"})
    same = [s for s in read.source.shape if s != 1] == [s for s in stage.result.shape if s != 1]
    return frozenset(() if same else {"reshape"})


def _repeats(stage: Stage, host: _Host, read: T.Read) -> int:
    """How often a reader would compute each element of a stage."""
    space = host.stage.axes + host.stage.reduced
    if host.pattern is Pattern.CONTRACTION:
        return 1  # Its operands are packed, which computes each element once.
    size = max(access.elements(stage.result), 1)
    if read.guard and not host.stage.reduced:
        # Padding and concatenation compute it only where the guard holds.
        return max(count(axis for axis in space if axis.name not in read.symbols), 1)
    return round(count(space) / size)


def _without_copies(
    stages: dict[Hashable, Stage], members: dict[Hashable, list[Stage]]
) -> dict[Hashable, Stage]:
    """Where a stage only copies the reduction that was pulled to it, the reduction is stored."""
    places = {stage.result.key: key for key, stage in stages.items() if stage.result.key != key}
    for key, stage in list(stages.items()):
        body = stage.body
        if (
            isinstance(body, T.Read)
            and body.source.key in places
            and body.indices == access.own_index(stage)
        ):
            pulled = stages[places[body.source.key]]
            origin = origins.merge([pulled.origin, stage.origin])
            stages[key] = replace(stage, body=pulled.body, origin=origin)
            members[stage.result.key] += members[body.source.key]
            del stages[places[body.source.key]]
    return stages

"""The second step of fusion: putting stages into one kernel, where they meet tile by tile.

The items of a block keep an order in which they can run, so no merge can make a cycle: two
kernels merge only if one can move to the other's place.
"""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from xdsl.ir import Operation
from xdsl.traits import Pure

from fusewright.core import symbolic as sym
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.term import Axis
from fusewright.transforms.fusion import access, verdicts
from fusewright.transforms.fusion.flow import Kernel, renamed, uses
from fusewright.transforms.passes import Refusal

Item = Kernel | Operation
# How many earlier readers of a tensor a kernel is tried against. It keeps the pass linear.
_SIBLINGS_TRIED = 4


def needs_nothing(op: Operation) -> bool:
    """Whether an op is a constant, which can stand anywhere."""
    return not op.operands and not op.regions and op.has_trait(Pure)


def _extent(kernel: Kernel, name: str) -> sym.Index:
    return dict(kernel.stages[0].axes)[name]


def meeting_axes(producer: Kernel, reader: Kernel) -> dict[str, str]:
    """The reader's tile axis for each of the producer's along which it reads only its own tile."""
    stages = {stage.result.key: stage for stage in producer.stages}
    found: dict[str, set[str | None]] = {name: set() for name in producer.tile}
    for read in (read for stage in reader.stages for read in stage.reads):
        for axis, i in (
            zip(stages[read.source.key].axes, read.indices) if read.source.key in stages else ()
        ):
            found.get(axis.name, set()).add(sym.as_name(i))
    pairs = {name: next(iter(others)) for name, others in found.items() if len(others) == 1}
    matched = {
        other: name
        for name, other in pairs.items()
        if other in reader.tile and _extent(reader, other) == _extent(producer, name)
    }
    return {name: other for other, name in matched.items()}


def sibling_axes(first: Kernel, second: Kernel, key: Hashable) -> dict[str, str] | None:
    """Pairs of tile axes under which two kernels read the same parts of a tensor, and lose none."""
    if sorted(str(_extent(first, n)) for n in first.tile) != sorted(
        str(_extent(second, n)) for n in second.tile
    ):
        return None
    reads = [
        next(r for r in T.reads(*(stage.body for stage in kernel.stages)) if r.source.key is key)
        for kernel in (first, second)
    ]
    pairs: dict[str, str] = {}
    for ours, theirs in zip(*(read.indices for read in reads)):
        a, b = (
            sorted(sym.symbols(ours) & {*first.tile}),
            sorted(sym.symbols(theirs) & {*second.tile}),
        )
        if len(a) != len(b):
            return None
        pairs.update(zip(a, b))
    rest = [name for name in second.tile if name not in pairs.values()]
    pairs.update(zip([name for name in first.tile if name not in pairs], rest))
    fits = all(_extent(first, a) == _extent(second, b) for a, b in pairs.items())
    return pairs if fits and len(set(pairs.values())) == len(first.tile) else None


def merged(first: Kernel, second: Kernel, pairs: Mapping[str, str]) -> Kernel:
    """One kernel, tiled along the paired axes under the first kernel's names."""
    stages = list(first.stages)
    for stage in second.stages:
        names = {theirs: ours for ours, theirs in pairs.items()}
        taken = {*pairs, *stage.extents}
        fresh = sym.fresh_names("i", taken)
        names |= {n: next(fresh) for n in dict(stage.axes) if n in pairs and n not in names}
        stages.append(renamed(stage, names))
    return Kernel(stages, [name for name in first.tile if name in pairs])


class Grouper:
    """Takes a block's items in order. `declined` has the reason for each edge left unfused."""

    def __init__(self, judge: Callable[[Kernel], Refusal | None]) -> None:
        self.judge = judge
        self.places: dict[Item, int] = {}
        self.makers: dict[Hashable, Item] = {}
        self.readers: dict[Hashable, dict[Item, None]] = defaultdict(dict)
        self.inputs: dict[Item, list[Hashable]] = {}
        self.barriers = [-1]
        # For each place, the op that stood there before fusion.
        self.sites: list[Operation] = []
        # By the keys of the tensor and of the first stage of the kernel that reads it.
        self.declined: dict[tuple[Hashable, Hashable], Refusal] = {}

    def items(self) -> list[Item]:
        return sorted(self.places, key=self.places.__getitem__)

    def groups(self) -> dict[Operation, list[Kernel]]:
        """The kernels in order, under the op at whose place they run."""
        found: dict[Operation, list[Kernel]] = defaultdict(list)
        for item in self.items():
            if isinstance(item, Kernel):
                found[self.sites[self.places[item]]].append(item)
        return found

    def _next_place(self, site: Operation) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def add_op(self, op: Operation) -> None:
        self._enter(op, -1 if needs_nothing(op) else self._next_place(op))
        if not op.has_trait(Pure):
            # What follows may rely on the symbols that it defines, or the sizes that it checks.
            self.barriers.append(self.places[op])

    def add_stage(self, kernel: Kernel, site: Operation) -> None:
        """Add one stage of the op `site`, and merge it with its producers.

        Matrix products come first, since a mask or a bias could take tile axes that they need.
        Among equals, the latest does.
        """
        key = kernel.stages[0].result.key
        self._enter(kernel, self._next_place(site))
        producers = {self.makers[k] for k in self.inputs[kernel] if k in self.makers}
        for producer in sorted(producers, key=self._urgency, reverse=True):
            if not isinstance(producer, Kernel):
                continue
            outcome = self._merge(producer, kernel, meeting_axes(producer, kernel))
            if isinstance(outcome, Kernel):
                kernel = outcome
            else:
                self.declined.update({(made, key): outcome for made in _results(producer)})

    def _urgency(self, item: Item) -> tuple[bool, int]:
        has_product = isinstance(item, Kernel) and any(x.contraction for x in item.stages)
        return has_product, self.places[item]

    def merge_siblings(self, is_shared: Callable[[Hashable], bool]) -> None:
        """Merge kernels that read the same large tensor, so that it is fetched once."""
        for kernel in self.items():
            if not isinstance(kernel, Kernel) or kernel not in self.places:
                continue
            sources = [tensor for tensor in kernel.sources().values() if is_shared(tensor.key)]
            if not sources:
                continue
            key = max(sources, key=access.size_in_bytes).key
            earlier = [r for r in self.readers[key] if self.places[r] < self.places[kernel]]
            for other in earlier[-_SIBLINGS_TRIED:]:
                related = any(self.makers.get(k) is other for k in self.inputs[kernel])
                if isinstance(other, Kernel) and not related and _alike(other, kernel):
                    pairs = sibling_axes(other, kernel, key)
                    if pairs is not None and isinstance(self._merge(other, kernel, pairs), Kernel):
                        break

    def _merge(self, first: Kernel, second: Kernel, pairs: Mapping[str, str]) -> Kernel | Refusal:
        place = self._common_place(first, second)
        if place is None:
            return verdicts.WORK_BETWEEN
        kernel = merged(first, second, pairs)
        if refusal := self.judge(kernel):
            return refusal
        self._leave(first)
        self._leave(second)
        self._enter(kernel, place)
        return kernel

    def _common_place(self, first: Kernel, second: Kernel) -> int | None:
        early, late = self.places[first], self.places[second]
        if early > late:
            return None
        others = (self.makers[key] for key in self.inputs[second] if key in self.makers)
        barrier = self.barriers[bisect(self.barriers, late) - 1]
        if early > barrier and all(self.places[m] <= early for m in others):
            return early
        readers = (reader for key in _results(first) for reader in self.readers[key])
        return late if all(self.places[reader] >= late for reader in readers) else None

    def _enter(self, item: Item, place: int) -> None:
        self.places[item] = place
        self.inputs[item] = list(item.sources() if isinstance(item, Kernel) else uses(item))
        self.makers.update(dict.fromkeys(_results(item), item))
        for key in self.inputs[item]:
            self.readers[key][item] = None

    def _leave(self, item: Item) -> None:
        del self.places[item]
        for key in self.inputs.pop(item):
            del self.readers[key][item]


def _results(item: Item) -> Iterable[Hashable]:
    return [s.result.key for s in item.stages] if isinstance(item, Kernel) else item.results


def _alike(first: Kernel, second: Kernel) -> bool:
    """Whether both kernels have matrix products or neither has, and none is a convolution."""

    def kinds(kernel: Kernel) -> set[bool]:
        return {x.contraction.is_windowed for x in kernel.stages if x.contraction}

    return kinds(first) == kinds(second) and True not in kinds(first)


def whole_tile(axes: Iterable[Axis]) -> list[str]:
    return [axis.name for axis in live(axes)]

"""Lowering a model level by level, and noting at each what became of its nodes."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fusewright import compiler, pipeline
from fusewright.core import symbolic as sym
from fusewright.core.debug import Debug
from fusewright.core.errors import OptionError
from fusewright.core.origin import Node, Origin, one_line
from fusewright.core.progress import Progress
from fusewright.core.report import Match, Report
from fusewright.dialects import fusion, program
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.values import ConstantOp
from fusewright.explaining import traffic
from fusewright.explaining.explanation import (
    Explanation,
    KernelEntry,
    MatchEntry,
    NodeEntry,
    PassEntry,
    UnfusedEdge,
)
from fusewright.explaining.sources import Sources
from fusewright.formats import fusion_result
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import levels, planning
from fusewright.pass_manager.reporting import report_of
from fusewright.transforms.calls.inline import inline_kernels
from fusewright.transforms.fusion.fuse import Fuse

_COPY = "an output needs memory of its own, so this one is copied"


@dataclass(eq=False)
class _Unit:
    """Something at the fusion level that may become a kernel."""

    origin: Origin
    bytes: int
    # The ops whose results it reads, with the bytes of each.
    reads: dict[Operation, int] = field(default_factory=dict)
    op: Operation | None = None
    text: str = ""

    @property
    def is_fusible(self) -> bool:
        return isinstance(self.op, fusion.KernelOp)


@dataclass(frozen=True)
class Analysis:
    explanation: Explanation
    # The loop level, and each kernel's text at the fusion level if it was asked for.
    module: ModuleOp
    fusion_texts: list[str]


def _makers(value: SSAValue) -> Iterator[Operation]:
    """The ops that wrote a tensor's memory, found through views of it."""
    waiting = [value]
    while waiting:
        owner = waiting.pop().owner
        if isinstance(owner, Operation) and _is_view(owner):
            waiting += owner.operands
        elif isinstance(owner, Operation):
            yield owner


def _is_view(op: Operation) -> bool:
    return op.dialect_name() == "fusion" and bool(op.results) and not op.regions


def _tensor_ops(module: ModuleOp) -> Iterator[Operation]:
    """The ops of the fusion level, without those inside kernels."""
    waiting = [*reversed(program.main_function(module).body.block.ops)]
    while waiting:
        yield (op := waiting.pop())
        if not isinstance(op, fusion.KernelOp):
            waiting += reversed([i for r in op.regions for block in r.blocks for i in block.ops])


def _units(module: ModuleOp, with_text: bool) -> list[_Unit]:
    units = []
    for op in _tensor_ops(module):
        is_kernel = isinstance(op, fusion.KernelOp)
        if is_kernel or (op.results and not _is_view(op) and not isinstance(op, ConstantOp)):
            reads = traffic.reads_of(op)
            unit = _Unit(
                fusion.nodes_of(op),
                sum(reads.values()) + sum(map(traffic.size_of, op.results)),
                op=op,
                text=program.to_text(op) if with_text and (is_kernel or not op.regions) else "",
            )
            for value, amount in reads.items():
                for maker in _makers(value):
                    unit.reads[maker] = unit.reads.get(maker, 0) + amount
            units.append(unit)
    # Only those outputs that lowering has to copy find a kernel with their origin left over.
    for value in program.returned(program.main_function(module)):
        origin = origin_of(value.owner) if isinstance(value.owner, Operation) else ()
        size = traffic.size_of(value)
        units.append(_Unit(origin, 2 * size, dict.fromkeys(_makers(value), size)))
    return units


def _paired(units: Sequence[_Unit], report: Report) -> list[_Unit]:
    """The unit that each kernel of the loop level came from."""
    queues: dict[Origin, deque[_Unit]] = defaultdict(deque)
    for unit in units:
        queues[unit.origin].append(unit)
    return [
        queues[group.nodes].popleft() if queues[group.nodes] else _Unit(group.nodes, 0)
        for group in report.groups
    ]


def analyse(
    source: Path, options: Options, progress: Progress, with_text: bool = False
) -> Analysis:
    progress.show("reading", 0)
    module = reading.read(source, options.shapes, usage=options.usage)
    inline_kernels(module)
    level = levels.level_of(module)
    if levels.between("fusion", level):
        raise OptionError(
            f"{source} is at the {level} level, which is past fusion; explain the model that it "
            "was made from, or its IR at the graph or fusion level"
        )
    sources = Sources(reading.outline_of(source), module)
    before = traffic.node_by_node(module) if level == "graph" else None
    signature = program.signature_of(program.main_function(module))

    options = replace(options, tune=False)  # Schedules do not change what is fused.
    if options.debug:  # The passes below run in two parts, which would give two reports.
        compiler.lower(source, options, "loop", progress)
        options = replace(options, debug=Debug())
    resumed = planning.resumed(module, options)
    compiler.lower(module, options, "fusion", progress)
    units = _units(module, with_text)
    views = {node for op in _tensor_ops(module) if _is_view(op) for node in origin_of(op)}
    controls = {n for op in _tensor_ops(module) if op.regions for n in origin_of(op)}
    compiler.lower(module, resumed, "loop", progress)

    report = report_of(module)
    paired = _paired(units, report)
    ids = {node: number for number, node in enumerate(sources.nodes)}
    kernels = [
        KernelEntry(number, [ids[node] for node in unit.origin], unit.bytes)
        for number, unit in enumerate(paired)
    ]
    fates = _Fates(sources, views, controls | sources.outline.containers)
    nodes = [
        NodeEntry(
            number,
            sources.names[node],
            one_line(node.op_type),
            [ids[feeder] for feeder in sources.feeders.get(node, ())],
            *fates.of(node),
        )
        for node, number in ids.items()
    ]
    for kernel in kernels:
        for node in map(nodes.__getitem__, kernel.nodes):
            node.fate, node.detail = "kernel", ""
            node.kernels.append(kernel.id)
    passes = _passes(report, ids, kernels, nodes)
    explanation = Explanation(
        model=one_line(str(source)),
        target=program.target_of(module).name,
        assumed_size=sym.Guess.SIZE.value if signature.given or signature.found else None,
        bytes_before=before,
        bytes_after=sum(kernel.bytes for kernel in kernels),
        nodes=nodes,
        kernels=kernels,
        passes=passes,
        unfused=[*_unfused(paired, kernels, nodes, passes, options)],
    )
    return Analysis(explanation, module, [unit.text for unit in paired])


class _Fates:
    """Why a node that is in no kernel needs none."""

    def __init__(self, sources: Sources, views: set[Node], controls: set[Node]) -> None:
        self.sources, self.views, self.controls = sources, views, controls
        self.dead = sources.dead()
        self.of_elements = sources.dependent(on_elements=True)
        self.of_shapes = sources.dependent(on_elements=False)

    def of(self, node: Node) -> tuple[str, str]:
        if node in self.dead:
            return "dead", "no output depends on it"
        if node in self.views:
            return "view", "its result is the memory of its operands, with no copy"
        if node in self.controls:
            return "control", "it runs other nodes, which have the kernels"
        if node not in self.sources.outer:
            return "folded", "it leaves nothing to run"
        if node not in self.of_shapes:
            return "folded", "it is a constant, computed at compile time"
        if node not in self.of_elements:
            return "folded", "it is arithmetic on shapes"
        if node not in self.sources.computing:
            return "view", "its result is its operand"
        return "folded", "a rewrite removed it, or only its shape is used"


def _passes(
    report: Report,
    ids: Mapping[Node, int],
    kernels: Sequence[KernelEntry],
    nodes: Sequence[NodeEntry],
) -> list[PassEntry]:
    def entry(match: Match) -> MatchEntry:
        own = [ids[node] for node in match.nodes]
        candidates = [kernels[number] for number in nodes[own[0]].kernels] if own else []
        return MatchEntry(own, match.reason, match.choice, _kernel_with(set(own), candidates))

    steps = pipeline.by_name()
    return [
        PassEntry(
            name,
            fusion_result.UB if name == Fuse.name else fusion_result.GRAPH,
            record.matched,
            record.applied,
            [*map(entry, record.matches)],
            getattr(steps.get(name), "takes", None),
        )
        for name, record in report.passes.items()
    ]


def _kernel_with(nodes: set[int], kernels: Sequence[KernelEntry]) -> int | None:
    """The kernel of just these nodes, or else the one that has them all. None if several do."""
    holding = [kernel for kernel in kernels if nodes.issubset(kernel.nodes)]
    found = [kernel for kernel in holding if nodes.issuperset(kernel.nodes)] or holding
    return found[0].id if len(found) == 1 else None


def _unfused(
    units: Sequence[_Unit],
    kernels: Sequence[KernelEntry],
    nodes: Sequence[NodeEntry],
    passes: Sequence[PassEntry],
    options: Options,
) -> Iterator[UnfusedEdge]:
    """One edge for each pair of kernels of which one reads what the other stored."""
    reasons: dict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for match in (m for entry in passes if entry.name == Fuse.name for m in entry.matches):
        if match.reason and match.nodes:
            for a, b in permutations((match.nodes[0], match.nodes[-1])):
                for pair in product(nodes[a].kernels, nodes[b].kernels):
                    reasons[pair].update(dict.fromkeys(match.reason.split("; ")))
    numbers = {unit.op: number for number, unit in enumerate(units) if unit.op}
    for reader, unit in enumerate(units):
        for maker, amount in unit.reads.items():
            if (producer := numbers.get(maker)) is None:
                continue
            ends = _crossing(kernels[producer], kernels[reader], nodes)
            apart = [n for n, k in zip(ends, (producer, reader)) if not units[k].is_fusible]
            if unit.op is None:
                reason = _COPY
            elif apart:
                kind = "it" if apart[0] is None else nodes[apart[0]].op_type
                reason = f"{kind} works on whole tensors, in a kernel of its own"
            elif Fuse in pipeline.disabled_passes(options.disable):
                reason = "fuse is disabled"
            else:
                reason = "; ".join(reasons[producer, reader])
            through = "the tensor is stored for other readers, and this one takes a view of it"
            yield UnfusedEdge(producer, reader, *ends, amount, reason or through)


def _crossing(
    producer: KernelEntry, reader: KernelEntry, nodes: Sequence[NodeEntry]
) -> tuple[int | None, int | None]:
    """The nodes at the two ends of an edge between kernels. Nodes in no kernel may lie between."""
    made = set(producer.nodes) - set(reader.nodes)
    waiting, seen = deque((n, n) for n in reader.nodes), set(reader.nodes)
    while waiting:
        node, end = waiting.popleft()
        for feeder in nodes[node].inputs:
            if feeder in made:
                return feeder, end
            if feeder not in seen and not nodes[feeder].kernels:
                seen.add(feeder)
                waiting.append((feeder, end))
    shared = [node for node in reader.nodes if node in producer.nodes]
    return max(shared or producer.nodes, default=None), min(reader.nodes, default=None)

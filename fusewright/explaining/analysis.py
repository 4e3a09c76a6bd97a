"""Lowering a model level by level, and noting at each what became of its nodes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from fusewright import compiler, pipeline
from fusewright.core.cases import FIRST_CASE, Case
from fusewright.core.debug import Debug
from fusewright.core.errors import OptionError
from fusewright.core.origin import Node
from fusewright.core.progress import Progress
from fusewright.core.report import Match, PassRecord, Report
from fusewright.core.text import one_line
from fusewright.dialects import program
from fusewright.dialects.base import origin_of
from fusewright.explaining import code, units
from fusewright.explaining.crossings import Crossing, Crossings
from fusewright.explaining.explanation import (
    Explanation,
    KernelEntry,
    MatchEntry,
    NodeEntry,
    PassEntry,
)
from fusewright.explaining.fates import Fates
from fusewright.explaining.sources import Sources
from fusewright.explaining.traffic import Traffic
from fusewright.formats import fusion_result
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import levels, planning
from fusewright.pass_manager.reporting import report_of
from fusewright.transforms.calls.inline import inline_kernels
from fusewright.transforms.fusion import verdicts
from fusewright.transforms.fusion.fuse import Fuse


@dataclass(frozen=True)
class Analysis:
    """An explanation, with the compiler's own objects that the page and the what-ifs need."""

    explanation: Explanation
    options: Options
    # The source nodes by their ids, those that are views, and the edges as `fuse` knows them.
    nodes: Sequence[Node]
    views: Collection[Node]
    crossings: Sequence[Crossing]
    # The loop level, its C, and each kernel's text by level if that was asked for.
    module: ModuleOp
    c: code.C | None
    texts: Mapping[str, Sequence[str]]


def _read(source: reading.ModelSource, options: Options, case: Case) -> ModuleOp:
    module = reading.read(source, options.shapes, case, options.usage)
    inline_kernels(module)
    if levels.between("fusion", level := levels.level_of(module)):
        raise OptionError(
            f"{source!s} is at the {level} level, which is past fusion; explain the model that it "
            "was made from, or its IR at the graph or fusion level"
        )
    return module


def _advance(module: ModuleOp, options: Options, level: str, progress: Progress) -> Options:
    """Lower a module to the end of a level, and give the options that take it further."""
    resumed = planning.resumed(module, options, level)
    compiler.lower(module, options, level, progress)
    return resumed


def analyse(
    source: reading.ModelSource,
    options: Options,
    progress: Progress,
    with_text: bool = False,
    fed: Mapping[str, Sequence[int]] | None = None,
    case: Case = FIRST_CASE,
) -> Analysis:
    """Compile a model as far as its C text, and explain what became of each node.

    `with_text` keeps each kernel's IR at each level. `fed` has the shapes of the inputs for which
    bytes are counted, and `case` says which variant of the model is meant.
    """
    progress.show("reading", 0)
    module = _read(source, options, case)
    sources, traffic = Sources(reading.outline_of(source), module), Traffic.of(module, fed or {})
    before = traffic.node_by_node(module) if levels.level_of(module) == "graph" else None
    signature = program.signature_of(program.main_function(module))
    is_open = bool(signature.found or {*signature.given} - {*traffic.sizes})

    options = replace(options, tune=False)  # Schedules do not change what is fused.
    if options.debug:  # The passes below run in parts, which would give a report each.
        compiler.lower(source, options, "loop", progress, case)
        options = replace(options, debug=Debug())
    rest = _advance(module, options, "fusion", progress)
    found = units.units_of(module, traffic, with_text)
    ops = [*units.tensor_ops(module)]
    views = {node for op in ops if units.is_view(op) for node in origin_of(op)}
    controls = {node for op in ops if op.regions for node in origin_of(op)}
    if with_text:
        rest = _advance(module, rest, "tile", progress)
        tiled = code.tile_texts(module)
    compiler.lower(module, rest, "loop", progress)

    report = report_of(module)
    paired = units.paired(found, module, traffic)
    texts: dict[str, Sequence[str]] = {}
    if with_text:
        texts["fusion"] = [unit.text for unit in paired]
        texts["tile"] = [tiled[x.origin].popleft() if tiled[x.origin] else "" for x in paired]
        texts["loop"] = code.loop_texts(module)
    c = code.c_of(module) if options.backend == "c" else None
    ids = {node: number for number, node in enumerate(sources.nodes)}
    kernels = [
        KernelEntry(
            number,
            [ids[node] for node in unit.origin],
            unit.bytes,
            functions=c.kernels[number].called if c else None,
            operations=None if is_open else unit.operations,
        )
        for number, unit in enumerate(paired)
    ]
    fused = report.passes.get(Fuse.name, PassRecord()).matches
    fates = Fates(sources, views, controls | sources.outline.containers)
    nodes = _nodes(sources, ids, fates, kernels, fused)
    is_off = Fuse in pipeline.disabled_passes(options.disable)
    declined = None if is_off else [match for match in fused if match.reason]
    crossings = [*Crossings(sources, paired, traffic, declined)]
    explanation = Explanation(
        model=one_line(str(source)) if isinstance(source, str | Path) else "the model",
        target=program.target_of(module).name,
        assumed_size=traffic.open_size if is_open else None,
        bytes_before=before,
        bytes_after=sum(kernel.bytes for kernel in kernels),
        nodes=nodes,
        kernels=kernels,
        passes=_passes(report, ids, kernels, nodes),
        unfused=[crossing.edge for crossing in crossings],
    )
    return Analysis(explanation, options, sources.nodes, views, crossings, module, c, texts)


def _nodes(
    sources: Sources,
    ids: Mapping[Node, int],
    fates: Fates,
    kernels: Sequence[KernelEntry],
    fused: Sequence[Match],
) -> list[NodeEntry]:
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
    again = {ids[x] for m in fused if m.choice == verdicts.RECOMPUTED.reason for x in m.nodes[:-1]}
    for node in nodes:
        node.recomputed = node.id in again and len(node.kernels) > 1
    return nodes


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

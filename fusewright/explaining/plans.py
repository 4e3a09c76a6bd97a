"""Switch files and group listings, as the options of a compile."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from fusewright import pipeline
from fusewright.core import text as texts
from fusewright.core.errors import OptionError, nearest, warn
from fusewright.explaining.sources import Sources
from fusewright.formats import group_listing, switches
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.transforms.fusion.fuse import Fuse


def switched_off(path: Path) -> list[str]:
    """List the passes that a switch file turns off.

    In GraphFusion, ALL stands for the passes with a report name, and in UBFusion for `fuse`.
    """
    steps = [step for step in pipeline.all_passes() if step.optional]
    names = {name: step.name for step in steps for name in (step.name, step.report_name) if name}
    sections = {
        switches.GRAPH: [step.name for step in steps if step.report_name],
        switches.UB: [Fuse.name],
    }
    found = switches.parse(texts.read(path), str(path))
    off, unknown = switches.resolve(found, names, sections)
    if unknown:
        warn(f"{path} names passes that fusewright lacks: {', '.join(map(repr, unknown))}")
    return off


def with_groups(options: Options, path: Path, source: reading.ModelSource) -> Options:
    """Check a group listing against a model's nodes, and put it in the options."""
    if Fuse in pipeline.disabled_passes(options.disable):
        raise OptionError("--groups needs the pass fuse, which is disabled; leave one of them out")
    listing = group_listing.parse(texts.read(path), str(path))
    sources = Sources(reading.outline_of(source), reading.read(source, options.shapes))
    nodes = {name: node for node, name in sources.names.items()}
    homes: dict[str, int] = {}
    for number, group in enumerate(listing, 1):
        where = f"{path}, group {number}"
        for op_type, name in group:
            if name not in nodes:
                near = nearest(name, nodes)
                hint = f"the nearest are {near}" if near else "it has none"
                raise OptionError(f"{where}: the model has no node {name!r}; {hint}")
            if op_type != nodes[name].op_type:
                raise OptionError(
                    f"{where}: {name!r} is a {nodes[name].op_type} in the model, not a {op_type}"
                )
            if name in homes:
                raise OptionError(f"{where}: {name!r} is in group {homes[name]} too; list it once")
            homes[name] = number
    if missing := [name for name in nodes if name not in homes]:
        warn(f"{path} lacks {len(missing)} node(s), such as {missing[0]!r}; each stands alone")
    groups = tuple(tuple(nodes[member.name].place for member in group) for group in listing)
    return replace(options, groups=groups)

"""Reading a `Report` out of IR."""

from __future__ import annotations

from collections import defaultdict

from xdsl.dialects.builtin import ModuleOp

from fusewright import pipeline
from fusewright.core.origin import Origin
from fusewright.core.report import Group, Match, PassRecord, Report
from fusewright.dialects import loop, program
from fusewright.dialects.base import origin_of, outline
from fusewright.dialects.graph.values import RemarkOp
from fusewright.transforms.calls.inline import remarks


def _match(op: RemarkOp, origin: Origin) -> Match:
    words = op.reason.data if op.reason else ""
    if op.outcome.data == "declined":
        return Match(origin, reason=words)
    return Match(origin, choice=words or None)


def report_of(module: ModuleOp) -> Report:
    """The kernels are those of the loop level. Every pass with a report name has a record."""
    matches: dict[str, list[Match]] = defaultdict(list)
    matches.update({step.report_name: [] for step in pipeline.all_passes() if step.report_name})
    for op, origin in remarks(module):
        matches[op.by.data].append(_match(op, origin))
    ops = (op for function in program.entries(module) for op in outline(function))
    groups = [Group(origin_of(op)) for op in ops if isinstance(op, loop.KernelOp | loop.CallOp)]
    return Report(
        tuple(groups), {name: PassRecord(tuple(found)) for name, found in matches.items()}
    )

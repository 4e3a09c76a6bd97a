"""Reading a `Report` out of IR."""

from __future__ import annotations

from collections import defaultdict

from xdsl.dialects.builtin import ModuleOp

from fusewright import pipeline
from fusewright.core.report import Group, Match, PassRecord, Report
from fusewright.dialects import loop
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.values import RemarkOp


def _match(op: RemarkOp) -> Match:
    words = op.reason.data if op.reason else ""
    if op.outcome.data == "declined":
        return Match(origin_of(op), reason=words)
    return Match(origin_of(op), choice=words or None)


def report_of(module: ModuleOp) -> Report:
    """The kernels are those of the loop level. Every pass with a report name has a record."""
    matches: dict[str, list[Match]] = defaultdict(list)
    matches.update({step.report_name: [] for step in pipeline.all_passes() if step.report_name})
    groups = []
    for op in module.walk():
        if isinstance(op, loop.KernelOp):
            groups.append(Group(origin_of(op)))
        elif isinstance(op, RemarkOp):
            matches[op.by.data].append(_match(op))
    return Report(
        tuple(groups), {name: PassRecord(tuple(found)) for name, found in matches.items()}
    )

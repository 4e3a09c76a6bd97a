"""Reading a `Report` out of IR."""

from __future__ import annotations

from collections import defaultdict

from xdsl.dialects.builtin import ModuleOp

from fusewright import pipeline
from fusewright.core.report import Group, Match, PassRecord, Report
from fusewright.dialects import loop
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.values import RemarkOp


def report_of(module: ModuleOp) -> Report:
    """The kernels are those of the loop level. Every pass with a report name has a record."""
    matches: dict[str, list[Match]] = defaultdict(list)
    matches.update({step.report_name: [] for step in pipeline.all_passes() if step.report_name})
    groups = []
    for op in module.walk():
        if isinstance(op, loop.KernelOp):
            groups.append(Group(origin_of(op)))
        elif isinstance(op, RemarkOp):
            reason = op.reason.data if op.reason else ""
            declined = op.outcome.data == "declined"
            matches[op.by.data].append(Match(origin_of(op), reason if declined else None))
    return Report(
        tuple(groups), {name: PassRecord(tuple(found)) for name, found in matches.items()}
    )

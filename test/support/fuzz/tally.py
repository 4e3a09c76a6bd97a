"""Counting the passes that fire, and the register tiles that they make."""

from collections import Counter

from fusewright import pipeline
from fusewright.core import dtypes
from fusewright.dialects import loop, program, quick, tile
from fusewright.dialects.base import outline
from fusewright.dialects.scalar import dtype_of
from fusewright.pass_manager.reporting import report_of
from fusewright.transforms.blocking import point_type
from fusewright.transforms.rules import RulePass

# Beside rules and the loop level, the optional passes that leave no remarks.
_SILENT = {"remove-dead-code", "fold-constants", "merge-duplicates", "settle-sizes", "divide-late"}
_SILENT |= {"make-views", "outline-kernels", "split-axes", "merge-axes"}


class Watcher:
    """It counts the passes that leave no remarks, where they change the IR."""

    def __init__(self, module, fired):
        self.module, self.fired, self.state = module, fired, None

    def apply(self, step, context):
        is_silent = step.name in _SILENT or (step.takes == "loop" and step.optional)
        is_silent |= isinstance(step, RulePass) and not step.report_name
        before = is_silent and (self.state or _state_of(self.module))
        if step.name == "expand-winograd":
            kinds = _point_types(self.module)
            self.fired.update(f"winograd in {dtypes.NAME[kind]}" for kind in kinds)
        step.apply(context, self.module)
        # No random schedule follows a watched pass, so this holds until the next one.
        self.state = is_silent and _state_of(self.module)
        if self.state != before:
            self.fired[step.name] += 1


def _state_of(module):
    holders = (op for function in program.functions(module) for op in loop.with_regions(function))
    return [quick.snapshot(op) for op in holders]


def _point_types(module):
    stages = (op for op in outline(module) if isinstance(op, tile.StageOp) and op.winograd)
    return [point_type(x.contraction(), x.winograd.number, program.target_of(x)) for x in stages]


def of_module(module):
    known, fired = pipeline.by_name(), Counter()
    for name, record in report_of(module).passes.items():
        fired[known[name].name if name in known else name] += record.applied
    ops = (op for function in program.functions(module) for op in loop.with_regions(function))
    tiles = (x for op in ops for x in op.regions[0].ops if isinstance(x, loop.RegisterTileOp))
    fired.update({_kind_of(op) for op in tiles})
    return fired


def _kind_of(op):
    a, b = (dtypes.NAME[dtype_of(x.type)] for x in op.operands[:2])
    if isinstance(op, loop.PackedContractOp):
        b = f"{op.format.bits} bits"
    return f"tiles of {a} x {b}" + ", paired" * ("paired" in op.properties)


def table(by_target):
    """A row for each optional pass, even if it never fired, and a column for each target."""
    optional = [step.name for step in pipeline.built_in() if step.optional]
    names = dict.fromkeys([*optional, *sorted(set().union(*by_target.values()))])
    columns = sorted(by_target)
    rows = [["", *columns], *([name, *(by_target[x][name] for x in columns)] for name in names)]
    return "\n".join(f"{name:32}" + "".join(f"{x:>11}" for x in rest) for name, *rest in rows)

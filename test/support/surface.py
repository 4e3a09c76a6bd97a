"""The public surface, a fact a line. From `test`, `python -m support.surface` lists new facts.

It adds them to the pinned file, and never takes a line out of that.
"""

import argparse
import dataclasses
import inspect
import re
from enum import Enum
from pathlib import Path

from xdsl.ir import Operation

import fusewright
from fusewright import ir, onnx_backend, pipeline, plugin, session
from fusewright.cli import main, opt, opt_tool
from fusewright.core import origin, report
from fusewright.core.metadata import ModelMetadata
from fusewright.core.target import Target
from fusewright.dialects import DIALECTS
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.builder import Builder
from fusewright.extending import sources
from fusewright.extending.loops import Scratch
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.runtime.inputs import TensorInfo
from fusewright.runtime.stream import Stream
from fusewright.terms.term import Axis, Source
from fusewright.transforms import rules
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.fusion.partition import Partition

PINNED = Path(__file__).parents[1] / "compatibility" / "surface.txt"

_ARITHMETIC = "__add__ __sub__ __mul__ __truediv__ __lt__ __le__ __gt__ __ge__ to"
# Exported classes that also serve the compiler, and the members of each that are public.
_IN_PART = {
    fusewright.Model: "run save stream",
    plugin.FunctionPass: "run remark",
    plugin.RulePass: "analyse",
    plugin.IndexedOp: "infer element",
    plugin.SequentialOp: "infer",
    plugin.TensorType: "of dtype shape",
    plugin.Loops: "parallel serial store when scratch variable extent index product",
    plugin.MultipleResultsOp: "infer",
    plugin.Op: "make set",
    plugin.Pattern: "remark target",
    plugin.PatternPass: "patterns",
    ir.tile.AnyStage: "of writes writes_at",
    ir.tile.Axis: "name extent at",
    ir.loop.ContractOp: "is_plain use_native",
    **dict.fromkeys(
        (ir.tile.LocalOp, ir.tile.PhaseOp, ir.tile.ProductOp, ir.tile.StageOp, ir.tile.TensorOp),
        "of",
    ),
    plugin.Term: f"dtype equals {_ARITHMETIC}",
    plugin.Tensor: "dtype shape rank size array maximum minimum where reshape transpose narrow "
    f"builder along gather reduce mean __matmul__ {_ARITHMETIC}",
    **dict.fromkeys(
        (plugin.FloatAttr, plugin.IndexAttr, plugin.IndicesAttr, plugin.TextAttr), "data"
    ),
}
# Values that a program is handed. Their classes have no public names.
_HANDED = {
    "port": (TensorInfo, "name dtype shape"),
    "stream": (Stream, "run reset inputs outputs"),
    "report": (report.Report, "kernel_count groups passes"),
    "group": (report.Group, "nodes"),
    "node": (origin.Node, "op_type name"),
    "pass record": (report.PassRecord, "matched applied matches"),
    "match": (report.Match, "nodes reason choice"),
    "session port": (session.NodeArg, "name type shape"),
    "model metadata": (
        ModelMetadata,
        "producer_name graph_name graph_description domain description version custom_metadata_map",
    ),
    "prepared model": (onnx_backend.PreparedModel, "run"),
    "pattern": (rules.Match, "named used_once"),
    "builder": (Builder, "constant insert tensor"),
    "scratch": (Scratch, "__getitem__"),
    "partition": (Partition, "readers leaves pattern group_of obstacle drawback merge"),
    "onnx node": (OnnxNode, "__getitem__ optional all attr opset b"),
    "stage": (Stage, "origin result axes reduced"),
    "stage result": (Source, "dtype shape"),
    "axis": (Axis, "name extent"),
    "kernel": (Kernel, "stages tile"),
    "target": (Target, "name vector_bytes registers l1 l2"),
}
_BACKEND = ("is_compatible", "prepare", "run_model", "run_node", "supports_device")


def _parameters(name, function):
    """A parameter has its place if it may be given by place, and its default if it has one."""
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(listed):
        bare = parameter.replace(annotation=parameter.empty)
        by_place = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        text = re.sub(r"<object object at \w+>", "...", str(bare))
        yield f"{name}({f'{place}: ' if by_place else ''}{text})"


def _members(name, kind, members):
    fields = {field for base in kind.__mro__ for field in getattr(base, "__annotations__", ())}
    for member in members:
        if hasattr(kind, member) or member in fields:
            yield f"{name}.{member}"
        if member[0] != "_" and inspect.isfunction(found := getattr(kind, member, None)):
            yield from _parameters(f"{name}.{member}", found)


def _exported(name, value):
    yield name
    if not inspect.isclass(value):
        is_ours = callable(value) and not value.__module__.startswith("xdsl")
        yield from _parameters(name, value) if is_ours else ()
    elif value in _IN_PART:
        yield from _members(name, value, _IN_PART[value].split())
    elif issubclass(value, Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in value)
    elif not issubclass(value, Exception | Operation):
        own = {*vars(value), *value.__annotations__}
        yield from _parameters(name, value)
        yield from _members(name, value, (member for member in own if member[0] != "_"))


def _python():
    modules = {fusewright: fusewright.__all__, plugin: plugin.__all__, onnx_backend: _BACKEND}
    modules |= {module: module.__all__ for module in (ir, ir.fusion, ir.tile, ir.loop)}
    for module, names in modules.items():
        for name in names:
            yield from _exported(f"{module.__name__}.{name}", getattr(module, name))
    for name, (kind, members) in _HANDED.items():
        yield from _members(f"<{name}>", kind, members.split())


def _arguments(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for name, inner in action.choices.items():
                yield from _arguments(f"{command} {name}", inner)
            continue
        for flag in action.option_strings or [f"<{action.dest}>"]:
            yield f"{command} {flag}"
            yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def _commands():
    yield from _arguments("fusewright", main.build_parser())
    # Of xDSL's many flags, those that our own help lists. A few never reach xDSL's parser.
    opt_tool.OptMain(args=[]).register_all_arguments(parser := argparse.ArgumentParser())
    taken = {flag for action in parser._actions for flag in action.option_strings}
    taken.update(re.findall(r'"(--[\w-]+)"', inspect.getsource(opt)))
    listed = re.findall(r"^  (-[\w-]+)", opt._HELP, re.MULTILINE)
    yield from (f"fusewright-opt {flag}" for flag in (*listed, "--pipeline") if flag in taken)


def _passes():
    yield from (f"{level}-pipeline" for level in pipeline.LEVELS)
    yield from pipeline.LONG_CONVERSIONS
    for name, step in pipeline.by_name().items():
        yield name
        if name == step.name:
            yield from (f"{name}{{{option.name}}}" for option in dataclasses.fields(step))


def _environment():
    yield f"entry points {sources.GROUP}"
    for file in Path(fusewright.__file__).parent.rglob("*.py"):
        yield from re.findall(r'environ\.get\("(\w+)"', file.read_text(encoding="utf-8"))


def _ir():
    for dialect in (DIALECTS[name]() for name in (*pipeline.LEVELS, "scalar")):
        yield from (f"#{attribute.name}" for attribute in dialect.attributes)
        for op in dialect.operations:
            yield op.name
            yield from (f"{op.name} {name}" for name in op.get_irdl_definition().properties)


def facts():
    kinds = {"python": _python, "command": _commands, "pass": _passes}
    kinds |= {"environment": _environment, "ir": _ir}
    return {f"{kind} {fact}" for kind, find in kinds.items() for fact in find()}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    new = facts() - pinned()
    print(*sorted(new), sep="\n")
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned() | new)), encoding="utf-8")

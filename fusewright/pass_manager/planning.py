"""From options to the pipeline's text, and from text to passes. Both tools run what this gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from fusewright import pipeline
from fusewright.core import extensions
from fusewright.core.errors import OptionError, nearest
from fusewright.core.extensions import Insertion
from fusewright.dialects import program
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.lowering.graph_to_fusion.convert import ConvertGraphToFusion
from fusewright.lowering.to_loops import ConvertFusionToLoops
from fusewright.options import Options
from fusewright.pass_manager import syntax
from fusewright.pass_manager.syntax import Call, Span
from fusewright.transforms.fusion.fuse import Fuse, all_policies
from fusewright.transforms.fusion.halves import StoreHalves
from fusewright.transforms.fusion.listed import CheckGroups, FuseAsListed

_LEVELS = list(pipeline.LEVELS)
# The level that each of these takes IR to, from the one before it.
_CONVERSIONS = {ConvertGraphToFusion.name: "fusion", ConvertFusionToLoops.name: "loop"}
# The named pipelines, and the levels whose passes they are.
_NAMED = {f"{level}-pipeline": [level] for level in _LEVELS} | {"compile": _LEVELS}


class _Step(NamedTuple):
    name: str
    # Empty for a pass that is left out. It keeps its place for those that are inserted beside it.
    text: str
    level: str
    # The named pipelines that it is part of, and the pass that it was inserted after.
    within: frozenset[str] = frozenset()
    place: Span | None = None


def _joined(steps: Iterable[_Step]) -> str:
    return ",".join(step.text for step in steps if step.text)


class _Planner:
    """Writes out named pipelines and report names, under some options and the plug-ins."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.known = pipeline.by_name()
        self.disabled = {step.name for step in pipeline.disabled_passes(options.disable)}
        added = extensions.current()
        self.pipelines = added.pipelines
        names = Counter([*self.known, *_NAMED, *added.pipelines, *added.policies])
        if taken := [name for name, count in names.items() if count > 1]:
            raise OptionError(f"a plug-in adds {taken[0]!r}, a name that is taken; rename it")
        self.default = [
            self._step(step.name, step.spelled(options), level)._replace(
                within=frozenset({f"{level}-pipeline", "compile"})
            )
            for level, steps in pipeline.LEVELS.items()
            for step in steps
        ]
        for insertion in added.insertions:
            self.default = self.inserted(self.default, insertion, "a plug-in's insertion")

    def _groups(self) -> str:
        plan = ";".join(" ".join(map(str, group)) for group in self.options.groups)
        return plan and f'groups="{plan}"'

    def _step(self, name: str, text: str, level: str) -> _Step:
        if text == Fuse.name:
            parts = (policy.name for policy in all_policies())
            without = ",".join(f'"{part}"' for part in parts if part in self.disabled)
            settings = " ".join(filter(None, (without and f"without={without}", self._groups())))
            text = (FuseAsListed if self._groups() else Fuse).name
            text += settings and f"{{{settings}}}"
        return _Step(name, "" if name in self.disabled else text, level)

    def kind(self, call: Call) -> type[ModulePass]:
        if (name := call.name.text) in self.known:
            return self.known[name]
        if name in (of_xdsl := get_all_passes()):
            return of_xdsl[name]()
        listed = nearest(name, [*self.known, *_NAMED, *self.pipelines])
        cure = "" if extensions.current().passes else ". If a plug-in adds it, load that"
        raise call.name.error(f"there is no pass {name!r}; the nearest are {listed}{cure}")

    def steps(self, text: str, where: str, level: str, outer: Sequence[str] = ()) -> list[_Step]:
        """`level` is that of the IR before the text."""
        found: list[_Step] = []
        for call in syntax.calls(text, where):
            name, level = call.name.text, found[-1].level if found else level
            if name not in _NAMED and name not in self.pipelines:
                kind = self.kind(call)
                syntax.instance(kind, call)
                step = self._step(kind.name, call.spelled(kind.name), _CONVERSIONS.get(name, level))
                found.append(step._replace(place=call.name))
                continue
            if call.options or call.brackets:
                raise call.name.error(f"{name} is a pipeline, which takes no options")
            if name in outer:
                raise call.name.error(f"the pipeline {name} contains itself")
            if name in _NAMED:
                inner = [step for step in self.default if step.level in _NAMED[name]]
            else:
                inner = self.steps(self.pipelines[name], name, level, (*outer, name))
            found += [s._replace(within=s.within | {name}, place=call.name) for s in inner]
        return found

    def inserted(self, steps: list[_Step], insertion: Insertion, who: str) -> list[_Step]:
        side, anchor, text = insertion
        name = self.known[anchor].name if anchor in self.known else anchor
        places = [n for n, step in enumerate(steps) if name == step.name or name in step.within]
        if not places:
            names = {name for step in steps for name in (step.name, *step.within)}
            hint = f"the nearest are {nearest(anchor, sorted(names))}" if names else "it is empty"
            raise OptionError(f"{who} is {side} {anchor!r}, which is not in the pipeline; {hint}")
        beside = steps[places[0 if side == "before" else -1]]
        new = self.steps(text, f"{who} {side} {anchor}", beside.level)
        # A later insertion after the same pass goes after these too.
        within = beside.within | ({name} if side == "after" else set())
        new = [step._replace(level=beside.level, within=step.within | within) for step in new]
        place = places[0] if side == "before" else places[-1] + 1
        return [*steps[:place], *new, *steps[place:]]

    def adjusted(self, steps: list[_Step]) -> list[_Step]:
        """With the passes that options other than `pipeline` ask for."""
        for insertion in self.options.insertions:
            steps = self.inserted(steps, insertion, "the insertion")
        names = [step.name for step in steps]
        place = next((n for n, step in enumerate(steps) if step.level == "loop"), len(steps))
        last = [*self.options.schedules]
        if self._groups() and Fuse.name in names:
            last.append(f"{CheckGroups.name}{{{self._groups()}}}")
        ending = self.steps(",".join(last), "the tuned schedules", "fusion")
        steps = [*steps[:place], *ending, *steps[place:]]
        if ConvertFusionToLoops.name in names:
            place = names.index(ConvertFusionToLoops.name) + len(ending) + 1
        schedule = self.steps(self.options.schedule, "the schedule", "loop")
        return [*steps[:place], *schedule, *steps[place:]]


def _check(steps: Sequence[_Step], reached: str, level: str, options: Options) -> None:
    """Refuse, before any pass runs, a pipeline that cannot take IR from `reached` to `level`."""
    due = [name for name, to in _CONVERSIONS.items() if _LEVELS.index(to) > _LEVELS.index(reached)]
    for step in steps:
        if step.name in _CONVERSIONS and step.place and step.name not in due[:1]:
            if step.name in due:
                raise step.place.error(f"{step.name} needs {due[0]} before it")
            raise step.place.error(f"the IR is at the {reached} level here, past {step.name}")
        if step.name in _CONVERSIONS:
            reached = _CONVERSIONS[due.pop(0)]
        if step.name == pipeline.SetTarget.name and step.place and options.target != "native":
            (own,) = parse(step.text)
            if own != pipeline.SetTarget(options.target):
                raise step.place.error(f"this contradicts the target {options.target}; drop one")
    if missing := _LEVELS[_LEVELS.index(reached) + 1 : _LEVELS.index(level) + 1]:
        text = (options.pipeline or "").rstrip()
        raise Span("the pipeline", text, len(text), len(text)).error(
            f"it stops at the {reached} level, and this needs the {level} level. "
            f"Add {','.join(f'{name}-pipeline' for name in missing)}."
        )


def _plan(module: ModuleOp, options: Options, level: str) -> list[_Step]:
    planner, reached = _Planner(options), pipeline.level_of(module)
    done, has_target = _LEVELS.index(reached), program.has_target(module)
    if done > _LEVELS.index(level):
        raise OptionError(f"the IR is at the {reached} level, which is past {level}")
    if options.pipeline is None:
        # IR text counts as being at the end of its level. Only a reader's has no target yet.
        due = _LEVELS[done + 1 if has_target or done else 0 :]
        steps = [step for step in planner.default if step.level in due]
    else:
        steps = planner.steps(options.pipeline, "the pipeline", reached)
    steps = planner.adjusted(steps)
    names = [step.name for step in steps]
    ignores_precision = ConvertGraphToFusion.name in names and StoreHalves.name not in names
    if options.precision != "f32" and ignores_precision:
        raise OptionError(f"the precision needs {StoreHalves.name}, which the pipeline lacks")
    later = (n for n, step in enumerate(steps) if step.level not in _up_to(level))
    steps = steps[: next(later, len(steps))]
    # A graph that computes nothing, such as an identity, is the same at the fusion level.
    is_idle = reached == "graph" and not any(isinstance(op, IndexedOp) for op in module.walk())
    is_converted = is_idle and ConvertGraphToFusion.name not in names
    _check(steps, "fusion" if is_converted else reached, level, options)
    needs_target = not has_target or (options.target != "native" and reached != "loop")
    if needs_target and names[:1] != [name := pipeline.SetTarget.name]:
        steps.insert(0, _Step(name, f'{name}{{target="{options.target}"}}', reached))
    return steps


def _up_to(level: str) -> list[str]:
    return _LEVELS[: _LEVELS.index(level) + 1]


def text_for(module: ModuleOp, options: Options, level: str) -> str:
    """The pipeline that takes a module to the end of a level, with nothing left to expand."""
    return _joined(_plan(module, options, level))


def resumed(module: ModuleOp, options: Options) -> Options:
    """The options that take a module on to loops, once `options` have taken it to fusion's end."""
    rest = _plan(module, options, "loop")[len(_plan(module, options, "fusion")) :]
    return replace(options, pipeline=_joined(rest), insertions=(), schedules=(), schedule="")


def expand(text: str, options: Options | None = None) -> str:
    """Some pipeline text with its named pipelines written out, for IR at any level."""
    planner = _Planner(options or Options())
    return _joined(planner.adjusted(planner.steps(text, "the pipeline", _LEVELS[0])))


def parse(text: str) -> list[ModulePass]:
    """The passes of some pipeline text: ours, the plug-ins' and xDSL's."""
    planner = _Planner(Options())
    written = _joined(planner.steps(text, "the pipeline", _LEVELS[0]))
    return [syntax.instance(planner.kind(call), call) for call in syntax.calls(written, "")]

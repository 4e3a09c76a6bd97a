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
from fusewright.dialects.base import outline
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.lowering.graph_to_fusion.convert import ConvertGraphToFusion
from fusewright.options import Options
from fusewright.pass_manager import levels, syntax
from fusewright.pass_manager.syntax import Call, Span
from fusewright.transforms.fusion.fuse import Fuse, all_policies
from fusewright.transforms.fusion.halves import StoreHalves
from fusewright.transforms.fusion.listed import CheckGroups, FuseAsListed
from fusewright.transforms.fusion.requests import SetSchedule
from fusewright.transforms.passes import PatternPass
from fusewright.transforms.target import SetTarget
from fusewright.transforms.tile.requests import FollowSchedule
from fusewright.transforms.tile.rows import PackRows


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


def _places(option: str, groups: Iterable[Iterable[int]]) -> str:
    text = ";".join(" ".join(map(str, group)) for group in groups)
    return text and f'{option}="{text}"'


def _pipeline_of(level: str) -> str:
    return f"{level}-pipeline"


def _named_pipelines() -> dict[str, list[str]]:
    """The name of each built-in pipeline, and the levels whose passes it runs."""
    spans = {
        gives: levels.between(takes, gives) for takes, gives in pipeline.LONG_CONVERSIONS.values()
    }
    named = {_pipeline_of(level): spans.get(level, [level]) for level in pipeline.LEVELS}
    return named | {"compile": list(pipeline.LEVELS)}


def _ends_of(long_conversion: str) -> tuple[str, str]:
    """The names of its first pass and its last."""
    way = levels.between(*pipeline.LONG_CONVERSIONS[long_conversion])
    return pipeline.LEVELS[way[0]][0].name, levels.conversion_to(way[-1]).name


def _conversions() -> dict[str, str]:
    """The level that each conversion gives, by its name."""
    return {levels.conversion_to(level).name: level for level in levels.between("graph", "loop")}


class _Planner:
    """Writes out named pipelines and report names, under some options and the plug-ins."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.known = pipeline.by_name()
        self.disabled = {step.name for step in pipeline.disabled_passes(options.disable)}
        added = extensions.current()
        self.pipelines = added.pipelines
        self.named = _named_pipelines()
        self.pipeline_names = [*self.named, *pipeline.LONG_CONVERSIONS, *added.pipelines]
        names = Counter([*self.known, *self.pipeline_names, *added.policies])
        if taken := [name for name, count in names.items() if count > 1]:
            raise OptionError(f"a plug-in adds {taken[0]!r}, a name that is taken; rename it")
        self.default = [
            self._step(step.name, step.spelled(options), level)._replace(
                within=frozenset(name for name, span in self.named.items() if level in span)
            )
            for level, steps in pipeline.LEVELS.items()
            for step in steps
        ]
        for insertion in added.insertions:
            self.default = self.inserted(self.default, insertion, "a plug-in's insertion")

    def _groups(self) -> str:
        return _places("groups", self.options.groups)

    def _step(self, name: str, text: str, level: str) -> _Step:
        if text == Fuse.name:
            parts = (policy.name for policy in all_policies())
            without = ",".join(f'"{part}"' for part in parts if part in self.disabled)
            forced = _places("merge", self.options.merges), _places("split", self.options.splits)
            given = (without and f"without={without}", self._groups(), *forced)
            settings = " ".join(filter(None, given))
            text = (FuseAsListed if self._groups() else Fuse).name
            text += settings and f"{{{settings}}}"
        return _Step(name, "" if name in self.disabled else text, level)

    def kind(self, call: Call) -> type[ModulePass]:
        if (name := call.name.text) in self.known:
            return self.known[name]
        if name in (of_xdsl := get_all_passes()):
            return of_xdsl[name]()
        listed = nearest(name, [*self.known, *self.pipeline_names])
        cure = "" if extensions.current().passes else ". If a plug-in adds it, load that"
        raise call.name.error(f"there is no pass {name!r}; the nearest are {listed}{cure}")

    def steps(self, text: str, where: str, level: str, outer: Sequence[str] = ()) -> list[_Step]:
        """The steps of some text, for IR at `level`. `outer` are the pipelines that contain it."""
        found: list[_Step] = []
        for call in syntax.calls(text, where):
            name, level = call.name.text, found[-1].level if found else level
            if name not in self.pipeline_names:
                kind = self.kind(call)
                syntax.instance(kind, call)
                after = _conversions().get(name, level)
                step = self._step(kind.name, call.spelled(kind.name), after)
                found.append(step._replace(place=call.name))
                continue
            if call.options or call.brackets:
                raise call.name.error(f"{name} is a pipeline, which takes no options")
            if name in outer:
                raise call.name.error(f"the pipeline {name} contains itself")
            if name in self.named:
                inner = self._due(name, level)
            elif name in pipeline.LONG_CONVERSIONS:
                first, last = map([step.name for step in self.default].index, _ends_of(name))
                inner = self.default[first : last + 1]
            else:
                inner = self.steps(self.pipelines[name], name, level, (*outer, name))
            found += [s._replace(within=s.within | {name}, place=call.name) for s in inner]
        return found

    def _due(self, name: str, reached: str) -> list[_Step]:
        """The steps of a built-in pipeline, less those that IR at the level `reached` is past."""
        *above, own = span = self.named[name]
        if name == _pipeline_of(own):
            span = [*(level for level in above if level in levels.between(reached, own)), own]
        done = reached if name == _pipeline_of(reached) else ""
        due = (step for step in self.default if step.level in span)
        return [step for step in due if _conversions().get(step.name) != done]

    def inserted(self, steps: list[_Step], insertion: Insertion, who: str) -> list[_Step]:
        side, anchor, text = insertion
        name = self.known[anchor].name if anchor in self.known else anchor
        if name in pipeline.LONG_CONVERSIONS:
            name = _ends_of(name)[side == "after"]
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
        schedule = self.steps(self.options.schedule, "the schedule", "loop")
        ending = [
            step._replace(level="fusion") for step in schedule if step.name == SetSchedule.name
        ]
        if self._groups() and Fuse.name in (step.name for step in steps):
            ending += self.steps(f"{CheckGroups.name}{{{self._groups()}}}", "the groups", "fusion")
        place = _end_of("fusion", steps)
        steps = [*steps[:place], *ending, *steps[place:]]
        # A schedule comes before every other pass of the loop level, inserted ones too.
        names, conversion = [step.name for step in steps], levels.conversion_to("loop").name
        place = names.index(conversion) + 1 if conversion in names else place + len(ending)
        schedule = [step for step in schedule if step.name != SetSchedule.name]
        steps = [*steps[:place], *schedule, *steps[place:]]
        for place, step in enumerate(steps):
            if step.name == SetSchedule.name and step.place:
                self._check_request(step.text, step.place, steps[place + 1 :])
        return steps

    def _check_request(self, text: str, place: Span, later: Sequence[_Step]) -> None:
        """Refuse a `set-schedule` that would come to nothing."""
        (call,), names = syntax.calls(text, ""), [step.name for step in later if step.text]
        request = syntax.instance(SetSchedule, call)
        assert isinstance(request, SetSchedule)
        own = (request.OVERWRITTEN_BY.get(option) for option in request.given)
        if found := [name for name in (*request.REBUILT_BY, *own) if name in names]:
            raise place.error(
                f"{found[0]} runs later and would overwrite this; move it behind that"
            )
        for name in request.without:
            passes = pipeline.LEVELS["tile"]
            known = [x.name for x in passes if x.optional and issubclass(x, PatternPass)]
            if name not in known:
                hint = f"the nearest are {nearest(name, known)}"
                raise place.error(f"no kernel can do without {name!r}; {hint}")
        needed = [PackRows.name] * request.copy_rows
        needed += [FollowSchedule.name] * bool(
            request.rows or request.split or request.ahead or request.sizes
        )
        is_lowered = levels.conversion_to("loop").name in names
        for name in needed:
            if name in request.without or (is_lowered and name not in names):
                raise place.error(f"this needs the pass {name}, which is left out")


def _end_of(level: str, steps: Sequence[_Step]) -> int:
    """The place of the first step that is past a level."""
    later = (n for n, step in enumerate(steps) if levels.between(level, step.level))
    return next(later, len(steps))


def _check(steps: Sequence[_Step], reached: str, level: str, options: Options) -> None:
    """Refuse, before any pass runs, a pipeline that cannot take IR from `reached` to `level`."""
    conversions = _conversions()
    for step in steps:
        if step.name in conversions:
            way = levels.between(reached, conversions[step.name])
            if step.place and len(way) != 1:
                written = step.place.text
                name = written if written in pipeline.LONG_CONVERSIONS else step.name
                raise step.place.error(
                    f"{name} needs {levels.conversion_to(way[0]).name} before it"
                    if way
                    else f"the IR is at the {reached} level here, past {name}"
                )
            reached = conversions[step.name]
        if step.name == SetTarget.name and step.place and options.target != "native":
            (own,) = parse(step.text)
            if own != SetTarget(options.target):
                raise step.place.error(f"this contradicts the target {options.target}; drop one")
    if missing := levels.between(reached, level):
        covered = {
            other for last in missing for other in _named_pipelines()[_pipeline_of(last)][:-1]
        }
        text = (options.pipeline or "").rstrip()
        raise Span("the pipeline", text, len(text), len(text)).error(
            f"it stops at the {reached} level, and this needs the {level} level. "
            f"Add {','.join(_pipeline_of(name) for name in missing if name not in covered)}."
        )


def _plan(module: ModuleOp, options: Options, level: str) -> list[_Step]:
    planner, reached = _Planner(options), levels.level_of(module)
    has_target = program.has_target(module)
    if levels.between(level, reached):
        raise OptionError(f"the IR is at the {reached} level, which is past {level}")
    if options.pipeline is None:
        # IR text counts as being at the end of its level. Only a reader's has no target yet.
        is_fresh = reached == "graph" and not has_target
        due = list(pipeline.LEVELS) if is_fresh else levels.between(reached, "loop")
        steps = [step for step in planner.default if step.level in due]
        # Text from the middle of its level still needs the passes that nothing runs without.
        needed = {x.name for x in pipeline.LEVELS[reached] if not x.optional and not x.gives}
        if not is_fresh and level != reached:
            steps = [step for step in planner.default if step.name in needed] + steps
    else:
        steps = planner.steps(options.pipeline, "the pipeline", reached)
    steps = planner.adjusted(steps)
    names = [step.name for step in steps]
    ignores_precision = ConvertGraphToFusion.name in names and StoreHalves.name not in names
    if options.precision != "f32" and ignores_precision:
        raise OptionError(f"the precision needs {StoreHalves.name}, which the pipeline lacks")
    steps = steps[: _end_of(level, steps)]
    # A graph that computes nothing, such as an identity, is the same at the fusion level.
    is_idle = reached == "graph" and not any(isinstance(op, IndexedOp) for op in outline(module))
    is_converted = is_idle and ConvertGraphToFusion.name not in names
    _check(steps, "fusion" if is_converted else reached, level, options)
    needs_target = not has_target or (options.target != "native" and reached != "loop")
    if needs_target and names[:1] != [name := SetTarget.name]:
        steps.insert(0, _Step(name, f'{name}{{target="{options.target}"}}', reached))
    return steps


def text_for(module: ModuleOp, options: Options, level: str) -> str:
    """The pipeline that takes a module to the end of a level, with nothing left to expand."""
    return _joined(_plan(module, options, level))


def resumed(module: ModuleOp, options: Options, level: str = "fusion") -> Options:
    """The options that take a module on to loops, once `options` have taken it to `level`."""
    rest = _plan(module, options, "loop")[len(_plan(module, options, level)) :]
    return replace(options, pipeline=_joined(rest), insertions=(), schedule="")


def expand(text: str, options: Options | None = None, level: str = "graph") -> str:
    """Some pipeline text with its named pipelines written out, for IR at `level`."""
    planner = _Planner(options or Options())
    return _joined(planner.adjusted(planner.steps(text, "the pipeline", level)))


def parse(text: str) -> list[ModulePass]:
    """The passes of some pipeline text: ours, the plug-ins' and xDSL's."""
    planner = _Planner(Options())
    written = _joined(planner.steps(text, "the pipeline", "graph"))
    return [syntax.instance(planner.kind(call), call) for call in syntax.calls(written, "")]

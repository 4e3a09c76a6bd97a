"""The page of passes, from their own docstrings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from typing import Any

from xdsl.passes import ModulePass

from docs.generators.markdown import paragraphs
from fusewright import pipeline
from fusewright.pass_manager import levels
from fusewright.transforms.fusion.parts import PARTS

_INTRODUCTION = """\
# Passes

A compile is the passes below, in order. Each has a short name for pipelines, and some also have
the report name that users of Paddle and of Ascend's compiler know. Either name works everywhere.
[Pipelines](../extending/pipelines.md) says how to run other passes, or these in another order, and
the [report](../using/api.md#report) counts what each did.

## By report name

| Report name | Short name |
|---|---|"""


def _option(field: Field[Any]) -> str:
    name = f"`{field.name.replace('_', '-')}`"
    if field.default is MISSING:
        return f"{name} (required)"
    return name if field.default in (None, (), "") else f"{name} (by default `{field.default}`)"


def _section(step: type[ModulePass]) -> Iterator[str]:
    yield f"### {step.name}"
    facts = []
    if report_name := getattr(step, "report_name", ""):
        facts.append(f"Report name: `{report_name}`.")
    if not getattr(step, "optional", True) and step not in pipeline.ON_REQUEST:
        facts.append("It cannot be disabled.")
    if options := ", ".join(map(_option, fields(step))):
        facts.append(f"Options: {options}.")
    yield from paragraphs(step)
    if rules := getattr(step, "rules", ()):
        lines = (" ".join(paragraphs(rule.function)) for rule in rules)
        yield "\n".join(("```text", *lines, "```"))
    if facts:
        yield " ".join(facts)


def _pipelines(level: str) -> Iterator[str]:
    """What the names of the pipelines that end at a level stand for."""
    order = ", ".join(f"`{step.name}`" for step in pipeline.LEVELS[level])
    yield f"`{level}-pipeline` runs {order}."
    for name, (takes, gives) in pipeline.LONG_CONVERSIONS.items():
        if gives == level:
            first, *_, last = (levels.conversion_to(x).name for x in levels.between(takes, gives))
            yield (
                f"`{name}` is a pipeline too: the passes from `{first}` to `{last}`. "
                f"On IR of the {takes} level, `{level}-pipeline` starts with all of those."
            )


def page() -> str:
    named = sorted((s.report_name, s.name) for s in pipeline.all_passes() if s.report_name)
    rows = (f"| `{report_name}` | [`{name}`](#{name}) |" for report_name, name in named)
    parts = ["\n".join((_INTRODUCTION, *rows))]
    listed: set[type[ModulePass]] = set(PARTS)
    for level, steps in pipeline.LEVELS.items():
        parts += [f"## Passes that end at the {level} level", *_pipelines(level)]
        parts += [text for s in dict.fromkeys(steps) if s not in listed for text in _section(s)]
        listed.update(steps)
    on_request = [step for step in dict.fromkeys(pipeline.by_name().values()) if step not in listed]
    for title, others in ("Parts of `fuse`", PARTS), ("Passes on request", on_request):
        parts += [f"## {title}", *(text for step in others for text in _section(step))]
    return "\n\n".join(parts) + "\n"

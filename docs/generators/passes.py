"""The page of passes, from their own docstrings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields

from docs.generators.markdown import paragraphs
from fusewright import pipeline
from fusewright.transforms.passes import FunctionPass

_INTRODUCTION = """\
# Passes

A compile is the passes below, in order. Each has a short name for pipelines, and some also have
the report name that users of Paddle and of Ascend's compiler know. Either name works everywhere.

```python
model = fusewright.compile("model.onnx", disable=["conv_bn_fuse"])
record = model.report.passes["ZConcatDFusionPass"]
record.matched, record.applied  # places with the pattern's shape, and those rewritten
[(match.nodes, match.reason) for match in record.matches if match.reason]  # why not
```

```sh
fusewright compile model.onnx --emit graph --disable conv_bn_fuse -o model.mlir
fusewright-opt model.mlir -p fold-conv-norm,fold-constants
```

## By report name

| Report name | Short name |
|---|---|"""


def _section(step: type[FunctionPass]) -> Iterator[str]:
    yield f"### {step.name}"
    facts = [f"Report name: `{step.report_name}`."] if step.report_name else []
    facts += [] if step.optional else ["It cannot be disabled."]
    facts += [f"Option `{field.name}`, by default `{field.default!r}`." for field in fields(step)]
    yield from paragraphs(step)
    if rules := getattr(step, "rules", ()):
        lines = (" ".join(paragraphs(rule.function)) for rule in rules)
        yield "\n".join(("```", *lines, "```"))
    if facts:
        yield " ".join(facts)


def page() -> str:
    named = sorted((s.report_name, s.name) for s in pipeline.all_passes() if s.report_name)
    rows = (f"| `{report_name}` | [`{name}`](#{name}) |" for report_name, name in named)
    parts = ["\n".join((_INTRODUCTION, *rows))]
    for level, steps in pipeline.LEVELS.items():
        order = ", ".join(f"`{step.name}`" for step in steps)
        parts += [f"## Passes that end at the {level} level", f"`{level}-pipeline` runs {order}."]
        parts += [text for step in dict.fromkeys(steps) for text in _section(step)]
    listed = {step for steps in pipeline.LEVELS.values() for step in steps}
    parts.append("## Parts of `fuse`")
    parts += [text for s in pipeline.all_passes() if s not in listed for text in _section(s)]
    return "\n\n".join(parts) + "\n"

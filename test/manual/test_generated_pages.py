import sys
from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, result_def

from docs import generators
from docs.generators.dialects import own_dialects
from docs.generators.markdown import paragraphs
from fusewright import pipeline
from fusewright.dialects import DIALECTS
from fusewright.dialects.attributes import IndexAttr, TensorType
from fusewright.dialects.base import Op
from fusewright.transforms.passes import PatternPass


def test_the_generated_pages_are_current():
    for path, text in generators.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def test_every_op_and_attribute_has_a_description_of_its_own():
    for dialect in own_dialects():
        assert [x.name for x in (*dialect.operations, *dialect.attributes) if not x.__doc__] == []


def test_every_pass_and_dialect_has_one_section():
    pages = {path.stem: text for path, text in generators.pages().items()}
    for step in pipeline.by_name().values():
        assert pages["passes"].count(f"\n### {step.name}\n") == 1, step.name
    for level in pipeline.LEVELS:
        assert f"\n## The {level} dialect\n" in pages["dialects"]


def test_every_op_of_our_dialects_is_on_the_page():
    page = generators.dialects.page()
    for op in (op for dialect in own_dialects() for op in dialect.operations):
        assert f"\n### {op.name}\n" in page or f"\n| `{op.name}` |" in page, op.name


def test_a_new_dialect_needs_only_its_entry_in_the_registry(monkeypatch):
    @irdl_op_definition
    class FillOp(Op):
        """Fills a tensor."""

        name = "mid.fill"
        UNLABELLED: ClassVar = ("size",)
        source = operand_def(MemRefType)
        size = prop_def(IndexAttr)
        step = opt_prop_def(IndexAttr)
        result = result_def(TensorType)

    monkeypatch.setitem(sys.modules, "fusewright.dialects.mid", ModuleType("mid", "In between."))
    monkeypatch.setitem(DIALECTS, "mid", lambda: Dialect("mid", [FillOp]))
    assert (
        "## The mid dialect\n\nIn between.\n\n### mid.fill\n\nFills a tensor.\n\n```text\n"
        "%result = mid.fill %source <size: index> (step <index>)? : tensor\n```\n\n"
        "Buffers: `source`.\n"
    ) in generators.dialects.page()


def test_a_new_level_needs_only_its_entry_in_the_pipeline(monkeypatch):
    @dataclass(frozen=True)
    class ToMid(PatternPass):
        """Goes halfway."""

        name = "to-mid"
        gives = "mid"

    *above, last = pipeline.LEVELS.items()
    monkeypatch.setattr(pipeline, "LEVELS", dict([*above, ("mid", [ToMid]), last]))
    monkeypatch.setattr(pipeline, "LONG_CONVERSIONS", {"long": (above[-1][0], "loop")})
    page = generators.passes.page()
    assert "mid level\n\n`mid-pipeline` runs `to-mid`.\n\n### to-mid\n\nGoes halfway.\n" in page
    assert f"`long` is a pipeline too: the passes from `to-mid` to `{last[1][0].name}`." in page


def test_ir_in_a_docstring_keeps_its_lines():
    def documented():
        """One
        sentence.

            loop.for {
              before

            }

        becomes

        ```mlir
        after
          this
        ```
        """

    assert paragraphs(documented) == [
        "One sentence.",
        "```text\nloop.for {\n  before\n\n}\n```",
        "becomes",
        "```text\nafter\n  this\n```",
    ]

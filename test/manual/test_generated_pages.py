from docs import generators
from docs.generators.dialects import own_dialects
from docs.generators.markdown import paragraphs
from fusewright import pipeline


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

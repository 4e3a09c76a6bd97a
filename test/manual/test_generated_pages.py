from docs import generators
from fusewright.dialects import DIALECTS


def test_the_generated_pages_are_current():
    for path, text in generators.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def test_every_op_and_attribute_has_a_description_of_its_own():
    for name in ("graph", "fusion", "loop", "scalar"):
        dialect = DIALECTS[name]()
        assert [x.name for x in (*dialect.operations, *dialect.attributes) if not x.__doc__] == []

"""Each module gives the text of the page of its name, from the definitions that it describes."""

from pathlib import Path

from docs.generators import dialects, operators, passes

_NOTICE = "<!-- `make docs` generates this page: edit docs/generators/{}.py or its sources. -->\n"


def pages() -> dict[Path, str]:
    found = {"dialects": dialects.page(), "operators": operators.page(), "passes": passes.page()}
    folder = Path(__file__).parents[1] / "reference"
    return {folder / f"{name}.md": _NOTICE.format(name) + text for name, text in found.items()}

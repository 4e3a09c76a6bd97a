"""Finding a pass by its name without importing all the others.

`pipeline` imports every pass, which takes `fusewright-opt` longer than a few passes on a small file
do. Text that only lists passes needs no planning, so it need not wait for that.
"""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from fusewright import lowering, transforms
from fusewright.core import extensions
from fusewright.pass_manager import syntax

# The line of a class that gives a pass its name.
_NAME = re.compile(r'^    name(?:: ClassVar\[str\])? = "([\w-]+)"$', re.MULTILINE)


@cache
def _homes() -> dict[str, str]:
    """For each name, the module whose source gives it to a class."""
    homes: dict[str, str] = {}
    for package in (lowering, transforms):
        folder = Path(package.__path__[0])
        for path in folder.rglob("*.py"):
            module = ".".join([package.__name__, *path.relative_to(folder).with_suffix("").parts])
            homes |= dict.fromkeys(_NAME.findall(path.read_text("utf-8")), module)
    return homes


def _named(name: str) -> type[ModulePass] | None:
    if name not in _homes():
        of_xdsl = get_all_passes().get(name)
        return of_xdsl() if of_xdsl else None
    members = vars(import_module(_homes()[name])).values()
    passes = (x for x in members if isinstance(x, type) and issubclass(x, ModulePass))
    return next((step for step in passes if getattr(step, "name", None) == name), None)


def listed(text: str) -> list[ModulePass] | None:
    """The passes of some text, or None if it takes `planning` to say what the text means."""
    if extensions.current() != extensions.Extensions():
        return None
    steps = []
    for call in syntax.calls(text, "the pipeline"):
        if (kind := _named(call.name.text)) is None:
            return None
        steps.append(syntax.instance(kind, call))
    return steps

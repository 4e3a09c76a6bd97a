"""How a module shows itself in a notebook."""

from __future__ import annotations

import html
import re

from xdsl.dialects.builtin import ModuleOp

from fusewright.dialects import program

# Lines. A browser is slow on more.
_LONGEST = 3000
_TOKEN = re.compile(
    r'(?P<text>"(?:[^"\\]|\\.)*")|(?P<value>[%@][\w.$]+)|(?P<op>\b[a-z_]+\.[a-z_]\w*)'
    r"|(?P<type>\b(?:b?f|[iu])(?:1|8|16|32|64)\b(?! <))|\w+|."
)
# These read on a light page and on a dark one.
_COLOURS = {"text": "#3a8f4a", "value": "#2f7fd0", "op": "#a050c8", "type": "#c06a10"}


def _coloured(token: re.Match[str]) -> str:
    safe, colour = html.escape(token[0]), _COLOURS.get(token.lastgroup or "")
    return f'<span style="color:{colour}">{safe}</span>' if colour else safe


class Module(ModuleOp):
    """xDSL's module, with the methods that IPython looks for."""

    def _repr_html_(self) -> str:
        lines = program.to_text(self).splitlines()
        if len(lines) > _LONGEST:
            lines[_LONGEST:] = [f"// {len(lines) - _LONGEST} more lines; ir.text gives all"]
        return f"<pre>{_TOKEN.sub(_coloured, chr(10).join(lines))}</pre>"

    def __repr__(self) -> str:
        return program.to_text(self)


def shown(module: ModuleOp) -> ModuleOp:
    module.__class__ = Module
    return module

"""IR text, at any level, as a model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError

from fusewright.core import text as texts
from fusewright.core.errors import ModelError, OptionError
from fusewright.dialects import program

_START = re.compile(rb'^(\xef\xbb\xbf)?[ \t]*"?(builtin\.module|func\.func)\b', re.MULTILINE)
# Bytes. How far into a file its first op may be.
_HEAD = 1 << 16
_COMMENT_OR_STRING = re.compile(r'//.*|"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"|(?P<bad>")')


def looks_like_ir(data: bytes) -> bool:
    head = data[:_HEAD]
    return b"\0" not in head and _START.search(head) is not None


def decode(data: bytes, name: object) -> str:
    """The text, with its strings checked: xDSL takes exponential time to refuse a bad one."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelError(f"{name} is not UTF-8 text ({error.reason}). Save it as that.") from error
    for found in _COMMENT_OR_STRING.finditer(text):
        if found["bad"]:
            line = text.count("\n", 0, found.start()) + 1
            raise ModelError(
                f"{name}:{line}: a string has no closing quote, or has a lone backslash. Close it, "
                "and double each backslash."
            )
    texts.require_shallow(text, name)
    return text


def parse(data: bytes, path: Path, shapes: Mapping[str, object]) -> ModuleOp:
    if shapes:
        raise OptionError(f"{path} is IR text, whose shapes are set; leave out the shapes option")
    try:
        module = Parser(program.new_context(), decode(data, path), str(path)).parse_module()
        program.adopt(module, path.parent)
        program.verify(module)
    except (ParseError, DiagnosticException) as error:
        raise ModelError(f"{path} is not valid IR: {error}") from error
    return module

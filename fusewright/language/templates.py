"""Running a chat template, which is a program that comes with a model, within limits."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from datetime import datetime
from types import FrameType
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from fusewright.core import limits
from fusewright.core.errors import Error, InputError, ModelError

_NAME = "the model's chat template"
# transformers marks with these tags what a model is trained on. They change no text.
_GENERATION = re.compile(r"(?<=\{%)([-+]?\s*)(end)?generation\b")


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the chat template refuses the conversation: {message}")


class _Sandbox(ImmutableSandboxedEnvironment):
    """Also bounds products and powers. Jinja's own sandbox bounds only a single `range`."""

    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        for value, times in [(left, right), (right, left)] if operator == "*" else ():
            if isinstance(value, Sized) and isinstance(times, int):
                limits.TEMPLATE_TEXT.require(len(value) * times, _NAME)
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            bits = bits + right.bit_length() if operator == "*" else (bits - 1) * right
            limits.TEMPLATE_TEXT.require(bits // 3, _NAME)  # About its decimal digits.
        return super().call_binop(context, operator, left, right)


@contextmanager
def _counting_steps() -> Iterator[None]:
    """Count the lines of Python that run meanwhile. The sandbox cannot see a silent loop."""
    steps, before = 0, sys.gettrace()

    def count(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal steps
        limits.TEMPLATE_STEPS.require(steps := steps + 1, _NAME)
        return count

    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)


def render(source: str, messages: list[dict[str, str]], **special: object) -> str:
    """The text up to the start of the next reply. `special` has the special tokens."""
    jinja = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = lambda x, **how: json.dumps(x, **{"ensure_ascii": False} | how)
    jinja.globals |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
    pieces, added = [], -sum(len(message["content"]) for message in messages)
    try:
        template = jinja.from_string(_GENERATION.sub(r"\1\2with", source))
        with _counting_steps():
            for piece in template.generate(
                messages=messages, add_generation_prompt=True, **special
            ):
                limits.TEMPLATE_TEXT.require(added := added + len(piece), _NAME)
                pieces.append(piece)
    except Error:
        raise
    except Exception as error:  # A template can fail as any Python expression can.
        raise ModelError(f"{_NAME} fails: {str(error) or type(error).__name__}") from error
    return "".join(pieces)

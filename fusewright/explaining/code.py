"""Each kernel's code: its IR at the lower levels, and its C."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from fusewright.backends.c import printer
from fusewright.core.origin import Origin
from fusewright.dialects import fusion, loop, program
from fusewright.dialects.base import origin_of

_CALL = re.compile(r"^ *(/\* Kernel (\d+):.*?^ *fw_mark\(run, \2\);\n *\})", re.M | re.S)
_NAME = re.compile(r"\bfw_\w+")
_COMMENT = re.compile(r"/\*.*?\*/", re.S)


class KernelInC(NamedTuple):
    """A kernel's lines in `fw_main`, the functions that they call, and all that those reach."""

    call: str
    called: list[str]
    reached: list[str]


class C(NamedTuple):
    kernels: list[KernelInC]
    definitions: dict[str, str]


def c_of(module: ModuleOp) -> C:
    *functions, main = printer.print_module(module).functions
    definitions = {function.name: function.definition for function in functions}

    @cache
    def callees(text: str) -> list[str]:
        names = _NAME.findall(_COMMENT.sub("", text))
        return [name for name in dict.fromkeys(names) if name in definitions]

    kernels = []
    for text, _ in _CALL.findall(main.definition):
        reached = [*callees(text)]
        for name in reached:
            reached += [other for other in callees(definitions[name]) if other not in reached]
        kernels.append(KernelInC(text.replace("\n    ", "\n") + "\n", callees(text), reached))
    return C(kernels, definitions)


def tile_texts(module: ModuleOp) -> dict[Origin, deque[str]]:
    """The kernels of a module at the tile level, in order under their nodes."""
    texts: dict[Origin, deque[str]] = defaultdict(deque)
    text_of = cache(program.to_text)
    for op in program.main_function(module).walk():
        if isinstance(op, fusion.CallOp):
            texts[origin_of(op)].append(text_of(op.function))
        elif op.name in fusion.CallOp.KERNELS:
            texts[fusion.nodes_of(op)].append(text_of(op))
    return texts


def loop_texts(module: ModuleOp) -> Sequence[str]:
    text_of = cache(program.to_text)
    return [text_of(op) for _, op in loop.kernels_in(program.main_function(module))]

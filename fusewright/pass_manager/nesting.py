"""Which passes take kernel functions, and so can take them through the pipeline one at a time.

The passes are imported only once they matter, since `fusewright-opt` seldom needs them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from fusewright.dialects import program

if TYPE_CHECKING:
    from fusewright.transforms.passes import FunctionPass

# The passes that work the same whether or not the kernels are functions.
_INDIFFERENT = ("outline-kernels", "set-target")


def _is_local(step: ModulePass) -> bool:
    """Whether it is a default pass on outlined kernels, with no option that might pick one."""
    from fusewright.pipeline import LEVELS

    is_default = type(step) in (*LEVELS["tile"], *LEVELS["loop"])
    return is_default and step.name not in _INDIFFERENT and step == type(step)()


def prepare(module: ModuleOp, step: ModulePass) -> None:
    """Inline the kernel functions before a pass that does not know calls.

    Such a pass expects each kernel in its place, with its own constants and source nodes.
    """
    has_calls = any(map(program.is_kernel, program.functions(module)))
    if has_calls and step.name not in _INDIFFERENT and not _is_local(step):
        from fusewright.transforms.calls.inline import inline_kernels

        inline_kernels(module)


def local_tail(steps: Sequence[ModulePass]) -> list[FunctionPass]:
    """The last passes, which may finish a kernel function before they start on its callers."""
    return cast("list[FunctionPass]", [*takewhile(_is_local, reversed(steps))][::-1])

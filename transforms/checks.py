"""Which of a function's checks hold for every run, at the graph level and at the loop level."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp

from fusewright.core import cases
from fusewright.dialects import loop, program
from fusewright.dialects.base import outline
from fusewright.dialects.graph import values
from fusewright.dialects.scopes import symbols_used

Check = values.CheckOp | loop.CheckOp


def _of_body(function: FuncOp, passes_given: bool) -> list[Check]:
    """The checks of the function's own block, up to the first that asks for a compiled case.

    A run in another case must get as far as that one, to learn which case to compile. With
    `passes_given`, the list goes on past one that needs only the inputs' sizes.
    """
    found: list[Check] = []
    body, given = function.body.block, set(program.given_symbols(function))
    for op in (op for op in outline(function) if isinstance(op, Check)):
        is_movable = op.parent is body and symbols_used(op) <= given
        if cases.is_check(op.message.data) and not (passes_given and is_movable):
            break
        found += [op] * (op.parent is body)
    return found


def of_every_case(function: FuncOp) -> list[Check]:
    """The checks that every run meets, whichever case it is in."""
    return _of_body(function, passes_given=False)


def that_can_lead(function: FuncOp) -> list[Check]:
    """The checks that need only the inputs' sizes, and so can move to the start, in order."""
    given = set(program.given_symbols(function))
    return [op for op in _of_body(function, passes_given=True) if symbols_used(op) <= given]

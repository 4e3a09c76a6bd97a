"""Dead code elimination, at any level."""

from __future__ import annotations

from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import MemoryEffect, Pure
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from fusewright.dialects import program
from fusewright.dialects.base import outline
from fusewright.transforms.passes import FunctionPass, apply_in_order


@cache
def _is_pure(kind: type[Operation]) -> bool:
    return [type(trait) for trait in kind.traits] == [Pure]


@cache
def _has_known_effects(kind: type[Operation]) -> bool:
    return kind.has_trait(MemoryEffect, value_if_unregistered=False)


def is_dead(op: Operation) -> bool:
    """xDSL's `is_trivially_dead`, which most ops' classes can answer for them."""
    for result in op.results:
        if result.first_use is not None:
            return False
    return _is_pure(type(op)) or (_has_known_effects(type(op)) and is_trivially_dead(op))


class EraseDeadOp(RewritePattern):
    """An op without effects whose results nothing uses -> nothing.

    One walk from the last op to the first erases whole chains.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_dead(op):
            rewriter.erase(op)


def remove_dead_ops(function: FuncOp) -> None:
    """What a pass calls to clean up after itself. It does not look into the bodies of stages."""
    apply_in_order(reversed(outline(function)[1:]), EraseDeadOp())


class RemoveDeadCode(FunctionPass):
    """Removes ops whose results nothing uses, and frees their weights.

        %a = graph.exp %x : f32[4]
        %b = graph.neg %a : f32[4]
        func.return %x

    becomes

        func.return %x

    It takes any level.
    """

    name = "remove-dead-code"
    takes = None

    def run(self, function: FuncOp) -> None:
        apply_in_order(function.body.walk(reverse=True, region_first=True), EraseDeadOp())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        program.free_unused_weights(op)

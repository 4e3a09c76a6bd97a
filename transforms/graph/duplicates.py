"""Common subexpression elimination."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from fusewright.core import origin as origins
from fusewright.dialects.base import origin_of, set_origin
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.values import CheckOp, ConstantOp
from fusewright.transforms.passes import Pattern, PatternPass


def _blocks_around(op: Operation) -> Iterator[Block]:
    block = op.parent
    while block is not None:
        yield block
        block = block.parent_block()


@dataclass
class _Merge(Pattern):
    """Remembers the first op of each kind in a block, which the blocks inside that one see too."""

    firsts: dict[Block, dict[Hashable, Operation]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def earlier(self, op: Operation, key: Hashable) -> Operation | None:
        """The op with this key that dominates `op`. If there is none, `op` becomes that one."""
        own, *outer = (self.firsts[block] for block in _blocks_around(op))
        for table in filter(None, outer):
            if key in table:
                return table[key]
        first = own.setdefault(key, op)
        return None if first is op else first


class MergeValues(_Merge):
    """An op that repeats an earlier one -> that one, which then comes from both nodes. Exact."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: IndexedOp | ConstantOp, rewriter: PatternRewriter, /) -> None:
        operands, properties = op.canonical() if isinstance(op, IndexedOp) else ((), op.properties)
        key = (op.name, *operands, frozenset(properties.items()), *op.result_types)
        if (first := self.earlier(op, key)) is None:
            return
        if isinstance(op, IndexedOp):
            set_origin(first, origins.merge([origin_of(first), origin_of(op)]))
        rewriter.replace(op, [], first.results)


class MergeChecks(_Merge):
    """A check of a condition that has been checked already -> nothing."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CheckOp, rewriter: PatternRewriter, /) -> None:
        if self.earlier(op, op.guard):
            rewriter.erase(op)


class MergeDuplicates(PatternPass):
    """Common subexpression elimination. Unlike xDSL's, it merges the ops' source nodes.

        %a = graph.exp %x : f32[4] from [0 Exp "a"]
        %b = graph.exp %x : f32[4] from [1 Exp "b"]
        %y = graph.add %a, %b : f32[4]

    becomes

        %a = graph.exp %x : f32[4] from [0 Exp "a", 1 Exp "b"]
        %y = graph.add %a, %a : f32[4]

    It takes any level, and merges the graph ops that stand there.
    """

    name = "merge-duplicates"
    takes = None
    patterns = (MergeValues, MergeChecks)

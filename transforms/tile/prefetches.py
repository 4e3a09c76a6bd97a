"""Passes that choose what to fetch into the cache while a product keeps the FMA units busy."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects import tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.values import is_constant
from fusewright.dialects.tile.kernels import sweep_around
from fusewright.dialects.tile.tensors import accesses, is_local, placed
from fusewright.terms.axes import count
from fusewright.terms.term import Axis
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal

# Elements. Memory that is asked for any later does not arrive in time.
_NEAREST = 2048
# How many strips of rows may divide the fetching of one panel among them.
_SHARES = (1, 2, 4, 8)
# Elements ahead, for packed weights and for a decoder's keys and values. Their products have few
# rows, and take them as fast as memory gives them.
_PACKED_AHEAD, _SWEPT_AHEAD = 256, 1024
# Rows. With no more, a product only waits for memory, and the CPU's own prefetching does better.
_FEW_ROWS = 4
# Bytes for each row of a register tile. Asking for more at once stalls the core.
_LONGEST_STREAM = 8 * ALIGNMENT


def _sweeps_an_operand(op: tile.ProductOp) -> bool:
    """Whether its second operand comes a block at a time from outside the kernel."""
    b = op.accumulate.b.owner
    is_operand = isinstance(b, tile.ReadOp) and not isinstance(b.tensor.owner, tile.TensorOp)
    return is_operand and not op.split and sweep_around(op) is not None


class _FixedDistance(Pattern):
    """A product that streams its second operand from memory -> one that fetches it ahead."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        if op.rows and not op.ahead and (op.is_packed or _sweeps_an_operand(op)):
            op.set(ahead=(ahead := _PACKED_AHEAD if op.is_packed else _SWEPT_AHEAD), shares=1)
            rewriter.notify_op_modified(op)
            self.remark(op.phase.origin, Choice(f"it fetches {ahead} elements ahead"))


class _NextPanel(Pattern):
    """A product by constant panels -> one whose strips of rows each fetch part of a later panel."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        b, phase = op.accumulate.b.owner, op.phase
        if not op.rows or op.ahead or not (isinstance(b, tile.ReadOp) and is_constant(b.tensor)):
            return
        if op.split:
            return self.remark(phase.origin, Refusal("with a split depth, no whole panel is next"))
        if isinstance(op.row.extent, int) and op.row.extent <= _FEW_ROWS:
            return self.remark(phase.origin, Refusal("so few rows only wait for memory"))
        height, rows = op.rows.number, phase.tile[op.row.name]
        panel = count(op.over.data) * op.width
        if rows == height:
            # The next tile reads the same panels, and the one after the last row the next ones.
            columns = phase.tile[op.column.name] if phase.inner else op.column.extent
            strips, panels = sym.ceil_div(op.row.extent, height), sym.ceil_div(columns, op.width)
        else:
            strips, panels = sym.ceil_div(rows, height), -(-_NEAREST // panel)
        shares = max(share for share in _SHARES if share <= max(sym.estimate(strips), 1))
        op.set(ahead=(ahead := sym.estimate(panels) * panel), shares=shares)
        rewriter.notify_op_modified(op)
        why = f"weights are fetched {ahead} elements ahead, and each strip takes 1/{shares} of them"
        self.remark(phase.origin, Choice(why))


class PrefetchWeights(PatternPass):
    """Has the strips of rows that go by one panel of weights fetch a later one. Exact.

        tile.product [] over [k0 < 128] columns 64 rows 6
        -> tile.product [] over [k0 < 128] columns 64 rows 6 ahead 8192 shares 8

    Packed weights, and an input that an online softmax sweeps, are fetched a fixed distance ahead.
    """

    name = "prefetch-weights"
    takes = "tile"
    patterns = (_FixedDistance, _NextPanel)


class _Stream(NamedTuple):
    """Elements that are needed soon, by a register tile's row and its first column."""

    tensor: SSAValue
    start: Index
    length: int


def _along(access: tile.AccessOp, axis: Axis, op: tile.ProductOp) -> Index | None:
    """Where a plain access to a whole tensor is, if it runs along an axis in each row."""
    if access.guard or access.lookups or is_local(access.accessed):
        return None
    start = access.distance(op.extents | dict([axis]))
    is_dense = op.row.name in sym.symbols(start) and sym.coefficient(start, axis.name) == 1
    return start if is_dense else None


def _spread(tensor: SSAValue, start: Index, axis: Axis, op: tile.ProductOp) -> _Stream:
    """A whole row along an axis, an even share of it with each panel of the product."""
    panels = max(-(-count([op.column]) // op.width), 1)
    share = -(-count([axis]) // panels)
    return _Stream(
        tensor, sym.substitute(start, {axis.name: op.column.at // op.width * share}), share
    )


def _next_rows(op: tile.ProductOp) -> Iterator[_Stream]:
    """The first operand's next rows, if the next tile goes on to them with the same columns."""
    phase, a = op.phase, op.accumulate.a.owner
    goes_on = not phase.inner or phase.axes.data[-1] == phase.inner_axis
    if goes_on and len(op.over.data) == 1 and isinstance(a, tile.ReadOp):
        (depth,), below = op.over.data, {op.row.name: op.row.at + phase.tile[op.row.name]}
        if (start := _along(a, depth, op)) is not None:
            yield _spread(a.tensor, sym.substitute(start, below), depth, op)


def _epilogue(op: tile.ProductOp) -> Iterator[_Stream]:
    """What the pointwise stages up to the next product write and read."""
    inner, steps = op.phase.inner_axis, op.phase.steps
    for stage in takewhile(lambda x: isinstance(x, tile.StageOp), steps[steps.index(op) + 1 :]):
        own = stage.axes.data
        if not isinstance(stage, tile.StageOp) or stage.reductions or len(own) != (not inner):
            continue
        for access in dict.fromkeys([*stage.stores, *accesses(stage)]):
            if (start := _along(access, inner or own[0], op)) is not None:
                tensor = access.accessed
                yield (
                    _Stream(tensor, start, op.width)
                    if inner
                    else _spread(tensor, start, own[0], op)
                )


class _Streams(Pattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.ProductOp, rewriter: PatternRewriter) -> None:
        has_hints = any(isinstance(inner, tile.PrefetchOp) for inner in op.body.ops)
        if not op.rows or op.batch or op.split or has_hints:
            return
        if not (found := list(dict.fromkeys([*_next_rows(op), *_epilogue(op)]))):
            return
        if not (large := [stream for stream in found if self._is_large(stream.tensor)]):
            return self.remark(op.phase.origin, Refusal("its tensors fit in L2"))
        if not (wanted := [stream for stream in large if self._is_short(stream)]):
            why = f"each row would ask for over {_LONGEST_STREAM} bytes at once, and stall the core"
            return self.remark(op.phase.origin, Refusal(why))
        hints = [tile.PrefetchOp.make([x.tensor], index=[x.start], length=x.length) for x in wanted]
        rewriter.insert(hints, InsertPoint.at_start(op.body.block))
        self.remark(
            op.phase.origin,
            Choice(f"it prefetches from tensors larger than L2, {len(wanted)} in all"),
        )

    def _is_large(self, tensor: SSAValue) -> bool:
        whole = inside.whole.key if (inside := placed(tensor).placement) else tensor
        return tensor_type(whole).typical_bytes > self.target.l2

    @staticmethod
    def _is_short(stream: _Stream) -> bool:
        return 0 < stream.length * tensor_type(stream.tensor).dtype.itemsize <= _LONGEST_STREAM


class PrefetchRows(PatternPass):
    """Has each register tile ask for lines of the next rows and of its epilogue's tensors. Exact.

        tile.product ... rows 6 { ... }  tile.stage [] { ... tile.write %0, %out[m0 * 512 + n0] }
        -> tile.product ... rows 6 { tile.prefetch %out[m0 * 512 + n0] length 64 ... }

    It does so only for tensors that are larger than L2.
    """

    name = "prefetch-rows"
    takes = "tile"
    patterns = (_Streams,)

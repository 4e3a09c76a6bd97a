"""ONNX Runtime's attention ops. Inside, tensors are [batch, heads, sequence, head size]."""

from __future__ import annotations

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.state import AppendOp
from fusewright.frontends.compositions.movement import join_heads, split_heads
from fusewright.frontends.compositions.reductions import softmax
from fusewright.frontends.onnx.microsoft import converts_microsoft, plus, refuse
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.quantisation import Quantised, real_product


def scaled_scores(node: OnnxNode, q: Tensor, k: Tensor) -> Tensor:
    """Each query times each key. Halves are widened."""
    scores = q.widened() @ k.widened().move_axis(-1, -2)
    if scale := node.attr("scale", 0.0):
        return scores * float(scale)
    return scores * (1 / node.b.scalar(q.shape[-1], scores.dtype).apply("sqrt"))


def appended(past: Tensor | None, new: Tensor, kept: Tensor, size: Index) -> Tensor:
    """A cache of `size`. Each row has `kept` entries of the past, then the new ones, then zeros."""
    past = past or new.narrow(2, 0, 0)
    past = past.conform(replaced(new.shape, 2, past.shape[past.axis(2)]))
    return new.builder.emit(AppendOp, past, new, kept.reshape((kept.size,)), axis=2, size=size)


def _unmasked(mask: Tensor, batch: Index, queries: Index, keys: Index) -> Tensor:
    """Which scores a mask keeps. It marks keys, or gives each row's end and perhaps its start."""
    if mask.rank == 4:
        # It has a row and a column for each position that the model can reach.
        room = (keys - queries, *(size - keys for size in mask.shape[2:]))
        mask.builder.check(room, f"the mask {mask} is too small for {keys} keys")
        return mask.narrow(2, keys - queries, queries).narrow(3, 0, keys) > 0
    if mask.rank in (2, 3):
        return (mask > 0).unsqueeze(*range(1, 5 - mask.rank))
    require(mask.rank == 1, f"expected a mask of one to four axes, found {mask}")
    b, count, counts = mask.builder, mask.shape[0], (batch, 2 * batch, 3 * batch + 2)
    gap = sym.minimum(*(sym.maximum(count - n, n - count) for n in counts))
    b.check([-gap], f"expected one or two positions for each of {batch} rows, found {mask}")
    # The longest form has offsets into packed rows after the ends, which padded rows do not need.
    count -= sym.minimum(sym.maximum(count - 2 * batch, 0), 1) * (count - batch)
    mask = mask.narrow(0, 0, count)
    bounds = mask.to(I64).pad((0,), (2 * batch - count,)).unsqueeze(1, 2, 3)
    ends, starts = (bounds.narrow(0, first, batch) for first in (0, batch))
    return (b.iota(keys) >= starts) & (b.iota(keys) < ends)


def _attend(
    node: OnnxNode,
    operands: tuple[Tensor, Tensor, Tensor],
    mask: Tensor | None,
    bias: Tensor | None,
    past: Index,
) -> tuple[Tensor, Tensor]:
    """The result as [batch, sequence, hidden], and the scores before the softmax.

    The first query's place among the keys is `past`.
    """
    b, (q, k, v) = node.b, operands
    batch, queries, keys = q.shape[0], q.shape[2], k.shape[2]
    scores = plus(scaled_scores(node, q, k), bias)
    if mask is not None:
        penalty = b.constant(node.attr("mask_filter_value", -10000.0), scores.dtype)
        scores = scores + b.select(_unmasked(mask, batch, queries, keys), 0.0, penalty)
    if node.attr("unidirectional", 0):
        seen = b.iota(keys) <= b.iota(queries).unsqueeze(1) + b.scalar(past)
        if queries + past != keys:
            # As in ONNX Runtime, the last query sees the keys beyond it too.
            seen |= b.iota(queries).unsqueeze(1).equals(b.scalar(queries - 1))
        shown = b.select(seen, scores, float(dtypes.finfo(q.dtype).min))
        scores = b.select(seen, scores, -float("inf"))
    else:
        shown = scores
    mixed = join_heads(softmax(scores, [-1]) @ v.widened())
    return mixed.to(q.dtype), shown.to(q.dtype)


def _self_attention(
    node: OnnxNode, projected: Tensor, mask: Tensor | None, bias: Tensor | None, past: Tensor | None
) -> list[Tensor | None]:
    """`projected` has the queries, keys and values side by side."""
    refuse(node, "do_rotary", "past_present_share_buffer")
    sizes = node.attr("qkv_hidden_sizes", [projected.shape[-1] // 3] * 3)
    fits = len(sizes) == 3 and min(sizes) > 0 and sum(sizes) == projected.shape[-1]
    require(fits, f"cannot split {projected} into queries, keys and values of {sizes}")
    q, k, v = (
        split_heads(projected.narrow(-1, sum(sizes[:n]), sizes[n]), node.attr("num_heads"))
        for n in range(3)
    )
    if past is not None:
        past = past.conform((2, *k.shape[:2], past.shape[past.axis(-2)], k.shape[3]))
        k, v = (
            node.b.concat([past.narrow(0, n, 1).squeeze(0), x], 2) for n, x in enumerate((k, v))
        )
    present = node.b.concat([k.unsqueeze(0), v.unsqueeze(0)], 0) if node.wants(1) else None
    return [_attend(node, (q, k, v), mask, bias, k.shape[2] - q.shape[2])[0], present]


@converts_microsoft("Attention")
def attention(node: OnnxNode) -> list[Tensor | None]:
    projected = plus(node[0] @ node[1], node.optional(2))
    return _self_attention(node, projected, node.optional(3), node.optional(5), node.optional(4))


@converts_microsoft("QAttention")
def quantised_attention(node: OnnxNode) -> list[Tensor | None]:
    x = Quantised(node[0], node[3], node.optional(6))
    w = Quantised(node[1], node[4], node.optional(7))
    projected = plus(real_product(x, w), node[2]).to(node[2].dtype)
    return _self_attention(node, projected, node.optional(5), None, node.optional(8))


def _unpacked(node: OnnxNode) -> list[Tensor]:
    """The queries, keys and values. The last two, or all three, may come as one tensor."""
    given = [node[0]] if node[0].rank == 5 else [node[0], node[1]]
    if (packed := given[-1]).rank != 5:
        return [*given, node[2]]
    (batch, length, heads, _, size), count = packed.shape, 4 - len(given)
    packed = packed.conform((batch, length, heads, count, size))
    parts = (packed.narrow(3, n, 1).reshape((batch, length, heads * size)) for n in range(count))
    return [*given[:-1], *parts]


def _from_beams(node: OnnxNode, x: Tensor, past: Index) -> Tensor:
    """In a beam search, each row takes each step of the past from the beam that input 9 names."""
    if (beams := node.optional(9)) is None:
        return x
    b, rows = node.b, x.shape[0]
    fits = beams.rank == 3
    require(fits, f"expected a cache_indirection of [batch, beams, positions], found {beams}")
    b.check([beams.shape[2] - past], f"its cache_indirection {beams} is shorter than the past")
    firsts = b.iota(beams.shape[0]).unsqueeze(1, 2) * b.scalar(beams.shape[1])
    owners = (beams.narrow(2, 0, past).to(I64) + firsts).reshape((rows, 1, past, 1))
    before = x.narrow(2, 0, past)
    before = before.gather_elements(owners.broadcast(before.shape), 0)
    return b.concat([before, x.narrow(2, past, x.shape[2] - past)], 2)


@converts_microsoft("MultiHeadAttention")
def multi_head_attention(node: OnnxNode) -> list[Tensor]:
    operands, bias, given = [], node.optional(3), _unpacked(node)
    for place, x in enumerate(given):
        # Keys and values that come with their heads split have had their bias.
        if place == 0 or x.rank != 4:
            if bias is not None:
                start, size = place * given[0].shape[-1], x.shape[-1]
                node.b.check([bias.size - start - size], f"the bias {bias} is too short")
                x = x + bias.narrow(0, start, size)
            x = split_heads(x, node.attr("num_heads"))
        operands.append(x)
    q, k, v = operands
    past: Index = 0
    if kept := node.optional(8):
        # The cache is a buffer with room, of which only the start is in use.
        (past,), count, room = node.b.extents(kept.reshape((1,))), k.shape[2], node[6].shape[2]
        node.b.check([room - past - count], "the past and the new keys do not fit in the cache")
        k, v = (appended(node[6 + n], x, node.b.scalar(past), room) for n, x in enumerate((k, v)))
        keys, values = (_from_beams(node, x.narrow(2, 0, past + count), past) for x in (k, v))
    else:
        if node.optional(6) or node.optional(7):
            k, v = node.b.concat([node[6], k], 2), node.b.concat([node[7], v], 2)
            past = node[6].shape[2]
        keys, values = k, v
    mixed, scores = _attend(node, (q, keys, values), node.optional(4), node.optional(5), past)
    return [mixed, k, v, scores]

"""ONNX Runtime's ops for decoders: rotary positions, and attention with a cache of shared heads."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.movement import join_heads, split_heads
from fusewright.frontends.compositions.scatter import checked_unsigned
from fusewright.frontends.onnx.microsoft import converts_microsoft, refuse, standard
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.microsoft_attention import appended, scaled_scores


def _rotated(node: OnnxNode, x: Tensor, places: Tensor, table: int, interleaved: int) -> Tensor:
    """`x` has its heads split. The cosines are the input at `table`, and the sines the next."""
    cos, sin = node[table], node[table + 1]
    size = node.attr("rotary_embedding_dim", 0) or 2 * cos.shape[-1]
    if not isinstance(size, int):
        raise UnsupportedError(f"the rows of its tables must have a fixed size, found {cos}")
    inputs = [
        x,
        *(t.narrow(-1, 0, sym.minimum(size // 2, t.shape[-1])) for t in (cos, sin)),
        places,
    ]
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": size, "num_heads": None}
    return standard(node, "RotaryEmbedding", inputs, 23, **attributes)


@converts_microsoft("RotaryEmbedding")
def rotary_embedding(node: OnnxNode) -> Tensor:
    refuse(node, "is_packed_batching")
    x, places = node[0], node[1]
    if x.rank == 3:
        x = split_heads(x, node.attr("num_heads", 0) or x.shape[2] // (2 * node[2].shape[-1]))
    if places.rank < 2:
        places = (places.reshape(()) + node.b.iota(x.shape[2])).broadcast((x.shape[0], x.shape[2]))
    result = _rotated(node, x, places, 2, node.attr("interleaved", 0))
    return join_heads(result) if node[0].rank == 3 else result


def _operands(node: OnnxNode) -> tuple[Tensor, Tensor, Tensor]:
    heads, shared = node.attr("num_heads"), node.attr("kv_num_heads")
    fits = shared > 0 and heads % shared == 0
    require(
        fits, f"expected num_heads to be a multiple of kv_num_heads, found {heads} and {shared}"
    )
    if node.optional(1):
        q, k = split_heads(node[0], heads), split_heads(node[1], shared)
        k = k.conform((q.shape[0], *k.shape[1:]))
        return q, k, split_heads(node[2], shared).conform(k.shape)
    packed = split_heads(node[0], heads + 2 * shared)
    k, v = (packed.narrow(1, start, shared) for start in (heads, heads + shared))
    return packed.narrow(1, 0, heads), k, v


def _turns(node: OnnxNode, places: Tensor, total: Index) -> Tensor:
    """[batch, queries]: each row of the rotary tables. A first prompt counts from its first id."""
    b, (batch, count) = node.b, places.shape
    if (ids := node.optional(9)) is None:
        return places
    ids = ids.conform((batch, count))
    if node.optional(16):
        return ids
    first = ids.slice((0, 0), (1, 1))
    return (first + b.iota(count)).where(b.scalar(total).equals(b.scalar(count)), ids)


def _normalised(node: OnnxNode, x: Tensor, place: int, own_epsilon: str) -> Tensor:
    epsilon = node.attr(own_epsilon, node.attr("qk_norm_epsilon", 1e-6))
    wide = x.widened()
    size = ((wide * wide).mean([-1]) + epsilon).apply("sqrt")
    scaled: Tensor = wide / size * node[place].conform(x.shape[-1:]).widened()
    return scaled.to(x.dtype)


def _lengths(node: OnnxNode, batch: Index, total: Index) -> Tensor:
    """[batch, 1]: the keys of each row, with its new ones. More than `total` fail the run."""
    return checked_unsigned(node[5].to(I64).reshape((batch, 1)), total) + 1


def _by_group(x: Tensor, shared: Index) -> Tensor:
    """[batch, heads, queries, n] as [batch, shared heads, queries, group, n]. One head stays so."""
    batch, heads, count, size = x.shape
    sizes = (1, 1) if heads == 1 else (shared, heads // shared)
    return x.reshape((batch, *sizes, count, size)).move_axis(2, 3)


def _mixed(
    node: OnnxNode, q: Tensor, k: Tensor, v: Tensor, first: Tensor, last: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Attention to the keys from `first` to `last`, which are [batch, queries], and `output_qk`.

    The heads that share keys become further rows of one product.
    """
    b, (batch, heads, count, _), (_, shared, keys, _) = node.b, q.shape, k.shape
    scores = scaled_scores(node, _by_group(q, shared), k.unsqueeze(2))
    if cap := node.attr("softcap", 0.0):
        scores = (scores / cap).apply("tanh") * cap
    if bias := node.optional(10):
        require(bias.rank == 4, f"expected an attention_bias of four axes, found {bias}")
        bias = bias.pad((0,) * 4, (0, 0, 0, keys - bias.shape[3]))
        scores = scores + _by_group(bias, shared).widened()
    first, last = (x.unsqueeze(1, 3, 4) for x in (first, last))
    seen = b.iota(keys) <= last
    if node.attr("local_window_size", -1) >= 0:
        seen &= b.iota(keys) >= first.minimum(last)
    scores = b.select(seen, scores, -float("inf"))
    largest = scores.reduce("max", [-1])
    powers = (scores - largest).apply("exp")
    total = powers.reduce("add", [-1])
    if sinks := node.optional(11):
        sinks = sinks.conform((heads,)).reshape((1, heads, 1, 1))
        total = total + (_by_group(sinks, shared).widened() - largest).apply("exp")
    elif node.attr("smooth_softmax", 0) == 1:
        total = total + (-largest).apply("exp")
    mixed = powers @ v.unsqueeze(2).widened() / total
    if node.attr("local_window_size", -1) >= 0:
        mixed = mixed.where(first <= last, 0)
    mixed = mixed.move_axis(1, 2).reshape((batch, count, heads * v.shape[3])).to(q.dtype)
    if not node.wants(3):
        return mixed, None
    when = node.attr("qk_output", 0)
    require(when in (1, 2), f"expected a qk_output of 1 or 2 for its output_qk, found {when}")
    shown = scores.where(seen, 0) if when == 1 else powers / total
    return mixed, shown.move_axis(3, 2).reshape((batch, heads, count, keys)).to(q.dtype)


@converts_microsoft("GroupQueryAttention")
def group_query_attention(node: OnnxNode) -> list[Tensor | None]:
    """Each row of the batch has its own length, and may be padded at its end."""
    refuse(node, "sliding_window_cache", "k_quant_type", "v_quant_type", k_scale=12, v_scale=13)
    b, (q, k, v), window = node.b, _operands(node), node.attr("local_window_size", -1)
    require(window != 0, "expected a local_window_size of -1 or above 0, found 0")
    (batch, _, count, _), (total,) = q.shape, b.indices(node[6])
    b.check([total - count], "total_sequence_length is less than the number of queries")
    # A layer that shares another's cache has no keys of its own.
    added, held = k.shape[2], past.shape[past.axis(2)] if (past := node.optional(3)) else 0
    b.check_equal(added, count * sym.minimum(added, 1), "expected a key for each query, or none")
    lengths = _lengths(node, batch, total)
    if given := node.optional(16):
        kept = before = (lengths - given.to(I64).reshape((batch, 1))).maximum(0)
    else:
        b.check([held + added - total], "total_sequence_length is more than the past and new keys")
        kept, before = ((lengths - b.scalar(n)).maximum(0) for n in (added, count))
    places = before + b.iota(count)
    if node.optional(14) or node.optional(15):
        q, k = (
            _normalised(node, q, 14, "q_norm_epsilon"),
            _normalised(node, k, 15, "k_norm_epsilon"),
        )
    if node.attr("do_rotary", 0):
        turns = _turns(node, places.minimum(lengths - 1) if given else places, total)
        order = node.attr("rotary_interleaved", 0)
        q, k = (_rotated(node, x, turns.narrow(1, 0, x.shape[2]), 7, order) for x in (q, k))
    size = sym.maximum(total, held)
    k, v = (appended(node.optional(3 + n), x, kept, size) for n, x in enumerate((k, v)))
    last = places.minimum(lengths - 1) if node.attr("causal", 1) else lengths - 1
    mixed, scores = _mixed(node, q, k, v, places - (window - 1), last)
    return [mixed, k, v, scores and scores.narrow(3, 0, total)]

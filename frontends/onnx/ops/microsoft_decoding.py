"""ONNX Runtime's ops for decoders: rotary positions, and attention with a cache of shared heads."""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.onnx.microsoft import converts_microsoft, refuse, standard
from fusewright.frontends.onnx.node import OnnxNode
from fusewright.frontends.onnx.ops.microsoft_attention import join_heads, scaled_scores, split_heads

_UNSUPPORTED_INPUTS = {
    "attention_bias": 10,
    "head_sink": 11,
    "k_scale": 12,
    "v_scale": 13,
    "q_norm_weight": 14,
    "k_norm_weight": 15,
    "query_seqlens": 16,
}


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
        return (
            split_heads(node[0], heads),
            split_heads(node[1], shared),
            split_heads(node[2], shared),
        )
    packed = split_heads(node[0], heads + 2 * shared)
    k, v = (packed.narrow(1, start, shared) for start in (heads, heads + shared))
    return packed.narrow(1, 0, heads), k, v


def _appended(past: Tensor | None, new: Tensor, kept: Tensor, total: Index) -> Tensor:
    """In each row of the batch: `kept` entries of the past, then the new ones, then zeros."""
    b, (batch, heads, count, size) = new.builder, new.shape
    held = past.shape[past.axis(2)] if past else 0
    shape = (batch, heads, sym.maximum(total, held), size)
    place = b.iota(shape[2]).unsqueeze(1) - kept
    inside = place.maximum(0).minimum(b.scalar(count - 1))
    result = b.select(place.equals(inside), new.gather_elements(inside.broadcast(shape), 2), 0)
    if past is None:
        return result
    past = past.conform((batch, heads, held, size)).pad((0,) * 4, (0, 0, shape[2] - held, 0))
    return b.select(place < 0, past, result)


def _turns(node: OnnxNode, places: Tensor, total: Index) -> Tensor:
    """[batch, queries]: each row of the rotary tables. A first prompt counts from its first id."""
    b, (batch, _, count, _) = node.b, places.shape
    if (ids := node.optional(9)) is None:
        return places.reshape((batch, count))
    ids = ids.conform((batch, count))
    first = ids.slice((0, 0), (1, 1))
    return (first + b.iota(count)).where(b.scalar(total).equals(b.scalar(count)), ids)


@converts_microsoft("GroupQueryAttention")
def group_query_attention(node: OnnxNode) -> list[Tensor]:
    """Each row of the batch has its own length. Only a first prompt may be padded, at its end."""
    refuse(node, "sliding_window_cache", "k_quant_type", "v_quant_type", **_UNSUPPORTED_INPUTS)
    if node.attr("smooth_softmax", 0) == 1 or not node.attr("causal", 1):
        raise UnsupportedError("only causal attention with an ordinary softmax is supported")
    b, (q, k, v) = node.b, _operands(node)
    (batch, heads, count, size), shared = q.shape, k.shape[1]
    (total,) = b.indices(node[6])
    b.check([total - count], "total_sequence_length is less than the number of queries")
    # A layer that shares another's cache has no keys of its own.
    added, held = k.shape[2], past.shape[past.axis(2)] if (past := node.optional(3)) else 0
    b.check_equal(added, count * sym.minimum(added, 1), "expected a key for each query, or none")
    b.check([held + added - total], "total_sequence_length is more than the past and new keys")
    last = node[5].to(I64).reshape((batch, 1, 1, 1))
    # The lookup changes nothing, but it fails for a row whose length is not within the total.
    lengths = b.iota(total).gather(b.select(last < 0, b.scalar(total), last), 0) + 1
    places = (lengths - b.scalar(count)).maximum(0) + b.iota(count).unsqueeze(1)
    if node.attr("do_rotary", 0):
        turns, order = _turns(node, places, total), node.attr("rotary_interleaved", 0)
        q, k = (_rotated(node, x, turns.narrow(1, 0, x.shape[2]), 7, order) for x in (q, k))
    kept = (lengths - b.scalar(added)).maximum(0)
    k, v = (_appended(node.optional(3 + n), x, kept, total) for n, x in enumerate((k, v)))

    # The heads that share keys become further rows of one product.
    keys = k.shape[2]
    scores = scaled_scores(node, q.reshape((batch, shared, heads // shared * count, size)), k)
    scores = scores.reshape((batch, heads, count, keys))
    if cap := node.attr("softcap", 0.0):
        scores = (scores / cap).apply("tanh") * cap
    # A row of padding stands where the last true one does.
    places = places.minimum(lengths - 1)
    seen = b.iota(keys) <= places
    if (window := node.attr("local_window_size", -1)) >= 0:
        require(window > 0, "expected a local_window_size of -1 or above 0, found 0")
        seen &= b.iota(keys) > places - window
    shares = standard(node, "Softmax", [b.select(seen, scores, -float("inf"))])
    mixed = shares.reshape((batch, shared, heads // shared * count, keys)) @ v.widened()
    return [join_heads(mixed.reshape((batch, heads, count, v.shape[3]))).to(q.dtype), k, v]

"""Rotary positions. The op's definition computes them, once it is told which sizes are equal."""

from __future__ import annotations

from dataclasses import replace

from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.values import Value


def _with_last(x: Tensor, size: Index) -> Tensor:
    """`x`, whose last size is open, or else as it is."""
    return x if isinstance(x.shape[-1], int) else x.conform(replaced(x.shape, -1, size))


def _for_tokens(x: Tensor, tokens: Shape) -> Tensor:
    """`x`, whose first two sizes broadcast to those of the tokens."""
    b, own = x.builder, x.shape[:2]
    for common, size in zip(b.common_shape(own, tokens), tokens):
        b.check_equal(common, size, f"expected positions for {list(tokens)} tokens, found {x}")
    return x.broadcast((*(1 if old == 1 else new for old, new in zip(own, tokens)), *x.shape[2:]))


@converts("RotaryEmbedding")
def rotary_embedding(node: OnnxNode) -> list[Value | None]:
    """Open sizes are tied first, or each half of a head would broadcast against the tables."""
    x, tables, places = node[0], [node[1], node[2]], node.optional(3)
    heads = node.attr("num_heads", 0) if x.rank == 3 else 1
    ranks = [y.rank for y in (*tables, places) if y is not None]
    if x.rank not in (3, 4) or heads < 1 or ranks not in ([3, 3], [2, 2, 2]):
        return node.expand()
    head = x.shape[-1] // heads
    if turned := node.attr("rotary_embedding_dim", 0):
        head = turned + sym.maximum(head - turned, 0)
    else:
        head = turned = head if isinstance(head, int) else 2 * tables[0].shape[-1]
    x, tables = _with_last(x, heads * head), [_with_last(y, turned // 2) for y in tables]
    tokens = x.shape[0], x.shape[-2]
    if places is None:
        return replace(node, inputs=[x, *(_for_tokens(y, tokens) for y in tables)]).expand()
    return replace(node, inputs=[x, *tables, _for_tokens(places, tokens)]).expand()

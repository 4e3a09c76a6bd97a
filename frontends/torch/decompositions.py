"""Which ops PyTorch takes apart before we see them, and which it leaves whole."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch import _decomp
from torch._export.utils import _special_op_to_preserve_cia
from torch.export.exported_program import _override_composite_implicit_decomp

# PyTorch's dispatcher spells these with views that merge the axes of batches and heads, or with
# lookups of each element. Whole, they reach the passes as ONNX's ops do, and trace sooner.
_COMPOSITES = """
    linear matmul scaled_dot_product_attention
    upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec
    _upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec
    upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec upsample_bicubic2d.vec
    _upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec
"""
# Core ATen's table has these, and we have a better or a shorter way.
_KEPT = """
    _unsafe_view all all.dim all.dims col2im floor_divide grid_sampler_2d im2col reflection_pad1d
    reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d silu
    softplus t transpose.int unfold
"""
# That table lacks these, and PyTorch has a way to spell them in ops that we know.
_ADDED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional addmv bucketize dist lerp linalg_vector_norm
    log_sigmoid_forward logaddexp logaddexp2 native_batch_norm
"""


def _overloads(names: str) -> Iterator[Any]:
    for name in names.split():
        yield operator.attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten)


def kept() -> list[Any]:
    return [*_overloads(_COMPOSITES + _KEPT)]


@cache
def for_tracing() -> dict[Any, Any]:
    added = [operator.attrgetter(name)(torch.ops.aten) for name in _ADDED.split()]
    table = _decomp._core_aten_decompositions_post_autograd() | _decomp.get_decompositions(added)
    whole = set(kept())
    return {op: spell for op, spell in table.items() if op not in whole}


@cache
def for_export() -> dict[Any, Any]:
    """`run_decompositions` leaves each composite op whole that its table lacks."""
    table, whole = torch.export.default_decompositions().materialize(), set(kept())
    return {op: spell for op, spell in (for_tracing() | table).items() if op not in whole}


def keeping_composites() -> AbstractContextManager[Any]:
    """Leave the composite ops whole while tracing, by the means of `run_decompositions`."""
    whole = dict.fromkeys(_overloads(_COMPOSITES), _special_op_to_preserve_cia)
    context: AbstractContextManager[Any] = _override_composite_implicit_decomp(whole)
    return context

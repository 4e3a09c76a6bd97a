"""Fourier transforms."""

from __future__ import annotations

import math

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F64
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor


def fourier(x: Tensor, length: Index, inverse: bool = False, onesided: bool = False) -> Tensor:
    """[..., samples, 1 or 2] to [..., bins, 2], or to [..., length, 1] for a real inverse."""
    b, parts = x.builder, x.shape[-1]
    b.check(
        [parts - 1, 2 - parts],
        f"expected a last axis of 1 for reals or 2 for complex numbers, found {x}",
    )
    half, to_real = length // 2 + 1, inverse and onesided
    samples = sym.minimum(x.shape[-2], half if to_real else length)
    shape = (samples, parts, half if onesided and not inverse else length, 1 if to_real else 2)
    sample, part, frequency, result_part = (b.positions(shape, axis) for axis in range(4))
    period = b.scalar(sym.maximum(length, 1))
    turns = (sample * frequency).apply("rem", period).to(F64) / period.to(F64)
    # Each part of a complex product is one cosine, shifted by quarter turns.
    quarters = (part - result_part).to(F64) / 4
    basis = ((quarters + turns if inverse else quarters - turns) * math.tau).apply("cos")
    if to_real:
        # Each bin but the first and the middle one stands for its mirror image too.
        basis = basis.where(sample.equals(0) | (sample * 2).equals(period), basis * 2)
    if inverse:
        basis = basis / period.to(F64)
    # In f32, the terms that should cancel leave more noise than a fast transform does.
    rows = x.to(F64).narrow(-2, 0, samples).reshape((sym.product(x.shape[:-2]), samples * parts))
    product = rows @ basis.reshape((samples * parts, shape[2] * shape[3]))
    return product.reshape((*x.shape[:-2], *shape[2:])).to(x.dtype)

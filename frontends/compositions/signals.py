"""Fourier transforms."""

from __future__ import annotations

import math

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F64, I64, DType
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.sequential import FftOp

# Samples. A transform of no more is quicker as a matrix product.
_LONGEST_PRODUCT = 32


def fourier(x: Tensor, length: Index, inverse: bool = False, onesided: bool = False) -> Tensor:
    """[..., samples, 1 or 2] to [..., bins, 2], or to [..., length, 1] for a real inverse."""
    b, parts = x.builder, x.shape[-1]
    b.check(
        [parts - 1, 2 - parts],
        f"expected a last axis of 1 for reals or 2 for complex numbers, found {x}",
    )
    is_short = isinstance(length, int) and length <= _LONGEST_PRODUCT
    transform = _by_product if is_short else _by_fft
    return transform(x.widened(), length, inverse, onesided).to(x.dtype)


def _by_product(x: Tensor, length: Index, inverse: bool, onesided: bool) -> Tensor:
    b, parts = x.builder, x.shape[-1]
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
    elif parts == 1:
        # Rounding must not give a phase to the bins that are real.
        is_real = _is_own_mirror(b, shape[2], length).along(2, 4)
        basis = basis.where(~is_real | result_part.equals(0), 0)
    # In f32, the terms that should cancel leave more noise than a fast transform does.
    rows = x.to(F64).narrow(-2, 0, samples).reshape((sym.product(x.shape[:-2]), samples * parts))
    product = rows @ basis.reshape((samples * parts, shape[2] * shape[3]))
    return product.reshape((*x.shape[:-2], *shape[2:]))


def _by_fft(x: Tensor, length: Index, inverse: bool, onesided: bool) -> Tensor:
    """The functions below take complex numbers as [list, part, ...]."""
    b, (*outer, given, parts) = x.builder, x.shape
    half, to_real = length // 2 + 1, inverse and onesided
    samples = sym.minimum(given, half if to_real else length)
    z = x.narrow(-2, 0, samples).reshape((sym.product(outer), samples, parts)).move_axis(2, 1)
    z = z.pad((0, 0, 0), (0, 2 - parts, 0))
    if to_real:
        # Each bin but the first and the middle one stands for its mirror image too.
        z = z.where(_is_own_mirror(b, samples, length), z * 2)
    z = _any_length(
        _conjugate(z) if inverse else z, length, half if onesided and not inverse else length
    )
    if inverse:
        z = _conjugate(z) * (1 / b.scalar(length, x.dtype))
    elif parts == 1:
        # Rounding must not give a phase to the bins that are real.
        z = z.where(~_is_own_mirror(b, z.shape[2], length) | b.constant([[True], [False]]), 0)
    z = z.narrow(1, 0, 1) if to_real else z
    return z.move_axis(1, 2).reshape((*outer, z.shape[2], z.shape[1]))


def _is_own_mirror(b: Builder, count: Index, length: Index) -> Tensor:
    return b.iota(count).equals(0) | (b.iota(count) * 2).equals(b.scalar(length))


def _conjugate(z: Tensor) -> Tensor:
    return z * z.builder.constant([1, -1], z.dtype).along(1, z.rank)


def _times(z: Tensor, other: Tensor) -> Tensor:
    return z * other.narrow(1, 0, 1) + z.flipped(1) * -_conjugate(other.narrow(1, 1, 1))


def _circle(steps: Tensor, period: Index, dtype: DType) -> Tensor:
    """[1, 2, ...]: exp(-2 pi i steps / period), for whole steps in f64."""
    b = steps.builder
    quarters = b.constant([0.25, 0.5], F64).along(1, steps.rank + 2)
    whole = b.scalar(sym.maximum(period, 1), F64)
    # Whole turns are taken off before anything is rounded.
    turns = (steps - (steps * (1 / whole)).apply("roundeven") * whole) * (1 / whole) + quarters
    # Constants are folded, so they may as well have every digit.
    rest = (turns - turns.apply("roundeven")).to(F64 if isinstance(period, int) else dtype)
    return (rest * math.tau).apply("sin").to(dtype)


def _sides(b: Builder, length: Index) -> tuple[Index, Index]:
    """Two powers of two. Their product is the length if that is one, and else at least twice it."""
    if isinstance(length, int):
        bits = (length - 1).bit_length() + (length.bit_count() > 1)
        return 1 << bits // 2, 1 << (bits + 1) // 2
    size, one = b.scalar(length), b.constant(1, I64)
    doublings = (b.constant([1 << n for n in range(62)]) < size).to(I64).reduce("add", [0])
    doublings = doublings + (~(size & (size - 1)).equals(0)).to(I64)
    rows, columns = b.indices(one.apply("shift_left", (doublings + b.iota(2)) / 2), signed=False)
    return rows, columns


def _any_length(z: Tensor, length: Index, bins: Index) -> Tensor:
    """The first bins of the transform. Bluestein's algorithm makes it a cyclic convolution."""
    b, samples = z.builder, z.shape[2]
    rows, columns = _sides(b, length)
    if (size := rows * columns) == length:
        return _four_steps(z, rows, columns).narrow(2, 0, bins)
    places = b.iota(size).to(F64)
    distances = places.minimum(b.scalar(size, F64) - places)
    chirp = _circle(distances * distances, 2 * length, z.dtype)
    # For a power of two the chirp repeats, so the convolution needs no more room than the signal.
    b.check([size - length], f"cannot transform {length} samples")
    kernel = _four_steps(_conjugate(chirp), rows, columns) * (1 / b.scalar(size, z.dtype))
    spectrum = _times(_four_steps(_times(z, chirp.narrow(2, 0, samples)), rows, columns), kernel)
    bins = sym.minimum(bins, size)
    result = _conjugate(_four_steps(_conjugate(spectrum), rows, columns).narrow(2, 0, bins))
    return _times(result, chirp.narrow(2, 0, bins))


def _four_steps(z: Tensor, rows: Index, columns: Index) -> Tensor:
    """The transform of a signal that zeros fill up to a matrix: its columns, and then its rows."""
    b, (count, _, samples) = z.builder, z.shape
    z = z.pad((0, 0, 0), (0, 0, rows * columns - samples)).reshape((count, 2, rows, columns))
    down, across = (b.positions((columns, rows), axis).to(F64) for axis in range(2))
    z = FftOp.emit(z).move_axis(3, 2)
    z = FftOp.emit(_times(z, _circle(down * across, rows * columns, z.dtype)))
    return z.reshape((count, 2, rows * columns))

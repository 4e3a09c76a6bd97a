"""Complex numbers, as two tensors: Fourier transforms, moves, and the plainest arithmetic."""

from __future__ import annotations

from typing import Any

from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import atan2, hypot
from fusewright.frontends.compositions.signals import fourier
from fusewright.frontends.torch.call import COMPLEX, CONVERTERS, Complex, TorchCall, converts
from fusewright.frontends.torch.ops.arithmetic import both, has_sign

# These act on each part by itself. Any other tensor that they take is an index.
_LINEAR = """
    _unsafe_view alias clone detach expand flip index.Tensor index_select lift_fresh_copy mean
    mean.dim neg permute repeat select.int slice.Tensor squeeze.dim squeeze.dims sum.dim_IntList t
    transpose.int unfold unsqueeze view
"""


def from_pairs(x: Tensor) -> Complex:
    return Complex(*(x.narrow(-1, part, 1).squeeze(-1) for part in (0, 1)))


def to_pairs(z: Complex) -> Tensor:
    return z.real.builder.concat([part.unsqueeze(-1) for part in z], -1)


def _complex(call: TorchCall, value: Any) -> Complex:
    if isinstance(value, Complex | complex):
        return Complex(call.tensor(value.real), call.tensor(value.imag))
    real = call.tensor(value)
    return Complex(real, call.tensor(0).broadcast(real.shape))


@converts(_LINEAR, table=COMPLEX)
def by_parts(call: TorchCall, z: Any, *args: Any, **kwargs: Any) -> Complex:
    return Complex(*(CONVERTERS[call.op_type](call, x, *args, **kwargs) for x in _complex(call, z)))


@converts("cat", table=COMPLEX)
def cat(call: TorchCall, parts: list[Any], axis: int) -> Complex:
    columns = zip(*(_complex(call, z) for z in parts))
    return Complex(*(CONVERTERS[call.op_type](call, [*column], axis) for column in columns))


@converts("constant_pad_nd", table=COMPLEX)
def pad(call: TorchCall, z: Complex, pads: list[Index], value: Any) -> Complex:
    parts = zip(z, _complex(call, value))
    return Complex(*(CONVERTERS[call.op_type](call, x, pads, filler) for x, filler in parts))


@converts("_to_copy", table=COMPLEX)
def cast(call: TorchCall, z: Any) -> Complex:
    if call.result.dtype.kind != "c":
        raise UnsupportedError("it drops the imaginary part")
    return _complex(call, z)


@converts("view_as_real", table=COMPLEX)
def as_real(call: TorchCall, z: Complex) -> Tensor:
    return to_pairs(z)


@converts("view_as_complex", table=COMPLEX)
def as_complex(call: TorchCall, x: Tensor) -> Complex:
    return from_pairs(x)


@converts("complex polar", table=COMPLEX)
def made(call: TorchCall, a: Tensor, b: Tensor) -> Complex:
    shape = call.b.common_shape(a.shape, b.shape)
    parts = (a, b) if call.name == "complex" else (a * b.apply("cos"), a * b.apply("sin"))
    return Complex(*(x.broadcast(shape) for x in parts))


@converts("abs", table=COMPLEX)
def magnitude(call: TorchCall, z: Complex) -> Tensor:
    return hypot(z.real, z.imag)


@converts("angle", table=COMPLEX)
def angle(call: TorchCall, z: Complex) -> Tensor:
    return atan2(z.imag, z.real, has_sign)


def _product(a: Complex, b: Complex) -> Complex:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@converts(both("mul"), table=COMPLEX)
def multiply(call: TorchCall, a: Any, b: Any) -> Complex:
    return _product(_complex(call, a), _complex(call, b))


@converts(both("add sub"), table=COMPLEX)
def add(call: TorchCall, a: Any, b: Any, alpha: Any) -> Complex:
    other = _complex(call, b) if alpha == 1 else multiply(call, b, alpha)
    return Complex(*(x.apply(call.name, y) for x, y in zip(_complex(call, a), other)))


def _along(x: Tensor, axis: int, length: Index, inverse: bool, onesided: bool = False) -> Tensor:
    """A transform of pairs along one axis. An inverse one divides by the length."""
    return fourier(x.move_axis(axis, -2), length, inverse, onesided).move_axis(-2, axis)


def _normalised(call: TorchCall, x: Tensor, lengths: list[Index], mode: int, done: int) -> Tensor:
    """A mode divides by the lengths' product to the power of 0, 1/2 or 1. `done` is one too."""
    count = call.tensor(sym.product(lengths))
    return x if mode == done else x * count.apply("pow", (done - mode) / 2)


@converts("_fft_r2c", table=COMPLEX)
def from_signal(call: TorchCall, x: Tensor, axes: list[int], mode: int, onesided: bool) -> Complex:
    pairs = _along(x.unsqueeze(-1), axes[-1], x.shape[axes[-1]], False, onesided)
    for axis in axes[:-1]:
        pairs = _along(pairs, axis, x.shape[axis], False)
    return from_pairs(_normalised(call, pairs, [x.shape[axis] for axis in axes], mode, 0))


@converts("_fft_c2c", table=COMPLEX)
def transform(call: TorchCall, z: Complex, axes: list[int], mode: int, forward: bool) -> Complex:
    pairs, lengths = to_pairs(z), [z.real.shape[axis] for axis in axes]
    for axis, length in zip(axes, lengths):
        pairs = _along(pairs, axis, length, not forward)
    return from_pairs(_normalised(call, pairs, lengths, mode, 0 if forward else 2))


@converts("_fft_c2r", table=COMPLEX)
def to_signal(call: TorchCall, z: Complex, axes: list[int], mode: int, last: Index) -> Tensor:
    pairs, lengths = to_pairs(z), [z.real.shape[axis] for axis in axes[:-1]]
    for axis, length in zip(axes, lengths):
        pairs = _along(pairs, axis, length, True)
    signal = _along(pairs, axes[-1], last, True, True).squeeze(-1)
    return _normalised(call, signal, [*lengths, last], mode, 2)

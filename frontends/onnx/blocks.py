"""Matrices whose rows are quantised in blocks, as several ops store them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from xdsl.ir import SSAValue

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, U8, Array
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.dialects.graph.movement import ReshapeOp, TransposeOp
from fusewright.dialects.graph.packed import dequantized
from fusewright.dialects.graph.values import ConstantOp, weight_name
from fusewright.frontends.onnx.values import Encoded
from fusewright.terms.packing import TABLES, Format


def bits_of(x: Tensor) -> int:
    """The bits of each element: 8, or fewer for a narrow type that is held in bytes."""
    return int(TensorProto.DataType.Name(x.code)[-1]) if isinstance(x, Encoded) else 8


def _stored(value: SSAValue) -> tuple[Array, str] | None:
    """A constant under whatever shape or type, and its name."""
    op = value.owner
    if isinstance(op, ConstantOp):
        return op.array(), weight_name(op)
    if not isinstance(op, ReshapeOp | TransposeOp | CastOp) or not (found := _stored(op.input)):
        return None
    (array, name), (dtype, shape) = found, op.result.type.data
    if isinstance(op, TransposeOp):
        return array.transpose(op.perm.numbers), name
    return array.reshape([*map(sym.estimate, shape)]).astype(dtype, copy=False), name


class Numbers(NamedTuple):
    """A matrix of numbers. With `bits`, each element is a byte of several, the first lowest."""

    stored: Tensor
    bits: int = 8
    is_first_highest: bool = False

    @property
    def _shifts(self) -> list[int]:
        return sorted(range(0, 8, self.bits), reverse=self.is_first_highest)

    def require(self, count: Index) -> None:
        x = self.stored
        require(self.bits == 8 or x.dtype == U8, f"expected packed bytes, found {x}")
        room = x.shape[1] * len(self._shifts) - count
        x.builder.check([room], f"{x} has no rows of {count} numbers")

    def tensor(self, count: Index) -> Tensor:
        """The first `count` numbers of each row, unpacked."""
        x = self.stored
        if self.bits < 8:
            x = x.unsqueeze(-1).apply("shift_right", x.builder.constant(self._shifts, U8))
            x = (x & (2**self.bits - 1)).reshape((x.shape[0], sym.product(x.shape[1:])))
        return x.narrow(1, 0, count)

    def array(self, count: int) -> Array:
        """What `tensor` gives, as an array. The matrix must be a constant."""
        found = _stored(self.stored.value)
        assert found
        array = found[0]
        if self.bits < 8:
            parts = [(array >> shift) & (2**self.bits - 1) for shift in self._shifts]
            array = np.stack(parts, -1).reshape(len(array), -1)
        return array[:, :count]


class Blocks(NamedTuple):
    """`(step - zero) * scale` along rows of `length`. The last block may be partial."""

    steps: Numbers
    scales: Tensor
    zeros: Numbers | int
    length: Index
    block: int
    format: Format

    def real(self, rounds: bool = False) -> Tensor:
        """The matrix in f32. Constant steps stay packed, and `rounds` is `graph.dequantize`'s."""
        require(self.block > 0, f"expected a positive block_size, found {self.block}")
        count = sym.ceil_div(self.length, self.block)
        scales = self.scales.reshape((self.steps.stored.shape[0], count))
        self.steps.require(self.length)
        given = [self.steps.stored, scales]
        if isinstance(self.zeros, Numbers):
            self.zeros.require(count)
            given.append(self.zeros.stored.conform((scales.shape[0], self.zeros.stored.shape[1])))
        found = [*filter(None, (_stored(x.value) for x in given))]
        can_pack = self.block % self.format.per_word == 0 and isinstance(self.length, int)
        if len(found) == len(given) and can_pack and found[1][0].size:
            return self._packed(found[1][0], rounds, found[0][1])

        def spread(x: Tensor) -> Tensor:
            return x.to(F32).remap(1, self.length, lambda place: place // self.block)

        steps, table = self.steps.tensor(self.length), self.format.table
        if table:
            steps = scales.builder.constant(TABLES[table]).gather(steps.to(dtypes.I64), 0)
        zeros = self.zeros if isinstance(self.zeros, int) else spread(self.zeros.tensor(count))
        return (steps.to(F32) - zeros) * spread(scales)

    def _packed(self, scales: Array, rounds: bool, name: str) -> Tensor:
        (rows, count), length = scales.shape, sym.estimate(self.length)
        steps = self.steps.array(length)
        zeros = np.array([self.zeros]) if isinstance(self.zeros, int) else self.zeros.array(count)
        if steps.dtype.kind == "i":
            middle = 2 ** (self.format.bits - 1)
            steps, zeros = ((x.astype(dtypes.I16) + middle).astype(U8) for x in (steps, zeros))
        if missing := count * self.block - length:
            steps = np.pad(steps, ((0, 0), (0, missing)))
        fields, b = steps.reshape(rows, count, self.block), self.scales.builder
        return dequantized(b, fields, scales, zeros, self.format, rounds, name).narrow(1, 0, length)


def along_axis(
    data: Tensor,
    scales: Tensor,
    zeros: Tensor | int,
    axis: int,
    block: int,
    format: Format,
    bits: int = 8,
) -> Tensor:
    """A tensor in f32 whose blocks run along any one axis. `bits` is that of `Numbers`."""

    def rows(x: Tensor) -> Tensor:
        require(x.rank == data.rank, f"expected the rank of {data}, found {x}")
        x = x.move_axis(axis, -1)
        return x.reshape((sym.product(x.shape[:-1]), x.shape[-1]))

    length, outer = data.shape[axis] * (8 // bits), data.shape[:axis] + data.shape[axis + 1 :]
    require(block > 0, f"expected a positive block_size, found {block}")
    scales = scales.conform(replaced(data.shape, axis, sym.ceil_div(length, block)))
    points = zeros if isinstance(zeros, int) else Numbers(rows(zeros), bits)
    blocks = Blocks(Numbers(rows(data), bits), rows(scales), points, length, block, format)
    return blocks.real().reshape((*outer, length)).move_axis(-1, axis)


def regrouped(x: Tensor, weights: Blocks, groups: Tensor) -> tuple[Tensor, Blocks]:
    """The factors of a product whose depth is sorted by `groups`, the block of each place.

    Each group is padded to the size of the largest, with zeros in `x`.
    """
    b, depth = x.builder, sym.estimate(weights.length)
    if not (found := _stored(groups.value)):
        raise UnsupportedError("g_idx must be a constant")
    numbers, count = found[0].reshape(-1)[:depth], -(-depth // weights.block)
    fits = len(numbers) == depth and 0 <= numbers.min() <= numbers.max() < count
    require(fits, f"expected a g_idx below {count} for each of {depth} places")
    if (numbers == np.arange(depth) // weights.block).all():
        return x, weights
    sizes = np.bincount(numbers, minlength=count)
    block = -(-int(sizes.max()) // weights.block) * weights.block
    places = np.full((count, block), depth)
    places[np.arange(block) < sizes[:, None]] = np.argsort(numbers, kind="stable")
    order, inside = places.reshape(-1), np.minimum(places.reshape(-1), depth - 1)
    weights.steps.require(depth)
    if stored := _stored(weights.steps.stored.value):
        steps = b.constant(weights.steps.array(depth)[:, inside], name=stored[1])
    else:
        steps = weights.steps.tensor(depth).gather(b.constant(inside), 1)
    x = x.conform((*x.shape[:-1], depth)).pad((0,) * x.rank, (*(0,) * (x.rank - 1), 1))
    changed = weights._replace(steps=Numbers(steps), length=len(order), block=block)
    return x.gather(b.constant(order), -1), changed

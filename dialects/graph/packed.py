"""Weights that stay in a few bits each."""

from __future__ import annotations

import numpy as np
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, prop_def

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I32, Array
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import IndexAttr, TensorType, tensor_type
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.indexed import IndexedOp, element_of
from fusewright.dialects.scalar import PackedOp, format_properties
from fusewright.terms import term as T
from fusewright.terms.packing import Format, Unpack
from fusewright.terms.term import Term


@irdl_op_definition
class DequantizeOp(IndexedOp, PackedOp):
    """A matrix of f32 whose rows are blocks of packed fields: `(field - zero) * scale`.

    A panel is some rows side by side. `words` is [panels, blocks, words of a block, rows of a
    panel], and `scales` and `zeros` are [panels, blocks, rows of a panel]. One zero may serve all
    blocks, and none stands for 0. The op is never folded.
    """

    name = "graph.dequantize"
    words = operand_def(TensorType)
    scales = operand_def(TensorType)
    zeros = opt_operand_def(TensorType)
    rows = prop_def(IndexAttr)

    @property
    def panel(self) -> int:
        return sym.estimate(tensor_type(self.words).shape[3])

    def infer(self) -> TensorType:
        self.verify_format()
        words = tensor_type(self.words)
        fits = words.dtype == I32 and len(words.shape) == 4 and not sym.symbols(*words.shape)
        require(fits, f"expected four fixed axes of i32, found {words.spell()}")
        panels, blocks, count, panel = words.shape
        for value in self.operands[1:]:
            kind = tensor_type(value)
            fits = kind.shape == (panels, blocks, panel) or (value is self.zeros and not kind.shape)
            fits &= dtypes.is_float(kind.dtype) or (value is self.zeros and kind.dtype == dtypes.U8)
            require(fits, f"expected floats of {[panels, blocks, panel]}, found {kind.spell()}")
        rows = self.rows.number
        fits = min(rows, self.panel) > 0 and sym.ceil_div(rows, panel) == panels
        require(fits, f"expected rows that need {panels} panels of {panel}, found {rows}")
        return TensorType.of(F32, (rows, blocks * count * self.format.per_word))

    def element(self, at: Shape) -> Term:
        (row, place), per_word = at, self.format.per_word
        block = tensor_type(self.words).shape[2] * per_word
        index = (row // self.panel, place // block, row % self.panel)
        word = element_of(self.words, (*index[:2], place % block // per_word, index[2]))
        zero = T.constant(0, F32)
        if self.zeros:
            zero = element_of(self.zeros, index if tensor_type(self.zeros).shape else ()).to(F32)
        args = (word, T.position(place), element_of(self.scales, index).to(F32), zero)
        return T.make(Unpack, F32, args, self.format, bool(self.rounds))


def dequantized(
    b: Builder, fields: Array, scales: Array, zeros: Array, format: Format, rounds: bool, name: str
) -> Tensor:
    """The op for constant `fields` of [rows, blocks, block], with panels of one row."""
    shared = zeros.reshape(-1)[0]
    arrays = {
        name: format.words(fields)[..., None],
        f"{name}.scales": scales[..., None],
        f"{name}.zeros": np.asarray(shared, F32) if (zeros == shared).all() else zeros[..., None],
    }
    values = [b.constant(array, name=hint).value for hint, array in arrays.items()]
    op = DequantizeOp.of(*values, rows=len(fields), **format_properties(format, rounds))
    return b.tensor(b.insert(op).result)


OPS = [DequantizeOp]

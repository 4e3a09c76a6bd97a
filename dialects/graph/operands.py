"""Ops for values that a model gives as operands, and that are better held as attributes."""

from __future__ import annotations

from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import IndicesAttr, NumbersAttr, TensorType, tensor_type
from fusewright.dialects.base import Op, require
from fusewright.dialects.graph.indexed import IndexedOp, element_of
from fusewright.terms import term as T
from fusewright.terms.term import Term


@irdl_op_definition
class ExpectOp(Op):
    """Ends the run with an error unless a tensor of integers has these elements.

    No importer makes it. Stored IR has it where a list of sizes or axes was an operand.
    """

    name = "graph.expect"
    input = operand_def(TensorType)
    equals = prop_def(IndicesAttr)

    def verify_(self) -> None:
        kind, count = tensor_type(self.input), len(self.equals.numbers)
        fits = not dtypes.is_float(kind.dtype) and sym.product(kind.shape) == count
        require(fits, f"expected {count} integers, found {kind.spell()}")


@irdl_op_definition
class ClampOp(IndexedOp):
    """min(max(x, low), high), where either bound may be absent. NaN is passed on."""

    name = "graph.clamp"
    input = operand_def(TensorType)
    low = opt_prop_def(NumbersAttr)
    high = opt_prop_def(NumbersAttr)

    def bounds(self) -> dict[str, Array]:
        """The bounds that it has, in order, by the operation that applies each."""
        dtype = tensor_type(self.input).dtype
        given = {"max": self.low, "min": self.high}
        return {name: x.array(dtype).reshape(()) for name, x in given.items() if x is not None}

    def infer(self) -> TensorType:
        kind = tensor_type(self.input)
        given = [bound for bound in (self.low, self.high) if bound is not None]
        fits = all(len(bound.data) == 1 and bound.fits(kind.dtype) for bound in given)
        require(fits, f"expected one {dtypes.NAME[kind.dtype]} value for each bound")
        return kind

    def element(self, at: Shape) -> Term:
        x = element_of(self.input, at)
        value = x.widened()
        for name, bound in self.bounds().items():
            value = T.arithmetic(name, value, T.constant(bound, x.dtype).widened())
        return value.to(x.dtype)


OPS = [ExpectOp, ClampOp]

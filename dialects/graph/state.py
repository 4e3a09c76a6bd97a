"""Ops that add entries to a cache."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from fusewright.core import ranges
from fusewright.core.dtypes import I64
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import IndexAttr, LayoutAttr, TensorType, tensor_type
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.indexed import IndexedOp, element_of, require_axis, require_one_dtype
from fusewright.dialects.graph.sequential import SequentialOp
from fusewright.terms import term as T
from fusewright.terms.term import Term


def _require_starts(starts: SSAValue, shape: Shape, axis: int) -> None:
    require_axis(axis, shape)
    kind, counts = tensor_type(starts), [(1,), *[shape[:1]] * (axis > 0)]
    fits = kind.dtype == I64 and kind.shape in counts
    require(fits, f"expected one start, or one for each row of the batch, found {kind.spell()}")


def start_of(starts: SSAValue, at: Shape) -> Term:
    """The start that belongs to the row of the batch in which an element lies."""
    return element_of(starts, [0 if tensor_type(starts).shape == (1,) else at[0]])


@irdl_op_definition
class AppendOp(IndexedOp):
    """`size` entries along an axis: those of `past` up to a start, then the `new` ones, then zeros.

    Each row of the batch, which is the first axis, may have a start of its own.
    """

    name = "graph.append"
    past = operand_def(TensorType)
    new = operand_def(TensorType)
    starts = operand_def(TensorType)
    axis = prop_def(IndexAttr)
    size = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        require_one_dtype([self.past, self.new])
        past, new, axis = tensor_type(self.past), tensor_type(self.new), self.axis.number
        _require_starts(self.starts, new.shape, axis)
        fits = len(past.shape) == len(new.shape)
        fits = fits and replaced(past.shape, axis) == replaced(new.shape, axis)
        require(fits, f"expected equal sizes off axis {axis}, found {past.spell()}, {new.spell()}")
        return TensorType.of(new.dtype, replaced(new.shape, axis, self.size.data))

    def element(self, at: Shape) -> Term:
        axis = self.axis.number
        held, count = (tensor_type(x).shape[axis] for x in (self.past, self.new))
        place = T.position(at[axis]) - start_of(self.starts, at)
        entry = T.lookup(T.maximum(place, 0))
        new = element_of(self.new, replaced(at, axis, entry), [count - 1 - entry])
        return T.select(place < 0, element_of(self.past, at, ranges.within(at[axis], held)), new)

    def composed(self, past: Tensor, new: Tensor, starts: Tensor) -> Tensor:
        """Build its result from ops that other runtimes have."""
        b, axis, shape = new.builder, self.axis.number, self.result.type.shape
        zeros, count = (0,) * new.rank, b.scalar(new.shape[axis])
        place = b.positions(shape, axis) - starts.along(0, new.rank)
        entries = place.maximum(0).minimum(count).broadcast(shape)
        new = new.pad(zeros, replaced(zeros, axis, 1)).gather_elements(entries, axis)
        past = past.pad(zeros, replaced(zeros, axis, shape[axis] - past.shape[axis]))
        return b.select(place < 0, past, new)


@irdl_op_definition
class OverwriteOp(SequentialOp):
    """`graph.append` in place, on a state that has a `layout` and the room for `size` entries.

    The result is the memory of `state`, which is an argument of the function with no other use.
    """

    name = "graph.overwrite"
    state = operand_def(TensorType)
    new = operand_def(TensorType)
    starts = operand_def(TensorType)
    size = prop_def(IndexAttr)
    layout = prop_def(LayoutAttr)

    def infer(self) -> TensorType:
        layout, shape = self.layout.data, tensor_type(self.new).shape
        require(not (why := layout.obstacle(len(shape))), why or "")
        _require_starts(self.starts, shape, layout.axis)
        kind = TensorType.of(
            layout.dtype, layout.shape(replaced(shape, layout.axis, self.size.data))
        )
        found = tensor_type(self.state)
        require(kind == found, f"expected a state of {kind.spell()}, found {found.spell()}")
        return kind

    def verify_(self) -> None:
        super().verify_()
        function, is_argument = self.parent_op(), isinstance(self.state.owner, Block)
        has_state = isinstance(function, FuncOp) and "states" in function.attributes
        is_own = has_state and is_argument and self.state.has_one_use()
        require(is_own, "expected a state of its function, which nothing else uses")


OPS = [AppendOp, OverwriteOp]

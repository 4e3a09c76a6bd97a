"""Reading tables at places that are right by construction, as in a walk down a tree."""

from __future__ import annotations

from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from fusewright.core import dtypes
from fusewright.core.dtypes import I32
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import IndexAttr, TensorType, tensor_type
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor, replaced
from fusewright.dialects.graph.indexed import (
    IndexedOp,
    broadcast_element,
    broadcast_shape,
    element_of,
    require_axis,
)
from fusewright.dialects.graph.movement import clamped_index
from fusewright.terms.term import Term


@irdl_op_definition
class LookUpOp(IndexedOp):
    """The table's element at each place along an axis. Its other axes broadcast with the places.

    A place outside the axis stands for the last one, so unlike a gather it never fails, and costs
    no test. The places are i32, and the axis has a fixed size.
    """

    name = "graph.look_up"
    table = operand_def(TensorType)
    places = operand_def(TensorType)
    axis = prop_def(IndexAttr)

    def infer(self) -> TensorType:
        (dtype, shape), places = tensor_type(self.table).data, tensor_type(self.places)
        require_axis(axis := self.axis.number, shape)
        fits = places.dtype == I32 and len(places.shape) == len(shape)
        require(fits, f"expected places of i32 and rank {len(shape)}, found {places.spell()}")
        size = shape[axis]
        fits = isinstance(size, int) and 0 < size <= dtypes.limits(I32)[1]
        require(fits, f"expected an axis of a fixed size that is not empty, found {size}")
        return TensorType.of(dtype, broadcast_shape([replaced(shape, axis, 1), places.shape]))

    def element(self, at: Shape) -> Term:
        shape, axis = tensor_type(self.table).shape, self.axis.number
        place = clamped_index(broadcast_element(self.places, at), shape[axis])
        index = tuple(0 if size == 1 else i for i, size in zip(at, shape))
        return element_of(self.table, replaced(index, axis, place))


def look_up(table: Tensor, places: Tensor, axis: int = -1) -> Tensor:
    """`graph.look_up`. A table of a lower rank gains leading axes."""
    rank = max(table.rank, places.rank)
    axis = table.axis(axis) + rank - table.rank
    table, places = (x.unsqueeze(*range(rank - x.rank)) for x in (table, places))
    return table.builder.emit(LookUpOp, table, places.to(I32), axis=axis)


OPS = [LookUpOp]

"""Lists of bounds or sizes that a Slice cuts out of a tensor, as `ids[i:i + 1]` in a loop.

Such a slice is shorter where it runs past the end, so its length is an expression. An op that takes
it as a list needs a number, which is here the length that it has otherwise. The run checks that.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from fusewright.core import limits
from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.elementwise import CastOp, ElementwiseOp, SelectOp
from fusewright.dialects.graph.movement import BroadcastOp, ConcatOp, ReshapeOp, SliceOp
from fusewright.frontends.onnx.values import Value

# The places of each op's lists. Those of one op are equally long.
_LISTS = {"Slice": (1, 2, 3, 4), "ConstantOfShape": (0,), "Resize": (3,)}
_LISTS |= dict.fromkeys(("Reshape", "Expand", "Tile", "Pad", "Split"), (1,))
# Elements. An open size is taken to be this, so that no usual slice runs past its end.
_LONG = 1 << 20


def _usual_length(value: SSAValue, known: dict[SSAValue, int | None]) -> int | None:
    size, op = sym.product(tensor_type(value).shape), value.owner
    if isinstance(size, int):
        return size
    if value not in known:
        known[value] = None
        if isinstance(op, ConcatOp):
            parts = [_usual_length(x, known) for x in op.operands]
            known[value] = None if None in parts else sum(filter(None, parts))
        elif isinstance(op, ElementwiseOp | SelectOp | CastOp | ReshapeOp | BroadcastOp):
            same = (x for x in op.operands if sym.symbols(*tensor_type(x).shape))
            known[value] = next(filter(None, (_usual_length(x, known) for x in same)), None)
        elif isinstance(op, SliceOp):
            # At the start of a long tensor. Bounds from data tell nothing, and count as 1 apart.
            whole = dict.fromkeys(sym.symbols(*tensor_type(op.input).shape), _LONG)
            known[value] = max(
                int(sym.evaluate(size, dict.fromkeys(sym.symbols(size), 0) | whole)), 1
            )
    return known[value]


def with_fixed_lengths(op_type: str, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
    places = _LISTS.get(op_type, ())
    lists = {n: x for n, x in enumerate(inputs) if n in places and isinstance(x, Tensor)}
    open_ones = {n: x for n, x in lists.items() if x.rank == 1 and sym.symbols(x.size)}
    if not open_ones:
        return inputs
    fixed_first = sorted(lists, key=open_ones.__contains__)
    length = next(filter(None, (_usual_length(lists[n].value, {}) for n in fixed_first)), None)
    if length is None or length > 2 * limits.RANK.most:
        return inputs
    message = f"expected a list of length {length}, found a slice of another length"
    return [
        open_ones[n].conform((length,), message) if n in open_ones else x
        for n, x in enumerate(inputs)
    ]

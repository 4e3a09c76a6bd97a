"""An ascgraph: elementwise nodes over one iteration space, between strided loads and stores.

A node's value is a tensor with all of the graph's axes, in the graph's order. It has size 1
along those that it is broadcast over.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.ascend.elementwise import ELEMENTWISE
from fusewright.frontends.ascend.ge_text import dtype_of
from fusewright.frontends.compositions.movement import flat, strided
from fusewright.frontends.sizes import require_bounded

OP_TYPES = {"Data", "Load", "Broadcast", "Cast", "Store", "Output", *ELEMENTWISE}
_OPERATORS: dict[type, Callable[[Any, Any], Index]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
# The largest exponent in a size. A power is written out as a product.
_MOST_POWER = 8


def size_of(text: str, symbols: Mapping[str, Index]) -> Index:
    """A size such as "10", "s0" or "(10 * s1)"."""

    def value(node: ast.expr) -> Index:
        size = unbounded(node)
        require_bounded([size], 1, "a tensor")
        return size

    def unbounded(node: ast.expr) -> Index:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if name in symbols:
                return symbols[name]
            case ast.Name(name):
                raise ModelError(f"the symbol {name!r} is not a size of any input")
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power <= _MOST_POWER:
                return sym.product([value(left)] * power)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.Call(ast.Name("Max" | "Min" as name), [_, _, *_] as operands):
                return sym.FUNCTIONS[name.lower()](*map(value, operands))
        raise SyntaxError

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise UnsupportedError(
            f"cannot read the size {text!r}; sizes have numbers, symbols, + - * // **, Max and Min"
        ) from None


def view_of(node: Any) -> Any:
    require(len(node.outputs) == 1, f"expected one output, found {len(node.outputs)}")
    return node.outputs[0].attr


def attribute(node: Any, key: str) -> Any:
    return next((entry.value for entry in node.attr.ir_attr_def.attr if entry.key == key), None)


def port_of(node: Any) -> int:
    """The input or output of its graph that a Data or Output node stands for."""
    index = attribute(node, "index")
    return int(index.i) if index else 0


class _View(NamedTuple):
    """A size and a stride for each of the graph's axes, and the order in which a node has them."""

    repeats: Shape
    strides: Shape
    order: list[int]
    offset: Index


class Space:
    """Converts the nodes of one ascgraph."""

    def __init__(self, graph: Any, symbols: Mapping[str, Index]) -> None:
        self.ids = [axis.id for axis in graph.asc_graph_attr.axis]
        self.symbols = symbols

    def convert(self, node: Any, operands: list[Tensor]) -> Tensor:
        kind = node.attr.type
        if kind in ELEMENTWISE:
            result = ELEMENTWISE[kind](*operands)
        else:
            require(len(operands) == 1, f"expected one operand, found {len(operands)}")
            result = operands[0]
        stated = dtype_of(view_of(node))
        result = result.to(stated or (dtypes.F32 if kind == "Cast" else result.dtype))
        view = self._view(node)
        if kind == "Load":
            return _load(result, view)
        fits = result.builder.common_shape(result.shape, view.repeats)
        result = result.broadcast(fits).conform(
            view.repeats, f"its repeats {list(view.repeats)} do not fit its value, {result}"
        )
        return _store(result, view) if kind == "Store" else result

    def _view(self, node: Any) -> _View:
        view, offset = view_of(node), attribute(node, "offset")
        ids = list(view.axis_ids)
        require(
            len({*ids}) == len(ids) == len(view.repeats) == len(view.strides)
            and {*ids} <= {*self.ids},
            f"expected a repeat and a stride for each of some of the axes {self.ids}, found "
            f"{list(view.repeats)} and {list(view.strides)} for {ids}",
        )
        repeats, strides = (
            tuple(
                size_of(texts[ids.index(a)], self.symbols) if a in ids else absent for a in self.ids
            )
            for texts, absent in ((view.repeats, 1), (view.strides, 0))
        )
        start = size_of(offset.expression or str(offset.i), self.symbols) if offset else 0
        return _View(repeats, strides, [self.ids.index(axis) for axis in ids], start)


def _load(memory: Tensor, view: _View) -> Tensor:
    in_order = _dense_order(view) == _long_axes(view) and view.offset == 0
    if in_order and memory.size == sym.product(view.repeats):
        return memory.reshape(view.repeats)
    last = view.offset + sym.total((n - 1) * step for n, step in zip(view.repeats, view.strides))
    memory.builder.check(
        [view.offset, *view.strides, memory.size - 1 - last], f"it reads past the end of {memory}"
    )
    return strided(flat(memory), view.repeats, view.strides, view.offset)


def _long_axes(view: _View) -> list[int]:
    return [axis for axis, size in enumerate(view.repeats) if size != 1]


def _dense_order(view: _View) -> list[int] | None:
    """The axes that are longer than 1, outermost first, if the strides leave no gaps."""
    order: list[int] = []
    left = _long_axes(view)
    while left:
        inner = sym.product(view.repeats[axis] for axis in order)
        found = [axis for axis in left if view.strides[axis] == inner]
        if not found:
            return None
        left.remove(found[-1])
        order.insert(0, found[-1])
    return order


def _store(x: Tensor, view: _View) -> Tensor:
    """The stored memory, with the view's axes in the order that their strides give."""
    dense = _dense_order(view)
    if dense is None or view.offset != 0:
        raise UnsupportedError(
            f"its strides {list(view.strides)} and offset {view.offset} do not fill the output"
        )
    placed = iter(dense)
    order = [next(placed) if axis in dense else axis for axis in view.order]
    others = [axis for axis in range(x.rank) if axis not in order]
    return x.transpose(others + order).reshape(view.repeats[axis] for axis in order)

"""Collecting the nodes of an ONNX graph, and the table of what each op becomes."""

from __future__ import annotations

import copy
import itertools
from collections import ChainMap
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache, partial, reduce, singledispatch
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I32, I64, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Atom, Index, Shape
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.inferred import InferredOp
from fusewright.dialects.graph.intervals import Intervals


def unsupported(op: Operation, what: str = "") -> UnsupportedError:
    nodes = "".join(f"{node}: " for node in origin_of(op)[-1:])
    return UnsupportedError(
        f"{nodes}{what or op.name} cannot be written as ONNX. Use --emit graph, or save the model."
    )


def common_type(value: SSAValue) -> DType:
    """A type that holds a tensor's values, and for which runtimes have most kernels."""
    dtype = tensor_type(value).dtype
    if dtypes.is_float(dtype):
        return dtypes.arithmetic(dtype)
    return I32 if dtype.itemsize < 4 else I64 if dtype == dtypes.U32 else dtype


@singledispatch
def convert(op: Operation, g: GraphWriter) -> str | Sequence[str]:
    """Write an op's nodes, and give the names of its results."""
    raise unsupported(op)


class GraphWriter:
    """The nodes of one graph. Its methods take and give the names of ONNX values.

    `g[value]` is the name of an SSA value, and `g.index(expression)` that of an i64 scalar.
    """

    def __init__(self, function: FuncOp, ports: Collection[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.intervals = cache(partial(Intervals, function))
        self._ports, self._numbers, self._label = ports, itertools.count(), "shape"
        self._names: ChainMap[Hashable, str] = ChainMap()
        # For a symbol that is a size: a tensor, and its axis of that size.
        self._sizes: dict[str, tuple[str, int]] = {}

    def inner(self) -> GraphWriter:
        """A writer for a subgraph, which sees the values written so far."""
        inner = copy.copy(self)
        inner.nodes, inner._names = [], self._names.new_child()
        return inner

    def __getitem__(self, value: SSAValue) -> str:
        return self._names[value]

    def fresh(self, hint: str) -> str:
        names = (f"{hint}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._ports)

    def define(self, value: SSAValue, name: str, symbols: Collection[str] = ()) -> None:
        """Name a value, whose shape gives the `symbols` that are sizes of it."""
        self._names[value] = name
        for axis, size in enumerate(tensor_type(value).shape):
            if (symbol := sym.as_name(size)) and symbol in symbols:
                self._sizes[symbol] = (name, axis)

    def bind(self, symbol: str, name: str) -> None:
        self._names[sym.symbol(symbol)] = name

    def block(self, block: Block, outputs: Sequence[str]) -> None:
        """Write a block's ops, and give these names to the operands of its terminator."""
        *ops, terminator = block.ops
        wanted = dict(zip(terminator.operands, outputs))
        for op in ops:
            origin, count = origin_of(op), len(self.nodes)
            self._label = origin[-1].label if origin else op.name
            made = convert(op, self)
            if isinstance(made, str):
                is_last = len(self.nodes) > count and list(self.nodes[-1].output) == [made]
                if op.results[0] in wanted and is_last and made not in self._names.values():
                    made = self.nodes[-1].output[0] = wanted[op.results[0]]
                made = [made]
            self._names.update(zip(op.results, made))
        written = set()
        for value, name in zip(terminator.operands, outputs):
            if self[value] != name and name not in written:
                self.nodes.append(helper.make_node("Identity", [self[value]], [name]))
                written.add(name)

    def several(self, op_type: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [self.fresh(op_type) for _ in range(count)]
        name = self.fresh(self._label)
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.several(op_type, 1, *inputs, **attributes)[0]

    def constant(self, value: Any, dtype: DType = I64, hint: str = "constant") -> str:
        self.initializers.append(
            numpy_helper.from_array(np.asarray(value, dtype), self.fresh(hint))
        )
        return self.initializers[-1].name

    def cast(self, name: str, old: DType, new: DType) -> str:
        to = helper.np_dtype_to_tensor_dtype(new)
        return name if old == new else self.node("Cast", name, to=to)

    def as_type(self, value: SSAValue, dtype: DType) -> str:
        return self.cast(self[value], tensor_type(value).dtype, dtype)

    def computed(
        self, op: InferredOp, op_type: str, *inputs: SSAValue | str, **attributes: Any
    ) -> str:
        """A node for `op` that works in the common type, between casts. Names pass as they are."""
        wide = common_type(op.result)
        names = (x if isinstance(x, str) else self.as_type(x, wide) for x in inputs)
        return self.cast(self.node(op_type, *names, **attributes), wide, op.result.type.dtype)

    def reshape(self, name: str, shape: Shape) -> str:
        return self.node("Reshape", name, self.vector(shape), allowzero=1)

    def vector(self, indices: Sequence[Index]) -> str:
        if (key := tuple(indices)) not in self._names:
            if not sym.symbols(*key):
                self._names[key] = self.constant(key)
            elif len(key) == 1:
                self._names[key] = self.node("Unsqueeze", self.index(key[0]), self.vector([0]))
            else:
                self._names[key] = self.node("Concat", *(self.vector([i]) for i in key), axis=0)
        return self._names[key]

    def range(self, size: Index) -> str:
        return self.node("Range", self.index(0), self.index(size), self.index(1))

    def index(self, index: Index, axes: Mapping[str, str] | None = None) -> str:
        """An expression's value. A variable in `axes` is a tensor, and makes the result one."""
        if axes and not sym.symbols(index).isdisjoint(axes):
            return self._polynomial(index, axes)
        if index not in self._names:
            self._names[index] = self._polynomial(index, {})
        return self._names[index]

    def holds(self, guard: Guard, axes: Mapping[str, str] | None = None) -> str:
        lowest = reduce(partial(self.node, "Min"), (self.index(i, axes) for i in guard or (0,)))
        return self.node("GreaterOrEqual", lowest, self.index(0))

    def _polynomial(self, index: Index, axes: Mapping[str, str]) -> str:
        if isinstance(index, int):
            return self.constant(index)
        if atom := sym.as_atom(index):
            return self._atom(atom, axes)
        products = []
        for monomial, factor in index.terms.items():
            factors: list[Index] = [*map(sym.from_atom, monomial), *([factor] * (factor != 1))]
            names = (self.index(part, axes) for part in factors or [1])
            products.append(reduce(partial(self.node, "Mul"), names))
        return reduce(partial(self.node, "Add"), products)

    def _atom(self, atom: Atom, axes: Mapping[str, str]) -> str:
        if not isinstance(atom, sym.Call):
            if atom.key in axes:
                return axes[atom.key]
            tensor, axis = self._sizes[atom.key]
            return self.node("Gather", self.node("Shape", tensor), self.index(axis))
        args, one = [self.index(arg, axes) for arg in atom.args], self.index(1)
        if atom.function in ("min", "max"):
            return self.node(atom.function.title(), *args)
        if atom.function == "broadcast":
            return reduce(lambda a, b: self.node("Where", self.node("Equal", a, one), b, a), args)
        # ONNX's Div rounds toward zero, and fails on a divisor of zero, where ours gives zero.
        divisor = self.index(sym.maximum(atom.args[1], 1), axes)
        rest = self.node("Mod", args[0], divisor)
        if atom.function == "mod":
            return rest
        quotient = self.node("Div", self.node("Sub", args[0], rest), divisor)
        is_number = isinstance(atom.args[1], int)
        return quotient if is_number else self.node("Mul", quotient, self.node("Min", args[1], one))

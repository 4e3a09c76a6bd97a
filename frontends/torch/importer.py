"""A program of ATen ops as a function of the graph dialect."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from fusewright.core import limits
from fusewright.core.dtypes import BOOL, F64, I64, Array, DType
from fusewright.core.errors import ModelError, UnsupportedError
from fusewright.core.origin import Node
from fusewright.core.signature import Port
from fusewright.core.symbolic import Expr, Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.frontends import assembly
from fusewright.frontends.compositions.movement import strided, transposed_back
from fusewright.frontends.inputs import Input as DeclaredInput
from fusewright.frontends.inputs import Shapes
from fusewright.frontends.torch import ops, plugins  # noqa: F401 (ops registers the converters)
from fusewright.frontends.torch.call import COMPLEX, CONVERTERS, Complex, TorchCall, as_tensor
from fusewright.frontends.torch.ops.complex import from_pairs, to_pairs
from fusewright.frontends.torch.program import (
    Bound,
    Call,
    Graph,
    Input,
    Kind,
    Number,
    Output,
    Program,
    Ref,
    RefusedError,
)

_PICK = "operator.getitem"


class _NotCompiled(Exception):
    """A node is refused. Without a reason, its op is unknown."""

    def __init__(self, node: Node, reason: str = "") -> None:
        self.node, self.reason = node, reason


@dataclass(frozen=True)
class Scope:
    """The values that calls may read, and our expression for each of PyTorch's sizes."""

    b: Builder
    constants: Mapping[str, Array]
    values: dict[str, Any] = field(default_factory=dict)
    sizes: ChainMap[str, Index] = field(default_factory=ChainMap)

    def inner(self) -> Scope:
        return replace(self, values={}, sizes=self.sizes.new_child())

    def graph(self, graph: Graph, given: Mapping[str, Any]) -> list[Any]:
        """Import a body where the builder stands."""
        origin = self.b.origin
        for name, value in given.items():
            self.values[name] = self.fitted(value, graph.inputs[name])
        try:
            for call in graph.calls:
                self.add(call)
        finally:
            self.b.origin = origin
        return [*map(self.read, graph.outputs)]

    def read(self, argument: Any) -> Any:
        if isinstance(argument, list):
            return [*map(self.read, argument)]
        if not isinstance(argument, Ref):
            return argument
        if argument.name not in self.values:
            array = np.asarray(self.constants[argument.name], order="C")
            parts = (array.real.copy(), array.imag.copy()) if array.dtype.kind == "c" else [array]
            made = [self.b.constant(part, name=argument.name) for part in parts]
            self.values[argument.name] = Complex(*made) if len(made) > 1 else made[0]
        return self.values[argument.name]

    def known(self, kind: Number) -> Index | None:
        return self.sizes.get(kind.size) if isinstance(kind.size, str) else kind.size

    def add(self, call: Call) -> None:
        if isinstance(call.result, Number) and (size := self.known(call.result)) is not None:
            self.values[call.name] = size
            return
        self.b.origin = (call.node,)
        try:
            self.values[call.name] = self.fitted(self._convert(call), call.result)
        except UnsupportedError as error:
            raise _NotCompiled(call.node, str(error)) from error
        except (VerifyException, ModelError) as error:
            raise ModelError(f"{call.node}: {error}") from error

    def _convert(self, call: Call) -> Any:
        op_type = call.node.op_type
        if call.refusal:
            raise UnsupportedError(call.refusal)
        theirs = plugins.converter_of(op_type)
        if not (theirs or op_type in CONVERTERS or op_type in COMPLEX):
            raise _NotCompiled(call.node)
        args = self.read([*call.args])
        kwargs = {name: self.read(value) for name, value in call.kwargs.items()}
        if theirs:
            return theirs(plugins.TorchNode(self.b, args, dict(zip(call.formals, args)) | kwargs))
        is_complex = op_type != _PICK and _has_complex([args, call.result])
        if (converter := (COMPLEX if is_complex else CONVERTERS).get(op_type)) is None:
            raise UnsupportedError(
                f"it is not supported for {'complex' if is_complex else 'real'} numbers"
            )
        return converter(TorchCall(self, op_type, call.result), *args, **kwargs)

    def fitted(self, value: Any, kind: Any) -> Any:
        """A value in the type that PyTorch found, with one expression for each of its sizes."""
        if isinstance(kind, list):
            values = value if isinstance(value, list | tuple) else [value]
            return [*map(self.fitted, values, kind)]
        if value is None or kind is None:
            return value
        if isinstance(kind, Number):
            return self._number(value, kind)
        if isinstance(value, Complex):
            part = kind._replace(dtype=np.finfo(kind.dtype).dtype)
            return Complex(*(self.fitted(x, part) for x in value))
        x = as_tensor(self.b, value, kind.dtype)
        x = x if kind.shape else x.reshape(())
        require(x.rank == len(kind.shape), f"expected the shape {[*kind.shape]}, found {x}")
        pairs = zip(kind.shape, x.shape)
        return x.conform(
            tuple(n if isinstance(n, int) else self.sizes.setdefault(n, ours) for n, ours in pairs)
        )

    def _number(self, value: Any, kind: Number) -> Any:
        if kind.size is None:
            return as_tensor(self.b, value, kind.dtype).reshape(())
        if isinstance(kind.size, int):
            return kind.size
        if kind.size not in self.sizes:
            if isinstance(value, Tensor):
                x = value.to(I64).reshape(())
                (value,) = self.b.indices(x) if kind.is_signed else self.b.extents(x)
            self.sizes[kind.size] = value
        return self.sizes[kind.size]


def _has_complex(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_complex, value))
    is_kind = isinstance(value, Kind) and value.dtype.kind == "c"
    return is_kind or isinstance(value, Complex | complex)


def _port(kind: Kind | Number, given: Input) -> DeclaredInput:
    """Complex numbers are pairs along a last axis."""
    if isinstance(kind, Number):
        return DeclaredInput(given.label, kind.dtype, ())
    sizes = [kind.shape[axis] for axis in kind.order]
    if given.steps is not None:
        sizes = [1 + sum((int(n) - 1) * step for n, step in zip(kind.shape, given.steps))]
    if kind.dtype.kind == "c":
        return DeclaredInput(given.label, np.finfo(kind.dtype).dtype, [*sizes, 2])
    return DeclaredInput(given.label, kind.dtype, sizes)


def _from_port(port: Tensor, kind: Kind | Number, given: Input) -> Tensor | Complex:
    def arranged(x: Tensor) -> Tensor:
        assert isinstance(kind, Kind)
        if (steps := given.steps) is None:
            return transposed_back(x, kind.order)
        return strided(x, tuple(map(int, kind.shape)), steps)

    if isinstance(kind, Number):
        return port
    return Complex(*map(arranged, from_pairs(port))) if kind.dtype.kind == "c" else arranged(port)


def _to_port(b: Builder, value: Any, output: Output) -> Tensor:
    if isinstance(value, Complex):
        return to_pairs(Complex(*(_to_port(b, part, output) for part in value)))
    if isinstance(value, Tensor):
        return value.transpose(output.order or range(value.rank))
    types: dict[type, DType] = {bool: BOOL, int: I64, Expr: I64, float: F64}
    if type(value) not in types:
        raise UnsupportedError(f"the output {output.label!r} is no tensor or number: {value!r}")
    return as_tensor(b, value, types[type(value)])


def _require(scope: Scope, bound: Bound, where: str) -> None:
    """The graph was traced for these sizes alone."""
    size, b = scope.sizes[bound.size], scope.b
    root = scope.sizes.setdefault(bound.root, (size - bound.offset) // bound.scale)
    traced = "the program was exported for"
    b.check_equal(
        size, root * bound.scale + bound.offset, f"{traced} a size of {bound.size}{where}"
    )
    if bound.low:
        b.check([size - bound.low], f"{traced} a size of at least {bound.low}{where}")
    if bound.high is not None:
        b.check([bound.high - size], f"{traced} a size of at most {bound.high}{where}")


def _stand_in(b: Builder, kind: Any) -> Any:
    if isinstance(kind, list):
        return [_stand_in(b, item) for item in kind]
    if isinstance(kind, Kind) and kind.dtype.kind != "c":
        return b.full(tuple(n if isinstance(n, int) else 1 for n in kind.shape), 0, kind.dtype)
    return None


def _add_all(scope: Scope, calls: Sequence[Call]) -> None:
    """One error names all that is refused, so the walk goes on as far as it can after the first."""
    refused: list[tuple[Call, Node, str]] = []
    for call in calls:
        try:
            scope.add(call)
        except _NotCompiled as error:
            if not (refused and call.node.op_type == _PICK):
                refused.append((call, error.node, error.reason))
            scope.values[call.name] = _stand_in(scope.b, call.result)
        except (ModelError, *assembly.MALFORMED):
            if not refused:
                raise
            scope.values[call.name] = _stand_in(scope.b, call.result)
    if refused:
        raise RefusedError(*map(list, zip(*refused)))


def import_program(program: Program, shapes: Shapes, fed: Collection[str] = ()) -> ModuleOp:
    """Optional inputs are constants, but for those in `fed`."""
    graph = program.graph
    limits.NODES.require(len(graph.calls), "the model")
    unfed = {label: array for label, array in program.defaults.items() if label not in fed}
    inputs = {n: x for n, x in program.inputs.items() if x.label not in unfed and graph.inputs[n]}
    built = assembly.Assembly([_port(graph.inputs[n], x) for n, x in inputs.items()], shapes)
    scope = Scope(built.b, program.constants)
    # The tensors come first, since their shapes may give the integers.
    ports = sorted(zip(inputs, built.inputs), key=lambda pair: not pair[1].rank)
    try:
        for name, port in ports:
            kind = graph.inputs[name]
            scope.values[name] = scope.fitted(_from_port(port, kind, inputs[name]), kind)
        for name, kind in graph.inputs.items():
            if isinstance(kind, Number) and (size := scope.known(kind)) is not None:
                scope.values[name] = size
        places = {
            size: f" along axis {axis} of {inputs[name].label!r}"
            for name in reversed(inputs)
            for axis, size in enumerate(getattr(graph.inputs[name], "shape", ()))
        }
        for bound in sorted(program.bounds, key=lambda bound: bound.size != bound.root):
            _require(scope, bound, places.get(bound.size, ""))
    except VerifyException as error:
        raise ModelError(f"the inputs' shapes do not fit: {error}") from error
    _add_all(scope, graph.calls)
    results = zip(program.outputs, map(scope.read, graph.outputs))
    outputs = {output.label: _to_port(built.b, value, output) for output, value in results}
    return built.finish(outputs, [Port(label, x.dtype, x.shape) for label, x in unfed.items()])

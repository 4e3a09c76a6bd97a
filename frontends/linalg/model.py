"""A file of linalg on tensors as a model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import DiagnosticException, ParseError

from fusewright.core import limits
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.errors import ModelError
from fusewright.core.origin import Node
from fusewright.core.signature import Signature
from fusewright.core.text import one_line
from fusewright.dialects import program
from fusewright.dialects.base import require
from fusewright.dialects.graph.values import CheckOp
from fusewright.frontends import assembly, ir_text
from fusewright.frontends.assembly import Assembly
from fusewright.frontends.inputs import Input, Shapes, Size
from fusewright.frontends.linalg import structured, syntax, tensors  # noqa: F401 (they fill CONVERTERS)
from fusewright.frontends.linalg.attributes import attribute, element_type, sizes_of
from fusewright.frontends.linalg.parser import LinalgParser
from fusewright.frontends.linalg.scope import CONVERTERS, TERMINATORS, Scope, yielded
from fusewright.frontends.linalg.space import Space
from fusewright.frontends.outline import Outline, Wired

KNOWN = {*CONVERTERS, *TERMINATORS, *syntax.GLOBALS, "builtin.module", "func.func", "func.call"}
# The attributes in which tools give a port its name, and its type with a sign.
_NAMES = ("fusewright.name", "onnx.name", "iree.abi.name", "ml_program.identifier")
_TYPES = ("fusewright.type", "iree.abi.encoding")
# These are no nodes, as ONNX's initializers are none.
_LEAVES = ("arith.constant", "tensor.empty", *syntax.LOADS)
# What xDSL's parsers raise where they have no check of their own.
_UNCHECKED = (*assembly.MALFORMED, AssertionError, NotImplementedError, RecursionError)
# Characters of xDSL's message. The rest may be a line of weights.
_LONGEST_MESSAGE = 300


class LinalgModel:
    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        text = ir_text.decode(data, name)
        with self._at(lambda: 1):  # The parser reads its first token at once.
            parser = LinalgParser(text, name, KNOWN)
        with self._at(lambda: parser.line):
            module = parser.parse_module()
        self._lines, self._resources = parser.lines, parser.resources
        tops = [op for op in module.walk() if isinstance(op.parent_op(), ModuleOp)]
        self._symbols = {
            x.data: op for op in tops if isinstance(x := attribute(op, "sym_name"), StringAttr)
        }
        self._main = self._entry([op for op in tops if isinstance(op, FuncOp)])
        with self._at(lambda: self._lines[self._main]):
            self._block = _block_of(self._main)
            limits.NODES.require(self._size(self._main, {}, ()), "the model")
            self._inline_calls()
            self._inputs = [Input(*port) for port in self._ports("arg", self._block.args)]
            self._outputs = [*self._ports("res", yielded(self._block))]
        ops = [op for op in self._block.ops if op is not self._block.last_op]
        self._nodes = {op: Node(n, op.name, f"line {self._lines[op]}") for n, op in enumerate(ops)}

    @contextmanager
    def _at(self, line: Callable[[], int]) -> Iterator[None]:
        try:
            yield
        except ParseError as error:
            place = error.span.input.content.count("\n", 0, error.span.start) + 1
            message = one_line(error.msg[:_LONGEST_MESSAGE])
            raise ModelError(f"{self._name}:{place}: it is not valid MLIR: {message}") from error
        except (DiagnosticException, *_UNCHECKED) as error:
            message = one_line((str(error) or repr(error))[:_LONGEST_MESSAGE])
            raise ModelError(f"{self._name}:{line()}: it is not valid MLIR: {message}") from error

    def _entry(self, functions: Sequence[FuncOp]) -> FuncOp:
        named = [op for op in functions if self._symbols.get("main") is op]
        public = [
            op for op in functions if attribute(op, "sym_visibility") != StringAttr("private")
        ]
        if not named and len(public) != 1:
            raise ModelError(
                f"{self._name} has {len(public)} public functions. Name the model's own @main."
            )
        return (named or public)[0]

    def _callee(self, call: Operation) -> FuncOp:
        name = attribute(call, "callee").root_reference.data
        found = self._symbols.get(name)
        require(isinstance(found, FuncOp) and found.body.blocks, f"@{name} is not in the file")
        assert isinstance(found, FuncOp)
        return found

    def _size(self, function: FuncOp, sizes: dict[FuncOp, int], callers: tuple[FuncOp, ...]) -> int:
        """Its ops, with those of a function once for each call."""
        require(function not in callers, f"@{function.sym_name.data} calls itself")
        limits.NESTING.require(len(callers), "the model")
        if function not in sizes:
            ops = [*function.walk()]
            callees = (self._callee(op) for op in ops if op.name == "func.call")
            inner = sum(self._size(callee, sizes, (*callers, function)) for callee in callees)
            sizes[function] = len(ops) + inner
        return sizes[function]

    def _inline_calls(self) -> None:
        calls = [op for op in self._main.walk() if op.name == "func.call"]
        while calls:
            call = calls.pop()
            body, around = _block_of(self._callee(call)), call.parent
            fits = [x.type for x in body.args] == [x.type for x in call.operands]
            require(fits, f"the call in line {self._lines[call]} does not fit its function")
            assert around is not None
            values: dict[SSAValue, SSAValue] = dict(zip(body.args, call.operands))
            for op in [*body.ops][:-1]:
                around.insert_op_before(copy := op.clone(values), call)
                for old, new in zip(op.walk(), copy.walk()):
                    self._lines[new] = self._lines.get(old, self._lines[op])
                    calls += [new] * (new.name == "func.call")
            for result, value in zip(call.results, yielded(body), strict=True):
                result.replace_all_uses_with(values[value])
            around.erase_op(call)

    def _ports(self, side: str, values: Sequence[SSAValue]) -> Iterator[tuple[str, DType, Any]]:
        given = attribute(self._main, f"{side}_attrs") or ()
        listed = [dict(entry.data) for entry in given] or [{}] * len(values)
        for number, (value, extra) in enumerate(zip(values, listed, strict=True)):
            name = f"output{number}" if side == "res" else f"arg{number}"
            name = next((str(extra[key].data) for key in _NAMES if key in extra), name)
            kind = next((extra[key] for key in _TYPES if key in extra), value.type)
            sizes: list[Size] = [*sizes_of(value.type)]
            names = [str(x.data) for x in extra.get("fusewright.sizes", ())]
            places = [axis for axis, size in enumerate(sizes) if size is None]
            for axis, label in zip(places, names):
                sizes[axis] = label or None
            yield name, element_type(kind), sizes

    @cached_property
    def outline(self) -> Outline:
        inputs = tuple(port.name for port in self._inputs)
        names: dict[SSAValue, str] = dict(zip(self._block.args, inputs))
        nodes = []
        for op, node in self._nodes.items():
            if op.name not in _LEAVES:
                used = (names[x] for inner in op.walk() for x in inner.operands if x in names)
                made: dict[SSAValue, str] = {x: f"%{node.place}#{x.index}" for x in op.results}
                nodes.append(Wired(node, (*dict.fromkeys(used),), (*made.values(),)))
                names |= made
        outputs = tuple(names[x] for x in yielded(self._block) if x in names)
        return Outline(tuple(nodes), inputs, outputs)

    def module(self, shapes: Shapes) -> ModuleOp:
        """MLIR does not say which `?` are equal. The checks of one import do, for a second one."""
        first = self._imported(self._inputs, shapes)
        function = program.main_function(first)
        inputs = _unified(self._inputs, program.signature_of(function), function)
        if inputs is None:
            return first
        return self._imported(inputs, {})

    def _imported(self, inputs: Sequence[Input], shapes: Shapes) -> ModuleOp:
        built = Assembly(inputs, shapes)
        scope = Scope(Space(built.b), self._resources, self._symbols)
        with self._at(lambda: self._lines[self._main]):
            for arg, x in zip(self._block.args, built.inputs):
                x = x.to(element_type(arg.type))
                scope.bind(arg, x if isinstance(arg.type, TensorType) else scope.space.scalar(x))
        for op, node in self._nodes.items():
            with self._at(lambda: self._lines[op]), built.at(node):  # noqa: B023
                built.b.origin = () if op.name in _LEAVES else (node,)
                try:
                    scope.run(op)
                except StopIteration as error:
                    raise ModelError("it has too few operands") from error
        names = [name for name, _, _ in self._outputs]
        if len({*names}) < len(names):
            raise ModelError(f"the model's outputs must have distinct names, found {names}")
        with self._at(lambda: self._lines[self._main]):
            results = zip(yielded(self._block), self._outputs)
            outputs = {name: scope.tensor(x).to(dtype) for x, (name, dtype, _) in results}
        return built.finish(outputs)


def _block_of(function: FuncOp) -> Block:
    require(len(function.body.blocks) == 1, "expected a function of one block")
    block = function.body.block
    require(block.last_op and block.last_op.name == "func.return", "expected a return at its end")
    declared, found = [*function.function_type.outputs], [x.type for x in yielded(block)]
    require(declared == found, "expected a function that returns the types it declares")
    return block


def _unified(inputs: Sequence[Input], ports: Signature, function: FuncOp) -> list[Input] | None:
    """The inputs with one name, or a number, for the sizes that a run would check to be equal."""
    symbols = [*dict.fromkeys(n for port in ports.inputs for n in port.shape if sym.symbols(n))]
    same: dict[sym.Index, sym.Index] = {symbol: symbol for symbol in symbols}
    for check in function.body.block.ops:
        guard = check.guard.data if isinstance(check, CheckOp) else ()
        for gap in (gap for gap in guard if -gap in guard):
            for symbol in symbols:
                other = symbol - gap
                is_earlier = other in symbols and symbols.index(other) < symbols.index(symbol)
                if is_earlier or (isinstance(other, int) and other >= 0):
                    old, new = same[symbol], same.get(other, other)
                    old, new = (new, old) if isinstance(old, int) else (old, new)
                    same = {key: new if value == old else value for key, value in same.items()}
    if all(key == value for key, value in same.items()):
        return None

    def size(index: sym.Index) -> Size:
        index = same.get(index, index)
        if isinstance(index, int):
            return index
        return ports.labels.get(str(index), str(index)) or re.sub(
            r"dim(\d+)_", r"size_\1", str(index)
        )

    return [x._replace(sizes=[*map(size, port.shape)]) for x, port in zip(inputs, ports.inputs)]

"""Kernels that stand in functions of their own, and the ops that call them.

    func.func private @kernel_0(%x: f32[n, 8], %w: f32[8, 8] {graph.constant}) -> f32[n, 8]
        attributes {sizes = [n]} {
      %y = fusion.kernel ...
      func.return %y
    }
    %a = fusion.call @kernel_0(%input, %w1) sizes [n] : f32[n, 8]
    %b = fusion.call @kernel_0(%a, %w2) sizes [n] : f32[n, 8]

Such a kernel function holds one kernel, and constants. It shares the symbols in `sizes` with its
callers, and each caller gives a constant for each argument that is marked as one.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.irdl import opt_prop_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fusewright.core import symbolic as sym
from fusewright.dialects import index_syntax as syntax
from fusewright.dialects import program
from fusewright.dialects.attributes import IndicesAttr, WordAttr
from fusewright.dialects.base import Op, outline, require

_CONSTANT = "graph.constant"


class CallOp(Op, ABC):
    """Runs a kernel function. It counts as one kernel, of the source nodes that it is `from`."""

    # The kinds of op that the function may hold: its kernel, and constants.
    KERNELS: ClassVar[tuple[str, ...]]
    CONSTANT: ClassVar[str]

    arguments = var_operand_def()
    callee = prop_def(WordAttr)
    sizes = opt_prop_def(IndicesAttr)

    @property
    def function(self) -> FuncOp:
        name = self.callee.data
        for op in program.module_of(self).ops:
            if isinstance(op, FuncOp) and op.sym_name.data == name and program.is_kernel(op):
                return op
        raise VerifyException(f"expected a function @{name} with a body and the attribute `sizes`")

    @property
    def kernel(self) -> Operation:
        kernel: Operation = next(op for op in self.function.body.ops if op.name in self.KERNELS)
        return kernel

    @classmethod
    def is_listed(cls, name: str) -> bool:
        return name != "callee"

    def print_operands(self, printer: Printer) -> None:
        printer.print_string(f" @{self.callee.data}(")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_string(")")

    @classmethod
    def parse_operands(cls, parser: Parser, properties: dict[str, Any]) -> list[SSAValue]:
        properties["callee"] = parser.parse_symbol_name().data
        return parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: syntax.parse_value(parser)
        )

    def verify_(self) -> None:
        function = self.function
        require(len(function.body.blocks) == 1, "expected to call a function of one block")
        require(not calls_in(function), "expected to call a function that calls no other")
        *ops, end = function.body.ops
        held = [op for op in ops if op.name != self.CONSTANT]
        fits = len(held) == 1 and held[0].name in self.KERNELS and isinstance(end, ReturnOp)
        fits = fits and tuple(end.operands) == tuple(held[0].results)
        require(fits, "expected to call a function that holds one kernel, and returns its results")
        sizes = map(sym.symbol, program.given_symbols(function))
        _require_same("sizes", tuple(sizes), self.sizes.data if self.sizes else ())
        _require_same("operands", function.body.block.arg_types, self.operand_types)
        _require_same("results", end.operand_types, self.result_types)
        for argument, operand in zip(function.args, self.operands):
            is_given = isinstance(operand.owner, Operation) and operand.owner.name == self.CONSTANT
            require(
                is_given or not is_constant_argument(argument),
                f"expected a {self.CONSTANT} as operand {argument.index}",
            )


def _require_same(what: str, expected: Sequence[object], found: Sequence[object]) -> None:
    if tuple(expected) != tuple(found):
        wanted, given = (", ".join(map(str, items)) for items in (expected, found))
        raise VerifyException(f"expected the {what} ({wanted}), found ({given})")


def calls_in(root: Operation) -> list[CallOp]:
    return [op for op in outline(root) if isinstance(op, CallOp)]


def calls_to(function: FuncOp) -> list[CallOp]:
    name, entries = function.sym_name.data, program.entries(program.module_of(function))
    return [op for entry in entries for op in calls_in(entry) if op.callee.data == name]


def is_constant_argument(value: SSAValue) -> bool:
    if not isinstance(value, BlockArgument):
        return False
    function = value.block.parent_op()
    marks = function.arg_attrs.data if isinstance(function, FuncOp) and function.arg_attrs else ()
    return value.index < len(marks) and _CONSTANT in marks[value.index].data


def actuals(value: SSAValue) -> list[SSAValue]:
    """What the calls give for a constant argument. Any other value stands for itself."""
    if not (isinstance(value, BlockArgument) and is_constant_argument(value)):
        return [value]
    function = value.block.parent_op()
    assert isinstance(function, FuncOp)
    return [call.operands[value.index] for call in calls_to(function)]


def mark_constants(function: FuncOp, constants: Sequence[SSAValue]) -> None:
    """Say which of its arguments are constants, once its arguments have changed."""
    marks = ({_CONSTANT: UnitAttr()} if arg in constants else {} for arg in function.args)
    function.arg_attrs = ArrayAttr(map(DictionaryAttr, marks)) if constants else None
    function.update_function_type()


def add_constant(function: FuncOp, kind: Attribute) -> BlockArgument:
    """A new last argument. Each call must be given an operand for it."""
    constants = [*filter(is_constant_argument, function.args)]
    argument = function.body.block.insert_arg(kind, len(function.args))
    mark_constants(function, [*constants, argument])
    return argument


def erase_argument(function: FuncOp, argument: BlockArgument, calls: Sequence[CallOp]) -> None:
    constants = [x for x in function.args if x is not argument and is_constant_argument(x)]
    for call in calls:
        call.operands = [x for place, x in enumerate(call.operands) if place != argument.index]
    function.body.block.erase_arg(argument)
    mark_constants(function, constants)

"""Making each distinct kernel a function, so that the later passes see it once."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects import bodies, calls, fusion, program, quick
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.base import Op, outline, set_origin
from fusewright.dialects.graph.intervals import Intervals
from fusewright.dialects.graph.values import is_constant
from fusewright.dialects.scopes import symbols_used, used_in
from fusewright.transforms.passes import FunctionPass


def structure_of(kernel: fusion.KernelOp) -> tuple[Hashable, list[SSAValue]]:
    """What equal kernels have in common, and the tensors from outside that this one reads."""
    numbers: dict[SSAValue, int] = {}
    operands: list[SSAValue] = []
    parts: list[Hashable] = []
    for op in (
        kernel,
        *(x for stage in quick.ops_in(kernel) for x in (stage, *quick.ops_in(stage))),
    ):
        for value in (used := quick.operands_of(op)):
            if value not in numbers:
                numbers[value] = len(numbers)
                operands.append(value)
        parts += op.name, *op.properties, *map(numbers.get, used)
        if type(op) is arith.ConstantOp:
            parts.append(bodies.constant_value(op).tobytes())  # As floats, -0.0 would equal 0.0.
        else:
            parts += op.properties.values()
        for value in op.results:
            numbers[value] = len(numbers)
            parts.append(value.type)
    return (*parts, *map(_known_about, operands)), operands


def _known_about(tensor: SSAValue) -> Hashable:
    """What later passes ask of an operand. The size of integer weights decides their products."""
    if not (is_constant(tensor) and dtypes.is_integer(tensor_type(tensor).dtype)):
        return tensor.type, is_constant(tensor)
    low, high = Intervals()[tensor]
    return tensor.type, (low,) if low == high else (low < 0, (max(-low, high) - 1).bit_length())


def is_joined(tensor: SSAValue) -> bool:
    """Where a part of a join lies in memory is a matter of its place in the model."""
    is_made = isinstance(tensor.owner, fusion.KernelOp)
    return is_made and any(isinstance(use.operation, fusion.JoinOp) for use in tensor.uses)


def outer_symbols(kernel: Operation, operands: list[SSAValue]) -> list[str]:
    used = set(sym.symbols(*(size for x in operands for size in tensor_type(x).shape)))
    used |= symbols_used(kernel)
    for stage in kernel.regions[0].ops:
        own = stage.symbols_inside() if isinstance(stage, Op) else ()
        used |= used_in(stage.walk()).difference(own)
    return sorted(used)


def _function_of(kernel: fusion.KernelOp, operands: list[SSAValue], name: str) -> FuncOp:
    block = Block(arg_types=[value.type for value in operands])
    block.add_op(copy := kernel.clone(dict(zip(operands, block.args))))
    block.add_op(ReturnOp(*copy.results))
    function = FuncOp(name, ((), ()), Region(block), "private")
    program.set_sizes(function, outer_symbols(kernel, operands))
    calls.mark_constants(function, [x for x, y in zip(block.args, operands) if is_constant(y)])
    return function


def _free_names(function: FuncOp) -> Iterator[str]:
    others = (op for op in program.module_of(function).ops if isinstance(op, FuncOp))
    return sym.fresh_names("kernel_", {op.sym_name.data for op in others})


@dataclass(frozen=True)
class OutlineKernels(FunctionPass):
    """Moves each kernel into a function of its operands. Equal kernels share one function.

        %a = fusion.kernel { ... %x ... %w1 ... }       func.func private @kernel_0(%in, %w) {...}
        %b = fusion.kernel { ... %a ... %w2 ... }  ->   %a = fusion.call @kernel_0(%x, %w1)
                                                        %b = fusion.call @kernel_0(%a, %w2)

    The layers of a deep model are then lowered and compiled once, and the C compiler can start
    on one kernel while the passes work on the next. A kernel that writes or reads a part of a
    `fusion.join` stays where it is. The code that runs is the same.
    """

    name = "outline-kernels"
    # A function with fewer kernels compiles quickly, and is easier to read whole.
    least: int = 8

    def run(self, function: FuncOp) -> None:
        kernels = [op for op in outline(function) if isinstance(op, fusion.KernelOp)]
        if len(kernels) < self.least or program.is_kernel(function):
            return
        names, known = _free_names(function), dict[Hashable, FuncOp]()
        for kernel in kernels:
            structure, operands = structure_of(kernel)
            if any(map(is_joined, (*operands, *kernel.results))):
                continue
            if (callee := known.get(structure)) is None:
                callee = known[structure] = _function_of(kernel, operands, next(names))
                Rewriter.insert_op(callee, InsertPoint.before(function))
            sizes = [*map(sym.symbol, program.given_symbols(callee))]
            call = fusion.CallOp.make(
                operands, kernel.result_types, callee=callee.sym_name.data, sizes=sizes or None
            )
            set_origin(call, kernel.origin)
            Rewriter.replace_op(kernel, call, safe_erase=False)

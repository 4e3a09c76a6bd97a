"""The pass that keeps a growing state where it is, laid out for the products that read it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F16, F32
from fusewright.core.errors import OptionError
from fusewright.core.state import Layout
from fusewright.dialects import program
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.base import Op, origin_of
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ConcatOp, SliceOp
from fusewright.dialects.graph.reductions import MatMulOp
from fusewright.dialects.graph.state import AppendOp, OverwriteOp
from fusewright.dialects.graph.values import CheckOp
from fusewright.options import PRECISIONS, Options
from fusewright.terms import term as T
from fusewright.transforms import blocking
from fusewright.transforms.dead_code import remove_dead_ops
from fusewright.transforms.passes import Choice, FunctionPass, Refusal


def _is_all_of(value: SSAValue, argument: SSAValue) -> bool:
    """Whether it is an argument, perhaps under other expressions for the same sizes."""
    if isinstance(op := value.owner, SliceOp) and value.has_one_use():
        kept = zip(op.sizes.data, tensor_type(op.input).shape)
        is_plain = not any(op.starts.data) and set(op.steps.data) <= {1}
        is_renamed = all(new == old or _is_checked_equal(op, new, old) for new, old in kept)
        return is_plain and is_renamed and _is_all_of(op.input, argument)
    return value is argument


def _is_checked_equal(op: SliceOp, a: sym.Index, b: sym.Index) -> bool:
    checks = (other for other in op.parent.ops if isinstance(other, CheckOp)) if op.parent else ()
    return any({*check.guard.data} == {a - b, b - a} for check in checks)


def _products(
    value: SSAValue, axis: int, seen: set[tuple[SSAValue, int]]
) -> Iterator[tuple[MatMulOp, bool]]:
    """The products that take a tensor as their second operand, however it is moved or scaled.

    With each comes whether `axis` has become its columns, and not its depth. `seen` keeps a tensor
    that many paths reach from being followed more than once.
    """
    if (value, axis) in seen:
        return
    seen.add((value, axis))
    for op in dict.fromkeys(use.operation for use in value.uses):
        if isinstance(op, MatMulOp):
            if op.rhs is value and axis >= (rank := len(tensor_type(value).shape)) - 2:
                yield op, axis == rank - 1
        elif isinstance(op, IndexedOp):
            axes, body = op.definition()
            own = [read for read in T.reads(body) if read.source.key is value]
            if len(own) == 1 and not T.reduced_axes(body):
                for place in (n for n, x in enumerate(axes) if own[0].indices[axis] == x.at):
                    yield from _products(op.result, place, seen)


def _shrinks(factor: Tensor, operation: str) -> bool:
    """Whether scaling by it cannot overflow, as halves otherwise soon do."""
    if (array := factor.array) is None:
        return False
    return bool((abs(array) <= 1 if operation == "graph.mul" else abs(array) >= 1).all())


def _scale_rows_instead(product: MatMulOp) -> None:
    """a @ (b * c) -> (a * c) @ b for one number c, so that b is read where it lies."""
    op = product.rhs.owner
    if isinstance(op, IndexedOp) and op.name in ("graph.mul", "graph.div"):
        b = Builder(InsertPoint.before(product), origin_of(op))
        matrix, factor = map(b.tensor, op.operands)
        if op.name == "graph.mul" and matrix.size == 1:
            matrix, factor = factor, matrix
        is_safe = matrix.dtype == F32 or _shrinks(factor, op.name)
        if factor.size == 1 and matrix.value.type == op.result.type and is_safe:
            scaled = b.tensor(product.lhs).apply(op.name.partition(".")[2], factor.reshape(()))
            product.operands = [scaled.value, matrix.value]


@dataclass(frozen=True)
class KeepStateInPlace(FunctionPass):
    """Appends to a growing state in place, so that no run copies it.

        %present = graph.concat %past, %new axis 2 : f32[1, 3, past + n, 64]

    becomes

        %kept = graph.overwrite %past, %new, %starts size past + n layout ... : f32[...]
        %present = graph.reindex %kept ... : f32[1, 3, past + n, 64]

    A state that a matrix product reads lies in that product's panels, so it is never packed.
    Under a lossy `precision` such a state holds halves. Otherwise it changes rounding at most.
    """

    name = "keep-state-in-place"
    takes = "graph"
    precision: str = "f32"

    @classmethod
    def spelled(cls, options: Options) -> str:
        is_lossy = options.precision != "f32"
        return f'{cls.name}{{precision="{options.precision}"}}' if is_lossy else cls.name

    def run(self, function: FuncOp) -> None:
        if self.precision not in PRECISIONS:
            raise OptionError(f"unknown precision {self.precision!r}")
        if not (signature := program.signature_of(function)).states:
            return
        inputs = {port.name: arg for port, arg in zip(signature.inputs, function.args)}
        places = {port.name: place for place, port in enumerate(signature.outputs)}
        states = list(signature.states)
        for number, state in enumerate(states):
            argument, result = inputs[state.input], program.returned(function)[places[state.output]]
            if state.layout:
                continue
            found = self._appending(argument, result, signature.given)
            if isinstance(found, Refusal):
                self.remark(
                    function, origin_of(op) if isinstance(op := result.owner, Op) else (), found
                )
                continue
            states[number] = state._replace(
                layout=self._place(found, argument, places[state.output])
            )
        program.set_signature(function, replace(signature, states=tuple(states)))
        function.update_function_type()
        remove_dead_ops(function)

    @staticmethod
    def _appending(
        argument: SSAValue, result: SSAValue, given: tuple[str, ...]
    ) -> ConcatOp | AppendOp | Refusal:
        op = result.owner
        if not isinstance(op, ConcatOp | AppendOp) or not _is_all_of(op.operands[0], argument):
            return Refusal("it is not its input with entries added, so each run writes a new one")
        if len(op.operands) < 2 or not argument.has_one_use():
            return Refusal("its input is also used elsewhere")
        axis, shape = op.axis.number, op.result.type.shape
        length = tensor_type(argument).shape[axis]
        if not sym.symbols(length) or not ranges.is_nonnegative(shape[axis] - length):
            return Refusal("it does not grow, and a failed run must leave it as it was")
        if not sym.symbols(*shape) <= set(given):
            return Refusal("only the run finds its size")
        return op

    def _place(self, op: ConcatOp | AppendOp, argument: BlockArgument, output: int) -> Layout:
        function, (dtype, shape), axis = op.parent_op(), op.result.type.data, op.axis.number
        assert isinstance(function, FuncOp)
        layout, why = Layout(dtype, axis), "entries are added at its end"
        products = list(_products(op.result, axis, set())) if axis >= len(shape) - 2 >= 0 else []
        if products and dtypes.arithmetic(dtype) == F32:
            columns = axis if products[0][1] else 2 * len(shape) - 3 - axis
            width = blocking.packed_columns(program.target_of(function))
            is_lossy = dtype == F32 and self.precision != "f32"
            stored = (dtypes.BF16 if self.precision == "bf16" else F16) if is_lossy else dtype
            layout = Layout(stored, axis, blocking.KEY_BLOCK, columns, width)
            why = f"it lies in panels of {width} columns of {dtypes.NAME[stored]}"
            for product, _ in products:
                _scale_rows_instead(product)

        b = Builder(InsertPoint.before(op), origin_of(op))
        past, *parts = map(b.tensor, op.operands)
        if isinstance(op, AppendOp):
            new, starts = parts
        else:
            new = parts[0] if len(parts) == 1 else b.concat(parts, axis)
            starts = b.sizes([past.shape[axis]])
        kind = TensorType.of(layout.dtype, layout.shape(shape))
        state = b.tensor(Rewriter.replace_value_with_new_type(argument, kind))
        kept = OverwriteOp.emit(state, new, starts, size=shape[axis], layout=layout)
        assert function.body.block.last_op
        function.body.block.last_op.operands[output] = kept.value
        self.remark(function, origin_of(op), Choice(why))
        present = kept.reindex(shape, lambda *at: layout.place(at)).to(dtype)
        Rewriter.replace_op(op, [], [present.value])
        return layout

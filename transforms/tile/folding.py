"""Constant folding for the tile level. It is what transforms and packs the weights."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial

from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array
from fusewright.core.errors import RunError
from fusewright.dialects import calls, tile
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.values import ConstantOp, is_constant, weight_name
from fusewright.dialects.products import is_known
from fusewright.dialects.tile.tensors import accesses, writers
from fusewright.terms import term as T
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Axis
from fusewright.transforms.passes import Choice, Pattern, PatternPass, Refusal
from fusewright.transforms.tile import editing
from fusewright.transforms.weights import erase_unused_constants

_SUFFIX = ".packed"


def _constant_for(tensor: SSAValue, user: Operation) -> ConstantOp:
    """The op that gives a constant to a kernel, or to one call of a kernel function."""
    op = (user.operands[tensor.index] if isinstance(tensor, BlockArgument) else tensor).owner
    assert isinstance(op, ConstantOp)
    return op


def _array_for(user: Operation, tensor: T.Source) -> Array:
    """A read with one index sees a constant as one row."""
    return _constant_for(tensor.key, user).array().reshape([*map(sym.estimate, tensor.shape)])


def _filled_axes(stage: tile.StageOp, place: T.Term) -> list[Axis] | None:
    """An axis for each of a tensor's, if the stage writes every element at its own point."""
    if not isinstance(place, T.Read) or place.guard or len(stage.stores) != 1:
        return None
    loops = {axis.at: axis for axis in stage.loops}
    axes = [loops.get(index, Axis(f"unit {n}", 1)) for n, index in enumerate(place.indices)]
    is_own = T.point(axes) == place.indices and len(set(axes)) == len(axes)
    is_whole = tuple(axis.extent for axis in axes) == tensor_type(place.source.key).shape
    return axes if is_own and is_whole else None


class _FoldPhase(Pattern):
    @cached_property
    def _callers(self) -> list[calls.CallOp]:
        return calls.calls_to(self.function)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: tile.PhaseOp, rewriter: PatternRewriter) -> None:
        stage, kernel = op.body.block.first_op, op.kernel
        if not isinstance(stage, tile.StageOp) or stage.next_op or len(stage.stores) != 1:
            return
        tensor = stage.stores[0].accessed
        if tensor in kernel.yielded or len(writers(tensor)) > 1:
            return
        sources = list(
            dict.fromkeys(x.accessed for x in accesses(stage) if x.accessed is not tensor)
        )
        if not all(map(is_constant, sources)) or not (writes := stage.writes()):
            return
        ((place, value),) = writes
        if (axes := _filled_axes(stage, place)) is None or not is_known(value, axes):
            return self.remark(op.origin, Refusal("its sizes are open, or it leaves gaps"))
        # A kernel function's phase is run for each call, on the constants of that call.
        arguments = [x for x in sources if isinstance(x, BlockArgument)]
        callers = self._callers if arguments else []
        if not (users := callers if arguments else [kernel]):
            return
        # One array is made at a time, unless a later one could yet fail.
        arrays: Iterable[Array] = (evaluate(value, axes, partial(_array_for, x)) for x in users)
        try:
            arrays = (
                list(arrays) if any(isinstance(t, T.Checked) for t in T.walk(value)) else arrays
            )
        except RunError:
            return self.remark(op.origin, Refusal("a check in it fails, which the run will report"))
        why = f"{tensor_type(tensor).typical_bytes} bytes are laid out once, and not in each run"
        self.remark(op.origin, Choice(why))

        spent = [x for x in arguments if all(op.is_ancestor(use.operation) for use in x.uses)]
        for user, array in zip(users, arrays):
            constants = [_constant_for(x, user) for x in sources]
            name = weight_name(*constants, default="constant").removesuffix(_SUFFIX) + _SUFFIX
            folded = ConstantOp.holding(array.view(place.dtype), tensor.type, op, name)
            rewriter.insert(folded, InsertPoint.before(user))
            if arguments:
                user.operands = [*user.operands, folded.result]
            for argument in spent:  # Until the argument goes, so that its weight can go now.
                user.operands[argument.index] = folded.result
            erase_unused_constants(constants, rewriter)
        result = calls.add_constant(self.function, tensor.type) if arguments else folded.result
        rewriter.erase(op)
        rewriter.replace(editing.allocation(tensor), [], [result])
        for argument in spent:
            calls.erase_argument(self.function, argument, callers)
        erase_unused_constants(constants, rewriter)


class FoldConstantPhases(PatternPass):
    """Runs each phase that fills scratch from constants alone, and keeps what it gives.

        %w = graph.constant weight "w"
        tile.kernel { %panels = tile.tensor ...  tile.phase [...] { ... tile.read %w ... } ... }
        -> %panels = graph.constant weight "w.packed"
           tile.kernel { ... }

    It is exact, but for the order of sums. Without it, each run packs the weights anew.
    """

    name = "fold-constant-phases"
    takes = "tile"
    patterns = (_FoldPhase,)

"""Using what a function's checks say about its sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import program
from fusewright.dialects.attributes import TensorType, with_indices
from fusewright.dialects.graph.values import CheckOp
from fusewright.transforms import checks
from fusewright.transforms.passes import FunctionPass


def _settled(check: checks.Check) -> Iterator[tuple[sym.Atom, Index]]:
    """A broadcast of sizes that must equal one of them."""
    for atom in sym.atoms(*check.guard.data):
        if isinstance(atom, sym.Call) and atom.function == "broadcast":
            whole = sym.from_atom(atom)
            equal = (x for x in atom.args if {whole - x, x - whole} <= {*check.guard.data})
            yield from ((atom, size) for size in equal)


def _change_sizes(function: FuncOp, change: Callable[[Index], Index]) -> None:
    signature = program.signature_of(function)
    for op in list(function.walk()):
        op.properties = with_indices(op, change)
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(arg for block in blocks for arg in block.args)):
            if isinstance(kind := value.type, TensorType) and sym.symbols(*kind.shape):
                new = TensorType.of(kind.dtype, tuple(map(change, kind.shape)))
                if new != kind:
                    Rewriter.replace_value_with_new_type(value, new)
        if isinstance(op, CheckOp) and not ranges.simplify_guard(op.guard.data, {}):
            Rewriter.erase_op(op)
    if "outputs" in function.attributes:
        outputs = (x._replace(shape=tuple(map(change, x.shape))) for x in signature.outputs)
        program.set_signature(function, replace(signature, outputs=tuple(outputs)))
    function.update_function_type()


class SettleSizes(FunctionPass):
    """Replaces a broadcast size by the one that a later check says it is, and checks first. Exact.

        %y = graph.add %scores, %mask : f32[broadcast(keys, total)]
        graph.check [broadcast(keys, total) == keys] "..."

    becomes

        %y = graph.add %scores, %mask : f32[keys]

    Checks on the inputs' sizes move to the start, since kernels do not fuse across a check. None
    moves past a check that the run is in the case that was compiled, unless that moves too.
    """

    name = "settle-sizes"
    takes = "graph"

    def run(self, function: FuncOp) -> None:
        body = function.body.block
        known = dict(pair for op in checks.of_every_case(function) for pair in _settled(op))

        def settled(call: sym.Call) -> Index | None:
            return change(known[call]) if call in known else None

        def change(index: Index) -> Index:
            return sym.with_calls_replaced(index, settled)

        if known:
            _change_sizes(function, change)
        early = checks.that_can_lead(function)
        for op in early:
            op.detach()
        Rewriter.insert_op(early, InsertPoint.at_start(body))

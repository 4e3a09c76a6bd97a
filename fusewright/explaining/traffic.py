"""The bytes that a model moves to and from memory, if each reader fetches a tensor once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.origin import Origin
from fusewright.dialects import fusion
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ReshapeOp
from fusewright.dialects.graph.values import ConstantOp
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term


def size_of(value: SSAValue) -> int:
    return value.type.typical_bytes if isinstance(value.type, TensorType) else 0


def _touched(axes: Iterable[Axis], body: Term) -> Counter[Hashable]:
    """The bytes that a body reads of each tensor, counting no element twice in one read."""
    extents = dict([*axes, *T.reduced_axes(body)])
    found: Counter[Hashable] = Counter()
    for read in T.reads(body):
        count = sym.product(extents[name] for name in read.symbols if name in extents)
        found[read.source.key] += sym.estimate(count) * read.source.dtype.itemsize
    return found


def _capped(amounts: Mapping[Hashable, int]) -> dict[SSAValue, int]:
    return {key: min(n, size_of(key)) for key, n in amounts.items() if isinstance(key, SSAValue)}


def reads_of(op: Operation) -> dict[SSAValue, int]:
    """The bytes that an op reads of each tensor from outside it. A slice reads only its part."""
    if isinstance(op, IndexedOp):
        return _capped(_touched(*op.definition()))
    if not isinstance(op, fusion.KernelOp):
        return {value: size_of(value) for value in op.operands}
    amounts: Counter[Hashable] = Counter()
    for stage in (stage_op.stage() for stage_op in op.stage_ops):
        amounts.update(_touched(stage.axes, stage.body))
    own = {stage_op.result for stage_op in op.stage_ops}
    return {value: n for value, n in _capped(amounts).items() if value not in own}


def node_by_node(module: ModuleOp) -> int:
    """For a model as imported: each node reads its operands and writes its results.

    A node that only reshapes moves nothing, and neither does one that works on constants.
    """
    constant: set[SSAValue] = set()
    nodes: dict[Origin, list[Operation]] = defaultdict(list)
    for op in module.walk():
        if isinstance(op, ConstantOp) or (
            isinstance(op, IndexedOp) and op.operands and constant.issuperset(op.operands)
        ):
            constant.update(op.results)
        elif op.results and not op.regions:
            nodes[origin_of(op)].append(op)
    total = 0
    for ops in nodes.values():
        if all(isinstance(op, ReshapeOp) for op in ops):
            continue
        inside, amounts = set(ops), Counter[Hashable]()
        for op in ops:
            amounts.update({v: n for v, n in reads_of(op).items() if v.owner not in inside})
            stored = (v for v in op.results if any(u.operation not in inside for u in v.uses))
            total += sum(map(size_of, stored))
        total += sum(_capped(amounts).values())
    return total

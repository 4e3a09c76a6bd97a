"""The bytes that a model moves to and from memory, if each reader fetches a tensor once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fusewright.core import symbolic as sym
from fusewright.core.origin import Origin
from fusewright.dialects import fusion, program
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import origin_of
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ReshapeOp
from fusewright.dialects.graph.values import ConstantOp
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term

# What an open size may count as: the cost models' guess, and its doubles.
_OPEN_SIZES = [sym.Guess.SIZE.value << doublings for doublings in range(13)]


@dataclass(frozen=True)
class Traffic:
    """Counts bytes, with `open_size` for each size that only a run knows and `sizes` lacks."""

    open_size: int
    sizes: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of(module: ModuleOp, shapes: Mapping[str, Sequence[int]]) -> Traffic:
        """Choose the sizes to count with. `shapes` are those of the inputs that are known.

        An open size gets the least value at which slices and windows leave the fewest tensors
        empty.
        """
        ports = program.signature_of(program.main_function(module)).inputs
        pairs = (pair for port in ports for pair in zip(port.shape, shapes.get(port.name, ())))
        sizes = {name: size for index, size in pairs if (name := sym.as_name(index))}
        kinds = {kind for op in module.walk() for kind in op.result_types}
        extents = {n for kind in kinds if isinstance(kind, TensorType) for n in kind.shape}
        candidates = (Traffic(size, sizes) for size in _OPEN_SIZES)
        return max(candidates, key=lambda found: sum(found._count([n]) > 0 for n in extents))

    def _count(self, extents: Iterable[sym.Index]) -> int:
        count = 1
        for extent in extents:
            values = {name: self.sizes.get(name, self.open_size) for name in sym.symbols(extent)}
            with np.errstate(over="ignore"):
                count *= max(int(sym.evaluate(extent, values)), 0)
        return count

    def operations_of(self, op: Operation) -> int | None:
        """The multiplications and additions of a kernel's matrix products, if it has any."""
        stages = (x.stage() for x in op.stage_ops) if isinstance(op, fusion.KernelOp) else ()
        return sum(2 * self._count(s.extents.values()) for s in stages if s.contraction) or None

    def bytes_of(self, kind: TensorType) -> int:
        return self._count(kind.shape) * kind.dtype.itemsize

    def size_of(self, value: SSAValue) -> int:
        return self.bytes_of(value.type) if isinstance(value.type, TensorType) else 0

    def _touched(self, axes: Iterable[Axis], body: Term) -> Counter[Hashable]:
        """The bytes that a body reads of each tensor, counting no element twice in one read."""
        extents = dict(axes) | T.reduced_extents(body)
        found: Counter[Hashable] = Counter()
        for read in T.reads(body):
            count = self._count(extents[name] for name in read.symbols if name in extents)
            found[read.source.key] += count * read.source.dtype.itemsize
        return found

    def _capped(self, amounts: Mapping[Hashable, int]) -> dict[SSAValue, int]:
        return {k: min(n, self.size_of(k)) for k, n in amounts.items() if isinstance(k, SSAValue)}

    def reads_of(self, op: Operation) -> dict[SSAValue, int]:
        """The bytes that an op reads of each tensor from outside it. A slice reads its part."""
        if isinstance(op, IndexedOp):
            return self._capped(self._touched(*op.definition()))
        if not isinstance(op, fusion.KernelOp):
            return {value: self.size_of(value) for value in op.operands}
        amounts: Counter[Hashable] = Counter()
        for stage in (stage_op.stage() for stage_op in op.stage_ops):
            amounts.update(self._touched(stage.axes, stage.body))
        own = {stage_op.result for stage_op in op.stage_ops}
        return {value: n for value, n in self._capped(amounts).items() if value not in own}

    def node_by_node(self, module: ModuleOp) -> int:
        """Count the bytes of a model as imported, if each node reads and writes whole tensors.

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
                reads = self.reads_of(op)
                amounts.update({v: n for v, n in reads.items() if v.owner not in inside})
                stored = (v for v in op.results if any(u.operation not in inside for u in v.uses))
                total += sum(map(self.size_of, stored))
            total += sum(self._capped(amounts).values())
        return total

"""Which kernel a pass has made wrong, from what each one gave before and after it.

A pass may merge kernels, split them, and change their layouts. So a tensor is compared with those
that have its size and share a source node with it, and is right if it is like any of them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from xdsl.ir import Operation

from fusewright.core.dtypes import Array
from fusewright.core.origin import Node
from fusewright.debugging.execution import Trace
from fusewright.dialects.fusion import nodes_of
from fusewright.measure.agreement import error_of
from fusewright.terms.primitives import signless

# The tensors that a run made, under each of their source nodes, or None for want of any.
Evidence = dict[Node | None, list[Array]]


def evidence_of(trace: Trace) -> Evidence:
    """File a trace's tensors under their source nodes, since the next pass may erase the ops."""
    found: Evidence = defaultdict(list)
    for op, arrays in trace.items():
        for node in nodes_of(op) or (None,):
            found[node] += arrays
    return found


def first_wrong(before: Evidence, after: Trace, limit: float) -> Operation | None:
    """The first op or kernel whose values are unlike those that its nodes had before."""
    pairs = [
        (op, array, olds)
        for op in _finishing(after)
        for array in after[op]
        if (olds := _counterparts(before, op, array))
    ]
    is_relaid = any(all(_is_transposed(x, old) for old in olds) for _, x, olds in pairs)

    def values(array: Array) -> Array:
        flat = signless(array).astype(np.float64).ravel()
        return np.sort(flat) if is_relaid else flat

    for op, array, olds in pairs:
        if all(error_of(values(array), values(old)) > limit for old in reversed(olds)):
            return op
    return None


def _finishing(trace: Trace) -> Iterator[Operation]:
    """The ops that are the last for one of their nodes. A pass is free to change the others."""
    last = {node: op for op in trace for node in nodes_of(op)}
    return (op for op in trace if not nodes_of(op) or any(last[n] is op for n in nodes_of(op)))


def _counterparts(before: Evidence, op: Operation, array: Array) -> list[Array]:
    related = (old for node in nodes_of(op) or (None,) for old in before.get(node, ()))
    return list({id(old): old for old in related if old.size == array.size}.values())


def _is_transposed(new: Array, old: Array) -> bool:
    return new.shape != old.shape and sorted(new.shape) == sorted(old.shape)

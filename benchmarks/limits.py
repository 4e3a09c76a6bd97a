"""Single ops, each of which meets one limit of the machine. A probe of that limit races each."""

from __future__ import annotations

from benchmarks.case import Case
from fusewright.measure.layers import Layers
from fusewright.measure.peaks import Probe


def _matmul(rows: int, depth: int, columns: int) -> Case:
    net = Layers()
    weights = net.weight(depth, columns, fan_in=depth)
    return Case.of(net, net.MatMul(net.input((rows, depth)), weights))


def large_matmul() -> Case:
    """Bound by the FMA units."""
    side = 1024
    floors = {"FMA peak": lambda *machine: Probe(*machine).multiplying(2 * side**3)}
    return _matmul(side, side, side)._replace(floors=floors)


def one_row_matmul() -> Case:
    """Bound by memory: a decoder's step reads each weight once."""
    depth, columns = 4096, 11008
    floors = {"bandwidth": lambda *machine: Probe(*machine).reading(4 * depth * columns)}
    return _matmul(1, depth, columns)._replace(floors=floors)


def one_op() -> Case:
    """Bound by the cost of a call."""
    net = Layers()
    return Case.of(net, net.Relu(net.input((1, 16))))


GRAPHS = (large_matmul, one_row_matmul, one_op)

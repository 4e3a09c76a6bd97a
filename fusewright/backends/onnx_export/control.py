"""Branches and loops as ONNX nodes with subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import onnx
from onnx import helper
from xdsl.ir import Region, SSAValue

from fusewright.backends.onnx_export.writer import GraphWriter, convert, unsupported
from fusewright.core.dtypes import BOOL, I64, DType
from fusewright.core.symbolic import Shape
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.control import IfOp, LoopOp, yield_of


def _info(name: str, dtype: DType, shape: Shape = ()) -> onnx.ValueInfoProto:
    sizes = [size if isinstance(size, int) else None for size in shape]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), sizes)


def _infos(g: GraphWriter, values: Iterable[SSAValue]) -> list[onnx.ValueInfoProto]:
    return [_info(g.fresh("value"), *tensor_type(value).data) for value in values]


def _results(g: GraphWriter, op: IfOp | LoopOp, names: Sequence[str]) -> Sequence[str]:
    for result, name in zip(op.results, names):
        g.define(result, name, op.finds.data if op.finds else ())
    return names


@convert.register
def _if(op: IfOp, g: GraphWriter) -> Sequence[str]:
    def branch(region: Region) -> onnx.GraphProto:
        inner, outputs = g.inner(), _infos(g, op.results)
        inner.block(region.block, [output.name for output in outputs])
        return helper.make_graph(inner.nodes, g.fresh("branch"), [], outputs)

    if not op.results:
        return ()
    condition = g.holds(op.guard.data)
    branches = {"then_branch": branch(op.then), "else_branch": branch(op.otherwise)}
    return _results(g, op, g.several("If", len(op.results), condition, **branches))


@convert.register
def _loop(op: LoopOp, g: GraphWriter) -> Sequence[str]:
    """ONNX does not tell how often a Loop ran, so an extra first value of its state counts."""
    if op.joins:
        raise unsupported(op, "a loop that joins vectors")
    trips, zero, block = g.index(op.axis.extent), g.index(0), op.body.block
    inner, end, state = g.inner(), yield_of(block), _infos(g, block.args)
    step, going, count = (_info(g.fresh("loop"), dtype) for dtype in (I64, BOOL, I64))
    inner.bind(op.axis.name, step.name)
    for argument, info in zip(block.args, state):
        inner.define(argument, info.name, op.varying.data if op.varying else ())
    yielded = _infos(g, end.values)
    inner.block(block, [output.name for output in yielded])
    if end.until is None:
        goes_on = inner.node("Identity", going.name)
    else:
        goes_on = inner.node("Not", inner.holds(end.until.data))
    counted = inner.node("Add", count.name, inner.index(1))
    outputs = [_info(goes_on, BOOL), _info(counted, I64), *yielded]
    body = helper.make_graph(inner.nodes, g.fresh("body"), [step, going, count, *state], outputs)
    operands = trips, g.constant(True, BOOL), zero, *(g[value] for value in op.initial)
    iterations, *names = g.several("Loop", 1 + len(op.results), *operands, body=body)
    if op.count:
        g.bind(op.count.data, iterations)
    return _results(g, op, names)

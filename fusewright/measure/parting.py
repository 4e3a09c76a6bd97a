"""Finding the first node at which our results and an oracle's part, and how stable that node is."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from fusewright.core.dtypes import Array
from fusewright.core.errors import Error
from fusewright.core.origin import Node
from fusewright.frontends.onnx import loading
from fusewright.frontends.onnx.ordering import in_order, names_read
from fusewright.frontends.onnx.ports import constant_names
from fusewright.measure import agreement, peers
from fusewright.measure.agreement import Tolerance

Run = Callable[[onnx.ModelProto], Mapping[str, Any]]


def describe(job: peers.Job, run: Run, tolerance: Tolerance) -> list[str]:
    """Give lines for the user about the first node whose result is not the oracle's.

    `run` compiles a model, and runs it on the job's inputs.
    """
    model = loading.decoded(job.proto(with_data=True))
    nodes = [pair for pair in nodes_in_order(model.graph) if pair[1].op_type != "Constant"]
    try:
        whole = _with_outputs(model, [name for _, node in nodes for name in node.output if name])
        oracle, expected = peers.reference(replace(job, model=whole))
        found = run(whole)
    except Error as error:
        return [f"The node at which they part was not found: {error}"]
    verdicts: dict[str, agreement.Verdict] = {}
    for source, node in nodes:
        for name in filter(None, node.output):
            verdict = agreement.compare({name: found[name]}, {name: expected[name]}, tolerance)
            if not verdict.agrees:
                before = (verdicts[x].error for x in names_read(node) if x in verdicts)
                lines = [
                    f"They first part at {source}: its output {name!r} differs by "
                    f"{_spell(verdict.error)}, and its inputs by {max(before, default=0):.1e}."
                ]
                if oracle.startswith("ONNX Runtime"):
                    one = replace(job, model=_with_outputs(model, [name]))
                    lines += _self_differences(one, name, expected[name], tolerance)
                return lines
            verdicts[name] = verdict
    return [
        "They agree when every node's result is an output, so the difference comes with fusion or "
        "another rewrite. --verify-each names the pass."
    ]


def _spell(error: float) -> str:
    return f"{error:.1e}" if error < np.inf else "its shape, or where it has NaN and infinities"


def nodes_in_order(graph: onnx.GraphProto) -> list[tuple[Node, onnx.NodeProto]]:
    """List a graph's nodes in an order in which they can run, each with its origin."""
    nodes = [(Node(place, x.op_type, x.name), x) for place, x in enumerate(graph.node)]
    return [*in_order(nodes, constant_names(graph) | {value.name for value in graph.input})]


def _with_outputs(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    changed = copy.deepcopy(model)
    del changed.graph.output[:]
    changed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return changed


def _nudged(array: Array) -> Array:
    """Move each float to one of its two neighbours. Whole numbers may be meant, so they stay."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return array
    sides = np.random.default_rng(0).choice([-np.inf, np.inf], array.shape).astype(array.dtype)
    return np.where(array == np.round(array), array, np.nextafter(array, sides))


def _self_differences(job: peers.Job, name: str, plain: Any, tolerance: Tolerance) -> list[str]:
    """Say how far ONNX Runtime is from itself at an output.

    `plain` is what it gives for the job's one output without optimisations.
    """

    def error(feeds: Mapping[str, Array], optimised: bool) -> float:
        outputs = peers.onnxruntime(replace(job, feeds=feeds), optimised).outputs or {}
        return agreement.compare(outputs, {name: plain}, tolerance).error

    try:
        optimised = error(job.feeds, True)
        moved = error({x: _nudged(array) for x, array in job.feeds.items()}, False)
    except peers.PeerError as failure:
        return [f"ONNX Runtime could not be compared with itself there: {failure}"]
    lines = [
        f"There ONNX Runtime differs from itself by {_spell(optimised)} with its optimisations on, "
        f"and by {_spell(moved)} when the model's float inputs move by their last bit."
    ]
    if max(optimised, moved) > tolerance.limit:
        lines.append("So the model is ill-conditioned at that node: rounding alone changes it.")
    return lines

"""What must hold of explain's account of any graph."""

from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime

from fusewright.core import target as targets
from fusewright.core.progress import Progress
from fusewright.explaining.analysis import analyse
from fusewright.options import Options
from fusewright.transforms.fusion import verdicts


def check(case):
    """Gives the loop IR with one edge that "does not pay" fused, if the graph has such an edge."""
    model, target = case.model(), case.target
    options = Options(backend="interpreter", disable=case.disable, target=target.name)
    with patch.dict(targets.TARGETS, {target.name: target}):
        analysis = analyse(model, options, Progress())
        check_edges(analysis, model, case.feeds(0))
        possible = [x for x in analysis.crossings if x.edge.verdict == verdicts.UNPROFITABLE]
        if not possible:
            return None
        crossing = possible[case.verified % len(possible)]
        forced = analyse(model, replace(options, merges=(crossing.places,)), Progress())
    check_edges(forced, model, case.feeds(0))
    kernels = [{forced.nodes[n].place for n in k.nodes} for k in forced.explanation.kernels]
    assert any(kernel.issuperset(crossing.places) for kernel in kernels), crossing
    assert forced.explanation.unfused != analysis.explanation.unfused, crossing
    return forced.module


def check_edges(analysis, model, feeds):
    """The source's edges are taken from the model, and not from the explanation."""
    found, nodes = analysis.explanation, model.graph.node
    makers = {name: place for place, node in enumerate(nodes) for name in node.output}
    wires = [(makers[x], n, x) for n, node in enumerate(nodes) for x in node.input if x in makers]
    for edge in found.unfused:
        _check_ends(found, edge, nodes, makers)
        assert edge.verdict != verdicts.POLICY or _is_policy(edge.reason), edge
        assert "; " not in edge.reason and "after fuse" not in edge.reason, edge
    listed = {(edge.from_kernel, edge.to_kernel) for edge in found.unfused}
    passed = {node for edge in found.unfused for node in edge.via}
    passed |= {node.place for node in analysis.views}
    for producer, reader, tensor in wires:
        if _inner(nodes[producer]) or _inner(nodes[reader]):
            continue  # The kernels at that end are those of other nodes.
        ours, theirs = (found.nodes[node].kernels for node in (producer, reader))
        is_told = any(a == b or (a, b) in listed for a in ours for b in theirs)
        if ours and theirs and not is_told and producer not in passed:
            assert not _matters(model, feeds, reader, tensor), f"{tensor} -> node {reader} is lost"


def _is_policy(reason):
    return reason.endswith("is disabled") or "written in place" in reason


def _inner(node):
    return [a.g for a in node.attribute if a.HasField("g")]


def _reads(node):
    outputs = (value.name for graph in _inner(node) for value in graph.output)
    return {*node.input, *outputs}.union(*(_reads(x) for g in _inner(node) for x in g.node))


def _check_ends(found, edge, nodes, makers):
    assert edge.from_kernel < edge.to_kernel, edge
    for node, kernel in ((edge.from_node, edge.from_kernel), (edge.to_node, edge.to_kernel)):
        assert node in (found.kernels[kernel].nodes or [None]), edge
    if edge.from_node == edge.to_node or None in (edge.from_node, edge.to_node):
        return  # It is a step within one node, or a copy.
    for producer, reader in pairwise([edge.from_node, *edge.via, edge.to_node]):
        if max(producer, reader) < len(nodes):
            assert producer in map(makers.get, _reads(nodes[reader])), edge
        elif found.nodes[reader].op_type not in ("If", "Loop"):
            assert producer in found.nodes[reader].inputs, edge


def _matters(model, feeds, reader, tensor):
    """Whether the outputs change when one node gets other values for a tensor.

    Rewrites rightly drop an edge that they do not depend on, such as one that a slice leaves out.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1

    def run(model):
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)

    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    changed.graph.output.append(onnx.ValueInfoProto(name=tensor))
    *expected, value = run(changed)
    changed.graph.output.pop()
    changed.graph.initializer.append(onnx.numpy_helper.from_array(np.ones_like(value), "changed"))
    inputs = changed.graph.node[reader].input
    inputs[:] = ["changed" if name == tensor else name for name in inputs]
    return any(a.tobytes() != b.tobytes() for a, b in zip(expected, run(changed)))

"""What must hold of explain's account of any graph."""

from dataclasses import replace
from itertools import pairwise, product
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
    for inner in (x for node in model.graph.node for body in _inner(node) for x in body.node):
        inner.name = inner.output[0]  # `_wires` finds these by name.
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
    for edge in found.unfused:
        _check_ends(found, edge, nodes, makers)
        assert edge.verdict != verdicts.POLICY or _is_policy(edge.reason), edge
        assert "; " not in edge.reason and "after fuse" not in edge.reason, edge
    listed = {(edge.from_kernel, edge.to_kernel) for edge in found.unfused}
    passed = {node for edge in found.unfused for node in edge.via}
    passed |= {node.place for node in analysis.views}
    varying = _varying(model)
    for producer, reader, place, tensor in _wires(found, nodes, makers):
        ours, theirs = (found.nodes[node].kernels for node in (producer, reader))
        is_told = any(a == b or (a, b) in listed for a in ours for b in theirs)
        if ours and theirs and not is_told and producer not in passed and tensor in varying:
            assert not _matters(model, feeds, place, tensor), f"{tensor} -> node {reader} is lost"


def _varying(model):
    """The tensors that depend on the inputs' values. Each reader may get its own copy of others."""
    found = {value.name for value in model.graph.input}
    for node in model.graph.node:
        if node.op_type != "Shape" and _reads(node) & found:
            found.update(node.output)
    return found


def _wires(found, nodes, makers):
    """The ids of two nodes, and the outer node and its tensor by which one feeds the other.

    A branch or a loop stands for the nodes of its bodies that make or read the tensor.
    """
    ids = {node.name: node.id for node in found.nodes[len(nodes) :]}

    def inside(body, has):
        return [ids[x.name] for x in body.node if has(x) and x.name in ids and not _inner(x)]

    def producers(tensor):
        node = nodes[makers[tensor]]
        result = [*node.output].index(tensor) + (node.op_type == "Loop")
        for body in _inner(node):
            yield from inside(body, lambda x, body=body: body.output[result].name in x.output)
        yield from [] if _inner(node) else [makers[tensor]]

    def readers(place, tensor):
        node = nodes[place]
        for body in _inner(node):
            states = zip(node.input[2:], body.input[2:]) if node.op_type == "Loop" else ()
            names = {tensor, *(state.name for start, state in states if start == tensor)}
            yield from inside(body, lambda x, names=names: names.intersection(x.input))
        yield from [] if _inner(node) else [place]

    for place, node in enumerate(nodes):
        for tensor in sorted(_reads(node).intersection(makers)):
            for ends in product(producers(tensor), readers(place, tensor)):
                yield *ends, place, tensor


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
    waiting = [changed.graph.node[reader]]
    for node in waiting:
        node.input[:] = ["changed" if name == tensor else name for name in node.input]
        waiting += (inner for body in _inner(node) for inner in body.node)
    return any(a.tobytes() != b.tobytes() for a, b in zip(expected, run(changed)))

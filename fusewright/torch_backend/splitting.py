"""Sharing a graph out between compiled parts and eager PyTorch.

Eager PyTorch gets the nodes that we refuse. It also makes each view whose strides or whose shared
memory a caller could notice, which computes nothing.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import torch
from torch import fx

from fusewright.frontends.torch.capture import base_of, is_dense, is_view, operands_of, value_of
from fusewright.options import Options
from fusewright.torch_backend.parts import Part


def _stages(calls: Iterable[fx.Node], eager: Collection[str]) -> dict[fx.Node, int]:
    """Give each call its earliest stage. Even stages are compiled, and odd ones run eagerly.

    Eager calls keep their order.
    """
    stages, latest = dict[fx.Node, int](), 1
    for node in calls:
        stage = max((stages.get(x, 0) for x in operands_of(node)), default=0)
        if node.name in eager:
            stage = latest = max(stage | 1, latest)
        elif node.target is not operator.getitem:
            stage += stage % 2
        stages[node] = stage
    return stages


def _is_noticed(view: fx.Node, stages: dict[fx.Node, int], sharers: Counter[fx.Node]) -> bool:
    base, value = base_of(view), value_of(view)
    is_own = stages.get(base) == stages[view] and sharers[base] == 1
    return not (is_own and isinstance(value, torch.Tensor) and is_dense(value))


def _leaving(graph: fx.Graph, stages: dict[fx.Node, int]) -> set[fx.Node]:
    """The compiled calls whose results their parts give. Other views are made again outside."""
    compiled = {node for node, stage in stages.items() if stage % 2 == 0}
    wanted = {
        x
        for node in graph.nodes
        for x in (operands_of(node) if node in compiled else node.all_input_nodes)
        if x in compiled and stages.get(node) != stages[x]
    }
    sharers, views = Counter(map(base_of, wanted)), set[fx.Node]()
    for node in reversed(graph.nodes):
        if node in wanted and is_view(node) and _is_noticed(node, stages, sharers):
            views.add(node)
            wanted.update(compiled.intersection(node.all_input_nodes))
    return wanted - views


def split(
    module: fx.GraphModule, parameters: set[fx.Node], options: Options, eager: Collection[str]
) -> Callable[[Sequence[Any]], Any]:
    """Make a function that takes the graph's arguments as one list, and runs its parts in turn."""
    graph = module.graph
    inputs, results = graph.find_nodes(op="placeholder"), graph.output_node().args[0]
    stages = _stages((node for node in graph.nodes if node.op == "call_function"), eager)
    given = _leaving(graph, stages)
    calls: dict[int, list[fx.Node]] = defaultdict(list)
    for node, stage in stages.items():
        calls[stage].append(node)
    if [*calls] == [0] and 0 < len(given) == len(results) and given == set(results):
        return Part(inputs, calls[0], results, parameters, options).run

    outer = fx.Graph()
    arguments = outer.placeholder("arguments")
    made = {x: outer.call_function(operator.getitem, (arguments, n)) for n, x in enumerate(inputs)}

    def fetch(node: fx.Node) -> fx.Node:
        if node not in made:
            made[node] = outer.node_copy(node, fetch)
        return made[node]

    for stage, nodes in sorted(calls.items()):
        if stage % 2:
            made.update({node: fetch(node) for node in nodes})
            continue
        outputs = [node for node in nodes if node in given]
        inside = _needed(nodes, outputs)
        read = (x for node in inside for x in operands_of(node) if x.op != "get_attr")
        operands = [x for x in dict.fromkeys([*inputs, *read]) if stages.get(x) != stage]
        if inside:
            run = Part(operands, inside, outputs, parameters, options).run
            found = outer.call_function(run, ([*map(fetch, operands)],))
            for number, node in enumerate(outputs):
                made[node] = outer.call_function(operator.getitem, (found, number))
    outer.output(fx.node.map_arg(results, fetch))
    forward: Callable[[Sequence[Any]], Any] = fx.GraphModule(module, outer).forward
    return forward


def _needed(nodes: list[fx.Node], outputs: list[fx.Node]) -> list[fx.Node]:
    """Keep the nodes that the outputs depend on, and assertions, which nothing reads."""
    needed = set(outputs)
    for node in reversed(nodes):
        if node in needed or (not node.users and node.is_impure()):
            needed.update([node, *operands_of(node)])
    return [node for node in nodes if node in needed]

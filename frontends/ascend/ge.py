"""A GE text graph of AscGraph ops, or a bare ascgraph, as a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from fusewright.core import dtypes
from fusewright.core.errors import ModelError
from fusewright.core.origin import Node
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends import assembly
from fusewright.frontends.ascend import ascgraph, ge_text
from fusewright.frontends.assembly import Assembly
from fusewright.frontends.inputs import Input, Shapes
from fusewright.frontends.outline import Outline, Wired


class _Step(NamedTuple):
    """A node of an ascgraph. A Store has the descriptor of the output that it fills, if any."""

    graph: Any
    node: Any
    descriptor: Any


def _declared_sizes(descriptor: Any) -> list[str]:
    """An empty shape says nothing, and -1 stands for a symbol."""
    if descriptor is None:
        return []
    groups = descriptor.attr_groups.attr_group_def
    symbolic = [size for group in groups for size in group.tensor_attr_group.origin_symbol_shape]
    dims = descriptor.shape.dim
    return [*map(str, dims)] if dims and min(dims) >= 0 else symbolic


def _nth(items: Sequence[Any], place: int) -> Any:
    return items[place] if place in range(len(items)) else None


class GeModel:
    """The source nodes are those of the ascgraphs, but for Data and Output, which are ports."""

    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._nodes: list[Wired] = []
        self._steps: list[_Step] = []
        # By tensor: the Data node that first takes it, with that input's descriptor.
        self._takers: dict[str, _Step] = {}
        # The tensor that each Output node's port stands for.
        self._aliases: dict[str, str] = {}
        graph = ge_text.parse(text, name)
        inputs, self._outputs = self._read_outer(graph) if graph.op else self._read_bare(graph)
        assembly.refuse_unsupported((w.node.op_type for w in self._nodes), ascgraph.OP_TYPES)
        self.outline = Outline(
            tuple(w._replace(inputs=tuple(map(self._tensor, w.inputs))) for w in self._nodes),
            tuple(inputs),
            tuple(map(self._tensor, self._outputs)),
        )

    def _tensor(self, name: str) -> str:
        for _ in self._aliases:
            if name not in self._aliases:
                break
            name = self._aliases[name]
        return name

    def _read_bare(self, graph: Any) -> tuple[list[str], list[str]]:
        inputs, outputs = (
            {ascgraph.port_of(n): n.attr.name for n in graph.asc_node if n.attr.type == kind}
            for kind in ("Data", "Output")
        )
        self._read_inner(graph, "", inputs, outputs, None)
        return [inputs[port] for port in sorted(inputs)], [outputs[p] for p in sorted(outputs)]

    def _read_outer(self, graph: Any) -> tuple[list[str], list[str]]:
        assembly.refuse_unsupported((op.type for op in graph.op), ("AscGraph", "Data", "NetOutput"))
        data = {f"{op.name}:0": op.name for op in graph.op if op.type == "Data"}
        for op in graph.op:
            if op.type != "AscGraph":
                continue
            text = b"".join(entry.value.s for entry in op.attr if entry.key == "ascgraph")
            inner = ge_text.parse_message(
                text.decode(errors="replace"), f"the ascgraph of {op.name!r} in {self._name}"
            )
            inputs = {port: data.get(name, name) for port, name in enumerate(op.input)}
            ports = (ascgraph.port_of(n) for n in inner.asc_node if n.attr.type == "Output")
            self._read_inner(inner, f"{op.name}/", inputs, {p: f"{op.name}:{p}" for p in ports}, op)
        ends = (name for op in graph.op if op.type == "NetOutput" for name in op.input)
        ordered = dict.fromkeys(data[name] for name in (*graph.input, *data) if name in data)
        # An input that ends in :-1 is a control edge.
        return list(ordered), [data.get(name, name) for name in ends if not name.endswith(":-1")]

    def _read_inner(
        self,
        graph: Any,
        prefix: str,
        inputs: Mapping[int, str],
        outputs: Mapping[int, str],
        op: Any,
    ) -> None:
        names: dict[str, str] = {}
        descriptors: dict[str, Any] = {}
        for node in graph.asc_node:
            label, port = node.attr.name, ascgraph.port_of(node)
            if node.attr.type == "Data":
                if port not in inputs or (op is None and inputs[port] != label):
                    raise ModelError(f"Data node {label!r}: no input has its index, {port}, alone")
                names[label] = inputs[port]
                step = _Step(graph, node, op and _nth(op.input_desc, port))
                self._takers.setdefault(inputs[port], step)
            elif node.attr.type == "Output":
                if len(node.input_src) != 1 or outputs[port] in self._aliases:
                    raise ModelError(f"Output node {label!r} needs one operand and its own index")
                source = node.input_src[0].src_node_name
                self._aliases[outputs[port]] = prefix + source
                descriptors[source] = op and _nth(op.output_desc, port)
        for node in graph.asc_node:
            if node.attr.type not in ("Data", "Output"):
                label, sources = node.attr.name, [s.src_node_name for s in node.input_src]
                operands = tuple(names.get(source, prefix + source) for source in sources)
                source = Node(len(self._nodes), node.attr.type, label)
                self._nodes.append(Wired(source, operands, (prefix + label,)))
                self._steps.append(_Step(graph, node, descriptors.get(label)))

    def _sizes(self, name: str) -> list[str]:
        if name not in self._takers:
            raise ModelError(f"no ascgraph reads the input {name!r}, so it has no shape")
        _, node, descriptor = self._takers[name]
        if len(node.outputs) != 1:
            raise ModelError(f"Data node {node.attr.name!r} needs one output")
        return _declared_sizes(descriptor) or list(node.outputs[0].attr.repeats)

    def _input(self, name: str) -> Input:
        texts = [text.strip("() ") for text in self._sizes(name)]
        sizes = [int(t) if t.isdecimal() else t if t.isidentifier() else None for t in texts]
        _, node, descriptor = self._takers[name]
        stated = ge_text.dtype_of(node.outputs[0].attr) or (
            descriptor and ge_text.dtype_of(descriptor)
        )
        return Input(name, stated or dtypes.F32, sizes)

    def module(self, shapes: Shapes) -> ModuleOp:
        order = assembly.in_order(self.outline)
        inputs = [*map(self._input, self.outline.inputs)]
        built = Assembly(inputs, shapes)
        symbols: dict[str, Index] = {}
        for (_, _, sizes), x in zip(inputs, built.inputs):
            symbols |= {s: index for s, index in zip(sizes, x.shape) if isinstance(s, str)}
        values: dict[str, Tensor] = {}
        for name, x in zip(self.outline.inputs, built.inputs):
            with built.at(Node(-1, "Data", name)):
                built.b.origin = ()
                shape = tuple(ascgraph.size_of(size, symbols) for size in self._sizes(name))
                values[name] = x.conform(shape, f"the input {name!r} needs the shape {[*shape]}")
        in_memory = set(values)
        for wired in order:
            graph, node, descriptor = self._steps[wired.node.place]
            with built.at(wired.node):
                kind, reads_memory = node.attr.type, [n in in_memory for n in wired.inputs]
                require(
                    all(found == (kind == "Load") for found in reads_memory),
                    "only a Load can read a Data or Store node, and it can read nothing else",
                )
                x = ascgraph.Space(graph, symbols).convert(node, [values[n] for n in wired.inputs])
                if kind == "Store":
                    in_memory.update(wired.outputs)
                    sizes = _declared_sizes(descriptor)
                    x = x.reshape([ascgraph.size_of(s, symbols) for s in sizes] or x.shape)
                    x = x.to((descriptor and ge_text.dtype_of(descriptor)) or x.dtype)
                values[wired.outputs[0]] = x
        return built.finish(dict(zip(self._outputs, map(values.__getitem__, self.outline.outputs))))

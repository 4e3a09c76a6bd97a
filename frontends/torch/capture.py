"""From FX nodes of ATen ops, with the fake values that tracing left on them, to plain data."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import PurePath
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true

from fusewright.core.dtypes import BOOL, F64, I64, Array
from fusewright.core.errors import UnsupportedError
from fusewright.core.origin import Node
from fusewright.frontends.torch.memory import array_of, element_type
from fusewright.frontends.torch.program import Call, Graph, Kind, Number, Ref, Size

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_TORCH_FOLDER = str(PurePath(torch.__file__).parent)
# The file name of code that FX wrote, which no user can open.
_GENERATED = "<eval_with_key>"
# How Dynamo spells the way to a submodule: L['self']._modules['layers'][0], or self.layers.0.
_PLUMBING = re.compile(r"^[LG]\['\w+'\]|\b_modules\b|\b_orig_mod\b|\bgetattr\b")
# What the result's own type says already, or what changes no value.
_IDLE_KEYWORDS = {"dtype", "layout", "device", "pin_memory", "non_blocking", "memory_format"}
# A size that data decides is taken to be this, where only an order of strides depends on it.
_SOME_SIZE = 64


def value_of(node: fx.Node) -> Any:
    """The fake tensor, the number or the list of them that a node gave in tracing."""
    if node.op == "get_attr":
        return operator.attrgetter(node.target)(node.graph.owning_module)
    return node.meta.get("val")


def _size(size: Any) -> Size:
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else str(size.node.expr)


def _hints(sizes: Iterable[Any]) -> list[int]:
    return [n if isinstance(n, int) else optimization_hint(n, fallback=_SOME_SIZE) for n in sizes]


def order_of(tensor: torch.Tensor) -> tuple[int, ...]:
    """Its axes by falling stride. Those of size 1 or stride 0 stay in their places."""
    sizes, steps = _hints(tensor.shape), _hints(tensor.stride())
    moving = [axis for axis, size in enumerate(sizes) if size > 1 and steps[axis]]
    places = dict(zip(moving, sorted(moving, key=lambda axis: -steps[axis])))
    return tuple(places.get(axis, axis) for axis in range(len(sizes)))


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements fill their memory, each in a place of its own."""
    sizes, steps, filled = _hints(tensor.shape), _hints(tensor.stride()), 1
    for axis in reversed(order_of(tensor)):
        if sizes[axis] > 1 and steps[axis] != filled:
            return 0 in sizes
        filled *= sizes[axis]
    return True


def kind_of(value: Any) -> Any:
    """A `Kind`, a `Number` or a list of them. It is None for anything else."""
    if isinstance(value, torch.Tensor):
        if (dtype := element_type(value.dtype)) is None:
            raise UnsupportedError(f"the type {value.dtype} is not supported")
        if value.device.type != "cpu" or value.layout != torch.strided:
            raise UnsupportedError(f"a {value.layout} tensor on {value.device} is not supported")
        return Kind(dtype, tuple(map(_size, value.shape)), order_of(value))
    if isinstance(value, list | tuple):
        return [*map(kind_of, value)]
    if isinstance(value, bool | torch.SymBool):
        return Number(BOOL)
    if isinstance(value, int | torch.SymInt):
        return Number(I64, _size(value), not statically_known_true(value >= 0))
    return Number(F64) if isinstance(value, float | torch.SymFloat) else None


def is_view(node: fx.Node) -> bool:
    """Whether its result lies in the memory of its first argument."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def base_of(node: fx.Node) -> fx.Node:
    """The node whose memory a chain of views lies in."""
    while is_view(node):
        node = node.args[0]
    return node


def _op_type(target: Any) -> str:
    """Such as aten.add.Tensor, aten.relu, higher_order.cond and operator.mul."""
    if isinstance(target, torch._ops.OpOverload):
        return str(target).removesuffix(".default")
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"higher_order.{target.name()}"
    module = str(getattr(target, "__module__", "")).lstrip("_")
    return f"{module}.{getattr(target, '__name__', target)}"


def _label(node: fx.Node) -> str:
    """The path of its module, its own name, and the innermost line outside PyTorch itself."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    path = ".".join(re.findall(r"\w+", _PLUMBING.sub("", paths[-1]))) if paths else ""
    found = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in found if not frame[0].startswith(_GENERATED)]
    own = [frame for frame in frames if not frame[0].startswith(f"{_TORCH_FOLDER}/")] or frames
    line = f" at {PurePath(own[-1][0]).name}:{own[-1][1]}" if own else ""
    return f"{path}{'/' if path else ''}{node.name}{line}"


def _arguments(node: fx.Node) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments with their defaults. All are positional, unless the schema forbids it."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return [*node.args], dict(node.kwargs)
    args, kwargs = [*node.args], {}
    for formal in node.target._schema.arguments[len(args) :]:
        value = node.kwargs.get(formal.name, formal.default_value)
        if not formal.kwarg_only:
            args.append(value)
        elif formal.name not in _IDLE_KEYWORDS or node.target.namespace != "aten":
            kwargs[formal.name] = value
    return args, kwargs


def _in_storage(node: fx.Node, args: list[Any]) -> list[Any]:
    """`as_strided` addresses the memory under its input, so it gets the tensor that fills that."""
    view, base = value_of(args[0]), base_of(args[0])
    whole = value_of(base)
    offset = view.storage_offset() - whole.storage_offset() if args[-1] is None else args[-1]
    is_whole = base is args[0] or node.target is torch.ops.aten.as_strided.default
    starts = args[-1] is None or statically_known_true(whole.storage_offset() == 0)
    if isinstance(offset, torch.SymInt) and isinstance(_size(offset), int):
        offset = _size(offset)
    reach = sum((n - 1) * step for n, step in zip(*map(_example, args[-3:-1]))) + _example(offset)
    is_inside = _hints([reach])[0] < _hints([whole.numel()])[0] or not _hints([whole.numel()])[0]
    known = not isinstance(offset, torch.SymInt) and whole.dtype == view.dtype
    if not (is_dense(whole) and is_whole and starts and is_inside and known):
        raise UnsupportedError("it addresses memory that no whole tensor of the graph holds")
    return [base, [*order_of(whole)], *args[1:-1], offset]


def _example(argument: Any) -> Any:
    return fx.node.map_arg(argument, value_of)


_ADDRESSING = (torch.ops.aten.as_strided.default, torch.ops.aten.as_strided_scatter.default)


def operands_of(node: fx.Node) -> list[fx.Node]:
    """The nodes that its call reads."""
    extra = [base_of(node.args[0])] if node.target in _ADDRESSING else []
    return [*node.all_input_nodes, *extra]


class Capture:
    """Copies FX graphs into plain data. `constants` gathers the tensors that they hold."""

    def __init__(self) -> None:
        self.constants: dict[str, Array] = {}
        self._places = count()

    def graph(
        self, inputs: Iterable[fx.Node], nodes: Iterable[fx.Node], outputs: Sequence[Any]
    ) -> Graph:
        """Some of a graph's calls, with the nodes that they read and what they must give."""
        calls = tuple(map(self._call, nodes))
        kinds = {}
        for node in inputs:
            try:
                kinds[node.name] = kind_of(value_of(node))
            except UnsupportedError:
                kinds[node.name] = None  # Each call that reads it is refused.
        return Graph(kinds, calls, tuple(map(self._plain, outputs)))

    def whole(self, module: fx.GraphModule) -> Graph:
        graph = module.graph
        calls = (node for node in graph.nodes if node.op == "call_function")
        results = graph.output_node().args[0]
        outputs = results if isinstance(results, list | tuple) else [results]
        return self.graph(graph.find_nodes(op="placeholder"), calls, outputs)

    def _call(self, node: fx.Node) -> Call:
        source = Node(next(self._places), _op_type(node.target), _label(node))
        try:
            kind_of([*map(value_of, node.all_input_nodes)])
            result = kind_of(value_of(node))
            args, kwargs = _arguments(node)
            args = _in_storage(node, args) if node.target in _ADDRESSING else args
            plain = {name: self._plain(value) for name, value in kwargs.items()}
            schema = getattr(node.target, "_schema", None)
            formals = tuple(formal.name for formal in schema.arguments) if schema else ()
            return Call(
                source, node.name, tuple(map(self._plain, args)), plain, result, "", formals
            )
        except UnsupportedError as error:
            return Call(source, node.name, (), {}, None, str(error))

    def _plain(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [*map(self._plain, argument)]
        if isinstance(argument, torch.dtype):
            return element_type(argument)
        if not isinstance(argument, fx.Node):
            is_plain = isinstance(argument, int | float | complex | str | None)
            return argument if is_plain else str(argument)
        if argument.op != "get_attr":
            return Ref(argument.name)
        if isinstance(value := value_of(argument), fx.GraphModule):
            return self.whole(value)
        if not isinstance(value, torch.Tensor):
            raise UnsupportedError(f"an argument of the class {type(value).__name__} is unknown")
        # No node has a dot in its name.
        self.constants[name := f"constant.{len(self.constants)}"] = array_of(value)
        return Ref(name)

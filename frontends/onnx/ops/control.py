"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import onnx

from fusewright.core.dtypes import BOOL
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.dialects.graph.regions import Step, branch, repeat
from fusewright.frontends.onnx import values
from fusewright.frontends.onnx.node import MisfitError, OnnxNode, converts
from fusewright.frontends.onnx.ordering import names_read
from fusewright.frontends.onnx.schemas import callee
from fusewright.frontends.onnx.values import Rows, TensorList, Value, flatten, unflatten


def _truth(x: Value) -> Index:
    """A condition as 1 or 0."""
    (tensor,) = _tensors([x], "a condition")
    require(tensor.dtype == BOOL, f"expected a condition of bool, found {tensor}")
    return tensor.builder.indices(tensor.reshape(()), signed=False)[0]


def _tensors(found: Sequence[Value], what: str) -> list[Tensor]:
    tensors = [x for x in found if isinstance(x, Tensor)]
    require(len(tensors) == len(found), f"expected {what} to be a tensor")
    return tensors


def _require_same_kinds(first: Sequence[Value], second: Sequence[Value], what: str) -> None:
    def kind(value: Value) -> str:
        length = f" of length {len(value.items)}" if isinstance(value, TensorList) else ""
        return f"{values.spell(values.type_of(value))}{length}"

    for a, b in zip(first, second):
        if kind(a) != kind(b):
            are_tensors = isinstance(a, Tensor) and isinstance(b, Tensor)
            require(not are_tensors, f"expected {what} of one type, found {kind(a)} and {kind(b)}")
            raise UnsupportedError(
                f"{what} are {kind(a)} and {kind(b)}; sequences and optionals must be known at "
                "compile time"
            )


@converts("If")
def if_(node: OnnxNode) -> list[Value]:
    b, truth = node.b, _truth(node[0])
    guards = {"then_branch": (truth - 1,), "else_branch": (-truth,)}
    sides: dict[str, list[Value]] = {}

    def side(name: str) -> list[Tensor]:
        sides[name] = node.subgraph(name, [], len(node.proto.output))
        first = next(iter(sides.values()))
        _require_same_kinds(first, sides[name], "the branches' results")
        ranks = [[x.rank for x in flatten(results)] for results in (first, sides[name])]
        if ranks[0] != ranks[1] and node[0].known is not None:
            # PyTorch's squeeze(dim) exports like this, and means its first branch.
            raise MisfitError(
                "its results differ in rank from those of the branch that was compiled. Fix the "
                "inputs' sizes with `shapes`"
            )
        return flatten(sides[name])

    try:
        results = branch(
            b, guards["then_branch"], lambda: side("then_branch"), lambda: side("else_branch")
        )
    except MisfitError as error:
        if isinstance(truth, int):
            raise
        # Exporters guard code with an If just because it does not fit every shape.
        fitting = "then_branch" if sides else "else_branch"
        b.check(guards[fitting], f"it took a branch that cannot run: {error}")
        return node.subgraph(fitting, [], len(node.proto.output))
    return [*unflatten(next(iter(sides.values())), results)]


def in_iteration(node: OnnxNode, number: Index) -> OnnxNode:
    """The node for importing its body once. Random ops there draw anew for each `number`."""
    return replace(node, scope=replace(node.scope, iterations=(*node.scope.iterations, number)))


def _trip_limit(node: OnnxNode) -> Index:
    limit: Index = LARGEST_SIZE
    if (trips := node.optional(0)) is not None:
        (limit,) = node.b.indices(trips.reshape(()).maximum(0), signed=False)
        limit = min(limit, LARGEST_SIZE) if isinstance(limit, int) else limit
    return limit if node.optional(1) is None else limit * _truth(node[1])


def _as_declared(x: Tensor, declared: onnx.ValueInfoProto) -> Tensor:
    """Some exporters declare the iteration's number or the condition as a list of one."""
    return x.reshape([1] * len(declared.type.tensor_type.shape.dim))


def _is_standard(node: onnx.NodeProto, op_type: str) -> bool:
    return callee(node)[:2] == ("", op_type)


def _is_unchanged(body: onnx.GraphProto, place: int) -> bool:
    """Whether the body passes one value of the state on as it is, as TensorFlow's do weights."""
    copies = {body.input[place + 2].name}
    for inner in body.node:
        if _is_standard(inner, "Identity") and copies.intersection(inner.input):
            copies.update(inner.output)
    return body.output[place + 1].name in copies


def _is_only_appended_to(body: onnx.GraphProto, place: int) -> bool:
    """Whether the body passes one value of the state on with more items, and never reads it."""
    chain = [body.input[place + 2].name]
    while readers := [inner for inner in body.node if chain[-1] in names_read(inner)]:
        inner, *others = readers
        appends = _is_standard(inner, "SequenceInsert") and not any(inner.input[2:])
        if others or not (appends or _is_standard(inner, "Identity")):
            return False
        if not inner.output or inner.output[0] in chain:
            return False
        chain.append(inner.output[0])
    given = [(n, value.name) for n, value in enumerate(body.output) if value.name in chain]
    return given == [(place + 1, chain[-1])]


def _extended(first: TensorList, stacks: list[Tensor]) -> Value:
    """A sequence, and after it the items that a loop's iterations have appended."""
    if not stacks:
        return first
    b, (count, *shape) = stacks[0].builder, stacks[0].shape
    message = "the items of a sequence that it appends to must all have one shape"
    parts = [x.conform((count, *shape), message).unsqueeze(1) for x in stacks]
    before = [x.conform(tuple(shape), message).unsqueeze(0) for x in first.items]
    rows = b.concat(parts, 1).reshape((count * len(stacks), *shape))
    return Rows(values.typed_like(stacks[0], b.concat([*before, rows], 0)))


@converts("Loop")
def loop(node: OnnxNode) -> list[Value]:
    b, initial = node.b, [node.value(place) for place in range(2, len(node.inputs))]
    count = len(node.proto.output)
    require(count >= len(initial), f"expected at least {len(initial)} outputs, found {count}")
    graph = node.graph("body", len(initial) + 2, count + 1)
    # The items that the body appends to these sequences are stacked as scan outputs are.
    logs = {
        place: value
        for place, value in enumerate(initial)
        if isinstance(value, TensorList) and _is_only_appended_to(graph, place)
    }
    # What each iteration starts with, where that needs no state.
    steady: dict[int, Value] = {n: x for n, x in enumerate(initial) if _is_unchanged(graph, n)}
    steady |= {place: replace(first, items=()) for place, first in logs.items()}
    carried = [x for place, x in enumerate(initial) if place not in steady]
    stacked: list[Value] = []

    def whole(state: list[Tensor]) -> list[Value]:
        rest = unflatten(carried, state)
        return [steady[n] if n in steady else next(rest) for n in range(len(initial))]

    def body(number: Index, state: list[Tensor]) -> Step:
        given = map(_as_declared, (b.scalar(number), b.constant(True)), graph.input)
        inner = in_iteration(node, number)
        goes_on, *made = inner.subgraph("body", [*given, *whole(state)], count + 1)
        following = [made[place] for place in range(len(initial)) if place not in steady]
        _require_same_kinds(carried, following, "the values of its state")
        stacked[:] = [*(made[n] for n in logs), *_tensors(made[len(initial) :], "a scan output")]
        return Step(flatten(following), flatten(stacked), (-_truth(goes_on),))

    state, stacks = repeat(b, _trip_limit(node), flatten(carried), body)
    results, rest = whole(state), unflatten(stacked, stacks)
    for place, first in logs.items():
        results[place] = _extended(first, flatten([next(rest)]))
    return [*results, *rest]


def _per_tensor(node: OnnxNode, name: str, count: int) -> list[int]:
    found: list[int] = node.attr(name, [0] * count)
    require(len(found) == count, f"expected {count} {name}, found {found}")
    return found


def _directions(node: OnnxNode, name: str, count: int) -> list[int]:
    found = _per_tensor(node, name, count)
    require({*found} <= {0, 1}, f"expected {name} of 0 or 1, found {found}")
    return found


def _row(x: Tensor, axis: int, number: Index) -> Tensor:
    """An empty axis has none, but the body that never runs still needs its type."""
    if x.shape[axis] == 0:
        return x.builder.full((*x.shape[:axis], *x.shape[axis + 1 :]), 0, x.dtype)
    return x.narrow(axis, number, 1).squeeze(axis)


def _scan(node: OnnxNode, inputs: list[Tensor], directions: str) -> list[Tensor]:
    scanned, count = node.attr("num_scan_inputs"), len(node.proto.output)
    require(0 < scanned <= len(inputs), f"expected 1 to {len(inputs)} scan inputs, found {scanned}")
    initial, rows = inputs[:-scanned], list[Tensor]()
    require(count >= len(initial), f"expected at least {len(initial)} outputs, found {count}")
    axes = _per_tensor(node, "scan_input_axes", scanned)
    sources = [(x, x.axis(axis)) for x, axis in zip(inputs[-scanned:], axes)]
    length = sources[0][0].shape[sources[0][1]]
    for x, axis in sources:
        message = f"its scan inputs have the lengths {length} and {x.shape[axis]}"
        node.b.check_equal(length, x.shape[axis], message)

    def body(number: Index, state: list[Tensor]) -> Step:
        slices = [
            _row(x, axis, length - 1 - number if backward else number)
            for (x, axis), backward in zip(sources, _directions(node, directions, scanned))
        ]
        given = [*unflatten(inputs, [*state, *slices])]
        results = in_iteration(node, number).subgraph("body", given, count)
        made = _tensors(results, "a result of its body")
        _require_same_kinds(initial, made, "the values of its state")
        rows[:] = made[len(state) :]
        return Step([new.conform(old.shape) for old, new in zip(state, made)], rows)

    state, stacks = repeat(node.b, length, initial, body)
    axes = _per_tensor(node, "scan_output_axes", len(rows))
    backwards = _directions(node, "scan_output_directions", len(rows))
    for x, axis, backward in zip(stacks, axes, backwards):
        state.append((x.flipped(0) if backward else x).move_axis(0, axis))
    return [*map(values.typed_like, [*initial, *rows], state)]


@converts("Scan")
def scan(node: OnnxNode) -> list[Tensor]:
    if node.opset >= 9:
        return _scan(node, node.all, "scan_input_directions")
    # At opset 8 every tensor has a batch axis in front.
    if node.optional(0) is not None:
        raise UnsupportedError("sequence_lens is not supported; export the model at opset 9 or up")
    inputs, rows = [node[place] for place in range(1, len(node.inputs))], list[Tensor]()
    batch = inputs[0].shape[0]
    for x in inputs:
        node.b.check_equal(batch, x.shape[0], f"its inputs' batches are {batch} and {x.shape[0]}")

    def item(number: Index, _: list[Tensor]) -> Step:
        slices = [values.typed_like(x, _row(x, 0, number)) for x in inputs]
        rows[:] = _scan(in_iteration(node, number), slices, "directions")
        return Step([], rows)

    stacks = repeat(node.b, batch, [], item)[1]
    return [*map(values.typed_like, rows, stacks)]

"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import onnx

from fusewright.core.dtypes import BOOL
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.assuming import assume, guesses_of
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.lists import LARGEST_SIZE
from fusewright.dialects.graph.regions import RanksError, Step, branch, is_steady, repeat
from fusewright.frontends.compositions.movement import flat
from fusewright.frontends.onnx import joining, ragged, values
from fusewright.frontends.onnx.node import MisfitError, OnnxNode, converts
from fusewright.frontends.onnx.ordering import names_read
from fusewright.frontends.onnx.schemas import callee, subgraphs
from fusewright.frontends.onnx.values import (
    Absent,
    AnySequence,
    Maybe,
    Ragged,
    Rows,
    TensorList,
    Value,
    flatten,
    unflatten,
)


def _truth(x: Value) -> Index:
    """A condition as 1 or 0."""
    (tensor,) = _tensors([x], "a condition")
    require(tensor.dtype == BOOL, f"expected a condition of bool, found {tensor}")
    return tensor.builder.indices(tensor.reshape(()), signed=False)[0]


def _tensors(found: Sequence[Value], what: str) -> list[Tensor]:
    tensors = [x for x in found if isinstance(x, Tensor)]
    if any(isinstance(x, values.Text) for x in found):
        raise UnsupportedError(f"{what} cannot be strings whose letters the model reads")
    require(len(tensors) == len(found), f"expected {what} to be a tensor")
    return tensors


class _NewFormsError(Exception):
    """A subgraph has to be imported again, so that its values have the forms of these models."""

    def __init__(self, models: list[Value]) -> None:
        self.models = models


def _common(
    node: OnnxNode, first: Sequence[Value], second: Sequence[Value], what: str
) -> list[Value]:
    return [joining.common_model(node.b, *pair, what) for pair in zip(first, second)]


def _in_forms(node: OnnxNode, given: Sequence[Value], models: Sequence[Value]) -> list[Value]:
    spell = node.scope.vocabulary.spelled
    return [joining.in_form(node.b, x, model, spell) for x, model in zip(given, models)]


def _require_forms(old: Sequence[Value], new: list[Value]) -> None:
    if [*map(joining.form_of, old)] != [*map(joining.form_of, new)]:
        raise _NewFormsError(new)


@converts("If")
def if_(node: OnnxNode) -> list[Value]:
    try:
        return _if(node, [])
    except _NewFormsError as error:
        return _if(node, error.models)


def _if(node: OnnxNode, models: list[Value]) -> list[Value]:
    b, truth = node.b, _truth(node[0])
    guards = {"then_branch": (truth - 1,), "else_branch": (-truth,)}
    sides: dict[str, list[Value]] = {}

    def side(name: str) -> list[Tensor]:
        made = node.subgraph(name, [], len(node.proto.output))
        first = sides.setdefault("first", _in_forms(node, made, models or made))
        _require_forms(first, common := _common(node, first, made, "the branches' results"))
        sides[name] = first if len(sides) == 1 else _in_forms(node, made, common)
        return flatten(sides[name])

    def assumed(usually: bool) -> list[Value]:
        name = "then_branch" if assume(b, guards["then_branch"], usually) else "else_branch"
        return node.subgraph(name, [], len(node.proto.output))

    guesses = guesses_of(b)
    try:
        results = branch(
            b, guards["then_branch"], lambda: side("then_branch"), lambda: side("else_branch")
        )
    except RanksError:
        # PyTorch's squeeze(dim) exports like this, and mostly means its first branch.
        return assumed(True)
    except MisfitError as error:
        if isinstance(truth, int):
            raise
        if guesses_of(b) > guesses:  # The branch may fit in another case.
            return assumed(bool(sides))
        # Exporters guard code with an If just because it does not fit every shape.
        fitting = "then_branch" if sides else "else_branch"
        b.check(guards[fitting], f"it took a branch that cannot run: {error}")
        return node.subgraph(fitting, [], len(node.proto.output))
    return [*unflatten(sides["first"], results)]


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


def _appends_only(graph: onnx.GraphProto, name: str, place: int) -> bool:
    """Whether a graph gives a sequence as one output, with more items, and never reads it."""
    chain = [name]
    while readers := [inner for inner in graph.node if chain[-1] in names_read(inner)]:
        inner, *others = readers
        appends = _is_standard(inner, "SequenceInsert") and not any(inner.input[2:])
        made = inner.output[:1] if appends or _is_standard(inner, "Identity") else []
        if _is_standard(inner, "If"):
            made = [
                output
                for n, output in enumerate(inner.output)
                if all(_appends_only(side, chain[-1], n) for side in subgraphs(inner))
            ]
        if others or not made or made[0] in chain:
            return False
        chain.append(made[0])
    given = [(n, value.name) for n, value in enumerate(graph.output) if value.name in chain]
    return given == [(place, chain[-1])]


class Log:
    """The items that a loop's iterations add to a sequence, which the loop does not carry."""

    def __init__(self, b: Builder, added: Value, number: Index) -> None:
        """`added` is what the iteration `number` adds."""
        require(isinstance(added, AnySequence), "expected a sequence")
        assert isinstance(added, AnySequence)
        self.b, self.added = b, added
        self.rows: list[Tensor] = []
        self.parts: list[Tensor] = []
        if isinstance(added, TensorList):
            shapes = {x.shape for x in added.items}
            if len(shapes) < 2 and all(is_steady(x, number) for x in added.items):
                self.rows += added.items
                return
        self.added = whole = ragged.as_ragged(b, added)
        self.width = max([1, *map(len, whole.outlines or ())])
        self.parts += whole.data, flat(ragged.widened(whole.shapes, self.width))

    def after(self, first: AnySequence, stacks: list[Tensor], parts: list[Tensor]) -> Value:
        """The whole sequence. It takes its own results from the start of the loop's."""
        b = self.b
        if isinstance(self.added, Ragged):
            data, shapes = values.typed_like(self.added.data, parts.pop(0)), parts.pop(0)
            count = shapes.size // self.width
            shapes = shapes.narrow(0, 0, count * self.width).reshape((count, self.width))
            rest: Rows | Ragged = Ragged.of(data, shapes, self.added.outlines)
        elif self.rows:
            own = [stacks.pop(0).unsqueeze(1) for _ in self.rows]
            count, _, *shape = own[0].shape
            rows = b.concat(own, 1).reshape((count * len(own), *shape))
            if isinstance(first, TensorList) and all(x.shape == (*shape,) for x in first.items):
                rows = b.concat([*(x.unsqueeze(0) for x in first.items), rows], 0)
                return Rows(values.typed_like(self.rows[0], rows))
            rest = Rows(values.typed_like(self.rows[0], rows))
        else:
            return first
        return ragged.chained([ragged.as_ragged(b, x) for x in (first, rest)])


@converts("Loop")
def loop(node: OnnxNode) -> list[Value]:
    initial = [node.value(place) for place in range(2, len(node.inputs))]
    count = len(node.proto.output)
    require(count >= len(initial), f"expected at least {len(initial)} outputs, found {count}")
    graph = node.graph("body", len(initial) + 2, count + 1)
    logged = {
        place: value
        for place, value in enumerate(initial)
        if isinstance(value, AnySequence)
        and _appends_only(graph, graph.input[place + 2].name, place + 1)
    }
    # What each iteration starts with, where that needs no state.
    steady: dict[int, Value] = {n: x for n, x in enumerate(initial) if _is_unchanged(graph, n)}
    steady |= {place: TensorList((), values.code_of(x)) for place, x in logged.items()}
    carried = [x for place, x in enumerate(initial) if place not in steady]
    while True:
        try:
            return _loop(node, carried, steady, logged)
        except _NewFormsError as error:
            carried = _in_forms(node, carried, error.models)


def _loop(
    node: OnnxNode, carried: list[Value], steady: dict[int, Value], logged: dict[int, AnySequence]
) -> list[Value]:
    b, size, count = node.b, len(carried) + len(steady), len(node.proto.output)
    made: list[Value] = []
    logs: dict[int, Log] = {}

    def whole(state: list[Tensor]) -> list[Value]:
        rest = unflatten(carried, state)
        return [steady[n] if n in steady else next(rest) for n in range(size)]

    def body(number: Index, state: list[Tensor]) -> Step:
        given = map(_as_declared, (b.scalar(number), b.constant(True)), node.attr("body").input)
        inner = in_iteration(node, number)
        goes_on, *made[:] = inner.subgraph("body", [*given, *whole(state)], count + 1)
        following = [made[place] for place in range(size) if place not in steady]
        _require_forms(carried, _common(node, carried, following, "the values of its state"))
        logs.update({place: Log(b, made[place], number) for place in logged})
        rows = [x for log in logs.values() for x in log.rows] + _tensors(
            made[size:], "a scan output"
        )
        parts = [x for log in logs.values() for x in log.parts]
        state = flatten(_in_forms(node, following, carried))
        return Step(state, rows, (-_truth(goes_on),), parts)

    state, stacks = repeat(b, _trip_limit(node), flatten(carried), body)
    first_part = len(stacks) - sum(len(log.parts) for log in logs.values())
    results, stacks, parts = whole(state), stacks[:first_part], stacks[first_part:]
    for place, log in logs.items():
        results[place] = log.after(logged[place], stacks, parts)
    for place, last in enumerate(made[:size]):
        if not isinstance(last, Absent | Maybe) and isinstance(results[place], Maybe):
            results[place] = joining.content(
                results[place], "it never ran, and has no value to give"
            )
    return [*results, *unflatten(made[size:], stacks)]


def _per_tensor(node: OnnxNode, name: str, count: int) -> list[int]:
    found: list[int] = node.attr(name, [0] * count)
    require(len(found) == count, f"expected {count} {name}, found {found}")
    return found


def _directions(node: OnnxNode, name: str, count: int) -> list[int]:
    found = _per_tensor(node, name, count)
    require({*found} <= {0, 1}, f"expected {name} of 0 or 1, found {found}")
    return found


def _row(x: Tensor, axis: int, number: Index) -> Tensor:
    """One slice along an axis. For an empty axis it is zeros, so that the body has its type."""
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
        _common(node, initial, made, "the values of its state")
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

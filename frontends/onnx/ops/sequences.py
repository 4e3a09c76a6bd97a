"""Sequences and optionals. The import resolves them into plain tensors."""

from __future__ import annotations

from dataclasses import replace

from onnx import TensorProto

from fusewright.core import limits
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.regions import Step, repeat
from fusewright.frontends.compositions.movement import parts_of
from fusewright.frontends.onnx import joining, ragged
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.control import Log, in_iteration
from fusewright.frontends.onnx.values import (
    Absent,
    AnySequence,
    Maybe,
    Ragged,
    Rows,
    TensorList,
    Value,
    code_of,
    typed_like,
)


def _sequence(node: OnnxNode) -> AnySequence:
    value = node.value(0)
    if not isinstance(value, AnySequence):
        raise UnsupportedError("its sequence must hold tensors")
    return value


def _listed(value: Value) -> TensorList | None:
    """The items one by one, if the compile knows how many there are."""
    if not isinstance(value, Rows) or not isinstance(count := value.stack.shape[0], int):
        return value if isinstance(value, TensorList) else None
    if count > limits.LIST.most:
        return None
    return TensorList(tuple(_item_at(value, n) for n in range(count)), code_of(value))


def _item_at(sequence: Rows | Ragged, place: Index) -> Tensor:
    if isinstance(sequence, Ragged):
        return ragged.item_at(sequence, place)
    return typed_like(sequence.stack, sequence.stack.narrow(0, place, 1).squeeze(0))


def _indexable(node: OnnxNode, sequence: AnySequence) -> Rows | Ragged:
    """The sequence in a form that a symbol can index."""
    if not isinstance(sequence, TensorList):
        return sequence
    if len({x.shape for x in sequence.items}) != 1:
        return ragged.as_ragged(node.b, sequence)
    stack = node.b.concat([x.unsqueeze(0) for x in sequence.items], 0)
    return Rows(typed_like(sequence.items[0], stack))


def _position(node: OnnxNode, place: int, default: Index, count: Index, last: Index) -> Index:
    """The position in an optional input, from 0 to `last`. The node may count it from the end."""
    b = node.b
    given = b.scalar(default) if (x := node.optional(place)) is None else x.reshape(()).to(I64)
    position = (given + b.scalar(count)).where(given < 0, given)
    shown = "its position" if given.array is None else given.array
    message = f"{shown} is outside a sequence of length {count}"
    b.check_all(position >= 0, message)
    (found,) = b.indices(position.maximum(0), signed=False)
    b.check([last - found], message)
    return found


@converts("SequenceEmpty")
def sequence_empty(node: OnnxNode) -> Value:
    return TensorList((), node.attr("dtype", TensorProto.FLOAT))


@converts("SequenceConstruct")
def sequence_construct(node: OnnxNode) -> Value:
    return TensorList(tuple(node.all), code_of(node[0]))


@converts("SequenceLength")
def sequence_length(node: OnnxNode) -> Value:
    return node.b.scalar(ragged.length_of(_sequence(node)))


def _spliced(node: OnnxNode, at: Index, gone: int, new: TensorList) -> Value:
    """Its sequence, with `new` in the place of so many items from `at` on."""
    sequence = _sequence(node)
    if isinstance(at, int) and (listed := _listed(sequence)):
        return replace(listed, items=(*listed.items[:at], *new.items, *listed.items[at + gone :]))
    whole, added = (ragged.as_ragged(node.b, x) for x in (sequence, new))
    if at == (count := ragged.length_of(sequence)):
        return ragged.chained([whole, added])
    before, after = ragged.between(whole, 0, at), ragged.between(whole, at + gone, count)
    return ragged.chained([before, added, after])


@converts("SequenceInsert")
def sequence_insert(node: OnnxNode) -> Value:
    code, count = code_of(_sequence(node)), ragged.length_of(_sequence(node))
    require(code_of(node[1]) == code, f"its sequence does not hold the type of {node[1]}")
    at = _position(node, 2, count, count, count) if node.optional(2) else count
    return _spliced(node, at, 0, TensorList((node[1],), code))


@converts("SequenceErase")
def sequence_erase(node: OnnxNode) -> Value:
    code, count = code_of(_sequence(node)), ragged.length_of(_sequence(node))
    return _spliced(node, _position(node, 1, -1, count, count - 1), 1, TensorList((), code))


@converts("SequenceAt")
def sequence_at(node: OnnxNode) -> Value:
    value = _sequence(node)
    count = ragged.length_of(value)
    if isinstance(value, TensorList) and node[1].array is not None:
        return value.items[sym.estimate(_position(node, 1, 0, count, count - 1))]
    if isinstance(value := _indexable(node, value), Rows):
        return typed_like(value.stack, value.stack.gather(node[1].reshape(()), 0))
    return ragged.item_at(value, _position(node, 1, 0, count, count - 1))


def _mapped(node: OnnxNode, number: Index, items: list[Tensor]) -> list[Tensor]:
    made = in_iteration(node, number).subgraph("body", items, len(node.proto.output))
    tensors = [x for x in made if isinstance(x, Tensor)]
    require(len(tensors) == len(made), "expected a body that gives tensors")
    return tensors


@converts("SequenceMap")
def sequence_map(node: OnnxNode) -> list[Value]:
    inputs = [node.value(place) for place in range(len(node.inputs))]
    count = ragged.length_of(_sequence(node))
    for x in inputs:
        if isinstance(x, AnySequence):
            node.b.check_equal(count, ragged.length_of(x), "expected sequences of one length")
    lists = [x if isinstance(x, Tensor) else _listed(x) for x in inputs]
    if not isinstance(count, int) or None in lists:
        return _map_in_a_loop(node, inputs, count)
    columns = [x.items if isinstance(x, TensorList) else (x,) * count for x in lists if x]
    rows = [_mapped(node, number, [*row]) for number, row in enumerate(zip(*columns))]
    results: list[Value] = []
    for place, declared in enumerate(node.attr("body").output):
        items = tuple(row[place] for row in rows)
        code = code_of(items[0]) if items else declared.type.tensor_type.elem_type
        results.append(TensorList(items, code))
    return results


def _map_in_a_loop(node: OnnxNode, inputs: list[Value], count: Index) -> list[Value]:
    sources = [
        _indexable(node, x) if isinstance(x, AnySequence) else node[n] for n, x in enumerate(inputs)
    ]
    logs: list[Log] = []

    def body(number: Index, _: list[Tensor]) -> Step:
        items = [x if isinstance(x, Tensor) else _item_at(x, number) for x in sources]
        made = (TensorList((x,), code_of(x)) for x in _mapped(node, number, items))
        logs[:] = [Log(node.b, added, number) for added in made]
        parts = [x for log in logs for x in log.parts]
        return Step([], [x for log in logs for x in log.rows], parts=parts)

    _, results = repeat(node.b, count, [], body)
    first_part = sum(len(log.rows) for log in logs)
    stacks, parts = results[:first_part], results[first_part:]
    return [log.after(TensorList((), code_of(log.added)), stacks, parts) for log in logs]


@converts("SplitToSequence")
def split_to_sequence(node: OnnxNode) -> Value:
    b, x, split = node.b, node[0], node.optional(1)
    axis = x.axis(node.attr("axis", 0))
    length = x.shape[axis]
    if split is None or (split.rank, split.known) == (0, (1,)):
        # PyTorch's unbind gives a split of 1, and ONNX Runtime heeds keepdims with it.
        stack, keeps = x.move_axis(axis, 0), node.attr("keepdims", 1)
        return Rows(typed_like(x, stack.unsqueeze(axis + 1) if keeps else stack))
    sizes: list[Index]
    if split.rank == 0:
        (share,) = b.indices(split.maximum(0), signed=False)
        b.check([share - 1], f"expected a split above 0, found {share}")
        count = sym.ceil_div(length, sym.maximum(share, 1))
        if not isinstance(count, int) or count > limits.LIST.most:
            rest = b.scalar(length) - b.iota(count) * b.scalar(share)
            return ragged.split(x, axis, rest.minimum(b.scalar(share)))
        sizes = [sym.minimum(share, length - n * share) for n in range(count)]
    elif isinstance(split.size, int):
        sizes = [*b.indices(split)]
    else:
        lengths = split.reshape((split.size,)).to(I64)
        fits = lengths.reduce("add", [0]).equals(b.scalar(length))
        b.check_all(b.concat([lengths >= 0, fits], 0), f"its split does not add up to {length}")
        return ragged.split(x, axis, lengths)
    return TensorList(tuple(typed_like(x, y) for y in parts_of(x, axis, sizes)), code_of(x))


@converts("ConcatFromSequence")
def concat_from_sequence(node: OnnxNode) -> Value:
    value, axis, is_new = _sequence(node), node.attr("axis"), node.attr("new_axis", 0)
    if isinstance(value, TensorList):
        require(value.items, "its sequence is empty")
        parts = [x.unsqueeze(axis) if is_new else x for x in value.items]
        return typed_like(value.items[0], node.b.concat(parts, axis))
    if isinstance(value, Ragged) and not is_new:
        return ragged.concatenated(value, axis)
    stack = ragged.stacked(value) if isinstance(value, Ragged) else value.stack
    if is_new:
        return typed_like(stack, stack.move_axis(0, axis))
    count, *shape = stack.shape
    require(-len(shape) <= axis < len(shape), f"expected an axis below {len(shape)}, found {axis}")
    shape[axis] *= count
    return typed_like(stack, stack.move_axis(0, axis % len(shape)).reshape(shape))


@converts("Optional")
def optional(node: OnnxNode) -> Value:
    if not any(node.proto.input):
        return Absent(node.attr("type"))
    return Maybe(node.b.constant(True), node.value(0))


@converts("OptionalHasElement")
def optional_has_element(node: OnnxNode) -> Value:
    value = node.value(0) if any(node.proto.input) else None
    if isinstance(value, Maybe):
        return value.present
    return node.b.constant(value is not None and not isinstance(value, Absent))


@converts("OptionalGetElement")
def optional_get_element(node: OnnxNode) -> Value:
    return joining.content(node.value(0), "its optional has no value")

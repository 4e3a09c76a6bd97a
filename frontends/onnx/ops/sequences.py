"""Sequences and optionals inside a model. The import resolves them into plain tensors."""

from __future__ import annotations

from dataclasses import replace

from onnx import TensorProto

from fusewright.core import limits
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.base import require
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.movement import parts_of
from fusewright.frontends.onnx.node import OnnxNode, converts
from fusewright.frontends.onnx.ops.control import in_iteration
from fusewright.frontends.onnx.values import (
    Absent,
    Rows,
    TensorList,
    Value,
    code_of,
    stack_of,
    typed_like,
)


def _sequence(node: OnnxNode) -> TensorList | Rows:
    value = node.value(0)
    assert isinstance(value, TensorList | Rows), "the schema admits only sequences"
    return value


def _listed(value: Value) -> TensorList:
    if isinstance(value, TensorList):
        return value
    assert isinstance(value, Rows)
    stack = value.stack
    if not isinstance(count := stack.shape[0], int):
        raise UnsupportedError("the length of its sequence must be known at compile time")
    limits.LIST.require(count, "its sequence")
    items = (typed_like(stack, stack.narrow(0, n, 1).squeeze(0)) for n in range(count))
    return TensorList(tuple(items), code_of(stack))


def _position(node: OnnxNode, place: int, default: int, count: int, last: int) -> int:
    (position,) = node.numbers("position", place, [default])
    require(-count <= position <= last, f"{position} is outside a sequence of length {count}")
    return position + count if position < 0 else position


@converts("SequenceEmpty")
def sequence_empty(node: OnnxNode) -> Value:
    return TensorList((), node.attr("dtype", TensorProto.FLOAT))


@converts("SequenceConstruct")
def sequence_construct(node: OnnxNode) -> Value:
    return TensorList(tuple(node.all), code_of(node[0]))


@converts("SequenceLength")
def sequence_length(node: OnnxNode) -> Value:
    value = _sequence(node)
    return node.b.scalar(value.stack.shape[0] if isinstance(value, Rows) else len(value.items))


@converts("SequenceInsert")
def sequence_insert(node: OnnxNode) -> Value:
    sequence = _listed(_sequence(node))
    require(code_of(node[1]) == sequence.code, f"its sequence does not hold the type of {node[1]}")
    count = len(sequence.items)
    at = _position(node, 2, count, count, count)
    return replace(sequence, items=(*sequence.items[:at], node[1], *sequence.items[at:]))


@converts("SequenceErase")
def sequence_erase(node: OnnxNode) -> Value:
    sequence = _listed(_sequence(node))
    at = _position(node, 1, -1, len(sequence.items), len(sequence.items) - 1)
    return replace(sequence, items=sequence.items[:at] + sequence.items[at + 1 :])


@converts("SequenceAt")
def sequence_at(node: OnnxNode) -> Value:
    value = _sequence(node)
    if isinstance(value, TensorList) and node[1].array is not None:
        return value.items[_position(node, 1, 0, len(value.items), len(value.items) - 1)]
    stack = stack_of(value)
    return typed_like(stack, stack.gather(node[1].reshape(()), 0))


@converts("SequenceMap")
def sequence_map(node: OnnxNode) -> list[Value]:
    inputs = [node.value(place) for place in range(len(node.inputs))]
    count = len(_listed(inputs[0]).items)
    columns = [(x,) * count if isinstance(x, Tensor) else _listed(x).items for x in inputs]
    require({*map(len, columns)} == {count}, "expected sequences of one length")
    rows = [
        in_iteration(node, number).subgraph("body", row, len(node.proto.output))
        for number, row in enumerate(zip(*columns))
    ]
    results: list[Value] = []
    for place, declared in enumerate(node.attr("body").output):
        items = tuple(x for row in rows if isinstance(x := row[place], Tensor))
        require(len(items) == count, "expected a body that gives tensors")
        code = code_of(items[0]) if items else declared.type.tensor_type.elem_type
        results.append(TensorList(items, code))
    return results


@converts("SplitToSequence")
def split_to_sequence(node: OnnxNode) -> Value:
    x, split = node[0], node.optional(1)
    axis = x.axis(node.attr("axis", 0))
    length = x.shape[axis]
    if split is None or (split.rank, split.known) == (0, (1,)):
        # PyTorch's unbind gives a split of 1, and ONNX Runtime heeds keepdims with it.
        stack, keeps = x.move_axis(axis, 0), node.attr("keepdims", 1)
        return Rows(typed_like(x, stack.unsqueeze(axis + 1) if keeps else stack))
    sizes: list[Index] = [*node.b.indices(split)]
    if split.rank == 0:
        if not (isinstance(share := sizes[0], int) and isinstance(length, int)):
            raise UnsupportedError("the number of its parts must be known at compile time")
        require(share > 0, f"expected a split above 0, found {share}")
        limits.LIST.require(-(-length // share), "its sequence")
        sizes = [min(share, length - start) for start in range(0, length, share)]
    return TensorList(tuple(typed_like(x, y) for y in parts_of(x, axis, sizes)), code_of(x))


@converts("ConcatFromSequence")
def concat_from_sequence(node: OnnxNode) -> Value:
    value, axis, is_new = _sequence(node), node.attr("axis"), node.attr("new_axis", 0)
    if isinstance(value, TensorList):
        require(value.items, "its sequence is empty")
        parts = [x.unsqueeze(axis) if is_new else x for x in value.items]
        return typed_like(value.items[0], node.b.concat(parts, axis))
    stack = value.stack
    if is_new:
        return typed_like(stack, stack.move_axis(0, axis))
    count, *shape = stack.shape
    require(-len(shape) <= axis < len(shape), f"expected an axis below {len(shape)}, found {axis}")
    shape[axis] *= count
    return typed_like(stack, stack.move_axis(0, axis % len(shape)).reshape(shape))


@converts("Optional")
def optional(node: OnnxNode) -> Value:
    return node.value(0) if any(node.proto.input) else Absent(node.attr("type"))


@converts("OptionalHasElement")
def optional_has_element(node: OnnxNode) -> Value:
    return node.b.constant(any(node.proto.input) and not isinstance(node.value(0), Absent))


@converts("OptionalGetElement")
def optional_get_element(node: OnnxNode) -> Value:
    require(not isinstance(node.value(0), Absent), "its optional has no value")
    return node.value(0)

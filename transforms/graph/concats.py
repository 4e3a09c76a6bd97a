"""Concatenations: of other concatenations, of nothing, and of convolutions side by side."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from xdsl.ir import SSAValue

from fusewright.core import symbolic as sym
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.dialects.graph.elementwise import ElementwiseOp
from fusewright.dialects.graph.movement import ConcatOp, SliceOp
from fusewright.dialects.graph.reductions import ConvOp
from fusewright.transforms.passes import Refusal
from fusewright.transforms.rules import RulePass, absorb, match, rule

# A kernel picks among a concatenation's operands one after another, and its body grows with them.
_MOST_OPERANDS = 32


def _joined(b: Builder, values: Sequence[SSAValue], axis: int) -> Tensor:
    parts = [b.tensor(value) for value in values]
    return parts[0] if len(parts) == 1 else b.emit(ConcatOp, *parts, axis=axis)


@rule(match(ConcatOp).named("op"))
def empty_operands(b: Builder, op: ConcatOp) -> Tensor | None:
    """concat(a, empty, b) -> concat(a, b), and concat(a) -> a. Exact."""
    axis = op.axis.number
    kept = [x for x in op.operands if tensor_type(x).shape[axis] != 0] or [op.operands[0]]
    return None if len(kept) == len(op.operands) > 1 else _joined(b, kept, axis)


@rule(match(ConcatOp).named("op"))
def nested(b: Builder, op: ConcatOp) -> Tensor | Refusal | None:
    """concat(concat(a, b), c) -> concat(a, b, c). Exact."""
    refusal, parts = None, list(op.operands)
    for value in dict.fromkeys(op.operands):
        if not isinstance(inner := value.owner, ConcatOp):
            continue
        if inner.axis != op.axis:
            refusal = Refusal("the inner concatenation is along another axis")
        elif any(use.operation is not op for use in value.uses):
            refusal = Refusal("the inner concatenation is also used elsewhere")
        else:
            absorb(b, inner)
            parts = [x for part in parts for x in (inner.operands if part is value else (part,))]
    if len(parts) > _MOST_OPERANDS:
        return None
    return refusal if parts == list(op.operands) else _joined(b, parts, op.axis.number)


@rule(match(ConcatOp).named("op"))
def many_operands(b: Builder, op: ConcatOp) -> Tensor | None:
    """concat(very many) -> concat(concat(some), concat(some), ...). Exact."""
    values, axis = op.operands, op.axis.number
    if len(values) <= _MOST_OPERANDS:
        return None
    starts = range(0, len(values), _MOST_OPERANDS)
    return _joined(
        b, [_joined(b, values[n : n + _MOST_OPERANDS], axis).value for n in starts], axis
    )


class TidyConcats(RulePass):
    """Flattens nested Concats, drops empty operands, and bounds the operands of one Concat.

        %i = graph.concat %a, %b axis 0 : f32[2]
        %y = graph.concat %i, %empty, %c axis 0 : f32[3]

    becomes

        %y = graph.concat %a, %b, %c axis 0 : f32[3]
    """

    name = "tidy-concats"
    report_name = "ZConcatDFusionPass"
    rules = (empty_operands, nested, many_operands)


class _Branch(NamedTuple):
    """A slice of channels, its convolution, and the activations after that, last first."""

    cut: SliceOp
    conv: ConvOp
    activations: tuple[ElementwiseOp, ...]

    def form(self) -> Hashable:
        """What the convolutions of one grouped convolution have in common."""
        kinds = tuple(map(type, self.activations))
        return (self.conv.filter.type, frozenset(self.conv.properties.items()), kinds)


def _branch(value: SSAValue) -> _Branch | None:
    activations, op = [], value.owner
    while isinstance(op, ElementwiseOp) and op.ARITY == 1:
        activations.append(op)
        op = op.operands[0].owner
    if not isinstance(op, ConvOp) or not isinstance(cut := op.input.owner, SliceOp):
        return None
    whole = tensor_type(cut.input).shape
    parts = enumerate(zip(cut.starts.data, cut.sizes.data, cut.steps.data, whole))
    if all(step == 1 and (n == 1 or (at, size) == (0, old)) for n, (at, size, step, old) in parts):
        return _Branch(cut, op, tuple(activations))
    return None


def _refusal(branches: Sequence[_Branch]) -> Refusal | None:
    cuts = [branch.cut for branch in branches]
    if any(a.starts.data[1] + a.sizes.data[1] != b.starts.data[1] for a, b in pairwise(cuts)):
        return Refusal("the results are not joined in the order of the slices")
    if not all(op.result.has_one_use() for x in branches for op in (x.conv, *x.activations)):
        return Refusal("a convolution's own result is also used elsewhere")
    return None


def _grouped(b: Builder, branches: Sequence[_Branch]) -> Tensor:
    absorb(b, *(op for x in branches for op in (x.cut, x.conv, *x.activations)))
    (cut, first, activations), convs = branches[0], [branch.conv for branch in branches]
    x = b.tensor(cut.input).narrow(1, cut.starts.data[1], cut.sizes.data[1] * len(convs))
    weights = [_joined(b, [conv.filter for conv in convs], 0)]
    if any(conv.bias is not None for conv in convs):
        zeros = b.full(first.result.type.shape[1:2], 0, x.dtype).value
        weights.append(_joined(b, [conv.bias or zeros for conv in convs], 0))
    groups = sym.product((first.groups.number, len(convs)))
    y = b.emit(ConvOp, x, *weights, **{**first.properties, "groups": groups})
    for activation in reversed(activations):
        y = b.emit(type(activation), y)
    return y


@rule(match(ConcatOp).named("op"))
def split_convs(b: Builder, op: ConcatOp) -> Tensor | Refusal | None:
    """concat(conv(x[:, :c], v), conv(x[:, c:], w)) -> conv(x, concat(v, w), groups=2).

    It changes rounding.
    """
    branches = [branch for branch in map(_branch, op.operands) if branch]
    if not 1 < len(branches) == len(op.operands) or len({x.cut.input for x in branches}) > 1:
        return None
    if op.axis.number != 1:
        return Refusal("the results are not joined along their channels")
    if len({branch.form() for branch in branches}) > 1:
        return None
    return _refusal(branches) or _grouped(b, branches)


class GroupSplitConvs(RulePass):
    """Runs Split, Convs, Concat with no copies: as one grouped convolution, where the Convs agree.

        %a = graph.slice %x starts [0, 0, 0] sizes [1, 2, 8] steps [1, 1, 1] : f32[1, 2, 8]
        %b = graph.slice %x starts [0, 2, 0] sizes [1, 2, 8] steps [1, 1, 1] : f32[1, 2, 8]
        %p = graph.conv %a, %v groups 1 ... : f32[1, 3, 8]
        %q = graph.conv %b, %w groups 1 ... : f32[1, 3, 8]
        %y = graph.concat %p, %q axis 1 : f32[1, 6, 8]

    becomes

        %both = graph.concat %v, %w axis 0 : f32[6, 2, 1]
        %y = graph.conv %x, %both groups 2 ... : f32[1, 6, 8]

    Where they differ, `fuse` has each read its slice and write its result in place.
    """

    name = "group-split-convs"
    report_name = "SplitConvConcatFusionPass"
    rules = (split_convs,)

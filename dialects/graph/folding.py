"""Working out an op's result at compile time, from its definition alone."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable
from functools import partial, reduce

import numpy as np
from xdsl.ir import SSAValue

from fusewright.core import dtypes, limits, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.errors import RunError
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects import quick
from fusewright.dialects.attributes import tensor_type
from fusewright.dialects.graph.elementwise import CastOp
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.movement import ConcatOp
from fusewright.dialects.graph.values import ConstantOp, SizesOp, constant_array, is_constant
from fusewright.terms import term as T
from fusewright.terms.evaluate import evaluate
from fusewright.terms.term import Source, Term

# A tensor of up to this many elements may be a shape, whose values the importer needs.
SHAPE_LIMIT = 64


def form_of(op: IndexedOp) -> Hashable:
    """A key that is equal for ops that have the same definition, but may read other tensors.

    The layers of a model repeat a few forms, so what is worked out for one is worth keeping.
    """
    operands = quick.operands_of(op)
    parts: list[Hashable] = [type(op), *op.properties.items()]
    for value in operands:
        parts += tensor_type(value).data, operands.index(value), written_elements(value)
    return tuple(parts)


def written_elements(value: SSAValue) -> Hashable:
    """A tensor's elements if they stand in the IR, and otherwise None."""
    if isinstance(owner := value.owner, ConstantOp):
        return None if (values := owner.values) is None else values.data
    return owner.elements.data if isinstance(owner, SizesOp) else None


def work(op: IndexedOp) -> int | None:
    """The evaluations of its body that folding `op` takes, or None if it needs a run."""
    if not all(map(is_constant, quick.operands_of(op))):
        return None
    axes, body = op.definition()
    extents = [axis.extent for axis in (*axes, *T.reduced_axes(body))]
    is_fixed = not sym.symbols(*extents) and body.symbols <= dict(axes).keys()
    return sym.estimate(sym.product(extents)) if is_fixed else None


def array_of(source: Source) -> Array:
    array = constant_array(source.key)
    assert array is not None, "the term reads a tensor that is not a constant"
    return array


def fold_to_array(op: IndexedOp) -> Array | None:
    """The result of an op whose `work` is known; None if its run would fail."""
    axes, body = op.definition()
    try:
        return evaluate(body, axes, array_of)
    except RunError:
        return None


def known_elements(value: SSAValue) -> Shape | None:
    """The elements of a small integer or boolean tensor, if they are known as expressions."""
    dtype, shape = tensor_type(value).data
    if isinstance(value.owner, SizesOp):
        return value.owner.elements.data
    if isinstance(value.owner, ConstantOp) and not dtypes.is_float(dtype):
        small = sym.estimate(sym.product(shape)) <= SHAPE_LIMIT
        return tuple(int(x) for x in value.owner.array().flat) if small else None
    return None


def partly_known_elements(value: SSAValue) -> list[Index | None]:
    """The elements of a list of a fixed length as expressions, or None where one needs a run."""
    limits.LIST.require(_count(value), "a list of sizes, axes or bounds")
    elements: list[Index | None] = []
    waiting = [value]
    while waiting:
        op, (dtype, shape) = (part := waiting.pop()).owner, tensor_type(part).data
        if (known := known_elements(part)) is not None:
            elements += known
        elif isinstance(op, ConcatOp) and len(shape) == 1:
            waiting += reversed([*filter(_count, op.operands)])
        elif isinstance(op, CastOp) and dtype == dtypes.I64:
            waiting.append(op.input)
        else:
            elements += [None] * _count(part)
    return elements


def _count(value: SSAValue) -> int:
    return sym.estimate(sym.product(tensor_type(value).shape))


def fold_to_sizes(op: IndexedOp) -> Shape | None:
    """The result's elements as expressions of symbols, if the operands' are known so."""
    dtype, shape = op.result.type.data
    if (
        dtypes.is_float(dtype)
        or sym.symbols(*shape)
        or sym.estimate(sym.product(shape)) > SHAPE_LIMIT
    ):
        return None
    if any(known_elements(operand) is None for operand in op.operands):
        return None
    try:
        places = np.ndindex(*map(sym.estimate, shape))
        return tuple(_as_index(op.element(at)) for at in places)
    except _NotAnIndexError:
        return None


def conditions(op: IndexedOp) -> dict[Index, str]:
    """What must be zero or more for `fold_to_sizes(op)` to stand, each with its error."""
    places = np.ndindex(*map(sym.estimate, op.result.type.shape))
    checks = (term for term in T.walk(*map(op.element, places)) if isinstance(term, T.Checked))
    found = {_as_index(check.args[0]) - 1: check.message for check in checks}
    return found | {bound: text for x in op.operands for bound, text in unwrapped(x).items()}


def unwrapped(value: SSAValue) -> dict[Index, str]:
    """What must be zero or more for `known_elements(value)` to stand, each with its error.

    An element of 32 bits wraps around, and the expression for it does not.
    """
    dtype = tensor_type(value).dtype
    if dtype.itemsize != 4 or not isinstance(value.owner, SizesOp):
        return {}
    low, high = map(int, dtypes.limits(dtype))
    return {
        bound: f"it computes with the size {size}, which has overflowed {dtypes.NAME[dtype]}"
        for size in value.owner.elements.data
        for bound in (size - low, high - size)
    }


class _NotAnIndexError(Exception):
    """The term is no expression of symbols."""


def _is_nonnegative(index: Index) -> Index:
    """An expression that is 1 where the index is zero or more, and 0 elsewhere."""
    if ranges.is_nonnegative(index) or ranges.is_nonnegative(-1 - index):
        return int(ranges.is_nonnegative(index))
    return sym.minimum(sym.maximum(index + 1, 0), 1)


def _as_index(term: Term) -> Index:
    """A term as an expression. Those do not wrap around, so a term that likely does is refused."""
    value = _unbounded(term)
    low, high = dtypes.limits(term.dtype)
    may_be_negative = term.dtype.kind == "u" and not ranges.is_nonnegative(value)
    if may_be_negative or not low <= sym.estimate(value) <= high:
        raise _NotAnIndexError
    return value


def _unbounded(term: Term) -> Index:
    if dtypes.is_float(term.dtype) or (term.dtype != dtypes.BOOL and term.dtype.itemsize < 4):
        raise _NotAnIndexError
    found = {T.Lookup(t).key: _as_index(t) for t in term.looked_up}
    index = [sym.substitute(i, found) for i in term.indices]
    inside = sym.product(_is_nonnegative(sym.substitute(g, found)) for g in term.guard)
    if isinstance(term, T.Constant):
        return int(term.value)
    if isinstance(term, T.Position | T.Holds):
        return index[0] if index else inside
    if isinstance(term, T.Read):
        offset, elements = sym.flatten(index, term.source.shape), known_elements(term.source.key)
        if inside == 0:
            return 0
        if elements is None or not isinstance(offset, int) or not 0 <= offset < len(elements):
            raise _NotAnIndexError
        return elements[offset] * inside
    if isinstance(term, T.Reduce):
        axes = term.axes
        if not all(isinstance(axis.extent, int) for axis in axes):
            raise _NotAnIndexError
        places = itertools.product(*(range(sym.estimate(axis.extent)) for axis in axes))
        bodies = (T.substitute(term.args[0], dict(zip(dict(axes), at))) for at in places)
        return reduce(partial(_combine, term.combiner, term.dtype), map(_as_index, bodies))
    args = [_as_index(arg) for arg in term.args]
    if isinstance(term, T.Checked) and args[0] != 0:
        return args[1]  # `conditions` leaves the check to the run.
    if isinstance(term, T.Select):
        return args[0] * args[1] + (1 - args[0]) * args[2]
    if isinstance(term, T.Cast):
        return args[0]
    if isinstance(term, T.Compare):
        return _compare(term.predicate, *args)
    if not isinstance(term, T.Apply) or len(args) != 2:
        raise _NotAnIndexError
    return _combine(term.name, term.dtype, *args)


def _compare(predicate: str, a: Index, b: Index) -> Index:
    if predicate in ("eq", "ne"):
        equal = 1 if a == b else _is_nonnegative(a - b) * _is_nonnegative(b - a)
        return equal if predicate == "eq" else 1 - equal
    ordered = _is_nonnegative(b - a - predicate.endswith("t"))
    if predicate.startswith("u") and not ranges.is_nonnegative(b):
        raise _NotAnIndexError
    return ordered * _is_nonnegative(a) if predicate.startswith("u") else ordered


def _divided(a: Index, b: Index) -> Index:
    """The quotient rounded toward zero, where `sym.div` rounds down."""
    if not ranges.is_nonnegative(b):
        raise _NotAnIndexError
    if ranges.is_nonnegative(a):
        return sym.div(a, b)
    return sym.div(sym.maximum(a, 0), b) - sym.div(sym.maximum(-a, 0), b)


def _remainder(a: Index, b: Index) -> Index:
    quotient = _divided(a, b)
    return sym.mod(a, b) if ranges.is_nonnegative(a) else a - quotient * b


_DIVISIONS = {"arith.divsi": _divided, "arith.remsi": _remainder}
_ARITHMETIC: dict[str, Callable[[Index, Index], Index]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.maxsi": sym.maximum,
    "arith.minsi": sym.minimum,
}
# These hold only for booleans, as 0 and 1.
_LOGIC: dict[str, Callable[[Index, Index], Index]] = {
    "arith.andi": sym.minimum,
    "arith.ori": sym.maximum,
    "arith.xori": lambda a, b: a + b - 2 * a * b,
}


def _combine(op: str, dtype: DType, a: Index, b: Index) -> Index:
    if op.endswith("ui") and ranges.is_nonnegative(a) and ranges.is_nonnegative(b):
        op = op.removesuffix("ui") + "si"
    if op in _DIVISIONS:
        return _DIVISIONS[op](a, b)
    if (function := (_LOGIC if dtype == dtypes.BOOL else _ARITHMETIC).get(op)) is None:
        raise _NotAnIndexError
    return ranges.simplify(function(a, b), {})

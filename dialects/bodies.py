"""Turning terms into scalar ops, and scalar ops back into terms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.dialects import DIALECTS, quick, scalar
from fusewright.dialects.index_syntax import placeholder
from fusewright.dialects.scalar import GuardedOp, dtype_of, value_type
from fusewright.terms import packing, primitives
from fusewright.terms import term as T
from fusewright.terms.native import Native
from fusewright.terms.term import Term

_COMPUTED = (scalar.SelectOp, scalar.CompareOp, scalar.CastOp, scalar.BitcastOp, scalar.NativeOp)


@cache
def _uniform_class(name: str) -> tuple[type[Operation], dict[str, Attribute]]:
    """The xDSL class of an op in `primitives.UNIFORM`, and the defaults of its properties."""
    dialect = DIALECTS[name.partition(".")[0]]()
    op_class: Any = next(op for op in dialect.operations if op.name == name)
    fields = op_class.get_irdl_definition().properties.items()
    return op_class, {key: x.default_value for key, x in fields if x.default_value is not None}


def uniform_op(name: str, operands: Sequence[SSAValue]) -> Operation:
    """An op of `primitives.UNIFORM`, on scalars or vectors."""
    op_class, defaults = _uniform_class(name)
    return quick.create(op_class, operands, [operands[0].type], defaults.copy())


def constant_op(value: Array) -> Operation:
    number = _number(value.dtype, value.tobytes())
    return quick.create(arith.ConstantOp, (), [number.type], {"value": number})


@lru_cache(1 << 12)
def _number(dtype: DType, bits: bytes) -> Any:
    value, kind = np.frombuffer(bits, dtype).reshape(()), value_type(dtype)
    if dtypes.is_float(dtype):
        return FloatAttr(float(value), kind)
    return IntegerAttr(int(primitives.signless(value)), kind)


def constant_value(op: arith.ConstantOp) -> Array:
    if not isinstance(op.value, FloatAttr | IntegerAttr):
        raise VerifyException(f"expected a scalar constant, found {op.value}")
    return np.asarray(op.value.value.data).astype(dtype_of(op.result.type))


def is_computed(op: Operation) -> bool:
    """Whether it is a scalar op whose result follows from its operands alone."""
    return op.name in primitives.UNIFORM or isinstance(op, _COMPUTED)


class BodyWriter:
    """Appends the ops for terms to a block, each term once. Subclasses say how to read."""

    def __init__(self, block: Block, known: dict[Term, SSAValue] | None = None) -> None:
        self.block = block
        self.values: dict[Term, SSAValue] = dict(known or {})

    def value(self, root: Term) -> SSAValue:
        stack = [root]
        while stack:
            term = stack[-1]
            needed = () if isinstance(term, T.Reduce) else term.inputs
            if missing := [other for other in needed if other not in self.values]:
                stack += reversed(missing)
            elif stack.pop() not in self.values:
                op = self.op_for(term)
                quick.append(self.block, op)
                self.values[term], *_ = op.results
        return self.values[root]

    def op_for(self, term: Term) -> Operation:
        args = [self.values[arg] for arg in term.args]
        result = [value_type(term.dtype)]
        match term:
            case T.Constant():
                return constant_op(term.value)
            case T.Apply(name):
                return uniform_op(name, args)
            case T.Position():
                return self.guarded(scalar.PositionOp, args, term.indices, (), result)
            case T.Holds():
                return self.guarded(scalar.HoldsOp, args, None, term.guard, result)
            case T.Checked(text):
                return self.guarded(scalar.CheckedOp, args, None, term.guard, result, message=text)
            case T.Select():
                return scalar.SelectOp.make(args, result)
            case T.Compare(predicate):
                return scalar.CompareOp.make(args, result, predicate=predicate)
            case T.Cast(source, target):
                return scalar.CastOp.make(args, result, source=source, to=target)
            case T.Bitcast():
                return scalar.BitcastOp.make(args, result)
            case Native(source, one, many):
                return scalar.NativeOp.make(args, result, source=source, scalar=one, vector=many)
            case packing.Unpack(format, rounds):
                properties = scalar.format_properties(format, rounds)
                return scalar.UnpackOp.make(args, result, **properties)
            case packing.Rescale():
                return scalar.RescaleOp.make(args, result)
        raise NotImplementedError(f"{type(self).__name__} has no op for {term}")

    def guarded(
        self,
        op_class: type[GuardedOp],
        fixed: Sequence[SSAValue],
        index: Iterable[sym.Index] | None,
        guard: Iterable[sym.Index],
        results: Sequence[Attribute] = (),
        **properties: Any,
    ) -> GuardedOp:
        """An op whose expressions may look up terms. Those become its index operands."""
        at, guard = tuple(index or ()), tuple(guard)
        if with_data := [i for i in at + guard if isinstance(i, sym.Expr) and i.has_data]:
            lookups = dict.fromkeys(a for a in sym.atoms(*with_data) if isinstance(a, T.Lookup))
            names = {atom.key: sym.symbol(placeholder(n)) for n, atom in enumerate(lookups)}
            fixed = [*fixed, *(self.value(atom.term) for atom in lookups)]
            at, guard = (tuple(sym.substitute(i, names) for i in x) for x in (at, guard))
        index = None if index is None else at
        return op_class.make(fixed, results, index=index, guard=guard or None, **properties)


class BodyReader:
    """The terms of the scalar ops in a block. Subclasses add the ops of their dialects."""

    def __init__(self, source_of: Callable[[SSAValue], T.Source]) -> None:
        self.source_of = source_of
        self.terms: dict[SSAValue, Term] = {}

    def read(self, block: Block) -> None:
        for op in block.ops:
            for result in op.results:
                self.terms[result] = self.term_for(op)

    def yielded(self, block: Block) -> Term:
        """Read a block, and give the term that it yields."""
        self.read(block)
        if not isinstance(last := block.last_op, scalar.YieldOp) or len(last.values) != 1:
            raise VerifyException("expected a body that ends in scalar.yield")
        return self.term_of(last.values[0])

    def term_of(self, value: SSAValue) -> Term:
        if (term := self.terms.get(value)) is None:
            raise VerifyException("a body may use only its own scalar values")
        return term

    def term_for(self, op: Operation) -> Term:
        """For an op that names an element of a tensor, it is the read of that element."""
        if not isinstance(op, GuardedOp):
            return _plain_term(op, self.term_of)
        index, guard = op.at, op.conditions
        if len(quick.operands_of(op)) > op.FIXED:
            names = {name: T.lookup(self.term_of(value)) for name, value in op.lookups.items()}
            index, guard = (tuple(sym.substitute(i, names) for i in x) for x in (index, guard))
        match op:
            case scalar.PositionOp():
                return T.position(index[0])
            case scalar.HoldsOp():
                return T.holds(guard)
            case scalar.CheckedOp():
                ok, value, stand_in = map(self.term_of, op.operands[: op.FIXED])
                return T.checked(ok, value, stand_in, op.message.data, guard)
        return T.read(self.tensor_of(op), index, guard)

    def tensor_of(self, op: GuardedOp) -> T.Source:
        return self.source_of(op.operands[op.FIXED - 1])


def read_body(block: Block, source_of: Callable[[SSAValue], T.Source]) -> Term:
    """The term that a block of scalar ops yields."""
    return BodyReader(source_of).yielded(block)


def _plain_term(op: Operation, term_of: Callable[[SSAValue], Term]) -> Term:
    def made(kind: type[T.Computed], *fields: Hashable) -> Term:
        (result,), args = op.results, tuple(map(term_of, quick.operands_of(op)))
        return T.make(kind, dtype_of(result.type), args, *fields)

    if op.name in primitives.UNIFORM:
        return made(T.Apply, op.name)
    match op:
        case arith.ConstantOp():
            value = constant_value(op)
            return T.constant(value, value.dtype)
        case scalar.SelectOp():
            return made(T.Select)
        case scalar.CompareOp():
            return made(T.Compare, op.predicate.data)
        case scalar.CastOp():
            return made(T.Cast, op.source.data, op.to.data)
        case scalar.BitcastOp():
            return made(T.Bitcast)
        case scalar.NativeOp():
            return made(Native, op.source.data, *(x and x.data for x in (op.scalar, op.vector)))
        case scalar.UnpackOp():
            return made(packing.Unpack, op.format, bool(op.rounds))
        case scalar.RescaleOp():
            return made(packing.Rescale)
    raise VerifyException(f"expected a scalar op that kernels support, found {op.name}")

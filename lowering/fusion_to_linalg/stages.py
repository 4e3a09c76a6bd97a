"""A stage as a `linalg.generic`.

A read at a linear index is an operand with an indexing map, padded first if it is a window that
passes an edge. Any other read is a `tensor.extract` in the body.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, i64
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.fusion import Stage
from fusewright.dialects.scalar import value_type
from fusewright.lowering.fusion_to_linalg.tensors import Sized, TensorBuilder
from fusewright.lowering.upstream import arithmetic, indices
from fusewright.lowering.upstream.builder import INDEX
from fusewright.terms import packing, primitives
from fusewright.terms import term as T
from fusewright.terms.native import Native
from fusewright.terms.term import Axis, Term

# A pad beside a symbolic size is written as a number if one below this is enough.
_LARGEST_FIXED_PAD = 16


class _Operand(NamedTuple):
    tensor: Sized
    at: Shape


class StageWriter:
    def __init__(self, build: TensorBuilder, stage: Stage, tensors: Mapping[Hashable, Sized]):
        self.build, self.stage, self.tensors = build, stage, tensors
        self.loops = stage.axes + stage.reduced
        self.numbers = {axis.name: number for number, axis in enumerate(self.loops)}
        self.values: dict[Term, SSAValue] = {}

    def write(self, attributes: Mapping[str, Attribute]) -> Sized:
        build, stage, dtype = self.build, self.stage, self.stage.result.dtype
        result = build.empty(dtype, stage.result.shape)
        if 0 in result.shape:
            return result
        body = T.rewrite(stage.body.args[0] if stage.reduced else stage.body, result=_plain)
        reached = self._operands(body)
        found = {term: operand for term, operand in reached.items() if operand}
        ins = [*found.values()]
        # Each loop takes its extent from an operand.
        given = {sym.as_name(i) for operand in ins for i in operand.at}
        if lacking := [axis for axis in stage.reduced if axis.name not in given]:
            ins.append(_Operand(build.empty(dtype, _shape(lacking)), _point(lacking)))
        if stage.combiner:
            start = build.constant(primitives.neutral(stage.combiner, dtype), value_type(dtype))
            (filled,) = build.add(FillOp([start], [result.value], [result.value.type]))
            result = result._replace(value=filled)

        def element(*args: SSAValue) -> list[SSAValue]:
            self.values.update(zip(found, args))
            for term in T.walk(body):
                if term in reached and term not in found:
                    self.values[term] = self._value(term)
            if not stage.combiner:
                return [self.values[body]]
            return [arithmetic.apply(build, stage.combiner, args[-1], self.values[body])]

        operands = [*ins, _Operand(result, _point(stage.axes))]
        types = [value_type(operand.tensor.dtype) for operand in operands]
        kinds = [IteratorTypeAttr.parallel()] * len(stage.axes)
        op = GenericOp(
            [operand.tensor.value for operand in ins],
            [result.value],
            build.region(types, element, "linalg.yield"),
            [self._map(operand.at) for operand in operands],
            kinds + [IteratorTypeAttr.reduction()] * len(stage.reduced),
            [result.value.type],
        )
        op.attributes.update(attributes)
        return result._replace(value=build.add(op)[0])

    def _map(self, at: Shape) -> AffineMapAttr:
        results = []
        for index in at:
            total = AffineExpr.constant(0)
            for monomial, factor in sym.terms(index).items():
                if monomial:
                    total += AffineExpr.dimension(self.numbers[monomial[0].key]) * factor
            results.append(total + sym.terms(index).get((), 0))
        return AffineMapAttr(AffineMap(len(self.loops), 0, tuple(results)))

    def _operands(self, body: Term) -> dict[Term, _Operand | None]:
        """The terms that the body needs, each with the operand that gives it, if one does."""
        found: dict[Term, _Operand | None] = {}
        waiting = [body]
        while waiting:
            if (term := waiting.pop()) not in found:
                found[term] = self._operand(term)
                waiting += reversed(term.inputs) if found[term] is None else ()
        return found

    def _operand(self, term: Term) -> _Operand | None:
        match term:
            case T.Read():
                read, filler = term, T.constant(0, term.dtype)
            case T.Select(args=(T.Holds() as holds, T.Read() as read, T.Constant() as filler)):
                if holds.guard != read.guard:
                    return None
            case _:
                return None
        monomials = (monomial for i in read.indices for monomial in sym.terms(i) if monomial)
        if not all(len(m) == 1 and m[0].key in self.numbers for m in monomials):
            return None
        x, at = self.tensors[read.source.key], read.indices
        if read.guard:
            if not self.stage.reduced or not (pads := self._pads(read)):
                return None
            x = self.build.pad(x, *pads, lambda: self._value(filler))
            at = tuple(map(sym.total, zip(at, pads[0])))
        # An axis that a loop runs along must be just as long.
        extents = self.stage.extents
        shape = tuple(extents.get(sym.as_name(i) or "", size) for i, size in zip(at, x.shape))
        return _Operand(self.build.cut(x, shape), at)

    def _pads(self, read: T.Read) -> tuple[Shape, Shape] | None:
        """What makes a read stay inside, if its guard says no more than that it does."""
        extents, guard = self.stage.extents, {*read.guard}
        pads: list[Index] = []
        for i, size in zip(read.indices, read.source.shape):
            for side in ranges.within(i, size):
                own = guard.intersection(ranges.simplify_guard([side], extents))
                if (least := ranges.bound(side, extents, upper=False) if own else 0) is None:
                    return None
                fixed = (n for n in range(_LARGEST_FIXED_PAD) if ranges.is_nonnegative(least + n))
                pads.append(next(fixed, sym.maximum(-least, 0)))
                guard -= own
        return None if guard else (tuple(pads[::2]), tuple(pads[1::2]))

    def _symbols(self, term: Term) -> dict[str, SSAValue]:
        build, symbols = self.build, dict(self.build.symbols)
        for name in sorted(sym.symbols(*term.indices, *term.guard) & self.numbers.keys()):
            symbols[name] = build.pure(
                "linalg.index", [], INDEX, dim=IntegerAttr(self.numbers[name], i64)
            )
        for inner in term.looked_up:
            symbols[T.Lookup(inner).key] = build.convert(
                "arith.index_cast", self.values[inner], INDEX
            )
        return symbols

    def _value(self, term: Term) -> SSAValue:
        build, kind = self.build, value_type(term.dtype)
        args, symbols = [self.values[arg] for arg in term.args], self._symbols(term)
        at = [indices.value_of(build, index, symbols) for index in term.indices]
        match term:
            case T.Constant():
                return build.constant(primitives.signless(term.value), kind)
            case T.Apply(name):
                return arithmetic.apply(build, name, *args)
            case T.Select():
                return build.select(*args)
            case T.Compare(predicate):
                return build.compare(arithmetic.upstream_name(predicate, term.args[0].dtype), *args)
            case T.Cast(source, target):
                return arithmetic.cast(build, args[0], source, target)
            case T.Bitcast():
                return build.convert("arith.bitcast", args[0], kind)
            case T.Position():
                return build.convert("arith.index_cast", at[0], i64)
            case T.Holds():
                return indices.holds(build, term.guard, symbols)
            case T.Checked(message):
                is_fine = args[0]
                if term.guard:
                    idle = build.negated(indices.holds(build, term.guard, symbols))
                    is_fine = build.apply("arith.ori", is_fine, idle)
                build.require(is_fine, message)
                return build.select(*args)
        assert isinstance(term, T.Read), term
        x = self.tensors[term.source.key]
        if not term.guard:
            return build.extract(x, at)
        holds, zero = indices.holds(build, term.guard, symbols), build.constant(0, kind)
        return build.when(holds, lambda: [build.extract(x, at)], [zero])[0]


def _plain(term: Term) -> Term:
    """The same value without a plug-in's C or packed numbers, which upstream has no ops for."""
    if isinstance(term, Native):
        return term.args[0]
    return packing.expansion(term) if isinstance(term, packing.Unpack | packing.Rescale) else term


def _shape(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.extent for axis in axes)


def _point(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.at for axis in axes)

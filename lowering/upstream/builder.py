"""Writing ops of upstream MLIR's dialects, and its loops and branches."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from xdsl.dialects import arith, cf, func, linalg, math, memref, scf, tensor, vector
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseArrayBase,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    UnregisteredOp,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import (
    Attribute,
    Block,
    BuiltinAttribute,
    Operation,
    ParametrizedAttribute,
    Region,
    SSAValue,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.printer import Printer

from fusewright.dialects.scalar import lanes_of

INDEX = IndexType()
Values: TypeAlias = Sequence[SSAValue]
# Writes the ops of a region, given its arguments, and gives what the region yields.
Body: TypeAlias = Callable[..., Values | None]

_DIALECTS = (
    *(arith.Arith, cf.Cf, func.Func, linalg.Linalg, math.Math),
    *(memref.MemRef, scf.Scf, tensor.Tensor, vector.Vector),
)
# xDSL's memref.global takes only its own dense attribute, and ours holds `Elements`.
_CLASSES = {op.name: op for d in _DIALECTS for op in d.operations if op is not memref.GlobalOp}
# Upstream, these take vectors too.
_SCALAR_IN_XDSL = "cmpi cmpf select index_cast fptosi fptoui sitofp uitofp trunci extsi extui"
_SCALAR_ONLY = {f"arith.{name}" for name in _SCALAR_IN_XDSL.split()}
# In the order of their numbers.
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule")
_FLOAT_PREDICATES = {"oeq": 1, "olt": 4, "ole": 5, "une": 13}

_unregistered = cache(UnregisteredOp.with_name)


@irdl_attr_definition
class Elements(ParametrizedAttribute, BuiltinAttribute):
    """Prints as a dense attribute. xDSL's own takes 20 times an array's memory to print it."""

    name = "dense"
    data: BytesAttr
    type: Attribute

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(f'dense<"0x{self.data.data.hex()}"> : {self.type}')


def new_op(
    name: str,
    operands: Values = (),
    results: Sequence[Attribute] = (),
    regions: Sequence[Region] = (),
    **properties: Attribute,
) -> Operation:
    """An upstream op by its name. One that xDSL does not know prints in MLIR's generic form."""
    too_wide = name in _SCALAR_ONLY and lanes_of(results[0]) > 1
    op_class = _CLASSES[name] if name in _CLASSES and not too_wide else _unregistered(name)
    return op_class.create(
        operands=operands, result_types=results, regions=regions, properties=properties
    )


def segments(*counts: int) -> dict[str, Any]:
    """The property that says how many operands each of an op's groups has."""
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, counts)}


def shaped(element: Any, lanes: int) -> Attribute:
    return VectorType(element, [lanes]) if lanes > 1 else element


def element_of(kind: Attribute) -> Any:
    return kind.element_type if isinstance(kind, VectorType) else kind


class Builder:
    """Appends to one block at a time. A pure op that is in scope already is not written again."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._known: ChainMap[object, SSAValue] = ChainMap()

    def add(self, op: Operation) -> Values:
        self.block.add_op(op)
        return op.results

    def op(self, name: str, *arguments: Any, **properties: Any) -> Values:
        return self.add(new_op(name, *arguments, **properties))

    def pure(self, name: str, operands: Values, kind: Attribute, **properties: Any) -> SSAValue:
        # Attributes are keyed by their text, since 0.0 equals -0.0.
        key = (name, *operands, kind, *map(str, properties.values()))
        if key not in self._known:
            self._known[key] = self.op(name, operands, [kind], **properties)[0]
        return self._known[key]

    def constant(self, number: Any, kind: Attribute = INDEX) -> SSAValue:
        element = element_of(kind)
        is_integer = isinstance(element, IntegerType | IndexType)
        value = (
            IntegerAttr(int(number), element) if is_integer else FloatAttr(float(number), element)
        )
        return self.widened(self.pure("arith.constant", [], element, value=value), lanes_of(kind))

    def widened(self, value: SSAValue, lanes: int) -> SSAValue:
        if lanes_of(value.type) == lanes:
            return value
        return self.pure("vector.broadcast", [value], shaped(value.type, lanes))

    def _alike(self, *values: SSAValue) -> list[SSAValue]:
        lanes = max(lanes_of(value.type) for value in values)
        return [self.widened(value, lanes) for value in values]

    def apply(self, name: str, *values: SSAValue) -> SSAValue:
        """An op whose operands and result have one type. Scalars among vectors are broadcast."""
        operands = self._alike(*values)
        return self.pure(name, operands, operands[0].type)

    def convert(self, name: str, value: SSAValue, element: Attribute) -> SSAValue:
        return self.pure(name, [value], shaped(element, lanes_of(value.type)))

    def compare(self, predicate: str, a: SSAValue, b: SSAValue | int) -> SSAValue:
        operands = self._alike(a, self.constant(b, a.type) if isinstance(b, int) else b)
        if predicate in _FLOAT_PREDICATES:
            name, number = "arith.cmpf", _FLOAT_PREDICATES[predicate]
        else:
            name, number = "arith.cmpi", _INTEGER_PREDICATES.index(predicate)
        kind = shaped(i1, lanes_of(operands[0].type))
        return self.pure(name, operands, kind, predicate=IntegerAttr(number, i64))

    def select(self, condition: SSAValue, chosen: SSAValue | int, other: SSAValue) -> SSAValue:
        chosen = self.constant(chosen, other.type) if isinstance(chosen, int) else chosen
        operands = self._alike(condition, chosen, other)
        return self.pure("arith.select", operands, operands[1].type)

    def negated(self, condition: SSAValue) -> SSAValue:
        return self.apply("arith.xori", condition, self.constant(True, i1))

    def require(self, condition: SSAValue, message: str) -> None:
        self.op("cf.assert", [condition], msg=StringAttr(message))

    def region(self, types: Sequence[Attribute], body: Body, end: str = "scf.yield") -> Region:
        outer, known = self.block, self._known
        self.block, self._known = Block(arg_types=types), known.new_child()
        self.op(end, body(*self.block.args) or ())
        region, self.block, self._known = Region(self.block), outer, known
        return region

    def when(self, condition: SSAValue, body: Body, otherwise: Values = ()) -> Values:
        """What the body gives if the condition is true, and else `otherwise`."""
        regions = (
            self.region((), body),
            self.region((), lambda: otherwise) if otherwise else Region(),
        )
        return self.op("scf.if", [condition], [value.type for value in otherwise], regions)

    def repeat(self, count: SSAValue, body: Body, state: Values = ()) -> Values:
        """The body takes the iteration's number and the state, and gives the next state."""
        types = [value.type for value in state]
        operands = [self.constant(0), count, self.constant(1), *state]
        return self.op("scf.for", operands, types, [self.region([INDEX, *types], body)])

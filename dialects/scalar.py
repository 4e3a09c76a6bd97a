"""The scalar dialect: what the bodies of kernels need beyond `arith` and `math`.

xDSL's comparisons, selects and casts take no vectors, and nothing of its computes with our
index expressions. Every op here works on scalars and on vectors.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects import builtin
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Shape
from fusewright.dialects import index_syntax as syntax
from fusewright.dialects.attributes import (
    DTypeAttr,
    GuardAttr,
    IndexAttr,
    IndicesAttr,
    TextAttr,
    WordAttr,
)
from fusewright.dialects.base import Op, require, require_one_of
from fusewright.terms import primitives
from fusewright.terms.packing import Format

# In the indices of an op on vectors, the number of the lane.
LANE = "lane"

_TYPES: dict[str, Any] = {
    "bool": builtin.i1,
    **{f"i{bits}": builtin.IntegerType(bits) for bits in (8, 16, 32, 64)},
    **{name: getattr(builtin, name) for name in ("f16", "bf16", "f32", "f64")},
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


# By the `id` of each type that `value_type` has made: its elements, its lanes, and the type itself,
# so that no other object gets that `id`. Hashing one of xDSL's types takes many times as long.
_PARTS: dict[int, tuple[DType, int, Attribute]] = {}


@cache
def value_type(dtype: DType, lanes: int = 1) -> Any:
    """The signless builtin type of a scalar, or of a vector of them."""
    element = _TYPES[dtypes.NAME[dtypes.signed(dtype)]]
    kind = element if lanes == 1 else VectorType(element, [lanes])
    _PARTS[id(kind)] = dtypes.signed(dtype), lanes, kind
    return kind


def dtype_of(kind: Attribute) -> DType:
    """The element type of a scalar, vector or buffer type. Integers come out signed."""
    if parts := _PARTS.get(id(kind)):
        return parts[0]
    element = kind.get_element_type() if isinstance(kind, builtin.ContainerType) else kind
    if parts := _PARTS.get(id(element)):
        return parts[0]
    if (name := _NAMES.get(element)) is None:
        raise VerifyException(f"expected a float or a signless integer, found {element}")
    return dtypes.BY_NAME[name]


def lanes_of(kind: Attribute) -> int:
    if parts := _PARTS.get(id(kind)):
        return parts[1]
    return kind.element_count() if isinstance(kind, VectorType) else 1


def lanes_in(op: Operation) -> int:
    """The most lanes that any of an op's operands and results has."""
    return max((lanes_of(value.type) for value in (*op.operands, *op.results)), default=1)


class ValueOp(Op, ABC):
    """An op whose results have builtin types."""

    TENSOR_RESULTS: ClassVar = False


class GuardedOp(ValueOp, ABC):
    """`%fixed, %operands[index] if [guard]`.

    SSA values of type i64 may stand in the expressions. They are the operands after the first
    `FIXED`, and the expressions hold them as `$0`, `$1`, ...
    """

    FIXED: ClassVar[int] = 0
    index = opt_prop_def(IndicesAttr)
    guard = opt_prop_def(GuardAttr)

    @property
    def at(self) -> Shape:
        return index.data if (index := self.index) else ()

    @property
    def conditions(self) -> Guard:
        return guard.data if (guard := self.guard) else ()

    @property
    def lookups(self) -> dict[str, SSAValue]:
        """The operands that the expressions use, by their placeholders."""
        if len(self.operands) == self.FIXED:
            return {}
        return {syntax.placeholder(n): v for n, v in enumerate(self.operands[self.FIXED :])}

    @classmethod
    def is_listed(cls, name: str) -> bool:
        return name not in ("index", "guard")

    def print_operands(self, printer: Printer) -> None:
        for number, operand in enumerate(self.operands[: self.FIXED]):
            printer.print_string(", " if number else " ")
            printer.print_ssa_value(operand)
        lookups: Sequence[SSAValue] = self.operands[self.FIXED :]
        if self.index is not None:
            printer.print_string("" if self.FIXED else " ")
            syntax.print_indices(printer, self.at, lookups)
        if self.guard is not None:
            printer.print_string(" if ")
            syntax.print_guard(printer, self.conditions, lookups)

    @classmethod
    def parse_operands(cls, parser: Parser, properties: dict[str, Any]) -> list[SSAValue]:
        fixed: list[SSAValue] = []
        for number in range(cls.FIXED):
            if number:
                parser.parse_punctuation(",")
            fixed.append(syntax.parse_value(parser))
        lookups: list[SSAValue] = []
        if parser._current_token.kind.value == "[":
            properties["index"] = syntax.parse_indices(parser, lookups)
        if parser.parse_optional_keyword("if"):
            properties["guard"] = syntax.parse_guard(parser, lookups)
        return fixed + lookups

    def verify_index(self, count: int, lanes: int = 1) -> None:
        require(len(self.at) == count, f"expected {count} indices, found {len(self.at)}")
        names = sym.symbols(*self.at, *self.conditions)
        require(lanes > 1 or LANE not in names, f"expected a vector, since an index uses {LANE!r}")
        known = all(name in self.lookups for name in names if name.startswith("$"))
        require(known, "an index uses an operand that the op does not have")
        for value in self.lookups.values():
            fits = dtype_of(value.type) == dtypes.I64 and lanes_of(value.type) in (1, lanes)
            require(fits, f"expected an index of type i64, found {value.type}")

    def symbols_inside(self) -> Sequence[str]:
        return (LANE,)


def _require_result(op: Op, dtype: DType, lanes: int) -> None:
    expected, found = value_type(dtype, lanes), op.results[0].type
    require(expected == found, f"expected the result {expected}, found {found}")


def _require_same(a: SSAValue, b: SSAValue) -> None:
    require(a.type == b.type, f"expected operands of one type, found {a.type} and {b.type}")


def _verify_choice(op: Op) -> None:
    condition, chosen, other = op.operands[:3]
    _require_same(chosen, other)
    lanes = lanes_of(chosen.type)
    expected = value_type(dtypes.BOOL, lanes)
    require(condition.type == expected, f"expected a condition {expected}, found {condition.type}")
    _require_result(op, dtype_of(chosen.type), lanes)


@irdl_op_definition
class PositionOp(GuardedOp):
    """The value of an index expression."""

    name = "scalar.position"
    indices = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        self.verify_index(1, lanes_of(self.result.type))
        _require_result(self, dtypes.I64, lanes_of(self.result.type))


@irdl_op_definition
class HoldsOp(GuardedOp):
    """Whether the guard holds."""

    name = "scalar.holds"
    indices = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        self.verify_index(0, lanes_of(self.result.type))
        _require_result(self, dtypes.BOOL, lanes_of(self.result.type))


@irdl_op_definition
class CheckedOp(GuardedOp):
    """A select that also fails the run, if the guard holds and `ok` does not."""

    name = "scalar.checked"
    FIXED: ClassVar = 3
    UNLABELLED: ClassVar = ("message",)
    ok = operand_def()
    value = operand_def()
    stand_in = operand_def()
    indices = var_operand_def()
    message = prop_def(TextAttr)
    result = result_def()

    def verify_(self) -> None:
        self.verify_index(0, lanes_of(self.result.type))
        _verify_choice(self)


@irdl_op_definition
class SelectOp(ValueOp):
    """`chosen` where the condition is true, and `other` elsewhere."""

    name = "scalar.select"
    condition = operand_def()
    chosen = operand_def()
    other = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _verify_choice(self)


@irdl_op_definition
class CompareOp(ValueOp):
    """eq, ne, lt or le; ult and ule take integers as unsigned. Only ne is true of a NaN."""

    name = "scalar.compare"
    UNLABELLED: ClassVar = ("predicate",)
    lhs = operand_def()
    rhs = operand_def()
    predicate = prop_def(WordAttr)
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        require_one_of(self.predicate.data, primitives.PREDICATES)
        _require_same(self.lhs, self.rhs)
        _require_result(self, dtypes.BOOL, lanes_of(self.lhs.type))


@irdl_op_definition
class CastOp(ValueOp):
    """Converts a value. `source` and `to` say which integers are unsigned."""

    name = "scalar.cast"
    UNLABELLED: ClassVar = ("source",)
    input = operand_def()
    source = prop_def(DTypeAttr)
    to = prop_def(DTypeAttr)
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        lanes = lanes_of(self.input.type)
        expected = value_type(self.source.data, lanes)
        require(self.input.type == expected, f"expected {expected}, found {self.input.type}")
        _require_result(self, self.to.data, lanes)


@irdl_op_definition
class BitcastOp(ValueOp):
    """The same bits as another type."""

    name = "scalar.bitcast"
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        old, new = self.input.type, self.result.type
        sizes = {(dtype_of(kind).itemsize, lanes_of(kind)) for kind in (old, new)}
        require(len(sizes) == 1, f"expected types of one size, found {old} and {new}")


def is_c_name(name: object) -> bool:
    return isinstance(name, str) and name.isascii() and name.isidentifier()


@irdl_op_definition
class NativeOp(ValueOp):
    """The value of `meaning`. C gets it from a function of `source` instead, called on `arguments`.

    `scalar` and `vector` name the functions for single values and for vectors. Where there is none
    for a vector, the other takes each lane.
    """

    name = "scalar.native"
    meaning = operand_def()
    arguments = var_operand_def()
    scalar = opt_prop_def(WordAttr)
    vector = opt_prop_def(WordAttr)
    source = prop_def(TextAttr)
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _require_same(self.meaning, self.result)
        names = [name.data for name in (self.scalar, self.vector) if name]
        require(all(map(is_c_name, names)), f"expected names of C functions, found {names}")


@irdl_op_definition
class FModOp(ValueOp):
    """The remainder of floats, with the sign of the dividend."""

    name = "scalar.fmod"
    lhs = operand_def()
    rhs = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _require_same(self.lhs, self.rhs)
        _require_result(self, dtype_of(self.lhs.type), lanes_of(self.lhs.type))


class PackedOp(Op, ABC):
    """An op on packed fields. `rounds` is the type to which a product may round its other side."""

    bits = prop_def(IndexAttr)
    table = opt_prop_def(WordAttr)
    rounds = opt_prop_def(DTypeAttr)

    @property
    def format(self) -> Format:
        return Format(self.bits.number, self.table.data if self.table else None)

    def verify_format(self) -> None:
        why = self.format.obstacle()
        require(not why, why or "")
        fits = not self.rounds or (self.rounds.data == dtypes.I8 and not self.table)
        require(fits, "expected `rounds` to be i8, and no table with it")


def format_properties(format: Format, rounds: bool) -> dict[str, Any]:
    return {"bits": format.bits, "table": format.table, "rounds": dtypes.I8 if rounds else None}


def _require_types(op: Op, *expected: DType) -> None:
    found = [str(value.type) for value in (*op.operands, *op.results)]
    wanted = [str(value_type(dtype)) for dtype in expected]
    require(found == wanted, f"expected the types {', '.join(wanted)}, found {', '.join(found)}")


@irdl_op_definition
class UnpackOp(ValueOp, PackedOp):
    """`(field - zero) * scale`, for the field of a word at a place along the row.

    Place `4 * h + g` of a word is field `h` of byte `g`. It takes no vectors.
    """

    name = "scalar.unpack"
    word = operand_def()
    place = operand_def()
    scale = operand_def()
    zero = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        self.verify_format()
        _require_types(self, dtypes.I32, dtypes.I64, *[dtypes.F32] * 3)


@irdl_op_definition
class RescaleOp(ValueOp):
    """`steps * scale`, for a value that was rounded to a byte. It takes no vectors.

    `total` must be the sum of its block's steps, with which a register tile takes zeros off.
    """

    name = "scalar.rescale"
    steps = operand_def()
    scale = operand_def()
    total = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        _require_types(self, dtypes.I8, *[dtypes.F32] * 3)


@irdl_op_definition
class YieldOp(ValueOp):
    """Ends a body with its values."""

    name = "scalar.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())


Scalar = Dialect(
    "scalar",
    [
        *(PositionOp, HoldsOp, CheckedOp, SelectOp, CompareOp, CastOp, BitcastOp, FModOp),
        *(NativeOp, UnpackOp, RescaleOp, YieldOp),
    ],
    [],
)

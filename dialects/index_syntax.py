"""Printing and parsing index expressions, guards, axes and shapes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from xdsl.ir import SSAValue
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.terms.term import Axis

Item = TypeVar("Item")

# Strings come first, so that nothing in them is taken for one of the others.
_CUSTOM_ONLY = re.compile(r'"(?:[^"\\]|\\.)*+"|<=?|\$(\d+)')
_COMPARISONS = {"<": "lt", "<=": "le"}


def generic(text: str) -> str:
    """Some custom syntax, as it can stand inside an attribute's angle brackets.

    MLIR finds the end of an attribute that it does not know by matching brackets, so comparisons
    become words. An attribute cannot name SSA values, so operands go by their numbers.
    """

    def replacement(found: re.Match[str]) -> str:
        return f"operand({found[1]})" if found[1] else _COMPARISONS.get(found[0], found[0])

    return _CUSTOM_ONLY.sub(replacement, text)


def parse_less(parser: AttrParser, context: str = "") -> None:
    """`<`, or the word for it in the generic form."""
    if not parser.parse_optional_keyword("lt"):
        parser.parse_punctuation("<", context)


def placeholder(number: int) -> str:
    """The symbol that stands for one of an op's index operands."""
    return f"${number}"


def print_index(printer: Printer, index: Index, operands: Sequence[SSAValue] = ()) -> None:
    text, *rest = str(index).split("$") if operands else [str(index)]
    printer.print_string(text)
    for part in rest:
        tail = part.lstrip("0123456789")
        printer.print_ssa_value(operands[int(part.removesuffix(tail))])
        printer.print_string(tail)


def parse_optional_value(parser: Parser) -> SSAValue | None:
    """An operand. Our syntax leaves its type out, so it must be defined already."""
    if (operand := parser.parse_optional_unresolved_operand()) is None:
        return None
    known = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(known):
        parser.raise_error(f"{operand.span.text} is not defined before this use", operand.span)
    return known[operand.index]


def parse_value(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_optional_value(parser), "expected an operand")


def parse_index(parser: AttrParser, operands: list[SSAValue] | None = None) -> Index:
    """Parse a sum of products. SSA values in it are added to `operands`."""
    result: Index = 0
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    while True:
        part = _parse_factor(parser, operands)
        while parser.parse_optional_punctuation("*"):
            part = part * _parse_factor(parser, operands)
        result = result + part * sign
        if parser.parse_optional_punctuation("+"):
            sign = 1
        elif parser.parse_optional_punctuation("-"):
            sign = -1
        else:
            return result


def _parse_factor(parser: AttrParser, operands: list[SSAValue] | None) -> Index:
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return number
    if parser.parse_optional_punctuation("("):
        inner = parse_index(parser, operands)
        parser.parse_punctuation(")")
        return inner
    if (
        operands is not None
        and isinstance(parser, Parser)
        and (value := parse_optional_value(parser))
    ):
        if value not in operands:
            operands.append(value)
        return sym.symbol(placeholder(operands.index(value)))
    if parser.parse_optional_keyword("operand"):
        with parser.in_parens():
            return sym.symbol(placeholder(parser.parse_integer()))
    name = parser.parse_identifier(context_msg=" in an index expression")
    if name not in sym.FUNCTIONS:
        if not name.isidentifier():
            parser.raise_error(f"{name!r} is not a valid name for a symbol")
        return sym.symbol(name)
    args = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parse_index(parser, operands)
    )
    if len(args) < 2 or (name in ("div", "mod") and len(args) > 2):
        parser.raise_error(f"{name} takes two operands, found {len(args)}")
    return sym.FUNCTIONS[name](*args)


def print_indices(printer: Printer, indices: Shape, operands: Sequence[SSAValue] = ()) -> None:
    with printer.in_square_brackets():
        printer.print_list(indices, lambda index: print_index(printer, index, operands))


def parse_indices(parser: AttrParser, operands: list[SSAValue] | None = None) -> Shape:
    return parse_list(parser, lambda: parse_index(parser, operands))


def parse_list(parser: AttrParser, element: Callable[[], Item]) -> tuple[Item, ...]:
    """Elements in square brackets, with commas between them."""
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, element))


def print_guard(printer: Printer, guard: Guard, operands: Sequence[SSAValue] = ()) -> None:
    """Each condition prints as `smaller <= larger`, with no negative terms."""

    def condition(index: Index) -> None:
        larger = sym.from_terms({m: c for m, c in sym.terms(index).items() if c > 0})
        print_index(printer, larger - index, operands)
        printer.print_string(" <= ")
        print_index(printer, larger, operands)

    with printer.in_square_brackets():
        printer.print_list(guard, condition)


def parse_guard(parser: AttrParser, operands: list[SSAValue] | None = None) -> Guard:
    def condition() -> Index:
        smaller = parse_index(parser, operands)
        if parser.parse_optional_keyword("le"):
            return parse_index(parser, operands) - smaller
        parse_less(parser, " in a condition")
        gap = 0 if parser.parse_optional_punctuation("=") else 1
        return parse_index(parser, operands) - smaller - gap

    return parse_list(parser, condition)


def spell_axes(axes: Iterable[Axis]) -> str:
    return f"[{', '.join(f'{axis.name} < {axis.extent}' for axis in axes)}]"


def parse_axes(parser: AttrParser) -> tuple[Axis, ...]:
    def axis() -> Axis:
        name = parser.parse_identifier(context_msg=" as the name of an axis")
        parse_less(parser)
        return Axis(name, parse_index(parser))

    return parse_list(parser, axis)


def spell_tensor(dtype: DType, shape: Shape) -> str:
    return f"{dtypes.NAME[dtype]}{list(shape)}"


def parse_dtype(parser: AttrParser) -> DType:
    return dtypes.BY_NAME[parser.parse_keyword_in(dtypes.BY_NAME, " as an element type")]


def parse_tensor(parser: AttrParser) -> tuple[DType, Shape]:
    return parse_dtype(parser), parse_indices(parser)

"""The syntax of the ops that xDSL lacks, or knows in only some of their forms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, TypeAlias

from xdsl.dialects.builtin import DenseArrayBase, StringAttr, SymbolRefAttr, TensorType, i1, i64
from xdsl.dialects.builtin import IndexType as Index
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser

from fusewright.frontends.linalg import named

# Parses what follows an op's name, and gives the arguments of `Operation.create`.
Syntax: TypeAlias = Callable[[Parser], dict[str, Any]]


def _typed_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    """`keyword(%a, %b : type, type)`, if it is there."""
    if not parser.parse_optional_keyword(keyword):
        return ()
    start, plain = parser.pos, parser.Delimiter.NONE
    with parser.in_parens():
        names = parser.parse_comma_separated_list(plain, parser.parse_unresolved_operand)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(plain, parser.parse_type)
    return parser.resolve_operands(names, types, start)


def _payload(parser: Parser) -> dict[str, Attribute]:
    """`{ arith.addf }`, which stands for a body of that one op."""
    if not parser.parse_optional_punctuation("{"):
        return {}
    name = StringAttr(parser.parse_identifier())
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    return attributes | {"payload": name}


def _result_types(parser: Parser) -> Sequence[Attribute]:
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return listed or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def _structured(parser: Parser, has_payload: bool = False) -> dict[str, Any]:
    """What all of linalg's ops have, in one order: attributes, `ins`, `outs`, a body, results."""

    def options() -> None:
        if parser.parse_optional_keyword("indexing_maps"):
            parser.parse_punctuation("=")
            attributes["indexing_maps"] = parser.parse_attribute()

    attributes = _payload(parser) if has_payload else {}
    options()
    attributes |= parser.parse_optional_attr_dict()
    options()
    if parser.parse_optional_keyword("dimension"):
        with parser.in_parens():
            attributes["dimension"] = parser.parse_attribute()
    ins, outs = _typed_operands(parser, "ins"), _typed_operands(parser, "outs")
    if key := parser.parse_optional_keyword_in(("dimensions", "permutation", "attrs")):
        parser.parse_punctuation("=")
        if key == "attrs":
            attributes |= parser.parse_optional_attr_dict()
        else:
            axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
            attributes[key] = DenseArrayBase.from_list(i64, axes)
    if "iterator_types" in attributes:
        regions = [parser.parse_region()]
    else:
        attributes |= parser.parse_optional_attr_dict()
        args = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_argument
        )
        regions = [] if args is None else [parser.parse_region(args)]
    types = [value.type for value in outs if isinstance(value.type, TensorType)]
    if parser.parse_optional_punctuation("->") and _result_types(parser) != types:
        parser.raise_error("expected results of the types of `outs`")
    operands = [*ins, *outs]
    return {
        "operands": operands,
        "result_types": types,
        "attributes": attributes,
        "regions": regions,
    }


def _scalar(parser: Parser, tests: bool = False) -> dict[str, Any]:
    """`%a, %b flags : type`, `%a : type to type`, and `%a to [%low, %high] : type`."""
    listed, operand = parser.parse_comma_separated_list, parser.parse_unresolved_operand
    names = listed(parser.Delimiter.NONE, operand)
    if parser.parse_optional_keyword("to"):
        names += listed(parser.Delimiter.SQUARE, operand)
    # These only allow a compiler more, or promise that something does not happen.
    while parser.parse_optional_keyword_in(("fastmath", "overflow", "exact", "nneg")):
        parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_identifier)
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    types = listed(parser.Delimiter.NONE, parser.parse_type)
    result = parser.parse_type() if parser.parse_optional_keyword("to") else types[0]
    types += types[-1:] * (len(names) - len(types))
    operands = parser.resolve_operands(names, types, parser.pos)
    return {"operands": operands, "result_types": [_booleans(result) if tests else result]}


def _booleans(like: Attribute) -> Attribute:
    return TensorType(i1, like.shape) if isinstance(like, TensorType) else i1


def _compare(parser: Parser) -> dict[str, Any]:
    predicate = parser.parse_optional_str_literal() or parser.parse_identifier()
    parser.parse_punctuation(",")
    return _scalar(parser, tests=True) | {"attributes": {"predicate": StringAttr(predicate)}}


def _select(parser: Parser) -> dict[str, Any]:
    listed, plain = parser.parse_comma_separated_list, parser.Delimiter.NONE
    names = listed(plain, parser.parse_unresolved_operand)
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    *condition, kind = listed(plain, parser.parse_type)
    operands = parser.resolve_operands(names, [*(condition or [i1]), kind, kind], parser.pos)
    return {"operands": operands, "result_types": [kind]}


def _constant(parser: Parser) -> dict[str, Any]:
    parser.parse_optional_attr_dict()
    value: Any = parser.parse_attribute()
    if not hasattr(value, "type"):
        parser.raise_error("expected a number or a dense tensor")
    return {"result_types": [value.type], "attributes": {"value": value}}


def _with_sizes(parser: Parser, delimiter: Parser.Delimiter) -> Sequence[SSAValue]:
    names = parser.parse_optional_comma_separated_list(delimiter, parser.parse_unresolved_operand)
    return [parser.resolve_operand(name, Index()) for name in names or ()]


def _affine(parser: Parser) -> dict[str, Any]:
    attributes = {"map": parser.parse_attribute()}
    dimensions = _with_sizes(parser, parser.Delimiter.PAREN)
    operands = [*dimensions, *_with_sizes(parser, parser.Delimiter.SQUARE)]
    parser.parse_optional_attr_dict()
    return {"operands": operands, "result_types": [Index()], "attributes": attributes}


def _generate(parser: Parser) -> dict[str, Any]:
    names = parser.parse_optional_undelimited_comma_separated_list(
        parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    )
    operands = [parser.resolve_operand(name, Index()) for name in names or ()]
    regions = [parser.parse_region()]
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    return {"operands": operands, "result_types": [parser.parse_type()], "regions": regions}


def _global(parser: Parser) -> dict[str, Any]:
    """`private @name(value) : type` in ml_program, and `private @name = value` in IREE's util."""
    while parser.parse_optional_keyword_in(("private", "public", "nested", "mutable")):
        pass
    attributes: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
    parser.parse_optional_attr_dict()
    if parser.parse_optional_punctuation("("):
        attributes["value"] = parser.parse_attribute()
        parser.parse_punctuation(")")
    if parser.parse_optional_punctuation(":"):
        parser.parse_type()
    if parser.parse_optional_punctuation("="):
        attributes["value"] = parser.parse_attribute()
    parser.parse_optional_attr_dict()
    return {"attributes": attributes}


def _load(parser: Parser) -> dict[str, Any]:
    parser.parse_optional_keyword("immutable")
    attributes = {"global": SymbolRefAttr(parser.parse_symbol_name())}
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    return {"result_types": [parser.parse_type()], "attributes": attributes}


GLOBALS = ("ml_program.global", "util.global")
LOADS = ("ml_program.global_load", "ml_program.global_load_const", "util.global.load")
_LINALG = "generic fill copy transpose broadcast softmax contract"
_SYNTAX: dict[str, Syntax] = {
    **dict.fromkeys((*named.FOLDING, *named.ELEMENTWISE), _structured),
    **{f"linalg.{name}": _structured for name in _LINALG.split()},
    **dict.fromkeys(("linalg.map", "linalg.reduce"), lambda parser: _structured(parser, True)),
    **{f"math.is{x}": lambda parser: _scalar(parser, True) for x in ("nan", "inf", "finite")},
    **dict.fromkeys(("arith.cmpi", "arith.cmpf"), _compare),
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _affine),
    **dict.fromkeys(GLOBALS, _global),
    **dict.fromkeys(LOADS, _load),
    "arith.select": _select,
    "arith.constant": _constant,
    "tensor.generate": _generate,
    "tensor.bitcast": _scalar,
}


class _Op(Operation):
    SYNTAX: ClassVar[Syntax]
    traits = traits_def()

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        return cls.create(**cls.SYNTAX(parser))


@cache
def op_class(name: str) -> type[Operation] | None:
    """Our class for an op, or None where xDSL's serves. Its scalar ops lack flags and types."""
    syntax = _SYNTAX.get(name, _scalar if name.startswith(("arith.", "math.")) else None)
    return syntax and type(name, (_Op,), {"name": name, "SYNTAX": staticmethod(syntax)})

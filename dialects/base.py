"""The base class of our ops: one custom syntax, one way to build, and their origins."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fusewright.core.origin import Origin
from fusewright.dialects import index_syntax as syntax
from fusewright.dialects import quick
from fusewright.dialects.attributes import Bare, OriginAttr, QuickMeta, TensorType

Kind = TypeVar("Kind")

_ORIGIN = "from"


def origin_of(op: Operation) -> Origin:
    attribute = op.attributes.get(_ORIGIN)
    return attribute.data if isinstance(attribute, OriginAttr) else ()


def label_of(op: Operation) -> str:
    """What an error calls an op: its last source node, or its own name if it has none."""
    return str(origin[-1]) if (origin := origin_of(op)) else op.name


def set_origin(op: Operation, origin: Origin) -> None:
    if origin:
        op.attributes[_ORIGIN] = OriginAttr.new(origin)


def require(condition: object, message: str) -> None:
    """For verifiers. The message gives what was expected and what was found."""
    if not condition:
        raise VerifyException(message)


def require_kind(found: object, kind: type[Kind], message: str) -> Kind:
    """`found`, which must be an instance of `kind`."""
    if not isinstance(found, kind):
        raise VerifyException(message)
    return found


def require_one_of(found: str, known: Collection[str]) -> None:
    require(found in known, f"expected one of {', '.join(known)}, found {found}")


@cache
def _property_classes(op_class: type[IRDLOperation]) -> dict[str, type[Bare[Any]]]:
    definitions = op_class.get_irdl_definition().properties
    return {
        name: base
        for name, definition in definitions.items()
        for base in definition.constr.get_bases() or ()
        if issubclass(base, Bare)
    }


def parent_of(op: Operation) -> Operation:
    """The op around one that cannot stand alone."""
    around = op.parent_op()
    assert around is not None, f"{op.name} is in no other op"
    return around


def outline(root: Operation) -> list[Operation]:
    """`root.walk()` without the scalar ops of stages, which are most of a module."""
    found = [root]
    if root.regions and not getattr(root, "SCALAR_BODY", False):
        for op in quick.ops_in(root):
            if op.regions:
                found += outline(op)
            else:
                found.append(op)
    return found


class _OpMeta(QuickMeta):
    def __setattr__(cls, name: str, value: object) -> None:
        """This is how `irdl_op_definition` gives an op its accessors."""
        super().__setattr__(name, quick.accessor(value))


class Op(IRDLOperation, metaclass=_OpMeta):
    """`name %operands property value ... {regions} : result types from [source nodes]`.

    The properties in `UNLABELLED` are written without their names.
    """

    UNLABELLED: ClassVar[tuple[str, ...]] = ()
    TENSOR_RESULTS: ClassVar[bool] = True
    # Whether its body is the arithmetic of one element, which `outline` leaves out.
    SCALAR_BODY: ClassVar[bool] = False

    # The same as xDSL's, which are written in Python.
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    @classmethod
    def make(
        cls,
        operands: Sequence[SSAValue] = (),
        results: Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
        **properties: Any,
    ) -> Self:
        """Build an op from the plain Python values of its properties. None leaves one out."""
        op = quick.create(cls, operands, results, {}, regions)
        if properties:
            op.set(**properties)
        return op

    def set(self, **properties: Any) -> None:
        """Change properties, given as `make` takes them."""
        classes = _property_classes(type(self))
        for name, value in properties.items():
            if value is None:
                self.properties.pop(name, None)
            elif isinstance(value, kind := classes[name]):
                self.properties[name] = value
            else:
                self.properties[name] = kind.new(tuple(value) if type(value) is list else value)

    def symbols_inside(self) -> Iterable[str]:
        """The index variables that this op defines for its own properties and regions."""
        return ()

    def symbols_after(self) -> Iterable[str]:
        """The symbols that this op defines for its results and the ops after it."""
        return ()

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        for name in dict.fromkeys((*self.UNLABELLED, *_property_classes(type(self)))):
            if isinstance(value := self.properties.get(name), Bare) and self.is_listed(name):
                label = "" if name in self.UNLABELLED else f" {name}"
                printer.print_string(f"{label} {value.spell()}")
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region, print_empty_block=False)
        for number, result in enumerate(self.result_types):
            printer.print_string(", " if number else " : ")
            if isinstance(result, TensorType):
                printer.print_string(result.spell())
            else:
                printer.print_attribute(result)
        if origin := origin_of(self):
            printer.print_string(f" {_ORIGIN} {OriginAttr(origin).spell()}")
        printer.print_op_attributes(
            self.attributes, reserved_attr_names=(_ORIGIN,), print_keyword=True
        )

    @classmethod
    def is_listed(cls, name: str) -> bool:
        """Whether a property is written after the operands, and not among them."""
        return True

    @classmethod
    def omits(cls, name: str, operands: Sequence[SSAValue]) -> bool:
        """Whether an op with these operands lacks one of the properties in `UNLABELLED`."""
        return False

    def print_operands(self, printer: Printer) -> None:
        for number, operand in enumerate(self.operands):
            printer.print_string(", " if number else " ")
            printer.print_ssa_value(operand)

    @classmethod
    def parse_operands(cls, parser: Parser, properties: dict[str, Any]) -> list[SSAValue]:
        if not cls.get_irdl_definition().operands:
            return []
        operands = parser.parse_optional_undelimited_comma_separated_list(
            lambda: syntax.parse_optional_value(parser), lambda: syntax.parse_value(parser)
        )
        return operands or []

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Any] = {}
        operands = cls.parse_operands(parser, properties)
        classes = {k: v for k, v in _property_classes(cls).items() if cls.is_listed(k)}
        for name in cls.UNLABELLED:
            if not cls.omits(name, operands):
                properties[name] = classes.pop(name).parse_bare(parser)
        while keyword := parser.parse_optional_keyword_in(classes):
            properties[keyword] = classes.pop(keyword).parse_bare(parser)
        regions = [parser.parse_region() for _ in cls.get_irdl_definition().regions]
        for region in regions:
            if not region.blocks:
                region.add_block(Block())
        results: list[Attribute] = []
        if parser.parse_optional_punctuation(":"):
            results = parser.parse_comma_separated_list(
                parser.Delimiter.NONE, lambda: cls._parse_type(parser)
            )
        op = cls.make(operands, results, regions, **properties)
        if parser.parse_optional_keyword(_ORIGIN):
            set_origin(op, OriginAttr.parse_bare(parser))
        if extra := parser.parse_optional_attr_dict_with_keyword((_ORIGIN,)):
            op.attributes.update(extra.data)
        return op

    @classmethod
    def _parse_type(cls, parser: Parser) -> Attribute:
        return (
            TensorType(TensorType.parse_bare(parser)) if cls.TENSOR_RESULTS else parser.parse_type()
        )

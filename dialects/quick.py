"""Quicker forms of the few things that passes ask of xDSL millions of times.

Each gives what xDSL's own would. This is the only file that touches the private fields of xDSL's
IR, and `test/core/test_quick.py` compares the two.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.irdl import IRDLOperation, OptionalDef, VarIRConstruct
from xdsl.irdl.operations import BeforeVariadicSingleAccessor, UniqueVariadicAccessor

AnyOp = TypeVar("AnyOp", bound=Operation)

_NO_VALUES: SSAValues[Any] = SSAValues()
_item: Any = tuple.__getitem__


class Result(OpResult[Any]):
    """xDSL compares values by identity too, but through methods that are written in Python."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


@cache
def _defaults(kind: type[Operation]) -> dict[str, Attribute] | None:
    """The properties that `__post_init__` fills in, or None if it does more than that."""
    if not issubclass(kind, IRDLOperation) or kind.__post_init__ is not IRDLOperation.__post_init__:
        return None
    definition = kind.get_irdl_definition()
    if any(field.default_value is not None for field in definition.attributes.values()):
        return None
    return {
        name: field.default_value
        for name, field in definition.properties.items()
        if field.default_value is not None and not isinstance(field, OptionalDef)
    }


def create(
    kind: type[AnyOp],
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: dict[str, Attribute],
    regions: Sequence[Region] = (),
) -> AnyOp:
    """`kind.create`. The op keeps the dictionary that it is given."""
    op = object.__new__(kind)
    op._operands = values = SSAValues(operands)
    uses = []
    for index, value in enumerate(values):
        value.add_use(use := Use(op, index))
        uses.append(use)
    op._operand_uses = tuple(uses)
    if len(result_types) == 1:
        op.results = SSAValues((Result(result_types[0], op, 0),))
    elif result_types:
        op.results = SSAValues([Result(each, op, n) for n, each in enumerate(result_types)])
    else:
        op.results = _NO_VALUES
    op.properties, op.attributes, op.location = properties, {}, UNKNOWN_LOC
    op.parent = op._next_op = op._prev_op = None
    op.regions = ()
    for region in regions:
        op.add_region(region)
    if (defaults := _defaults(kind)) is None:
        op.__post_init__()
    elif defaults:
        op.properties = defaults | properties
    return op


def new_region() -> Region:
    """`Region(Block())`."""
    block, region = object.__new__(Block), object.__new__(Region)
    block._args, block._first_op, block._last_op, block.parent = (), None, None, region
    region._first_block = region._last_block = block
    return region


def append(block: Block, op: Operation) -> None:
    """`block.add_op(op)`, for an op that has just been made."""
    op.parent, op._prev_op = block, block._last_op
    if block._last_op is None:
        block._first_op = op
    else:
        block._last_op._next_op = op
    block._last_op = op


def copy(op: AnyOp, values: dict[SSAValue, SSAValue]) -> AnyOp:
    """`op.clone(values)` without names, where each region is one block that has no arguments."""
    regions = [new_region() for _ in op.regions]
    for old, new in zip(op.regions, regions):
        block, inner = new.block, old.block._first_op
        while inner is not None:
            append(block, copy(inner, values))
            inner = inner._next_op
    operands = [values.get(value, value) for value in op._operands]
    types = [result._type for result in op.results]
    made = create(type(op), operands, types, op.properties.copy(), regions)
    made.attributes.update(op.attributes)
    values.update(zip(op.results, made.results))
    return made


def empty(op: Operation) -> None:
    """Erase the ops inside one whose results are unused, and leave no cycle among them."""
    for inner in ops_in(op):
        for value, use in zip(inner._operands, inner._operand_uses):
            value.remove_use(use)
        if inner.regions:
            empty(inner)
        vars(inner).clear()
    for region in op.regions:
        vars(region._first_block).clear()
    op.regions = ()


def ops_in(op: Operation) -> list[Operation]:
    """The ops that stand directly in an op's regions."""
    found = []
    for region in op.regions:
        block = region._first_block
        while block is not None:
            inner = block._first_op
            while inner is not None:
                found.append(inner)
                inner = inner._next_op
            block = block._next_block
    return found


def operands_of(op: Operation) -> tuple[SSAValue, ...]:
    """`op.operands` as they are now."""
    return op._operands


def snapshot(op: Operation) -> list[object]:
    """A list that stays equal while an op, and the ops directly inside it, stay as they are."""
    found: list[object] = []
    for each in (op, *ops_in(op)):
        found += each, each._operands, each.results, *each.properties, *each.properties.values()
    found += op.attributes.values()
    return found


def accessor(given: object) -> object:
    """What stands on an op's class for a named operand, result or region."""
    if isinstance(given, BeforeVariadicSingleAccessor):
        index = given.idx
        if given.construct is VarIRConstruct.OPERAND:
            return property(lambda op: _item(op._operands, index))
        if given.construct is VarIRConstruct.RESULT:
            return property(lambda op: _item(op.results, index))
        if given.construct is VarIRConstruct.REGION:
            return property(lambda op: op.regions[index])
    if isinstance(given, UniqueVariadicAccessor) and given.construct is VarIRConstruct.OPERAND:
        part = slice(given.idx, given.idx + 1 - given.num_defs or None)
        return property(lambda op: SSAValues(_item(op._operands, part)))
    return given

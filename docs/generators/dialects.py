"""The dialect reference, from the definitions of the ops, types and attributes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Dialect, TypeAttribute
from xdsl.irdl import OptionalDef, VariadicDef

from docs.generators.markdown import paragraphs, table
from fusewright.dialects import DIALECTS
from fusewright.dialects.attributes import TensorType
from fusewright.dialects.base import Op
from fusewright.dialects.calls import CallOp
from fusewright.dialects.graph.elementwise import ElementwiseOp
from fusewright.dialects.scalar import GuardedOp
from fusewright.terms.primitives import UNIFORM

_INTRODUCTION = """\
# Dialects

The reference of the IR. The [tutorial](../internals/tutorial.md) shows it on a model, and
[architecture](../architecture.md) says why it has this shape.

## Syntax

Every op is written in one way, and MLIR's generic form is read too:

```text
%results = dialect.op %operands property value {regions} : result types from [source nodes]
```

Below, `<kind>` stands for a property's value, of [that attribute](#types-and-attributes), and
`<name: kind>` for one that has no label. `( )?` is optional, and `...` is a list with commas.
Operands are tensors unless their name or a line below says otherwise. `from` is optional on every op.
Labelled properties may come in any order.

An **index** is an expression of integers and symbols, with `+`, `-`, `*`, `div(a, b)`, `mod(a, b)`,
`min` and `max`. Division rounds down, and every symbol is zero or more. Symbols are the open sizes
of the inputs, the axes of the ops around, and those that an earlier op defines. A **guard** is a
list of conditions, each `a <= b` or `a < b`. Where an op takes `(<index>)? (if <guard>)?`, i64
values may stand inside both, as its `indices` operands: `loop.load %table[%row * 8 + i]`.

A tensor's element type is `bool`, `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32` or `f64`. A *value* is
one of xDSL's signless scalars or vectors, and a *buffer* is a flat `memref<?xT>`.

## A module

```mlir
builtin.module attributes {fusewright.version = 2 : i64} {
  func.func @main(%x: !graph.tensor<f32[n, 4]>) -> !graph.tensor<f32[4, n]> {
    %y = graph.transpose %x [1, 0] : f32[4, n] from [0 Transpose "flip"]
    func.return %y : !graph.tensor<f32[4, n]>
  }
}
```

The model is the only function, or the one named `@main`. At the loop level its arguments are the
buffers of the inputs and then of the outputs.

| Attribute | On | Holds |
|---|---|---|
| `fusewright.version` | the module | The [format's version](../using/compatibility.md) |
| `fusewright.target` | the module | The CPU to compile for; without it, this one |
| `fusewright.weights` | the module | The file of the constants that ops name by `weight` |
| `inputs`, `outputs`, `optional_inputs` | the function | The user's names and types |
| `labels` | the function | The user's name for a symbol, where that is no identifier |
| `forms` | the function | The ports that together hold a [sequence, a map or another value](../using/dynamic-models.md#inputs-and-outputs-that-are-not-tensors) that is no plain tensor |
| `strings`, `vocabulary` | the function | The ports that hold [strings](../using/dynamic-models.md#strings), and the string constants |"""  # noqa: E501

_KINDS: dict[Any, str] = {TensorType: "tensor", MemRefType: "buffer"}


def _kind(definition: Any) -> str:
    """What an operand, a result or a property must be: the short name of its one class."""
    constraint = definition.constr
    while hasattr(constraint, "constr") or hasattr(constraint, "constraint"):  # Ranges wrap one.
        constraint = getattr(constraint, "constr", None) or constraint.constraint
    base = next(iter(constraint.get_bases() or ()), None)
    return _KINDS.get(base) or (base.name.rpartition(".")[2] if base else "value")


def _counted(text: str, definition: Any, joint: str = "") -> str:
    if isinstance(definition, OptionalDef):
        return f"({joint}{text})?"
    return f"{joint}{text}..." if isinstance(definition, VariadicDef) else joint + text


def _listed_operands(op: type[Op]) -> list[tuple[str, Any]]:
    """All but those that stand inside an index or a guard."""
    operands = op.get_irdl_definition().operands
    return list(operands[: op.FIXED] if issubclass(op, GuardedOp) else operands)


def _operand_syntax(op: type[Op]) -> str:
    operands = enumerate(_listed_operands(op))
    text = "".join(_counted(f"%{name}", found, ", " * (n > 0)) for n, (name, found) in operands)
    return f"{text} (<index>)? (if <guard>)?".strip() if issubclass(op, GuardedOp) else text


def _property_syntax(op: type[Op], name: str, definition: Any) -> str:
    kind = _kind(definition)
    if name not in op.UNLABELLED:
        return _counted(f"{name} <{kind}>", definition)
    return _counted(f"<{name}>" if name == kind else f"<{name}: {kind}>", definition)


def _syntax(op: type[Op]) -> str:
    definition = op.get_irdl_definition()
    operands = _operand_syntax(op)
    words = [op.name, f"@callee({operands})" if issubclass(op, CallOp) else operands]
    names = filter(op.is_listed, dict.fromkeys([*op.UNLABELLED, *definition.properties]))
    words += [_property_syntax(op, name, definition.properties[name]) for name in names]
    words += [f"{{{name}}}" for name, _ in definition.regions]
    if results := definition.results:
        names = ", ".join(_counted(f"%{name}", found) for name, found in results)
        kinds = ", ".join(_counted(_kind(found), found) for _, found in results)
        words = [names, "=", *words, ":", kinds]
    return " ".join(filter(None, words))


def _other_operands(op: type[Op]) -> str:
    """The operands whose kind is neither a tensor nor their name."""
    names = defaultdict(list)
    for name, found in _listed_operands(op):
        if (kind := _kind(found)) not in ("tensor", name, name.removesuffix("s")):
            names[kind].append(f"`{name}`")
    return " ".join(f"{kind.capitalize()}s: {', '.join(of)}." for kind, of in names.items())


def _section(op: type[Op]) -> list[str]:
    syntax = f"```text\n{_syntax(op)}\n```"
    return [f"### {op.name}", *paragraphs(op), syntax, _other_operands(op)]


def _elementwise(ops: list[type[ElementwiseOp]]) -> list[str]:
    rows = (
        (f"`{op.name}`", str(op.ARITY), op.TAKES, "yes" * op.COMMUTES, " ".join(paragraphs(op)))
        for op in ops
    )
    return [
        "### Elementwise ops",
        *paragraphs(ElementwiseOp),
        "```text\n%result = graph.add %a, %b : tensor\n```",
        table(("Op", "Operands", "Of", "Commutes", "Gives"), rows),
    ]


def _dialect(dialect: Dialect) -> Iterator[str]:
    ops = sorted((op for op in dialect.operations if issubclass(op, Op)), key=lambda op: op.name)
    yield f"## The {dialect.name} dialect"
    yield paragraphs(import_module(f"fusewright.dialects.{dialect.name}"))[0]
    for op in ops:
        if not issubclass(op, ElementwiseOp):
            yield from filter(None, _section(op))
    if elementwise := [op for op in ops if issubclass(op, ElementwiseOp)]:
        yield from _elementwise(elementwise)


def own_dialects() -> list[Dialect]:
    """The registered dialects that are ours, and not xDSL's."""
    loaded = (load() for load in DIALECTS.values())
    return [dialect for dialect in loaded if any(issubclass(op, Op) for op in dialect.operations)]


def page() -> str:
    dialects = own_dialects()
    attributes = (
        (f"`{'!' if issubclass(kind, TypeAttribute) else '#'}{kind.name}`", paragraphs(kind)[0])
        for dialect in dialects
        for kind in dialect.attributes
    )
    upstream = sorted(name for name in UNIFORM if name.startswith(("arith.", "math.")))
    parts = [
        _INTRODUCTION,
        "## Types and attributes",
        "Inside an op they are written bare. Elsewhere they have a name, as in `#graph.index<n>`.",
        table(("Name", "Is"), attributes),
        *(text for dialect in dialects for text in _dialect(dialect)),
        "## Ops of xDSL's dialects",
        "Bodies also hold `arith.constant` and these, with the meaning that they have in MLIR:",
        ", ".join(f"`{name}`" for name in upstream) + ".",
    ]
    return "\n\n".join(parts) + "\n"

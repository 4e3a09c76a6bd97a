"""The dialect reference, from the definitions of the ops, types and attributes."""

from __future__ import annotations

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

Below, `<name>` stands for the value of that property, `( )?` is optional, and `...` is a list with
commas. `from` is optional on every op. Labelled properties may come in any order.

An **index** is an expression of integers and symbols, with `+`, `-`, `*`, `div(a, b)`, `mod(a, b)`,
`min` and `max`. Division rounds down, and every symbol is zero or more. Symbols are the open sizes
of the inputs, the axes of the ops around, and those that an earlier op defines. A **guard** is a
list of conditions, each `a <= b` or `a < b`. In an op that has `indices` operands, those are the i64
values that stand inside its index and guard, as in `loop.load %table[%row * 8 + i]`.

A tensor's element type is `bool`, `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32` or `f64`. A *value* is
one of xDSL's signless scalars or vectors, and a *buffer* is a flat `memref<?xT>`.

## A module

```mlir
builtin.module attributes {fusewright.version = 1 : i64} {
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
| `strings`, `vocabulary` | the function | The ports that hold [strings](../using/dynamic-models.md#strings), and the string constants |"""  # noqa: E501

_KINDS = {TensorType: "tensor", MemRefType: "buffer"}


def _base(definition: Any) -> Any:
    """The one class that an operand, a result or a property must have, or None."""
    constraint = definition.constr
    while hasattr(constraint, "constr") or hasattr(constraint, "constraint"):  # Ranges wrap one.
        constraint = getattr(constraint, "constr", None) or constraint.constraint
    return next(iter(constraint.get_bases() or ()), None)


def _counted(text: str, definition: Any, joint: str = "") -> str:
    if isinstance(definition, OptionalDef):
        return f"({joint}{text})?"
    return f"{joint}{text}..." if isinstance(definition, VariadicDef) else joint + text


def _operand_syntax(op: type[Op]) -> str:
    operands = op.get_irdl_definition().operands
    if issubclass(op, GuardedOp):
        fixed = ", ".join(f"%{name}" for name, _ in operands[: op.FIXED])
        return f"{fixed} (<index>)? (if <guard>)?".strip()
    return "".join(_counted(f"%{name}", d, ", " * (n > 0)) for n, (name, d) in enumerate(operands))


def _syntax(op: type[Op]) -> str:
    definition = op.get_irdl_definition()
    properties = [
        _counted(f"<{name}>" if name in op.UNLABELLED else f"{name} <{name}>", found)
        for name, found in definition.properties.items()
        if op.is_listed(name)
    ]
    words = [op.name, _operand_syntax(op), *properties]
    words += [f"{{{name}}}" for name, _ in definition.regions]
    for name, result in definition.results:
        words = [_counted(f"%{name}", result), "=", *words, ":", _counted("type", result)]
    return " ".join(filter(None, words))


def _fields(op: type[Op]) -> Iterator[str]:
    definition = op.get_irdl_definition()
    for title, fields in (
        ("Operands", definition.operands),
        ("Properties", definition.properties.items()),
        ("Results", definition.results),
    ):
        listed = []
        for name, found in fields:
            base = _base(found)
            kind = _KINDS.get(base) or (base.name.partition(".")[2] if base else "value")
            listed.append(f"`{name}` ({_counted(kind, found).replace('(', '').replace(')', '')})")
        if listed:
            yield f"- {title}: {', '.join(listed)}"


def _section(op: type[Op]) -> list[str]:
    syntax = f"```text\n{_syntax(op)}\n```"
    return [f"### {op.name}", *paragraphs(op), syntax, "\n".join(_fields(op))]


def _elementwise(ops: list[type[ElementwiseOp]]) -> list[str]:
    rows = (
        (f"`{op.name}`", str(op.ARITY), op.TAKES, "yes" * op.COMMUTES, " ".join(paragraphs(op)))
        for op in ops
    )
    return [
        "### Elementwise ops",
        *paragraphs(ElementwiseOp),
        "```text\n%result = graph.add %a, %b : type\n```",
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

"""All that a plug-in imports. docs/extending/plugins.md is the guide.

A plug-in is a module with a `Plugin` in it. Adding to one changes nothing until a compile is
given it, and then changes that compile alone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, overload

from xdsl.ir import Dialect, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import op_type_rewrite_pattern

from fusewright.core.errors import OptionError
from fusewright.core.extensions import Insertion, PluginBase
from fusewright.core.symbolic import maximum, minimum
from fusewright.dialects import DIALECTS, program
from fusewright.dialects.attributes import (
    FloatAttr,
    IndexAttr,
    IndicesAttr,
    TensorType,
    TextAttr,
    tensor_type,
)
from fusewright.dialects.base import Op, require
from fusewright.dialects.graph import elementwise
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.indexed import IndexedOp
from fusewright.dialects.graph.sequential import MultipleResultsOp, SequentialOp
from fusewright.extending.authoring import apply, checked, element_of, native, reduce
from fusewright.extending.loops import Loops, writing
from fusewright.extending.loops import nearest_origin as origin_of
from fusewright.terms.term import Term, position, select
from fusewright.transforms.fusion.policy import FusionPolicy
from fusewright.transforms.passes import Choice, FunctionPass, Pattern, PatternPass, Refusal
from fusewright.transforms.rules import Constant, Rule, RulePass, match, rule

if TYPE_CHECKING:
    from fusewright.frontends.onnx.node import Converter, OnnxNode
    from fusewright.lowering.tile_to_loop.writer import LoopWriter

__all__ = [
    "Choice",
    "Constant",
    "FloatAttr",
    "FunctionPass",
    "FusionPolicy",
    "IndexAttr",
    "IndexedOp",
    "IndicesAttr",
    "Loops",
    "MultipleResultsOp",
    "Op",
    "Pattern",
    "PatternPass",
    "Plugin",
    "Refusal",
    "RulePass",
    "SequentialOp",
    "Tensor",
    "TensorType",
    "Term",
    "TextAttr",
    "apply",
    "element_of",
    "match",
    "maximum",
    "minimum",
    "native",
    "op_type_rewrite_pattern",
    "operand_def",
    "origin_of",
    "position",
    "prop_def",
    "reduce",
    "require",
    "rule",
    "select",
    "tensor_type",
]

_Op = TypeVar("_Op", bound=IRDLOperation)
_Pass = TypeVar("_Pass", bound=ModulePass)
_Policy = TypeVar("_Policy", bound=FusionPolicy)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _pass_name(name: object, owner: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise OptionError(f'{owner} needs a name such as "my-pass", not {name!r}')
    return name


def _check_rules(step: type[RulePass]) -> None:
    rules = getattr(step, "rules", None)
    if not isinstance(rules, Sequence) or not all(isinstance(one, Rule) for one in rules):
        raise OptionError(
            f"the pass {step.name} needs `rules = (a,)`: a tuple of functions, each under @rule"
        )


class Plugin(PluginBase):
    """What one plug-in adds. The methods that take a class or a function are decorators."""

    def __init__(self) -> None:
        super().__init__()
        self._ops: dict[str, list[type[Operation]]] = {}

    def add_dialect(self, dialect: Dialect) -> None:
        """Add an xDSL dialect as it is, with its attributes and types."""
        if dialect.name in DIALECTS:
            raise OptionError(f"the dialect {dialect.name!r} is built in; choose another name")
        self._extensions.add("dialects", dialect.name, dialect)

    def add_op(self, op: type[_Op]) -> type[_Op]:
        """Define an op. Its name starts with that of its dialect, which this makes."""
        dialect, dot, _ = getattr(op, "name", "").partition(".")
        if not dot:
            raise OptionError(f'{op.__name__} needs a name such as "my_dialect.my_op"')
        if dialect not in self._ops:
            self.add_dialect(Dialect(dialect, self._ops.setdefault(dialect, [])))
        if any(other.name == op.name for other in self._ops[dialect]):
            raise OptionError(f"the plug-in has the op {op.name!r} twice; rename one")
        if "get_irdl_definition" not in vars(op):
            op = irdl_op_definition(op)
        # An elementwise op's type follows from its element, so the two cannot disagree.
        if issubclass(op, IndexedOp) and not issubclass(op, elementwise.ElementwiseOp):
            op.element = checked(op.element)  # type: ignore[assignment,method-assign]
        self._ops[dialect].append(op)
        return op

    def elementwise(self, name: str) -> Callable[[Callable[..., Term]], type[IndexedOp]]:
        """Define an op on floats by a function of one element of each operand."""
        return lambda function: self.add_op(elementwise.define(name, function))

    def converts(self, op_type: str, *, domain: str) -> Callable[[Converter], Converter]:
        """Import an op. ONNX's standard domain is "", and PyTorch's ops have "torch".

        For an op that we know, this replaces our own way.
        """

        def add(converter: Converter) -> Converter:
            def convert(node: OnnxNode) -> Any:
                made = converter(node)
                if not isinstance(made, Tensor | list | tuple):
                    raise OptionError(f"the import of {op_type} must give tensors, not {made!r}")
                return made

            key = ("" if domain == "ai.onnx" else domain, op_type)
            self._extensions.add("converters", key, convert)
            return converter

        return add

    def lowers(self, op: type[Operation]) -> Callable[[_Function], _Function]:
        """Write the loops of an op, given the op and `Loops`.

        It is a sequential op, a stage of the tile level, or an op on the loop level's buffers.
        """
        if issubclass(op, IndexedOp):
            raise OptionError(f"only a SequentialOp takes a lowering, and {op.name} is none")

        def add(function: _Function) -> _Function:
            def lower(op: Operation, writer: LoopWriter, *place: Callable[[Term], Term]) -> None:
                with writing(op, writer, program.target_of(op), *place) as loops:
                    function(op, loops)

            self._extensions.add("lowerings", op.name, lower)
            return function

        return add

    def searches(self, function: _Function) -> _Function:
        """Be the search of `tune`, given each option's values and a function that times them."""
        self._extensions.add("searches", "tune", function)
        return function

    def add_policy(self, policy: type[_Policy]) -> type[_Policy]:
        """Give a policy a say in every run of `fuse`, unless it is disabled by its name."""
        name = _pass_name(getattr(policy, "name", None), policy.__name__)
        self._extensions.add("policies", name, policy)
        return policy

    @overload
    def add_pass(self, step: type[_Pass], /) -> type[_Pass]: ...

    @overload
    def add_pass(
        self, /, *, before: str | None = None, after: str | None = None
    ) -> Callable[[type[_Pass]], type[_Pass]]: ...

    def add_pass(
        self, step: Any = None, /, *, before: str | None = None, after: str | None = None
    ) -> Any:
        """Add a pass, whose annotated fields are its options. With a place, compiles run it."""

        def add(step: type[_Pass]) -> type[_Pass]:
            name = _pass_name(getattr(step, "name", None), step.__name__)
            if issubclass(step, RulePass):
                _check_rules(step)
            if "__dataclass_fields__" not in vars(step):
                step = dataclass(frozen=True)(step)
            if issubclass(step, FunctionPass) and "report_name" not in vars(step):
                step.report_name = name
            self._extensions.add("passes", name, step)
            self._insert(name, before, after)
            return step

        return add if step is None else add(step)

    def add_pipeline(
        self, name: str, passes: str, *, before: str | None = None, after: str | None = None
    ) -> None:
        """Name some pipeline text. With a place, compiles run it."""
        self._extensions.add("pipelines", _pass_name(name, "a pipeline"), passes)
        self._insert(name, before, after)

    def _insert(self, name: str, before: str | None, after: str | None) -> None:
        if before is not None:
            self._extensions.insertions.append(Insertion("before", before, name))
        if after is not None:
            self._extensions.insertions.append(Insertion("after", after, name))

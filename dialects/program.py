"""A module as a program: its header, its functions' signatures, its text and its checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from io import StringIO
from pathlib import Path
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, ModuleOp, UnitAttr, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Dialect, Operation, SSAValue
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fusewright.core import extensions, files
from fusewright.core import symbolic as sym
from fusewright.core import target as targets
from fusewright.core import weights as weight_files
from fusewright.core.errors import ModelError
from fusewright.core.signature import Port, Signature
from fusewright.core.target import Target
from fusewright.core.weights import Weights
from fusewright.dialects import DIALECTS, quick, scopes
from fusewright.dialects.attributes import (
    Bare,
    FormsAttr,
    PortsAttr,
    StatesAttr,
    TargetAttr,
    TextAttr,
    TextsAttr,
    WeightsAttr,
    WordsAttr,
    tensor_type,
)
from fusewright.dialects.base import outline

Item = TypeVar("Item")

# Version 2 adds to version 1: the tile dialect, calls, lists as operands of graph ops, packed
# weights, and states.
FORMAT_VERSION = 2
_VERSION, _TARGET, _WEIGHTS = (f"fusewright.{key}" for key in ("version", "target", "weights"))
_SIZES = "sizes"
# Bytes of new weights after which it pays to walk the module for the old ones.
_HELD_TWICE = 1 << 24
# The class of each attribute that a module may have.
HEADER: dict[str, type[Attribute]] = {
    _VERSION: IntegerAttr,
    _TARGET: TargetAttr,
    _WEIGHTS: WeightsAttr,
}


def dialects() -> dict[str, Callable[[], Dialect]]:
    """The loaders of our dialects and of those that plug-ins add, by name."""
    added = extensions.current().dialects
    return DIALECTS | {name: partial(added.__getitem__, name) for name in added}


def new_context() -> Context:
    context = Context()
    for name, factory in dialects().items():
        context.register_dialect(name, factory)
    return context


def new_module(function: FuncOp) -> ModuleOp:
    return ModuleOp([function], {_VERSION: IntegerAttr(FORMAT_VERSION, i64)})


def module_of(op: Operation | Block) -> ModuleOp:
    module = op.get_toplevel_object()
    assert isinstance(module, ModuleOp), "the op is not inside a module"
    return module


def target_of(op: Operation) -> Target:
    """The target in the module's header, or else this machine."""
    attribute = module_of(op).attributes.get(_TARGET)
    return attribute.data if isinstance(attribute, TargetAttr) else targets.resolve("native")


def has_target(module: ModuleOp) -> bool:
    return _TARGET in module.attributes


def set_target(module: ModuleOp, target: Target) -> None:
    module.attributes[_TARGET] = TargetAttr(target)


def weights_of(op: Operation) -> Weights:
    attribute = module_of(op).attributes.setdefault(_WEIGHTS, WeightsAttr(Weights()))
    assert isinstance(attribute, WeightsAttr)
    return attribute.data


def weight_names(module: ModuleOp) -> list[str]:
    """The weights that ops refer to, in order of first use."""
    parts = (op.body.ops if is_kernel(op) else outline(op) for op in functions(module))
    names = (op.properties.get("weight") for part in parts for op in part)
    return list(dict.fromkeys(name.data for name in names if isinstance(name, TextAttr)))


def free_unused_weights(module: ModuleOp) -> None:
    if _WEIGHTS in module.attributes:
        weights_of(module).keep_only(weight_names(module))


def free_replaced_weights(anchor: Operation | Block) -> None:
    """Free the unused weights if many were added, so that a pass never holds all weights twice."""
    module = module_of(anchor)
    if _WEIGHTS in module.attributes and weights_of(module).added > _HELD_TWICE:
        free_unused_weights(module)


def is_kernel(function: FuncOp) -> bool:
    """Whether it is a kernel function, as `calls.py` describes those."""
    return isinstance(function.attributes.get(_SIZES), WordsAttr) and bool(function.body.blocks)


def set_sizes(function: FuncOp, names: Iterable[str]) -> None:
    """Make it a kernel function, which has these symbols from its callers."""
    function.attributes[_SIZES] = WordsAttr(tuple(names))


def given_symbols(function: FuncOp) -> tuple[str, ...]:
    """The symbols that have their values when a function starts."""
    sizes = function.attributes.get(_SIZES)
    return sizes.data if isinstance(sizes, WordsAttr) else signature_of(function).given


def functions(module: ModuleOp) -> list[FuncOp]:
    """The functions that have bodies. Kernel functions come first, before their callers."""
    # A large module has thousands of remarks, and `isinstance` is slow on xDSL's classes.
    found = [op for op in quick.ops_in(module) if type(op) is FuncOp and op.body.blocks]
    return sorted(found, key=is_kernel, reverse=True)


def entries(module: ModuleOp) -> list[FuncOp]:
    """The functions that are no kernel functions."""
    return [function for function in functions(module) if not is_kernel(function)]


def main_function(module: ModuleOp) -> FuncOp:
    found = entries(module)
    named = [function for function in found if function.sym_name.data == "main"]
    if not named and len(found) != 1:
        raise ModelError(f"expected one function or one named @main, found {len(found)}")
    return (named or found)[0]


def model_functions(module: ModuleOp) -> list[FuncOp]:
    """What a backend needs: the kernel functions, then the main function."""
    return [*filter(is_kernel, functions(module)), main_function(module)]


def returned(function: FuncOp) -> tuple[SSAValue, ...]:
    terminator = function.body.block.last_op
    assert isinstance(terminator, ReturnOp)
    return tuple(terminator.operands)


def signature_of(function: FuncOp) -> Signature:
    """The ports in the function's attributes or, without those, made from its types."""

    def ports(key: str, values: tuple[SSAValue, ...]) -> tuple[Port, ...]:
        if isinstance(attribute := function.attributes.get(f"{key}s"), PortsAttr):
            return attribute.data
        return tuple(
            Port(value.name_hint or f"{key}{number}", *tensor_type(value).data)
            for number, value in enumerate(values)
        )

    def listed(key: str, kind: type[Bare[tuple[Item, ...]]]) -> tuple[Item, ...]:
        attribute = function.attributes.get(key)
        return attribute.data if isinstance(attribute, kind) else ()

    labels = function.attributes.get("labels")
    texts = labels.data.items() if isinstance(labels, DictionaryAttr) else ()
    return Signature(
        ports("input", function.body.block.args),
        ports("output", returned(function)),
        listed("optional_inputs", PortsAttr),
        {name: text.data for name, text in texts if isinstance(text, TextAttr)},
        listed("strings", TextsAttr),
        listed("vocabulary", TextsAttr),
        listed("states", StatesAttr),
        draws="draws" in function.attributes,
        forms=listed("forms", FormsAttr),
    )


def set_signature(function: FuncOp, signature: Signature) -> None:
    function.attributes["inputs"] = PortsAttr(signature.inputs)
    function.attributes["outputs"] = PortsAttr(signature.outputs)
    if signature.optional:
        function.attributes["optional_inputs"] = PortsAttr(signature.optional)
    if signature.labels:
        texts = {name: TextAttr(text) for name, text in signature.labels.items()}
        function.attributes["labels"] = DictionaryAttr(texts)
    if signature.states:
        function.attributes["states"] = StatesAttr(signature.states)
    if signature.forms:
        function.attributes["forms"] = FormsAttr(signature.forms)
    if signature.draws:
        function.attributes["draws"] = UnitAttr()
    if signature.strings:
        function.attributes["strings"] = TextsAttr(signature.strings)
        function.attributes["vocabulary"] = TextsAttr(signature.vocabulary)


class _TextPrinter(Printer):
    """It shows no diagnostics, so it need not count the columns of what it writes."""

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self.stream.write(text)


def to_text(op: Operation) -> str:
    stream = StringIO()
    _TextPrinter(stream).print_op(op)
    return stream.getvalue() + "\n"


def adopt(module: ModuleOp, folder: Path) -> None:
    """Ready a module that was parsed from text in `folder`, beside its weights."""
    version = module.attributes.get(_VERSION)
    if isinstance(version, IntegerAttr) and version.value.data > FORMAT_VERSION:
        raise ModelError(
            f"the IR has format version {version.value.data}, and this fusewright reads up to "
            f"{FORMAT_VERSION}; upgrade fusewright"
        )
    if version is not None:
        # Older text is valid as it is, and passes may now add what it could not hold.
        module.attributes[_VERSION] = IntegerAttr(FORMAT_VERSION, i64)
    if _WEIGHTS in module.attributes:
        weights_of(module).folder = folder


def _weights_file(module: ModuleOp, path: Path, shown_as: str) -> dict[Path, files.Content]:
    """What to write of the weights in use, which the module's header now calls `shown_as`."""
    if not (names := weight_names(module)):
        module.attributes.pop(_WEIGHTS, None)
        return {}
    weights = weights_of(module)
    arrays = {name: weights[name] for name in names}
    weights.file = shown_as
    return {path: lambda file: weight_files.write(file, arrays)}


def save_weights(module: ModuleOp, path: Path, shown_as: str) -> None:
    """Write the weights in use to `path`, and name them `shown_as` in the module's header."""
    files.replace_together(_weights_file(module, path, shown_as))


def weights_path(text: Path) -> Path:
    return text.parent / f"{text.name.removesuffix('.mlir')}.weights"


def save(module: ModuleOp, path: Path) -> None:
    """Write IR text, and its weights beside it."""
    weights = _weights_file(module, weights_path(path), weights_path(path).name)
    files.replace_together({path: f"{to_text(module)}\n".encode(), **weights})


def verify(module: ModuleOp) -> None:
    """xDSL's checks, and two that it lacks: values and symbols are defined before use."""
    module.verify()
    for function in functions(module):
        types = [arg.type for arg in function.args if isinstance(arg.type, Bare)]
        given = set(sym.symbols(*(size for kind in types for size in kind.indices())))
        if is_kernel(function):
            given.clear()
        if is_kernel(function) or "inputs" in function.attributes:
            given.update(given_symbols(function))
        for op, problem in scopes.errors(function.body.block, set(), given):
            op.emit_error(problem, VerifyException(problem))

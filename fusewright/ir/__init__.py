"""The IR from Python: read, build, rewrite and print a module. docs/extending/ir.md is the guide.

A module is xDSL's, with its weights. `fusion`, `tile` and `loop` have the ops of those levels.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint

from fusewright import compiler
from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.debug import Debug
from fusewright.core.errors import OptionError
from fusewright.core.signature import Port, Signature
from fusewright.dialects import copies, locations, program
from fusewright.dialects.attributes import TensorType, tensor_type
from fusewright.dialects.graph.builder import Builder, Tensor
from fusewright.extending import loading
from fusewright.extending.authoring import numbering
from fusewright.extending.loading import PluginSource
from fusewright.frontends import ir_text, reading
from fusewright.frontends.inputs import Input, InputReader, Shapes
from fusewright.ir import fusion, loop, tile
from fusewright.ir.notebooks import shown
from fusewright.pass_manager import levels, planning
from fusewright.pass_manager.runner import Runner

__all__ = ["apply", "build", "fusion", "loop", "parse", "read", "save", "text", "tile"]

Plugins = PluginSource | Sequence[PluginSource]

_MODULE = "a module from ir.read, ir.parse or ir.build"


def _require(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise OptionError(f"{name} must be {wanted}, not {type(value).__name__}")


def read(
    model: reading.ModelSource, *, shapes: Shapes | None = None, plugins: Plugins = ()
) -> ModuleOp:
    """Read a model in any format that `compile` takes, and run no pass on it."""
    options = compiler.options_of(shapes=shapes, plugins=plugins)
    with loading.activated(options.plugins):
        return shown(reading.read(model, options.shapes))


def parse(text: str, *, weights: ModuleOp | None = None, plugins: Plugins = ()) -> ModuleOp:
    """Parse IR text of any level. It gets the weights of the module `weights`, if that is given."""
    _require("text", text, str, "a string")
    _require("weights", weights, ModuleOp | None, _MODULE)
    with loading.activated(loading.located(plugins)):
        module = ir_text.parse(text.encode(errors="replace"), Path("the text"), {})
    if weights is not None:
        copies.share_weights(weights, module)
    return shown(module)


def _declared_inputs(inputs: Mapping[str, Any]) -> Signature:
    """Check the inputs of `build` and name their sizes, as the readers of models do."""
    declared, shapes = [], {}
    for name, pair in inputs.items():
        try:
            kind, shape = pair
            dtype = np.dtype(kind)
            shapes[name] = shape if isinstance(shape, str) else [sym.as_name(n) or n for n in shape]
        except (TypeError, ValueError) as error:
            raise OptionError(
                f'the input {name!r} must be like ("float32", ["batch", 3]), not {pair!r}'
            ) from error
        if dtype not in dtypes.NAME:
            raise OptionError(f"the input {name!r} has the type {dtype}, which no tensor can have")
        declared.append(Input(name, dtype, ()))
    ports = (reader := InputReader(shapes)).ports(declared)
    return Signature(tuple(ports), (), labels=reader.labels)


def build(
    function: Callable[..., Tensor | Sequence[Tensor]],
    /,
    **inputs: tuple[DTypeLike, Sequence[int | str]],
) -> ModuleOp:
    """Call a function of tensors, and give the module that it makes.

    Each input has a type and a shape, and the function gets it as the argument of that name.
    """
    signature = _declared_inputs(inputs)
    try:
        inspect.signature(function).bind(**inputs)
    except (TypeError, ValueError) as error:
        raise OptionError(f"build needs a function of the inputs {[*inputs]}: {error}") from error
    block = Block(arg_types=[TensorType.of(x.dtype, x.shape) for x in signature.inputs])
    module = program.new_module(main := FuncOp("main", ((), ()), Region(block)))
    b = Builder(InsertPoint.at_end(block))
    with numbering():
        made = function(**{name: b.tensor(value) for name, value in zip(inputs, block.args)})
    results = list(made) if isinstance(made, Sequence) else [made]
    if not all(isinstance(result, Tensor) for result in results):
        raise OptionError(f"the function must give tensors, not {made!r}")
    block.add_op(ReturnOp(*(result.value for result in results)))
    main.update_function_type()
    outputs = (Port(f"output{n}", *tensor_type(x.value).data) for n, x in enumerate(results))
    program.set_signature(main, replace(signature, outputs=tuple(outputs)))
    locations.verify(module)
    return shown(module)


def apply(module: ModuleOp, passes: str, *, plugins: Plugins = (), **options: Any) -> None:
    """Run pipeline text on a module, in place. It takes `disable`, `precision` and `target`."""
    _require("module", module, ModuleOp, _MODULE)
    _require("passes", passes, str, 'text, such as "a,b"')
    if unknown := options.keys() - {"disable", "precision", "target"}:
        raise OptionError(f"there is no option {min(unknown)!r} for passes")
    settings = compiler.options_of(plugins=plugins, **options)
    if "target" in options:
        passes = f'set-target{{target="{settings.target}"}},{passes}'
    with loading.activated(settings.plugins), Runner(Debug()) as runner:
        steps = planning.parse(planning.expand(passes, settings, levels.level_of(module)))
        locations.verify(module)
        runner.run(module, steps, program.new_context())


def text(op: Operation) -> str:
    """Print a module, or any op, as IR text."""
    _require("op", op, Operation, "a module or an op")
    return program.to_text(op)


def save(module: ModuleOp, path: str | os.PathLike[str]) -> None:
    """Write IR text, with its weights in a file beside it."""
    _require("module", module, ModuleOp, _MODULE)
    _require("path", path, str | os.PathLike, "a path")
    program.save(copies.copy_of(module), Path(path))

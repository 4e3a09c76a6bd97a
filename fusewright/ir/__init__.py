"""The IR from Python: read, build, rewrite and print a module. docs/extending/ir.md is the guide.

A module is xDSL's, with its weights. `fusion`, `tile` and `loop` have the ops of those levels.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint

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
from fusewright.frontends.inputs import Shapes
from fusewright.ir import fusion, loop, tile
from fusewright.ir.notebooks import shown
from fusewright.options import Options
from fusewright.pass_manager import levels, planning
from fusewright.pass_manager.runner import Runner

__all__ = ["apply", "build", "fusion", "loop", "parse", "read", "save", "text", "tile"]

Plugins = PluginSource | Sequence[PluginSource]


def read(
    model: reading.ModelSource, *, shapes: Shapes | None = None, plugins: Plugins = ()
) -> ModuleOp:
    """A model in any format that `compile` takes, before any pass."""
    with loading.activated(loading.located(plugins)):
        return shown(reading.read(model, shapes or {}))


def parse(text: str, *, weights: ModuleOp | None = None, plugins: Plugins = ()) -> ModuleOp:
    """IR text of any level. It gets the weights of the module `weights`, if that is given."""
    with loading.activated(loading.located(plugins)):
        module = ir_text.parse(text.encode(), Path("the text"), {})
    if weights is not None:
        copies.share_weights(weights, module)
    return shown(module)


def build(
    function: Callable[..., Tensor | Sequence[Tensor]],
    /,
    **inputs: tuple[DTypeLike, Sequence[int | str]],
) -> ModuleOp:
    """The module that a function of tensors makes. Each input has a type and a shape."""
    ports = [
        Port(name, np.dtype(kind), tuple(sym.symbol(n) if isinstance(n, str) else n for n in shape))
        for name, (kind, shape) in inputs.items()
    ]
    block = Block(arg_types=[TensorType.of(*port[1:]) for port in ports])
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
    program.set_signature(main, Signature(tuple(ports), tuple(outputs)))
    locations.verify(module)
    return shown(module)


def apply(module: ModuleOp, passes: str, *, plugins: Plugins = (), **options: Any) -> None:
    """Run pipeline text on a module, in place. It takes `disable`, `precision` and `target`."""
    if unknown := options.keys() - {"disable", "precision", "target"}:
        raise OptionError(f"there is no option {min(unknown)!r} for passes")
    settings = Options(**options)
    if "target" in options:
        passes = f'set-target{{target="{settings.target}"}},{passes}'
    with loading.activated(loading.located(plugins)), Runner(Debug()) as runner:
        steps = planning.parse(planning.expand(passes, settings, levels.level_of(module)))
        locations.verify(module)
        runner.run(module, steps, program.new_context())


def text(op: Operation) -> str:
    """A module, or any op, as IR text."""
    return program.to_text(op)


def save(module: ModuleOp, path: str | os.PathLike[str]) -> None:
    """Write IR text, with its weights in a file beside it."""
    program.save(copies.copy_of(module), Path(path))

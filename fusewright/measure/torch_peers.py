"""PyTorch on an exported program: eager as the reference, and Inductor as the rival."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree

from fusewright.core.dtypes import Array
from fusewright.frontends.torch import exported
from fusewright.frontends.torch.memory import array_of, tensor_of


def _arguments(program: Any, feeds: Mapping[str, Array]) -> Any:
    """The module's positional and keyword arguments. It may write to them, so they are copies."""
    leaves, examples = [], {node.name: node.meta.get("val") for node in program.graph.nodes}
    for spec in program.graph_signature.input_specs:
        if spec.kind == InputKind.USER_INPUT and hasattr(spec.arg, "value"):
            leaves.append(spec.arg.value)
        elif spec.kind == InputKind.USER_INPUT:
            x, example = tensor_of(np.array(feeds[spec.arg.name])), examples[spec.arg.name]
            if not isinstance(example, torch.Tensor):
                leaves.append(x.item())
            else:
                leaves.append(torch.view_as_complex(x) if example.is_complex() else x)
    return _pytree.tree_unflatten(leaves, program.call_spec.in_spec)


def _array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return array_of(
        torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
    ).copy()


def runner(
    path: Path, feeds: Mapping[str, Array], threads: int, compiles: bool
) -> tuple[Callable[[], object], dict[str, Array]]:
    """One run, and what the first one gave. Inductor freezes the parameters, as we do."""
    program = exported.load(path)
    module, (args, kwargs) = program.module(), _arguments(program, feeds)
    with torch.no_grad():
        for name, buffer in module.named_buffers():
            if name in feeds:
                buffer.copy_(tensor_of(np.array(feeds[name])))
    torch.set_num_threads(threads)
    function = torch.compile(module, dynamic=False) if compiles else module

    def call() -> object:
        with torch.no_grad():
            return function(*args, **kwargs)

    with torch._inductor.config.patch(freezing=True):
        results = zip(exported.output_labels(program), _pytree.tree_leaves(call()), strict=True)
        return call, {label: _array(value) for label, value in results if label}

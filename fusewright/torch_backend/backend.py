"""What Dynamo calls with each graph that it has captured."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.utils import _pytree

from fusewright import compiler
from fusewright.core.errors import OptionError, UnsupportedError, warn
from fusewright.frontends.torch import decompositions
from fusewright.frontends.torch.program import RefusedError
from fusewright.options import Options
from fusewright.torch_backend import splitting

# Dynamo decides the shapes, and a module keeps its own state.
_NOT_TAKEN = ("shapes", "state")


def compile_graph(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `fusewright.compile`, and `strict`. The modes are Inductor's alone."""
    given = dict(options or {})
    strict = given.pop("strict", False)
    if not isinstance(strict, bool):
        raise OptionError(f"strict must be True or False, not {strict!r}")
    if idle := [name for name in _NOT_TAKEN if name in given]:
        raise OptionError(f"the option {idle[0]!r} has no meaning under torch.compile")
    settings = compiler.options_of(**given)
    if node := _first_with_gradient(module):
        cause = f"gradients are needed from {node.name!r} on, and fusewright does inference"
        cure = "Call the model under torch.no_grad() or torch.inference_mode()."
        if strict:
            raise UnsupportedError(f"{cause}. {cure}")
        warn(f"{cause}, so the graph runs in eager PyTorch. {cure}")
        forward: Callable[..., Any] = module.forward
        return forward
    trace = aot_autograd(
        fw_compiler=partial(_Function, settings, strict),
        decompositions=decompositions.for_tracing(),
    )
    with decompositions.keeping_composites():
        compiled: Callable[..., Any] = trace(module, example_inputs)
    return compiled


def _first_with_gradient(module: fx.GraphModule) -> fx.Node | None:
    for node in module.graph.nodes:
        values = _pytree.tree_leaves(node.meta.get("example_value"))
        is_recorded = any(isinstance(x, torch.Tensor) and x.grad_fn is not None for x in values)
        if is_recorded and node.op.startswith("call"):
            return node
    return None


class _Function:
    """A functional graph of ATen ops. AOTAutograd writes its mutations back.

    It is compiled in its first call, which has the real parameters.
    """

    # It takes its arguments as one list.
    _boxed_call = True

    def __init__(
        self, options: Options, strict: bool, module: fx.GraphModule, examples: Sequence[Any]
    ) -> None:
        metadata = TracingContext.get().fw_metadata
        mutated = {n for n, info in enumerate(metadata.input_info) if info.mutates_data}
        inputs = enumerate(module.graph.find_nodes(op="placeholder"))
        static = set(metadata.static_input_indices) - mutated
        self._split = partial(
            splitting.split, module, {x for n, x in inputs if n in static}, options
        )
        self._strict, self._eager = strict, set[str]()
        self._run = self._split(self._eager)

    def __call__(self, args: list[Any]) -> Any:
        try:
            return self._run(args)
        except RefusedError as error:
            if self._strict:
                raise
            warn(f"{error}. That part of the graph runs in eager PyTorch.")
            self._eager |= error.names
            self._run = self._split(self._eager)
        return self(args)

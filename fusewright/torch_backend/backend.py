"""What Dynamo calls with each graph that it has captured."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.schemas import OutputType
from torch._guards import CompileContext, TracingContext
from torch.utils import _pytree
from torch.utils._python_dispatch import (
    is_traceable_wrapper_subclass,
    is_traceable_wrapper_subclass_type,
)

from fusewright import compiler
from fusewright.core.errors import OptionError, UnsupportedError, warn
from fusewright.frontends.torch import decompositions
from fusewright.frontends.torch.program import RefusedError
from fusewright.options import Options
from fusewright.torch_backend import splitting

# Dynamo decides the shapes, and a module keeps its own state.
_NOT_TAKEN = ("shapes", "state")
_PLAIN_OUTPUTS = (OutputType.non_alias, OutputType.unsafe_view_alias)
# The warnings so far, each with Dynamo's number for its frame. A recompile repeats none.
_warned: set[tuple[object, str]] = set()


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
    tell = partial(_warn_once, getattr(CompileContext.current_compile_id(), "frame_id", None))
    if node := _first_with_gradient(module):
        cause = f"gradients are needed from {node.name!r} on, and fusewright does inference"
        cure = "Call the model under torch.no_grad() or torch.inference_mode()."
        if strict:
            raise UnsupportedError(f"{cause}. {cure}")
        tell(f"{cause}, so the graph runs in eager PyTorch. {cure}")
        forward: Callable[..., Any] = module.forward
        return forward
    traced: list[_Function] = []

    def take(graph: fx.GraphModule, examples: Sequence[Any]) -> _Function:
        traced.append(_Function(settings, None if strict else tell, graph))
        return traced[-1]

    trace = aot_autograd(fw_compiler=take, decompositions=decompositions.for_tracing())
    with decompositions.keeping_composites():
        wrapped: Callable[..., Any] = trace(module, example_inputs)
    return traced[0].unboxed if traced and traced[0].stands_alone(example_inputs) else wrapped


# `torch.compiler.reset` calls this.
compile_graph.reset = _warned.clear  # type: ignore[attr-defined]


def _warn_once(frame: object, message: str) -> None:
    if (frame, message) not in _warned:
        _warned.add((frame, message))
        warn(message)


def _first_with_gradient(module: fx.GraphModule) -> fx.Node | None:
    for node in module.graph.nodes:
        values = _pytree.tree_leaves(node.meta.get("example_value"))
        is_recorded = any(isinstance(x, torch.Tensor) and x.grad_fn is not None for x in values)
        if is_recorded and node.op.startswith("call"):
            return node
    return None


class _Function:
    """A functional graph of ATen ops. AOTAutograd's wrapper writes its mutations back.

    It is compiled in its first call, which has the real parameters. Without `tell`, it is strict.
    """

    # It takes its arguments as one list.
    _boxed_call = True

    def __init__(
        self, options: Options, tell: Callable[[str], None] | None, module: fx.GraphModule
    ) -> None:
        self._metadata = metadata = TracingContext.get().fw_metadata
        self._inputs = module.graph.find_nodes(op="placeholder")
        mutated = {n for n, info in enumerate(metadata.input_info) if info.mutates_data}
        static = set(metadata.static_input_indices) - mutated
        parameters = {x for n, x in enumerate(self._inputs) if n in static}
        self._split = partial(splitting.split, module, parameters, options)
        self._tell, self._eager = tell, set[str]()
        self._run = self._split(self._eager)

    def stands_alone(self, arguments: Sequence[Any]) -> bool:
        """Whether AOTAutograd's wrapper, which costs more than all the rest, has nothing to do."""
        metadata, tensors = self._metadata, [x for x in arguments if isinstance(x, torch.Tensor)]
        records = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        return (
            len(arguments) == len(self._inputs)
            and not any(x.mutates_data or x.mutates_metadata for x in metadata.input_info)
            and all(x.output_type in _PLAIN_OUTPUTS for x in metadata.output_info)
            and not any(
                is_traceable_wrapper_subclass_type(x.raw_type) for x in metadata.output_info
            )
            and not any(map(is_traceable_wrapper_subclass, tensors))
            and not (metadata.tokens or records or torch._C._is_any_autocast_enabled())
            and metadata.grad_enabled_mutation is None
        )

    def __call__(self, args: Sequence[Any]) -> Any:
        return self.unboxed(*args)

    def unboxed(self, *args: Any) -> Any:
        try:
            return self._run(args)
        except RefusedError as error:
            if self._tell is None:
                raise
            self._tell(f"{error}. That part of the graph runs in eager PyTorch.")
            self._eager |= error.names
            self._run = self._split(self._eager)
        return self.unboxed(*args)

"""Running a compiled model on tensors, in their own memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from operator import call
from typing import Any

import torch
from torch._C._dynamo.guards import _empty_strided_cpu

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import DType
from fusewright.core.errors import RunError
from fusewright.frontends.torch import capture
from fusewright.frontends.torch.memory import array_of, inverse, tensor_of, torch_type
from fusewright.frontends.torch.program import Kind, Number
from fusewright.runtime import outputs as memory
from fusewright.runtime.model import KEPT_PLANS, Model
from fusewright.runtime.native import NativeEngine
from fusewright.torch_backend.watching import address_of

_CPU = torch.device("cpu")


def _dense(x: Any) -> Any:
    """The tensor itself, unless it has gaps, is unaligned, or is a view that negates its memory."""
    if x.is_contiguous() and not (address_of(x) % x.itemsize or x.is_neg()):
        return x
    return x.clone(memory_format=torch.contiguous_format)


def _feeder(kind: Kind | Number, steps: tuple[int, ...] | None) -> Callable[[Any], Any]:
    """How an argument becomes the tensor that its port takes."""
    if isinstance(kind, Number):
        return partial(torch.tensor, dtype=torch_type(kind.dtype), device=_CPU)
    if steps is None and kind.dtype.kind != "c" and kind.order == tuple(range(len(kind.order))):
        return _dense

    def feed(x: Any) -> Any:
        if steps is None:
            x = x.permute(kind.order)
        else:
            x = x.as_strided((1 + sum((n - 1) * step for n, step in zip(x.shape, steps)),), (1,))
        return _dense(torch.view_as_real(x.resolve_conj()) if x.is_complex() else x)

    return feed


class _Result:
    """How an output's memory becomes what eager PyTorch gives. `example` is its fake value."""

    def __init__(self, example: Any) -> None:
        self.is_tensor = isinstance(example, torch.Tensor)
        self.is_plain = self.is_tensor and not example.is_complex()
        self._recycler = memory.Recycler()
        self._back = inverse(capture.order_of(example)) if self.is_tensor else ()
        is_dense = self.is_tensor and capture.is_dense(example)
        # These also have the strides of the axes of size 1.
        steps = example.stride() if is_dense else [None]
        self._steps = steps if all(isinstance(step, int) for step in steps) else None

    def _layout(self, stored: Sequence[int]) -> tuple[list[int], Sequence[Any]]:
        steps = sym.strides(tuple(max(size, 1) for size in stored))
        return [stored[n] for n in self._back], self._steps or [steps[n] for n in self._back]

    def of(self, x: Any) -> Any:
        if not self.is_tensor:
            return x.item()
        x = x if self.is_plain else torch.view_as_complex(x)
        return x.as_strided_(*self._layout(x.shape))

    def maker(self, stored: tuple[int, ...], dtype: DType) -> Callable[[], Any]:
        """Give a function that allocates the output. It recycles large blocks, as a model does."""
        layout, recycler = self._layout(stored), self._recycler
        if math.prod(stored) * dtype.itemsize < memory.SMALLEST:
            return partial(_empty_strided_cpu, *map(tuple, layout), torch_type(dtype))
        return lambda: tensor_of(recycler.empty(stored, dtype)).as_strided_(*layout)


class Caller:
    """Calls a compiled model with a graph's arguments.

    `feeds` has the kind and the strides of each argument that the model takes, by its position.
    """

    def __init__(
        self,
        model: Model,
        feeds: Mapping[int, tuple[Kind | Number, tuple[int, ...] | None]],
        examples: Sequence[Any],
        threads: int | None,
    ) -> None:
        self._model, self._threads = model, threads
        self._places, self._feeders = [*feeds], [_feeder(*feed) for feed in feeds.values()]
        self._results = [*map(_Result, examples)]
        is_native = isinstance(model._engine, NativeEngine) and not model._signature.found
        self._is_direct = is_native and all(result.is_plain for result in self._results)
        self._plan = lru_cache(KEPT_PLANS)(self._planned)
        is_fixed = self._is_direct and not model._signature.given
        self._only_plan = is_fixed and self._plan(*(x.shape for x in model.inputs))
        self._on = lru_cache(maxsize=4)(self._with_threads)

    def _with_threads(self, count: int) -> Any:
        is_native = isinstance(self._model._engine, NativeEngine)
        return self._model._with_threads(count) if is_native else self._model

    def _planned(self, *shapes: Sequence[int]) -> tuple[Any, list[Callable[[], Any]]]:
        plan = self._model._plan(tuple(map(tuple, shapes)))
        pairs = zip(self._results, plan.outputs)
        return plan, [result.maker(shape or (), dtype) for result, (shape, dtype) in pairs]

    def run(self, args: Sequence[Any]) -> list[Any]:
        model = self._on(self._threads or torch.get_num_threads())
        inputs = [*map(call, self._feeders, map(args.__getitem__, self._places))]
        if not self._is_direct:
            arrays = model.run({port.name: array_of(x) for port, x in zip(model.inputs, inputs)})
            return [result.of(tensor_of(x)) for result, x in zip(self._results, arrays.values())]
        plan, makers = self._only_plan or self._plan(*[x.shape for x in inputs])
        outputs = [*map(call, makers)]
        try:
            model._engine.run_at([*map(address_of, inputs + outputs)], plan.sizes)
        except RunError as error:
            raise RunError(f"{error}{model._sizes_note(plan)}") from None
        return outputs

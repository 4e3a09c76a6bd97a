"""The inputs of a decoder, as its exporters name them, for one sequence at a time."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

from fusewright.core.errors import ModelError
from fusewright.frontends.inputs import Size
from fusewright.frontends.onnx.ports import declared_shape, required_inputs
from fusewright.frontends.usage import paired

# Exporters give the same name to sizes that differ, so these take the place of their names.
_SHAPES: dict[str, tuple[Size, ...]] = {
    "input_ids": (1, "tokens"),
    "attention_mask": (1, "total"),
    "position_ids": (1, "tokens"),
    "token_type_ids": (1, "tokens"),
    "cache_position": ("tokens",),
}
# The branch of a merged decoder that takes a cache also takes an empty one.
FIXED = {"use_cache_branch": 1, "num_logits_to_keep": 1, "token_type_ids": 0}


def _cache_shape(declared: Sequence[Size]) -> list[Size]:
    """The batch comes first. The length is the open size that is called so, or else the first."""
    axes = [n for n, size in enumerate(declared) if n and not isinstance(size, int)]
    length = next((n for n in axes if "seq" in str(declared[n])), axes[0] if axes else None)
    named = ("past" if n == length else size for n, size in enumerate(declared))
    return [1 if n == 0 and declared[0] is not None else size for n, size in enumerate(named)]


def shapes_of(graph: onnx.GraphProto) -> dict[str, Sequence[Size]]:
    """The shapes option for a graph, which must be a decoder's."""
    inputs = {x.name: declared_shape(x) for x in required_inputs(graph)}
    caches = paired([*inputs], [value.name for value in graph.output])
    if "input_ids" not in inputs:
        raise ModelError(f"expected a decoder with the input 'input_ids', found {[*inputs][:4]}")
    if unknown := [name for name in inputs if name not in {*_SHAPES, *FIXED, *caches}]:
        raise ModelError(
            f"a language model cannot fill the input {unknown[0]!r}. Compile the model with "
            'state="auto", and feed its stream yourself.'
        )
    shapes: dict[str, Sequence[Size]] = {}
    for name, declared in inputs.items():
        wanted = _cache_shape(declared) if name in caches and declared else _SHAPES.get(name)
        if wanted and declared and len(declared) == len(wanted):
            shapes[name] = [
                old if isinstance(old, int) else new for old, new in zip(declared, wanted)
            ]
        elif wanted:
            shapes[name] = wanted
    return shapes

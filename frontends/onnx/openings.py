"""Importing a model whose declarations, or whose ranks, leave more than one case open."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence

import onnx
from onnx import helper
from xdsl.dialects.builtin import ModuleOp

from fusewright.core.cases import Declared
from fusewright.core.errors import ModelError
from fusewright.frontends.onnx.ports import declared_shape

# Imports that are tried, with other guesses, for a model that fails with the usual ones.
_MOST_TRIES = 32
# The ranks that are tried for an input that is declared as a scalar and cannot be one.
_USUAL_RANKS = (2, 4, 3, 1, 5)


def with_good_guesses(
    build: Callable[[Mapping[str, bool], dict[str, bool]], ModuleOp], facts: Mapping[str, bool]
) -> ModuleOp:
    """Import a model, and try other guesses if the usual ones fail.

    `build` takes facts, and a dict that it notes its guesses in. A guess may leave a later node
    with a rank that it cannot take. Then the last guess is changed.
    """
    waiting, errors = [dict(facts)], list[ModelError]()
    while waiting and len(errors) < _MOST_TRIES:
        given, guessed = waiting.pop(), dict[str, bool]()
        try:
            return build(given, guessed)
        except ModelError as error:
            errors.append(error)
        for condition, holds in guessed.items():
            waiting.append(given | {condition: not holds})
            given = given | {condition: holds}
    raise errors[0]


def redeclared(value: onnx.ValueInfoProto, shapes: Mapping[str, Declared]) -> onnx.ValueInfoProto:
    if value.name not in shapes:
        return value
    value = copy.deepcopy(value)
    is_optional = value.type.HasField("optional_type")
    kind = value.type.optional_type.elem_type if is_optional else value.type
    kind.CopyFrom(helper.make_tensor_type_proto(kind.tensor_type.elem_type, shapes[value.name]))
    return value


def other_readings(inputs: Sequence[onnx.ValueInfoProto]) -> Iterator[Mapping[str, Declared]]:
    """What else the inputs' declarations may mean: sizes that only share a name, or any rank."""
    shapes = {x.name: shape for x in inputs if (shape := declared_shape(x)) is not None}
    names = [size for shape in shapes.values() for size in shape if isinstance(size, str)]
    if len(set(names)) < len(names):
        yield {
            name: tuple(size if isinstance(size, int) else None for size in shape)
            for name, shape in shapes.items()
        }
    if scalars := [name for name, shape in shapes.items() if not shape]:
        yield from (dict.fromkeys(scalars, (None,) * rank) for rank in _USUAL_RANKS)

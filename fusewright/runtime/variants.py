"""The compiles of one model for its different cases, each made when a run first needs it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import numpy as np

from fusewright.core.cases import FIRST_CASE, Case, Declared, Miss, RankMiss, ShapeMiss, is_check
from fusewright.core.errors import Error, InputError, ModelError, RunError
from fusewright.core.signature import Signature
from fusewright.runtime.inputs import describe_all, wrong_shape

Variant = TypeVar("Variant")
Result = TypeVar("Result")

# Each has weights of its own, so the oldest gives way to one more than this.
_MOST_KEPT = 32


class Variants(Generic[Variant]):
    """A model's compiles by their cases. A run follows each `Miss` to the one that fits."""

    def __init__(
        self, build: Callable[[Case], Variant] | None, known: Mapping[Case, Variant]
    ) -> None:
        """`build` compiles another case. Without it, there are only those that are `known`."""
        self.build, self.known = build, dict(known)
        # For each case without facts, the one with facts that the last such run was in.
        self._latest: dict[Case, Case] = {}
        self._lock = threading.Lock()

    def run(self, first: Variant, attempt: Callable[[Variant], Result]) -> tuple[Variant, Result]:
        """Find the variant on which `attempt` raises no `Miss`, and give it with the result."""
        case, variant, lenience = FIRST_CASE, first, ""
        while True:
            plain = case._replace(facts=())
            try:
                # A miss on data costs a part of a run, and runs tend to be like the one before.
                latest = self._latest.get(case, case)
                if latest.facts and (likely := self.known.get(latest)) and case == plain:
                    with suppress(RankMiss):
                        return likely, attempt(likely)
                result = attempt(variant)
            except Miss as miss:
                lenience = str(miss) if isinstance(miss, ShapeMiss) else lenience
                if (wanted := miss.wanted(case)) == case:
                    raise
                case, variant = wanted, self._variant(wanted, miss)
            except RunError as error:
                if not lenience:
                    raise
                raise InputError(f"{lenience}, and the model fails on that: {error}") from None
            else:
                self._latest[plain] = case
                return variant, result

    def _variant(self, case: Case, miss: Miss) -> Variant:
        if (variant := self.known.get(case)) is not None:
            return variant
        kind: type[Error] = InputError if isinstance(miss, InputError) else RunError
        if self.build is None:
            raise kind(
                f"{miss}, and the model has no variant for that. If it was saved from an ONNX "
                "model, run that on such inputs before you save it."
            ) from None
        with self._lock:
            if (variant := self.known.get(case)) is None:
                try:
                    variant = self.build(case)
                except ModelError as error:
                    raise kind(f"{miss}, and no variant compiles for this run: {error}") from error
                self.known = dict([*self.known.items(), (case, variant)][-_MOST_KEPT:])
        return variant


def may_be_needed(signature: Signature, messages: Iterable[str]) -> bool:
    """Whether a run can need a variant for its shapes or ranks.

    `messages` are those of the errors that a run can end with.
    """
    shapes = [port.shape for port in signature.inputs]
    names = [size for shape in shapes for size in shape if not isinstance(size, int)]
    is_lenient = () in shapes or len(set(names)) < len(names)
    return is_lenient or any(map(is_check, messages))


def shape_miss(
    signature: Signature, inputs: Mapping[str, Any], otherwise: InputError | None = None
) -> InputError:
    """Make the error for inputs that do not have their declared shapes.

    It is a `ShapeMiss` where ONNX Runtime would accept them: that takes `[]` for an unknown rank,
    and lets sizes of one name differ.
    """
    shapes: dict[str, Declared] = {}
    # For each name, its sizes and the first input that has each.
    sizes: dict[str, dict[int, str]] = {}
    causes: list[str] = []

    def own(name: str, declared: int | str | None, size: int) -> int | str | None:
        if not isinstance(declared, str):
            return declared
        (others := sizes.setdefault(declared, {})).setdefault(size, name)
        if (first := next(iter(others))) != size:
            where = f"{first} in the input {others[first]!r} and {size} in {name!r}"
            causes.append(f"the size {declared!r} is {where}")
        return declared + "'" * [*others].index(size)

    for info in describe_all(signature.inputs, signature):
        name, _, declared = info
        if signature.form_of(name).container or (value := inputs.get(name)) is None:
            continue
        shape = tuple((value if hasattr(value, "shape") else np.asarray(value, object)).shape)
        fixed = (old == new for old, new in zip(declared, shape) if isinstance(old, int))
        if not declared:
            # One element is a scalar in another guise. Any other sizes may be new in the next run.
            shapes[name] = tuple(1 if set(shape) == {1} else None for _ in shape)
            if shape:
                causes.append(f"the input {name!r} has the shape {list(shape)}, and declares []")
        elif len(shape) == len(declared) and all(fixed):
            shapes[name] = tuple(own(name, *pair) for pair in zip(declared, shape))
        else:
            raise wrong_shape(info, shape)
    if otherwise and not causes:
        return otherwise
    return ShapeMiss(next(iter(causes), "the inputs have the shapes that they declare"), shapes)

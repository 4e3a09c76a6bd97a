"""Cases: what one compile of a model takes for granted, and how a run says that it needs another.

Compiled code has fixed inputs and ranks. Where a model leaves those open, it is compiled for one
case, whose run checks that it is in that case. A miss names the case that would get further.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from fusewright.core.errors import Error, InputError, ModelError, RunError
from fusewright.core.signature import Signature

Declared: TypeAlias = tuple[int | str | None, ...]

_CHECK = "a rank depends on whether {}, and this code is for runs in which that is {}"
_FAILED_CHECK = re.compile(_CHECK.format("([^:]+)", "(true|false)"))


class Case(NamedTuple):
    """What one compile of a model takes for granted, beyond what the model declares."""

    # The optional inputs that are real ones, in order.
    fed: tuple[str, ...] = ()
    # Inputs, and the shapes that take the place of their declared ones.
    shapes: tuple[tuple[str, Declared], ...] = ()
    # Conditions on sizes that decide ranks, as text, and whether each holds. The compile guesses
    # any others.
    facts: tuple[tuple[str, bool], ...] = ()


# The case that a model is compiled for at first: as it is declared.
FIRST_CASE = Case()


class Miss(Error):
    """A run that the code at hand was not compiled for."""

    def wanted(self, case: Case) -> Case:
        """The case to try after the one that missed."""
        raise NotImplementedError


class FedMiss(Miss, InputError):
    """The run feeds an optional input whose default was compiled in."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(sorted(names))
        super().__init__(f"the optional input {self.names[0]!r} was compiled in as a constant")

    def wanted(self, case: Case) -> Case:
        return Case(self.names)


class ShapeMiss(Miss, InputError):
    """The run's inputs do not have their declared shapes, in a way that ONNX Runtime allows."""

    def __init__(self, message: str, shapes: Mapping[str, Declared]) -> None:
        super().__init__(message)
        self.shapes = tuple(shapes.items())

    def wanted(self, case: Case) -> Case:
        return Case(case.fed, self.shapes)


class RankMiss(Miss, RunError):
    """A condition that decides a rank came out the other way than the compile assumed."""

    def __init__(self, message: str, condition: str, holds: bool) -> None:
        super().__init__(message)
        self.condition, self.holds = condition, holds

    def wanted(self, case: Case) -> Case:
        if self.condition in dict(case.facts):
            raise RunError(
                f"{self}. That changes from one iteration of a loop to another, and ranks in a "
                "loop's body cannot. Export the model with a Reshape to one rank there."
            ) from None
        return case._replace(facts=(*case.facts, (self.condition, self.holds)))


class OpenInputsError(ModelError):
    """There is no code to make until a run shows its inputs' shapes.

    `signature` has the ports as they are declared, with no sizes where a rank is unknown.
    """

    def __init__(self, message: str, signature: Signature) -> None:
        super().__init__(message)
        self.signature = signature


def check_message(condition: str, holds: bool) -> str:
    """Give the message of the check that a run is in the case.

    This text is all that tells such a check from others, at every level of the IR.
    """
    return _CHECK.format(condition, str(holds).lower())


def is_check(message: str) -> bool:
    return _FAILED_CHECK.search(message) is not None


def failure(message: str, note: str) -> RunError:
    """Make the error for a run that ended with this message."""
    if found := _FAILED_CHECK.search(message):
        return RankMiss(message + note, found[1], found[2] == "false")
    return RunError(message + note)

"""The errors that a user can cause, and warnings."""

from collections import Counter
from collections.abc import Iterable


class Error(Exception):
    """The base of every error that a user can cause."""


class ModelError(Error):
    """The model cannot be read, or is not valid."""


class UnsupportedError(ModelError):
    """The model is valid, but uses something that fusewright lacks."""


class OptionError(Error):
    """An option has a value that is not allowed."""


class InputError(Error):
    """An input of a run has the wrong name, type or shape."""


class RunError(Error):
    """A node met values or sizes that it cannot work on."""


class ToolchainError(Error):
    """The C compiler is missing or failed."""


class BranchError(TypeError):
    """A bug in a pass or a plug-in: it gave a boolean tensor or term to Python's `if`."""

    def __init__(self, cure: str) -> None:
        super().__init__(f"Python cannot branch on a value that only the run knows; use {cure}")


def unsupported_ops(names: Iterable[str], user: str = "the model") -> str:
    """Say which ops we lack and how often each is used. `names` has one entry for each use."""
    listed = ", ".join(f"{name} ({count})" for name, count in sorted(Counter(names).items()))
    return f"{user} uses unsupported ops (with their counts): {listed}"


def nearest(name: str, known: Iterable[str]) -> str:
    """List the known names that contain a wrong one, or else those that are most like it."""
    import difflib

    folded, wanted = {other.lower(): other for other in known}, name.lower()
    near = [other for other in folded if wanted in other][:3]
    return ", ".join(folded[x] for x in near or difflib.get_close_matches(wanted, folded, 3, 0))


def warn(message: str) -> None:
    """Log a warning to the logger "fusewright", which by default prints to stderr."""
    import logging

    logging.getLogger("fusewright").warning("fusewright: warning: %s", message)

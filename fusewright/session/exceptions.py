"""ONNX Runtime's exception classes, and which of them each of our errors is.

Where ONNX Runtime's choice depends on the op, our error is of every class that it might choose.
"""

from __future__ import annotations

from fusewright.core import errors
from fusewright.core.errors import Error


class Fail(Error): ...


class InvalidArgument(Error): ...


class InvalidGraph(Error): ...


class InvalidProtobuf(Error): ...


class NoSuchFile(Error): ...


class NotImplemented(Error): ...


class RuntimeException(Error): ...


_RAISED = Fail, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile, NotImplemented
# Nothing here raises these, but programs name them in their `except` clauses.
_OTHERS = "DeviceReset EPFail EngineError ModelLoadCanceled ModelLoaded ModelRequiresCompilation"
_OTHERS += " NoModel NotFound"
CLASSES: dict[str, type] = {kind.__name__: kind for kind in (*_RAISED, RuntimeException)}
CLASSES |= {name: type(name, (Error,), {}) for name in _OTHERS.split()}


class InputError(errors.InputError, InvalidArgument, ValueError):
    """ONNX Runtime raises ValueError for an input that is missing."""


class RunError(errors.RunError, Fail, InvalidArgument, RuntimeException): ...


class UnsupportedError(errors.UnsupportedError, NotImplemented, InvalidGraph, Fail): ...


class MissingFileError(errors.ModelError, NoSuchFile): ...


class ModelError(errors.ModelError, InvalidProtobuf, InvalidGraph, InvalidArgument, Fail): ...


class OptionError(errors.OptionError, InvalidArgument): ...


class ToolchainError(errors.ToolchainError, Fail): ...


def translated(error: Error) -> Error:
    """The same error, which is of ONNX Runtime's classes too."""
    if isinstance(error, errors.ModelError) and isinstance(error.__cause__, FileNotFoundError):
        return MissingFileError(str(error))
    kinds = (InputError, RunError, UnsupportedError, ModelError, OptionError, ToolchainError)
    return next((kind for kind in kinds if isinstance(error, kind.__bases__[0])), Fail)(str(error))

"""An operator-fusion compiler for neural networks.

Names load on first use, so that running a compiled model imports neither xdsl nor onnx.
"""

import sys
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fusewright.core.errors import Error

if TYPE_CHECKING:
    from fusewright import ir, onnx_backend, plugin
    from fusewright.compiler import compile
    from fusewright.language.model import LanguageModel
    from fusewright.restoring import load
    from fusewright.runtime.model import Model
    from fusewright.session import (
        ExecutionMode,
        GraphOptimizationLevel,
        InferenceSession,
        IOBinding,
        OrtValue,
        RunOptions,
        SessionOptions,
        get_available_providers,
        get_device,
        set_default_logger_severity,
        set_seed,
    )
    from fusewright.session.replacing import replace_onnxruntime

__version__ = "0.2.0"
__all__ = [
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "LanguageModel",
    "Model",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "compile",
    "get_available_providers",
    "get_device",
    "ir",
    "load",
    "onnx_backend",
    "plugin",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_seed",
]

# The cache takes nothing from a process whose source files have changed since.
_IMPORTED = time.time()
_HOMES = dict.fromkeys(__all__, "fusewright.session") | {
    "compile": "fusewright.compiler",
    "load": "fusewright.restoring",
    "Model": "fusewright.runtime.model",
    "replace_onnxruntime": "fusewright.session.replacing",
    "LanguageModel": "fusewright.language.model",
}


def __getattr__(name: str) -> Any:
    if name in ("ir", "onnx_backend", "plugin"):
        return import_module(f"fusewright.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fusewright' has no attribute {name!r}")
    if name == "compile" and "IPython" in sys.modules:
        return import_module("fusewright.explaining.notebook").compile
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

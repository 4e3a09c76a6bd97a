"""Putting our classes in the place of the `onnxruntime` package, for libraries that import it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any

from fusewright import compiler, session
from fusewright.core.errors import warn
from fusewright.session import environment, exceptions, inference

_PACKAGE = "onnxruntime"
# The modules under `capi` from which programs import the classes and the exceptions.
_NATIVE = ("_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state")


def replace_onnxruntime(**options: Any) -> None:
    """Make `import onnxruntime` give our classes. Call it before importing what uses them.

    The tools that are written in Python, such as `onnxruntime.quantization`, still come from the
    installed package, if there is one.

    Args:
        options: Those of `compile`, for every session from now on.
    """
    compiler.options_of(**options)
    inference.DEFAULT_OPTIONS.clear()
    inference.DEFAULT_OPTIONS.update(options)
    if imported := sys.modules.get(_PACKAGE):
        if getattr(imported, "InferenceSession", None) is session.InferenceSession:
            return
        warn("onnxruntime is imported already, and the modules that hold it go on using it")
    installed = getattr(imported, "__spec__", None) if imported else find_spec(_PACKAGE)
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]
    names = {name: getattr(session, name) for name in session.__all__}
    names["__version__"] = environment.VERSION
    _add(_PACKAGE, names, installed.submodule_search_locations if installed else ())
    _add(f"{_PACKAGE}.capi", {}, ())
    for name in _NATIVE:
        _add(f"{_PACKAGE}.capi.{name}", names | exceptions.CLASSES, ())


def _add(name: str, contents: Mapping[str, object], folders: Iterable[str] | None) -> None:
    """A module whose own submodules are looked for in `folders`."""
    spec = ModuleSpec(name, None, origin="fusewright")
    spec.submodule_search_locations = list(folders or ())
    sys.modules[name] = module = module_from_spec(spec)
    vars(module).update(contents)
    parent, _, own = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], own, module)

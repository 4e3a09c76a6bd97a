"""The IR: `graph`, `fusion`, `tile` and `loop`, and the `scalar` ops that the last three share."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from xdsl.ir import Dialect

_HOMES = {
    "builtin": ("xdsl.dialects.builtin", "Builtin"),
    "func": ("xdsl.dialects.func", "Func"),
    "arith": ("xdsl.dialects.arith", "Arith"),
    "math": ("xdsl.dialects.math", "Math"),
    "vector": ("xdsl.dialects.vector", "Vector"),
    "graph": ("fusewright.dialects.graph", "Graph"),
    "scalar": ("fusewright.dialects.scalar", "Scalar"),
    "fusion": ("fusewright.dialects.fusion", "Fusion"),
    "tile": ("fusewright.dialects.tile", "Tile"),
    "loop": ("fusewright.dialects.loop", "Loop"),
}


def _load(module: str, name: str) -> Dialect:
    dialect: Dialect = getattr(import_module(module), name)
    return dialect


# Every dialect that our IR uses, each imported when first needed.
DIALECTS: dict[str, Callable[[], Dialect]] = {
    name: partial(_load, *home) for name, home in _HOMES.items()
}

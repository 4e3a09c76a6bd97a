"""C's spelling of types, numbers, index expressions and comments."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, reduce

import numpy as np

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import Array, DType
from fusewright.core.symbolic import Index

_COUNTER = re.compile(r"[a-z]{1,2}\d+|lane")


def stored(dtype: DType) -> DType:
    """The type that C holds a value in: halves as their bits, and booleans as bytes."""
    return dtypes.U16 if dtypes.is_half(dtype) else dtypes.I8 if dtype == dtypes.BOOL else dtype


@cache
def scalar_type(dtype: DType) -> str:
    dtype = stored(dtype)
    return {dtypes.F32: "float", dtypes.F64: "double"}.get(dtype, f"{dtype.name}_t")


@cache
def vector_type(dtype: DType) -> str:
    return f"v{dtypes.NAME[dtypes.I32 if dtype == dtypes.BOOL else stored(dtype)]}"


def is_wide(dtype: DType) -> bool:
    """Whether its vectors are two halves, each of a register's width."""
    return dtype.itemsize == 8


def register_type(dtype: DType) -> str:
    """A vector, or one half of a wide one."""
    return f"h{dtypes.NAME[dtype]}" if is_wide(dtype) else vector_type(dtype)


def by_halves(dtype: DType, expression: str) -> str:
    """A vector from an expression of a `register_type`, in which `h` is the number of the half."""
    return f"FW_BY_HALVES({vector_type(dtype)}, {expression})" if is_wide(dtype) else expression


def value_type(dtype: DType, lanes: int) -> str:
    return scalar_type(dtype) if lanes == 1 else vector_type(dtype)


def number(value: Array) -> str:
    value = value.view(stored(value.dtype))
    if not dtypes.is_float(value.dtype):
        return "INT64_MIN" if int(value) == -(1 << 63) else str(int(value))
    if not np.isfinite(value):
        return "NAN" if np.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return str(value[()]) + ("f" if value.dtype == dtypes.F32 else "")


@lru_cache(1024)
def symbol(name: str) -> str:
    """Names that may come from the user get a prefix, which keeps them from C's own."""
    return name if _COUNTER.fullmatch(name) else f"n_{name}"


def index(expression: Index, operands: Mapping[str, str] | None = None) -> str:
    """`operands` has the C for each placeholder."""
    return _index(expression, operands) if operands else _plain_index(expression)


@sym.remembered
def _plain_index(expression: Index) -> str:
    return _index(expression, {})


def _index(expression: Index, operands: Mapping[str, str]) -> str:
    def atom_text(atom: sym.Atom) -> str:
        if not isinstance(atom, sym.Call):
            return operands.get(atom.key) or symbol(atom.key)
        return call(atom, [index(arg, operands) for arg in atom.args])

    return sym.spell(expression, atom_text)


def call(atom: sym.Call, arguments: Iterable[str]) -> str:
    name = atom.function
    if name in ("div", "mod") and sym.is_plainly_nonnegative(atom.args[0]):
        name = f"u{name}"
    return reduce(lambda a, b: f"fw_{name}({a}, {b})", arguments)


def guard(conditions: Iterable[Index], spell: Callable[[Index], str] = index) -> str:
    return " && ".join(" <= ".join(map(spell, _sides(c))) for c in conditions) or "1"


@sym.remembered
def _sides(condition: Index) -> tuple[Index, Index]:
    larger = sym.from_terms({m: c for m, c in sym.terms(condition).items() if c > 0})
    return larger - condition, larger


def included(sources: Iterable[str]) -> str:
    """Plug-ins' C, in guards, since each function that calls it brings it along."""
    guards = {f"FW_SOURCE_{hashlib.sha256(x.encode()).hexdigest()[:16]}": x for x in sources}
    return "".join(f"#ifndef {name}\n#define {name}\n{x}\n\n#endif\n" for name, x in guards.items())


def comment(text: str) -> str:
    """Any text as a comment that it cannot end: no star, trigraph, backslash or line break."""
    safe = re.sub(r"[^ -~]|[*?\\]", lambda found: f"<{ord(found[0]):02x}>", text)
    return f"/* {safe} */"

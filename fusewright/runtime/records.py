"""The values of `core` as JSON, field by field.

A record is an object whose "$" names its class. Reading one calls no code but those classes.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from fusewright.core import dtypes, metadata, origin, report, signature, target
from fusewright.core import symbolic as sym

_CLASSES: dict[str, Any] = {
    name: value
    for module in (metadata, origin, report, signature, target)
    for name, value in vars(module).items()
    if isinstance(value, type) and value.__module__ == module.__name__
}
_MAKERS: dict[str, Any] = _CLASSES | {
    "dict": lambda items: dict(items),
    "dtype": lambda name: dtypes.BF16 if name == "bfloat16" else np.dtype(name),
    "Expr": lambda terms: sym.from_terms(dict(terms)),
    "Symbol": sym.Symbol,
    "Call": sym.Call,
}


def _plain(value: Any) -> Any:
    kind = type(value).__name__
    if isinstance(value, str | int | float | None) and not isinstance(value, sym.Atom):
        return value
    if kind in _CLASSES:
        is_tuple = isinstance(value, tuple)
        names = value._fields if is_tuple else [field.name for field in dataclasses.fields(value)]
        return {"$": kind} | {name: _plain(getattr(value, name)) for name in names}
    match value:
        case tuple() | list():
            return [*map(_plain, value)]
        case Mapping():
            return {"$": "dict", "items": _plain([*value.items()])}
        case np.generic():
            return value.item()
        case np.dtype():
            return {"$": "dtype", "name": value.name}
        case sym.Expr():
            return {"$": kind, "terms": _plain([*value.terms.items()])}
        case sym.Symbol():
            return {"$": kind, "name": value.key}
        case sym.Call():
            return {"$": kind, "function": value.function, "args": _plain(value.args)}
    raise TypeError(f"a saved model cannot hold a {kind}")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _record(fields: dict[str, Any]) -> Any:
    return _MAKERS[fields.pop("$")](**{name: _frozen(value) for name, value in fields.items()})


def dumps(value: Any) -> bytes:
    return json.dumps(_plain(value), separators=(",", ":")).encode()


def loads(data: bytes) -> Any:
    """Sequences come back as tuples."""
    return _frozen(json.loads(data, object_hook=_record))

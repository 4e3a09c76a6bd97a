"""The values of `core` as JSON, field by field.

A record is an object whose "$" names its class. Reading one calls no code but those classes.
A report names the same source nodes many times, so each list of them is written once, as an
"Origin" record, and then as an "Again" record that counts those.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from fusewright.core import dtypes, metadata, origin, report, signature, state, target
from fusewright.core import symbolic as sym

_CLASSES: dict[str, Any] = {
    name: value
    for module in (metadata, origin, report, signature, state, target)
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
_AS_THEY_ARE = (str, int, float, type(None))


class _Writer:
    def __init__(self) -> None:
        # By identity, which is quicker to look up, and finds nearly all that repeat.
        self._origins: dict[int, dict[str, Any]] = {}

    def plain(self, value: Any) -> Any:
        kind = type(value).__name__
        if isinstance(value, _AS_THEY_ARE) and not isinstance(value, sym.Atom):
            return value
        if again := self._origins.get(id(value)):
            return again
        if kind in _CLASSES:
            record: dict[str, Any] = {"$": kind}
            for name in getattr(value, "_fields", None) or value.__dataclass_fields__:
                record[name] = None if (x := getattr(value, name)) is None else self.plain(x)
            return record
        match value:
            case tuple([origin.Node(), *_]):
                self._origins[id(value)] = {"$": "Again", "number": len(self._origins)}
                return {"$": "Origin", "nodes": value}
            case tuple() | list():
                return [*map(self.plain, value)]
            case Mapping():
                return {"$": "dict", "items": self.plain([*value.items()])}
            case np.generic():
                return value.item()
            case np.dtype():
                return {"$": "dtype", "name": value.name}
            case sym.Expr():
                return {"$": kind, "terms": self.plain([*value.terms.items()])}
            case sym.Symbol():
                return {"$": kind, "name": value.key}
            case sym.Call():
                return {"$": kind, "function": value.function, "args": self.plain(value.args)}
        raise TypeError(f"a saved model cannot hold a {kind}")


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _record(origins: dict[int, origin.Origin], fields: dict[str, Any]) -> Any:
    if (kind := fields.pop("$")) == "Origin":
        return origins.setdefault(len(origins), tuple(map(origin.Node._make, fields["nodes"])))
    if kind == "Again":
        return origins[fields["number"]]
    return _MAKERS[kind](**{name: _frozen(value) for name, value in fields.items()})


def dumps(value: Any) -> bytes:
    return json.dumps(_Writer().plain(value), separators=(",", ":")).encode()


def loads(data: bytes) -> Any:
    """Sequences come back as tuples."""
    return _frozen(json.loads(data, object_hook=partial(_record, {})))

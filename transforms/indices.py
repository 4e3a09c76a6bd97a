"""What passes of several levels do with sizes and indices."""

from __future__ import annotations

from collections.abc import Callable

from fusewright.core import ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index


def with_calls_replaced(index: Index, replace: Callable[[sym.Call], Index | None]) -> Index:
    """Offer each div, mod, min and the like to `replace`, and look inside those that it keeps."""

    def value(atom: sym.Atom) -> Index | None:
        if not isinstance(atom, sym.Call):
            return None
        if (new := replace(atom)) is not None:
            return new
        return sym.FUNCTIONS[atom.function](*(sym.map_atoms(arg, value) for arg in atom.args))

    return sym.map_atoms(index, value)


def longest(extent: Index, extents: ranges.Extents) -> int:
    """For cost models: about the most steps that a loop takes inside loops of these extents."""
    return sym.estimate(ranges.bound(extent, extents, upper=True) or extent)

"""Terms that a plug-in's own C computes."""

from __future__ import annotations

from dataclasses import dataclass

from fusewright.core.dtypes import Array
from fusewright.terms.term import Computed


@dataclass(eq=False, repr=False)
class Native(Computed):
    """The value of `args[0]`. C may get it by calling a function of `source` on the other args."""

    source: str
    scalar: str | None
    vector: str | None

    def compute(self, *args: Array) -> Array:
        return args[0]

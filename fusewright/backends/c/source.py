"""A model's C: its functions, and what they expect of their caller."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from fusewright.core.dtypes import Array
from fusewright.core.symbolic import Index

MAIN = "int fw_main(fw_run *run, const char *weights, void **ports, int64_t *sizes)"
# The name of any other function.
NUMBERED = re.compile(r"fw_(?:tile|kernel|launch)_\d+")


@dataclass(frozen=True)
class Function:
    prototype: str
    definition: str
    # Whether all its loops call other functions, so that it is not worth optimising.
    is_driver: bool = False

    @property
    def name(self) -> str:
        return self.prototype.partition("(")[0].split()[-1]


@dataclass
class Source:
    """`fw_main` comes last. It expects `arrays` in one block, laid out by `weights.layout`."""

    lanes: int
    functions: list[Function] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    # The bytes of each buffer that the run reserves; None for one that grows.
    reserved: list[Index | None] = field(default_factory=list)
    # The bytes that one thread needs in each loop.
    scratch: list[Index] = field(default_factory=list)
    # Comments on the kernels that call each function, by its name.
    callers: dict[str, list[str]] = field(default_factory=dict)

    def head(self) -> str:
        """What each translation unit starts with."""
        header = "fw_scalar.h" if self.lanes == 1 else "fw_vector.h"
        return f'#define FW_LANES {self.lanes}\n#include "fw_runtime.h"\n#include "{header}"\n'

    def text(self) -> str:
        """All of it as one translation unit."""
        prototypes = "".join(f"FW_API {function.prototype};\n" for function in self.functions)
        return "\n".join([self.head(), prototypes, *map(self._commented, self.functions)])

    def _commented(self, function: Function) -> str:
        callers = dict.fromkeys(self.callers.get(function.name, ()))
        return "".join(f"{comment}\n" for comment in callers) + function.definition

"""What to watch while the passes run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fusewright.core.dtypes import Array
    from fusewright.core.signature import Signature


@dataclass(frozen=True)
class Debug:
    """The debugging flags, none of which changes what is compiled.

    It counts as true if any flag is set, since the cache must then be passed over.
    """

    verify_each: bool = False
    time_passes: bool = False
    dump_ir: Path | None = None
    # For `verify_each`: the inputs that the user gives, and the largest error that is allowed.
    inputs: Callable[[Signature], Mapping[str, Array]] | None = None
    tolerance: float | None = None

    def __bool__(self) -> bool:
        return self.verify_each or self.time_passes or self.dump_ir is not None

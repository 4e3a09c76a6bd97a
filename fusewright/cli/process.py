"""Settings for a process that runs one command and ends. A library may not make these."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fusewright.core.collector import YOUNG_OBJECTS

# An idle thread of NumPy's OpenBLAS spins for 2 to this power of cycles before it sleeps. At the
# usual 28, importing NumPy keeps every other core busy for a tenth of a second.
_BLAS_PATIENCE = "20"


@contextmanager
def tuned() -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_PATIENCE)
    gc.set_threshold(YOUNG_OBJECTS)
    yield
    gc.freeze()  # Or else Python collects once more as it exits.

"""The number that a run's random ops draw from, where the model gives them no seed."""

from __future__ import annotations

import os

import numpy as np

# A seed travels as a size does, and passes may count on a size being below 2 ** 40.
_BYTES = 5
# Where seeds come from. The system's source needs no care after a fork.
_sources = [os.urandom]


def set_seed(seed: int) -> None:
    """From now on, the runs of this process draw a series that this number decides."""
    _sources[:] = [np.random.default_rng(seed % (1 << 64)).bytes]


def next_seed() -> int:
    return int.from_bytes(_sources[0](_BYTES))

"""Choosing the next token from its logits."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np

from fusewright.core.dtypes import Array
from fusewright.core.errors import OptionError, RunError


def require_count(name: str, value: object, least: int = 0) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise OptionError(f"{name} must be a whole number of {least} or more, not {value!r}")


class Sampler:
    """Chooses tokens. `LanguageModel.generate` describes its settings."""

    def __init__(
        self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None
    ) -> None:
        self._temperature, self._top_k = temperature or 0.0, top_k
        self._top_p = 1.0 if top_p is None else top_p
        if not (isinstance(self._temperature, Real) and 0 <= self._temperature < math.inf):
            raise OptionError(f"temperature must be a number of 0 or more, not {temperature!r}")
        if not (isinstance(self._top_p, Real) and 0 < self._top_p <= 1):
            raise OptionError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        require_count("top_k", top_k)
        require_count("seed", seed)
        self._random: np.random.Generator | None = (
            np.random.default_rng(seed) if self._temperature else None
        )

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise RunError("the model's logits are not finite, so no token is the most likely")
        if self._random is None:
            return best
        tokens = np.arange(len(logits))
        if self._top_k and self._top_k < len(logits):
            tokens = np.argpartition(logits, -self._top_k)[-self._top_k :]
        if self._top_p < 1:
            tokens = tokens[np.argsort(-logits[tokens])]
        with np.errstate(over="ignore"):
            gaps = (logits[tokens].astype(np.float64) - float(logits[best])) / self._temperature
        sums = np.exp(gaps).cumsum()
        kept = sums[np.searchsorted(sums, sums[-1] * self._top_p)]
        return int(tokens[np.searchsorted(sums, self._random.random() * kept, side="right")])

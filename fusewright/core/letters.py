"""Strings as rows of numbers: each code point plus 1, and then zeros."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fusewright.core.dtypes import I32, Array

_CODEC = ("utf-32-le", "surrogatepass")


def letters_of(words: Sequence[str]) -> Array:
    """Encode words as a matrix with a row for each, and at least one column."""
    lengths = np.array([*map(len, words)], np.int64)
    letters = np.zeros((len(words), lengths.max(initial=1)), I32)
    codes = np.frombuffer("".join(words).encode(*_CODEC), "<i4")
    letters[np.arange(letters.shape[1]) < lengths[:, None]] = codes + 1
    return letters


def words_of(letters: Array) -> Array:
    """Decode the last axis, which gives an array of `str` objects."""
    shape, is_letter = letters.shape[:-1], letters > 0
    whole = (letters[is_letter] - 1).astype("<i4").tobytes().decode(*_CODEC)
    ends = np.cumsum(is_letter.sum(-1)).tolist()
    words = np.empty(math.prod(shape), object)
    words[:] = [whole[start:end] for start, end in zip([0, *ends], ends)]
    return words.reshape(shape)

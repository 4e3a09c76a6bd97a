"""Strings at a model's boundary. Inside, each is an i64, and equal strings are equal numbers."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from fusewright.core.dtypes import I64, U64, Array
from fusewright.core.errors import InputError, RunError
from fusewright.core.signature import Signature


class Vocabulary:
    """The strings that a model holds. A run numbers any others on from them."""

    def __init__(self, signature: Signature) -> None:
        self._ports = frozenset(signature.strings)
        self._given = {port.name for port in signature.outputs} & self._ports
        self._words = np.array(signature.vocabulary, object)
        self._ids = {word: number for number, word in enumerate(signature.vocabulary)}

    def encode(self, inputs: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Replace the inputs' strings with numbers, and also give the strings that were new."""
        encoded, new = dict(inputs), dict[str, int]()
        for name in filter(self._ports.__contains__, inputs):
            array = np.asarray(inputs[name], object)
            words = array.reshape(-1).tolist()
            if not all(issubclass(kind, str) for kind in set(map(type, words))):
                words = [text_of(word, name) for word in words]
            ids = np.fromiter(map(self._ids.get, words, repeat(-1)), I64, len(words))
            for place in np.flatnonzero(ids < 0).tolist():
                ids[place] = new.setdefault(words[place], len(self._words) + len(new))
            encoded[name] = ids.reshape(array.shape)
        return encoded, list(new)

    def decode(self, outputs: dict[str, Array], new: list[str]) -> dict[str, Array]:
        known = len(self._words)
        for name in self._given:
            ids = outputs[name].reshape(-1)
            most = ids.view(U64).max(initial=0)
            if most >= known + len(new):
                raise RunError(f"the output {name!r} holds a number that stands for no string")
            words = self._words.take(ids, mode="clip")
            if most >= known:
                words[ids >= known] = np.array(new, object)[ids[ids >= known] - known]
            outputs[name] = words.reshape(outputs[name].shape)
        return outputs


def text_of(word: object, name: str) -> str:
    if not isinstance(word, str | bytes):
        raise InputError(
            f"the input {name!r} must hold strings, not {type(word).__name__}; pass an array of "
            "str, with rows of one length"
        )
    try:
        return word.decode() if isinstance(word, bytes) else word
    except UnicodeDecodeError:
        raise InputError(f"the input {name!r} holds {word!r}, which is not UTF-8") from None

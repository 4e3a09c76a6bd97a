"""Results of the latest runs of the IR, so that only what a pass has changed is computed again."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from fusewright.core.dtypes import U8, Array
from fusewright.debugging.snapshots import fingerprint

# Elements. So many of a result are enough to find the earlier one that it may be equal to.
_SAMPLE = 64


class Memo:
    """The results of formulas, by their operands.

    Results are read-only, and equal ones share their memory, so an address tells the content.
    """

    def __init__(self) -> None:
        # Each entry holds its operands, whose addresses its key has.
        self._results: dict[Hashable, tuple[Array, Sequence[Array]]] = {}
        self._older: dict[Hashable, tuple[Array, Sequence[Array]]] = {}
        self._by_sample: dict[Hashable, list[Array]] = {}
        self._fingerprints: dict[Hashable, tuple[Hashable, Array]] = {}

    def age(self) -> None:
        """Note that a pass has run, and drop what nothing has asked for since the one before."""
        self._older, self._results = self._results, {}
        self._by_sample, self._fingerprints = {}, {}
        for result in {id(result): result for result, _ in self._older.values()}.values():
            self._by_sample.setdefault(_sample(result), []).append(result)

    def result(
        self, formula: Hashable, operands: Sequence[Array], compute: Callable[[], Array]
    ) -> Array:
        """Recall a result, or `compute` it. It must depend on the formula and operands alone."""
        key = (formula, *map(self._stamp, operands))
        entry = self._results.get(key) or self._older.get(key)
        self._results[key] = entry = entry or (self._shared(compute()), operands)
        return entry[0]

    def _stamp(self, array: Array) -> Hashable:
        place = (array.ctypes.data, array.dtype, array.shape, array.strides)
        if not array.flags.writeable:
            return place
        if place not in self._fingerprints:
            self._fingerprints[place] = fingerprint(array), array
        return self._fingerprints[place][0]

    def _shared(self, result: Array) -> Array:
        alike = self._by_sample.setdefault(_sample(result), [])
        for other in alike:
            if np.array_equal(_bytes(other), _bytes(result)):
                return other.reshape(result.shape)
        result.flags.writeable = False
        alike.append(result)
        return result


def _bytes(array: Array) -> Array:
    return np.ravel(array).view(U8)


def _sample(array: Array) -> Hashable:
    return array.dtype, array.size, np.ravel(array)[:: array.size // _SAMPLE | 1].tobytes()

"""Constant tables that data indexes: directly where the keys are dense, or by a binary search."""

from __future__ import annotations

from typing import Any

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import I32, I64, Array
from fusewright.dialects.graph.builder import Tensor
from fusewright.dialects.graph.tables import look_up

# A table has a place for each number up to the largest key, if that takes no more for each key.
_PLACES_PER_KEY = 16


def entries(table: Array, places: Tensor, name: str = "table") -> Tensor:
    """`table[places]`, where a place outside it is the last."""
    found = look_up(places.builder.constant(table, name=name), places.reshape(places.shape or (1,)))
    return found.reshape(places.shape)


def item_of(x: Tensor, keys: Array, items: Array, default: Any, is_dense: bool = False) -> Tensor:
    """The item of each element's key. Of keys that are listed twice, the first counts."""
    keys, firsts = np.unique(keys, return_index=True)
    b, items = x.builder, items[firsts]
    if not len(keys):
        return b.full(x.shape, default, items.dtype)
    if dtypes.is_float(keys.dtype):
        if np.isnan(keys[-1]):
            return b.select(x.equals(x), item_of(x, keys[:-1], items[:-1], default), items[-1])
    elif is_dense or -1 <= keys[0] <= keys[-1] < _PLACES_PER_KEY * len(keys):
        table = np.full(int(keys[-1]) + 3, default, items.dtype)
        table[keys.astype(I64) + 1] = items
        return entries(table, x.to(I64).clip(-2, len(table)) + 1)
    ordered = b.constant(keys.reshape((*[1] * (x.rank - 1), -1)), name="keys")
    sought, place = x.reshape(x.shape or (1,)), b.full(x.shape or (1,), 0, I32)
    for level in reversed(range((len(keys) - 1).bit_length())):
        further = place + (1 << level)
        place = further.where(look_up(ordered, further) <= sought, place)
    found = entries(items, place).where(look_up(ordered, place).equals(sought), default)
    return found.reshape(x.shape)

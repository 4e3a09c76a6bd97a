"""The checksum of weights, which every load can afford. docs/using/shipping.md defines it.

A cryptographic hash takes ten times as long as reading the memory does. So SHA-256 sees only two
numbers for each page: the sums of its 64-bit words, and of their upper halves, each word times a
key of its own. Damage changes a lower half or an upper one, and so one of the 32 lowest bits of
some term. Whatever the damage is, only one set of keys in 2^32 would keep that term's sum the same.
"""

from __future__ import annotations

import hashlib

import numpy as np

from fusewright.core.dtypes import U8, Array
from fusewright.core.target import usable_cores
from fusewright.core.workers import Workers

# Bytes.
_PAGE = 4096
_KEYS = np.frombuffer(hashlib.shake_128(b"fusewright").digest(_PAGE), "<u8") | np.uint64(1)
# Pages that are summed together, and are still in a cache for their second sum.
_BLOCK = 128
# Pages that are worth a thread, and the threads that are enough to keep memory busy.
_SHARE, _MOST_THREADS = 2048, 8


def checksum(array: Array) -> str:
    """Give the checksum of an array's bytes, in row-major order."""
    pages, rest = _split(array)
    count = min(len(pages) // _SHARE, usable_cores(), _MOST_THREADS)
    if count < 2:
        return _digest(_sums(pages), rest)
    with Workers(count) as pool:
        return _digest(np.concatenate([*pool.map(_sums, np.array_split(pages, count))]), rest)


def plain_checksum(array: Array) -> str:
    """Give the checksum that saved models up to version 3 have.

    It has no keys, so it misses words that change places.
    """
    pages, rest = _split(array)
    return _digest(pages.sum(axis=1, dtype=np.uint64), rest)


def _split(array: Array) -> tuple[Array, Array]:
    """Split an array into the words of each whole page, and the bytes that are left."""
    data = np.ascontiguousarray(array).reshape(-1).view(U8)
    whole = len(data) // _PAGE * _PAGE
    return data[:whole].view("<u8").reshape(-1, len(_KEYS)), data[whole:]


def _sums(pages: Array) -> Array:
    sums, spare = np.empty((len(pages), 2), np.uint64), np.empty_like(pages[:_BLOCK])
    for start in range(0, len(pages), _BLOCK):
        block, own = pages[start : start + _BLOCK], sums[start : start + _BLOCK]
        # For integers, einsum is quicker than matmul.
        own[:, 0] = np.einsum("ij,j", block, _KEYS)
        own[:, 1] = np.einsum("ij,j", np.right_shift(block, 32, out=spare[: len(block)]), _KEYS)
    return sums


def _digest(sums: Array, rest: Array) -> str:
    return hashlib.sha256(sums.astype("<u8").tobytes() + rest.tobytes()).hexdigest()

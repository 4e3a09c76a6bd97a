import hashlib
import struct
from itertools import combinations

import numpy as np
import pytest

from fusewright.core import checksums
from fusewright.core.checksums import checksum

WORDS = np.random.default_rng(0).integers(0, 2**64, 5 * 512 + 3, np.uint64)


def as_documented(data):
    keys = [k | 1 for k in struct.unpack("<512Q", hashlib.shake_128(b"fusewright").digest(4096))]
    whole, digest = len(data) // 4096 * 4096, hashlib.sha256()
    for page in struct.iter_unpack("<512Q", data[:whole]):
        for shift in (0, 32):
            total = sum((word >> shift) * key for word, key in zip(page, keys))
            digest.update(struct.pack("<Q", total % 2**64))
    digest.update(data[whole:])
    return digest.hexdigest()


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("part", [np.s_[:0], np.s_[:100], np.s_[:4096], np.s_[3:], np.s_[::2]])
def test_it_is_what_the_format_says_however_it_is_shared_out(part, cores, monkeypatch):
    monkeypatch.setattr(checksums, "usable_cores", lambda: cores)
    monkeypatch.setattr(checksums, "_BLOCK", 2)
    monkeypatch.setattr(checksums, "_SHARE", 1)
    data = WORDS.view(np.uint8)[part]
    assert checksum(data) == as_documented(data.tobytes())


def test_damage_that_keeps_simpler_sums_is_seen():
    """A product of 64 bits forgets all but the parity of the words' highest bits."""
    top, copies = np.uint64(1 << 63), [WORDS, WORDS ^ np.uint64(1 << 63)]
    for a, b in combinations([0, 1, 2, 511, 512, 513, 1024, 2561], 2):
        copies += (swapped := WORDS.copy(), signs := WORDS.copy(), moved := WORDS.copy())
        swapped[[a, b]] = WORDS[[b, a]]
        signs[[a, b]] ^= top
        moved[[a, b]] += np.uint64([1, 2**64 - 1])
    copies.append(np.concatenate([WORDS[512:1024], WORDS[:512], WORDS[1024:]]))
    assert len(set(map(checksum, copies))) == len(copies)

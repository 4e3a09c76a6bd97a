"""Numbers of a few bits, packed into 32-bit words and scaled by block.

A word holds neighbours along the depth of a product. Number `4 * h + g` of a word is field `h` of
byte `g`, so one shift and one mask give four neighbours as bytes, which a dot product takes.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import F32, I32, Array
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term

WIDTHS = (2, 4, 8)
# What the sixteen fields of bitsandbytes' two formats stand for.
_FP4 = (0.0, 1 / 192, 2 / 3, 1.0, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
TABLES = {
    "fp4": np.array([*_FP4, *(-x for x in _FP4)], F32),
    "nf4": np.array(
        [
            *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036),
            *(0.0, 0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684),
            1.0,
        ],
        F32,
    ),
}


class Format(NamedTuple):
    """A field stands for its own value or, with a `table`, for that entry of it."""

    bits: int
    table: str | None = None

    @property
    def per_word(self) -> int:
        return 32 // self.bits

    def obstacle(self) -> str | None:
        """Why no word can have this format, or None if it is valid."""
        if self.bits not in WIDTHS:
            return f"expected fields of 2, 4 or 8 bits, found {self.bits}"
        if self.table and (self.table not in TABLES or self.bits != 4):
            return f"expected one of {', '.join(TABLES)} for 4 bits, found {self.table}"
        return None

    def words(self, fields: Array) -> Array:
        """The words that hold the fields along an array's last axis."""
        fours = np.ascontiguousarray(fields, dtypes.U8).view(dtypes.U32)
        fours = fours.reshape(*fields.shape[:-1], -1, self.per_word // 4)
        words = fours[..., 0].copy()
        for high in range(1, self.per_word // 4):
            words |= fours[..., high] << np.uint32(high * self.bits)
        return words.view(I32)

    def values(self, words: Array, places: Array) -> Array:
        """What the fields at some places stand for. A place counts on through later words."""
        shifts = places % 4 * 8 + places % self.per_word // 4 * self.bits
        fields = (words >> shifts.astype(I32)) & (2**self.bits - 1)
        return np.asarray(TABLES[self.table][fields] if self.table else fields.astype(F32))


@dataclass(eq=False, repr=False)
class Unpack(T.Computed):
    """`(field - zero) * scale`. The operands are the word, the field's place, `scale` and `zero`.

    With `rounds`, a product may round the other factor to bytes, by the same blocks.
    """

    format: Format
    rounds: bool

    def compute(self, *args: Array) -> Array:
        word, place, scale, zero = args
        return np.asarray((self.format.values(word, place) - zero) * scale)


class Rescale(T.Computed):
    """`steps * scale`, for a byte of steps. The third operand is the sum of its block's steps."""

    def compute(self, *args: Array) -> Array:
        return np.asarray(args[0].astype(F32) * args[1])


def expansion(term: Unpack | Rescale) -> Term:
    """The same value from plain arithmetic."""
    if isinstance(term, Rescale):
        return T.arithmetic("mul", T.cast(term.args[0], dtypes.I8, F32), term.args[1])
    (word, place, scale, zero), (bits, table) = term.args, term.format
    at = T.lookup(place)
    shift = T.position(at % 4 * 8 + at % term.format.per_word // 4 * bits).to(I32)
    field = T.apply("arith.shrui", word, shift) & (2**bits - 1)
    if not table:
        return T.arithmetic("mul", field.to(F32) - zero, scale)
    entries = [T.constant(entry, F32) for entry in TABLES[table]]
    for bit in range(bits):
        is_set = (field & (1 << bit)).differs(0)
        entries = [T.select(is_set, odd, even) for even, odd in zip(entries[::2], entries[1::2])]
    return T.arithmetic("mul", entries[0] - zero, scale)


def panel_of(value: Term, columns: Iterable[Axis]) -> int | None:
    """How many columns lie side by side, if a product's second operand is stored in panels."""
    read = value.args[0] if isinstance(value, Unpack | T.Cast) else value
    if not isinstance(read, T.Read) or read.guard or read.inputs or len(read.indices) < 3:
        return None
    if not isinstance(width := read.source.shape[-1], int) or width < 1:
        return None
    is_cut = any(read.indices[-1] in (axis.at, axis.at % width) for axis in columns)
    return width if is_cut or isinstance(value, Unpack) else None

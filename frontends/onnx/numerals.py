"""Casts between numbers and the letters of strings."""

from __future__ import annotations

import numpy as np

from fusewright.core import dtypes
from fusewright.core.dtypes import BOOL, F64, I32, I64, U64, DType
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.cumulative import running
from fusewright.frontends.onnx import regex, text
from fusewright.frontends.onnx.tables import entries

# As in ONNX Runtime, which prints floats with %.8g.
_DIGITS = 8
_NUMBER = r"(?i)\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)\s*"
_INTEGER = r"(?i)\s*[+-]?\d+(\.\d*)?(e[+-]?\d+)?\s*"
# An i64 holds any number of so many digits.
_I64_DIGITS = 18
# The letter of the digit 0.
_ZERO = ord("0") + 1
_TENS = np.array([10**n for n in range(20)], U64)


def _word(word: str, wanted: Tensor) -> Tensor:
    """A word's letters where `wanted` holds, and else zeros. They run along its last axis."""
    return text.constant(wanted.builder, [word]).squeeze(0).where(wanted, 0)


def _digits(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The last digits of a column of u64 as letters, and which of them are no leading zeros."""
    leading = x / x.builder.constant(_TENS[:count][::-1].copy())
    return leading.apply("rem", 10).to(I32) + _ZERO, leading > 0


def _whole(x: Tensor, count: int, least: int) -> Tensor:
    digits, shown = _digits(x, count)
    return digits.where(shown | (x.builder.iota(count) >= count - least), 0)


def _scaled(x: Tensor, exponent: Tensor) -> Tensor:
    """x * 10^exponent. Small powers of ten are exact, and two steps keep large ones finite."""
    first = exponent.clip(-300, 300)
    for part in (first, exponent - first):
        power = entries(np.array([float(f"1e{n}") for n in range(301)]), part.apply("abs"), "tens")
        x = (x / power).where(part < 0, x * power)
    return x


def spelled(x: Tensor) -> Tensor:
    """The letters of numbers."""
    if dtypes.is_float(x.dtype):
        return _spelled_floats(x.to(F64).unsqueeze(-1))
    x = x.to(U64 if x.dtype == U64 else I64).unsqueeze(-1)
    return text.joined([_word("-", x < 0), _whole(x.apply("abs").to(U64), len(_TENS), 1)])


def _spelled_floats(x: Tensor) -> Tensor:
    b, is_finite = x.builder, x.apply("abs") < np.inf
    size = x.apply("abs").where(is_finite, 0)
    exponent = (size.where(size > 0, 1).apply("log") / np.log(10)).apply("floor").to(I64)
    exponent = exponent + (_scaled(size, _DIGITS - 1 - exponent) >= 10**_DIGITS - 0.5).to(I64)
    whole = _scaled(size, _DIGITS - 1 - exponent).apply("roundeven").to(U64)
    is_plain, places = (exponent >= -4) & (exponent < _DIGITS), b.iota(_DIGITS)
    point, digits = exponent.where(is_plain, 0), _digits(whole, _DIGITS)[0]
    last = places.where(digits > _ZERO, 0).reduce("max", [-1])
    digits = digits.where(is_finite & (places <= last.maximum(point)), 0)
    points = _word(".", places.equals(point) & (point < last))
    pairs = b.concat([digits.unsqueeze(-1), points.unsqueeze(-1)], -1)
    return text.joined(
        [
            _word("-", (x.bitcast(I64) < 0) & x.equals(x)),
            _word("0.000", (point < 0) & (b.iota(5) <= -point)),
            pairs.reshape((*x.shape[:-1], 2 * _DIGITS)),
            _word("e-", ~is_plain & (exponent < 0)) + _word("e+", ~is_plain & (exponent > 0)),
            _whole(exponent.apply("abs").to(U64), 3, 2).where(~is_plain, 0),
            _word("NaN", ~x.equals(x)) + _word("INF", ~is_finite & x.equals(x)),
        ]
    )


def parsed(letters: Tensor, dtype: DType) -> Tensor:
    """The numbers that strings spell. An integer ends before a point or an exponent."""
    b, is_float = letters.builder, dtypes.is_float(dtype)
    is_number = text.is_match(letters, regex.parse(_NUMBER if is_float else _INTEGER))
    b.check_all(is_number, "a string is not a number")

    def among(wanted: str) -> Tensor:
        return (
            letters.unsqueeze(-1).equals(text.constant(b, [wanted])).reduce("max", [-1]).squeeze(-1)
        )

    def after(wanted: str) -> Tensor:
        return running(among(wanted).to(I64)) > 0

    def total(x: Tensor) -> Tensor:
        return x.reduce("max" if x.dtype == BOOL else "add", [-1])

    def integer(part: Tensor) -> Tensor:
        counts = running((is_digit & part).to(I64))
        tens = entries(_TENS.astype(I64), total((is_digit & part).to(I64)) - counts, "tens")
        value = total((digits * tens).where(is_digit & part, 0))
        return (-value).where(total(among("-") & part), value)

    digits = (letters - _ZERO).to(I64)
    is_digit, in_exponent, in_fraction = (digits >= 0) & (digits < 10), after("eE"), after(".")
    if not is_float:
        return integer(~in_exponent & ~in_fraction).squeeze(-1).to(dtype)
    # The digits from the first that is not 0 make an integer, as far as an i64 holds them.
    is_leading = is_digit & ~in_exponent
    counts = running((is_leading & after("123456789")).to(I64))
    whole = integer(~in_exponent & (counts <= _I64_DIGITS)).apply("abs").to(F64)
    shift = total(
        (is_leading & (counts > _I64_DIGITS)).to(I64) - (is_leading & in_fraction).to(I64)
    )
    size = _scaled(whole, integer(in_exponent) + shift).where(~total(among("iI")), np.inf)
    size = size.where(~total(among("aA")), np.nan)
    return (-size).where(total(among("-") & ~in_exponent), size).squeeze(-1).to(dtype)

"""The operands of a product whose register tiles unpack weights a block at a time.

Such a product has two depth axes: the blocks, and the places in one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.terms import term as T
from fusewright.terms.packing import Rescale, Unpack
from fusewright.terms.term import Axis, Term

_SCALES = ("f32", "f16", "bf16")
# The fewest lanes that a vector has on any target that has vectors.
_NARROWEST_VECTOR = 4


def _stored(value: Term) -> T.Read | None:
    """The plain read that a value is, or widens."""
    read = value.args[0] if isinstance(value, T.Cast) else value
    return read if isinstance(read, T.Read) and not read.guard and not read.inputs else None


class Weights(NamedTuple):
    words: T.Read
    scales: T.Read
    zeros: T.Read | T.Constant

    @staticmethod
    def of(b: Term) -> Weights | None:
        if not isinstance(b, Unpack):
            return None
        word, _, scale, zero = b.args
        words, scales = _stored(word), _stored(scale)
        zeros = zero if isinstance(zero, T.Constant) else _stored(zero)
        if words is not word or not (words and scales and zeros):
            return None
        is_byte = isinstance(zero, T.Cast) and zero.source == dtypes.U8
        are_floats = [dtypes.NAME[x.dtype] in _SCALES for x in (scales, zeros)]
        fits = are_floats[0] and (is_byte or are_floats[1])
        return Weights(words, scales, zeros) if fits else None


def weights_obstacle(
    b: Term, depth: Sequence[Axis], column: Axis, width: int, extents: Mapping[str, Index]
) -> str | None:
    """Why register tiles of a width cannot unpack `b` as it lies in memory."""
    if not isinstance(b, Unpack) or not (found := Weights.of(b)):
        return "its second operand is no packed weight with scales in memory"
    if width < _NARROWEST_VECTOR:
        return f"{width} columns fill no vector"
    per_word, place = b.format.per_word, b.args[1]
    if len(depth) != 2 or sym.symbols(depth[1].extent) or depth[1].extent % per_word != 0:
        return "its depth axes are not the blocks and the places in one"
    member, field = (sym.symbol(sym.fresh_name(name, extents)) for name in ("member", "field"))
    at = {column.name: column.at * width + member, depth[1].name: depth[1].at * per_word + field}
    known = {**extents, str(member): width, str(field): per_word}
    known[column.name] = sym.ceil_div(column.extent, width)
    known[depth[1].name] = depth[1].extent // per_word

    def within(index: Index) -> Index:
        return ranges.simplify(sym.substitute(index, at), known)

    if not isinstance(place, T.Position) or within(place.indices[0] % per_word) != field:
        return "the fields of a word are no neighbours along its depth"
    for read in (x for x in found if isinstance(x, T.Read)):
        address = within(T.address(read, extents))
        names = (str(member), str(field), *(axis.name for axis in reversed(depth)))
        steps = [sym.coefficient(address, name) for name in names]
        is_even = all(isinstance(step, int) for step in steps) and steps[:2] == [1, 0]
        if not is_even or (read is not found.words and steps[2] != 0):
            return f"its weights do not lie in blocks of panels of {width} columns"
        last = sym.substitute(address, {name: length - 1 for name, length in known.items()})
        if not ranges.is_nonnegative(sym.product(read.source.shape) - 1 - last):
            return f"its weights are not padded to a multiple of {width} columns"
    return None


def rounded_obstacle(a: Rescale, depth: Sequence[Axis], extents: Mapping[str, Index]) -> str | None:
    """Why register tiles cannot read a first operand that was rounded to bytes."""
    if any(_stored(arg) is not arg for arg in a.args):
        return "its first operand is not rescaled from plain reads"
    steps, scale, total = T.reads(*a.args)
    at = [T.address(read, extents) for read in (steps, scale, total)]
    along = [[sym.coefficient(index, axis.name) for index in at[:2]] for axis in depth]
    is_pair = total.source == scale.source and at[2] == at[1] + 1
    if not (is_pair and along[1] == [1, 0] and all(isinstance(step, int) for step in along[0])):
        return "its first operand has no dense blocks, each with its scale and then its total"
    return None

"""Finding the narrow types that a matrix product's operands can be packed in, with no loss."""

from __future__ import annotations

from typing import NamedTuple

from fusewright.core import dtypes
from fusewright.core.dtypes import F16, F32, I8, I16, I32, U8, DType
from fusewright.core.target import Target
from fusewright.dialects.graph.intervals import Intervals
from fusewright.dialects.graph.values import is_constant
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.terms.term import Term

# x86 without VNNI sums pairs of byte products in 16 bits. Two of 255 times this still fit.
SMALL_WEIGHT = 64


class Operands(NamedTuple):
    """The product of `a` and `b` is the wanted one plus `offset` times the sum of `b`.

    One lane takes `group` neighbouring elements of each at a time.
    """

    a: Term
    b: Term
    group: int = 1
    offset: Term | None = None


def _fits(term: Term, dtype: DType) -> bool:
    return Intervals().of_term(term).fits(dtype)


def _offset_to_unsigned(a: Term, product: Contraction) -> Term | None:
    """A value, the same all over the product, that takes `a` into the range of u8."""
    if _fits(a, U8) or _fits(a, I8):
        return T.constant(0 if _fits(a, U8) else 128, I32)
    if a.op == "select" and a.args[0].op == "holds" and a.args[2] is T.constant(0, I32):
        # Padding becomes the offset itself, which is in range when the zero point is.
        return _offset_to_unsigned(a.args[1], product)
    if a.op != "arith.subi":
        return None
    value, zero = a.args[0], T.rewrite(a.args[1], guard=lambda *_: ())
    if zero.symbols or any(term.op in ("checked", "holds") for term in T.walk(a.args[1])):
        return None
    for dtype, shift in ((U8, 0), (I8, 128)):
        if _fits(value, dtype) and _fits(zero, dtype):
            return zero + shift
    return None


def _as_bf16(term: Term) -> Term | None:
    """The bf16 value that an f32 term only widens, if there is one."""
    if term.op == "select" and term.args[2] is T.constant(0, F32):
        inner = _as_bf16(term.args[1])
        return inner and T.select(term.args[0], inner, 0)
    return term.args[0] if term.op == "cast" and term.data == (dtypes.BF16, F32) else None


def operands(product: Contraction, a: Term, target: Target) -> Operands:
    """`a` stands for `product.a`."""
    b = product.b
    is_weight = all(is_constant(read.data.key) for read in T.reads(b))
    if target.lanes == 1:
        return Operands(a, b)
    if "avx512_bf16" in target.features and (halves := _as_bf16(a)) and (other := _as_bf16(b)):
        return Operands(halves, other, 2)
    if b.dtype == F32 and b.op == "cast" and is_weight:
        # Every u8 is a bf16, and the loop dialect's integers have no sign to tell it from i8.
        narrow = {F16: F16, dtypes.BF16: dtypes.BF16, I8: I8, U8: dtypes.BF16}.get(b.data[0])
        return Operands(a, b.to(narrow) if narrow else b)
    if dtypes.signed(b.dtype) != I32 or not (_fits(product.a, I16) and _fits(b, I16)):
        return Operands(a, b)
    has_vnni = any(feature.endswith("_vnni") for feature in target.features)
    is_small = max(map(abs, Intervals().of_term(b))) <= SMALL_WEIGHT
    has_bytes = has_vnni or (is_small and "avx2" in target.features)
    if has_bytes and is_weight and _fits(b, I8) and (offset := _offset_to_unsigned(a, product)):
        return Operands(T.cast(a + offset, I32, U8), T.cast(b, I32, I8), 4, offset)
    return Operands(T.cast(a, I32, I16), T.cast(b, I32, I8 if _fits(b, I8) else I16), 2)

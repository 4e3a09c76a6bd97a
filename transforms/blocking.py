"""The cost model for register tiles, which passes of the fusion and tile levels share."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, Array, DType
from fusewright.core.symbolic import Index
from fusewright.core.target import Target
from fusewright.dialects.attributes import IndexAttr
from fusewright.dialects.graph.intervals import Intervals
from fusewright.dialects.graph.values import possible_arrays
from fusewright.dialects.products import is_weight
from fusewright.terms import patches, toom_cook
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.contraction import Contraction
from fusewright.terms.evaluate import evaluate
from fusewright.terms.packing import panel_of
from fusewright.terms.term import Axis, Term

# Each row of a register tile may need a pointer of its own, and x86-64 has few to spare.
_MOST_ROWS = 8
# The rows of a paired product share one pointer, so its tile may be taller, which keeps it fast
# beside a busy sibling thread. An open number of rows would too often leave a large remainder.
_MOST_PAIRED_ROWS = 12
# Independent sums that keep two FMA units with a latency of four cycles busy, with some slack.
_SUMS_IN_FLIGHT = 10
# What loading a vector costs, in multiply-adds of vectors.
_LOAD_COST = 1.25
# Vector registers. AVX2 has so many, and AVX-512 and NEON have twice as many.
_FEW_REGISTERS = 16
# Vectors across a register tile at most: of a single row, of several rows, and of at least
# `_SEVERAL_ROWS` on a target with few registers.
_WIDEST_ROW, _WIDEST_TILE, _WIDEST_TALL_TILE = 8, 4, 3
_SEVERAL_ROWS = 4
# Rows of a register tile that unpacks its weights, with few registers and with many.
_PACKED_ROWS_OF_FEW, _PACKED_ROWS_OF_MANY = 4, 6
# Tiles that a large product is cut into at least, so that threads can share it evenly.
ENOUGH_TILES = 16
# Rows. A product with fewer mostly waits for its weights.
MANY_ROWS = 24
# Keys that an online softmax takes at a time. Rescaling its sums costs little beside so many.
KEY_BLOCK = 256


def even_block(extent: Index, most: int, multiple: int = 1) -> int:
    """A block size of at most about `most` that leaves no small remainder."""
    most = max(most // multiple, 1)
    if isinstance(extent, int):
        units = max(-(-extent // multiple), 1)
        most = -(-units // -(-units // most))
    return most * multiple


def register_columns(block: IndexAttr | None, target: Target) -> int:
    """A stage's `block`, rounded up to whole vectors."""
    return -(-(block.number if block else 1) // target.lanes) * target.lanes


def register_rows(rows: Index, columns: int, dtype: DType, target: Target) -> int:
    """The height of the tallest useful register tile of this width."""
    vectors = -(-columns // target.lanes)
    registers = target.registers * 4 // max(dtype.itemsize, 4)
    # One register for each vector of b, and one for an element of a.
    return even_block(rows, max(min((registers - vectors - 1) // vectors, _MOST_ROWS), 1))


def packed_columns(target: Target) -> int:
    """The width of the panels of packed weights and of states, and so of their register tiles."""
    return 2 * target.lanes


def lies_in_panels(b: Term, columns: Iterable[Axis], target: Target) -> bool:
    """Whether a product's second operand is stored in panels of that width."""
    return panel_of(b, columns) == packed_columns(target)


def packed_rows(rows: Index, target: Target) -> int:
    """The height of a tile of packed weights. Each sum needs a second register for dot products."""
    has_few = target.registers <= _FEW_REGISTERS
    return even_block(rows, _PACKED_ROWS_OF_FEW if has_few else _PACKED_ROWS_OF_MANY)


def paired_rows(rows: Index, columns: int, target: Target) -> int:
    """The height of a tile of pairs. They take two registers for each vector of b, and two more."""
    vectors = -(-columns // target.lanes)
    most = _MOST_PAIRED_ROWS if isinstance(rows, int) else _MOST_ROWS
    return even_block(rows, max(min((target.registers - 2) // vectors - 2, most), 1))


def best_block(rows: Index, product: Contraction, target: Target) -> int:
    """The columns of the tile that spends the fewest cycles on a product, padding included."""
    total, dtype = max(count(product.columns), 1), product.a.dtype

    def cost(vectors: int) -> float:
        width = vectors * target.lanes
        height = register_rows(rows, width, dtype, target)
        # In halves of a cycle: the multiply-adds, or else their latency, or else the loads.
        step = max(height * vectors, _SUMS_IN_FLIGHT, _LOAD_COST * (height + vectors))
        padding = -(-total // width) * width / total
        return round(padding * step / (height * vectors), 2)

    # Rows that no tile can share leave the registers to the columns.
    has_few = target.registers <= _FEW_REGISTERS
    is_tall = has_few and sym.estimate(rows) >= _SEVERAL_ROWS
    widest = _WIDEST_ROW if rows == 1 else _WIDEST_TALL_TILE if is_tall else _WIDEST_TILE
    # Of equal costs the widest tile wins, since it has the fewest row pointers. With few registers,
    # or for pairs, the narrowest does, since its panels are the smallest.
    is_plain = (
        dtype == F32 and is_weight(product.b) and not bf16_factors(product.a, product.b, target)
    )
    may_pair = target.adders and is_plain and sym.estimate(rows) >= MANY_ROWS
    choices = range(1, widest + 1) if may_pair or has_few else range(widest, 0, -1)
    return min(choices, key=cost) * target.lanes


def resident_bytes(target: Target) -> int:
    """How much of an operand stays in L2 while the other one and the results go by."""
    return target.l2 * 5 // 8


def panel_bytes(target: Target) -> int:
    """How much of its second operand a tile should read, where the passes are free to choose."""
    return target.l2 // 4


def has_bf16_dots(target: Target) -> bool:
    return "avx512_bf16" in target.features


def has_vnni(target: Target) -> bool:
    return any(feature.endswith("_vnni") for feature in target.features)


def unpadded(term: Term) -> Term | None:
    """What a term is where it is not padded with zeros, if it is padded."""
    is_padded = isinstance(term, T.Select) and term.args[2] is T.constant(0, term.dtype)
    return term.args[1] if is_padded else None


def _as_bf16(term: Term) -> Term | None:
    """The bf16 value that an f32 term only widens, if there is one."""
    if inside := unpadded(term):
        inner = _as_bf16(inside)
        return inner and T.select(term.args[0], inner, 0)
    widens = isinstance(term, T.Cast) and (dtypes.NAME[term.source], term.target) == ("bf16", F32)
    return term.args[0] if widens else None


def bf16_factors(a: Term, b: Term, target: Target) -> tuple[Term, Term] | None:
    """Two factors as bf16, if they are that and the target multiplies pairs of those."""
    if has_bf16_dots(target) and (first := _as_bf16(a)) and (second := _as_bf16(b)):
        return first, second
    return None


def point_type(product: Contraction, side: int, target: Target) -> DType:
    """The element type of a convolution's operands after Winograd's transforms."""
    if dtypes.is_integer(product.a.dtype):
        return dtypes.I16
    is_plain = patches.only_add(product, side)
    return dtypes.BF16 if is_plain and bf16_factors(product.a, product.b, target) else F32


def _heaviest_column(product: Contraction) -> int:
    """The largest sum of the sizes of one column's weights, in any call."""
    total = T.reduce("add", product.depth, T.maximum(product.b, 0 - product.b))
    choices = {read.source: possible_arrays(read.source.key) for read in T.reads(total)}

    def in_call(n: int) -> Array:
        return evaluate(total, product.columns, lambda x: choices[x][n % len(choices[x])])

    calls = range(max(map(len, choices.values()), default=1))
    return max(int(in_call(n).max(initial=0)) for n in calls)


def point_overflow(product: Contraction, side: int | None = None) -> str | None:
    """Why Winograd's algorithm might not give the exact sums of a convolution of integers.

    Without a `side`, it is asked of the smallest patch, whose values grow the least.
    """
    if not dtypes.is_integer(product.a.dtype):
        return None
    a, b = (max(map(abs, Intervals().of_term(x))) for x in (product.a, product.b))
    cuts = patches.sweeps(product, side or patches.sides(product)[0])
    inputs = a * math.prod(toom_cook.input_growth(cut.span) for cut in cuts)
    filters = (toom_cook.of_filter(cut.span, cut.taps, is_exact=True) for cut in cuts)
    weights = b * math.prod(abs(matrix).sum(axis=1).max() for matrix in filters)
    if max(inputs, weights) >= 2**15:
        return "its transformed operands may overflow 16 bits"
    room = 2 ** (31 - toom_cook.spare_bits(cut.span for cut in cuts))
    if a * b * count(product.depth) >= room and a * _heaviest_column(product) >= room:
        return "its sums may overflow 32 bits before they are divided"
    return None

"""Which reductions can run as matrix products, or by Winograd's algorithm, and why others cannot.

Verifiers and passes ask the same questions here, so a schedule that verifies can be carried out.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence
from dataclasses import replace

from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.dialects.graph.values import is_constant
from fusewright.terms import axes as spaces
from fusewright.terms import patches
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction, as_contraction, as_convolution
from fusewright.terms.term import Axis, Term


def is_weight(value: Term) -> bool:
    """Whether it reads nothing but constants."""
    return all(is_constant(read.source.key) for read in T.reads(value))


def is_known(value: Term, axes: Sequence[Axis]) -> bool:
    """Whether a term over some axes can be worked out at compile time."""
    extents = (axis.extent for axis in (*axes, *T.reduced_axes(value)))
    return not sym.symbols(*extents) and value.symbols <= dict(axes).keys() and is_weight(value)


def reads_any(value: Term, tensors: Container[Hashable]) -> bool:
    return any(read.source.key in tensors for read in T.reads(value))


def contraction(
    axes: Sequence[Axis], body: Term, nearby: Container[Hashable] = ()
) -> Contraction | None:
    """A stage as a matrix product. `nearby` are the tensors made tile by tile beside it."""
    return as_contraction(axes, body, is_weight, lambda value: reads_any(value, nearby))


def convolution(axes: Sequence[Axis], body: Term) -> Contraction | None:
    """A stage as Winograd's algorithm takes it: the image times the filter."""
    return as_convolution(axes, body, is_weight)


def for_registers(product: Contraction, nearby: Container[Hashable]) -> Contraction | str:
    """The product with just the columns that a register tile can share `a` over, or why not."""
    columns = tuple(axis for axis in product.columns if axis.name not in product.a.symbols)
    if product.a.dtype.itemsize < 4:
        return "it sums in a type of under 32 bits, which register tiles do not hold"
    if not columns:
        return "no axis belongs to its second operand alone"
    if not (product.rows or is_weight(product.b) or product.is_in_panels):
        return "with one row, packing its second operand in each run costs as much as the product"
    if reads_any(product.b, nearby):
        return "its second operand is made in the same tile, so it cannot be packed beforehand"
    return replace(product, columns=columns)


def in_groups(axes: Sequence[Axis], body: Term) -> tuple[Sequence[Axis], Term]:
    """A stage as `split-axes` will leave it, so that a convolution's groups are a batch axis."""
    axes, body = spaces.without_divisions(axes, body)
    if isinstance(body, T.Reduce):
        body = T.reduction(
            body.combiner, *spaces.without_divisions(body.axes, body.body, dict(axes))
        )
    return axes, body


def block_obstacle(axes: Sequence[Axis], body: Term, nearby: Container[Hashable]) -> str | None:
    """Why a stage has no register tile whose columns could be given."""
    product = contraction(*in_groups(spaces.live(axes), body), nearby)
    found = for_registers(product, nearby) if product else "it is no matrix product"
    return found if isinstance(found, str) else None


def winograd_obstacle(
    product: Contraction | None, is_alone: bool, side: int | None = None
) -> str | None:
    """Why Winograd's algorithm cannot compute a stage, with patches of `side` results if given.

    A stage `is_alone` if nothing but a pointwise epilogue shares its tiles.
    """
    if not (
        product
        and product.sliding
        and product.a.dtype in (dtypes.F32, dtypes.I32)
        and patches.channels(product)
        and patches.swept(product.a, product)
    ):
        return "it is no convolution of f32 or i32 over several channels"
    if not is_known(product.b, product.columns + product.depth):
        return "the filter is not a constant, so each run would have to transform it"
    if not is_alone:
        return "its kernel has more than a pointwise epilogue"
    if side is not None and side not in (sides := patches.sides(product)):
        return f"its patches give {sides[0]} to {sides[-1]} results along each window"
    return None

"""Whether it pays for some stages to run tile by tile in one kernel."""

from __future__ import annotations

from fusewright.core.target import Target
from fusewright.dialects.graph.values import is_constant
from fusewright.terms import term as T
from fusewright.terms.contraction import Contraction
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.access import Pattern
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.passes import Refusal

# Stages. Each has tile-local memory and its own loops.
_MOST_STAGES = 24
# Tiles. With fewer than this, threads cannot share a kernel out evenly.
_ENOUGH_TILES = 8
# Rows. With this many, a matrix product has work for every thread without splitting its columns.
_ENOUGH_ROWS = 64
# Elements. A kernel of no more than this is a few tiles, however its axes are shared.
_SMALL_KERNEL = 1 << 15


def illegal(kernel: Kernel) -> Refusal | None:
    """What the lowering cannot do. It can run any other kernel, if perhaps slowly."""
    if len(kernel.stages) > _MOST_STAGES:
        return Refusal(f"a kernel holds at most {_MOST_STAGES} stages")
    return None


def refusal(kernel: Kernel, target: Target) -> Refusal | None:
    if found := illegal(kernel):
        return found
    if _has_small_feeder(kernel):
        return Refusal(
            "it is small and is broadcast, so sharing tiles would only constrain its reader"
        )
    tiles = max(access.count(a for a in kernel.stages[0].axes if a.name in kernel.tile), 1)
    products = [*filter(None, map(access.contraction_of, kernel.stages))]
    if products:
        return _product_refusal(kernel, products, tiles, target)
    for stage in kernel.stages:
        whole = all(a.name in kernel.tile or a.extent == 1 for a in stage.axes)
        if not whole and access.pattern_of(stage) is Pattern.WINDOW:
            return Refusal("the windows of neighbouring tiles overlap")
    # A reduction to one value is a single tile wherever it is.
    divisible = [stage for stage in kernel.stages if stage.points > tiles]
    largest = max((access.count(stage.axes + stage.reduced) for stage in divisible), default=0)
    if largest * 4 // tiles > target.l2 and tiles < _ENOUGH_TILES:
        return Refusal("the reader needs so much of it at once that tiles would not fit the cache")
    return None


def _has_small_feeder(kernel: Kernel) -> bool:
    """Whether a stage that owes nothing to the kernel's large stages is far smaller than they."""
    own = {stage.result.key for stage in kernel.stages}
    widest = max(stage.points for stage in kernel.stages)
    return widest > _SMALL_KERNEL and any(
        stage.points * _ENOUGH_TILES <= widest
        and not stage.reduced
        and all(read.source.key not in own for read in stage.reads)
        for stage in kernel.stages
    )


def _product_refusal(
    kernel: Kernel, products: list[Contraction], tiles: int, target: Target
) -> Refusal | None:
    tile = set(kernel.tile)
    own = {stage.result.key for stage in kernel.stages}
    if any(read.source.key in own for product in products for read in T.reads(product.b)):
        return Refusal("a matrix product needs all of its second operand before it starts")
    if any(axis.name not in tile for product in products for axis in product.rows + product.batch):
        return Refusal(
            "the reader needs several rows at once, and a matrix product is tiled by rows"
        )
    if len({frozenset(axis.name for axis in product.rows) for product in products}) > 1:
        return Refusal("the matrix products are tiled along different rows")
    if len(products) > 1 and any(w.stride == 1 for p in products for w in p.sliding):
        return Refusal("a convolution is faster by itself, with Winograd's algorithm")
    whole_rows = [p for p in products if any(axis.name not in tile for axis in p.columns)]
    if any(product.is_windowed for product in whole_rows):
        return Refusal("the convolution is faster in tiles of channels, and the reader needs all")
    sizes = [access.count(p.columns + p.depth) * p.b.dtype.itemsize for p in whole_rows]
    weights = [
        size
        for size, product in zip(sizes, whole_rows)
        if all(is_constant(read.source.key) for read in T.reads(product.b))
    ]
    if sum(weights) > target.l2 // 2 or (sum(sizes) > target.l2 // 2 and tiles < _ENOUGH_ROWS):
        return Refusal(
            f"each tile would need whole rows, and so {sum(sizes) >> 10} KiB of matrices, which "
            "do not stay in the cache"
        )
    return None

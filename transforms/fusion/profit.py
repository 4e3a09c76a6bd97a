"""Whether it pays for some stages to run tile by tile in one kernel."""

from __future__ import annotations

import re

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.core.target import Target
from fusewright.dialects.fusion import Stage
from fusewright.dialects.graph.values import is_constant
from fusewright.dialects.products import winograd_obstacle
from fusewright.terms import patches
from fusewright.terms import term as T
from fusewright.terms.axes import count
from fusewright.terms.contraction import Contraction, windows
from fusewright.transforms import blocking
from fusewright.transforms.fusion import access
from fusewright.transforms.fusion.access import Pattern
from fusewright.transforms.fusion.flow import Kernel
from fusewright.transforms.fusion.grouping import whole_tile
from fusewright.transforms.fusion.verdicts import amount, figure, impossible, unprofitable
from fusewright.transforms.passes import Refusal

# Stages. Each has tile-local memory and its own loops.
_MOST_STAGES = 24
# Tiles. With fewer than this, threads cannot share a kernel out evenly.
_ENOUGH_TILES = 8
# Rows. With this many, a matrix product has work for every thread without splitting its columns.
_ENOUGH_ROWS = 64
# Elements. A kernel of no more than this is a few tiles, however its axes are shared.
_SMALL_KERNEL = 1 << 15
# The op types of convolutions, in any front end. They change only the words of a reason.
_CONV = re.compile("conv(?!ert)", re.IGNORECASE)


def illegal(kernel: Kernel) -> Refusal | None:
    """What the lowering cannot do. It can run any other kernel, if perhaps slowly."""
    if len(kernel.stages) > _MOST_STAGES:
        return impossible(f"a kernel holds at most {_MOST_STAGES} stages")
    return None


def refusal(kernel: Kernel, target: Target) -> Refusal | None:
    """Why these stages cannot be one kernel, or why that would not pay."""
    if found := illegal(kernel):
        return found
    why = _drawback(kernel, target)
    return unprofitable(why) if why else None


def _drawback(kernel: Kernel, target: Target) -> str | None:
    widest = max(stage.points for stage in kernel.stages)
    if small := _small_feeder(kernel, widest):
        return (
            f"{small.points} values are broadcast over {widest}, so sharing tiles would only "
            "constrain their reader"
        )
    tiles = max(count(a for a in kernel.stages[0].axes if a.name in kernel.tile), 1)
    products = [stage.contraction for stage in kernel.stages if stage.contraction]
    if products:
        return _product_drawback(kernel, products, tiles, target)
    for stage in kernel.stages:
        whole = all(a.name in kernel.tile or a.extent == 1 for a in stage.axes)
        if not whole and access.pattern_of(stage) is Pattern.WINDOW:
            return (
                f"tiles cannot be cut along windows of {count(stage.reduced)} elements, "
                f"so there would be at most {tiles}"
            )
    # A reduction to one value is a single tile wherever it is.
    divisible = [stage for stage in kernel.stages if stage.points > tiles]
    largest = max((count(stage.axes + stage.reduced) for stage in divisible), default=0)
    if (size := largest * F32.itemsize // tiles) > target.l2 and tiles < _ENOUGH_TILES:
        return f"a tile would work on {amount(size)} at once, and L2 holds {amount(target.l2)}"
    return None


def _small_feeder(kernel: Kernel, widest: int) -> Stage | None:
    """A stage that owes nothing to the kernel's large stages, and is far smaller than they."""
    own = {stage.result.key for stage in kernel.stages}
    for stage in kernel.stages if widest > _SMALL_KERNEL else ():
        is_small = stage.points * _ENOUGH_TILES <= widest and not stage.reduced
        if is_small and all(read.source.key not in own for read in stage.reads):
            return stage
    return None


def _product_drawback(
    kernel: Kernel, products: list[Contraction], tiles: int, target: Target
) -> str | None:
    tile = set(kernel.tile)
    own = {stage.result.key for stage in kernel.stages}
    for product in products:
        if any(read.source.key in own for read in T.reads(product.b)):
            size = amount(_operand_bytes(product))
            return f"a matrix product needs all {size} of its second operand before it starts"
    for product in products:
        rows, batch = ([a for a in x if a.name not in tile] for x in (product.rows, product.batch))
        if rows or batch:
            kind = _rows_of(product, kernel) if rows else "matrix products"
            held = figure(sym.product(axis.extent for axis in rows or batch))
            return f"{_misfit(kernel)}, so one tile would have to hold {held} {kind}"
    if len({frozenset(axis.name for axis in product.rows) for product in products}) > 1:
        counts = " and ".join(str(count(product.rows)) for product in products)
        return f"the matrix products are tiled along different rows, of which they have {counts}"
    for product in products if len(products) > 1 else ():
        if _suits_winograd(product):
            taps = "x".join(str(window.tap.extent) for window in product.sliding)
            return (
                f"a window of {taps} can use Winograd's algorithm only in a kernel of its own, "
                f"with as few as {patches.least_share(product):.0%} of its multiplications"
            )
    whole_rows = [p for p in products if any(axis.name not in tile for axis in p.columns)]
    for product in (product for product in whole_rows if product.is_windowed):
        return (
            "a convolution is faster in tiles of channels, and here a tile would need all "
            f"{count(product.columns)}"
        )
    sizes = [*map(_operand_bytes, whole_rows)]
    weights = [
        size
        for size, product in zip(sizes, whole_rows)
        if all(is_constant(read.source.key) for read in T.reads(product.b))
    ]
    room = target.l2 // 2  # The rows and the results need the other half.
    if sum(weights) > room or (sum(sizes) > room and tiles < _ENOUGH_ROWS):
        return (
            f"each tile would need whole rows, and so {amount(sum(sizes))} of matrices, where "
            f"{amount(room)} stay in the cache"
        )
    return None


def _suits_winograd(product: Contraction) -> bool:
    """Whether a convolution could use that algorithm, and gain by it, if it were left alone."""
    if not any(window.stride == 1 for window in product.sliding):
        return False
    return not (winograd_obstacle(product, is_alone=True) or blocking.point_overflow(product))


def _operand_bytes(product: Contraction) -> int:
    return count(product.columns + product.depth) * product.b.dtype.itemsize


def _rows_of(product: Contraction, kernel: Kernel) -> str:
    """What a reason calls a product's rows. To a user, a 1x1 convolution is no matrix product."""
    stage = next(stage for stage in kernel.stages if stage.contraction == product)
    is_convolution = product.is_windowed or any(_CONV.search(x.op_type) for x in stage.origin)
    return "pixels of a convolution" if is_convolution else "rows of a matrix product"


def _window(reader: Stage, reads: list[T.Read]) -> list[str]:
    """The sides of the window through which a stage reads, whether or not windows overlap."""
    taps = {w.tap for read in reads for w in windows(read, reader.axes, reader.reduced)}
    for index in (index for read in reads for index in read.indices):
        if any(sym.coefficient(index, axis.name) for axis in reader.axes):
            taps.update(axis for axis in reader.reduced if sym.coefficient(index, axis.name))
    return [str(axis.extent) for axis in reader.reduced if axis in taps]


def _misfit(kernel: Kernel) -> str:
    """What the last stage, which is the one that joins, does to the tiles of the others."""
    *others, reader = kernel.stages
    makers = {stage.result.key: stage for stage in others}
    reads = [read for read in reader.reads if read.source.key in makers]
    if sides := _window(reader, reads):
        return f"the reading kernel's window of {'x'.join(sides)} reaches across tiles"
    indices = [i for read in reads for i in read.indices if not isinstance(i, int)]
    if moved := [i for i in indices if sym.as_name(i) is None]:
        is_linear = all(len({*sym.atoms(i)}) == 1 for i in moved)
        how = "strided or shifted" if is_linear else "in another shape"
        return f"the reading kernel takes it {how}"
    if any(len({read.indices for read in reads if read.source.key is key}) > 1 for key in makers):
        return "the reading kernel takes it in two different orders"
    if reader.contraction is None:
        if any(not read.symbols.isdisjoint(dict(reader.reduced)) for read in reads):
            return "the reading kernel reduces it"
        if any(not read.symbols.issuperset(whole_tile(reader.axes)) for read in reads):
            return "the reading kernel broadcasts it"
    return "the two kernels are cut along different axes"

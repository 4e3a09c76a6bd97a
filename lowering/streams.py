"""Choosing what to fetch into the cache while a matrix product keeps the FMA units busy.

Before each register tile, its rows ask for a few lines: of what the stages after the product
will read and write, and of the next tile's first operand.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fusewright.core import symbolic as sym
from fusewright.core.target import Target
from fusewright.core.weights import ALIGNMENT
from fusewright.lowering.plan import COLUMN, ROW, Local, Nest, Packed, Phase, Product, Stream
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Term
from fusewright.transforms.fusion import access

# Bytes for each row of a register tile. Asking for more at once stalls the core.
_LONGEST_RUN = 8 * ALIGNMENT


def with_streams(phase: Phase, target: Target) -> Phase:
    steps = list(phase.steps)
    products = [(place, step) for place, step in enumerate(steps) if isinstance(step, Product)]
    ends = [*(place for place, _ in products[1:]), len(steps)]
    for (place, product), end in zip(products, ends):
        if not product.axes and not product.depth_block:
            later = (step for step in steps[place + 1 : end] if isinstance(step, Nest))
            found = [*_next_rows(product, phase), *_epilogue(product, later, phase)]
            wanted = (stream for stream in dict.fromkeys(found) if _pays(stream, target))
            steps[place] = replace(product, streams=tuple(wanted))
    return replace(phase, steps=steps)


def _pays(stream: Stream, target: Target) -> bool:
    is_short = stream.length * stream.start.dtype.itemsize <= _LONGEST_RUN
    return is_short and access.size_in_bytes(stream.start.data) > target.l2


def _next_rows(product: Product, phase: Phase) -> Iterator[Stream]:
    """The first operand's next rows, if the next tile goes on to them with the same columns."""
    if len(product.depth) == 1 and (not phase.inner or phase.tiled[-1] is phase.inner):
        below = {ROW: sym.symbol(ROW) + phase.outer[-1].block}
        yield from _spread([T.substitute(product.a, below)], product.depth[0], product)


def _epilogue(product: Product, nests: Iterable[Nest], phase: Phase) -> Iterator[Stream]:
    for nest in nests:
        if any(term.op == "reduce" for term in T.walk(*nest.terms())):
            continue
        if phase.inner and not nest.axes:
            reads = _dense_rows(nest.terms(), COLUMN)
            yield from (Stream(read, product.registers.columns) for read in reads)
        elif not phase.inner and len(nest.axes) == 1:
            yield from _spread(nest.terms(), nest.axes[0], product)


def _spread(terms: Iterable[Term], axis: Axis, product: Product) -> Iterator[Stream]:
    """Whole rows along an axis, an even share of them with each panel of the product."""
    width = product.registers.columns
    panels = max(-(-access.count([product.column]) // width), 1)
    share = -(-access.count([axis]) // panels)
    for read in _dense_rows(terms, axis.name):
        yield Stream(T.substitute(read, {axis.name: sym.symbol(COLUMN) // width * share}), share)


def _dense_rows(terms: Iterable[Term], name: str) -> Iterator[Term]:
    """The plain reads and stores of the model's tensors that run along an axis in each row."""
    for read in T.reads(*terms):
        is_plain = not (read.guard or read.inputs or isinstance(read.data.key, Local | Packed))
        if is_plain and ROW in read.symbols and sym.coefficient(read.index[0], name) == 1:
            yield read

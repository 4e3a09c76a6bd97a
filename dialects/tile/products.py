"""`tile.product`: the step that computes a matrix product, a register tile at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, var_operand_def

from fusewright.core import dtypes, ranges
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I8, U8, DType
from fusewright.core.symbolic import Index
from fusewright.dialects import program, scalar
from fusewright.dialects.attributes import (
    AxesAttr,
    IndexAttr,
    IndicesAttr,
    TensorType,
    WordAttr,
    tensor_type,
)
from fusewright.dialects.base import require, require_kind
from fusewright.dialects.loop import COLUMN, ROW, verify_pairs
from fusewright.dialects.tile import blocks
from fusewright.dialects.tile.bodies import Reader, Write, Writer
from fusewright.dialects.tile.kernels import PhaseOp, StepOp
from fusewright.dialects.tile.tensors import AccessOp, StoringOp, is_local
from fusewright.terms import pairs
from fusewright.terms import term as T
from fusewright.terms.axes import step_along
from fusewright.terms.packing import Rescale, Unpack
from fusewright.terms.term import Axis, Term

# For each type of a sum, the types that its two factors may have.
_FACTORS = {
    "f32": ("f32 x f32", "f32 x f16", "f32 x bf16", "f32 x i8", "bf16 x bf16"),
    "f64": ("f64 x f64",),
    "i32": ("i32 x i32", "i16 x i16", "i16 x i8", "i8 x i8"),
    "i64": ("i64 x i64",),
}
# The sums of one register tile: four times what any register file holds. The C has a variable for
# each vector of them.
_MOST_SUMS = 2048


@irdl_op_definition
class AccumulateOp(StoringOp):
    """Ends a product: the element is the sum of `a` times `b`, widened. An i8 `a` is unsigned."""

    name = "tile.accumulate"
    FIXED: ClassVar = 3
    a = operand_def()
    b = operand_def()
    sums = operand_def(TensorType)
    indices = var_operand_def()

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), ProductOp), "expected a tile.product around it")
        require(is_local(self.sums), "expected to sum into a tile.local")
        self.verify_access()
        total = dtypes.NAME[dtypes.signed(tensor_type(self.sums).dtype)]
        found = " x ".join(dtypes.NAME[scalar.dtype_of(value.type)] for value in (self.a, self.b))
        known = _FACTORS.get(total, ())
        require(found in known, f"expected one of {list(known)} for {total} sums, found {found}")


@irdl_op_definition
class PrefetchOp(AccessOp):
    """A hint that `length` elements from this one on are needed soon. They need not exist.

    It is given for each row of a register tile, with the column axis at the tile's first column.
    """

    name = "tile.prefetch"
    FIXED: ClassVar = 1
    tensor = operand_def(TensorType)
    indices = var_operand_def()
    length = prop_def(IndexAttr)

    def verify_(self) -> None:
        product = require_kind(self.parent_op(), ProductOp, "expected a register tile around it")
        require(product.rows, "expected a register tile around it")
        self.verify_access()
        require(self.length.number > 0, f"expected a positive length, found {self.length.data}")
        is_plain = not (self.guard or self.lookups or is_local(self.tensor))
        is_plain &= sym.symbols(*self.at).isdisjoint(product.over.names)
        require(is_plain, "expected no guard, no local, and no index from data or from the depth")


class Operands(NamedTuple):
    a: Term
    b: Term
    place: Term


@irdl_op_definition
class ProductOp(StepOp):
    """At each point of its axes, the sum `over` the depth of two scalars' product.

    Its row axis is the phase's last outer one. Its column axis is the phase's inner one or, if
    there is none, its own last one. `columns` is the width of a register tile, to which the sums
    and the panels of `b` are padded.

    With `rows` it runs by register tiles of that height, and otherwise as a plain reduction.
    `tails` are lower register tiles for the rows that are left over. `split` is how much of the
    first depth axis is summed at a time. With `ahead`, `b` is prefetched that many elements ahead,
    and `shares` neighbouring strips of rows each fetch a part.

    Register tiles take plain reads. `b` may also be a `scalar.unpack` of reads, if the depth axes
    are its blocks and their places, and `a` may then be a `scalar.rescale` of reads.

    `paired` names the last depth axis, whose first two steps then give `(a0 + b1) * (a1 + b0)`.
    That adds a surplus of `a0 * a1 + b0 * b1`. `b` must be finite, and so must the surplus of a
    finite row. Other rows get the plain sums.
    """

    name = "tile.product"
    over = prop_def(AxesAttr)
    columns = prop_def(IndexAttr)
    rows = opt_prop_def(IndexAttr)
    tails = opt_prop_def(IndicesAttr)
    split = opt_prop_def(IndexAttr)
    ahead = opt_prop_def(IndexAttr)
    shares = opt_prop_def(IndexAttr)
    paired = opt_prop_def(WordAttr)

    @staticmethod
    def of(
        axes: Sequence[Axis], depth: Sequence[Axis], operands: Operands, columns: int
    ) -> ProductOp:
        writer = Writer(Block())
        writer.store(AccumulateOp, operands[:2], operands.place)
        regions = [Region(writer.block)]
        return ProductOp.make(regions=regions, axes=tuple(axes), over=tuple(depth), columns=columns)

    def rebuilt(self, depth: Sequence[Axis] | None = None, **changes: Any) -> ProductOp:
        """A product without a register tile, with other depth axes or `Operands`."""
        depth = self.over.data if depth is None else depth
        op = self.of(self.axes.data, depth, self.factors()._replace(**changes), self.width)
        op.set(paired=self.paired)
        return op

    def mapped(self, change: Callable[[Term], Term]) -> ProductOp:
        a, b, _ = self.factors()
        return self.rebuilt(a=change(a), b=change(b))

    @property
    def names_loops(self) -> bool:
        return bool(self.rows)

    def symbols_inside(self) -> Iterable[str]:
        return self.axes.names + self.over.names

    @property
    def extents(self) -> dict[str, Index]:
        return super().extents | dict(self.over.data)

    @property
    def accumulate(self) -> AccumulateOp:
        last = self.body.block.last_op
        assert isinstance(last, AccumulateOp)
        return last

    @property
    def row(self) -> Axis:
        return self.phase.outer_axes[-1]

    @property
    def column(self) -> Axis:
        return self.loops[-1]

    @property
    def batch(self) -> tuple[Axis, ...]:
        """Its own axes, but for the column axis."""
        return self.axes.data if self.phase.inner else self.axes.data[:-1]

    @property
    def width(self) -> int:
        return self.columns.number

    @property
    def dtype(self) -> DType:
        """The element type of its sums."""
        return tensor_type(self.accumulate.sums).dtype

    @property
    def group(self) -> int:
        """How many neighbours along the depth one lane takes at a time."""
        return self.dtype.itemsize // scalar.dtype_of(self.accumulate.a.type).itemsize

    @property
    def members(self) -> tuple[str, ...]:
        """The name of the depth axis that runs through a group or a pair, if there is one."""
        return self.over.names[-1:] if self.group > 1 or self.paired else ()

    @property
    def is_packed(self) -> bool:
        """Whether register tiles can unpack its second operand, as it lies in memory."""
        return isinstance(self.accumulate.b.owner, scalar.UnpackOp) and not blocks.weights_obstacle(
            self.factors().b, self.over.data, self.column, self.width, self.extents
        )

    def granule(self, axis: Axis) -> int:
        if axis == self.column:
            return self.width
        return self.rows.number if self.rows and axis == self.row else 1

    def leftovers(self, height: int) -> list[int]:
        """How many rows a tile can have left after its whole register tiles of this height."""
        extent = self.row.extent
        size = self.phase.tile[self.row.name] if self.phase.sizes else height
        if not isinstance(last := (extent if size % height == 0 else extent % size) % height, int):
            step = math.gcd(height, size, *sym.terms(extent).values())
            return list(range(step, height, step))
        has_whole_tiles = not isinstance(extent, int) or extent >= size
        return sorted({last, size % height * has_whole_tiles} - {0})

    def factors(self) -> Operands:
        reader, last = Reader(), self.accumulate
        reader.read(self.body.block)
        return Operands(reader.term_of(last.a), reader.term_of(last.b), reader.term_for(last))

    def writes(self) -> list[Write]:
        (a, b, place), total = self.factors(), dtypes.signed(self.dtype)

        def widened(factor: Term, byte: DType) -> Term:
            kind = byte if factor.dtype.itemsize == 1 else dtypes.signed(factor.dtype)
            return factor if kind == total else T.cast(factor, kind, total)

        if self.paired:
            value = pairs.paired_sum(a, b, self.over.data)
        else:
            value = T.reduce("add", self.over.data, widened(a, U8) * widened(b, I8))
        return [Write(place, value)] if isinstance(place, T.Read) else []

    def steps_along_depth(self, operand: Term) -> list[Index] | None:
        """The steps of a plain read along the depth axes, if they do not depend on any axis."""
        if not isinstance(operand, T.Read) or operand.guard or operand.inputs:
            return None
        extents = self.extents
        steps = [step_along(operand, name, extents) for name in self.over.names]
        steady = [s for s in steps if s is not None and sym.symbols(s).isdisjoint(extents)]
        return steady if len(steady) == len(steps) else None

    def register_obstacle(self) -> str | None:
        """Why register tiles cannot read its operands as they lie in memory."""
        (a, b, _), phase, group = self.factors(), self.phase, self.group
        if taken := sorted({ROW, COLUMN} & phase.names):
            return f"the name {taken[0]!r} is kept for the place in a register tile"
        plain = {"first": a, "second": b}
        if isinstance(b, Unpack):
            depth, extents = self.over.data, self.extents
            why = blocks.weights_obstacle(
                plain.pop("second"), depth, self.column, self.width, extents
            )
            if not why and isinstance(a, Rescale):
                why = blocks.rounded_obstacle(a, depth, extents)
                plain["first"] = a.args[0]
            if why or self.split:
                return why or "it cannot `split` the blocks of packed weights"
        steps = [self.steps_along_depth(operand) for operand in plain.values()]
        for name, found in zip(plain, steps):
            if found is None:
                return f"its {name} operand is no plain read with even steps along the depth"
        if self.column.name in phase.explicit(a).symbols:
            return "its first operand varies along the columns"
        if self.row.name in phase.explicit(b).symbols or is_local(T.reads(b)[0].source.key):
            return "its second operand varies along the rows"
        is_grouped = self.over.data[-1].extent == group and all(s and s[-1] == 1 for s in steps)
        if group > 1 and not is_grouped:
            return f"its last depth axis is no group of {group} neighbours in both operands"
        return self._panel_obstacle(b) if isinstance(b, T.Read) else None

    def _panel_obstacle(self, b: T.Read) -> str | None:
        """Why a register tile cannot read whole vectors of `b`, also past the last column."""
        (name, extent), width = self.column, self.width
        member = sym.fresh_name("member", self.extents)
        extents = self.extents | {name: sym.ceil_div(extent, width), member: width}
        at = {name: sym.symbol(name) * width + sym.symbol(member)}
        address = ranges.simplify(sym.substitute(T.address(b, self.extents), at), extents)
        if width > 1 and sym.coefficient(address, member) != self.group:
            return "the columns of its second operand are not neighbours"
        last = sym.substitute(address, {axis: length - 1 for axis, length in extents.items()})
        is_padded = ranges.is_nonnegative(sym.product(b.source.shape) - 1 - last)
        # A vector that starts inside, on a multiple of its size, ends inside such a tensor too.
        starts = sym.substitute(
            address, dict.fromkeys((member, *self.members * (self.group > 1)), 0)
        )
        whole = (starts, sym.product(b.source.shape))
        is_padded |= all(sym.split_multiples(n, width * self.group)[1] == 0 for n in whole)
        if extent % width != 0 and not is_padded:
            return f"its second operand is not padded to a multiple of {width} columns"
        return None

    def verify_(self) -> None:
        phase = self.phase
        self.verify_axes()
        require(phase.outer_axes, "expected an outer axis in its phase, for the rows")
        require(phase.inner or self.axes.data, "expected an inner axis or its own, for the columns")
        names = list(self.symbols_inside())
        is_fixed = sym.symbols(*self.over.indices()).isdisjoint(self.extents)
        is_fixed &= len(set(names)) == len(names)
        require(self.over.data and is_fixed, "expected distinct depth axes that depend on no axis")
        *ops, last = self.body.ops or [self]
        fits = all(len(op.results) == 1 or isinstance(op, PrefetchOp) for op in ops)
        require(
            fits and isinstance(last, AccumulateOp), "expected scalar ops, then tile.accumulate"
        )
        require(self.width > 0, f"expected a positive number of columns, found {self.width}")
        a, b, _ = self.factors()
        verify_pairs(self.paired, self.over, [a.dtype, b.dtype])
        self._verify_sums()
        if self.rows:
            self._verify_register_tile(self.rows.number)
        for name in ("tails", "split", "ahead", "shares"):
            require(self.rows or name not in self.properties, f"expected `rows` with `{name}`")

    def _verify_sums(self) -> None:
        last, own = self.accumulate, self.axes.data
        at = [axis.at for axis in own]
        is_plain = T.point(own) == last.at or at == list(last.at)
        require(is_plain and not last.guard, f"expected to sum at {at}, found {list(last.at)}")
        earlier = takewhile(lambda step: step is not self, self.phase.steps)
        is_first = all(op.accessed is not last.sums for step in earlier for op in step.stores)
        require(is_first, "expected sums that no earlier step writes")
        needed = [axis.extent for axis in own]
        if not self.phase.inner:
            needed[-1] = sym.ceil_div(needed[-1], self.width) * self.width
        shape = tensor_type(last.sums).shape
        fits = len(shape) == len(needed)
        rooms = [[n - least] for n, least in zip(shape, needed)]
        if fits and not self.phase.inner:
            rooms[-1].append(shape[-1] // self.width * self.width - own[-1].extent)
        fits = fits and all(any(map(ranges.is_nonnegative, room)) for room in rooms)
        require(fits, f"expected sums of at least {needed}, found {list(shape)}")

    def _verify_register_tile(self, rows: int) -> None:
        has_target = program.has_target(program.module_of(self))
        lanes = program.target_of(self).lanes if has_target else 1
        most = max(_MOST_SUMS // self.width, 1)
        require(0 < rows <= most, f"expected 1 to {most} rows of this width, found {rows}")
        is_whole = self.width % lanes == 0
        require(is_whole, f"expected columns that fill vectors of {lanes}, found {self.width}")
        tails = list(self.tails.numbers if self.tails else ())
        are_lower = tails == sorted({n for n in tails if 0 < n < rows})
        require(are_lower, f"expected ascending tails of under {rows} rows, found {tails}")
        require(bool(self.ahead) == bool(self.shares), "expected both `ahead` and `shares`")
        for number in filter(None, (self.split, self.ahead, self.shares)):
            require(number.number > 0, f"expected a positive number, found {number.data}")
        can_split = self.group == 1 or len(self.over.data) > 1
        require(can_split or not self.split, "expected to split another axis than the group's")
        why = self.register_obstacle()
        require(not why, f"a product cannot have `rows {rows}`: {why}")


def products_in(phase: PhaseOp) -> list[ProductOp]:
    return [op for op in phase.steps if isinstance(op, ProductOp)]

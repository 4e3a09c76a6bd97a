"""Printing `loop.contract`: a function that keeps the tile's sums in registers, and its call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from fusewright.backends.c import arithmetic, syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.values import AVX512_LANES, ValuePrinter, splat_register
from fusewright.core import dtypes
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.core.weights import ALIGNMENT
from fusewright.dialects.graph.values import possible_arrays
from fusewright.dialects.loop import COLUMN, ROW, SMALL_WEIGHT, RegisterTileOp
from fusewright.dialects.scalar import dtype_of
from fusewright.terms.term import Axis

# Steps. A depth loop up to this long is unrolled whole, and a longer one by `_UNROLL`.
_SHORT = 7
_UNROLL = 4
# Vectors of sums. With so many, gcc spills those of dot products if it unrolls their loop.
_MANY_SUMS = 12
# Vectors across a tile. So few cannot hide the time of a broadcast that is an instruction itself.
_FEW_VECTORS = 3

# A pointer, and an offset from it.
Row: TypeAlias = tuple[str, Index]


class TileCall(NamedTuple):
    parameters: list[str]
    body: str
    arguments: list[str]


class RegisterTile:
    """The function mentions no symbol of its caller, so equal tiles print the same."""

    def __init__(self, op: RegisterTileOp, caller: ValuePrinter, lanes: int) -> None:
        if op.columns.number % lanes:
            raise UnsupportedError(f"{op.columns.data} columns do not fill vectors of {lanes}")
        self.op, self.names, self.caller = op, caller.names, caller.out
        self.a, self.b, self.c = op.operands[:3]
        dtype = dtype_of(self.c.type)
        self.kind = syntax.register_type(dtype) if lanes > 1 else syntax.scalar_type(dtype)
        self.lanes = lanes // 2 if lanes > 1 and syntax.is_wide(dtype) else lanes
        self.rows, self.vectors = op.rows.number, op.columns.number // self.lanes
        self.parameters: list[str] = []
        self.arguments: list[str] = []
        # Where each vector of sums is stored, by its name.
        self.places: dict[str, Row] = {}
        self.origin = dict.fromkeys((COLUMN, *op.over.names), 0)

    @property
    def broadcasts_operands(self) -> bool:
        """Whether each instruction reads `a` from memory, as those of AVX-512 can."""
        is_f32 = dtype_of(self.a.type) == dtypes.F32
        return is_f32 and self.lanes == AVX512_LANES and self.vectors <= _FEW_VECTORS

    def parameter(self, declaration: str, name: str, argument: str) -> str:
        self.parameters.append(f"{declaration}{name}")
        self.arguments.append(argument)
        return name

    def size(self, value: Index | None) -> Index:
        """A number as it is, and anything else as a parameter."""
        assert value is not None
        if isinstance(value, int):
            return value
        return sym.symbol(
            self.parameter("int64_t ", f"z{len(self.parameters)}", self.caller.index(value))
        )

    def pointers(self, name: str, buffer: SSAValue, index: Index, rows: int) -> list[Row]:
        """A pointer and an offset for each row: one pointer for all, if rows lie evenly."""
        kind = f"{'const ' * (name != 'c')}{syntax.scalar_type(dtype_of(buffer.type))} *restrict "

        def pointer(suffix: str, row: int) -> str:
            start = self.caller.address(sym.substitute(index, self.origin | {ROW: row}))
            return self.parameter(kind, name + suffix, f"&{self.names[buffer]}[{start}]")

        step = sym.coefficient(index, ROW)
        if step is None or (name == "a" and not isinstance(step, int)):
            return [(pointer(f"_{row}", row), 0) for row in range(rows)]
        first, step = pointer("", 0), self.size(step)
        return [(first, step * row) for row in range(rows)]

    def load(self, pointer: str, offset: Index) -> str:
        element = f"{pointer}[{syntax.index(offset)}]"
        return element if self.lanes == 1 else f"FW_LOAD({self.kind}, &{element})"

    def call(self) -> TileCall:
        op, out = self.op, Lines(1)
        a = self.pointers("a", self.a, op.lhs.data, self.rows)
        ((b, _),) = self.pointers("b", self.b, op.rhs.data, 1)
        c = self.pointers("c", self.c, op.at.data, self.rows)
        sums = [[f"sum_{row}_{v}" for v in range(self.vectors)] for row in range(self.rows)]
        self.places = {
            name: (pointer, offset + v * self.lanes)
            for row, (pointer, offset) in zip(sums, c)
            for v, name in enumerate(row)
        }
        out.add(f"{self.kind} {', '.join(self.places)};")
        if op.onto:
            self.parameter("int ", "onto", self.caller.guard(op.onto.data))
        self.start(out, self.places)
        if op.prefetch:
            start = sym.substitute(op.prefetch.data, self.origin) * dtype_of(self.b.type).itemsize
            self.parameter(
                "uintptr_t ",
                "ahead",
                f"(uintptr_t){self.names[self.b]} + {self.caller.index(start)}",
            )
        self.depth_loops(out, a, b, sums)
        self.store(out, self.places)
        return TileCall(self.parameters, out.text(), self.arguments)

    def store(self, out: Lines, places: Mapping[str, Row]) -> None:
        for name, (pointer, offset) in places.items():
            element = f"{pointer}[{syntax.index(offset)}]"
            one = self.lanes == 1
            out.add(
                f"{element} = {name};" if one else f"FW_STORE({self.kind}, &{element}, {name});"
            )

    def start(self, out: Lines, places: Mapping[str, Row]) -> None:
        """Give sums their first values."""
        out.add(f"{' = '.join(places)} = ({self.kind}){{0}};")
        if self.op.onto:
            with out.braces("if (onto)"):
                for name, place in places.items():
                    out.add(f"{name} = {self.load(*place)};")

    def depth_loops(self, out: Lines, a: list[Row], b: str, sums: list[list[str]]) -> None:
        op = self.op
        axes = op.over.data[:-1] if op.group > 1 else op.over.data
        unroll = op.group == 1 or len(self.places) < _MANY_SUMS
        with self.loops(out, axes, unroll) as (in_a, in_b):
            self.multiply(out, a, in_a, b, in_b, sums)

    @contextmanager
    def loops(
        self, out: Lines, axes: Sequence[Axis], unroll: bool = True, prefetches: bool = True
    ) -> Iterator[tuple[Index, Index]]:
        """Loops over some of the depth, with the offsets that they reach in `a` and in `b`."""
        op, counters = self.op, [sym.symbol(f"k{number}") for number in range(len(axes))]

        def offset(index: Index) -> Index:
            steps = (self.size(sym.coefficient(index, axis.name)) for axis in axes)
            return sym.total(k * step for k, step in zip(counters, steps))

        offsets = offset(op.lhs.data), offset(op.rhs.data)
        with ExitStack() as loops:
            for k, (_, extent) in zip(counters, axes):
                times = 0 if unroll else 1  # 0 leaves it to the compiler, and 1 forbids it.
                if unroll and k == counters[-1]:
                    times = _SHORT if isinstance(extent, int) and extent <= _SHORT else _UNROLL
                loops.enter_context(out.loop(str(k), syntax.index(self.size(extent)), times))
            if op.prefetch and prefetches:
                self.prefetch(out, offset(op.prefetch.data), counters[-1:])
            yield offsets

    def multiply(
        self, out: Lines, a: list[Row], in_a: Index, b: str, in_b: Index, sums: list[list[str]]
    ) -> None:
        """One step of the depth."""
        group, step = self.op.group, self._step()
        for v in range(self.vectors):
            out.add(f"const {self.kind} b_{v} = {self._b(b, in_b + v * self.lanes * group)};")
        for row, (pointer, start) in zip(sums, a):
            element = f"{pointer}[{syntax.index(in_a + start)}]"
            if group == 1 and self.vectors > 1 and self.lanes > 1 and not self.broadcasts_operands:
                # The compiler takes a while over each splat, so a row has only one.
                value, element = splat_register(element, dtype_of(self.a.type)), f"a_{row[0]}"
                out.add(f"const {self.kind} {element} = {value};")
            out.add(" ".join(step.format(name, element, v) for v, name in enumerate(row)))

    def _step(self) -> str:
        """A template for one multiply-add, of a sum, an element of a and the number of a vector."""
        op = self.op
        if op.group == 1:
            return (
                "FW_STEP({0}, {1}, b_{2});" if self.broadcasts_operands else "{0} += {1} * b_{2};"
            )
        macro = "FW_DOT_BF16" if dtype_of(self.a.type) == dtypes.BF16 else f"FW_DOT{op.group}"
        arrays = [x.view(dtypes.I8) for x in possible_arrays(self.b)] if op.group == 4 else []
        ends = [int(end) for x in arrays for end in (x.min(initial=0), x.max(initial=0))]
        if ends and max(map(abs, ends)) <= SMALL_WEIGHT:
            macro += "_SMALL"
        return macro + "({0}, &{1}, b_{2});"

    def prefetch(self, out: Lines, offset: Index, innermost: list[sym.Expr]) -> None:
        """One hint for each cache line that a step moves on by."""
        offset = offset * dtype_of(self.b.type).itemsize
        step = sym.total(sym.coefficient(offset, str(k)) or 0 for k in innermost)
        for line in range(0, max(sym.estimate(step), 1), ALIGNMENT):
            out.add(f"FW_PREFETCH(ahead + {syntax.index(offset + line)});")

    def _b(self, pointer: str, offset: Index) -> str:
        """A vector of b, widened to the type of a."""
        stored, wanted = dtype_of(self.b.type), dtype_of(self.a.type)
        if self.op.group == 1 and stored == wanted:
            return self.load(pointer, offset)
        address = f"&{pointer}[{syntax.index(offset)}]"
        if self.op.group > 1:
            return f"({self.kind})fw_load_{'bits' if stored == wanted else 'i8_pairs'}({address})"
        loaded = f"FW_LOAD({syntax.vector_type(stored)}, {address})"
        return str(arithmetic.vector_cast(loaded, stored, wanted))

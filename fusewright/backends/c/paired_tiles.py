"""Printing a `loop.contract` that pairs its products."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from fusewright.backends.c import syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.register_tiles import RegisterTile, Row
from fusewright.backends.c.values import splat
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.core.symbolic import Index

# For each step of the depth, its offsets in `a` and in `b`.
Steps: TypeAlias = list[tuple[Index, Index]]


class PairedTile(RegisterTile):
    """A pair makes NaN of an infinity, so a row with such a sum runs again without pairs."""

    def depth_loops(self, out: Lines, a: list[Row], b: str, sums: list[list[str]]) -> None:
        *outer, (last, count) = (op := self.op).over.data
        along_a, along_b = (self.size(sym.coefficient(x.data, last)) for x in (op.lhs, op.rhs))
        with self.loops(out, outer, unroll=False) as (in_a, in_b):
            steps = [(in_a + k * along_a, in_b + k * along_b) for k in range(sym.estimate(count))]
            done = 3 if self.broadcasts_operands and len(steps) > 2 else 2
            with out.braces(""):
                (self._pair if done == 2 else self._three)(out, a, b, steps[:done], sums)
            for in_a, in_b in steps[done:]:
                with out.braces(""):
                    self.multiply(out, a, in_a, b, in_b, sums)
        # The weights are finite, so a row's sums are all lost or all kept.
        firsts = " + ".join(row[0] for row in sums)
        with out.braces(f"if (FW_SELDOM({self._is_lost(f'({firsts})')}))"):
            self._mend(out, a, b, sums)
            out.add("return;")

    def _is_lost(self, sums: str) -> str:
        return f"!isfinite({sums}{'[0]' * (self.lanes > 1)})"

    def _mend(self, out: Lines, a: list[Row], b: str, sums: list[list[str]]) -> None:
        """It stores all rows by itself. gcc spills sums that two paths lead to."""

        def table(declaration: str, items: Iterable[str]) -> None:
            out.add(f"{declaration}[] = {{{', '.join(items)}}};")

        table(f"const {self.kind} kept", (name for row in sums for name in row))
        table("const float *from", (f"&{x}[{syntax.index(start)}]" for x, start in a))
        places = (self.places[row[0]] for row in sums)
        table("float *to", (f"&{x}[{syntax.index(start)}]" for x, start in places))
        own = {f"own_{v}": ("to[row]", v * self.lanes) for v in range(self.vectors)}
        with out.loop("row", str(self.rows), 1):
            for v, name in enumerate(own):
                out.add(f"{self.kind} {name} = kept[row * {self.vectors} + {v}];")
            with out.braces(f"if ({self._is_lost('own_0')})"):
                self.start(out, own)
                with self.loops(out, self.op.over.data, False, False) as (in_a, in_b):
                    self.multiply(out, [("from[row]", 0)], in_a, b, in_b, [[*own]])
            self.store(out, own)

    def _three(self, out: Lines, a: list[Row], b: str, steps: Steps, sums: list[list[str]]) -> None:
        """A pair and a plain step, a vector of b at a time."""
        for v in range(self.vectors):
            factors = [f"b{n}_{v}" for n in range(len(steps))]
            for name, (_, offset) in zip(factors, steps):
                out.add(f"const {self.kind} {name} = {self.load(b, offset + v * self.lanes)};")
            for row, (pointer, start) in zip(sums, a):
                elements = (f"{pointer}[{syntax.index(offset + start)}]" for offset, _ in steps)
                out.add(f"FW_THREE_STEPS({', '.join([row[v], *elements, *factors])});")

    def _pair(self, out: Lines, a: list[Row], b: str, steps: Steps, sums: list[list[str]]) -> None:
        """A row's two factors go from vector to vector by differences, so they need no copies."""
        for n, (_, offset) in enumerate(steps):
            vectors = [self.load(b, offset + v * self.lanes) for v in range(self.vectors)]
            for v, vector in enumerate(vectors):
                value = f"{vector} - {vectors[v - 1]}" if v else vector
                out.add(f"const {self.kind} b{n}_{v} = {value};")
        out.add(f"{self.kind} first, second;")
        for row, (pointer, start) in zip(sums, a):
            for name, (offset, _) in zip(("first", "second"), steps):
                element = f"{pointer}[{syntax.index(offset + start)}]"
                out.add(f"{name} = {splat(element, F32) if self.lanes > 1 else element};")
            for v, name in enumerate(row):
                out.add(f"first += b1_{v}; second += b0_{v}; {name} += first * second;")

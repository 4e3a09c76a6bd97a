"""Printing a `loop.contract` that pairs its products."""

from __future__ import annotations

from fusewright.backends.c import syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.register_tiles import RegisterTile, Row
from fusewright.backends.c.values import splat
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32
from fusewright.core.symbolic import Index


class PairedTile(RegisterTile):
    """A pair makes NaN of an infinity, so a row with such a sum runs again without pairs."""

    def depth_loops(self, out: Lines, a: list[Row], b: str, sums: list[list[str]]) -> None:
        *outer, (last, count) = (op := self.op).over.data
        along_a, along_b = (self.size(sym.coefficient(x.data, last)) for x in (op.lhs, op.rhs))
        with self.loops(out, outer, unroll=False) as (in_a, in_b):
            with out.braces(""):
                self._pair(out, a, (in_a, in_a + along_a), b, (in_b, in_b + along_b), sums)
            for k in range(2, sym.estimate(count)):
                with out.braces(""):
                    self.multiply(out, a, in_a + k * along_a, b, in_b + k * along_b, sums)
        # The weights are finite, so a row's sums are all lost or all kept.
        lane = "[0]" * (self.lanes > 1)
        with out.braces(f"if (FW_SELDOM(!isfinite(({' + '.join(x[0] for x in sums)}){lane})))"):
            for start, row in zip(a, sums):
                with out.braces(f"if (!isfinite({row[0]}{lane}))"):
                    self.start(out, row)
                    with self.loops(out, op.over.data, unroll=False) as (in_a, in_b):
                        self.multiply(out, [start], in_a, b, in_b, [row])

    def _pair(
        self,
        out: Lines,
        a: list[Row],
        in_a: tuple[Index, Index],
        b: str,
        in_b: tuple[Index, Index],
        sums: list[list[str]],
    ) -> None:
        """A row's two factors go from vector to vector by differences, so they need no copies."""
        for n, offset in enumerate(in_b):
            vectors = [self.load(b, offset + v * self.lanes) for v in range(self.vectors)]
            for v, vector in enumerate(vectors):
                value = f"{vector} - {vectors[v - 1]}" if v else vector
                out.add(f"const {self.kind} b{n}_{v} = {value};")
        out.add(f"{self.kind} first, second;")
        for row, (pointer, start) in zip(sums, a):
            for name, offset in zip(("first", "second"), in_a):
                element = f"{pointer}[{syntax.index(offset + start)}]"
                out.add(f"{name} = {splat(element, F32) if self.lanes > 1 else element};")
            for v, name in enumerate(row):
                out.add(f"first += b1_{v}; second += b0_{v}; {name} += first * second;")

"""Printing a `loop.contract` whose depth loop is a plug-in's own C."""

from __future__ import annotations

from fusewright.backends.c import syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.register_tiles import RegisterTile, Row, TileCall
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects import loop
from fusewright.dialects.scalar import dtype_of


class NativeTile(RegisterTile):
    """The plug-in's function takes the last depth axis, and plain loops the others."""

    def call(self) -> TileCall:
        op, out = self.op, Lines(1)
        assert isinstance(op, loop.ContractOp) and op.native
        a = self.pointers("a", self.a, op.lhs.data, self.rows)
        ((b, _),) = self.pointers("b", self.b, op.rhs.data, 1)
        c = self.pointers("c", self.c, op.at.data, self.rows)
        self.parameter("int ", "onto", self.caller.guard(op.onto.data) if op.onto else "0")
        *outer, (name, depth) = op.over.data
        a_step, b_step = (self.size(sym.coefficient(x.data, name)) for x in (op.lhs, op.rhs))
        kind = syntax.scalar_type(dtype_of(self.c.type))
        with self.loops(out, outer, unroll=False, prefetches=False) as (in_a, in_b):
            out.add(f"const {kind} *const a_rows[] = {_addresses(a, in_a)};")
            out.add(f"{kind} *const c_rows[] = {_addresses(c, 0)};")
            sizes = map(syntax.index, (self.rows, op.columns.data, self.size(depth)))
            arguments = [*sizes, "a_rows", syntax.index(a_step), f"&{b}[{syntax.index(in_b)}]"]
            out.add(
                f"{op.native.data}({', '.join(arguments)}, {syntax.index(b_step)}, c_rows, onto);"
            )
            out.add("onto = 1;")
        return TileCall(self.parameters, out.text(), self.arguments)


def _addresses(rows: list[Row], offset: Index) -> str:
    return f"{{{', '.join(f'&{name}[{syntax.index(start + offset)}]' for name, start in rows)}}}"

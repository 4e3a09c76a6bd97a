"""Printing `loop.contract_packed`: a register tile that unpacks its weights a block at a time."""

from __future__ import annotations

import math

from xdsl.ir import SSAValue

from fusewright.backends.c import arithmetic, syntax
from fusewright.backends.c.lines import Lines
from fusewright.backends.c.register_tiles import RegisterTile, Row
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import F32, I8, I32, U8
from fusewright.core.errors import UnsupportedError
from fusewright.core.symbolic import Index
from fusewright.dialects.loop import PackedContractOp
from fusewright.dialects.scalar import dtype_of
from fusewright.terms.packing import TABLES

# Places. Without VNNI, x86 sums so many products of a byte and four bits in 16 bits.
_RUN = 32
_BLOCK, _PART = sym.symbol("k0"), sym.symbol("k1")


class PackedTile(RegisterTile):
    op: PackedContractOp

    def depth_loops(self, out: Lines, a: list[Row], b: str, sums: list[list[str]]) -> None:
        op, (blocks, places) = self.op, self.op.over.data
        if self.lanes == 1:
            raise UnsupportedError("a target without vectors cannot unpack weights in registers")
        size, per_word = sym.estimate(places.extent), op.format.per_word
        run = math.gcd(size, _RUN) if op.factors else per_word
        place = self.size(sym.coefficient(op.lhs.data, places.name))
        a = [(name, at + self._block(op.lhs.data) + _PART * run * place) for name, at in a]
        word = sym.substitute(op.rhs.data, self.origin | {places.name: per_word})
        step = word - sym.substitute(op.rhs.data, self.origin) if size > per_word else 0
        first = self._block(op.rhs.data) + _PART * (run // per_word) * step
        words = [(b, first + number * step) for number in range(run // per_word)]

        with out.loop(str(_BLOCK), syntax.index(self.size(blocks.extent))):
            if op.prefetch:
                self.prefetch(out, self._block(op.prefetch.data), [_BLOCK])
            if op.factors:
                self._integers(out, a, words, sums, size // run)
            else:
                self._floats(out, a, place, words[0], sums, size // run)

    def _block(self, index: Index) -> Index:
        """The offset of the block at hand."""
        return _BLOCK * self.size(sym.coefficient(index, self.op.over.names[0]))

    def _per_column(self, out: Lines, name: str, buffer: SSAValue, index: Index) -> None:
        """Define a vector of f32 for each of the block's vectors of scales, or of zeros."""
        ((pointer, _),), stored = self.pointers(name, buffer, index, 1), dtype_of(buffer.type)
        start = self._block(index)
        for v in range(self.vectors):
            address = f"&{pointer}[{syntax.index(start + v * self.lanes)}]"
            value = f"FW_LOAD({syntax.vector_type(stored)}, {address})"
            if stored != F32:
                value = str(arithmetic.vector_cast(value, U8 if stored == I8 else stored, F32))
            out.add(f"const vf32 {name}_{v} = {value};")

    def _scales_and_zeros(self, out: Lines) -> None:
        self._per_column(out, "scale", *self.op.scales)
        if zeros := self.op.zeros:
            self._per_column(out, "zero", *zeros)
            return
        zero = syntax.number(self.op.shared_zero)
        for v in range(self.vectors):
            out.add(f"const vf32 zero_{v} = FW_SPLAT(vf32, {zero});")

    def _load_words(self, out: Lines, word: Row) -> None:
        for v in range(self.vectors):
            address = f"&{word[0]}[{syntax.index(word[1] + v * self.lanes)}]"
            out.add(f"const vu32 word_{v} = FW_LOAD(vu32, {address});")

    def _integers(
        self, out: Lines, a: list[Row], words: list[Row], sums: list[list[str]], runs: int
    ) -> None:
        """Dot products of bytes over a block, which are then scaled."""
        (bits, _), names = self.op.format, [name for row in sums for name in row]
        kind, mask = "BYTES" if bits == 8 else "FIELDS", (2**bits - 1) * 0x01010101
        out.add(f"vi32 {', '.join(f'dot_{name} = {{0}}' for name in names)};")
        with out.loop(str(_PART), str(runs)):
            out.add(f"vi32 {', '.join(f'run_{name} = {{0}}' for name in names)};")
            for number, word in enumerate(words):
                with out.braces():
                    self._load_words(out, word)
                    for high in range(8 // bits):
                        for v in range(self.vectors):
                            fields = f"(vi32)(word_{v} >> {high * bits} & {mask:#x})"
                            out.add(f"const vi32 b_{high}_{v} = {fields};")
                        place = number * self.op.format.per_word + high * 4
                        for row, (pointer, start) in zip(sums, a):
                            four = f"&{pointer}[{syntax.index(start + place)}]"
                            steps = (
                                f"FW_DOT_{kind}(run_{name}, {four}, b_{high}_{v});"
                                for v, name in enumerate(row)
                            )
                            out.add(" ".join(steps))
            out.add(" ".join(f"dot_{x} += FW_SUM_OF_{kind}(run_{x});" for x in names))
        self._scales_and_zeros(out)
        assert self.op.factors
        buffer, index = self.op.factors
        block = self._block(index)
        for row, (pointer, start) in zip(sums, self.pointers("f", buffer, index, self.rows)):
            scale, total = (f"{pointer}[{syntax.index(start + block + n)}]" for n in range(2))
            for v, name in enumerate(row):
                zero = f"(zero_{v} - FW_BYTES_BIAS)" if bits == 8 else f"zero_{v}"
                centred = f"FW_CONVERT(vf32, dot_{name}) - {zero} * {total}"
                out.add(f"{name} += ({centred}) * (scale_{v} * {scale});")

    def _floats(
        self, out: Lines, a: list[Row], step: Index, word: Row, sums: list[list[str]], words: int
    ) -> None:
        """Each field becomes a float. A lone row has a second set of sums, to hide latency."""
        (bits, table), chains = self.op.format, [sums]
        self._scales_and_zeros(out)
        if table:
            entries = ", ".join(map(syntax.number, TABLES[table]))
            out.add(f"static const float table[] = {{{entries}}};")
        if self.rows == 1:
            chains.append([[f"odd_{name}" for name in sums[0]]])
            out.add(f"vf32 {', '.join(f'{name} = {{0}}' for name in chains[1][0])};")
        with out.loop(str(_PART), str(words)):
            self._load_words(out, word)
            for place in range(self.op.format.per_word):
                shift = place % 4 * 8 + place // 4 * bits
                for v in range(self.vectors):
                    field = f"({syntax.vector_type(I32)})(word_{v} >> {shift} & {2**bits - 1})"
                    value = f"fw_look_up(table, {field})" if table else f"FW_CONVERT(vf32, {field})"
                    weight = f"{value} * scale_{v} - zero_{v} * scale_{v}"
                    out.add(f"const vf32 b_{place}_{v} = {weight};")
                for row, (pointer, start) in zip(chains[place % len(chains)], a):
                    element = f"{pointer}[{syntax.index(start + place * step)}]"
                    steps = (f"{name} += {element} * b_{place}_{v};" for v, name in enumerate(row))
                    out.add(" ".join(steps))
        if self.rows == 1:
            out.add(" ".join(f"{name} += odd_{name};" for name in sums[0]))

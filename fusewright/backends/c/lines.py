"""The lines of a C function, and the parts of index expressions that they have worked out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count

from fusewright.backends.c import syntax
from fusewright.core import symbolic as sym
from fusewright.core.symbolic import Index
from fusewright.dialects.scalar import LANE

# Terms. An address with so many, besides its number, is likely to have neighbours that share them.
_LONG = 3


class Lines:
    """Indented lines of C.

    Each div, mod, min and max gets a name where it is first needed, and keeps it to the end of
    those braces. The compiler would find what repeats, but takes longer the more it has to read.
    """

    def __init__(self, depth: int = 0) -> None:
        self.lines: list[str] = []
        self.depth = depth
        # The plug-ins' C that the lines call.
        self.sources: list[str] = []
        self._named: dict[sym.Atom | Index, str] = {}
        self._numbers = count()

    def add(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    @contextmanager
    def braces(self, head: str = "") -> Iterator[None]:
        self.add(f"{head} {{".lstrip())
        self.depth, known = self.depth + 1, len(self._named)
        yield
        self.depth -= 1
        self.add("}")
        while len(self._named) > known:
            self._named.popitem()

    def loop(self, name: str, extent: str, unroll: int = 0) -> AbstractContextManager[None]:
        if unroll:
            self.add(f"#pragma GCC unroll {unroll}")
        return self.braces(f"for (int64_t {name} = 0; {name} < {extent}; {name}++)")

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def index(self, index: Index, operands: Mapping[str, str] | None = None) -> str:
        """For the line that is added next. `operands` has the C for each placeholder."""
        if not isinstance(index, sym.Expr) or not index.has_calls:
            return syntax.index(index, operands)
        return sym.spell(index, partial(self._atom, operands))

    def guard(self, conditions: Iterable[Index], operands: Mapping[str, str] | None = None) -> str:
        return syntax.guard(conditions, lambda index: self.index(index, operands))

    def address(self, index: Index, operands: Mapping[str, str] | None = None) -> str:
        """An index, as a name and a number if it is long."""
        number = sym.terms(index).get((), 0)
        if len(sym.terms(index)) - bool(number) < _LONG or not _is_steady(sym.symbols(index)):
            return self.index(index, operands)
        if (start := index - number) not in self._named:
            self._define(start, self.index(start))
        return self._named[start] + (f" {'+-'[number < 0]} {abs(number)}" if number else "")

    def _atom(self, operands: Mapping[str, str] | None, atom: sym.Atom) -> str:
        if not isinstance(atom, sym.Call):
            return syntax.index(sym.from_atom(atom), operands)
        if atom in self._named:
            return self._named[atom]
        text = syntax.call(atom, [self.index(arg, operands) for arg in atom.args])
        return self._define(atom, text) if _is_steady(atom.symbols) else text

    def _define(self, key: sym.Atom | Index, text: str) -> str:
        name = self._named[key] = f"at_{next(self._numbers)}"
        self.add(f"const int64_t {name} = {text};")
        return name


def _is_steady(symbols: frozenset[str]) -> bool:
    """Whether these mean the same in every line, unlike a lane or the operand of an op."""
    return LANE not in symbols and not any(name[0] == sym.DATA_MARK for name in symbols)

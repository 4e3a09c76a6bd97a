"""Building a graph for one case of the conditions that decide its ranks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from fusewright.core import cases, limits, ranges
from fusewright.core import symbolic as sym
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.core.symbolic import Index, Shape
from fusewright.dialects.attributes import GuardAttr
from fusewright.dialects.graph.builder import Builder, Tensor


class AssumingBuilder(Builder):
    """A builder that takes the conditions in `facts` as given, and notes those it `guessed`."""

    facts: Mapping[str, bool] | None = None
    guessed: dict[str, bool]

    def start_case(self, facts: Mapping[str, bool], guessed: dict[str, bool]) -> None:
        """Allow guesses. A caller that will not compile the other cases must leave this out."""
        self.facts, self.guessed = facts, guessed

    def indices(self, x: Tensor, signed: bool = True) -> Shape:
        is_open = self.facts is not None and not isinstance(x.size, int)
        return super().indices(x.reshape((length_of(x),)) if is_open else x, signed)


def _spell(guard: Guard) -> str:
    if len(guard) == 2 and guard[0] == -guard[1]:
        return _spell(guard[:1]).replace("<=", "==")
    return " and ".join(GuardAttr((part,)).spell().strip("[]") for part in guard)


def assume(b: Builder, guard: Iterable[Index], usually: bool) -> bool:
    """Whether a guard holds in the case that is being built. A run in another case ends here."""
    if (guard := ranges.simplify_guard(guard, {})) in ((), ranges.NEVER):
        return not guard
    condition = _spell(guard)
    if not isinstance(b, AssumingBuilder) or b.facts is None:
        raise UnsupportedError(f"a rank depends on whether {condition}, which only the run knows")
    holds = b.facts[condition] if condition in b.facts else b.guessed.setdefault(condition, usually)
    opposite = [-1 - sym.minimum(*guard)]
    b.check(guard if holds else opposite, cases.check_message(condition, holds))
    return holds


def guesses_of(b: Builder) -> int:
    return len(b.guessed) if isinstance(b, AssumingBuilder) and b.facts is not None else 0


def length_of(x: Tensor) -> int:
    """The length of a list of sizes or axes in the case being built, trying usual ones first."""
    if isinstance(size := x.size, int):
        return size
    for count in (1, 2, 3, 4, 0, *range(5, 2 * limits.RANK.most + 1)):
        if assume(x.builder, [size - count, count - size], usually=True):
            return count
    raise UnsupportedError(f"the list {x} is longer than any rank allows")

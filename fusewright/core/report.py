"""What the compiler did to a model, in the user's names."""

from __future__ import annotations

from dataclasses import dataclass, field

from fusewright.core.origin import Origin


@dataclass(frozen=True)
class Group:
    """One kernel. A node that several kernels compute a part of is in each of them."""

    nodes: Origin


@dataclass(frozen=True)
class Match:
    """A place with a pass's pattern."""

    nodes: Origin
    # Why it was left as it was, if it was.
    reason: str | None = None
    # What the pass did and why, if it was applied and had several ways.
    choice: str | None = None


@dataclass(frozen=True)
class PassRecord:
    matches: tuple[Match, ...] = ()

    @property
    def matched(self) -> int:
        return len(self.matches)

    @property
    def applied(self) -> int:
        return sum(match.reason is None for match in self.matches)


@dataclass(frozen=True)
class Report:
    """`groups` are in the order in which they run, and `passes` go by report name."""

    groups: tuple[Group, ...] = ()
    passes: dict[str, PassRecord] = field(default_factory=dict)

    @property
    def kernel_count(self) -> int:
        return len(self.groups)

"""What became of a model's nodes. docs/using/explain.md describes each field, as JSON has it."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from fusewright.core.errors import ModelError
from fusewright.core.text import one_line
from fusewright.formats.fusion_result import Total
from fusewright.formats.group_listing import Member

SCHEMA_VERSION = 1
FATES = ("kernel", "folded", "view", "dead", "control")


@dataclass
class NodeEntry:
    id: int
    name: str
    op_type: str
    inputs: list[int]
    fate: str
    detail: str = ""
    kernels: list[int] = field(default_factory=list)
    recomputed: bool | None = None


@dataclass
class KernelEntry:
    id: int
    nodes: list[int]
    bytes: int
    seconds: float | None = None
    functions: list[str] | None = None
    operations: int | None = None
    bound: str | None = None
    roofline: float | None = None


@dataclass
class MatchEntry:
    nodes: list[int]
    reason: str | None
    choice: str | None = None
    kernel: int | None = None


@dataclass
class PassEntry:
    name: str
    section: str
    matched: int
    applied: int
    matches: list[MatchEntry]
    level: str | None = None


@dataclass
class UnfusedEdge:
    from_kernel: int
    to_kernel: int
    from_node: int | None
    to_node: int | None
    bytes: int
    reason: str
    verdict: str | None = None
    tensor: str | None = None
    type: str | None = None
    via: list[int] | None = None


@dataclass
class Profile:
    seconds: float
    inputs: list[str]
    peak_operations: float
    peak_bytes: float


@dataclass
class Variant:
    """One side of a what-if. `changed` are the kernels that the other side lacks."""

    kernels: int
    bytes: int
    seconds: float | None
    changed: list[KernelEntry]


@dataclass
class WhatIf:
    requests: list[str]
    before: Variant
    after: Variant


@dataclass
class Explanation:
    """The whole report. The id of a node or of a kernel is its position in its list."""

    model: str
    target: str
    assumed_size: int | None
    bytes_before: int | None
    bytes_after: int
    nodes: list[NodeEntry]
    kernels: list[KernelEntry]
    passes: list[PassEntry]
    unfused: list[UnfusedEdge]
    profile: Profile | None = None
    what_if: WhatIf | None = None

    def to_json(self) -> str:
        return json.dumps({"fusewright_report": SCHEMA_VERSION, **asdict(self)}, indent=2) + "\n"

    def totals(self) -> list[Total]:
        return [Total(p.section, p.name, p.matched, p.applied) for p in self.passes]

    def homes(self) -> dict[int, int]:
        """Choose one kernel for each node that is in any: one that it ends, or else its first."""
        ended = {k.nodes[-1]: k.id for k in reversed(self.kernels) if k.nodes}
        return {n.id: ended.get(n.id, n.kernels[0]) for n in self.nodes if n.kernels}

    def listing(self) -> list[list[Member]]:
        """Group the nodes by kernel, each once. A node in no kernel is a group by itself."""
        homes = self.homes()
        members: dict[int, list[int]] = defaultdict(list)
        for node, kernel in homes.items():
            members[kernel].append(node)
        alone = [node.id for node in reversed(self.nodes) if node.id not in homes]
        groups: list[list[int]] = []
        for kernel in sorted(members):
            while alone and alone[-1] < members[kernel][-1]:
                groups.append([alone.pop()])
            groups.append(members[kernel])
        groups += [[node] for node in reversed(alone)]
        return [[Member(self.nodes[n].op_type, self.nodes[n].name) for n in g] for g in groups]


_hints = cache(get_type_hints)


def _typed(value: Any, kind: Any, where: str) -> Any:
    """Check a JSON value against the annotation `kind`, and make the dataclasses that it names."""
    if isinstance(kind, UnionType) and isinstance(value, dict | list):
        kind = get_args(kind)[0]
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        hints = _hints(kind)
        # Fields that a later version adds are skipped, and one that may be null may be left out.
        return kind(**{key: _typed(value.get(key), hints[key], f"{where}.{key}") for key in hints})
    if get_origin(kind) is list and isinstance(value, list):
        return [_typed(x, get_args(kind)[0], f"{where}[{n}]") for n, x in enumerate(value)]
    allowed = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    is_plain = type(value) in allowed or (type(value) is int and float in allowed)
    if not is_plain or (isinstance(value, int | float) and not 0 <= value < 1 << 128):
        cause = "is missing" if value is None else f"cannot be {value!r:.60}"
        raise ModelError(f"{where} {cause}")
    return one_line(value) if isinstance(value, str) else value


def _require_ids(found: Explanation) -> None:
    sides = (found.what_if.before, found.what_if.after) if found.what_if else ()
    nodes = [
        *(number for side in sides for kernel in side.changed for number in kernel.nodes),
        *(number for edge in found.unfused for number in edge.via or ()),
        *(number for node in found.nodes for number in node.inputs),
        *(number for kernel in found.kernels for number in kernel.nodes),
        *(number for entry in found.passes for match in entry.matches for number in match.nodes),
        *(n for edge in found.unfused for n in (edge.from_node, edge.to_node) if n is not None),
    ]
    kernels = [
        *(number for node in found.nodes for number in node.kernels),
        *(m.kernel for entry in found.passes for m in entry.matches if m.kernel is not None),
        *(number for edge in found.unfused for number in (edge.from_kernel, edge.to_kernel)),
    ]
    for what, ids, used in (
        ("node", [node.id for node in found.nodes], nodes),
        ("kernel", [kernel.id for kernel in found.kernels], kernels),
    ):
        if ids != list(range(len(ids))):
            raise ModelError(f"its {what}s' ids do not count up from 0")
        if max(used, default=-1) >= len(ids):
            raise ModelError(f"it refers to {what} {max(used)}, and has only {len(ids)}")


def from_json(value: Any) -> Explanation:
    version = value.pop("fusewright_report", None) if isinstance(value, dict) else None
    if version != SCHEMA_VERSION:
        raise ModelError(f"its schema has version {version!r:.20}")
    found: Explanation = _typed(value, Explanation, "report")
    _require_ids(found)
    if odd := [node.fate for node in found.nodes if node.fate not in FATES]:
        raise ModelError(f"a node's fate is {odd[0]!r:.60}, and not one of {', '.join(FATES)}")
    return found

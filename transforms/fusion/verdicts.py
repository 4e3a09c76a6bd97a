"""The two kinds of reason for which an edge is left unfused. A remark's first words tell which.

Any other reason is a policy's: a disabled pass, a listing, or a plug-in.
"""

from __future__ import annotations

from fusewright.core import symbolic as sym
from fusewright.transforms.passes import Choice, Refusal

IMPOSSIBLE, UNPROFITABLE, POLICY = "impossible", "unprofitable", "policy"
_OPENINGS = {IMPOSSIBLE: "cannot fuse: ", UNPROFITABLE: "does not pay: "}

RECOMPUTED = Choice("several kernels compute the producer, which costs less than storing it")


def impossible(why: str) -> Refusal:
    return Refusal(_OPENINGS[IMPOSSIBLE] + why)


def unprofitable(why: str) -> Refusal:
    """For what could be fused, and is if the user insists."""
    return Refusal(_OPENINGS[UNPROFITABLE] + why)


WORK_BETWEEN = impossible("other work has to run between the two")
SPLIT = Refusal("they are split on request")


def verdict_of(reason: str) -> str:
    return next((kind for kind, words in _OPENINGS.items() if reason.startswith(words)), POLICY)


def figure(count: sym.Index) -> str:
    """The cost model's number, or the formula where its guess at open sizes leaves nothing."""
    return str(sym.estimate(count) or count)


def amount(size: sym.Index) -> str:
    """Some bytes, for a reason."""
    return f"{kib} KiB" if (kib := sym.estimate(size) >> 10) else f"{figure(size)} B"

"""How a stage reads its tensors, and what it costs. Fusion goes by these, never by op names."""

from __future__ import annotations

from enum import Enum

from fusewright.core import symbolic as sym
from fusewright.dialects.fusion import Stage
from fusewright.terms import term as T
from fusewright.terms.axes import live
from fusewright.terms.contraction import windows
from fusewright.terms.term import Source, Term


class Pattern(Enum):
    REINDEXING = "reindexing"
    POINTWISE = "pointwise"
    REDUCTION = "reduction"
    WINDOW = "window"
    CONTRACTION = "contraction"


def pattern_of(stage: Stage) -> Pattern:
    if not stage.reduced:
        moves = isinstance(stage.body, T.Read | T.Constant | T.Position) and not stage.body.inputs
        return Pattern.REINDEXING if moves else Pattern.POINTWISE
    if stage.contraction:
        return Pattern.CONTRACTION
    return Pattern.WINDOW if windows(stage.body, stage.axes, stage.reduced) else Pattern.REDUCTION


def elements(tensor: Source) -> int:
    return sym.estimate(sym.product(tensor.shape))


def size_in_bytes(tensor: Source) -> int:
    return elements(tensor) * tensor.dtype.itemsize


def own_index(stage: Stage) -> sym.Shape:
    return T.point(stage.axes)


def is_one_to_one(read: T.Read, stage: Stage) -> bool:
    """Whether each point of the stage's space reads an element of its own, and all are read."""
    space = stage.axes + stage.reduced
    return (
        not read.guard
        and not read.inputs
        and sym.product(read.source.shape) == sym.product(axis.extent for axis in space)
        and all(axis.name in read.symbols for axis in live(space))
    )


def keeps_order(read: T.Read, stage: Stage) -> bool:
    """Whether a read takes the elements in the order in which the stage stores its own."""
    own = sym.flatten(own_index(stage), stage.result.shape)
    return is_one_to_one(read, stage) and T.address(read, stage.extents) == own


def is_copy(stage: Stage) -> bool:
    """Whether a stage copies all of a tensor in order, so that it could be a view."""
    return isinstance(stage.body, T.Read) and keeps_order(stage.body, stage)


# Roughly the vector instructions of an op, and of any other `math` op. The rest take one.
_WORK = {"arith.divf": 6, "math.sqrt": 8, "math.absf": 1}
_LIBRARY_CALL = 20


def work(body: Term) -> int:
    """Roughly the vector instructions that one evaluation takes, not counting its loads."""
    return sum(map(_own_work, T.walk(body)))


def _own_work(term: Term) -> int:
    if isinstance(term, T.Apply):
        return _WORK.get(term.name, _LIBRARY_CALL if term.name.startswith("math.") else 1)
    return 0 if isinstance(term, T.Constant | T.Read) else 1

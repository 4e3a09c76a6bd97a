"""Finds the slips in a plug-in's loops that would give wrong values and no error."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from fusewright.core.errors import OptionError
from fusewright.terms import term as T
from fusewright.terms.term import Axis, Source, Term


@dataclass
class _Body:
    # The variables whose steps may run at the same time.
    parallel: set[str] = field(default_factory=set)
    # The names of its indices, and the keys of its buffers.
    made: set[Hashable] = field(default_factory=set)


class Scopes:
    """The bodies that are open, and what those that have ended made."""

    def __init__(self, node: str, read_only: Collection[SSAValue]) -> None:
        self._node, self._read_only = node, read_only
        self._open = [_Body()]
        self._ended: set[Hashable] = set()
        self._from_data: set[str] = set()

    @contextmanager
    def body(self, axes: Sequence[Axis] = (), *, is_parallel: bool = False) -> Iterator[None]:
        parallel = {axis.name for axis in axes if is_parallel and axis.extent not in (0, 1)}
        self._open.append(_Body(parallel, {axis.name for axis in axes}))
        yield
        self._ended |= self._open.pop().made

    def add_buffer(self, tensor: Source) -> None:
        self._open[-1].made.add(tensor.key)

    def add_index(self, name: str) -> None:
        self._open[-1].made.add(name)
        self._from_data.add(name)

    def check_use(self, root: Term) -> None:
        if not self._ended.isdisjoint(root.symbols):
            raise self._error("an index is used after the `with` that made it has ended")
        if any(isinstance(x, T.Read) and x.source.key in self._ended for x in T.walk(root)):
            raise self._error("a variable or a buffer is used after its `with` has ended")

    def check_store(self, place: Term, value: Term) -> None:
        if not isinstance(place, T.Read):
            return
        if place.source.key in self._read_only:
            raise self._error("it stores to an operand; copy that to a scratch buffer first")
        is_update = not place.indices or place in T.walk(value)
        if is_update and self._is_shared(place):
            raise self._error(
                "the steps of a parallel loop update one place; use `serial` or `reduce`"
            )

    def _is_shared(self, place: T.Read) -> bool:
        """Whether several steps of a parallel loop are sure to mean the same element."""
        if place.looked_up or place.symbols & self._from_data:
            return False
        for body in reversed(self._open):
            if place.source.key in body.made:
                return False
            if body.parallel - place.symbols:
                return True
        return False

    def _error(self, cause: str) -> OptionError:
        return OptionError(f"{self._node}: {cause}")
